from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regnum.kernels.phylo.rooting import is_rooted, midpoint_rooted, outgroup_rooted, unrooted
from support.trees import ancestry, any_trees, caterpillar, naive_splits, path_lengths, tree_of


def with_a_support_per_split(tree):
    numbers = {}
    supports = [numbers.setdefault(split, len(numbers)) for split in naive_splits(tree).values()]
    return replace(tree, supports=np.array([np.nan, *supports]))


def supported_splits(tree):
    return {(split, tree.supports[node]) for node, split in naive_splits(tree).items() if all(split)}


def assert_same_but_for_the_root(moved, tree):
    assert sorted(moved.tip_labels) == sorted(tree.tip_labels)
    np.testing.assert_allclose(path_lengths(moved, tree.tip_labels), path_lengths(tree, tree.tip_labels))
    assert supported_splits(moved) == supported_splits(tree)
    assert 1 not in np.bincount(moved.parents[1:])
    assert np.all(moved.lengths[1:] >= 0)
    is_preorder = (moved.parents[node] in {0} | ancestry(moved, node - 1) for node in range(1, len(moved.parents)))
    assert all(is_preorder)


@pytest.mark.parametrize(("parents", "expected"), [([-1], False), ([-1, 0, 0], True), ([-1, 0, 0, 0], False)])
def test_a_rooted_tree_has_two_children_at_the_top(parents, expected):
    assert is_rooted(tree_of(parents, [1] * len(parents))) is expected


@given(any_trees().map(with_a_support_per_split))
def test_an_unrooted_tree_has_one_branch_per_split(tree):
    moved = unrooted(tree)
    assert_same_but_for_the_root(moved, tree)
    assert is_rooted(moved) == (len(tree.tips) == 2)


@given(any_trees().map(with_a_support_per_split))
def test_the_deepest_tip_on_each_side_of_the_midpoint_is_half_the_longest_path_away(tree):
    rooted = midpoint_rooted(tree)
    assert_same_but_for_the_root(rooted, tree)
    assert is_rooted(rooted) == (len(tree.tips) > 1)
    paths = [list(ancestry(rooted, tip)) for tip in rooted.tips]
    for side in np.flatnonzero(rooted.parents == 0):
        depth = max(rooted.lengths[path].sum() for path in paths if side in path)
        assert depth == path_lengths(tree, tree.tip_labels).max() / 2


@given(any_trees().filter(lambda tree: len(tree.tips) > 1).map(with_a_support_per_split), st.data())
def test_either_side_of_any_split_can_be_the_outgroup(tree, data):
    sides = sorted(sorted(side) for split, _ in supported_splits(tree) for side in split)
    outgroup = data.draw(st.sampled_from(sides))
    rooted = outgroup_rooted(tree, outgroup)
    assert_same_but_for_the_root(rooted, tree)
    first, second = np.flatnonzero(rooted.parents == 0)
    assert frozenset(outgroup) in naive_splits(rooted)[first]
    assert rooted.lengths[first] == rooted.lengths[second]


@pytest.mark.parametrize(
    ("outgroup", "message"),
    [(["n1", "n5"], "no branch"), (["n2"], "'n2'.* not a tip"), ([], "some of"), (["n1", "n3", "n5", "n6"], "not all")],
)
def test_an_outgroup_must_be_one_side_of_a_split(outgroup, message):
    with pytest.raises(ValueError, match=message):
        outgroup_rooted(caterpillar(4), outgroup)


def test_only_the_midpoint_needs_lengths():
    tree = tree_of([-1, 0, 0, 0], [np.nan, 1, np.nan, 1])
    assert is_rooted(outgroup_rooted(tree, ["n2"]))
    with pytest.raises(ValueError, match="branch lengths"):
        midpoint_rooted(tree)


def test_a_negative_length_is_kept():
    rooted = midpoint_rooted(tree_of([-1, 0, 0, 0], [np.nan, -1, 2, 6]))
    assert dict(zip(rooted.labels[1:], rooted.lengths[1:], strict=True)) == {"n0": 2, "n1": -1, "n2": 2, "n3": 4}


def test_depth_is_no_obstacle():
    tree = caterpillar(50_000)
    assert midpoint_rooted(tree).sum_below([1] * 50_000)[1] == 25_000
    rooted = outgroup_rooted(tree, [tree.labels[-1]])
    assert rooted.parents[rooted.labels.index(tree.labels[-1])] == 0
