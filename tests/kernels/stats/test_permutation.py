from collections import Counter

import numpy as np
import pytest
from scipy import stats

from regnum.kernels.stats.permutation import all_middles, benjamini_hochberg, holm, median_test, random_middles


def scipys_p(one, other, n_resamples):
    def gap(x, y, axis):
        return np.abs(np.median(x, axis) - np.median(y, axis))

    return stats.permutation_test((one, other), gap, n_resamples=n_resamples, alternative="greater", rng=0).pvalue


@pytest.mark.parametrize("sizes", [(3, 3), (4, 7), (9, 5), (6, 6), (3, 20)])
def test_few_splits_are_all_tried(sizes):
    rng = np.random.default_rng(0)
    one, other = (rng.integers(0, 8, size) + shift for size, shift in zip(sizes, (0.0, 2.0), strict=True))
    found = median_test(one, other, seed=0)
    assert found.is_exact
    assert found.p == pytest.approx(scipys_p(one, other, np.inf))


@pytest.mark.parametrize("sizes", [(1, 2), (2, 2), (3, 5), (4, 5), (5, 8), (6, 6)])
def test_random_splits_put_the_medians_where_all_splits_do(sizes):
    every = Counter(map(tuple, all_middles(*sizes).T.tolist()))
    drawn = Counter(map(tuple, random_middles(*sizes, np.random.default_rng(0), 30_000).T.tolist()))
    assert drawn.keys() == every.keys()
    expected = [30_000 * n / every.total() for n in every.values()]
    assert stats.chisquare([drawn[places] for places in every], expected).pvalue > 0.001


def test_many_splits_give_the_p_of_scipy_within_its_error():
    rng = np.random.default_rng(2)
    one, other = rng.normal(0, 1, 201), rng.normal(0.25, 2, 40)
    found = median_test(one, other, seed=0)
    assert (found.is_exact, found.n_splits) == (False, 10_000)
    assert 0.02 < found.p < 0.98
    assert found.p == pytest.approx(scipys_p(one, other, 10_000), abs=0.02)
    assert median_test(one, other + 99, seed=0).p == 1 / 10_001


def test_holm_steps_down_and_passes_over_missing_tests():
    adjusted = holm(np.array([0.04, np.nan, 0.01, 0.011, 0.6, 0.7]))
    assert adjusted == pytest.approx([0.12, np.nan, 0.05, 0.05, 1, 1], nan_ok=True)


@pytest.mark.parametrize("n", [0, 1, 2, 300])
def test_false_discovery_rates_are_scipys(n):
    p = np.random.default_rng(n).beta(0.3, 1, n).round(2)
    assert benjamini_hochberg(p) == pytest.approx(stats.false_discovery_control(p), rel=1e-12)
