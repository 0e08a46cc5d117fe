"""Maximise a log-likelihood of few parameters in a box, given each pattern's value at many points at once.

Differences give each pattern's slopes, and their outer products are close to the curvature (Berndt, Hall, Hall &
Hausman 1974). So the first step is already nearly Newton's, and later ones refine the curvature by BFGS.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Floats, Floats2, Floats3, Ints, Mask

TOLERANCE = 1e-6  # the gain in log-likelihood for which no further step is made
_SLOPE_NUDGE, _CURVATURE_NUDGE = 1e-6, 2e-3
_FIRM = 4.0  # a curvature above this in all directions leaves no doubt that a flat place is the top
_STEPS_PER_MEASURE, _MOST_STEPS = 8, 200
_LONGEST_STEP, _SHORTEST_STEP = 4.0, 1e-7
_SWEEP_SPACING = 1.5
_LEVEL = 1e-3  # the rise along a line that counts as none


class Peak(NamedTuple):
    point: Floats
    height: float
    converged: bool


@dataclass(frozen=True)
class Surface:
    """
    Attributes
    ----------
    pattern_logs
        From points of shape (n_points, n_axes) to shape (n_points, n_patterns). It must work just beyond the bounds.
    bounds : shape (2, n_axes)
    """

    pattern_logs: Callable[[Floats2], Floats2]
    weights: Floats
    bounds: Floats2

    def heights(self, points: Floats2) -> Floats:
        return self.pattern_logs(points) @ self.weights

    def is_at_bound(self, point: Floats) -> Mask:
        is_at: Mask = (point <= self.bounds[0]) | (point >= self.bounds[1])
        return is_at

    def slopes(self, point: Floats) -> tuple[float, Floats2]:
        """The height, and the slope of each pattern along each axis."""
        (logs,), (slopes,) = linearised(self.pattern_logs, point[None])
        return float(logs @ self.weights), slopes

    def curvature(self, point: Floats) -> Floats2:
        """Minus the second derivatives: the observed information."""
        directions, firsts, seconds = _axes_and_diagonals(len(point))
        logs = self.pattern_logs(point + _CURVATURE_NUDGE * np.vstack([0 * point, directions, -directions]))
        drops = ((logs[0] - logs[1:]) @ self.weights).reshape(2, -1).sum(axis=0) / _CURVATURE_NUDGE**2
        curvature = np.diag(drops[: len(point)])
        mixed = (drops[len(point) :] - drops[firsts] - drops[seconds]) / 2
        curvature[firsts, seconds] = curvature[seconds, firsts] = mixed
        return curvature


def linearised(function: Callable[[Floats2], Floats2], points: Floats2) -> tuple[Floats2, Floats3]:
    """At each point, the function's values and their slopes along each axis."""
    n_points, n_axes = points.shape
    around = (points[:, None] + _SLOPE_NUDGE * np.eye(n_axes + 1, n_axes, -1)).reshape(-1, n_axes)
    values = function(around).reshape(n_points, n_axes + 1, -1)
    return values[:, 0], (values[:, 1:] - values[:, :1]) / _SLOPE_NUDGE


@functools.cache
def _axes_and_diagonals(n_axes: int) -> tuple[Floats2, Ints, Ints]:
    axes, (firsts, seconds) = np.eye(n_axes), np.triu_indices(n_axes, 1)
    return np.vstack([axes, axes[firsts] + axes[seconds]]), firsts, seconds


def summit(surface: Surface, start: Floats) -> Peak:
    """Climb, and then look along each flat axis: far down a logarithm's tail, the slope shows no way back."""
    peak, curvature = climb(surface, start)
    for _ in range(2 * len(start)):
        if (better := _swept(surface, peak, np.abs(curvature.diagonal()) < _FIRM)) is None:
            break
        peak, curvature = climb(surface, better)
    return peak


def tops_along(surface: Surface, point: Floats, shifts: Floats, direction: Floats) -> Floats2:
    """The places on a line through a point that are higher than those before and after them."""
    points = np.clip(point + shifts[:, None] * direction, *surface.bounds)
    rises = np.diff(surface.heights(points), prepend=-np.inf, append=-np.inf)
    tops: Floats2 = points[(rises[:-1] > _LEVEL) & (rises[1:] < -_LEVEL) & (shifts != 0)]
    return tops


