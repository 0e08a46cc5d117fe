"""Fit exchangeabilities to pairs of rows as if the pairs were independent (composite likelihood; Prillo et al. 2023).

Times lie on one geometric grid. All the data are then a table for each point of it, and a rate is a shift along it.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import exprel

from regnum.kernels.arrays import Floats, Floats2, Floats3, Ints, Vector
from regnum.kernels.phylo.models import Model, symmetric
from regnum.kernels.substitution.counting import PairCounts

STEP = 1.1
TIMES = 5e-6 * STEP ** np.arange(185)

_EXCHANGEABILITY_RANGE = (1e-4, 1e4)
_LEAST_CHANCE = 1e-15
_MOST_ITERATIONS = 100
_MOST_ROUNDS = 30


def fit_all_pairs(counts: PairCounts) -> Model:
    """The most likely model if each bin has a time of its own and all sites have one rate."""
    tables = counts.tables[counts.n_used > 0].astype(float)
    total = tables.sum(axis=0)
    if total.sum() == total.trace():
        raise ValueError("no model can be fitted: no two rows that share enough sites differ at any of them")
    occurrences = total.sum(axis=1) + 0.5
    model = flat_model(occurrences / occurrences.sum())
    points = np.full(len(tables), -1)
    for _ in range(_MOST_ROUNDS):
        before, points = points, np.tensordot(tables, log_chances(model), ((1, 2), (1, 2))).argmax(axis=1)
        if np.array_equal(points, before):
            break
        by_time = np.zeros((len(TIMES), *total.shape))
        np.add.at(by_time, points, tables)
        model = fit_exchangeabilities(by_time, model)
    return model


def flat_model(frequencies: Floats) -> Model:
    return Model(np.ones((len(frequencies),) * 2), frequencies)


def log_chances(model: Model) -> Floats3:
    """Shape (time, from, to)."""
    return np.log(np.maximum(model.transitions(TIMES)[:, 0], _LEAST_CHANCE))


def fit_exchangeabilities(tables: Floats3, start: Model, classes: Ints | None = None) -> Model:
    """Maximise the likelihood of a symmetric table for each of `TIMES`. The frequencies stay those of the start.

    Parameters
    ----------
    classes
        For each two states, in the order of `symmetric`, the number of a rate. By default none is shared.
    """
    upper = np.triu_indices(start.n_states, 1)
    numbers = np.arange(len(upper[0])) if classes is None else classes
    is_occupied = tables.any(axis=(1, 2))
    times, tables = TIMES[is_occupied], tables[is_occupied]
    # The curvature in a rate's logarithm is about the number of its changes, which this scale evens out.
    scales = np.sqrt(np.bincount(numbers, tables.sum(axis=0)[upper]) + 10)

    def model_at(point: Floats) -> Model:
        return replace(start, exchangeabilities=symmetric(np.exp(point / scales)[numbers], start.n_states))

    def cost(point: Floats) -> tuple[float, Floats]:
        log_likelihood, slopes = _log_likelihood_and_slopes(model_at(point), times, tables)
        return -log_likelihood, -np.bincount(numbers, slopes[upper]) / scales

    first = np.bincount(numbers, (start.rate_matrix / start.frequencies)[upper]) / np.bincount(numbers)
    found = minimize(
        cost,
        scales * np.log(np.clip(first, *_EXCHANGEABILITY_RANGE)),
        jac=True,
        method="L-BFGS-B",
        bounds=np.outer(scales, np.log(_EXCHANGEABILITY_RANGE)),
        options={"maxiter": _MOST_ITERATIONS},
    )
    return model_at(found.x)


def _log_likelihood_and_slopes(model: Model, times: Floats, tables: Floats3) -> tuple[float, Floats2]:
    """With the exchangeabilities on their own scale. The slopes are by their logarithms."""
    rates = model.exchangeabilities * model.frequencies
    speed = model.frequencies @ rates.sum(axis=1)
    chances = np.maximum(model.transitions(speed * times)[:, 0], _LEAST_CHANCE)

    # In the eigenbasis, the derivative of exp(tQ) multiplies each entry by a divided difference of exp(t eigenvalue).
    eigenvalues, right, left = model.spectrum
    exponents = np.outer(speed * times, eigenvalues)
    one, other = exponents[:, :, None], exponents[:, None, :]
    differences: Vector = times[:, None, None] * np.exp(np.maximum(one, other)) * exprel(-np.abs(one - other))
    by_entry = left.T @ (right.T @ (tables / chances) @ left.T * differences).sum(axis=0) @ right.T
    by_rate = rates * (by_entry - by_entry.diagonal()[:, None])
    return float(np.vdot(tables, np.log(chances))), by_rate + by_rate.T
