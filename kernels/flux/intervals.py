"""95% intervals for quantities that are functions of a fitted point.

They are worked out on a scale without ends: the logarithm, or the logit for a frequency. Where the likelihood is
near enough a bell on all axes, they are Wald's. An axis that is at its bound, or loosely held, is profiled: at each
point of its profile, what is left of the allowed drop in log-likelihood gives Wald intervals for the firm axes, and
the interval is the union of them all. One profile so serves every quantity.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Floats, Floats2, Ints, Mask
from regnum.kernels.flux.climbing import Peak, Surface, climb

_Z = 1.959963984540054  # the normal distribution's 97.5% point
_LOOSE = 0.35  # the standard error of an axis beyond which it is profiled
_FLAT = 1e-6  # a curvature that cannot be told from rounding
_NUDGE = 1e-5
_PROFILE_TOLERANCE = 1e-3
_STRIDE, _MOST_STRIDES = 0.7, 40  # along a profile, in standard deviations
_BETWEEN = np.linspace(0, 1, 17)[:, None]

Quantities = Callable[[Floats2], Floats2]  # from points to shape (n_points, n_quantities), on the scale without ends


class Spread(NamedTuple):
    """On the scale without ends. NaN for a quantity that the model fixes."""

    errors: Floats
    lows: Floats
    highs: Floats


class _Station(NamedTuple):
    """A point of a profile: the root of twice its drop, and each quantity's value and error from the firm axes."""

    distance: float
    values: Floats
    errors: Floats


def likelihood_spread(surface: Surface, peak: Peak, quantities: Quantities) -> Spread:
    curvature, is_at_bound = surface.curvature(peak.point), surface.is_at_bound(peak.point)
    values, jacobian = _linearised(quantities, peak.point)
    is_firm = _firm_axes(curvature, ~is_at_bound)
    top = _Station(0, values, _errors(jacobian, curvature, is_firm))
    lows, highs = values - _Z * top.errors, values + _Z * top.errors
    for axis in np.flatnonzero(~is_firm).tolist():
        for end in surface.bounds[:, axis].tolist():
            before = top
            for station in _profile(surface, peak, axis, end, quantities):
                low, high = _envelope(before, station)
                lows, highs, before = np.minimum(lows, low), np.maximum(highs, high), station

    errors = _errors(jacobian, curvature, ~is_at_bound)
    errors[np.abs(jacobian[is_at_bound]).max(axis=0, initial=0) > 0.01] = np.nan
    is_fixed = ~jacobian.any(axis=0) & (lows == highs)
    return Spread(*np.where(is_fixed, np.nan, [errors, lows, highs]))


def bootstrap_points(surface: Surface, refit: Callable[[Surface], Peak], n_replicates: int, seed: int) -> Floats2:
    """The estimates from resampled families. Only the weights of the patterns change."""
    n_families = surface.weights.sum()
    draws = np.random.default_rng(seed)
    samples = (draws.multinomial(round(n_families), surface.weights / n_families) for _ in range(n_replicates))
    return np.array([refit(replace(surface, weights=sample.astype(float))).point for sample in samples])


def _profile(surface: Surface, peak: Peak, axis: int, end: float, quantities: Quantities) -> Iterator[_Station]:
    """From the peak towards one end of an axis, until the drop is more than an interval allows."""
    point, drift, distance, stride = peak.point, 0 * peak.point, 0.0, 0.4
    for _ in range(_MOST_STRIDES):
        if distance >= _Z or point[axis] == end:
            return
        move = float(np.clip(end - point[axis], -stride, stride))
        pinned = surface.pinned(axis, end if abs(move) < stride else point[axis] + move)
        found, _ = climb(pinned, point + drift * move, _PROFILE_TOLERANCE)
        reached = float(np.sqrt(2 * max(peak.height - found.height, 0)))
        rise = reached - distance
        stride = abs(move) * float(np.clip(_STRIDE / max(rise, 1e-9), 0.2, 2.5))
        if rise > 1.6 * _STRIDE and abs(move) > 0.01:
            continue
        point, drift, distance = found.point, np.clip((found.point - point) / move, -2, 2), reached
        curvature = surface.curvature(point)
        values, jacobian = _linearised(quantities, point)
        yield _Station(
            distance, values, _errors(jacobian, curvature, _firm_axes(curvature, ~pinned.is_at_bound(point)))
        )


def _envelope(near: _Station, far: _Station) -> tuple[Floats, Floats]:
    """The lowest and highest that each quantity reaches between two stations."""
    shares = _BETWEEN * ((_Z - near.distance) / (far.distance - near.distance) if far.distance > _Z else 1)
    distances = near.distance + shares * (far.distance - near.distance)
    values = near.values + shares * (far.values - near.values)
    errors = near.errors + shares * (far.errors - near.errors)
    margins = errors * np.sqrt(np.maximum(_Z**2 - distances**2, 0))
    return (values - margins).min(axis=0), (values + margins).max(axis=0)


def _linearised(quantities: Quantities, point: Floats) -> tuple[Floats, Floats2]:
    values = quantities(point + _NUDGE * np.eye(len(point) + 1, len(point), -1))
    return values[0], (values[1:] - values[0]) / _NUDGE


def _firm_axes(curvature: Floats2, is_free: Mask) -> Mask:
    """Set aside the loosest axis until, with those held still, the others are firm."""
    axes: Ints = np.flatnonzero(is_free)
    while len(axes) and (variances := _covariance(curvature[axes][:, axes]).diagonal()).max() > _LOOSE**2:
        axes = np.delete(axes, variances.argmax())
    return np.bincount(axes, minlength=len(is_free)) > 0


def _errors(jacobian: Floats2, curvature: Floats2, is_free: Mask) -> Floats:
    slopes = jacobian[is_free]
    errors: Floats = np.sqrt(np.abs((slopes * (_covariance(curvature[is_free][:, is_free]) @ slopes)).sum(axis=0)))
    return errors


def _covariance(curvature: Floats2) -> Floats2:
    values, vectors = np.linalg.eigh(curvature)
    covariance: Floats2 = (vectors / np.maximum(values, _FLAT)) @ vectors.T
    return covariance
