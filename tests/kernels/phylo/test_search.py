from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from regnum.kernels.phylo.fitting import Fit, Free, fit_tree
from regnum.kernels.phylo.models import jc69
from regnum.kernels.phylo.moves import rearrange
from regnum.kernels.phylo.search import search_tree
from regnum.kernels.phylo.simulation import simulate_alignment
from regnum.kernels.phylo.splits import robinson_foulds
from regnum.kernels.phylo.working_tree import WorkingTree
from support.alignments import AWKWARD_ROWS, dna, random_model, with_unknowns
from support.trees import caterpillar, path_lengths, random_tree


def with_tip_labels(tree, tip_labels):
    labels = dict(zip(tree.tips.tolist(), tip_labels, strict=True))
    return replace(tree, labels=tuple(labels.get(node, "") for node in range(len(tree.parents))))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("radius", [1, 10])
def test_no_tree_of_five_tips_is_better(seed, radius):
    rng = np.random.default_rng(seed)
    model = random_model(4, rng, 0.5)
    alignment = simulate_alignment(random_tree(5, rng, 0.2), model, 100, rng)
    orders = [(a, b, c, d, e) for a, b, c, d, e in permutations(alignment.labels) if a < b and d < e and a < d]
    assert len(orders) == 15
    best = max(fit_tree(with_tip_labels(caterpillar(5), order), alignment, model).log_likelihood for order in orders)
    assert search_tree(alignment, model, radius=radius).log_likelihood == pytest.approx(best, abs=0.05)


@pytest.mark.parametrize(("n_states", "n_sites"), [(2, 5000), (4, 2000), (4, 100_000), (20, 1000)])
def test_moves_lead_from_a_random_tree_to_the_true_one(n_states, n_sites):
    rng = np.random.default_rng(0)
    model, truth = random_model(n_states, rng, 1.0), random_tree(16, rng, 0.02)
    truth = replace(truth, lengths=truth.lengths + 0.02)
    alignment = simulate_alignment(truth, model, n_sites, rng)
    working = WorkingTree(with_tip_labels(random_tree(16, rng), rng.permutation(truth.tip_labels)), alignment, model)
    log_likelihood = rearrange(working, radius=10)
    assert robinson_foulds(working.to_tree(), truth) == 0
    assert log_likelihood == pytest.approx(Fit.of(working.to_tree(), alignment, model).log_likelihood, rel=1e-6)


def test_the_tree_is_as_likely_as_the_true_one_whatever_the_order_of_rows():
    rng = np.random.default_rng(0)
    model, truth = random_model(4, rng, 0.3), random_tree(120, rng, 0.02)
    alignment = with_unknowns(simulate_alignment(truth, model, 400, rng), rng)
    start, backwards = (
        replace(model, shape=1.0),
        replace(alignment, labels=alignment.labels[::-1], rows=alignment.rows[::-1]),
    )
    fit, again = (search_tree(each, start, Free.SHAPE) for each in (alignment, backwards))
    assert fit.log_likelihood > fit_tree(truth, alignment, start, Free.SHAPE).log_likelihood
    assert again.tree.labels == fit.tree.labels
    np.testing.assert_equal(again.tree.lengths, fit.tree.lengths)


@pytest.mark.parametrize("rows", [["ACGT"], *AWKWARD_ROWS])
@pytest.mark.parametrize("free", [Free.NOTHING, Free.SHAPE | Free.EXCHANGEABILITIES])
def test_few_identical_unknown_or_saturated_rows(rows, free):
    alignment = dna(*rows)
    fit = search_tree(alignment, replace(jc69(), shape=1.0), free)
    assert sorted(fit.tree.tip_labels) == sorted(alignment.labels)
    # With long branches throughout, each known symbol would have a chance of about a quarter.
    assert np.log(0.24) * np.count_nonzero(alignment.rows < 4) - 1e-9 < fit.log_likelihood < 1e-9
    np.testing.assert_equal(path_lengths(fit.tree, alignment.labels) == 0, np.equal.outer(rows, rows))


@pytest.mark.parametrize("option", ["radius", "n_starts"])
def test_a_search_needs_room(option):
    with pytest.raises(ValueError, match="at least 1"):
        search_tree(dna("A", "C"), jc69(), **{option: 0})
