"""Evolve sites along a tree."""

import numpy as np

from regnum.kernels.arrays import Bytes
from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.models import Model
from regnum.kernels.phylo.tree import Tree


def simulate_alignment(
    tree: Tree, model: Model, n_sites: int, random: np.random.Generator, root: Bytes | None = None
) -> Alignment:
    """A row for each tip. Each site draws one of the model's rates, and unless it is given its state at the root."""
    categories = random.integers(len(model.rates), size=n_sites)
    states = np.empty((len(tree.parents), n_sites), np.uint8)
    states[0] = random.choice(model.n_states, size=n_sites, p=model.frequencies) if root is None else root
    for node in range(1, len(states)):
        (matrices,) = model.transitions(tree.lengths[node : node + 1])
        borders = matrices.cumsum(axis=2)[categories, states[tree.parents[node]], :-1]
        states[node] = (borders <= random.random((n_sites, 1))).sum(axis=1)
    return Alignment(tuple(tree.tip_labels), states[tree.tips], model.n_states)
