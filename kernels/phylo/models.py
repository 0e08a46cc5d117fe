"""Reversible substitution models for any number of states, with gamma rates across sites."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from regnum.kernels.arrays import Floats, Floats2, Floats4

LONGEST = 10.0  # substitutions per site: no distance or branch is estimated beyond it
_EQUAL_BASES = (0.25, 0.25, 0.25, 0.25)


def gamma_rates(shape: float, n_categories: int, medians: bool = False) -> Floats:
    """The mean rates of equally likely slices of a gamma distribution with mean 1 (Yang 1994).

    With `medians`, the slices' medians, scaled to a mean of 1.
    """
    from scipy.special import gammainc, gammaincinv  # slow to import, and models with one rate do without

    if not 0 < shape < math.inf or n_categories < 1:
        raise ValueError("gamma rates need a positive, finite shape and at least one category")
    if medians:
        middles: Floats = gammaincinv(shape, (np.arange(n_categories) + 0.5) / n_categories)
        return middles / float(middles.mean())
    borders = gammaincinv(shape, np.linspace(0, 1, n_categories + 1))
    rates: Floats = n_categories * np.diff(gammainc(shape + 1, borders))
    return rates


@dataclass(frozen=True, eq=False)
class Model:
    """The rate from i to j is exchangeability times j's frequency, scaled to one substitution per unit of length.

    Attributes
    ----------
    exchangeabilities : shape (n_states, n_states)
        Symmetric, on any scale. The diagonal is ignored.
    frequencies : shape (n_states,)
        Positive, with sum 1.
    shape
        Of the gamma distribution of rates, cut into `n_categories`. With None, all sites have one rate.
    """

    exchangeabilities: Floats2
    frequencies: Floats
    shape: float | None = None
    n_categories: int = 4

    def __post_init__(self) -> None:
        if not (np.all(self.frequencies > 0) and abs(self.frequencies.sum() - 1) < 1e-9):
            raise ValueError("frequencies must be positive and sum to 1")
        square = self.exchangeabilities
        if square.shape != (self.n_states, self.n_states) or not np.allclose(square, square.T, atol=0):
            raise ValueError("exchangeabilities must be a symmetric matrix with a row for each state")
        pairs = square[np.triu_indices(self.n_states, 1)]
        if np.any(pairs < 0) or not 0 < pairs.sum() < math.inf:
            raise ValueError("exchangeabilities must be finite, not negative and not all zero")

    @property
    def n_states(self) -> int:
        return len(self.frequencies)

    @cached_property
    def rates(self) -> Floats:
        """Of the equally likely categories of sites."""
        return np.ones(1) if self.shape is None else gamma_rates(self.shape, self.n_categories)

    @cached_property
    def rate_matrix(self) -> Floats2:
        matrix = self.exchangeabilities * self.frequencies
        np.fill_diagonal(matrix, 0)
        leaving = matrix.sum(axis=1)
        np.fill_diagonal(matrix, -leaving)
        return matrix / float(self.frequencies @ leaving)

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats2, Floats2]:
        """Eigenvalues, and the matrices `right` and `left` with rate_matrix = right @ diag(eigenvalues) @ left."""
        roots = np.sqrt(self.frequencies)
        eigenvalues, vectors = np.linalg.eigh(roots[:, None] * self.rate_matrix / roots)
        eigenvalues[-1] = 0  # but for rounding
        return eigenvalues, vectors / roots[:, None], vectors.T * roots

    def transitions(self, lengths: Floats) -> Floats4:
        """The chance of each state at a branch's end, shape (n_lengths, n_categories, from, to)."""
        if not np.all(np.isfinite(lengths) & (lengths >= 0)):
            raise ValueError("every branch needs a length that is not negative")
        eigenvalues, right, left = self.spectrum
        # Summing only the change from the identity keeps the small chances on short branches exact.
        changes = np.expm1(np.multiply.outer(np.outer(lengths, self.rates), eigenvalues))
        matrices: Floats4 = (right * changes[:, :, None, :]) @ left
        matrices += np.eye(self.n_states)
        return np.maximum(matrices, 0, out=matrices)


def symmetric(upper_triangle: ArrayLike, n_states: int) -> Floats2:
    """The matrix with these values above its diagonal, row by row, and mirrored below."""
    matrix = np.zeros((n_states, n_states))
    matrix[np.triu_indices(n_states, 1)] = upper_triangle
    return matrix + matrix.T


def gtr(exchangeabilities: ArrayLike, frequencies: ArrayLike) -> Model:
    """Bases are in the order A, C, G, T, and exchangeabilities in the order AC, AG, AT, CG, CT, GT."""
    return Model(symmetric(exchangeabilities, 4), np.array(frequencies, float))


def hky85(kappa: float, frequencies: ArrayLike) -> Model:
    """Transitions have `kappa` times the exchangeability of transversions."""
    return gtr([1, kappa, 1, 1, kappa, 1], frequencies)


def k80(kappa: float) -> Model:
    return hky85(kappa, _EQUAL_BASES)


def jc69() -> Model:
    return k80(1)


def f84(transitions_per_transversion: float, frequencies: ArrayLike) -> Model:
    """PHYLIP's model, which is given the expected ratio of the two kinds of event."""
    a, c, g, t = np.array(frequencies, float)
    purines, pyrimidines = a + g, c + t
    excess = transitions_per_transversion * purines * pyrimidines - a * g - c * t
    excess /= a * g / purines + c * t / pyrimidines
    return gtr([1, 1 + excess / purines, 1, 1, 1 + excess / pyrimidines, 1], frequencies)
