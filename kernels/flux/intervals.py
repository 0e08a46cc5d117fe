"""95% intervals for quantities that are functions of a fitted point.

They are worked out on a scale without ends: the logarithm, or the logit for a frequency. Where the likelihood is
near enough a bell on all axes, they are Wald's. Otherwise they are those of each quantity's own profile: the least
and the most that it reaches while the log-likelihood stays within 1.92 of its peak. A walker is sent to each of these
ends, and all step together, since on a small tree many points cost little more than one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Floats, Floats2, Floats3, Ints, Mask, Mask2
from regnum.kernels.flux.climbing import Peak, Surface, climb, linearised

_Z = 1.959963984540054  # the normal distribution's 97.5% point
_DROP, _LEEWAY = _Z**2 / 2, 0.01  # in log-likelihood: what an interval allows, and how nearly its end must meet that
_LOOSE = 0.3  # the standard error of an axis beyond which the likelihood is not taken for a bell
_FLAT = 1e-6  # a curvature that cannot be told from rounding
_LEVEL = 1e-2  # a curvature at a bound below which the data cannot tell the bound from infinity
_FOLLOWS = 0.05  # the slope from which a quantity goes along with an axis
_BEYOND = 1e-6  # how far past a bound a step may end
_PULL = 0.1  # in log-likelihood for each unit of an axis
_MOST_STEPS, _LONGEST_STEP, _LEAST_GAIN = 60, 6.0, 1e-3
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 0.3, 1e-3, 1e6
_OVERSHOOT = 1.0  # how much further out of the allowed region a step may lead, in log-likelihood
_NUMBERS_AT_ONCE = 1 << 20

Quantities = Callable[[Floats2], Floats2]  # from points to shape (n_points, n_quantities), on the scale without ends


class Spread(NamedTuple):
    """On the scale without ends. NaN for a quantity that the model fixes, and infinite for an end at a bound."""

    errors: Floats
    lows: Floats
    highs: Floats


class Survey(NamedTuple):
    """The log-likelihood and the quantities around each of some points.

    Attributes
    ----------
    curvatures : shape (n_points, n_axes, n_axes)
        Roughly: the outer products of the patterns' slopes.
    jacobians : shape (n_points, n_axes, n_quantities)
    """

    points: Floats2
    heights: Floats
    gradients: Floats2
    curvatures: Floats3
    values: Floats2
    jacobians: Floats3

    def at(self, rows: Ints | Mask) -> Survey:
        return Survey(*(column[rows] for column in self))


@dataclass(frozen=True)
class Terrain:
    """A likelihood, and the quantities that are read off it."""

    surface: Surface
    quantities: Quantities

    def survey(self, points: Floats2) -> Survey:
        n_axes, weights = points.shape[1], self.surface.weights
        n_batches = min(1 + len(points) * (n_axes + 1) * len(weights) // _NUMBERS_AT_ONCE, len(points))
        return _joined([self._survey(batch) for batch in np.array_split(points, n_batches)])

    def limits(self, survey: Survey) -> tuple[Mask2, Mask2]:
        """For each point and quantity, whether only a bound keeps it from falling without end, and from rising.

        An axis is imagined to pass its bound while the others follow as the likelihood would have them. So two rates
        can vanish together in a known ratio, and a product can stay known though one factor vanishes.
        """
        low, high = self.surface.bounds
        outwards = (survey.points >= high).astype(float) - (survey.points <= low)
        covariances = np.linalg.inv(survey.curvatures + _LEVEL / 100 * np.eye(len(low)))
        variances = covariances.diagonal(axis1=1, axis2=2)[:, :, None]
        trends = outwards[:, :, None] * (covariances / variances) @ survey.jacobians
        # Where the likelihood has not levelled off at a bound, no more is known than where the axis itself is going.
        follows = np.abs(survey.jacobians) > _FOLLOWS
        trends *= (variances > 1 / _LEVEL) | (follows & (follows.sum(axis=1, keepdims=True) == 1))
        return (trends < -_FOLLOWS).any(axis=1), (trends > _FOLLOWS).any(axis=1)

    def _survey(self, points: Floats2) -> Survey:
        (logs, slopes), weights = linearised(self.surface.pattern_logs, points), self.surface.weights
        curvatures = (slopes * weights) @ slopes.swapaxes(1, 2)
        return Survey(points, logs @ weights, slopes @ weights, curvatures, *linearised(self.quantities, points))


def likelihood_spread(terrain: Terrain, peaks: list[Peak]) -> Spread:
    """Around the first and highest peak. Intervals take in the others that are nearly as high."""
    surface, ((point, height, _), *rivals) = terrain.surface, peaks
    (at_peak,), (jacobian,) = linearised(terrain.quantities, point[None])
    is_free = ~surface.is_at_bound(point)
    values, vectors = np.linalg.eigh(surface.curvature(point)[is_free][:, is_free])
    root = vectors / np.sqrt(np.maximum(values, _FLAT))  # of the covariance
    errors = np.linalg.norm(jacobian[is_free].T @ root, axis=1)
    near = [rival.point for rival in rivals if rival.height > height - _DROP]
    is_loose = ~is_free
    is_loose[is_free] = np.linalg.norm(root, axis=1) > _LOOSE
    if is_loose.any() or any(np.abs(other - point).max() > _LOOSE for other in near):
        start = _off_the_flats(surface, point, is_loose)
        lows, highs = _profile_ends(terrain, terrain.survey(np.array([start, point, *near])), height - _DROP)
    else:
        lows, highs = at_peak - _Z * errors, at_peak + _Z * errors
    errors[(np.abs(jacobian[~is_free]) > _FOLLOWS).any(axis=0)] = np.nan
    return Spread(*np.where(lows == highs, np.nan, [errors, lows, highs]))


def bootstrap_points(surface: Surface, refit: Callable[[Surface], Peak], n_replicates: int, seed: int) -> Floats2:
    """The estimates from resampled families. Only the weights of the patterns change."""
    n_families = surface.weights.sum()
    draws = np.random.default_rng(seed)
    samples = (draws.multinomial(round(n_families), surface.weights / n_families) for _ in range(n_replicates))
    return np.array([refit(replace(surface, weights=sample.astype(float))).point for sample in samples])


def _off_the_flats(surface: Surface, point: Floats, is_loose: Mask) -> Floats:
    """A point nearly as high as the peak, at which every axis has a slope to go by.

    Far down a logarithm's tail nothing shows what lies further in, so the loose axes are drawn gently to the middle.
    """
    middle = surface.bounds.mean(axis=0)

    def pulled(points: Floats2) -> Floats2:
        return np.column_stack([surface.pattern_logs(points), -_PULL * np.hypot(points - middle, 1) @ is_loose])

    return climb(Surface(pulled, np.r_[surface.weights, 1], surface.bounds), point, _LEAST_GAIN)[0].point


def _profile_ends(terrain: Terrain, known: Survey, floor: float) -> tuple[Floats, Floats]:
    """All walkers set out from the first known point. One that another has outdone goes on from there."""
    n_quantities = known.values.shape[1]
    aims = np.vstack([-np.eye(n_quantities), np.eye(n_quantities)])
    starts, is_walking = np.zeros(len(aims), np.int64), np.ones(len(aims), bool)
    for _ in range(2):
        known, reached = _walk(terrain, known, starts[is_walking], aims[is_walking], floor)
        scores = _scores(terrain, known, floor)
        starts, ends = scores.argmax(axis=0), scores.max(axis=0)
        is_walking[is_walking] = ends[is_walking] > reached + _LEEWAY
        is_walking &= np.isfinite(ends)
    return -ends[:n_quantities], ends[n_quantities:]


def _scores(terrain: Terrain, survey: Survey, floor: float) -> Floats2:
    """How far each point takes each quantity down, and then each up. Points below the floor do not count."""
    scores = np.where(np.hstack(terrain.limits(survey)), np.inf, np.hstack([-survey.values, survey.values]))
    scores[survey.heights < floor - _LEEWAY] = -np.inf
    return scores


def _walk(terrain: Terrain, known: Survey, starts: Ints, aims: Floats2, floor: float) -> tuple[Survey, Floats]:
    """The known points with those that were passed, and how far each walker got. An aim weighs the quantities."""
    here, passed, bounds = known.at(starts), [known], terrain.surface.bounds
    ends = np.hstack([aims < 0, aims > 0]).argmax(axis=1)
    is_endless = _scores(terrain, known, floor).max(axis=0) == np.inf
    damping = np.full(len(aims), _FIRST_DAMPING)
    for _ in range(_MOST_STEPS):
        steps, prices, promises = _steps(here, aims, floor, damping, bounds)
        has_arrived = (promises < _LEAST_GAIN) & (np.abs(here.heights - floor) < _LEEWAY) & (damping < _FIRST_DAMPING)
        is_stuck = (damping > _MOST_DAMPING) | (promises < _LEAST_GAIN**3)
        if not len(going := np.flatnonzero(~(has_arrived | is_stuck | is_endless[ends]))):
            break
        before, trial = here.at(going), terrain.survey(np.clip(here.points + steps, *bounds)[going])
        passed.append(trial)
        is_endless |= _scores(terrain, trial, floor).max(axis=0) == np.inf
        gains = trial.heights - before.heights + prices[going] * ((trial.values - before.values) * aims[going]).sum(1)
        is_better = (gains > 0) & (trial.heights > np.minimum(before.heights, floor) - _OVERSHOOT)
        factors = np.select([~is_better, gains < promises[going] / 4, gains > promises[going] / 2], [8, 2, 1 / 4], 1)
        damping[going] = np.maximum(damping[going] * factors, np.where(is_better, _LEAST_DAMPING, _FIRST_DAMPING))
        for column, new in zip(here, trial, strict=True):
            column[going[is_better]] = new[is_better]
    return _joined(passed), np.where(here.heights < floor - _LEEWAY, -np.inf, (here.values * aims).sum(axis=1))


def _steps(
    here: Survey, aims: Floats2, floor: float, damping: Floats, bounds: Floats2
) -> tuple[Floats2, Floats, Floats]:
    """Damped Newton steps up the log-likelihood plus a price times the aim, with the prices and the gains expected.

    The price, a Lagrange multiplier, is that at which the step ends on the floor.
    """
    identity = np.eye(bounds.shape[1])
    # On a logarithm's tail the curvature is as large as the slope, which outer products do not show.
    curvatures = here.curvatures + identity * (damping[:, None] + np.abs(here.gradients) / 2)[:, None]
    slopes = np.stack([here.gradients, np.einsum("waq,wq->wa", here.jacobians, aims)], axis=2)
    is_free = np.ones(here.points.shape, bool)
    while True:
        free = np.where(is_free[:, None] & is_free[:, :, None], curvatures, identity)
        moves = np.linalg.solve(free, slopes * is_free[:, :, None])
        to_top, along_aim = (moves * slopes).sum(axis=1).T
        prices = np.sqrt(np.maximum(2 * (here.heights - floor) + to_top, 0) / np.maximum(along_aim, _FLAT**2))
        steps = moves[:, :, 0] + prices[:, None] * moves[:, :, 1]
        is_blocked = ((steps < 0) & (here.points <= bounds[0])) | ((steps > 0) & (here.points >= bounds[1]))
        if not is_blocked.any():
            break
        is_free &= ~is_blocked
    # A step that meets a bound ends there, or just beyond, so that rounding does not leave it short.
    room = np.minimum(np.where(steps > 0, bounds[1] - here.points, here.points - bounds[0]) + _BEYOND, _LONGEST_STEP)
    shares = 1 / np.maximum((np.abs(steps) / room).max(axis=1), 1)
    whole = (steps * (slopes[:, :, 0] + prices[:, None] * slopes[:, :, 1])).sum(axis=1)
    return steps * shares[:, None], prices, whole * (shares - shares**2 / 2)


def _joined(surveys: list[Survey]) -> Survey:
    return Survey(*map(np.concatenate, zip(*surveys, strict=True)))
