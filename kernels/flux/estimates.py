"""What a fit reports: each quantity's value, standard error and 95% interval."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Floats, Floats2
from regnum.kernels.flux.climbing import Peak, Surface
from regnum.kernels.flux.intervals import bootstrap_points, likelihood_spread
from regnum.kernels.flux.likelihood import hidden_families, safe_log
from regnum.kernels.flux.models import FluxModel, Key
from regnum.kernels.flux.observations import Observations
from regnum.kernels.flux.options import FitOptions

HIDDEN = "n_hidden"
_LARGEST_LOG = 700.0


class Estimate(NamedTuple):
    """NaN where there is no error or interval."""

    value: float
    se: float = math.nan
    low: float = math.nan
    high: float = math.nan


def estimate(
    observations: Observations,
    model: FluxModel,
    surface: Surface,
    peak: Peak,
    refit: Callable[[Surface], Peak],
    options: FitOptions,
) -> dict[Key, Estimate]:
    def quantities(points: Floats2) -> dict[Key, Floats]:
        return model.quantities(points) | {HIDDEN: hidden_families(observations, model.processes(points))}

    def table(points: Floats2) -> Floats2:
        return np.array(list(quantities(points).values())).T

    def unbounded(points: Floats2) -> Floats2:
        values = table(points)
        return safe_log(values) - np.log(np.where(is_frequency, np.maximum(1 - values, 1e-16), 1))

    at_peak = quantities(peak.point[None])
    values = np.concatenate(list(at_peak.values()))
    is_frequency = np.array([isinstance(key, str) and key.startswith(("pi_", "root_")) for key in at_peak])
    if options.bootstrap:
        samples = table(bootstrap_points(surface, refit, options.bootstrap, options.seed))
        spread = np.array([samples.std(axis=0, ddof=1), *np.quantile(samples, [0.025, 0.975], axis=0)])
        spread[:, np.ptp(samples, axis=0) == 0] = np.nan
    elif options.intervals:
        errors, *ends = likelihood_spread(surface, peak, unbounded)
        odds = np.exp(np.minimum(ends, _LARGEST_LOG))
        low, high = np.where(is_frequency, odds / (1 + odds), odds)
        errors *= values * np.where(is_frequency, 1 - values, 1)
        spread = np.array([errors, np.minimum(low, values), np.maximum(high, values)])
    else:
        spread = np.full((3, len(values)), np.nan)
    return {key: Estimate(*row) for key, row in zip(at_peak, np.vstack([values, spread]).T.tolist(), strict=True)}
