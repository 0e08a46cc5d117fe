"""OTRNA (Tillier & Collins 1998): seven states and four rates for base pairs, and Kimura's model for single bases."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from regnum.kernels.arrays import Bytes2, Floats2, ratio
from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.distances import distances_between
from regnum.kernels.phylo.models import Model
from regnum.kernels.substitution.coding import BASES, STATES
from regnum.kernels.substitution.neighbours import fit_to_pairs, neighbouring_rows
from regnum.kernels.substitution.rows import MIN_SHARED_SITES, checked_rows

PAIR_STATES = ("AU", "GU", "GC", "UA", "UG", "CG", "MM")  # MM is any mismatch

_SINGLE_TRANSITION, _DOUBLE_TRANSITION, _TRANSVERSION, _MISMATCH = range(4)
_IS_TRANSITION = np.array([0, 1, 0, 0, 1, 0])  # AC, AG, AU, CG, CU, GU

# For each of the 20 states and the unknown symbol, its symbol in each half of the model, or that half's unknown one.
_PAIRS = [PAIR_STATES.index(pair if pair in PAIR_STATES else "MM") for pair in STATES[len(BASES) :]]
_AS_PAIR = np.array([7] * 4 + _PAIRS + [7], np.uint8)
_AS_SINGLE = np.array([0, 1, 2, 3] + [4] * 17, np.uint8)


@dataclass(frozen=True)
class Otrna:
    paired: Model  # of PAIR_STATES
    single: Model  # of A, C, G and U

    def with_gamma(self, shape: float | None, n_categories: int = 4) -> Otrna:
        return Otrna(*(replace(half, shape=shape, n_categories=n_categories) for half in (self.paired, self.single)))

    def distances_between(self, rows: Bytes2, others: Bytes2, min_shared_sites: int = 1) -> Floats2:
        """The mean of the two halves' maximum-likelihood distances between coded rows, weighted by their sites.

        A site that is paired in only one of two rows is not shared. NaN where fewer than `min_shared_sites` are.
        """
        rows, others = checked_rows(rows), checked_rows(others)
        changes, n_shared = np.zeros((2, len(rows), len(others)))
        for model, recoding in ((self.paired, _AS_PAIR), (self.single, _AS_SINGLE)):
            left, right = recoding[rows], recoding[others]
            distances = np.nan_to_num(distances_between(left, right, model))
            n_sites = np.matmul(left < model.n_states, model.n_states > right.T, dtype=np.float32)
            changes += n_sites * distances
            n_shared += n_sites
        return ratio(changes, np.where(n_shared >= min_shared_sites, n_shared, 0))


def fit_otrna(alignment: Alignment, min_shared_sites: int = MIN_SHARED_SITES) -> Otrna:
    """Fit both halves to coded rows as the default estimator fits 20 states, on the same pairs of rows."""
    firsts, seconds = neighbouring_rows(alignment, min_shared_sites)
    frequencies = Alignment(alignment.labels, _AS_PAIR[alignment.rows], len(PAIR_STATES)).frequencies
    kinds = np.array([_kind_of_change(*states) for states in combinations(PAIR_STATES, 2)])
    return Otrna(
        fit_to_pairs(_AS_PAIR[firsts], _AS_PAIR[seconds], frequencies, kinds),
        fit_to_pairs(_AS_SINGLE[firsts], _AS_SINGLE[seconds], np.full(4, 0.25), _IS_TRANSITION),
    )


def _kind_of_change(first: str, second: str) -> int:
    if "MM" in (first, second):
        return _MISMATCH
    if (first[0] in "AG") != (second[0] in "AG"):
        return _TRANSVERSION
    return _SINGLE_TRANSITION if first[0] == second[0] or first[1] == second[1] else _DOUBLE_TRANSITION
