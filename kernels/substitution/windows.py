"""The paper's estimator: a rate matrix from each window of divergence, of which the one that fits all best is kept."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from regnum.kernels.arrays import Floats, Floats2, Floats3, Ints, Mask, Vector
from regnum.kernels.phylo.models import Model
from regnum.kernels.substitution.counting import PairCounts
from regnum.kernels.substitution.multiple_hits import Cubic
from regnum.kernels.substitution.norms import spectral_norms

AUTO_WIDTHS = (0.05, 0.10, 0.15, 0.20)

_ROUNDING = 1e-12  # an eigenvalue must be above it, and a rate may be so far below zero
_NUDGE = 0.01  # of a power, for the derivative
_STENCIL = {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12}


@dataclass(frozen=True, eq=False)
class Windows:
    """Each array has an entry for every window, which is NaN where the quantity is undefined.

    Attributes
    ----------
    width
        In divergence. A window slides by one bin, and holds the pairs from `lows` up to but not at `highs`.
    frequencies, mutabilities, observed, least_eigenvalues
        pi, M, D and the least eigenvalue of M, for the usable windows: those that hold every state.
    derivatives
        y = P dD/dP, where all eigenvalues are positive and D > 0.
    cubic
        Of y in D. None if there are too few such windows.
    corrected
        P.
    rate_matrices
        A = log(M) / P, with any negative rates left in.
    """

    width: float
    lows: Floats
    highs: Floats
    n_pairs: Ints
    frequencies: Floats2
    mutabilities: Floats3
    observed: Floats
    least_eigenvalues: Floats
    derivatives: Floats
    cubic: Cubic | None
    corrected: Floats
    rate_matrices: Floats3

    @property
    def is_usable(self) -> Mask:
        return np.isfinite(self.observed)

    @property
    def has_rates(self) -> Mask:
        return np.isfinite(self.rate_matrices[:, 0, 0])

    @cached_property
    def n_negative(self) -> Floats:
        """Of the 190 rates between two states, each counted in one direction."""
        return np.where(self.has_rates, np.triu(self.rate_matrices < -_ROUNDING, 1).sum(axis=(1, 2)), np.nan)

    @property
    def is_valid(self) -> Mask:
        is_valid: Mask = self.n_negative == 0
        return is_valid

    @property
    def why_none_is_valid(self) -> str | None:
        if not self.n_pairs.any():
            return "no two rows share enough sites"
        if not self.is_usable.any():
            return "no window holds all 20 states"
        if not np.any(self.observed > 0):
            return "the rows differ nowhere in the windows that hold all 20 states"
        if np.isnan(self.derivatives).all():
            return "every usable window has a mutability matrix with an eigenvalue that is not positive"
        if self.cubic is None:
            return "the windows with positive eigenvalues all have the same observed distance, and the cubic needs two"
        if not self.has_rates.any():
            return "the cubic falls to zero before any window with positive eigenvalues, so none has a true distance"
        if not self.is_valid.any():
            fewest = np.nanmin(self.n_negative)
            return f"each of the {self.has_rates.sum()} rate matrices has negative rates: {fewest:.0f} or more of 190"
        return None


@dataclass(frozen=True, eq=False)
class WindowFit:
    """The candidates are the valid windows, or with `clip` all that have a rate matrix.

    Attributes
    ----------
    residuals
        For a candidate's A, the mean over the candidates of |exp(P A) - M| / |M|, by largest singular values.
    universal, model
        The window with the least residual, and its A scaled to one substitution per unit. None without a candidate.
    mean_residual, mean_residual_of_usable
        Of the universal matrix: over the candidates, and over all usable windows that have a P.
    """

    windows: Windows
    residuals: Floats
    universal: int | None = None
    model: Model | None = None
    mean_residual: float = np.nan
    mean_residual_of_usable: float = np.nan


def fit_windows(counts: PairCounts, width: float | Literal["auto"] = "auto", *, clip: bool = False) -> WindowFit:
    """Estimate the universal matrix.

    Parameters
    ----------
    width
        "auto" takes that of `AUTO_WIDTHS` with the most valid windows, and of those that tie, the most rate matrices.
    clip
        Set negative rates to zero, which the paper does not, so that every rate matrix is a candidate.
    """
    tried = (slide_windows(counts, each) for each in (AUTO_WIDTHS if width == "auto" else [width]))
    windows = max(tried, key=lambda each: (each.is_valid.sum(), each.has_rates.sum()))
    residuals = np.full(len(windows.lows), np.nan)
    candidates = np.flatnonzero(windows.has_rates if clip else windows.is_valid)
    if not len(candidates):
        return WindowFit(windows, residuals)

    sizes = spectral_norms(np.nan_to_num(windows.mutabilities))

    def residual(window: int, others: Ints | Mask) -> float:
        model, speed = _model_and_speed(windows, window)
        predicted = model.transitions(speed * windows.corrected[others])[:, 0]
        return float(np.mean(spectral_norms(predicted - windows.mutabilities[others]) / sizes[others]))

    residuals[candidates] = [residual(window, candidates) for window in candidates.tolist()]
    best = int(np.nanargmin(residuals))
    model, _ = _model_and_speed(windows, best)
    return WindowFit(windows, residuals, best, model, residuals[best], residual(best, np.isfinite(windows.corrected)))


def slide_windows(counts: PairCounts, width: float) -> Windows:
    """Everything up to the rate matrix of each window."""
    if not 0 < width <= 1:
        raise ValueError("the width of a window must be above 0 and at most 1")
    n_bins = max(round(width * counts.n_sites), 1)
    tables, n_pairs = _sliding_sums(counts.tables, n_bins), _sliding_sums(counts.n_used, n_bins)
    lows, highs = (np.arange(len(tables)) + np.array([[0], [n_bins]])) / counts.n_sites

    is_usable = np.all(tables.sum(axis=2) > 0, axis=1)
    totals = np.where(is_usable[:, None], tables.sum(axis=2), np.nan)
    frequencies, mutabilities = totals / totals.sum(axis=1, keepdims=True), tables / totals[:, :, None]
    observed = 1 - tables.trace(axis1=1, axis2=2) / totals.sum(axis=1)

    # M is similar to a symmetric matrix, whose eigenvectors give its powers and its logarithm.
    similarity = np.sqrt(frequencies[:, :, None] / frequencies[:, None, :])
    eigenvalues, vectors = np.full(totals.shape, np.nan), np.full(tables.shape, np.nan)
    eigenvalues[is_usable], vectors[is_usable] = np.linalg.eigh((mutabilities * similarity)[is_usable])
    positive = np.where((eigenvalues[:, :1] > _ROUNDING) & (observed[:, None] > 0), eigenvalues, np.nan)

    def with_eigenvalues(values: Floats2) -> Floats3:
        matrices: Floats3 = (vectors * values[:, None, :]) @ vectors.mT / similarity
        return matrices

    def observed_at(power: float) -> Floats:
        unchanged: Floats = np.einsum("wi,wii->w", frequencies, with_eigenvalues(positive**power))
        return 1 - unchanged

    derivatives = np.sum([weight * observed_at(1 + step * _NUDGE) for step, weight in _STENCIL.items()], 0) / _NUDGE
    is_fitted = derivatives >= 0
    cubic = Cubic.fitted(observed[is_fitted], derivatives[is_fitted])
    corrected = np.full(len(tables), np.nan) if cubic is None else cubic.corrected(observed)
    rate_matrices = with_eigenvalues(np.log(positive)) / corrected[:, None, None]
    return Windows(
        width=width,
        lows=lows,
        highs=highs,
        n_pairs=n_pairs,
        frequencies=frequencies,
        mutabilities=mutabilities,
        observed=observed,
        least_eigenvalues=eigenvalues[:, 0],
        derivatives=derivatives,
        cubic=cubic,
        corrected=corrected,
        rate_matrices=rate_matrices,
    )


def _sliding_sums(bins: Vector, n_bins: int) -> Vector:
    running = np.insert(bins.cumsum(axis=0), 0, 0, axis=0)
    sums: Vector = running[n_bins:] - running[:-n_bins]
    return sums


def _model_and_speed(windows: Windows, window: int) -> tuple[Model, float]:
    """A window's A, without negative rates, is the speed times the model's rate matrix."""
    frequencies = windows.frequencies[window]
    upper = np.triu(np.maximum(windows.rate_matrices[window], 0) / frequencies, 1)
    return Model(upper + upper.T, frequencies), float(2 * frequencies @ upper @ frequencies)
