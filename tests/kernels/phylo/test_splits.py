from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regnum.kernels.phylo.splits import majority_consensus, robinson_foulds, with_supports
from support.trees import any_trees, caterpillar, naive_splits


@st.composite
def similar_trees(draw):
    """One shape, with a few tips swapped in each."""
    tree, trees = draw(any_trees()), []
    tips = st.sampled_from(tree.tips.tolist())
    for swaps in draw(st.lists(st.lists(st.tuples(tips, tips), max_size=2), min_size=2, max_size=6)):
        labels = list(tree.labels)
        for one, other in swaps:
            labels[one], labels[other] = labels[other], labels[one]
        trees.append(replace(tree, labels=tuple(labels)))
    return trees


def inner_splits(tree):
    return {node: split for node, split in naive_splits(tree).items() if min(map(len, split)) > 1}


def shares(trees):
    counts = Counter(split for tree in trees for split in set(inner_splits(tree).values()))
    return {split: count / len(trees) for split, count in counts.items()}


@given(similar_trees())
def test_robinson_foulds_counts_the_splits_of_one_tree_alone(trees):
    first, second = (set(inner_splits(tree).values()) for tree in trees[:2])
    assert robinson_foulds(*trees[:2]) == len(first ^ second)


@given(similar_trees())
def test_support_is_the_share_of_replicates_with_the_split(trees):
    tree, *replicates = trees
    expected, known = np.full(len(tree.parents), np.nan), shares(replicates)
    for node, split in inner_splits(tree).items():
        expected[node] = known.get(split, 0)
    np.testing.assert_equal(with_supports(tree, iter(replicates)).supports, expected)


@given(similar_trees())
def test_the_consensus_has_the_splits_of_the_majority(trees):
    consensus = majority_consensus(trees)
    assert sorted(consensus.tip_labels) == sorted(trees[0].tip_labels)
    found = {split: consensus.supports[node] for node, split in inner_splits(consensus).items()}
    assert found == {split: share for split, share in shares(trees).items() if share > 0.5}
    assert 1 not in np.bincount(consensus.parents[1:])


def test_trees_must_have_the_same_tips():
    tree = caterpillar(4)
    with pytest.raises(ValueError, match="same tips"):
        robinson_foulds(tree, caterpillar(5))
    with pytest.raises(ValueError, match="label of its own"):
        majority_consensus([replace(tree, labels=("twin",) * 7)])


def test_there_must_be_trees_to_summarise():
    with pytest.raises(ValueError, match="at least one"):
        majority_consensus([])
    with pytest.raises(ValueError, match="at least one"):
        with_supports(caterpillar(4), [])
