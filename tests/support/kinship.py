"""Trees to simulate on, and traits that are inherited along them."""

import numpy as np

from regnum.kernels.phylo.tree import Tree


def random_tree(n_tips, random, most_children=2):
    """A random tip forks, again and again. The tips are named g0, g1, ..."""
    parents, tips = [-1], [0]
    while len(tips) < n_tips:
        n_children = min(random.integers(2, most_children + 1), n_tips - len(tips) + 1)
        parents += [tips.pop(random.integers(len(tips)))] * n_children
        tips += range(len(parents) - n_children, len(parents))
    names = {tip: f"g{number}" for number, tip in enumerate(sorted(tips))}
    labels = tuple(names.get(node, "") for node in range(len(parents)))
    return Tree(np.array(parents), random.uniform(0.02, 0.5, len(parents)), labels, np.full(len(parents), np.nan))


def brownian(tree, random):
    values = random.normal(0, np.sqrt(tree.lengths))
    for node in range(1, len(values)):
        values[node] += values[tree.parents[node]]
    return values[tree.tips]
