from dataclasses import replace

import numpy as np
import pytest

from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.models import jc69
from regnum.kernels.phylo.parsimony import Fitch, parsimony_tree
from regnum.kernels.phylo.simulation import simulate_alignment
from regnum.kernels.phylo.working_tree import WorkingTree
from support.alignments import dna, with_unknowns
from support.trees import caterpillar, random_tree


def fewest_changes(tree, alignment):
    """By Sankoff's recursion."""
    costs = np.zeros((len(tree.parents), alignment.rows.shape[1], 4))
    for tip, row in alignment.rows_of_tips(tree).items():
        costs[tip] = np.where(alignment.meanings[alignment.rows[row]], 0, np.inf)
    for node in range(len(costs) - 1, 0, -1):
        costs[tree.parents[node]] += np.minimum(costs[node], costs[node].min(axis=1, keepdims=True) + 1)
    return costs[0].min(axis=1).sum()


@pytest.mark.parametrize("n_sites", [1, 65, 512, 1500])
def test_every_branch_scores_in_proportion_to_the_fewest_changes(n_sites):
    def scores(tree, alignment):
        working = WorkingTree(tree, alignment, jc69(), Fitch)
        return {working.fit_branches([branch]) for branch in working.branches()}

    (of_one_change,) = scores(caterpillar(2), replace(dna("A", "C"), labels=("n1", "n2")))
    rng = np.random.default_rng(n_sites)
    tree = random_tree(15, rng, 0.3)
    alignment = with_unknowns(simulate_alignment(tree, jc69(), n_sites, rng), rng)
    assert scores(tree, alignment) == {of_one_change * fewest_changes(tree, alignment)}


def test_clonal_strains_with_missing_genes_need_no_more_changes_than_on_their_true_tree():
    rng = np.random.default_rng(0)
    truth = random_tree(150, rng, 2e-4)
    alignment = simulate_alignment(truth, jc69(), 6000, rng)
    is_missing = np.repeat(rng.random((150, 30)) < 0.05, 200, axis=1)
    alignment = replace(alignment, rows=np.where(is_missing, 4, alignment.rows))
    assert fewest_changes(parsimony_tree(alignment.compressed(), 6000), alignment) <= fewest_changes(truth, alignment)


def test_only_bases_are_taken():
    with pytest.raises(ValueError, match="four states"):
        parsimony_tree(Alignment(("a", "b"), np.zeros((2, 3), np.uint8), 20), 10)
