import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from regnum.kernels.codon.ambiguity import share_test
from regnum.kernels.stats.differences import median_gaps_by_level, neighbour_test
from regnum.kernels.stats.quantiles import five_numbers
from regnum.kernels.stats.ranks import kruskal_wallis, pairwise_auc, separation, spearman_matrix

tied = st.integers(0, 5).map(float)
tied_or_missing = tied | st.just(np.nan)


@given(st.lists(st.tuples(tied_or_missing, tied, tied), min_size=1, max_size=25))
def test_spearman_is_scipys_over_the_complete_columns(columns):
    values = np.array(columns).T
    complete = values[:, ~np.isnan(values[0])]
    matrix, n = spearman_matrix(values)
    assert n == complete.shape[1]
    for one, other in itertools.combinations(range(3), 2):
        is_defined = n >= 3 and np.ptp(complete[one]) and np.ptp(complete[other])
        expected = stats.spearmanr(complete[one], complete[other])[0] if is_defined else np.nan
        assert matrix[one, other] == pytest.approx(expected, nan_ok=True)


@given(st.lists(st.lists(st.integers(0, 5), min_size=1, max_size=10), min_size=2, max_size=4))
def test_kruskal_wallis_is_scipys(groups):
    ours = kruskal_wallis(np.array([np.bincount(group, minlength=6) for group in groups]))
    varies = len(set(itertools.chain(*groups))) > 1
    assert ours == pytest.approx(tuple(stats.kruskal(*groups)) if varies else (np.nan, np.nan), abs=1e-6, nan_ok=True)


@given(st.lists(st.tuples(tied_or_missing, st.integers(0, 2)), min_size=1, max_size=25))
def test_auc_counts_every_pair(items):
    values, classes = map(np.array, zip(*items, strict=True))
    auc = pairwise_auc(values, classes, 3)
    for one, other in itertools.permutations(range(3), 2):
        pairs = itertools.product(*(values[(classes == each) & ~np.isnan(values)] for each in (one, other)))
        wins = [(a > b) + (a == b) / 2 for a, b in pairs]
        assert auc[one, other] == pytest.approx(np.mean(wins) if wins else np.nan, nan_ok=True)


def test_the_score_is_1_for_either_direction_and_0_for_a_constant():
    classes = np.arange(4).repeat(3)
    scores = [separation(pairwise_auc(sign * classes.astype(float), classes, 4)) for sign in (1, -1, 0)]
    assert scores == [1, 1, 0]


@given(st.lists(st.tuples(tied_or_missing, st.integers(0, 3)), min_size=1, max_size=25))
def test_five_numbers_are_numpys(items):
    values, groups = map(np.array, zip(*items, strict=True))
    sizes, numbers = five_numbers(values, groups, 4)
    for group in range(4):
        own = values[(groups == group) & ~np.isnan(values)]
        expected = np.quantile(own, [0, 0.25, 0.5, 0.75, 1]) if len(own) else [np.nan] * 5
        assert (sizes[group], numbers[:, group]) == (len(own), pytest.approx(expected, nan_ok=True))


@given(st.lists(st.tuples(st.floats(0, 2) | tied, st.integers(0, 7)), min_size=2, max_size=20))
def test_median_gaps_are_those_of_the_listed_pairs(items):
    values, leaves = map(np.array, zip(*items, strict=True))
    groups = np.array([leaves // 8, leaves // 4, leaves])
    gaps = [[], [], []]
    for one, other in itertools.combinations(range(len(items)), 2):
        gaps[(groups[:, one] == groups[:, other]).sum() - 1].append(abs(values[one] - values[other]))
    n_pairs, medians = median_gaps_by_level(values, groups)
    assert n_pairs.tolist() == list(map(len, gaps))
    assert medians == pytest.approx([np.median(each) if each else np.nan for each in gaps], abs=1e-9, nan_ok=True)


def test_the_neighbour_test_finds_inheritance_and_keeps_its_level():
    random = np.random.default_rng(0)
    assert neighbour_test(random.normal(size=60).cumsum(), random) == 0.001
    p = np.array([neighbour_test(random.normal(size=30), random, 39) for _ in range(400)])
    assert 0.02 < np.mean(p <= 0.05) < 0.08


def test_the_share_test_has_the_papers_tails_and_keeps_its_level():
    test = share_test(np.array([7, 51, 17, 0]), np.array([99, 99, 99, 0]), np.full(4, 0.17))
    assert test.p[:2] == pytest.approx([stats.binom.cdf(7, 99, 0.17), stats.binom.sf(50, 99, 0.17)])
    assert (round(test.p[0], 3), test.p[1] < 1e-14, np.isnan(test.p[3])) == (0.003, True, True)
    assert test.direction.tolist() == [0, 1, 0, 0]
    by_chance = np.random.default_rng(0).binomial(99, 0.17, 50_000)
    assert 0 < np.mean(share_test(by_chance, np.full(50_000, 99), np.full(50_000, 0.17)).direction != 0) < 0.002
