"""A table of states on a tree, in one coding, without the families that could not have been seen."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from regnum.kernels.arrays import Bytes2, Floats, Ints, Ints2, Mask
from regnum.kernels.flux.states import BROKEN, Coding, StateTable, Unobservable
from regnum.kernels.flux.tallies import TreeTally, observable_tally
from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.pruning import Pruning
from regnum.kernels.phylo.tree import Tree

SHORTEST = 1e-9  # of branches: across a length of zero, no difference would be possible

# An alignment's symbols for absent, fragment, present and broken. After the states come unknown, and "not absent".
_SYMBOLS = {"pfa": (0, 1, 2, 4), "f_as_a": (0, 0, 1, 2), "f_as_p": (0, 1, 1, 1), "pa": (0, 1, 1, 1)}


class Observations:
    """What the models are fitted to. The states are absent, fragment and present, or absent and present.

    Attributes
    ----------
    tree
        The given one, with no length below `SHORTEST`.
    kept : shape (n_families of the table,)
        The families that are observable whatever their broken genes are. There may be none.
    symbols : uint8, shape (n_genomes, n_families)
        Of the kept families, as in `alignment`.
    """

    def __init__(self, table: StateTable, tree: Tree, coding: Coding, unobservable: Unobservable) -> None:
        if len(set(table.genomes)) < len(table.genomes) or sorted(tree.tip_labels) != sorted(table.genomes):
            raise ValueError("the tree needs one tip for each genome, with its name")
        if not np.isfinite(tree.lengths[1:]).all():
            raise ValueError("every branch of the tree needs a length")
        self.genomes, self.coding, self.unobservable = table.genomes, coding, unobservable
        self.tree = replace(tree, lengths=np.maximum(tree.lengths, SHORTEST))
        self.n_states = 3 if coding == "pfa" else 2
        self.tally = TreeTally(tree, observable_tally(unobservable, self.n_states, len(table.genomes)))
        symbols = _recoded(table.states, coding)
        self.kept: Mask = is_observable(symbols, self.n_states, unobservable)
        self.symbols: Bytes2 = symbols if self.kept.all() else symbols.compress(self.kept, axis=1)
        self.n_families: int = self.symbols.shape[1]

    @cached_property
    def is_variable(self) -> bool:
        """Whether any family is certainly in different states in two genomes."""
        return bool(_varies(self.symbols, self.n_states).any())

    @cached_property
    def alignment(self) -> Alignment:
        """Of the kept families, of which there must be one. Rows are sorted, so the table's order changes nothing."""
        return self.alignment_of(self.symbols)

    @cached_property
    def pruning(self) -> Pruning:
        return Pruning(self.tree, self.alignment)

    @cached_property
    def frequencies(self) -> Floats:
        """Each state's share of the cells that are certain. A state never seen gets half a cell."""
        counts = np.maximum([np.count_nonzero(self.symbols == state) for state in range(self.n_states)], 0.5)
        return counts / float(counts.sum())

    def alignment_of(self, symbols: Bytes2) -> Alignment:
        """Of columns with a row for each genome in the table's order."""
        order = sorted(range(len(self.genomes)), key=self.genomes.__getitem__)
        ambiguities = [(1, 2)] if self.n_states == 3 else []
        return Alignment(tuple(sorted(self.genomes)), symbols[order], self.n_states, ambiguities)

    def commonest_patterns(self, most: int) -> tuple[Bytes2, Ints]:
        """Patterns with no uncertain cell, shape (n_genomes, n_patterns), and the number of families with each."""
        if not self.n_families:
            return self.symbols, np.zeros(0, np.int64)
        symbols, weights, _ = self.alignment.patterns
        certain = np.flatnonzero(symbols.max(axis=0) < self.n_states)
        chosen = certain[np.argsort(-weights[certain], kind="stable")[:most]]
        rows = {label: row for row, label in enumerate(self.alignment.labels)}
        return symbols[:, chosen][[rows[genome] for genome in self.genomes]], weights[chosen].astype(np.int64)

    def crowded_pairs(self, within: float = 1e-6) -> list[tuple[str, str, int]]:
        """Genomes that differ though no branch between them is longer than `within`, and in how many families.

        Such differences weigh heavily on the rates. Each genome is paired with the one that it differs from
        most, and the largest differences come first.
        """
        tops = list(range(len(self.tree.parents)))
        for node in (np.flatnonzero(self.tree.lengths[1:] <= within) + 1).tolist():
            tops[node] = tops[self.tree.parents[node]]
        rows = {genome: row for row, genome in enumerate(self.genomes)}
        crowds: dict[int, list[str]] = {}
        for name, tip in sorted(zip(self.tree.tip_labels, self.tree.tips.tolist(), strict=True)):
            crowds.setdefault(tops[tip], []).append(name)
        pairs = set()
        for names in (names for names in crowds.values() if len(names) > 1):
            differences = self._differences(self.symbols[[rows[name] for name in names]])
            for name, counts in zip(names, differences, strict=True):
                other = names[counts.argmax()]
                pairs.add((min(name, other), max(name, other), int(counts.max())))
        return sorted((pair for pair in pairs if pair[2]), key=lambda pair: (-pair[2], pair))

    def _differences(self, symbols: Bytes2) -> Ints2:
        """For each two rows, the families in which they cannot have the same state."""
        one_way = np.zeros((len(symbols), len(symbols)), np.int64)
        for state in range(self.n_states - 1):
            is_later = (symbols > state) & (symbols < self.n_states)
            is_later |= (symbols > self.n_states) & (state == 0)
            one_way += ((symbols == state).astype(np.float32) @ is_later.T.astype(np.float32)).astype(np.int64)
        return one_way + one_way.T


def is_observable(symbols: Bytes2, n_states: int, unobservable: Unobservable) -> Mask:
    """For each column, whether it can be seen whatever its uncertain cells are."""
    if unobservable.kind == "constant":
        return _varies(symbols, n_states)
    if unobservable.kind == "none":
        return np.ones(symbols.shape[1], bool)
    if unobservable.kind == "all_absent":
        is_seen: Mask = ((symbols != 0) & (symbols != n_states)).any(axis=0)
    else:
        is_seen = (symbols == n_states - 1).sum(axis=0, dtype=np.int32) >= unobservable.fewest
    return is_seen


def _recoded(states: Bytes2, coding: Coding) -> Bytes2:
    translation = bytes(_SYMBOLS[coding]) + bytes(255 - BROKEN)
    return np.frombuffer(states.tobytes().translate(translation), np.uint8).reshape(states.shape)


def _varies(symbols: Bytes2, n_states: int) -> Mask:
    has = [(symbols == state).any(axis=0) for state in range(n_states)]
    varies: Mask = (np.sum(has, axis=0) > 1) | (has[0] & (symbols > n_states).any(axis=0))
    return varies
