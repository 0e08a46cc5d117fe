"""Find the highest of the several maxima that gamma rates have.

On a large tree each family pins down its own rate, so the model with all categories shifted by one is a maximum too.
But mu and the shape only choose the rates at which the categories lie. One pass over a ladder of rates therefore
gives, by interpolation, the likelihood on a whole grid of the two.
"""

import functools

import numpy as np

from regnum.kernels.arrays import Floats, Floats2, Ints
from regnum.kernels.flux.climbing import Peak, Surface, summit
from regnum.kernels.flux.likelihood import category_likelihoods, safe_log
from regnum.kernels.flux.models import Reversible
from regnum.kernels.flux.observations import Observations

# All in natural logarithms of a factor on the rates at the point that is looked from.
_LADDER: Floats = np.r_[-16, -12, -9, -7, -5.5, -4.5, -3.7, -3, -2.4:2.5:0.3, 2.9, 3.5, 4.3, 5.3, 6.6, 8, 10]
_RUNGS: Floats = np.r_[-16:-4:0.5, -4:-1.55:0.1, -1.5:2.47:0.05, 2.5:3.95:0.1, 4:10.1:0.25]
_FACTORS = np.r_[-5:-1.6:0.25, -1.5:1.45:0.1, 1.5:7.1:0.25]
# The gaps between categories grow as one over the shape, so small shapes lie closer.
_LOG_SHAPES = np.r_[-3.912:-2:0.18, -1.9:1.7:0.24, 2.1, 2.7, 3.5, 4.6]
_ZOOMS, _AROUND = (1 / 2, 1 / 6), np.mgrid[-2:3, -2:3].reshape(2, -1).T  # in cells of the grid

_MOST_LOOKS, _MOST_STARTS = 4, 6
_SAME_WITHIN = 0.15  # a start this near to an earlier start or peak is not tried
_MARGIN, _MARGIN_PER_FAMILY = 30.0, 0.01  # in log-likelihood, for the errors of interpolation
_PATTERNS_AT_ONCE = 128  # so that their grids stay in the cache


def best_gamma_peak(observations: Observations, model: Reversible, surface: Surface, without_gamma: Peak) -> Peak:
    """The other parameters shift with the rates, so the grid is looked at again from each new best point."""
    best, least_margin = without_gamma, _MARGIN + _MARGIN_PER_FAMILY * observations.n_families
    tried: list[Floats] = []
    for _ in range(_MOST_LOOKS):
        before, margin = best, least_margin
        for start, height in _Grid(observations, model, before.point).peaks():
            if any(np.abs(start - point).max() < _SAME_WITHIN for point in tried):
                continue
            if tried and height < best.height - margin:
                break
            peak = summit(surface, start)
            tried += [start, peak.point]
            # What one start gained when the other parameters followed it, the next may gain too.
            margin = max(margin, least_margin + 2 * (peak.height - height))
            best = max(best, peak, key=lambda each: each.height)
        if best.height < before.height + 0.01:
            break
    return best


class _Grid:
    """The log-likelihood by the factor on all rates and the shape. A place is a row and a column, or between them."""

    def __init__(self, observations: Observations, model: Reversible, point: Floats) -> None:
        self._model, self._point, self._weights = model, point, observations.alignment.patterns.weights
        ladder = model.processes(point[None])._replace(speeds=np.exp(_LADDER)[None])
        (logs,), (observable,) = category_likelihoods(observations, ladder, observations.pruning)
        on_rungs = logs.T @ _interpolation().T
        highest = on_rungs.max(axis=1)
        self._likelihoods = np.exp(np.maximum(on_rungs - highest[:, None], -70), dtype=np.float32)
        self._offset, self._observable = highest @ self._weights, np.exp(_interpolation() @ safe_log(observable))

    def peaks(self) -> list[tuple[Floats, float]]:
        """The points that are higher than their surroundings, and their heights, from the highest down."""
        cells = np.indices((len(_FACTORS), len(_LOG_SHAPES)), float).reshape(2, -1).T
        heights = self._heights(cells)
        padded = np.pad(heights.reshape(len(_FACTORS), -1), 1, constant_values=-np.inf)
        around = np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).max(axis=(2, 3)).ravel()
        tops = np.flatnonzero(heights >= around)
        places = cells[tops[np.argsort(-heights[tops], kind="stable")[:_MOST_STARTS]]]
        for zoom in _ZOOMS:
            near = places[:, None] + zoom * _AROUND
            near_heights = self._heights(near.reshape(-1, 2)).reshape(near.shape[:2])
            places, heights = near[np.arange(len(near)), near_heights.argmax(axis=1)], near_heights.max(axis=1)
        points = np.tile(self._point, (len(places), 1))
        factors, points[:, -1] = _factors_and_shapes(places)
        points[:, 0] += factors
        return sorted(zip(points, heights.tolist(), strict=True), key=lambda peak: -peak[1])

    def _heights(self, places: Floats2) -> Floats:
        factors, log_shapes = _factors_and_shapes(places)
        mixtures = _mixtures(safe_log(self._model.speeds(np.exp(log_shapes))) + factors[:, None])
        heights: Floats = self._offset - self._weights.sum() * safe_log(mixtures @ self._observable)
        by_rung, weights = mixtures.T.astype(np.float32, order="C"), self._weights.astype(np.float32)
        for first in range(0, len(weights), _PATTERNS_AT_ONCE):
            mixed = self._likelihoods[first : first + _PATTERNS_AT_ONCE] @ by_rung
            heights += weights[first : first + _PATTERNS_AT_ONCE] @ np.log(mixed, out=mixed)
        return heights


def _factors_and_shapes(places: Floats2) -> tuple[Floats, Floats]:
    rows, columns = np.arange(len(_FACTORS)), np.arange(len(_LOG_SHAPES))
    return np.interp(places[:, 0], rows, _FACTORS), np.interp(places[:, 1], columns, _LOG_SHAPES)


def _mixtures(log_speeds: Floats2) -> Floats2:
    """For each place the weight of each rung, each category being shared between the two nearest."""
    n_categories = log_speeds.shape[-1]
    places = np.interp(log_speeds, _RUNGS, np.arange(len(_RUNGS)))
    lower = np.minimum(places.astype(np.int64), len(_RUNGS) - 2)
    cells, mixtures = np.arange(len(places)), np.zeros((len(places), len(_RUNGS)))
    for rungs, shares in zip(lower.T, (places - lower).T, strict=True):
        mixtures[cells, rungs] += (1 - shares) / n_categories
        mixtures[cells, rungs + 1] += shares / n_categories
    return mixtures


@functools.cache
def _interpolation() -> Floats2:
    """From values on the ladder to values on the rungs, by the cubic through the four nearest."""
    firsts: Ints = np.clip(np.searchsorted(_LADDER, _RUNGS) - 2, 0, len(_LADDER) - 4)
    nearest = firsts[:, None] + np.arange(4)
    powers = (_LADDER[nearest] - _RUNGS[:, None])[:, :, None] ** np.arange(4)
    matrix = np.zeros((len(_RUNGS), len(_LADDER)))
    np.put_along_axis(matrix, nearest, np.linalg.inv(powers)[:, 0], axis=1)
    return matrix
