import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from regnum.kernels.stats.densities import bandwidth, bhattacharyya, density, density_peak, discordance

SAMPLES = st.lists(st.integers(0, 6), min_size=1, max_size=12).map(lambda values: np.array(values, float))


def test_the_bandwidth_takes_the_lesser_spread_that_is_not_zero():
    assert bandwidth(np.array([1.0, 2, 3, 4, 100])) == pytest.approx(0.9 * 2 / 1.34 / 5**0.2)
    assert bandwidth(np.array([0.0, 0, 1, 1])) == pytest.approx(0.9 * 3**-0.5 / 4**0.2)
    assert bandwidth(np.array([1.0, 1, 1, 1, 6])) == pytest.approx(0.9 * 5**0.5 / 5**0.2)
    assert (bandwidth(np.full(3, 0.1)), density_peak(np.full(3, 0.1))) == (0, 0.1)


@pytest.mark.parametrize("outlier", [2.0, 1e6])
def test_the_density_and_its_peak_are_those_of_scipy(outlier):
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(1.2, 0.05, 150), rng.normal(1.6, 0.1, 200), [outlier]])
    width, at = bandwidth(values), np.linspace(1, 2, 10_001)
    heights = stats.gaussian_kde(values, width / values.std(ddof=1))(at)
    np.testing.assert_allclose(density(values, width, at), heights, rtol=1e-9)
    assert density_peak(values) == pytest.approx(at[heights.argmax()], abs=1e-4)


def test_the_overlap_is_that_of_the_histograms():
    rng = np.random.default_rng(0)
    one, other = rng.normal(0, 1, 4000), rng.normal(1.5, 1, 6000)
    edges = np.histogram_bin_edges([*one, *other], 100)
    shares = [np.histogram(each, edges)[0] / len(each) for each in (one, other)]
    assert bhattacharyya(one, other) == (pytest.approx(np.sqrt(shares[0] * shares[1]).sum()), 100)
    assert bhattacharyya(one, other)[0] == pytest.approx(np.exp(-(1.5**2) / 8), abs=0.02)
    assert (bhattacharyya(one, one)[0], bhattacharyya(one, other + 99)[0]) == (1, 0)


@given(SAMPLES, SAMPLES)
def test_discordance_counts_the_pairs_against_the_medians(one, other):
    signs, direction = np.sign(one[:, None] - other), np.sign(np.median(one) - np.median(other))
    expected = min((1 - signs * way).mean() / 2 for way in ([direction] if direction else [-1, 1]))
    assert discordance(one, other) == pytest.approx(expected) == discordance(other, one)
