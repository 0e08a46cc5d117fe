import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import chi2

from regnum.kernels.flux import genomes_evolution
from regnum.kernels.flux.fitting import fit_models, likelihood_ratio_tests
from regnum.kernels.flux.history import expected_counts, frequency_spectrum, reconstruct
from regnum.kernels.flux.likelihood import pattern_log_likelihoods
from regnum.kernels.flux.observations import Observations
from regnum.kernels.flux.options import EVENTS, NESTED, FitOptions, models_for
from regnum.kernels.flux.processes import Processes
from regnum.kernels.flux.simulation import Flux, simulate_table
from regnum.kernels.flux.states import StateTable, Unobservable
from regnum.kernels.phylo.rooting import outgroup_rooted
from regnum.storage.formats.newick import parse_newick
from support.flux_tables import every_pattern, process_of, table_of
from support.trees import any_trees, caterpillar, random_tree, tree_of

TRUTH = Flux(2, (0.6, 0.05, 0.35), beta=0.5, gamma=2)
QUICK = FitOptions(intervals=False)


def simulated(n_tips, flux, n_families, seed, coding="pfa", mean_length=0.05):
    rng = np.random.default_rng(seed)
    tree = random_tree(n_tips, rng, mean_length)
    return Observations(simulate_table(tree, flux, n_families, Unobservable(), rng), tree, coding, Unobservable())


def fit_one(observations, model, options=None):
    return fit_models(observations, [model], options or FitOptions())[model]


def fit_all(observations, options=QUICK):
    return fit_models(observations, models_for(observations.coding, options), options)


def log_likelihood(observations, flux):
    (logs,) = pattern_log_likelihoods(observations, process_of(flux, observations.tree), observations.pruning)
    return logs @ observations.alignment.patterns.weights


def perfect_sample(tree, process):
    """Each pattern in proportion to its chance."""
    patterns, chances = every_pattern(tree, process)
    states = patterns.repeat(np.round(200_000 * chances).astype(int), axis=1)
    return Observations(
        StateTable(tuple(tree.tip_labels), ("",) * states.shape[1], states), tree, "pfa", Unobservable()
    )


@pytest.mark.parametrize("model", ["group_rates", "group_matrices", "external_internal", "irreversible"])
def test_a_perfect_sample_gives_back_its_rates(model):
    tree = tree_of([-1, 0, 0, 1, 1, 2, 2], [0, 0.2, 0.3, 0.2, 0.4, 0.3, 0.1])
    one = process_of(TRUTH, tree)
    other = process_of(replace(TRUTH, mu=1, **({"beta": 2, "gamma": 1} if model == "group_matrices" else {})), tree)
    process = one._replace(rates=np.hstack([one.rates, other.rates]), groups=np.array([1, 1, 0, 0, 0, 0]))
    names = ("external", "internal") if model == "external_internal" else ("background", "inner")
    if model == "irreversible":
        rates = np.array([[0, 0.1, 0.8], [3, 0, 0.5], [0.4, 1.5, 0]])
        process, names = Processes(rates[None, None], np.array([[0.2, 0.3, 0.5]]), one.speeds, one.groups), ("all",)
    observations = perfect_sample(tree, process)
    fit = fit_one(observations, model, FitOptions(groups={"inner": np.array([1, 2])}, free_root=True))
    pairs = zip(names, process.rates[0], strict=True)
    expected = {(name, event): rates[ends] for name, rates in pairs for event, ends in EVENTS[3].items()}
    assert {key: rate.value for key, rate in fit.rates.items()} == pytest.approx(expected, rel=0.02)
    assert fit.n_hidden.value == pytest.approx((~observations.kept).sum(), rel=0.02)
    assert fit.n_parameters == (8 if model in ("group_matrices", "irreversible") else 6)
    if model != "irreversible":
        assert fit.parameters["mu"].value == pytest.approx((2 * 1.0 + 1 * 0.5) / 1.5, rel=0.02)


@pytest.mark.parametrize(("seed", "mu", "shape"), [(0, 2, 0.25), (1, 1, 0.4)])
def test_gamma_rates_reach_the_highest_of_their_maxima(seed, mu, shape):
    observations = simulated(200, Flux(mu, (0.6, 0.4), shape=shape, n_categories=40), 200, seed, "pa")

    def cost(point):
        absent = 1 / (1 + math.exp(point[1]))
        return -log_likelihood(observations, Flux(math.exp(point[0]), (absent, 1 - absent), shape=math.exp(point[2])))

    starts = [(math.log(mu) + shift, 0, math.log(shape)) for shift in np.arange(-1, 2.1, 0.5)]
    peaks = [-minimize(cost, start, bounds=[(-3.5, 5)] * 3).fun for start in starts]
    assert np.ptp(peaks) > 1
    assert fit_one(observations, "M0+G+pi", QUICK).log_likelihood > max(peaks) - 1e-3


