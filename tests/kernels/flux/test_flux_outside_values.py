"""Likelihoods and estimates from phangorn, indelmiss, markophylo and IQ-TREE."""

import functools

import numpy as np
import pytest

from regnum.kernels.flux.fitting import fit_models
from regnum.kernels.flux.likelihood import class_chances, pattern_log_likelihoods
from regnum.kernels.flux.observations import Observations
from regnum.kernels.flux.options import FitOptions
from regnum.kernels.flux.simulation import Flux
from regnum.kernels.flux.states import Unobservable
from support.flux_tables import process_of, shared_table


@functools.cache
def observed(shared, name, coding, hidden):
    return Observations(*shared_table(shared, name), coding, Unobservable(hidden))


def fitted(shared, name, coding, model, hidden="no_present", **options):
    fit = fit_models(observed(shared, name, coding, hidden), [model], FitOptions(**options))[model]
    assert fit.converged
    assert not fit.at_bound
    return fit


def assert_meets(fit, log_likelihood, **expected):
    estimates = fit.parameters | {event: rate for (_, event), rate in fit.rates.items()}
    assert fit.log_likelihood == pytest.approx(log_likelihood, abs=0.01)
    assert {name: estimates[name].value for name in expected} == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("name", "shape", "log_likelihood", "log_hidden"),
    [
        ("hpylori", None, -4778.39207382, -0.617253192859),
        ("hpylori", 0.6, -4745.17914703, -0.588813403789),
        ("sim100", None, -121879.131139, -2.75919110674),
        ("sim100", 0.6, -115468.05415, -1.41139458994),
        ("sim1000", None, -916811.840024, -20.6573894952),
        ("sim1000", 0.6, -826833.97569, -2.66712154453),
    ],
)
def test_phangorn_at_fixed_parameters(shared, name, shape, log_likelihood, log_hidden):
    def total(observations):
        (logs,) = pattern_log_likelihoods(observations, process, observations.pruning)
        return logs @ observations.alignment.patterns.weights

    free, conditioned = (observed(shared, name, "pfa", hidden) for hidden in ("none", "no_present"))
    process = process_of(Flux(2, (0.6, 0.05, 0.35), 0.5, 2, shape), free.tree)
    assert total(free) == pytest.approx(log_likelihood, abs=1e-5)
    assert np.log(class_chances(conditioned, process, conditioned.tally)[0, 0]) == pytest.approx(log_hidden, abs=1e-9)
    assert total(conditioned) == pytest.approx(
        log_likelihood - free.n_families * np.log(-np.expm1(log_hidden)), abs=1e-5
    )


@pytest.mark.parametrize(
    ("name", "coding", "model", "log_likelihood", "estimates"),
    [
        ("hpylori", "f_as_a", "M00", -2669.927373, {"mu": 1.420848}),
        ("hpylori", "f_as_a", "M0+pi", -2606.656053, {"loss": 1.491928, "gain": 6.527721}),
        ("hpylori", "f_as_p", "M00", -1760.227313, {"mu": 0.728516}),
        ("hpylori", "f_as_p", "M0+pi", -1699.631901, {"loss": 0.782364, "gain": 6.372252}),
        ("gardnerella", "pa", "M00", -23524.479363, {"mu": 2.955446}),
        ("gardnerella", "pa", "M0+pi", -23333.095181, {"loss": 2.442123, "gain": 3.760403}),
        ("mycobacterium", "pa", "M00", -36273.198814, {"mu": 1.772530}),
        ("mycobacterium", "pa", "M0+pi", -33530.671117, {"loss": 2.876314, "gain": 0.263660}),
    ],
)
def test_indelmiss_estimates(shared, name, coding, model, log_likelihood, estimates):
    assert_meets(fitted(shared, name, coding, model), log_likelihood, **estimates)


@pytest.mark.parametrize(
    ("name", "mu", "loss", "gain"),
    [("gardnerella", 0.067145, 0.064603, 0.089758), ("mycobacterium", 0.026833, 0.041075, 0.017347)],
)
def test_indelmiss_standard_errors(shared, name, mu, loss, gain):
    assert fitted(shared, name, "pa", "M00").parameters["mu"].se == pytest.approx(mu, rel=0.01)
    rates = fitted(shared, name, "pa", "M0+pi").rates
    assert (rates["all", "loss"].se, rates["all", "gain"].se) == pytest.approx((loss, gain), rel=0.01)


def test_markophylo_with_three_states(shared):
    frequencies = {"pi_a": 0.125153, "pi_f": 0.066101, "pi_p": 0.808746}
    fit = fitted(shared, "hpylori", "pfa", "M0+pi")
    assert_meets(fit, -3174.446109, beta=0.24746, gamma=0.58232, decay=21.97724 * 0.125153, **frequencies)
    assert fitted(shared, "hpylori", "pfa", "irreversible").log_likelihood == pytest.approx(-3174.443075, abs=1e-4)


def test_markophylo_with_gamma_medians(shared):
    fit = fitted(shared, "gardnerella", "pa", "M0+G+pi", gamma_medians=True)
    assert_meets(fit, -20240.479142, loss=12.63191, gain=3.93047, shape=0.121419)
    # Here markophylo stopped, unconverged, at -30476.30.
    assert_meets(fitted(shared, "mycobacterium", "pa", "M0+G+pi", gamma_medians=True), -30474.587)


@pytest.mark.parametrize(
    ("name", "coding", "model", "log_likelihood", "estimates"),
    [
        ("sim100", "pfa", "M0+pi", -120815.0663, {"mu": 2.44448}),
        ("sim1000", "pfa", "M0+pi", -915501.5327, {"mu": 2.01869}),
        ("sim100", "f_as_a", "M0+G+pi", -90895.099, {"pi_a": 0.577, "shape": 1.041}),
        ("sim1000", "f_as_a", "M0+G+pi", -645577.701, {"pi_a": 0.644, "shape": 0.732}),
    ],
)
def test_phangorn_and_iqtree_without_conditioning(shared, name, coding, model, log_likelihood, estimates):
    assert_meets(fitted(shared, name, coding, model, "none", intervals=False), log_likelihood, **estimates)


@pytest.mark.parametrize(
    ("name", "model", "log_likelihood", "estimates"),
    [
        ("hpylori", "M0", -3185.210016, {"mu": 2.73926, "beta": 0.26760, "gamma": 0.47180}),
        ("hpylori", "M0+pi", -3174.446109, {"mu": 2.83286}),
        ("hpylori", "M0+G+pi", -3125.287228, {"mu": 2.2508, "beta": 2.2852, "gamma": 10.340, "shape": 0.13740}),
        ("hpylori", "external_internal", -3174.446087, {"mu_external": 2.8333, "mu_internal": 2.8294}),
        ("gardnerella", "M0+G+pi", -20235.278213, {"mu": 7.00594, "shape": 0.12797, "pi_a": 0.76225}),
        ("sim100", "M0+G+pi", -114069.154796, {"mu": 1.96542, "shape": 0.58291}),
        ("sim1000", "M0+G+pi", -826470.004952, {"mu": 2.00977, "shape": 0.61076}),
    ],
)
def test_the_maxima_that_a_separate_prototype_found(shared, name, model, log_likelihood, estimates):
    coding = "pa" if name == "gardnerella" else "pfa"
    assert_meets(fitted(shared, name, coding, model, intervals=False), log_likelihood, **estimates)
