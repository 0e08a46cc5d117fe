"""Least squares, ordinary and phylogenetic. PGLS walks the tree, so its time and memory are linear in the tips."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtr

from regnum.kernels.arrays import Floats, Floats2, Ints
from regnum.kernels.jit import kernel
from regnum.kernels.phylo.tree import Tree

_MOST_LAMBDA = 1 - 1e-8  # at 1, two tips with no branch between them would make the covariance singular
_LEAST_SPREAD = 1e-10
_LEAST_FREEDOM = 2


class UndefinedFitError(ValueError):
    """The message says why these data have no fit."""


@dataclass(frozen=True)
class Fit:
    """Vectors have the intercept first, then a value per predictor."""

    n: int
    estimates: Floats
    errors: Floats
    r2: float
    log_likelihood: float
    pagel_lambda: float = math.nan

    @property
    def p(self) -> Floats:
        p: Floats = 2 * stdtr(self.n - len(self.estimates), -np.abs(self.estimates / self.errors))
        return p


def least_squares(predictors: Floats2, response: Floats, least_freedom: int = _LEAST_FREEDOM) -> Fit:
    """`predictors` has a row per observation. The residuals must keep `least_freedom` degrees of freedom."""
    design = _Design.of(predictors, response, least_freedom)
    return design.fit(design.columns.T @ design.columns, 0.0)


def pgls(tree: Tree, tips: Ints, predictors: Floats2, response: Floats, pagel_lambda: float | None = None) -> Fit:
    """Regress with errors that follow Brownian motion on the tree, its shared paths scaled by Pagel's lambda.

    `tips` holds each observation's node. The other tips are left out, and the root is the last common ancestor of
    those that stay. Unless lambda is given, it is that of greatest likelihood from 0 to 1.
    """
    from scipy.optimize import minimize_scalar

    design = _Design.of(predictors, response)
    parents, depths, rows = _spanned(tree, tips, design.n)

    def products(scale: float) -> tuple[Floats2, float]:
        out = np.zeros((design.columns.shape[1],) * 2)
        return out, _contrast(parents, depths, rows, min(scale, _MOST_LAMBDA), design.columns, out)

    def deviance(scale: float) -> float:
        return -design.log_likelihood(*products(scale))

    if pagel_lambda is None:
        # The likelihood can have a maximum at either end and another between them.
        grid = np.array([0, 0.1, 0.25, 0.45, 0.65, 0.8, 0.92, 0.99, 0.9999, 1])
        best = int(np.argmin(deviances := [deviance(scale) for scale in grid]))
        bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
        refined = minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-6})
        pagel_lambda = float(refined.x if refined.fun < deviances[best] - 1e-10 else grid[best])
    elif not 0 <= pagel_lambda <= 1:
        raise ValueError("lambda must lie between 0 and 1")
    return design.fit(*products(pagel_lambda), pagel_lambda)


@dataclass(frozen=True)
class _Design:
    """Ones, the predictors and the response. They are standardised, so that their cross-products lose no digits."""

    columns: Floats2
    means: Floats
    scales: Floats

    @classmethod
    def of(cls, predictors: Floats2, response: Floats, least_freedom: int = _LEAST_FREEDOM) -> Self:
        values = np.vstack([predictors.T, response]).astype(np.float64)
        if not np.isfinite(values).all():
            raise ValueError("every value must be finite")
        if len(response) < len(values) + least_freedom:
            raise UndefinedFitError(f"fewer than {len(values) + least_freedom} genomes have every value")
        if (np.ptp(values, axis=1) == 0).any():
            raise UndefinedFitError("a variable has the same value in every genome")
        means, scales = values.mean(axis=1), values.std(axis=1)
        standard = (values - means[:, None]) / scales[:, None]
        if np.linalg.eigvalsh(standard @ standard.T / len(response))[0] < _LEAST_SPREAD:
            raise UndefinedFitError("one variable follows exactly from the others")
        return cls(np.ascontiguousarray(np.vstack([np.ones(len(response)), standard]).T), means, scales)

    @property
    def n(self) -> int:
        return len(self.columns)

    def log_likelihood(self, products: Floats2, log_determinant: float) -> float:
        variance = self._residual(products) * self.scales[-1] ** 2 / self.n
        return -(self.n * (math.log(2 * math.pi * variance) + 1) + log_determinant) / 2

    def fit(self, products: Floats2, log_determinant: float, pagel_lambda: float = math.nan) -> Fit:
        inverse, residual = np.linalg.inv(products[:-1, :-1]), self._residual(products)
        to_units = np.diag(np.append(1, 1 / self.scales[:-1]))
        to_units[0, 1:] = -self.means[:-1] / self.scales[:-1]
        to_units *= self.scales[-1]
        estimates = to_units @ inverse @ products[:-1, -1]
        estimates[0] += self.means[-1]
        errors = np.sqrt((to_units @ inverse @ to_units.T).diagonal() * residual / (self.n - len(inverse)))
        r2 = 1 - residual / (products[-1, -1] - products[0, -1] ** 2 / products[0, 0])
        return Fit(self.n, estimates, errors, float(r2), self.log_likelihood(products, log_determinant), pagel_lambda)

    @staticmethod
    def _residual(products: Floats2) -> float:
        explained = products[-1, :-1] @ np.linalg.solve(products[:-1, :-1], products[:-1, -1])
        return max(float(products[-1, -1] - explained), 1e-300)


def _spanned(tree: Tree, tips: Ints, n: int) -> tuple[Ints, Floats, Ints]:
    """The tree of these tips alone: each node's parent, its distance from the root, and its observation or -1."""
    is_tip, row_of = np.zeros(len(tree.parents), np.bool_), np.full(len(tree.parents), -1)
    is_tip[tree.tips], row_of[tips] = True, np.arange(len(tips))
    if not (is_tip[tips].all() and np.count_nonzero(row_of >= 0) == len(tips) == n):
        raise ValueError("each observation needs a tip of its own")
    if not (tree.lengths[1:] >= 0).all():
        raise ValueError("every branch needs a length of 0 or more")
    parents, rows, depths = np.empty(2 * n, np.int64), np.empty(2 * n, np.int64), np.empty(2 * n)
    kept = slice(_span(tree.parents, tree.lengths, row_of, parents, depths, rows))
    depths = depths[kept] - depths[0]
    if not (depths[rows[kept] >= 0] > 0).all():
        raise UndefinedFitError("a genome lies at the very root of the tree, where the model allows it no error")
    return parents[kept], depths, rows[kept]


