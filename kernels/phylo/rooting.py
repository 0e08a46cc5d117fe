"""Move a tree's root. Splits keep their supports and tips their distances; nodes with one child are dropped."""

from collections.abc import Collection

import numpy as np

from regnum.kernels.phylo.tree import Tree


def is_rooted(tree: Tree) -> bool:
    """Whether the root has two children. An unrooted tree is written from a node with three or more."""
    return len(tree.children[0]) == 2


def unrooted(tree: Tree) -> Tree:
    """The tree with a node for each fork and a branch for each split. Two tips keep the root between them."""
    tree = tree.pruned_to(tree.tip_labels)
    parents, lengths, supports = tree.parents.copy(), tree.lengths.copy(), tree.supports.copy()
    if is_rooted(tree) and len(tree.tips) > 2:
        root, other = sorted(tree.children[0], key=lambda child: child in tree.tips)
        parents[[root, other]] = root
        lengths[other] += lengths[root]
        supports[other] = np.fmax(supports[other], supports[root])
    else:
        parents[0] = 0
    return Tree.in_preorder(parents, lengths, tree.labels, supports)


def midpoint_rooted(tree: Tree) -> Tree:
    """Root halfway along the longest path between two tips, on which a negative length counts as zero."""
    tree = unrooted(tree)
    if not np.isfinite(tree.lengths[1:]).all():
        raise ValueError("a tree needs all its branch lengths to be rooted at the midpoint")
    if len(tree.tips) < 3:
        return _halved(tree)
    parents, lengths = tree.parents.tolist(), np.maximum(tree.lengths, 0).tolist()
    heights, deepest_tips = [0.0] * len(parents), list(range(len(parents)))
    diameter, far_tip = -1.0, 0
    for node in range(len(parents) - 1, 0, -1):
        parent, height = parents[node], heights[node] + lengths[node]
        is_first_child = deepest_tips[parent] == parent
        span = height + heights[parent]
        if is_first_child or height > heights[parent]:
            heights[parent], deepest_tips[parent] = height, deepest_tips[node]
        if not is_first_child and span > diameter:
            diameter, far_tip = span, deepest_tips[parent]

    node, left_to_climb = far_tip, diameter / 2
    while left_to_climb > lengths[node] and parents[node]:
        node, left_to_climb = parents[node], left_to_climb - lengths[node]
    return _rooted_above(tree, node, min(left_to_climb, lengths[node]))


def outgroup_rooted(tree: Tree, tip_labels: Collection[str]) -> Tree:
    """Root halfway along the branch that parts these tips from the rest."""
    outgroup, labels = set(tip_labels), set(tree.tip_labels)
    if absent := outgroup - labels:
        raise ValueError(f"the outgroup names {min(absent)!r}, which is not a tip of the tree")
    if not outgroup or outgroup == labels:
        raise ValueError("the outgroup must hold some of the tree's tips, but not all")
    tree = unrooted(tree)
    if len(tree.tips) < 3:
        return _halved(tree)
    n_inside = np.array(tree.sum_below([label in outgroup for label in tree.tip_labels]))
    n_outside = np.array(tree.sum_below([label not in outgroup for label in tree.tip_labels]))
    is_split = ((n_inside == n_inside[0]) & (n_outside == 0)) | ((n_outside == n_outside[0]) & (n_inside == 0))
    if not is_split.any():
        raise ValueError("no branch of the tree parts the outgroup from the other tips")
    node = int(is_split.argmax())
    return _rooted_above(tree, node, tree.lengths[node] / 2)


def _halved(tree: Tree) -> Tree:
    """A tree of one or two tips, with its root in the middle."""
    lengths = np.where(tree.parents < 0, np.nan, tree.lengths[1:].sum() / 2)
    return Tree(tree.parents, lengths, tree.labels, tree.supports)


def _rooted_above(tree: Tree, node: int, height: float) -> Tree:
    path = [node]
    while path[-1]:
        path.append(int(tree.parents[path[-1]]))
    root = len(tree.parents)
    parents = np.append(tree.parents, root)
    lengths, supports = np.append(tree.lengths, np.nan), np.append(tree.supports, np.nan)
    # Each branch on the way to the old root turns over, and so comes to belong to its other end.
    lower, upper = path[:-1], path[1:]
    parents[upper], lengths[upper], supports[upper] = lower, lengths[lower], supports[lower]
    parents[path[:2]] = root
    lengths[path[:2]] = height, tree.lengths[node] - height
    return Tree.in_preorder(parents, lengths, (*tree.labels, ""), supports)
