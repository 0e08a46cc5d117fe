from dataclasses import replace

import numpy as np

from regnum.kernels.substitution.study import default_tree, run_replicate, true_splits
from regnum.storage.formats.newick import read_tree
from regnum.storage.formats.paml import read_paml
from support.alignments import random_model
from support.trees import naive_splits, random_tree, tree_of

MODEL = random_model(20, np.random.default_rng(0))


def test_the_default_tree_is_fully_resolved_with_easy_and_hard_branches():
    tree, nodes = true_splits(default_tree())
    assert (len(set(tree.tip_labels)), len(nodes)) == (20, 20 - 3)
    assert tree.lengths[nodes].max() > 10 * tree.lengths[nodes].min() > 0


def test_a_rooted_tree_has_each_split_once():
    rooted = random_tree(12, np.random.default_rng(0))
    tree, nodes = true_splits(rooted)
    expected = {split for split in naive_splits(rooted).values() if min(map(len, split)) > 1}
    assert len(nodes) == len(expected)
    assert {naive_splits(tree)[node] for node in nodes} == expected


def test_long_branches_are_always_found_and_one_of_length_zero_only_by_chance():
    tree = tree_of([-1, 0, 0, 0, 1, 1, 2, 2], [np.nan, 0.2, 0, *[0.1] * 5])
    unrooted, nodes = true_splits(tree)
    replicates = [run_replicate(tree, MODEL, 300, np.random.default_rng(seed)) for seed in range(8)]
    assert list(replicates[0]) == ["rrna_nj", "rrna_ml", "otrna_nj", "dna_nj", "dna_ml"]
    for method in replicates[0]:
        n_found = dict(zip(unrooted.lengths[nodes], sum(found[method] for found in replicates), strict=True))
        assert n_found[0] < n_found[0.2] == 8


def test_a_seed_fixes_a_replicate():
    model = replace(MODEL, shape=1.0, n_categories=2)
    first, second = (run_replicate(default_tree(), model, 100, np.random.default_rng(5)) for _ in range(2))
    np.testing.assert_equal(first, second)


def test_the_rrna_methods_find_more_splits_than_the_dna_methods(shared):
    model = read_paml(str(shared / "reference/rrna/ssu_bacteria.paml"))
    tree = read_tree(str(shared / "reference/rrna/sim20.nwk"))
    replicates = [run_replicate(tree, model, 1071, np.random.default_rng(seed)) for seed in range(30)]
    n_found = {method: sum(found[method].sum() for found in replicates) for method in replicates[0]}
    assert n_found["rrna_nj"] > n_found["dna_nj"]
    assert n_found["rrna_ml"] > n_found["dna_ml"]
