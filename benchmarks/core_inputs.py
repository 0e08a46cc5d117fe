"""Core-gene alignments of simulated species, made change by change so that a thousand genomes take seconds."""

import numpy as np

from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.models import gamma_rates
from regnum.kernels.phylo.tree import Tree

_GENE = 1000  # sites
_LOST_SHARE = 0.005  # of the genes of each genome
_TRANSITIONS = np.array([2, 2, 2, 2, 1, 3], np.uint8)  # to be xored with a base: two thirds are transitions


def coalescent(n_tips: int, divergence: float, rng: np.random.Generator) -> Tree:
    """Two tips are `divergence` apart on average. Each branch has a rate of its own."""
    parents, heights, lineages = np.full(2 * n_tips - 1, 2 * n_tips - 2), np.zeros(2 * n_tips - 1), list(range(n_tips))
    for node in range(n_tips, len(parents)):
        heights[node] = heights[node - 1] + rng.exponential(divergence / (len(lineages) * (len(lineages) - 1)))
        for _ in range(2):
            parents[lineages.pop(rng.integers(len(lineages)))] = node
        lineages.append(node)
    lengths = (heights[parents] - heights) * rng.gamma(4, 1 / 4, len(parents))
    labels = [f"g{node}" if node < n_tips else "" for node in range(len(parents))]
    return Tree.in_preorder(parents, lengths, labels, lengths * np.nan)


def evolve(tree: Tree, n_sites: int, rng: np.random.Generator, imported: float = 0) -> Alignment:
    """With gamma rates and missing genes. Each tip then takes a share of its genes from other tips."""
    n_genes = n_sites // _GENE
    n_sites, rates = n_genes * _GENE, gamma_rates(0.3, 4)
    rows = np.empty((len(tree.tips), n_sites), np.uint8)
    row_of = {tip: row for row, tip in enumerate(tree.tips.tolist())}
    waiting = [(0, rng.integers(4, size=n_sites, dtype=np.uint8))]
    while waiting:
        node, above = waiting.pop()
        bases, n_changes = above.copy(), rng.poisson(tree.lengths[node] * n_sites) if node else 0
        sites = 4 * rng.integers(n_sites // 4, size=n_changes) + rng.choice(4, n_changes, p=rates / 4)
        np.bitwise_xor.at(bases, sites, rng.choice(_TRANSITIONS, n_changes))
        waiting += [(child, bases) for child in tree.children[node]]
        if node in row_of:
            rows[row_of[node]] = bases
    for gene in np.split(rows, n_genes, axis=1):
        takers = np.flatnonzero(rng.random(len(rows)) < imported)
        gene[takers] = gene[rng.integers(len(rows), size=len(takers))]
        gene[rng.random(len(rows)) < _LOST_SHARE] = 4
    return Alignment(tuple(tree.tip_labels), rows, 4)
