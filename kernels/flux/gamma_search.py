"""Find the highest of the several maxima that gamma rates have.

On a large tree each family pins down its own rate, so the model with all categories shifted by one is a maximum too.
But mu and the shape only choose the rates at which the categories lie. One pass over a ladder of rates therefore
gives, by interpolation, the likelihood on a whole grid of the two.
"""

import functools
import math

import numpy as np

from regnum.kernels.arrays import Floats, Floats2
from regnum.kernels.flux.climbing import Peak, Surface, summit
from regnum.kernels.flux.likelihood import category_likelihoods, safe_log
from regnum.kernels.flux.models import Reversible
from regnum.kernels.flux.observations import Observations

# All in natural logarithms of a factor on the rates at the point that is looked from.
_LADDER = np.array([-16, -12, -9, -7, -5.5, -4.5, *np.arange(-3.6, 3.7, 0.6), 4.4, 5.4, 6.6, 8, 10])
_RUNGS = np.concatenate([np.arange(-16, -4, 0.5), np.arange(-4, 4, 0.1), np.arange(4, 10.1, 0.25)])
_FACTORS = np.concatenate([np.arange(-3, -2, 0.25), np.arange(-2, 2.5, 0.125), np.arange(2.5, 7.1, 0.25)])
_SHAPES = np.array([0.02, 0.04, 0.07, 0.1, 0.14, 0.2, 0.28, 0.4, 0.55, 0.75, 1, 1.4, 2, 3, 5, 10, 30, 100])
_MOST_LOOKS, _MOST_STARTS = 4, 4
_SAME_WITHIN = 0.15  # a start this near to an earlier start or peak is not tried
_MARGIN = 30.0  # in log-likelihood: what a start may yet gain, when the other parameters follow it
_MOST_PATTERNS_AT_ONCE = 128  # so that their grids stay in the cache


def best_gamma_peak(observations: Observations, model: Reversible, surface: Surface, without_gamma: Peak) -> Peak:
    """The other parameters shift with the rates, so the grid is looked at again from each new best point."""
    best = without_gamma
    tried: list[Floats] = []
    for _ in range(_MOST_LOOKS):
        before = best
        for start, height in _grid_peaks(observations, model, surface.weights, before.point):
            is_known = any(np.abs(start - point).max() < _SAME_WITHIN for point in tried)
            if is_known or (tried and height < best.height - _MARGIN):
                continue
            peak = summit(surface, start)
            tried += [start, peak.point]
            best = max(best, peak, key=lambda each: each.height)
        if best.height < before.height + 0.01:
            break
    return best


def _grid_peaks(
    observations: Observations, model: Reversible, weights: Floats, point: Floats
) -> list[tuple[Floats, float]]:
    """The points that are higher than their neighbours in the grid, and their heights, from the highest down."""
    heights = _grid_heights(observations, model, weights, point)
    padded = np.pad(heights, 1, constant_values=-np.inf)
    around = np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).max(axis=(2, 3))
    peaks = sorted(np.argwhere(heights >= around).tolist(), key=lambda cell: -heights[*cell])[:_MOST_STARTS]
    return [
        (np.array([point[0] + _FACTORS[row], *point[1:-1], math.log(_SHAPES[column])]), heights[row, column])
        for row, column in peaks
    ]


def _grid_heights(observations: Observations, model: Reversible, weights: Floats, point: Floats) -> Floats2:
    ladder = model.processes(point[None])._replace(speeds=np.exp(_LADDER)[None])
    (logs,), (observable,) = category_likelihoods(observations, ladder, observations.pruning)
    mixtures = _mixtures(np.log(model.speeds(_SHAPES) + 1e-300) + _FACTORS[:, None, None])
    heights: Floats = -weights.sum() * safe_log(mixtures @ np.exp(_interpolation() @ safe_log(observable)))
    single_mixtures = mixtures.astype(np.float32)
    for first in range(0, len(weights), _MOST_PATTERNS_AT_ONCE):
        some = slice(first, first + _MOST_PATTERNS_AT_ONCE)
        on_rungs = _interpolation() @ logs[:, some]
        highest = on_rungs.max(axis=0)
        mixed = single_mixtures @ np.exp(np.maximum(on_rungs - highest, -70), dtype=np.float32)
        heights += np.log(mixed, out=mixed) @ weights[some].astype(np.float32) + highest @ weights[some]
    return heights.reshape(len(_FACTORS), len(_SHAPES))


def _mixtures(log_speeds: Floats2) -> Floats2:
    """For each cell of the grid the weight of each rung, each category being shared between the two nearest."""
    n_categories = log_speeds.shape[-1]
    places = np.interp(log_speeds.reshape(-1, n_categories), _RUNGS, np.arange(len(_RUNGS)))
    lower = np.minimum(places.astype(np.int64), len(_RUNGS) - 2)
    cells, mixtures = np.arange(len(places)), np.zeros((len(places), len(_RUNGS)))
    for rungs, shares in zip(lower.T, (places - lower).T, strict=True):
        mixtures[cells, rungs] += (1 - shares) / n_categories
        mixtures[cells, rungs + 1] += shares / n_categories
    return mixtures


@functools.cache
def _interpolation() -> Floats2:
    """From values on the ladder to values on the rungs, by the cubic through the four nearest."""
    nearest = np.clip(np.searchsorted(_LADDER, _RUNGS) - 2, 0, len(_LADDER) - 4)[:, None] + np.arange(4)
    powers = (_LADDER[nearest] - _RUNGS[:, None])[:, :, None] ** np.arange(4)
    matrix = np.zeros((len(_RUNGS), len(_LADDER)))
    np.put_along_axis(matrix, nearest, np.linalg.inv(powers)[:, 0], axis=1)
    return matrix