@kernel
def _span(above: Ints, lengths: Floats, row_of: Ints, parents: Ints, depths: Floats, rows: Ints) -> int:
    n_children = np.zeros(len(above), np.int64)
    for node in range(len(above) - 1, 0, -1):
        n_children[above[node]] += n_children[node] > 0 or row_of[node] >= 0
    kept_as, depth, n_kept = np.empty(len(above), np.int64), np.zeros(len(above)), 0
    for node in range(len(above)):
        kept_as[node] = kept_as[above[node]] if node else -1
        depth[node] = depth[above[node]] + lengths[node] if node else 0.0
        if n_children[node] > 1 or row_of[node] >= 0:
            parents[n_kept], depths[n_kept], rows[n_kept] = kept_as[node], depth[node], row_of[node]
            kept_as[node], n_kept = n_kept, n_kept + 1
    return n_kept


@kernel
def _contrast(parents: Ints, depths: Floats, rows: Ints, scale: float, columns: Floats2, products: Floats2) -> float:
    """Fill in Z' V^-1 Z from Felsenstein's independent contrasts, and return ln |V|."""
    width = columns.shape[1]
    means, variances = np.zeros((len(parents), width)), np.zeros(len(parents))  # 0 until a child has been met
    gap, log_determinant = np.empty(width), 0.0
    for node in range(len(parents) - 1, -1, -1):
        parent = parents[node]
        if rows[node] >= 0:
            for i in range(width):
                means[node, i] = columns[rows[node], i]
            variance = depths[node] - scale * depths[parent]
        else:
            variance = variances[node] + (scale * (depths[node] - depths[parent]) if node else 0.0)
        if node and not variances[parent]:
            variances[parent] = variance
            for i in range(width):
                means[parent, i] = means[node, i]
            continue
        # The root's own mean is the last contrast.
        total = variance + (variances[parent] if node else 0.0)
        log_determinant, weight = log_determinant + math.log(total), 1 / total
        for i in range(width):
            gap[i] = means[node, i] - (means[parent, i] if node else 0.0)
        for i in range(width):
            for j in range(width):
                products[i, j] += gap[i] * gap[j] * weight
        if node:
            for i in range(width):
                means[parent, i] += gap[i] * variances[parent] * weight
            variances[parent] *= variance * weight
    return log_determinant
