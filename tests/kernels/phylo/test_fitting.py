from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from regnum.kernels.phylo.fitting import Fit, Free, fit_model, fit_tree
from regnum.kernels.phylo.models import gtr, jc69
from regnum.kernels.phylo.rooting import unrooted
from regnum.kernels.phylo.simulation import simulate_alignment
from support.alignments import random_model
from support.trees import naive_splits, random_tree, tree_of


@pytest.mark.parametrize("start", [np.nan, -1, 0, 0.1, 1000])
@pytest.mark.parametrize("parents", [[-1, 0, 0, 0, 3, 3], [-1, 0, 0, 0, 0, 4, 4, 4]])
def test_lengths_are_as_good_as_a_general_optimiser_finds(start, parents):
    rng = np.random.default_rng(0)
    model, tree = random_model(4, rng, 0.5), tree_of(parents, [np.nan, 0, *rng.uniform(0, 0.5, len(parents) - 2)])
    alignment = simulate_alignment(tree, model, 500, rng)

    def cost(lengths):
        return -Fit.of(replace(tree, lengths=np.append(0, lengths)), alignment, model).log_likelihood

    best = minimize(cost, tree.lengths[1:], bounds=[(1e-6, 10)] * (len(parents) - 1))
    fit = fit_tree(replace(tree, lengths=np.full(len(parents), float(start))), alignment, model)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=0.02)


def test_a_long_alignment_gives_back_its_model_and_lengths():
    rng = np.random.default_rng(0)
    truth = replace(gtr([1, 4, 0.5, 1.5, 6, 1], [0.1, 0.2, 0.3, 0.4]), shape=0.4)
    tree = unrooted(random_tree(8, rng, 0.2))
    alignment = simulate_alignment(tree, truth, 200_000, rng)
    start = replace(gtr([1] * 6, truth.frequencies), shape=1.0)
    fit = fit_tree(replace(tree, lengths=tree.lengths * np.nan), alignment, start, Free.SHAPE | Free.EXCHANGEABILITIES)
    assert fit.log_likelihood > Fit.of(tree, alignment, truth).log_likelihood
    assert fit.model.shape == pytest.approx(0.4, rel=0.03)
    np.testing.assert_allclose(fit.model.rate_matrix, truth.rate_matrix, rtol=0.05)
    np.testing.assert_allclose(fit.tree.lengths, tree.lengths, rtol=0.03, atol=0.003)


@pytest.mark.parametrize("start", [0.001, 1.0, 1000.0])
@pytest.mark.parametrize("shape", [0.1, 0.2, 5.0, None])
def test_no_shape_is_better_from_wherever_the_search_starts(start, shape):
    rng = np.random.default_rng(0)
    model, tree = random_model(4, rng, shape), random_tree(20, rng)
    alignment = simulate_alignment(tree, model, 1000, rng)
    fit = fit_model(tree, alignment, replace(model, shape=start), Free.SHAPE)
    others = (Fit.of(tree, alignment, replace(model, shape=other)) for other in np.geomspace(0.02, 100, 60))
    assert fit.log_likelihood > max(other.log_likelihood for other in others) - 0.01
    assert fit.tree is tree


def test_splits_keep_their_supports():
    rng = np.random.default_rng(0)
    tree = replace(unrooted(random_tree(9, rng)), supports=np.arange(16.0))
    fitted = fit_tree(tree, simulate_alignment(tree, jc69(), 50, rng), jc69()).tree
    given, kept = ({split: t.supports[node] for node, split in naive_splits(t).items()} for t in (tree, fitted))
    assert kept == given


def test_the_model_must_suit_the_task():
    rng = np.random.default_rng(0)
    tree = random_tree(4, rng)
    alignment = simulate_alignment(tree, jc69(), 10, rng)
    with pytest.raises(ValueError, match="one to start from"):
        fit_tree(tree, alignment, jc69(), Free.SHAPE)
    with pytest.raises(ValueError, match="same states"):
        fit_tree(tree, alignment, random_model(3, rng))
    with pytest.raises(ValueError, match="length of zero"):
        fit_model(replace(tree, lengths=tree.lengths * 0), alignment, replace(jc69(), shape=1.0), Free.SHAPE)


def test_a_few_changes_among_a_million_sites_still_move_the_model():
    rng = np.random.default_rng(0)
    truth, tree = gtr([1, 4, 1, 1, 4, 1], [0.25] * 4), random_tree(4, rng, 1e-5)
    alignment = simulate_alignment(tree, truth, 1_000_000, rng)
    from_afar, from_truth = (fit_model(tree, alignment, start, Free.EXCHANGEABILITIES) for start in (jc69(), truth))
    assert from_afar.log_likelihood == pytest.approx(from_truth.log_likelihood, abs=0.01)
    assert from_truth.log_likelihood > fit_model(tree, alignment, truth, Free.NOTHING).log_likelihood
