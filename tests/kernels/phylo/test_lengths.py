from dataclasses import replace

import numpy as np
import pytest

from regnum.kernels.phylo.fitting import Fit, Free, fit_model, fit_tree
from regnum.kernels.phylo.lengths import fit_lengths
from regnum.kernels.phylo.models import jc69
from regnum.kernels.phylo.rooting import unrooted
from regnum.kernels.phylo.simulation import simulate_alignment
from support.alignments import random_model, with_unknowns
from support.trees import random_tree


@pytest.mark.parametrize(("mean_length", "n_sites"), [(1e-4, 50_000), (0.02, 2000), (0.2, 8000)])
@pytest.mark.parametrize("start", [np.nan, 5.0])
def test_lengths_are_those_found_a_branch_at_a_time(mean_length, n_sites, start):
    rng = np.random.default_rng(0)
    model, truth = random_model(4, rng, 0.7), unrooted(random_tree(12, rng, mean_length))
    alignment = with_unknowns(simulate_alignment(truth, model, n_sites, rng), rng)
    found = fit_lengths(replace(truth, lengths=np.full(len(truth.parents), start)), alignment, model)
    expected = fit_tree(truth, alignment, model)
    assert found.log_likelihood == pytest.approx(Fit.of(found.tree, alignment, model).log_likelihood, abs=1e-6)
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, abs=0.05)
    assert found.tree.total_length == pytest.approx(expected.tree.total_length, rel=0.01)


def test_a_model_is_recovered_with_the_lengths():
    rng = np.random.default_rng(0)
    model, truth = random_model(4, rng, 0.5), unrooted(random_tree(7, rng, 0.1))
    alignment = simulate_alignment(truth, model, 100_000, rng).compressed()
    free = Free.SHAPE | Free.EXCHANGEABILITIES | Free.FREQUENCIES
    found = fit_lengths(replace(truth, lengths=truth.lengths / 3), alignment, replace(jc69(), shape=2.0), free)
    assert found.model.shape == pytest.approx(0.5, rel=0.05)
    np.testing.assert_allclose(found.model.rate_matrix, model.rate_matrix, atol=0.03)
    np.testing.assert_allclose(found.tree.lengths, truth.lengths, atol=0.005)
    again = fit_model(found.tree, alignment, replace(jc69(), shape=2.0), free)
    assert again.log_likelihood == pytest.approx(found.log_likelihood, abs=0.1)