def test_of_a_slow_and_a_fast_maximum_the_higher_is_found():
    """Two pairs of twins, and between them long branches which the fast rate saturates."""
    tree = tree_of([-1, 0, 0, 1, 1, 2, 2], [0, 0.5, 0.5, 1e-5, 1e-5, 1e-5, 1e-5])
    patterns = ["pppp", "aaaa"] * 200 + ["ppaa", "aapp"] * 20 + ["papp", "aaap"] * 20
    observations = Observations(table_of(tree.tip_labels, patterns), tree, "pa", Unobservable("none"))
    heights = np.array([log_likelihood(observations, Flux(mu, (0.5, 0.5))) for mu in np.logspace(-2, 5, 100)])
    assert np.count_nonzero(np.diff(np.sign(np.diff(heights))) < 0) == 2
    assert fit_one(observations, "M00").log_likelihood >= heights.max()


def test_a_few_events_among_close_genomes_are_not_taken_for_saturation():
    """Five Chlamydia. At one event a family, the slope leads to a lower peak with a mu in the thousands."""
    tree = parse_newick(
        "(((e:3.3512e-4,(a:6.15e-7,c:3.8189e-5):2.8571e-4):2.79077e-3,b:2.56249e-3):6.3859e-4,d:3.76449e-3);"
    )
    patterns = ["ppppp"] * 813 + ["paaap"] * 6 + ["pppap"] * 4 + ["pppfp"] * 3 + ["pfppp", "fpfpf"] * 2
    patterns += ["pfppf", "pfpfp", "?pppp", "pfffp", "fpfff", "fpfpp", "fffpf", "fffap"]
    fits = fit_all(Observations(table_of("abcde", patterns), tree, "pfa", Unobservable()))
    for model, mu, height in [("M0", 4.352, -257.02), ("M0+pi", 4.654, -253.91)]:
        assert (fits[model].parameters["mu"].value, fits[model].log_likelihood) == pytest.approx((mu, height), abs=0.01)
    assert fits["external_internal"].parameters["mu"].value < 10


@pytest.mark.parametrize(
    ("n_tips", "n_families", "model", "shape"),
    [(5, 100, "M0+pi", None), (5, 600, "M0+pi", None), (20, 600, "M0+G+pi", 0.6)],
)
def test_intervals_cover_the_truth_95_times_in_100(n_tips, n_families, model, shape):
    flux = replace(TRUTH, shape=shape)
    truth = {"mu": 2, "beta": 0.5, "gamma": 2, "pi_a": 0.6, "pi_f": 0.05} | ({"shape": shape} if shape else {})
    truth |= {("all", event): 2 * flux.model.rate_matrix[ends] for event, ends in EVENTS[3].items()}
    fits = (fit_one(simulated(n_tips, flux, n_families, seed, mean_length=0.03), model) for seed in range(80))
    estimates = [fit.parameters | fit.rates for fit in fits]
    covered = np.array([[each[key].low <= truth[key] <= each[key].high for key in truth] for each in estimates])
    assert 0.92 < covered.mean() < 0.98
    assert covered.mean(axis=0).min() > 0.86


def test_at_a_bound_the_interval_is_that_of_the_profile():
    observations = simulated(8, Flux(2, (0.6, 0.4)), 500, 3, "pa")
    fit = fit_one(observations, "M0+G+pi")
    assert fit.at_bound == ("shape",)
    shape = fit.parameters["shape"]
    assert math.isnan(shape.se)
    assert shape.value == shape.high == math.inf

    def cost(point):
        return -log_likelihood(observations, Flux(point[0], (point[1], 1 - point[1]), shape=shape.low))

    at_end = -minimize(cost, [2, 0.6], bounds=[(0.1, 10), (0.1, 0.9)]).fun
    assert fit.log_likelihood - at_end == pytest.approx(1.92, abs=0.1)


@pytest.fixture(scope="module")
def cornered():
    """So few changes that the best fit has both an endless pool of absent families and no decay."""
    rng = np.random.default_rng(0)
    tree = genomes_evolution.random_tree("abcde", 0.05, rng)
    table = simulate_table(tree, Flux(4, (0.3, 0.05, 0.65), beta=0.5, gamma=2), 100, Unobservable(), rng)
    return Observations(table, tree, "pfa", Unobservable())


