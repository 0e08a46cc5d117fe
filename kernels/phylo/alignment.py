"""Aligned rows of states, and their distinct columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Bytes2, Floats, Floats2, Ints
from regnum.kernels.phylo.tree import Tree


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
    """

    labels: tuple[str, ...]
    rows: Bytes2
    n_states: int
    ambiguities: Sequence[Sequence[int]] = ()

    def __post_init__(self) -> None:
        if self.rows.dtype != np.uint8 or self.rows.ndim != 2 or not self.rows.size:
            raise ValueError("an alignment is a matrix of uint8 with at least one row and one site")
        if not len(self.rows) == len(self.labels) == len(set(self.labels)):
            raise ValueError("each row needs a label of its own")
        if not all(len(states) and set(states) <= set(range(self.n_states)) for states in self.ambiguities):
            raise ValueError("an ambiguous symbol must allow one or more of the states")
        if self.rows.max() >= len(self.meanings):
            raise ValueError(f"symbol {self.rows.max()} has no meaning")

    @cached_property
    def meanings(self) -> Floats2:
        """1 where a symbol allows a state and else 0, shape (n_symbols, n_states)."""
        states = np.arange(self.n_states)
        return np.array([np.isin(states, allowed) for allowed in (*states, states, *self.ambiguities)], float)

    @cached_property
    def patterns(self) -> Patterns:
        firsts, of_sites = distinct_rows(self.rows.T)
        return Patterns(self.rows.take(firsts, axis=1), np.bincount(of_sites).astype(float), of_sites)

    @property
    def frequencies(self) -> Floats:
        """Each state's share of the unambiguous symbols, with half a count added so that none is zero."""
        counts = np.array([np.count_nonzero(self.rows == state) + 0.5 for state in range(self.n_states)])
        return counts / float(counts.sum())

    def resampled(self, rng: np.random.Generator) -> "Alignment":
        """A bootstrap replicate: as many sites, drawn with replacement."""
        n_sites = self.rows.shape[1]
        return replace(self, rows=self.rows[:, rng.integers(n_sites, size=n_sites)])

    def rows_of_tips(self, tree: Tree) -> dict[int, int]:
        """For the node of each tip, the number of the row with its label."""
        if sorted(tree.tip_labels) != sorted(self.labels):
            raise ValueError("the tree's tips must have the labels of the alignment's rows")
        numbers = {label: number for number, label in enumerate(self.labels)}
        return {tip: numbers[tree.labels[tip]] for tip in tree.tips.tolist()}


def distinct_rows(matrix: Bytes2) -> tuple[Ints, Ints]:
    """Where each distinct row first stands, in the order of their content, and which of them each row is."""
    as_strings = np.ascontiguousarray(matrix).view(f"V{matrix.shape[1]}").ravel()
    _, firsts, kinds = np.unique(as_strings, return_index=True, return_inverse=True)
    return firsts, kinds
