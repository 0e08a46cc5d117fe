"""Fit the models of gene flux by maximum likelihood, and test them against each other."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Floats, Floats2
from regnum.kernels.flux.climbing import Peak, Surface, summit, tops_along
from regnum.kernels.flux.estimates import HIDDEN, Estimate, estimate
from regnum.kernels.flux.gamma_search import best_gamma_peak
from regnum.kernels.flux.likelihood import hidden_families, pattern_log_likelihoods
from regnum.kernels.flux.models import SHAPE_RANGE, FluxModel, Key, Reversible, model_named
from regnum.kernels.flux.observations import Observations
from regnum.kernels.flux.options import NESTED, STATE_LETTERS, FitOptions, models_for
from regnum.kernels.flux.processes import Processes

_SHIFTS: Floats = np.r_[-6:15:0.75]  # the logarithms of the factors on all rates at which a peak is looked for
_FEW_PATTERNS = 300  # up to which maxima are often several, and a wider search costs little
_SAME_HEIGHT = 0.01
_RIVAL = 30.0  # how far a peak may lie below the highest, and still be a start for larger models


@dataclass(frozen=True, eq=False)
class FluxFit:
    """
    Attributes
    ----------
    at_bound
        The parameters or events whose best value is a limit, such as zero. Their values are that limit, but
        `mu` and `n_hidden` stay finite and above zero.
    parameters
        With several groups of branches, mu is the mean over the tree's length.
    rates
        By group and event: the events per unit of length in a family that is in the state which the event leaves.
    n_hidden
        The families expected to have a pattern that cannot be observed.
    """

    model: str
    log_likelihood: float
    n_parameters: int
    n_families: int
    converged: bool
    at_bound: tuple[str, ...]
    parameters: dict[str, Estimate]
    rates: dict[tuple[str, str], Estimate]
    n_hidden: Estimate
    process: Processes

    @property
    def aic(self) -> float:
        return 2 * (self.n_parameters - self.log_likelihood)

    @property
    def bic(self) -> float:
        return self.n_parameters * math.log(max(self.n_families, 1)) - 2 * self.log_likelihood


class RatioTest(NamedTuple):
    null: str
    alternative: str
    statistic: float
    df: int
    p_value: float


def fit_models(observations: Observations, names: Iterable[str], options: FitOptions) -> dict[str, FluxFit]:
    """The fits, in the order of `MODELS`. Each is the same whichever others are asked for.

    A model of groups of branches is left out if the tree has one group only, as three tips have no internal branch.
    """
    wanted, applicable = set(names), models_for(observations.coding, options)
    if unknown := wanted - set(applicable):
        raise ValueError(f"the model {min(unknown)!r} is not one of {', '.join(applicable)}")
    fitter = _Fitter(observations, options)
    return {name: fitter.fit(name) for name in fitter.models if name in wanted}


def likelihood_ratio_tests(fits: Mapping[str, FluxFit]) -> list[RatioTest]:
    """For the nested pairs among fits to the same observations. There are none if no family varies."""
    from scipy.special import chdtrc  # slow to import

    tests = []
    for name, fit in fits.items():
        for null in (fits[simpler] for simpler in NESTED[name] if simpler in fits and fit.parameters["mu"].value):
            statistic = max(2 * (fit.log_likelihood - null.log_likelihood), 0.0)
            df = fit.n_parameters - null.n_parameters
            p_value = float(chdtrc(df, statistic))
            # One rate for all lies on the edge of the gamma model, and half of the samples from it stay there.
            if "shape" in fit.parameters:
                p_value = 1.0 if "shape" in fit.at_bound and fit.parameters["shape"].value > 1 else p_value / 2
            tests.append(RatioTest(null.model, name, statistic, df, p_value))
    return tests


class _Fitter:
    """Finds each model's peak once, starting from those of the models that it nests."""

    def __init__(self, observations: Observations, options: FitOptions) -> None:
        self._observations, self._options = observations, options
        models = {name: model_named(name, observations, options) for name in models_for(observations.coding, options)}
        self.models = {name: model for name, model in models.items() if model}
        self._found: dict[str, list[Peak]] = {}

    def fit(self, name: str) -> FluxFit:
        observations, model = self._observations, self.models[name]
        if not observations.is_variable:
            return self._without_change(name)
        peaks = self._peaks(name)
        estimates, point = estimate(observations, model, self._surface(model), peaks, self._options), peaks[0].point
        return self._packed(name, peaks[0], model.at_bound(point), estimates, model.processes(point[None]))

    def _surface(self, model: FluxModel) -> Surface:
        def pattern_logs(points: Floats2) -> Floats2:
            return pattern_log_likelihoods(self._observations, model.processes(points), self._observations.pruning)

        return Surface(pattern_logs, self._observations.alignment.patterns.weights, model.bounds)

    def _peaks(self, name: str) -> list[Peak]:
        """From the highest down."""
        if name not in self._found:
            self._found[name] = sorted(self._search(name), key=lambda peak: -peak.height)
        return self._found[name]

    def _search(self, name: str) -> list[Peak]:
        model = self.models[name]
        if not (nested := [simpler for simpler in NESTED[name] if simpler in self.models]):
            return self._at_other_speeds(model, [summit(self._surface(model), self._first_guess(model))])
        best = max(nested, key=lambda simpler: self._peaks(simpler)[0].height)
        floor, *rivals = (
            peak._replace(point=model.point_of(self.models[best].processes(peak.point[None])))
            for peak in _distinct(self._peaks(best))
        )
        model.widen_to(floor.point)
        surface = self._surface(model)
        if isinstance(model, Reversible) and model.gamma:
            return self._with_gamma(model, [floor, *rivals])
        peaks = [_highest([summit(surface, floor.point), floor]), *(summit(surface, rival.point) for rival in rivals)]
        if surface.is_at_bound(peaks[0].point).any():
            peaks.append(summit(surface, self._first_guess(model)))
        return self._at_other_speeds(model, peaks)

    def _with_gamma(self, model: Reversible, floors: list[Peak]) -> list[Peak]:
        """Where a few fast families make all the changes, the other parameters lie far from those of one rate."""
        surface = self._surface(model)
        peaks = [best_gamma_peak(self._observations, model, surface, floor) for floor in floors]
        if self._has_few_patterns and surface.is_at_bound(_highest(peaks).point).any():
            guess = self._first_guess(model)
            skewed = summit(surface, np.r_[guess[:-1], math.log(SHAPE_RANGE[0])])
            afresh = Peak(guess, float(surface.heights(guess[None])[0]), converged=False)
            peaks += [best_gamma_peak(self._observations, model, surface, start) for start in (skewed, afresh)]
        return peaks

    def _at_other_speeds(self, model: FluxModel, peaks: list[Peak]) -> list[Peak]:
        """Branches of very unequal lengths can give one maximum where the long ones fit, and one for the short."""
        surface, is_rate = self._surface(model), np.array([axis.is_rate for axis in model.axes])
        directions = [is_rate.astype(float)]
        if self._has_few_patterns and is_rate.sum() > 1:
            directions += list(np.eye(len(is_rate))[is_rate])
        for direction in directions:
            peaks += [summit(surface, top) for top in tops_along(surface, _highest(peaks).point, _SHIFTS, direction)]
        return peaks

    @property
    def _has_few_patterns(self) -> bool:
        return len(self._observations.alignment.patterns.weights) <= _FEW_PATTERNS

    def _first_guess(self, model: FluxModel) -> Floats:
        """Equal exchangeabilities, the observed frequencies, and about one event for each family that varies."""
        observations = self._observations
        frequencies, (symbols, weights, _) = observations.frequencies, observations.alignment.patterns
        rates = (1 - np.eye(model.n_states)) * frequencies
        rates *= np.average(np.ptp(symbols, axis=0) > 0, weights=weights)
        rates /= frequencies @ (1 - frequencies) * observations.tree.total_length
        return model.point_of(Processes(rates[None, None], frequencies[None], np.ones((1, 1)), np.empty(0, np.int64)))

    def _without_change(self, name: str) -> FluxFit:
        """All rates are zero, and only the frequencies mean anything."""
        observations, model = self._observations, self.models[name]
        point = np.zeros((1, len(model.axes)))
        rates, roots, _, groups = model.processes(point)
        process = Processes(
            0 * rates, roots if name == "M00" else observations.frequencies[None], np.ones((1, 1)), groups
        )
        estimates: dict[Key, Estimate] = {
            key: Estimate(0.0 if isinstance(key, tuple) or key.startswith("mu") else math.nan)
            for key in model.quantities(point, process)
        }
        for letter, frequency in zip(STATE_LETTERS[model.n_states], process.roots[0].tolist(), strict=True):
            estimates[f"pi_{letter}"] = Estimate(frequency)
        estimates[HIDDEN], height = Estimate(float(hidden_families(observations, process)[0])), 0.0
        if observations.n_families:
            (logs,) = pattern_log_likelihoods(observations, process, observations.pruning)
            height = float(logs @ observations.alignment.patterns.weights)
        return self._packed(name, Peak(point[0], height, True), ["mu"], estimates, process)

    def _packed(
        self, name: str, peak: Peak, at_bound: list[str], estimates: dict[Key, Estimate], process: Processes
    ) -> FluxFit:
        return FluxFit(
            model=name,
            log_likelihood=peak.height,
            n_parameters=len(peak.point),
            n_families=self._observations.n_families,
            converged=peak.converged,
            at_bound=tuple(at_bound),
            parameters={key: each for key, each in estimates.items() if isinstance(key, str) and key != HIDDEN},
            rates={key: each for key, each in estimates.items() if isinstance(key, tuple)},
            n_hidden=estimates[HIDDEN],
            process=process,
        )


def _highest(peaks: list[Peak]) -> Peak:
    return max(peaks, key=lambda peak: peak.height)


def _distinct(peaks: list[Peak]) -> list[Peak]:
    """Of peaks from the highest down, one of each height from which a larger model might make up the lag."""
    heights = np.array([peak.height for peak in peaks])
    is_kept = (np.diff(heights, prepend=np.inf) < -_SAME_HEIGHT) & (heights > heights[0] - _RIVAL)
    return list(compress(peaks, is_kept))