def test_with_two_axes_at_bounds_intervals_leave_the_corner(cornered):
    fit = fit_one(cornered, "M0+pi")
    assert fit.at_bound == ("decay", "pi_a")
    gamma, fragment_gain = fit.parameters["gamma"], fit.rates["all", "fragment_gain"]
    assert gamma.low < 2 < gamma.value == gamma.high == fit.parameters["beta"].value == math.inf
    assert fragment_gain.low == fragment_gain.value == 0 < 0.563 < fragment_gain.high

    def cost(point):
        mu, beta, absent, fragment = np.exp(point)
        frequencies = np.array([absent, fragment, 1]) / (absent + fragment + 1)
        return -log_likelihood(cornered, Flux(mu, tuple(frequencies), beta, gamma.low))

    at_end = -minimize(cost, [1, 0, 0, -2], bounds=[(-6, 6)] * 4).fun
    assert fit.log_likelihood - at_end == pytest.approx(1.92, abs=0.03)


def test_rates_that_can_only_vanish_together_are_followed_to_their_limit(cornered):
    fit = fit_one(cornered, "irreversible")
    assert (fit.parameters["mu"].low, fit.parameters["pi_p"].low, fit.n_hidden.high) == (0, 0, math.inf)
    assert 0 < fit.rates["all", "loss"].low < fit.rates["all", "loss"].high < math.inf


def test_a_bootstrap_interval_that_reaches_a_bound_says_so(cornered):
    fit = fit_one(cornered, "M0+pi", FitOptions(bootstrap=10))
    assert (fit.parameters["mu"].low, fit.rates["all", "decay"].low, fit.n_hidden.high) == (0, 0, math.inf)


def test_bootstrap_intervals_are_near_those_of_the_likelihood():
    observations, options = simulated(10, TRUTH, 2000, 0), FitOptions(bootstrap=200, seed=1)
    resampled, plain = fit_one(observations, "M0+pi", options), fit_one(observations, "M0+pi")
    for name, estimate in plain.parameters.items():
        assert resampled.parameters[name].se == pytest.approx(estimate.se, rel=0.2)
        assert resampled.parameters[name][2:] == pytest.approx(estimate[2:], abs=0.8 * estimate.se)
    few = replace(options, bootstrap=5)
    assert fit_one(observations, "M0+pi", few).rates == fit_one(observations, "M0+pi", few).rates


def test_nested_models_are_tested_with_their_degrees_of_freedom():
    options = FitOptions(groups={"x": np.array([1, 2]), "y": np.array([5])}, free_root=True, intervals=False)
    fits = fit_all(simulated(8, replace(TRUTH, shape=3), 800, 1), options)
    tests = {(test.null, test.alternative): test for test in likelihood_ratio_tests(fits)}
    assert {pair: test.df for pair, test in tests.items()} == {
        ("M0", "M0+pi"): 2,
        ("M0+pi", "M0+G+pi"): 1,
        ("M0+pi", "external_internal"): 1,
        ("M0+pi", "irreversible"): 3,
        ("M0+pi", "group_rates"): 2,
        ("M0+pi", "group_matrices"): 6,
        ("group_rates", "group_matrices"): 4,
    }
    for (null, alternative), test in tests.items():
        assert test.statistic == pytest.approx(2 * (fits[alternative].log_likelihood - fits[null].log_likelihood))
        assert test.p_value == pytest.approx(chi2.sf(test.statistic, test.df) / (2 if alternative == "M0+G+pi" else 1))
    assert fits["M0"].aic == pytest.approx(6 - 2 * fits["M0"].log_likelihood)
    assert fits["M0"].bic == pytest.approx(3 * math.log(800) - 2 * fits["M0"].log_likelihood)


def test_neither_the_order_of_the_table_nor_the_root_changes_a_fit():
    rng = np.random.default_rng(0)
    tree = random_tree(7, rng)
    table = simulate_table(tree, replace(TRUTH, shape=1), 500, Unobservable(), rng)
    flipped = StateTable(table.genomes[::-1], table.families[::-1], table.states[::-1, ::-1].copy())
    cases = [(table, tree), (flipped, tree), (table, outgroup_rooted(tree, table.genomes[:1]))]
    fits, reordered, rerooted = (fit_all(Observations(*case, "pfa", Unobservable())) for case in cases)
    for name, fit in fits.items():
        assert reordered[name].log_likelihood == fit.log_likelihood
        assert name == "irreversible" or rerooted[name].log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-4)


