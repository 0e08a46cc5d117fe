"""All branch lengths at once, and a model's parameters with them, by the gradient of the likelihood.

This needs no message for each node and pattern, as `fit_tree` does, so it suits whole genomes. The optimiser moves
twice the square root of each branch's expected number of changes, whose standard error is about 1 at any length.
"""

import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from regnum.kernels.arrays import Floats, Floats4
from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.fitting import NUDGE, Chances, Coordinates, Fit, Free, gain
from regnum.kernels.phylo.models import LONGEST, Model
from regnum.kernels.phylo.pruning import Likelihood, Pruning
from regnum.kernels.phylo.tree import Tree

_BLOCK = 4096  # patterns whose partial likelihoods are held at a time
_FEWEST_CHANGES = 1e-4  # expected on a branch, over all sites
_FEWEST_AT_START = 0.25
_FLAT = 0.02  # a slope that leaves about this share of a standard error to go
_SETTLED = 1e-4  # the gain in log-likelihood, for each branch, for which no further step is taken
_MOST_STEPS = 200


class Condition(Protocol):
    """What a site must be like to be in the alignment at all."""

    def log_chance(self, chances: Chances) -> float: ...

    def slopes(self, chances: Chances, changes: Floats4) -> Floats:
        """Of `log_chance`, as the transitions of one branch at a time move by its `changes`."""


def fit_lengths(
    tree: Tree, alignment: Alignment, model: Model, free: Free = Free.NOTHING, condition: Condition | None = None
) -> Fit:
    """The tree must be unrooted. Its lengths are the start, and may be far off; none comes back as zero."""
    from scipy.optimize import minimize  # slow to import, and a given tree needs none

    surface = _Surface(tree, alignment, condition)
    n_sites, n_branches = surface.n_sites, len(tree.parents) - 1
    lengths = np.nan_to_num(tree.lengths[1:]).clip(_FEWEST_AT_START / n_sites, 1)
    # A step of expectation maximisation all but counts the changes on short branches, wherever it starts.
    start_log_likelihood, slopes, _ = surface.at(lengths, model, [])
    lengths = (lengths * (1 + slopes / n_sites).clip(0.1)).clip(_FEWEST_AT_START / n_sites, 1)

    coordinates = Coordinates(model, free, (1.0, 1.0))
    unit = 1 / math.sqrt(1 + n_sites * min(lengths.sum(), 1) / 8)  # roughly a parameter's standard error
    ranges = np.tile(2 * np.sqrt([_FEWEST_CHANGES, LONGEST * n_sites]), (n_branches, 1))

    def decode(point: Floats) -> tuple[Floats, Model]:
        return point[:n_branches] ** 2 / (4 * n_sites), model_at(point[n_branches:] * unit)

    def model_at(place: Floats) -> Model:
        return coordinates.decode(np.append(0, place))[0]

    def cost(point: Floats) -> tuple[float, Floats]:
        nudged = point[n_branches:] * unit + NUDGE * np.eye(len(point) - n_branches)
        log_likelihood, slopes, gains = surface.at(*decode(point), [model_at(place) for place in nudged])
        return -log_likelihood, -np.append(slopes * point[:n_branches] / (2 * n_sites), gains * unit / NUDGE)

    start = np.append(2 * np.sqrt(n_sites * lengths), coordinates.start[1:] / unit)
    bounds = np.vstack([ranges, coordinates.bounds[1:] / unit])
    settled = _SETTLED * n_branches / max(-start_log_likelihood, 1)
    options = {"gtol": _FLAT, "ftol": settled, "maxiter": _MOST_STEPS, "maxcor": 20}
    found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    lengths, model = decode(found.x)
    return Fit(replace(tree, lengths=np.append(np.nan, lengths)), model, -float(found.fun))


class _Surface:
    """The log-likelihood of one topology."""

    def __init__(self, tree: Tree, alignment: Alignment, condition: Condition | None) -> None:
        patterns = replace(alignment, rows=alignment.patterns.symbols, weights=alignment.patterns.weights)
        starts = range(0, patterns.rows.shape[1], _BLOCK)
        self._blocks = [Pruning(tree, patterns.columns(slice(start, start + _BLOCK))) for start in starts]
        self._condition, self.n_sites = condition, float(patterns.site_weights.sum())

    def at(self, lengths: Floats, model: Model, nearby: list[Model]) -> tuple[float, Floats, Floats]:
        """Its value, its slope by each length, and what it gains by each of some models that barely differ."""
        chances, *nudged = [(each.transitions(lengths), each.frequencies) for each in (model, *nearby)]
        log_likelihood, by_transitions, by_root = 0.0, np.zeros_like(chances[0]), np.zeros_like(chances[1])
        for block in self._blocks:
            likelihood, weights = Likelihood(block, *chances), block.alignment.site_weights
            log_likelihood += float(likelihood.site_log_likelihoods @ weights)
            for total, part in zip((by_transitions, by_root), likelihood.gradient(weights), strict=True):
                total += part
        changes = model.rates[:, None, None] * model.rate_matrix @ chances[0]
        slopes = (by_transitions * changes).sum(axis=(1, 2, 3))
        gains = np.array([gain((by_transitions, by_root), chances, near) for near in nudged])
        if self._condition:
            log_chance = self._condition.log_chance(chances)
            log_likelihood -= self.n_sites * log_chance
            slopes -= self.n_sites * self._condition.slopes(chances, changes)
            gains -= self.n_sites * (np.array([self._condition.log_chance(near) for near in nudged]) - log_chance)
        return log_likelihood, slopes, gains
