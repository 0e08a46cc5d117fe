"""Maximum-likelihood branch lengths and model parameters on a given tree."""

import enum
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Floats, Floats4
from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.models import Model, symmetric
from regnum.kernels.phylo.pruning import Likelihood, Pruning, site_log_likelihoods
from regnum.kernels.phylo.tree import Tree
from regnum.kernels.phylo.working_tree import WorkingTree

Chances = tuple[Floats4, Floats]  # the transitions along each branch, and the frequencies at the root

_SHAPE_RANGE = (0.02, 100.0)
_EXCHANGEABILITY_RANGE = (1e-4, 1e4)  # the mean at the start being 1
_ODDS_RANGE = (1e-4, 1e4)  # of a state against the last one
_SCALE_RANGE = (0.1, 10.0)  # of all lengths, in one step
_SETTLED = 0.01  # the gain in log-likelihood for which no further round is made
NUDGE = 1e-7
_MOST_ROUNDS = 100


class Free(enum.Flag):
    """The parameters of a model that are estimated, starting from its own."""

    NOTHING = 0
    SHAPE = enum.auto()
    EXCHANGEABILITIES = enum.auto()
    FREQUENCIES = enum.auto()


class Fit(NamedTuple):
    tree: Tree
    model: Model
    log_likelihood: float

    @classmethod
    def of(cls, tree: Tree, alignment: Alignment, model: Model) -> Fit:
        return cls(tree, model, float((site_log_likelihoods(tree, alignment, model) * alignment.site_weights).sum()))


def fit_tree(tree: Tree, alignment: Alignment, model: Model, free: Free = Free.NOTHING) -> Fit:
    """Estimate the lengths of a tree, which comes back unrooted. Those that it has, if any, are the start."""
    working = WorkingTree(tree, alignment, model)
    refine(working, free)
    return Fit.of(working.to_tree(), alignment, working.model)


def fit_model(tree: Tree, alignment: Alignment, model: Model, free: Free) -> Fit:
    """Estimate a model's parameters with the tree's lengths as they are."""
    if Fit.of(tree, alignment, model).log_likelihood == -math.inf:
        raise ValueError("the tree puts a length of zero between rows that differ")
    fitted, _ = _best_model(Pruning(tree, alignment), model, free, (1.0, 1.0), _SETTLED)
    return Fit.of(tree, alignment, fitted)


def refine(working: WorkingTree, free: Free) -> None:
    """Fit the lengths and the model by turns until they have settled."""
    log_likelihood = _settle_lengths(working, -math.inf)
    for _ in range(_MOST_ROUNDS if free else 0):
        refit_model(working, free, _SETTLED)
        before, log_likelihood = log_likelihood, _settle_lengths(working, log_likelihood)
        if log_likelihood - before < 10 * _SETTLED:  # the next turn would gain a small share of this one
            break


def refit_model(working: WorkingTree, free: Free, tolerance: float) -> None:
    """Also scales the tree, since more unequal rates want longer branches: apart, the two would creep up a ridge."""
    pruning = Pruning(working.to_tree(), working.alignment)
    working.change_model(*_best_model(pruning, working.model, free, _SCALE_RANGE, tolerance))


def _settle_lengths(working: WorkingTree, log_likelihood: float) -> float:
    for _ in range(_MOST_ROUNDS):
        before, log_likelihood = log_likelihood, working.fit_branches(working.branches())
        if log_likelihood - before < _SETTLED:
            break
    return log_likelihood


def _best_model(
    pruning: Pruning, model: Model, free: Free, scale_range: tuple[float, float], tolerance: float
) -> tuple[Model, float]:
    """The best model, and the best factor on all lengths."""
    from scipy.optimize import minimize  # slow to import, and a given tree needs none

    coordinates = Coordinates(model, free, scale_range)
    site_weights = pruning.alignment.site_weights
    n_sites = site_weights.sum()

    def chances_at(point: Floats) -> Chances:
        trial, scale = coordinates.decode(point)
        return trial.transitions(scale * pruning.tree.lengths[1:]), trial.frequencies

    def cost(point: Floats) -> tuple[float, Floats]:
        chances = chances_at(point)
        likelihood = Likelihood(pruning, *chances)
        gradient = likelihood.gradient(site_weights)
        gains = np.array([gain(gradient, chances, chances_at(near)) for near in point + NUDGE * np.eye(len(point))])
        return -(likelihood.site_log_likelihoods * site_weights).sum() / n_sites, -gains / (NUDGE * n_sites)

    # Information grows with the patterns, not with the sites that never change. A flatter slope has little to give.
    flat = 0.1 * math.sqrt(tolerance * len(pruning.alignment.patterns.weights))
    options = {"ftol": 0, "gtol": flat / n_sites}
    found = minimize(cost, coordinates.start, jac=True, method="L-BFGS-B", bounds=coordinates.bounds, options=options)
    return coordinates.decode(found.x)


def gain(gradient: Chances, old: Chances, new: Chances) -> float:
    """Of log-likelihood, to first order."""
    return float(np.vdot(gradient[0], new[0] - old[0]) + gradient[1] @ (new[1] - old[1]))


class Coordinates:
    """The factor on all lengths and a model's free parameters, as a point for the optimiser.

    All are logarithms but the shape's. Small shapes put all change in the fastest category, which makes a plateau
    on which an optimiser stops. So the coordinate is (1 - 1/n_categories)^(1/shape), which the second rate follows.
    """

    def __init__(self, model: Model, free: Free, scale_range: tuple[float, float]) -> None:
        self._model, self._free = model, free
        self._base = 1 - 1 / model.n_categories
        ranges = [np.log([1, *scale_range])]
        if Free.SHAPE in free:
            if model.shape is None or model.n_categories < 2:
                raise ValueError("to estimate a gamma shape, the model needs one to start from and several categories")
            ranges.append(self._base ** (1 / np.array([model.shape, *_SHAPE_RANGE])))
        if Free.EXCHANGEABILITIES in free:
            pairs = model.exchangeabilities[np.triu_indices(model.n_states, 1)]
            starts = np.clip(pairs / pairs.mean(), *_EXCHANGEABILITY_RANGE)
            ranges += [np.log([start, *_EXCHANGEABILITY_RANGE]) for start in starts]
        if Free.FREQUENCIES in free:
            starts = np.clip(model.frequencies[:-1] / model.frequencies[-1], *_ODDS_RANGE)
            ranges += [np.log([start, *_ODDS_RANGE]) for start in starts]
        self.start, self.bounds = np.array(ranges)[:, 0], np.array(ranges)[:, 1:]

    def decode(self, point: Floats) -> tuple[Model, float]:
        model, (log_scale, *rest) = self._model, point.tolist()
        if Free.SHAPE in self._free:
            model = replace(model, shape=math.log(self._base, rest.pop(0)))
        if Free.FREQUENCIES in self._free:
            rest, odds = rest[: 1 - model.n_states], np.exp([*rest[1 - model.n_states :], 0])
            model = replace(model, frequencies=odds / odds.sum())
        if Free.EXCHANGEABILITIES in self._free:
            model = replace(model, exchangeabilities=symmetric(np.exp(rest), model.n_states))
        return model, math.exp(log_scale)
