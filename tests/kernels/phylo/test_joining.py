import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from regnum.kernels.phylo.joining import neighbour_joining
from regnum.kernels.phylo.splits import robinson_foulds
from regnum.kernels.phylo.tree import Tree
from regnum.storage.formats.newick import read_tree
from support.trees import caterpillar, path_lengths, random_tree


def naive_joining(distances, labels):
    n_nodes = 2 * len(labels) - 2
    nodes, parents, lengths = list(range(len(labels))), np.full(n_nodes, n_nodes - 1), np.zeros(n_nodes)
    for new in range(len(labels), n_nodes):
        u = distances.sum(axis=1) / (len(nodes) - 2)
        criterion = np.where(np.tri(len(nodes), k=-1), distances - u - u[:, None], np.inf)
        j, i = np.unravel_index(criterion.argmin(), criterion.shape)
        parents[[nodes[i], nodes[j]]] = new
        lengths[[nodes[i], nodes[j]]] = (distances[i, j] + np.array([1, -1]) * (u[i] - u[j])) / 2
        distances = np.pad(distances, (0, 1))
        distances[-1, :-1] = distances[:-1, -1] = (distances[i, :-1] + distances[j, :-1] - distances[i, j]) / 2
        kept = [k for k in range(len(distances)) if k not in (i, j)]
        distances, nodes = distances[np.ix_(kept, kept)], [[*nodes, new][k] for k in kept]
    lengths[nodes[0]] = distances[0, 1]
    return Tree.in_preorder(parents, lengths, [*labels, *[""] * (len(labels) - 2)], np.full(n_nodes, np.nan))


def assert_same_tree(tree, expected):
    assert robinson_foulds(tree, expected) == 0
    labels = expected.tip_labels[:60]
    np.testing.assert_allclose(path_lengths(tree, labels), path_lengths(expected, labels), rtol=0, atol=1e-8)


def numbered(n_tips):
    return [f"t{tip}" for tip in range(n_tips)]


@pytest.mark.parametrize("n_tips", [3, 4, 5, 8, 9, 31, 32, 33, 70, 300])
@pytest.mark.parametrize("kind", ["points", "noise", "whole numbers"])
def test_joins_are_those_of_the_plain_search(n_tips, kind):
    rng = np.random.default_rng(n_tips)
    n_pairs = n_tips * (n_tips - 1) // 2
    pairs = {
        "points": pdist(rng.normal(size=(n_tips, 5))),
        "noise": rng.normal(size=n_pairs),
        "whole numbers": rng.integers(4, size=n_pairs),  # many ties, and no rounding in the sums
    }
    distances, labels = squareform(pairs[kind]).astype(float), numbered(n_tips)
    assert_same_tree(neighbour_joining(distances, labels), naive_joining(distances, labels))


@pytest.mark.parametrize("tree", [random_tree(80, np.random.default_rng(0)), caterpillar(50)])
def test_the_distances_of_a_tree_give_it_back(tree):
    assert_same_tree(neighbour_joining(path_lengths(tree, tree.tip_labels), tree.tip_labels), tree)


def test_the_tree_is_that_of_ape(shared):
    folder = shared / "reference" / "grammar"
    table = np.loadtxt(folder / "nj_distances_14.tsv", str, skiprows=1)
    tree = neighbour_joining(table[:, 1:].astype(float), table[:, 0].tolist())
    assert_same_tree(tree, read_tree(str(folder / "nj_ape_14.nwk")))


@pytest.mark.parametrize(("n_tips", "distance"), [(1, 3), (2, 3), (2, -1), (3, 3), (40, 3), (40, 0)])
def test_equal_distances_are_kept(n_tips, distance):
    distances, labels = distance * (1 - np.eye(n_tips, dtype=np.float32)), numbered(n_tips)
    np.testing.assert_allclose(path_lengths(neighbour_joining(distances, labels), labels), distances)


@pytest.mark.parametrize("missing", [np.nan, np.inf, -np.inf, 1e308])
def test_a_missing_distance_is_named(missing):
    with pytest.raises(ValueError, match="between 't0' and 't2'"):
        neighbour_joining(squareform([1, missing, 1], checks=False), numbered(3))


@pytest.mark.parametrize(("shape", "n_labels"), [((0, 0), 0), ((3, 2), 3), ((3, 3), 4)])
def test_each_row_needs_a_label(shape, n_labels):
    with pytest.raises(ValueError, match="square"):
        neighbour_joining(np.zeros(shape), numbered(n_labels))
