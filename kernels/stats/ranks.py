"""Statistics of ranks, for the cases in which scipy's would sort the same values again and again. NaN is missing."""

import numpy as np
from scipy.special import chdtrc

from regnum.kernels.arrays import Floats, Floats2, Ints, Ints2
from regnum.kernels.jit import kernel


def _ranks(values: Floats2) -> Floats2:
    """Within each row, from 1. Ties share their mean rank. No value may be NaN."""
    rows = np.ascontiguousarray(values, np.float64)
    ranked = np.empty_like(rows)
    _rank_rows(rows, np.argsort(rows, axis=1), ranked)
    return ranked


@kernel
def _rank_rows(values: Floats2, order: Ints2, out: Floats2) -> None:
    for row in range(len(values)):
        start = 0
        while start < values.shape[1]:
            value, end = values[row, order[row, start]], start + 1
            while end < values.shape[1] and values[row, order[row, end]] == value:
                end += 1
            for place in range(start, end):
                out[row, order[row, place]] = (start + end + 1) / 2
            start = end


def spearman_matrix(values: Floats2, fewest: int = 3) -> tuple[Floats2, int]:
    """Between the rows, over the columns in which all have a value; and how many those are. NaN for a constant row."""
    n = int(np.count_nonzero(complete := ~np.isnan(values).any(axis=0)))
    centred = _ranks(values.compress(complete, axis=1)) - (n + 1) / 2
    products = centred @ centred.T
    spread = np.sqrt(np.where((products.diagonal() > 0) & (n >= fewest), products.diagonal(), np.nan))
    return np.clip(products / np.outer(spread, spread), -1, 1), n


def kruskal_wallis(counts: Ints2) -> tuple[float, float]:
    """H, corrected for ties, and its p. `counts` says how often each group (row) has each value, lowest first."""
    ties, sizes = counts.sum(axis=0, dtype=np.float64), counts.sum(axis=1)
    n = ties.sum()
    centred = np.cumsum(ties) - (ties + n) / 2
    if not (total := float(ties @ centred**2)):
        return np.nan, np.nan
    h = float((n - 1) * ((counts @ centred) ** 2 / sizes).sum() / total)
    return h, float(chdtrc(len(counts) - 1, h))


def pairwise_auc(values: Floats, classes: Ints, n_classes: int) -> Floats2:
    """``auc[i, j]``: the chance that a value of class i exceeds one of class j, with ties counting a half."""
    if len(values) != len(classes) or (len(classes) and not 0 <= classes.min() <= classes.max() < n_classes):
        raise ValueError("each value needs a class from 0 to n_classes - 1")
    present = np.flatnonzero(~np.isnan(values))
    order = present[np.argsort(values[present])]
    wins = np.zeros((n_classes, n_classes))
    _count_wins(values[order].astype(np.float64), classes[order], wins)
    sizes = np.bincount(classes[order], minlength=n_classes)
    return wins / np.where((pairs := np.outer(sizes, sizes)) > 0, pairs, np.nan)


@kernel
def _count_wins(ascending: Floats, classes: Ints, wins: Floats2) -> None:
    below = np.zeros(len(wins))
    start = 0
    while start < len(ascending):
        end = start + 1
        while end < len(ascending) and ascending[end] == ascending[start]:
            end += 1
        for place in range(start, end):
            below[classes[place]] += 0.5
        for place in range(start, end):
            for other in range(len(below)):
                wins[classes[place], other] += below[other]
        for place in range(start, end):
            below[classes[place]] += 0.5
        start = end


def separation(auc: Floats2) -> float:
    """The score of Liu et al. (2018): 0 if no two classes can be told apart, and 1 if all can, in either direction."""
    return float(np.abs(2 * auc[np.triu_indices(len(auc), 1)] - 1).mean())
