"""What a fit reports: each quantity's value, standard error and 95% interval."""

import math
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Floats, Floats2, Mask2
from regnum.kernels.flux.climbing import Peak, Surface, summit
from regnum.kernels.flux.intervals import Terrain, bootstrap_points, likelihood_spread
from regnum.kernels.flux.likelihood import hidden_families, safe_log
from regnum.kernels.flux.models import FluxModel, Key
from regnum.kernels.flux.observations import Observations
from regnum.kernels.flux.options import FitOptions

HIDDEN = "n_hidden"
_TAIL = 0.025


class Estimate(NamedTuple):
    """NaN where there is no error or interval. What reaches a limit is 0 or infinite, or for a frequency 1."""

    value: float
    se: float = math.nan
    low: float = math.nan
    high: float = math.nan


def estimate(
    observations: Observations, model: FluxModel, surface: Surface, peaks: list[Peak], options: FitOptions
) -> dict[Key, Estimate]:
    """At the first of the peaks, which is the highest."""

    def quantities(points: Floats2) -> dict[Key, Floats]:
        processes = model.processes(points)
        return model.quantities(points, processes) | {HIDDEN: hidden_families(observations, processes)}

    def table(points: Floats2) -> Floats2:
        return np.array(list(quantities(points).values())).T

    def unbounded(points: Floats2) -> Floats2:
        values = table(points)
        return safe_log(values) - safe_log(np.where(is_frequency, values @ are_complements, 1))

    def bounded(logs: Floats2) -> Floats2:
        with np.errstate(over="ignore"):
            return np.where(is_frequency, 1 / (1 + np.exp(-logs)), np.exp(logs))

    point = peaks[0].point
    at_peak = quantities(point[None])
    keys, values = list(at_peak), np.concatenate(list(at_peak.values()))
    are_complements = _complements(keys)
    is_frequency = are_complements.any(axis=0)
    terrain, ceilings = Terrain(surface, unbounded), np.where(is_frequency, 1, np.inf)
    if options.bootstrap:
        points = bootstrap_points(surface, lambda each: summit(each, point), options.bootstrap, options.seed)
        samples, (falls, rises) = table(points), terrain.limits(terrain.survey(points))
        low, high = np.quantile(samples, [_TAIL, 1 - _TAIL], axis=0)
        low, high = np.where(falls.mean(axis=0) > _TAIL, 0, low), np.where(rises.mean(axis=0) > _TAIL, ceilings, high)
        spread = np.where((np.ptp(samples, axis=0) == 0) & (low == high), np.nan, [samples.std(0, ddof=1), low, high])
    elif options.intervals:
        errors, *ends = likelihood_spread(terrain, peaks)
        low, high = bounded(np.array(ends))
        errors *= values * np.where(is_frequency, 1 - values, 1)
        spread = np.array([errors, np.minimum(low, values), np.maximum(high, values)])
    else:
        spread = np.full((3, len(values)), np.nan)

    if at_bound := model.at_bound(point):
        # What both falls and rises, like zero over zero, has no limit. On the ridge the mus keep their ratios.
        (falls,), (rises,) = terrain.limits(terrain.survey(point[None]))
        stays = np.array([key in ("mu", HIDDEN) or (_is_mu(key) and key not in at_bound) for key in keys])
        values = np.select([stays | (falls == rises), falls], [values, 0], ceilings)
    return {key: Estimate(*row) for key, row in zip(keys, np.vstack([values, spread]).T.tolist(), strict=True)}


def _is_mu(key: Key) -> bool:
    return isinstance(key, str) and key.startswith("mu")


def _complements(keys: list[Key]) -> Mask2:
    """For each frequency, the others of its set. Their sum is exact where one minus the frequency is not."""
    sets = np.array([key[:-1] if isinstance(key, str) and key.startswith(("pi_", "root_")) else "" for key in keys])
    are_complements: Mask2 = (sets == sets[:, None]) & (sets != "") & ~np.eye(len(keys), dtype=bool)
    return are_complements
