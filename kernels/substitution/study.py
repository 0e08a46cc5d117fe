"""The paper's simulation study: which of a known tree's splits do the rRNA methods and the DNA methods find?"""

from dataclasses import replace
from itertools import cycle

import numpy as np

from regnum.kernels.arrays import Ints, Mask
from regnum.kernels.phylo.distances import distance_matrix
from regnum.kernels.phylo.joining import neighbour_joining
from regnum.kernels.phylo.models import Model, f84
from regnum.kernels.phylo.rooting import unrooted
from regnum.kernels.phylo.search import search_tree
from regnum.kernels.phylo.simulation import simulate_alignment
from regnum.kernels.phylo.splits import with_supports
from regnum.kernels.phylo.tree import Tree
from regnum.kernels.substitution.coding import decode, single_bases
from regnum.kernels.substitution.otrna import fit_otrna

_TRANSITIONS_PER_TRANSVERSION = 2.0  # PHYLIP's default

_N_TAXA = 20
_INNER_LENGTHS = (0.003, 0.024, 0.006, 0.048, 0.012)  # at 1,000 sites, from about 3 changes to 50
_TIP_LENGTHS = (0.3, 0.03, 0.12)  # long beside short, which misleads a model that underrates multiple hits


def default_tree() -> Tree:
    """An unrooted tree of 20 taxa, whose 17 inner branches range from hard to easy."""
    parents = np.maximum(np.arange(2 * _N_TAXA - 2) // 2 - 1, 0)  # as in a heap, but with three children at the root
    inner, tips = cycle(_INNER_LENGTHS), cycle(_TIP_LENGTHS)
    n_forks = _N_TAXA - 2
    lengths = np.array([next(inner if node < n_forks else tips) for node in range(len(parents))])
    labels = [""] * n_forks + [f"t{number:02}" for number in range(1, _N_TAXA + 1)]
    return Tree.in_preorder(parents, lengths, labels, np.full(len(parents), np.nan))


def true_splits(tree: Tree) -> tuple[Tree, Ints]:
    """The tree without a root, and its nodes below the inner branches: one for each split that can be missed."""
    tree = unrooted(tree)
    return tree, np.setdiff1d(np.arange(1, len(tree.parents)), tree.tips)


def run_replicate(tree: Tree, model: Model, n_sites: int, random: np.random.Generator) -> dict[str, Mask]:
    """Evolve coded rows along the tree, and tell for each of five methods which of the `true_splits` it finds.

    The rRNA methods are given the model. OTRNA is fitted to the rows. The DNA methods use F84 on the decoded rows,
    with their frequencies. If the model has gamma rates, the rows evolve with them and every method is given them.
    """
    tree, nodes = true_splits(tree)
    coded = simulate_alignment(tree, model, n_sites, random)
    bases = single_bases(decode(coded))
    dna = f84(_TRANSITIONS_PER_TRANSVERSION, bases.frequencies)
    dna = replace(dna, shape=model.shape, n_categories=model.n_categories)
    otrna = fit_otrna(coded, min_shared_sites=1).with_gamma(model.shape, model.n_categories)
    found = {
        "rrna_nj": neighbour_joining(distance_matrix(coded.rows, model), coded.labels),
        "rrna_ml": search_tree(coded, model).tree,
        "otrna_nj": neighbour_joining(otrna.distances_between(coded.rows, coded.rows), coded.labels),
        "dna_nj": neighbour_joining(distance_matrix(bases.rows, dna), coded.labels),
        "dna_ml": search_tree(bases, dna).tree,
    }
    return {method: with_supports(tree, [estimate]).supports[nodes] == 1 for method, estimate in found.items()}