@pytest.mark.parametrize("patterns", [[], ["aaaa"], ["pppp", "pp?p"]])
def test_without_a_variable_family_nothing_changes(patterns):
    tree = caterpillar(4)
    observations = Observations(table_of(tree.tip_labels, patterns), tree, "pfa", Unobservable())
    fits = fit_all(observations, FitOptions())
    assert likelihood_ratio_tests(fits) == []
    for fit in fits.values():
        assert (fit.parameters["mu"].value, fit.log_likelihood) == pytest.approx((0, 0))
        assert not reconstruct(observations, fit).events.any()


def test_on_the_ridge_the_loss_rate_stays_known():
    """Each family is gained once, so the pool of absent ones might be endless."""
    tree = tree_of([-1, 0, 0, 1, 1, 2, 2], [0, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1])
    patterns = ["paaa", "apaa", "aapa", "aaap", "ppaa", "aapp"] * 60 + ["pppa", "ppap", "papp", "appp"] * 40
    fit = fit_one(
        Observations(table_of(tree.tip_labels, patterns + ["pppp"] * 300), tree, "pa", Unobservable()), "M0+pi"
    )
    loss, absent = fit.rates["all", "loss"], fit.parameters["pi_a"]
    assert (fit.converged, fit.at_bound) == (True, ("pi_a",))
    assert 0.8 * loss.value < loss.low < loss.value < loss.high < 1.2 * loss.value
    assert 0.5 < absent.low < 0.999 < absent.value == absent.high == 1
    gain, mu = fit.rates["all", "gain"], fit.parameters["mu"]
    assert gain.low == gain.value == 0 < gain.high < math.inf
    assert mu.low == 0 < mu.value < mu.high < math.inf
    assert fit.n_hidden.low < fit.n_hidden.value < fit.n_hidden.high == math.inf


@st.composite
def awkward_observations(draw):
    """A few families on a few tips, with lengths of zero and states that are never seen."""
    tree = draw(any_trees(max_nodes=9))
    letters = draw(st.sampled_from(["ap", "fp", "afp?", "pppppa"]))
    patterns = draw(st.lists(st.text(letters, min_size=len(tree.tips), max_size=len(tree.tips)), max_size=6))
    table = table_of(tree.tip_labels, patterns + ["p" * len(tree.tips)] * draw(st.sampled_from([0, 500])))
    hidden = Unobservable(
        draw(st.sampled_from(["no_present", "all_absent", "constant", "none"])), draw(st.integers(1, 2))
    )
    return Observations(table, tree, draw(st.sampled_from(["pfa", "f_as_a", "f_as_p"])), hidden)


@given(awkward_observations(), st.booleans())
@settings(max_examples=20)
def test_awkward_tables_give_sound_fits(observations, free_root):
    groups = {"first": np.array([1])} if len(observations.tree.parents) > 1 else {}
    fits = fit_all(observations, FitOptions(groups=groups, free_root=free_root))
    assert all(0 <= test.p_value <= 1 for test in likelihood_ratio_tests(fits))
    for name, fit in fits.items():
        assert -math.inf < fit.log_likelihood < 1e-6
        for simpler in fits.keys() & NESTED[name]:
            assert fit.log_likelihood > fits[simpler].log_likelihood - 1e-9
        assert math.isfinite(fit.parameters["mu"].value + fit.n_hidden.value)
        for estimate in (fit.parameters["mu"], fit.n_hidden, *fit.rates.values()):
            assert estimate.value >= 0
            assert math.isnan(estimate.low) or estimate.low <= estimate.value <= estimate.high
        posteriors, events = reconstruct(observations, fit)
        np.testing.assert_allclose(posteriors.sum(axis=2), 1, rtol=1e-5)
        assert np.all(events >= 0)
        assert frequency_spectrum(observations, fit).expected.sum() == pytest.approx(observations.n_families)
        counts = expected_counts(observations, fit, observations.commonest_patterns(5)[0])
        assert counts.sum() <= observations.n_families * (1 + 1e-6)


def test_three_tips_have_no_internal_branch():
    assert "external_internal" not in fit_all(simulated(3, TRUTH, 100, 0))


@pytest.mark.parametrize(
    ("model", "groups", "message"),
    [
        ("M00", {}, "not one of"),
        ("group_rates", {"x": [1, 2], "y": [2]}, "share a branch"),
        ("group_rates", {"x": [99]}, "one or more of the tree's branches"),
        ("group_rates", {"background": [1]}, "is kept for"),
    ],
)
def test_models_and_groups_are_checked(model, groups, message):
    with pytest.raises(ValueError, match=message):
        fit_one(simulated(4, TRUTH, 50, 0), model, FitOptions(groups=groups))
