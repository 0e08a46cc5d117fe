"""From an alignment to its maximum-likelihood tree."""

from dataclasses import replace

import numpy as np

from regnum.kernels.arrays import Ints
from regnum.kernels.phylo.alignment import Alignment, distinct_rows
from regnum.kernels.phylo.distances import distance_matrix
from regnum.kernels.phylo.fitting import Fit, Free, refine, refit_model
from regnum.kernels.phylo.joining import neighbour_joining
from regnum.kernels.phylo.models import Model
from regnum.kernels.phylo.moves import rearrange
from regnum.kernels.phylo.tree import Tree
from regnum.kernels.phylo.working_tree import WorkingTree

_FEW_ROWS = 300


def search_tree(
    alignment: Alignment, model: Model, free: Free = Free.NOTHING, *, radius: int = 10, n_starts: int | None = None
) -> Fit:
    """The best unrooted tree found by moving subtrees. It depends on neither the labels nor the order of the rows.

    Identical rows are searched as one, and come back on branches of length zero. The search holds about
    13 (n_states + 1) bytes for each row, pattern and category.

    Parameters
    ----------
    radius
        How many forks a subtree can pass in one move. With 1 the search is by NNI alone.
    n_starts
        The first start is the neighbour-joining tree, and the others are those of bootstrap replicates.
        By default there are two for up to 300 distinct rows, where a second costs little, and else one.
    """
    distinct, kinds = without_twins(alignment)
    if n_starts is None:
        n_starts = 2 if len(distinct.rows) <= _FEW_ROWS else 1
    if radius < 1 or n_starts < 1:
        raise ValueError("a search needs a radius and a number of starts of at least 1")
    best = WorkingTree(starting_tree(distinct, model), distinct, model)
    if free:
        best.fit_branches(best.branches())
        refit_model(best, free, tolerance=1.0)
    highest = rearrange(best, radius)
    for seed in range(1, n_starts):
        start = starting_tree(distinct.resampled(np.random.default_rng(seed)), best.model)
        rival = WorkingTree(start, distinct, best.model)
        if (log_likelihood := rearrange(rival, radius)) > highest:
            best, highest = rival, log_likelihood
    refine(best, free)
    return Fit.of(with_twins(best.to_tree(), alignment.labels, kinds), alignment, best.model)


def starting_tree(alignment: Alignment, model: Model) -> Tree:
    """By neighbour joining, with the mean distance for rows that share no site."""
    distances = distance_matrix(alignment.rows, model)
    is_known = np.isfinite(distances)
    distances[~is_known] = distances.mean(where=is_known) if is_known.any() else 0
    return neighbour_joining(distances, alignment.labels)


def without_twins(alignment: Alignment) -> tuple[Alignment, Ints]:
    """The distinct rows, in the order of their content and labelled with their numbers, and which each row is."""
    firsts, kinds = distinct_rows(alignment.rows)
    return replace(alignment, labels=tuple(map(str, range(len(firsts)))), rows=alignment.rows[firsts]), kinds


def with_twins(tree: Tree, labels: tuple[str, ...], kinds: Ints) -> Tree:
    """A tip is labelled with the number of a kind of row: give it that row's label, or hang all such rows on it."""
    tips = {int(tree.labels[tip]): tip for tip in tree.tips.tolist()}
    parents, names = [0, *tree.parents[1:].tolist()], [""] * len(tree.parents)
    counts = np.bincount(kinds)
    for label, kind in sorted(zip(labels, kinds.tolist(), strict=True)):
        if counts[kind] == 1:
            names[tips[kind]] = label
        else:
            parents.append(tips[kind])
            names.append(label)
    lengths = np.pad(tree.lengths, (0, len(parents) - len(tree.parents)))
    return Tree.in_preorder(np.array(parents), lengths, names, np.full(len(parents), np.nan))
