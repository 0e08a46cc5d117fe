"""How far a tree agrees with another, or with a sorting of its tips into taxa. Roots play no part.

The trees are in preorder and have no node with one child. Time is n log n in the tips, where the sets of bits in
`splits` would take their square.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from regnum.kernels.arrays import Ints, Mask, Vector, offsets_of
from regnum.kernels.phylo.rooting import unrooted
from regnum.kernels.phylo.subtrees import collapsed
from regnum.kernels.phylo.tree import Tree

_MOST_SHUFFLES, _FEWEST_SHUFFLES, _SHUFFLED_TIPS = 999, 99, 1_000_000
_MIXED = -1


class Standing(IntEnum):
    """Of a taxon in a tree."""

    MONOPHYLETIC = 0  # a branch parts it from all other tips
    UNRESOLVED = 1  # none does, but a resolution of the forks could
    BROKEN = 2  # some branch has it and other tips on both sides


class Overlap(NamedTuple):
    n_shared: int
    n_by_chance: float  # the mean, if the tips' names were shuffled
    p: float  # of so many or more, by shuffling them


@dataclass(frozen=True, eq=False)
class Splits:
    """Ways to part n items in two, with two or more on each side. One side is ``order[start:end]``."""

    order: Ints
    starts: Ints
    ends: Ints

    @classmethod
    def of_tree(cls, tree: Tree) -> Self:
        """The tree is unrooted, and the items are its tips in the order of their labels."""
        n_tips, is_tip = len(tree.tips), np.zeros(len(tree.parents), np.int64)
        is_tip[tree.tips] = 1
        starts, sizes = offsets_of(is_tip)[:-1], np.array(tree.sum_below([1] * n_tips))
        is_split = _is_informative(sizes, n_tips)
        return cls(_places_by_label(tree), starts[is_split], (starts + sizes)[is_split])

    @classmethod
    def of_taxa(cls, taxa: Ints) -> Self:
        """Each item's taxon, from 0. Where there are only two, each makes a split, though it is the same."""
        bounds = offsets_of(sizes := np.bincount(taxa))
        is_split = _is_informative(sizes, len(taxa))
        return cls(np.argsort(taxa, kind="stable"), bounds[:-1][is_split], bounds[1:][is_split])

    def __len__(self) -> int:
        return len(self.starts)

    def found_in(self, other: Splits, random: np.random.Generator) -> Overlap:
        """How many of these the other has too. A split is known by the sum of its items' random 64-bit marks."""
        n_items = len(self.order)
        marks = random.integers(2**64, size=n_items, dtype=np.uint64)
        theirs = other._sums(marks[None])
        n_shared = int(np.isin(self._sums(marks[None]), theirs).sum())
        n_shuffles = int(np.clip(_SHUFFLED_TIPS // n_items, _FEWEST_SHUFFLES, _MOST_SHUFFLES))
        shuffled = random.permuted(np.tile(marks, (n_shuffles, 1)), axis=1)
        n_as_many = np.count_nonzero(np.isin(self._sums(shuffled), theirs).sum(axis=1) >= n_shared)
        return Overlap(n_shared, self._expected_in(other), (1 + n_as_many) / (1 + n_shuffles))

    def _sums(self, marks: Vector) -> Vector:
        """For each row of marks, the lesser of the sums of each split's sides. They wrap around."""
        running = np.cumsum(np.pad(marks[:, self.order], ((0, 0), (1, 0))), axis=1)
        sides = running[:, self.ends] - running[:, self.starts]
        return np.asarray(np.minimum(sides, running[:, -1:] - sides))

    def _expected_in(self, other: Splits) -> float:
        """Two splits with a side of k items coincide in one of C(n, k) shufflings, or in two if k is half of n."""
        n, k = len(self.order), np.arange(len(self.order) // 2 + 1)
        chances = np.exp(gammaln(k + 1) + gammaln(n - k + 1) - gammaln(n + 1)) * np.where(2 * k == n, 2, 1)
        sizes = (each.ends - each.starts for each in (self, other))
        own, theirs = (np.bincount(np.minimum(size, n - size), minlength=len(k)) for size in sizes)
        return float(own * theirs @ chances)


def resolved(tree: Tree, shortest: float) -> Tree:
    """Unrooted, and without the branches that are too short to be evidence."""
    return collapsed(unrooted(tree), shortest)


def standings(tree: Tree, taxa: Ints) -> Ints:
    """The `Standing` of each taxon in an unrooted tree. `taxa` numbers its tips' from 0, in the order of labels."""
    of_tips = taxa[_places_by_label(tree)]
    found = _as_clades(tree, of_tips)
    # A taxon around the outermost node is no clade, but then the other tips may be. It holds the first or last tip.
    for taxon in {of_tips[0], of_tips[-1]} if len(found) > 1 else ():
        found[taxon] = min(found[taxon], _as_clades(tree, (of_tips != taxon).astype(np.int64))[1])
    return found


def _as_clades(tree: Tree, of_tips: Ints) -> Ints:
    """From each taxon's largest clades: it has one, or several from one fork, or they lie apart."""
    parents, taxon_of = tree.parents.tolist(), dict(zip(tree.tips.tolist(), of_tips.tolist(), strict=True))
    for node in range(len(parents) - 1, 0, -1):
        if taxon_of.setdefault(parents[node], taxon_of[node]) != taxon_of[node]:
            taxon_of[parents[node]] = _MIXED
    taxa, n_taxa = np.array([taxon_of[node] for node in range(len(parents))]), of_tips.max() + 1
    largest = 1 + np.flatnonzero((taxa[1:] != _MIXED) & (taxa[tree.parents[1:]] == _MIXED))
    forks = np.unique(tree.parents[largest] * n_taxa + taxa[largest])
    n_clades, n_forks = (np.bincount(each, minlength=n_taxa) for each in (taxa[largest], forks % n_taxa))
    return np.select([n_clades <= 1, n_forks == 1], [Standing.MONOPHYLETIC, Standing.UNRESOLVED], Standing.BROKEN)


def _places_by_label(tree: Tree) -> Ints:
    labels = tree.tip_labels
    return np.argsort(sorted(range(len(labels)), key=labels.__getitem__))


def _is_informative(sizes: Ints, n_items: int) -> Mask:
    return (sizes > 1) & (sizes < n_items - 1)
