from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regnum.kernels.phylo.tree import Tree


def make_tree(parents, lengths):
    labels = tuple(f"n{node}" for node in range(len(parents)))
    return Tree(np.array(parents), np.array(lengths, float), labels, np.arange(len(parents), dtype=float))


def naive_distance(tree, first, second):
    def path(label):
        nodes = [tree.labels.index(label)]
        while nodes[-1]:
            nodes.append(tree.parents[nodes[-1]])
        return set(nodes)

    return sum(tree.lengths[node] for node in path(first) ^ path(second))


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 9)), max_size=25), st.data())
def test_pruning_keeps_distances_and_leaves_no_node_with_one_child(branches, data):
    parents = [-1, *(draw % node for node, (draw, _) in enumerate(branches, start=1))]
    tree = make_tree(parents, [1, *(length for _, length in branches)])
    wanted = data.draw(st.sets(st.sampled_from(tree.tip_labels), min_size=1))
    pruned = tree.pruned_to(wanted)
    assert sorted(pruned.tip_labels) == sorted(wanted)
    assert 1 not in np.bincount(pruned.parents[1:])
    assert [f"n{support:.0f}" for support in pruned.supports] == list(pruned.labels)
    for pair in combinations(wanted, 2):
        assert naive_distance(pruned, *pair) == naive_distance(tree, *pair)


def test_a_sum_with_a_missing_length_is_missing():
    tree = make_tree([-1, 0, 1, 1, 0], [9, np.nan, 1, 2, 4])
    assert tree.total_length == 7
    np.testing.assert_equal(tree.pruned_to({"n2", "n4"}).lengths, [np.nan, np.nan, 4])


@pytest.mark.parametrize("labels", [set(), {"n0"}, {"n1", "absent"}])
def test_only_tips_can_be_kept(labels):
    with pytest.raises(ValueError, match="its own tips"):
        make_tree([-1, 0, 0], [0, 1, 1]).pruned_to(labels)


@pytest.mark.parametrize("parents", [[], [0], [-1, -1], [-1, 2, 0]])
def test_parents_must_come_first(parents):
    with pytest.raises(ValueError, match="root"):
        make_tree(parents, [1] * len(parents))
