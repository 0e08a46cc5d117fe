"""The one tree type: flat arrays, so that no depth of nesting needs recursion."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regnum.kernels.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Tree:
    """Node 0 is the root, and every node comes after its parent: a backward loop meets children first.

    Attributes
    ----------
    parents : int64, shape (n_nodes,)
        -1 for the root.
    lengths : float64, shape (n_nodes,)
        Of the branch above each node; NaN where missing.
    labels : shape (n_nodes,)
        Empty where a node has none.
    supports : float64, shape (n_nodes,)
        Of the branch above each node, on the scale of whatever made the tree; NaN where missing.
    """

    parents: Ints
    lengths: Floats
    labels: tuple[str, ...]
    supports: Floats

    def __post_init__(self) -> None:
        n_nodes = len(self.parents)
        if not n_nodes or {len(self.lengths), len(self.labels), len(self.supports)} != {n_nodes}:
            raise ValueError("a tree needs a root, and a parent, length, label and support for each node")
        if self.parents[0] != -1 or np.any((self.parents[1:] < 0) | (self.parents[1:] >= np.arange(1, n_nodes))):
            raise ValueError("the root must come first, and every other node after its parent")

    @classmethod
    def in_preorder(cls, parents: Ints, lengths: Floats, labels: Sequence[str], supports: Floats) -> Tree:
        """The tree of nodes given in any order, the root being its own parent. Those not below it are left out."""
        (root,) = np.flatnonzero(parents == np.arange(len(parents))).tolist()
        children = _children_of(parents)
        order, waiting = [], [root]
        while waiting:
            order.append(node := waiting.pop())
            waiting.extend(reversed(children[node]))
        renumbered = np.empty(len(parents), np.int64)
        renumbered[order] = np.arange(len(order))
        parents, lengths, supports = renumbered[parents[order]], lengths[order], supports[order]
        parents[0], lengths[0], supports[0] = -1, np.nan, np.nan
        return cls(parents, lengths, tuple(labels[node] for node in order), supports)

    @cached_property
    def tips(self) -> Ints:
        """The nodes without children."""
        return np.flatnonzero(np.bincount(self.parents[1:], minlength=len(self.parents)) == 0)

    @cached_property
    def children(self) -> list[list[int]]:
        return _children_of(self.parents)

    @property
    def tip_labels(self) -> list[str]:
        return [self.labels[tip] for tip in self.tips]

    @property
    def total_length(self) -> float:
        """The sum of the lengths that are given, without any above the root."""
        return float(np.nansum(self.lengths[1:]))

    def sum_below(self, tip_values: Sequence[int]) -> list[int]:
        """For each node, the sum over its tips of a value per tip. Python's integers, so they can be sets of bits."""
        parents, sums = self.parents.tolist(), [0] * len(self.parents)
        for tip, value in zip(self.tips.tolist(), tip_values, strict=True):
            sums[tip] = value
        for node in range(len(parents) - 1, 0, -1):
            sums[parents[node]] += sums[node]
        return sums

    def pruned_to(self, tip_labels: Collection[str]) -> Tree:
        """The tree of these tips alone, rooted at their last common ancestor, with the same distances between them.

        A node left with one child gives its length to that child. The sum is missing if either part is.
        """
        wanted = set(tip_labels)
        if not wanted or not wanted.issubset(self.tip_labels):
            raise ValueError("a tree can only be pruned to one or more of its own tips")
        parents, lengths = self.parents.tolist(), self.lengths.tolist()
        wanted_tips = {tip for tip in self.tips.tolist() if self.labels[tip] in wanted}
        n_children = [0] * len(parents)
        for node in range(len(parents) - 1, 0, -1):
            if n_children[node] or node in wanted_tips:
                n_children[parents[node]] += 1
        for node in range(1, len(parents)):
            if n_children[parent := parents[node]] == 1:
                parents[node] = parents[parent]
                lengths[node] += lengths[parent]

        kept = [node for node, n in enumerate(n_children) if n > 1 or node in wanted_tips]
        renumbered = {-1: -1} | {node: number for number, node in enumerate(kept)}
        lengths[kept[0]] = np.nan
        return Tree(
            np.array([renumbered[parents[node]] for node in kept], np.int64),
            np.array(lengths)[kept],
            tuple(self.labels[node] for node in kept),
            self.supports[kept],
        )


def _children_of(parents: Ints) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in parents]
    for node, parent in enumerate(parents.tolist()):
        if parent not in (-1, node):
            children[parent].append(node)
    return children
