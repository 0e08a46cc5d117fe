import itertools
from dataclasses import replace

import numpy as np
import pytest

from regnum.kernels.flux.content_tree import content_tree
from regnum.kernels.flux.states import LETTERS, PRESENT, StateTable, Unobservable
from regnum.kernels.phylo.models import Model, symmetric
from regnum.kernels.phylo.simulation import simulate_alignment
from regnum.kernels.phylo.splits import robinson_foulds
from support.trees import path_lengths, random_tree

MODELS = {
    "pfa": Model(symmetric([1, 0.5, 2], 3), np.array([0.6, 0.05, 0.35])),
    "pa": Model(symmetric([1], 2), np.array([0.7, 0.3])),
}
KINDS = [*map(Unobservable, ["no_present", "all_absent", "constant", "none"]), Unobservable("no_present", 3)]


def table_of(genomes, states):
    return StateTable(tuple(genomes), tuple(map(str, range(states.shape[1]))), states.astype(np.uint8))


def written(*rows):
    return table_of("vwxyz"[: len(rows)], np.array([[LETTERS.index(letter) for letter in row] for row in rows]))


def simulated(n_genomes, coding, n_families):
    rng = np.random.default_rng(0)
    truth = random_tree(n_genomes, rng, 0.03)
    truth = replace(truth, lengths=truth.lengths + 0.003)
    alignment = simulate_alignment(truth, MODELS[coding], n_families, rng)
    return truth, table_of(alignment.labels, alignment.rows * (1 if coding == "pfa" else PRESENT))


@pytest.mark.parametrize("unobservable", KINDS, ids=str)
@pytest.mark.parametrize("coding", MODELS)
def test_a_simulated_tree_is_recovered_without_its_hidden_families(coding, unobservable):
    truth, table = simulated(25, coding, 30_000)
    found = content_tree(table, coding, unobservable)
    assert robinson_foulds(found, truth) == 0
    assert found.total_length == pytest.approx(truth.total_length, rel=0.04)
    np.testing.assert_allclose(path_lengths(found, table.genomes), path_lengths(truth, table.genomes), 0.1, 0.005)


def test_the_order_of_genomes_and_families_changes_nothing():
    _, table = simulated(12, "pfa", 500)
    backwards = table_of(table.genomes[::-1], table.states[::-1, ::-1])
    one, other = (content_tree(each, "pfa", Unobservable()) for each in (table, backwards))
    assert one.labels == other.labels
    np.testing.assert_equal(one.lengths, other.lengths)


def test_two_genomes_are_as_far_apart_as_the_formula_says():
    table = written("p" * 50 + "a" * 50, "p" * 45 + "a" * 50 + "p" * 5)
    found = content_tree(table, "pa", Unobservable("none"))
    assert found.lengths[1:] == pytest.approx([-np.log(1 - 2 * 0.1) / 4] * 2, rel=0.01)


@pytest.mark.parametrize("unobservable", KINDS, ids=str)
@pytest.mark.parametrize("coding", ["pfa", "f_as_a", "f_as_p"])
@pytest.mark.parametrize(
    "rows",
    [
        ["ppfa?p", "papppp"],
        ["ppfap", "papap", "apppp"],
        ["ppfa", "ppfa", "appp", "appp", "appp"],
        ["paaa", "apaa", "aapa", "aaap"],
        ["????", "ppap", "appp", "pppp"],
    ],
)
def test_few_identical_or_unrelated_genomes(rows, coding, unobservable):
    table = written(*(row * 20 for row in rows))
    distances = path_lengths(content_tree(table, coding, unobservable), table.genomes)
    assert np.all(np.isfinite(distances) & (distances >= 0))
    for one, other in itertools.combinations(range(len(rows)), 2):
        assert rows[one] != rows[other] or distances[one, other] <= distances.max() / 100


@pytest.mark.parametrize("rows", [["pp", "pp", "pp"], ["pa", "pa"], ["fa", "af"], ["", ""]])
def test_without_a_variable_family_that_can_be_seen_the_tree_has_no_length(rows):
    found = content_tree(table := written(*rows), "pfa", Unobservable())
    assert (found.tip_labels, found.total_length) == (list(table.genomes), 0)


def test_one_genome_makes_no_tree():
    with pytest.raises(ValueError, match="two or more"):
        content_tree(written("pa"), "pa", Unobservable())
