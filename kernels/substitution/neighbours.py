"""The default estimator: composite likelihood of the pairs on a spanning tree, with a rate for each site.

All pairs of rows mostly repeat the same few deep branches, and mix fast sites with slow ones. Near neighbours cover
each branch about once, and hide few multiple hits.
"""

import numpy as np

from regnum.kernels.arrays import Bytes2, Floats, Floats2, Ints, Ints2
from regnum.kernels.jit import kernel
from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.models import Model
from regnum.kernels.substitution.cells import cells_of_symbols, count_cells, symmetric_tables
from regnum.kernels.substitution.coding import N_STATES
from regnum.kernels.substitution.composite import STEP, TIMES, fit_exchangeabilities, flat_model, log_chances
from regnum.kernels.substitution.spanning import nearest_pairs

# A site of a pair lies at the pair's point of the grid of times plus the site's shift.
_SHIFTS = np.arange(-32, 33, 4)
_LOG_PRIOR = 3 * (_SHIFTS * np.log(STEP) - STEP**_SHIFTS)  # gamma with shape 3, on the scale of ln(rate)
_POINT_RANGE = (-_SHIFTS[0], len(TIMES) - 1 - _SHIFTS[-1])
_MOVES = np.arange(-4, 5)
_N_ROUNDS = 3


def neighbouring_rows(alignment: Alignment, min_shared_sites: int) -> tuple[Bytes2, Bytes2]:
    """The pairs to fit to. The order of the rows makes no difference."""
    if alignment.n_states != N_STATES:
        raise ValueError("the rows must be in the 20-state code")
    firsts, seconds = nearest_pairs(alignment.rows, min_shared_sites)
    return alignment.rows[firsts], alignment.rows[seconds]


def fit_to_pairs(firsts: Bytes2, seconds: Bytes2, frequencies: Floats, classes: Ints | None = None) -> Model:
    """Fit by turns the exchangeabilities, in `classes` if given, the rate of each site and the time of each pair."""
    if not len(firsts):
        raise ValueError("no model can be fitted: no two rows both share enough known sites and differ")
    model = flat_model(frequencies)
    by_pair = cells_of_symbols(model.n_states)[firsts, seconds]
    by_site = np.ascontiguousarray(by_pair.T)
    divergences = np.count_nonzero(by_pair > model.n_states, axis=1) / np.maximum(np.count_nonzero(by_pair, axis=1), 1)
    points = np.searchsorted(TIMES * np.sqrt(STEP), divergences).clip(*_POINT_RANGE)
    shifts, choices = np.zeros(len(by_site), np.int64), np.tile(_SHIFTS, (len(by_site), 1))

    def refitted(start: Model) -> Model:
        tallies = np.zeros((len(TIMES), count_cells(start.n_states)))
        _tally(by_pair, points, shifts, tallies)
        return fit_exchangeabilities(symmetric_tables(tallies, start.n_states), start, classes)

    model = refitted(model)
    for _ in range(_N_ROUNDS):
        scores = _scores_of_cells(model)
        for _ in range(2):
            shifts = _most_likely(by_site, choices, points, scores, _LOG_PRIOR)
            nearby = np.add.outer(points, _MOVES).clip(*_POINT_RANGE)
            points = _most_likely(by_pair, nearby, shifts, scores, np.zeros(len(_MOVES)))
        model = refitted(model)
    return model


def _scores_of_cells(model: Model) -> Floats2:
    """Log-likelihoods less a term that is free of time, shape (cell, time). Unknown symbols score nothing."""
    scores = np.zeros((count_cells(model.n_states), len(TIMES)))
    upper = np.triu_indices(model.n_states)
    scores[cells_of_symbols(model.n_states)[upper]] = log_chances(model).transpose(1, 2, 0)[upper]
    return scores


def _most_likely(cells: Bytes2, choices: Ints2, offsets: Ints, scores: Floats2, log_prior: Floats) -> Ints:
    """The best of each row's choices, where a cell lies at its row's choice plus its column's offset."""
    totals = np.tile(log_prior, (len(cells), 1))
    _add_scores(cells, choices, offsets, scores, totals)
    best: Ints = choices[np.arange(len(cells)), totals.argmax(axis=1)]
    return best


@kernel
def _add_scores(cells: Bytes2, choices: Ints2, offsets: Ints, scores: Floats2, totals: Floats2) -> None:
    for row in range(len(cells)):
        for column in range(len(offsets)):
            cell, offset = cells[row, column], offsets[column]
            for choice in range(choices.shape[1]):
                totals[row, choice] += scores[cell, np.uint64(choices[row, choice] + offset)]


@kernel
def _tally(cells: Bytes2, points: Ints, shifts: Ints, tallies: Floats2) -> None:
    for pair in range(len(points)):
        for site in range(len(shifts)):
            tallies[points[pair] + shifts[site], cells[pair, site]] += 1
