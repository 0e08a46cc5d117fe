"""Count which states face each other over all pairs of coded rows, by how far each pair has diverged.

A row meets its partners in an order that puts like next to like, and its table is carried from one to the next by
the few sites at which they differ. A line of the table is one pack of 16-bit counts, so such a site costs one sum.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from regnum.kernels.arrays import Bytes2, Ints, Ints2
from regnum.kernels.jit import helper, kernel
from regnum.kernels.simd.integers import wrapping_sum
from regnum.kernels.simd.packs import LANES, aligned_zeros, load, store
from regnum.kernels.substitution.coding import N_STATES
from regnum.kernels.substitution.rows import MIN_SHARED_SITES, checked_rows
from regnum.kernels.substitution.spanning import walking_order

_Ints3 = Annotated[NDArray[np.int64], "int64[:, :, ::1]"]
_Shorts2 = Annotated[NDArray[np.uint16], "uint16[:, ::1]"]
_Shorts3 = Annotated[NDArray[np.uint16], "uint16[:, :, ::1]"]

_LARGEST_SHORT = 2**16 - 1
_BATCH = 32  # rows that meet each partner together: their tables fit the fastest cache
_N_LINES = N_STATES + 1  # of a table: one for each symbol of the row
_ANY_STATE = N_STATES  # the lane of a line that holds the sum of the partner's states


@dataclass(frozen=True, eq=False)
class PairCounts:
    """A pair that differs at m of the v sites known in both rows is in bin m * n_sites // v. Tiles add up with `+`.

    Attributes
    ----------
    tables : int64, shape (n_sites + 1, 20, 20)
        The sum of each pair's table and its transpose, so the diagonal holds every site twice.
    n_used, n_skipped : int64, shape (n_sites + 1,)
        The pairs that are in `tables`, and those that share too few sites. One that shares none is in bin 0.
    """

    tables: _Ints3
    n_used: Ints
    n_skipped: Ints

    @property
    def n_sites(self) -> int:
        return len(self.tables) - 1

    def __add__(self, other: PairCounts) -> PairCounts:
        return PairCounts(self.tables + other.tables, self.n_used + other.n_used, self.n_skipped + other.n_skipped)


def count_within(rows: Bytes2, min_shared_sites: int = MIN_SHARED_SITES) -> PairCounts:
    """Every two of the rows, once."""
    rows = rows[walking_order(rows)]
    return _count(rows, rows, np.arange(len(rows)), min_shared_sites)


def count_between(rows: Bytes2, others: Bytes2, min_shared_sites: int = MIN_SHARED_SITES) -> PairCounts:
    """Each row with each of the others."""
    rows, others = checked_rows(rows), others[walking_order(others)]
    if rows.shape[1] != others.shape[1]:
        raise ValueError("all rows must have the same number of sites")
    return _count(rows, others, np.full(len(rows), len(others)), min_shared_sites)


def _count(rows: Bytes2, partners: Bytes2, n_partners: Ints, min_shared_sites: int) -> PairCounts:
    """Each row meets so many of the partners, from the first on, and no fewer than the row before it."""
    n_sites = rows.shape[1]
    if n_sites > _LARGEST_SHORT:
        raise ValueError(f"pairs can be counted for up to {_LARGEST_SHORT} sites")
    changes, starts = _changes(partners)
    effects = _effects_of_changes()
    binned, n_pairs = np.zeros((n_sites + 1, N_STATES, N_STATES), np.int64), np.zeros((2, n_sites + 1), np.int64)
    recent = aligned_zeros(n_sites + 1, N_STATES, LANES, dtype=np.uint16)
    n_recent = np.zeros(n_sites + 1, np.int64)
    for first in range(0, len(rows), _BATCH):
        batch = slice(first, first + _BATCH)
        lines = np.tile(_N_LINES * np.arange(_BATCH, dtype=np.uint16), (n_sites, 1))
        lines[:, : len(rows[batch])] += rows[batch].T
        tables = aligned_zeros(_BATCH * _N_LINES, LANES, dtype=np.uint16)
        meetings = (lines, n_partners[batch], changes, starts, effects, tables)
        _meet(*meetings, max(min_shared_sites, 1), recent, n_recent, binned, n_pairs)
    binned += recent[:, :, :N_STATES]
    return PairCounts(binned + binned.mT, *n_pairs)


def _changes(partners: Bytes2) -> tuple[Ints2, Ints]:
    """Site, old symbol and new symbol, starting from a row in which nothing is known; and each partner's first."""
    previous = np.insert(partners, 0, N_STATES, axis=0)[:-1]
    steps, sites = np.nonzero(partners != previous)
    changes = np.column_stack([sites, previous[steps, sites], partners[steps, sites]])
    return changes.astype(np.int64, copy=False), np.searchsorted(steps, np.arange(len(partners) + 1))


def _effects_of_changes() -> _Shorts3:
    """What a line gains when the partner's symbol changes, shape (old, new, lane). A loss wraps round."""
    marks = np.eye(N_STATES + 1, LANES, dtype=np.uint16)
    marks[:, _ANY_STATE] = np.arange(N_STATES + 1) < N_STATES
    return marks - marks[:, None]


@kernel
def _meet(
    lines: _Shorts2,
    n_partners: Ints,
    changes: Ints2,
    starts: Ints,
    effects: _Shorts3,
    tables: _Shorts2,
    min_shared_sites: int,
    recent: _Shorts3,
    n_recent: Ints,
    binned: _Ints3,
    n_pairs: Ints2,
) -> None:
    """A bin gathers tables in 16 bits, in `recent`, until its `n_recent` sites could overflow them."""
    for partner in range(n_partners[-1]):
        for change in range(starts[partner], starts[partner + 1]):
            site = np.uint64(changes[change, 0])  # unsigned indices are not tested for a sign
            effect = load(effects, (changes[change, 1], changes[change, 2]))
            for row in range(_BATCH):
                line = (lines[site, row],)
                store(tables, line, wrapping_sum(load(tables, line), effect))

        for row in range(len(n_partners)):
            if partner >= n_partners[row]:
                continue
            n_shared, place = _shared_sites_and_bin(tables, row * _N_LINES, len(lines))
            n_pairs[int(n_shared < min_shared_sites), place] += 1
            if n_shared < min_shared_sites:
                continue
            if n_recent[place] + n_shared > _LARGEST_SHORT:
                _empty_into(recent, binned, place)
                n_recent[place] = 0
            n_recent[place] += n_shared
            for state in range(N_STATES):
                summed = wrapping_sum(load(recent, (place, state)), load(tables, (row * _N_LINES + state,)))
                store(recent, (place, state), summed)


@helper
def _shared_sites_and_bin(tables: _Shorts2, first_line: int, n_sites: int) -> tuple[int, int]:
    n_shared = n_equal = 0
    for state in range(N_STATES):
        n_shared += tables[first_line + state, _ANY_STATE]
        n_equal += tables[first_line + state, state]
    return n_shared, (n_shared - n_equal) * n_sites // max(n_shared, 1)


@helper
def _empty_into(recent: _Shorts3, binned: _Ints3, place: int) -> None:
    for state in range(N_STATES):
        for other in range(N_STATES):
            binned[place, state, other] += recent[place, state, other]
            recent[place, state, other] = 0
