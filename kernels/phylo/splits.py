"""Compare and summarise trees by their splits: the ways in which a branch parts the tips in two.

A split is an integer with a bit for each tip on one side, the side without the first label.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from regnum.kernels.phylo.tree import Tree


def robinson_foulds(first: Tree, second: Tree) -> int:
    """The number of splits that only one of the trees has, wherever their roots are."""
    labels = first.tip_labels
    return len(_inner_splits(first, labels) ^ _inner_splits(second, labels))


def with_supports(tree: Tree, replicates: Iterable[Tree]) -> Tree:
    """The tree with, on each inner branch, the share of the replicates that have its split."""
    labels = tree.tip_labels
    splits = _splits_of_nodes(tree, labels)
    counts, n_replicates = Counter[int](), 0
    for replicate in replicates:
        counts.update(_inner_splits(replicate, labels).intersection(splits))
        n_replicates += 1
    if not n_replicates:
        raise ValueError("supports need at least one replicate")
    return replace(tree, supports=np.array([counts[split] / n_replicates if split else np.nan for split in splits]))


def majority_consensus(trees: Sequence[Tree]) -> Tree:
    """The unrooted tree of the splits that over half of the trees have, with their shares and without lengths."""
    if not trees:
        raise ValueError("a consensus needs at least one tree")
    labels = sorted(trees[0].tip_labels)
    counts = Counter(split for tree in trees for split in _inner_splits(tree, labels))
    # In order of value, a clade comes after every clade inside it.
    majority = sorted(split for split, count in counts.items() if 2 * count > len(trees))
    clades = [1 << tip for tip in range(len(labels))] + majority
    if len(labels) > 1:
        clades.append((1 << len(labels)) - 1)

    parents = np.arange(len(clades))
    largest_ending_at = list(range(len(labels)))
    for node in range(len(labels), len(clades)):
        unplaced = clades[node]
        while unplaced:
            child = largest_ending_at[unplaced.bit_length() - 1]
            parents[child] = node
            unplaced ^= clades[child]
        largest_ending_at[clades[node].bit_length() - 1] = node
    supports = np.array([counts.get(clade, np.nan) for clade in clades]) / len(trees)
    names = labels + [""] * (len(clades) - len(labels))
    return Tree.in_preorder(parents, np.full(len(clades), np.nan), names, supports)


def _splits_of_nodes(tree: Tree, labels: Sequence[str]) -> list[int]:
    """The split of the branch above each node; 0 where a side has fewer than two tips, as in every tree."""
    bits = {label: bit for bit, label in enumerate(labels)}
    if sorted(tree.tip_labels) != sorted(bits):
        raise ValueError("the trees must have the same tips, each with a label of its own")
    clades = tree.sum_below([1 << bits[label] for label in tree.tip_labels])
    sides = (clade ^ clades[0] if clade & 1 else clade for clade in clades)
    return [side if 1 < side.bit_count() < len(labels) - 1 else 0 for side in sides]


def _inner_splits(tree: Tree, labels: Sequence[str]) -> set[int]:
    return set(_splits_of_nodes(tree, labels)) - {0}
