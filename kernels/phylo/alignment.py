"""Aligned rows of states, and their distinct columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Bytes2, Counts, Floats, Floats2, Ints
from regnum.kernels.phylo.tree import Tree
from regnum.kernels.text.spans import Spans

_TILE = 500  # sites that are transposed at a time, within the cache


class Patterns(NamedTuple):
    symbols: Bytes2  # shape (n_rows, n_patterns)
    weights: Floats  # how many sites show each pattern
    of_sites: Ints  # the pattern that each site shows


@dataclass(frozen=True, eq=False)
class Alignment:
    """Labelled rows of symbols.

    Attributes
    ----------
    rows : uint8, shape (n_rows, n_sites)
        A symbol below `n_states` is that state, and `n_states` itself is unknown.
    ambiguities
        For each further symbol, the states that it allows.
    weights : shape (n_sites,)
        How many sites each column stands for. With these, the columns are taken as patterns just as they are.
    """

    labels: tuple[str, ...]
    rows: Bytes2
    n_states: int
    ambiguities: Sequence[Sequence[int]] = ()
    weights: Floats | None = None

    def __post_init__(self) -> None:
        if self.rows.dtype != np.uint8 or self.rows.ndim != 2 or not self.rows.size:
            raise ValueError("an alignment is a matrix of uint8 with at least one row and one site")
        if not len(self.rows) == len(self.labels) == len(set(self.labels)):
            raise ValueError("each row needs a label of its own")
        if not all(len(states) and set(states) <= set(range(self.n_states)) for states in self.ambiguities):
            raise ValueError("an ambiguous symbol must allow one or more of the states")
        if self.rows.max() >= len(self.meanings):
            raise ValueError(f"symbol {self.rows.max()} has no meaning")
        if self.weights is not None and (self.weights.shape != self.rows.shape[1:] or not np.all(self.weights > 0)):
            raise ValueError("each column needs a positive weight")

    @property
    def site_weights(self) -> Floats:
        return np.ones(self.rows.shape[1]) if self.weights is None else self.weights

    @cached_property
    def meanings(self) -> Floats2:
        """1 where a symbol allows a state and else 0, shape (n_symbols, n_states)."""
        states = np.eye(self.n_states)
        return np.vstack(
            [states, np.ones(self.n_states), *(states[list(each)].max(axis=0) for each in self.ambiguities)]
        )

    @cached_property
    def patterns(self) -> Patterns:
        if self.weights is not None:
            return Patterns(self.rows, self.weights, np.arange(len(self.weights)))
        firsts, of_sites = distinct_rows(self.rows.T)
        return Patterns(self.rows.take(firsts, axis=1), np.bincount(of_sites).astype(float), of_sites)

    @property
    def frequencies(self) -> Floats:
        """Each state's share of the unambiguous symbols, with half a count added so that none is zero."""
        counts = self.state_counts() @ self.site_weights + 0.5
        return counts / float(counts.sum())

    def state_counts(self) -> Counts:
        """How many rows have each state in each column, shape (n_states, n_sites)."""
        counts = np.zeros((self.n_states, self.rows.shape[1]), np.int32)
        states = np.arange(self.n_states, dtype=np.uint8)[:, None]
        for row in self.rows:
            counts += row == states
        return counts

    def columns(self, chosen: Ints | slice) -> Alignment:
        """These columns, with their weights."""
        rows = self.rows[:, chosen] if isinstance(chosen, slice) else self.rows.take(chosen, axis=1)
        return replace(self, rows=rows, weights=self.site_weights[chosen])

    def compressed(self) -> Alignment:
        """Each distinct column once, where it first stands. Unlike `patterns`, this suits millions of sites."""
        n_rows, n_sites = self.rows.shape
        by_site = np.empty((n_sites, n_rows), np.uint8)
        for site in range(0, n_sites, _TILE):
            by_site[site : site + _TILE] = self.rows[:, site : site + _TILE].copy().T
        firsts = Spans.from_offsets(by_site.ravel(), np.arange(n_sites + 1) * n_rows).first_equal()
        del by_site
        weights = np.bincount(firsts, self.site_weights).astype(float)
        return replace(self.columns(kept := np.flatnonzero(weights)), weights=weights[kept])

    def thinned(self, n_columns: int) -> Alignment:
        """At most so many columns, evenly spread and weighted to stand for all.

        Heavy columns are the likelier to stay, and the variable ones, however few, matter as much as the constant.
        """
        weights = self.site_weights
        if len(weights) <= n_columns:
            return self
        varies = (np.count_nonzero(self.state_counts(), axis=0) > 1).astype(np.int64)
        importance = weights / np.bincount(varies, weights)[varies]
        descending = np.sort(importance)[::-1]
        steps = np.cumsum(descending[::-1])[::-1][:n_columns] / np.arange(n_columns, 0, -1)
        chances = np.minimum(importance / steps[np.argmax(steps >= descending[:n_columns])], 1)
        order = np.argsort(varies, kind="stable")
        chosen = order[np.diff(np.round(np.cumsum(chances[order])), prepend=0) > 0]
        return replace(self.columns(chosen), weights=(weights / chances)[chosen])

    def resampled(self, random: np.random.Generator) -> Alignment:
        """A bootstrap replicate: as many sites, drawn with replacement."""
        if self.weights is not None:
            raise ValueError("weighted columns cannot be resampled")
        n_sites = self.rows.shape[1]
        return replace(self, rows=self.rows[:, random.integers(n_sites, size=n_sites)])

    def rows_of_tips(self, tree: Tree) -> dict[int, int]:
        """For the node of each tip, the number of the row with its label."""
        if sorted(tree.tip_labels) != sorted(self.labels):
            raise ValueError("the tree's tips must have the labels of the alignment's rows")
        numbers = {label: number for number, label in enumerate(self.labels)}
        return {tip: numbers[tree.labels[tip]] for tip in tree.tips.tolist()}


def distinct_rows(matrix: Bytes2) -> tuple[Ints, Ints]:
    """Where each distinct row first stands, in the order of their content, and which of them each row is."""
    as_strings = np.ascontiguousarray(matrix).view(f"V{matrix.shape[1]}").ravel()
    order = np.argsort(as_strings, kind="stable")
    # np.unique of the strings themselves would copy them three times.
    ranks, kinds = np.unique(np.searchsorted(as_strings, as_strings, sorter=order), return_inverse=True)
    return order[ranks], kinds
