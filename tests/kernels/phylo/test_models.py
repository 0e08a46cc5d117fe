import numpy as np
import pytest
from scipy import stats
from scipy.linalg import expm

from regnum.kernels.phylo.models import Model, f84, gamma_rates, gtr, hky85, jc69, k80
from support.alignments import random_model

BASES = [0.1, 0.2, 0.3, 0.4]


@pytest.mark.parametrize(("shape", "n_categories"), [(0.5, 4), (1, 2), (20, 8), (0.3, 1)])
def test_a_gamma_rate_is_the_mean_of_its_slice(shape, n_categories):
    gamma = stats.gamma(shape, scale=1 / shape)
    borders = gamma.ppf(np.linspace(0, 1, n_categories + 1))
    means = [gamma.expect(lb=borders[k], ub=borders[k + 1], conditional=True) for k in range(n_categories)]
    np.testing.assert_allclose(gamma_rates(shape, n_categories), means, rtol=1e-6)
    medians = gamma.ppf((np.arange(n_categories) + 0.5) / n_categories)
    np.testing.assert_allclose(gamma_rates(shape, n_categories, medians=True), medians / medians.mean())


@pytest.mark.parametrize("n_states", [2, 3, 4, 20])
def test_transitions_are_exponentials_of_a_reversible_matrix_of_rate_one(n_states):
    model = random_model(n_states, np.random.default_rng(n_states), shape=0.4)
    flows = model.frequencies[:, None] * model.rate_matrix
    np.testing.assert_allclose(flows, flows.T)
    assert np.trace(flows) == pytest.approx(-1)
    lengths = np.array([0, 1e-12, 0.1, 50])
    expected = [[expm(model.rate_matrix * rate * length) for rate in model.rates] for length in lengths]
    np.testing.assert_allclose(model.transitions(lengths), expected, rtol=1e-9)


def test_jukes_and_cantors_formula():
    assert jc69().transitions(np.array([0.3]))[0, 0, 1, 1] == pytest.approx(0.25 + 0.75 * np.exp(-0.4))


@pytest.mark.parametrize(
    ("model", "expected"), [(k80(4), 2), (f84(2, BASES), 2), (f84(0.9, BASES), 0.9), (hky85(3, BASES), 0.33 / 0.24)]
)
def test_transitions_per_transversion(model, expected):
    flows = model.frequencies[:, None] * model.rate_matrix
    transitions = 2 * (flows[0, 2] + flows[1, 3])
    assert transitions / (1 - transitions) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gtr([1] * 6, [0, 0.5, 0.25, 0.25]), "frequencies"),
        (lambda: gtr([1] * 6, [1, 1, 1, 1]), "frequencies"),
        (lambda: gtr([1] * 6, [0.5, 0.5]), "a row for each state"),
        (lambda: gtr([0] * 6, BASES), "not all zero"),
        (lambda: k80(np.nan), "symmetric"),
        (lambda: k80(-1), "not negative"),
        (lambda: Model(np.array([[0, 1.0], [2, 0]]), np.full(2, 0.5)), "symmetric"),
        (lambda: gamma_rates(0, 4), "shape"),
        (lambda: jc69().transitions(np.array([np.nan])), "length"),
        (lambda: jc69().transitions(np.array([-0.1])), "length"),
    ],
)
def test_nonsense_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
