from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import minimum_spanning_tree

from regnum.kernels.substitution.spanning import nearest_pairs, walking_order
from support.coded import coded_rows, shared_and_different


def divergence(row, other):
    n_shared, n_different = shared_and_different(row, other)
    return n_different / n_shared


@given(coded_rows(max_rows=20, max_sites=140), st.integers(1, 40))
def test_the_edges_are_as_long_as_those_of_scipys_tree(rows, min_shared_sites):
    graph = np.zeros((len(rows) + 1,) * 2)
    for one, other in combinations(range(len(rows)), 2):
        if shared_and_different(rows[one], rows[other])[0] >= min_shared_sites:
            graph[one, other] = 1 + divergence(rows[one], rows[other])  # to scipy, 0 is no edge
    expected = sorted(length - 1 for length in minimum_spanning_tree(graph).data if length > 1)
    firsts, seconds = nearest_pairs(rows, min_shared_sites)
    assert sorted(map(divergence, rows[firsts], rows[seconds], strict=True)) == pytest.approx(expected)


def test_ties_do_not_go_by_the_order_of_the_rows():
    rng = np.random.default_rng(0)
    rows = rng.integers(2, size=(60, 8), dtype=np.uint8)
    shuffled = rng.permutation(rows)
    assert np.array_equal(rows[np.array(nearest_pairs(rows, 1))], shuffled[np.array(nearest_pairs(shuffled, 1))])


@given(coded_rows())
def test_the_walk_meets_every_row_once(rows):
    assert sorted(walking_order(rows)) == list(range(len(rows)))


def test_the_walk_follows_a_line_of_descent():
    line = np.tri(50, dtype=np.uint8)
    rows = np.vstack([np.random.default_rng(0).permutation(line[1:]), line[:1]])
    assert np.array_equal(rows[walking_order(rows)], line)