def climb(surface: Surface, start: Floats, tolerance: float = TOLERANCE) -> tuple[Peak, Floats2]:
    """The nearest maximum, and roughly the curvature there."""
    point = np.clip(start, *surface.bounds)
    height, slopes = surface.slopes(point)
    gradient, curvature = slopes @ surface.weights, (slopes * surface.weights) @ slopes.T
    reach, age = 1.0, 1  # the age is the number of steps since the curvature was measured
    for _ in range(_MOST_STEPS):
        step, promise, flattest = _step(surface.bounds - point, gradient, curvature, reach)
        is_level = promise < tolerance or reach < _SHORTEST_STEP
        if is_level and (not age or (flattest > _FIRM and reach >= _SHORTEST_STEP)):
            return Peak(point, height, True), curvature
        if is_level or age > _STEPS_PER_MEASURE:
            curvature, age, reach = surface.curvature(point), 0, max(reach, 0.1)
            continue
        trial = np.where(step <= surface.bounds[0] - point, surface.bounds[0], point + step)
        trial = np.where(step >= surface.bounds[1] - point, surface.bounds[1], trial)
        new_height, slopes = surface.slopes(trial)
        gain, length = new_height - height, float(np.abs(step).max())
        if not gain > 0.1 * promise:
            reach = min(reach, length) / 4
        elif gain > 0.6 * promise:
            reach = min(max(reach, 2 * length), _LONGEST_STEP)
        if gain > 0:
            new_gradient = slopes @ surface.weights
            curvature = _updated(curvature, step, gradient - new_gradient)
            point, height, gradient, age = trial, new_height, new_gradient, age + 1
    return Peak(point, height, False), curvature


def _step(room: Floats2, gradient: Floats, curvature: Floats2, reach: float) -> tuple[Floats, float, float]:
    """Newton's step, cut to `reach` in each principal direction; the gain expected; the least free curvature."""
    step = np.zeros(len(gradient))
    is_free = np.where(gradient > 0, room[1] > 0, room[0] < 0)
    while is_free.any():
        values, vectors = np.linalg.eigh(curvature[is_free][:, is_free])
        along = gradient[is_free] @ vectors
        moves = along / np.maximum(np.abs(values), np.abs(along) / reach + np.finfo(float).tiny)
        step[:] = 0
        step[is_free] = vectors @ moves
        allowed = np.where(step > 0, room[1], room[0])
        if (is_blocked := (allowed == 0) & (step != 0)).any():
            is_free &= ~is_blocked
            continue
        # A step that meets a bound ends there. If that leaves nothing to gain, the other axes go on alone.
        is_cut = np.abs(step) > np.abs(allowed)
        share = (allowed[is_cut] / step[is_cut]).min(initial=1)
        promise = share * along @ moves - share**2 * np.abs(values) @ moves**2 / 2
        if share < 1 and promise < TOLERANCE:
            is_free &= ~is_cut
            continue
        return step * share * (1 + 1e-12), float(promise), float(values[0])
    return 0 * step, 0.0, np.inf


def _updated(curvature: Floats2, step: Floats, change: Floats) -> Floats2:
    """BFGS, damped so that a curvature along the step falls to no less than a fifth (Powell 1978)."""
    expected = curvature @ step
    believed, seen = step @ expected, step @ change
    if believed <= 0:
        return curvature
    if seen < 0.2 * believed:
        share = 0.8 * believed / (believed - seen)
        change, seen = share * change + (1 - share) * expected, 0.2 * believed
    updated: Floats2 = curvature + np.outer(change, change / seen) - np.outer(expected, expected / believed)
    return updated


def _swept(surface: Surface, peak: Peak, is_flat: Mask) -> Floats | None:
    """A higher point on one of the flat axes, or else one as high at a bound."""
    lines, ends = [], []
    for axis in np.flatnonzero(is_flat):
        low, high = surface.bounds[:, axis]
        values = np.linspace(low, high, 2 + int((high - low) / _SWEEP_SPACING))
        lines.append(np.where(np.arange(len(is_flat)) == axis, values[:, None], peak.point))
        ends += [low < peak.point[axis] < high and value in (low, high) for value in values]
    if not lines:
        return None
    points = np.vstack(lines)
    gains = surface.heights(points) - peak.height
    if gains.max() < 10 * TOLERANCE:
        gains[~np.array(ends)] = -np.inf
    return points[gains.argmax()] if gains.max() > -TOLERANCE else None
