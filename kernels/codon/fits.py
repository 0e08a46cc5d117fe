"""Fit the models of Deng et al. (2020) to OCC tables.

The full model is P(k | L) ~ exp(xi t1 + gamma t2), with t1 = -ln (L - k)! and t2 = -ln k!. A fair coin has
xi = gamma = 1, and D is the distance from that point.
"""

import math
from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Counts3, Floats, Floats2, Floats3, Mask
from regnum.kernels.codon.occ import CHOOSE, KS, LENGTHS, MIN_LENGTH, binomial_table
from regnum.kernels.jit import helper, kernel

MIN_GENES = 20
MAX_RESIDUAL = 0.0009999  # the paper's cut
MAX_CELL_D = 3.0  # a cell whose genes sit in one or two bins is fitted perfectly by huge parameters
_MAX_PARAMETER = 50.0

_LOG_FACTORIAL = np.array([math.lgamma(k + 1) for k in KS])
_GRID = np.linspace(0, 1, 41)
_GRID_TABLE = np.ascontiguousarray(binomial_table(_GRID).transpose(1, 2, 0))  # (length, k, grid point)


@dataclass(frozen=True)
class PooledFit:
    """One (xi, gamma) per amino acid by maximum likelihood, with their covariance. NaN where there is none."""

    xi: Floats
    gamma: Floats
    var_xi: Floats
    var_gamma: Floats
    covariance: Floats

    @property
    def d(self) -> Floats:
        return np.hypot(self.xi - 1, self.gamma - 1)

    @property
    def d_se(self) -> Floats:
        angle = np.arctan2(self.gamma - 1, self.xi - 1)
        u, v = np.cos(angle), np.sin(angle)
        se: Floats = np.sqrt(u * u * self.var_xi + 2 * u * v * self.covariance + v * v * self.var_gamma)
        return se


@dataclass(frozen=True)
class CellFits:
    """Both models by least squares in each cell. Arrays have shape (amino acids, lengths); NaN if empty."""

    n_genes: Floats2
    xi: Floats2
    gamma: Floats2
    residual_full: Floats2
    q: Floats2
    residual_binomial: Floats2

    @property
    def d(self) -> Floats2:
        return np.hypot(self.xi - 1, self.gamma - 1)

    @property
    def kept(self) -> Mask:
        return (self.n_genes >= MIN_GENES) & (self.residual_full < MAX_RESIDUAL) & (self.d <= MAX_CELL_D)


def fit_pooled(occ: Counts3 | Floats3) -> PooledFit:
    """Fit each amino acid's cells together. The table may hold expected, fractional numbers of genes."""
    table = _checked(occ)
    fitted = np.full((5, len(table)), np.nan)
    _fit_pooled(table, fitted)
    fitted[:, table.sum(axis=(1, 2)).round(6) < MIN_GENES] = np.nan
    return PooledFit(*fitted)


def fit_cells(occ: Counts3 | Floats3) -> CellFits:
    table = _checked(occ)
    fitted = np.full((6, len(table), len(LENGTHS)), np.nan)
    _fit_cells(table, fitted)
    return CellFits(*fitted)


def _checked(occ: Counts3 | Floats3) -> Floats3:
    if occ.shape[1:] != CHOOSE.shape:
        raise ValueError(f"an OCC table has shape (amino acids, {len(LENGTHS)}, {len(KS)})")
    return np.array(occ, dtype=np.float64, order="C")


def model_probabilities(xi: float, gamma: float, length: int) -> Floats:
    """P(k | length) for k = 0..length, at any length."""
    log_factorials = np.array([math.lgamma(k + 1) for k in range(length + 1)])
    energy = xi * log_factorials[::-1] + gamma * log_factorials
    weights: Floats = np.exp(energy.min() - energy)
    return weights / float(weights.sum())


@helper
def _model(xi: float, gamma: float, length: int, p: Floats) -> tuple[float, float, float]:
    """Fill `p`; return ln Z and the means of t1 and t2."""
    top = -math.inf
    for k in range(length + 1):
        p[k] = -xi * _LOG_FACTORIAL[length - k] - gamma * _LOG_FACTORIAL[k]
        top = max(top, p[k])
    total = mean1 = mean2 = 0.0
    for k in range(length + 1):
        p[k] = math.exp(p[k] - top)
        total += p[k]
    scale = 1 / total
    for k in range(length + 1):
        p[k] *= scale
        mean1 -= p[k] * _LOG_FACTORIAL[length - k]
        mean2 -= p[k] * _LOG_FACTORIAL[k]
    return top + math.log(total), mean1, mean2


# A value to be raised, its gradient, and the three entries of a curvature matrix (Fisher's or Gauss-Newton's).
_Local = tuple[float, float, float, float, float, float]


@helper
def _likelihood(table: Floats2, xi: float, gamma: float, p: Floats) -> _Local:
    value = g1 = g2 = h11 = h12 = h22 = 0.0
    for cell in range(len(table)):
        length = cell + MIN_LENGTH
        log_z, mean1, mean2 = _model(xi, gamma, length, p)
        n = 0.0
        for k in range(length + 1):
            n += table[cell, k]
        for k in range(length + 1):
            t1, t2 = -_LOG_FACTORIAL[length - k], -_LOG_FACTORIAL[k]
            value += table[cell, k] * (xi * t1 + gamma * t2 - log_z)
            d1, d2, expected = t1 - mean1, t2 - mean2, n * p[k]
            g1, g2 = g1 + table[cell, k] * d1, g2 + table[cell, k] * d2
            h11, h12, h22 = h11 + expected * d1 * d1, h12 + expected * d1 * d2, h22 + expected * d2 * d2
    return value, g1, g2, h11, h12, h22


@kernel
def _fit_pooled(occ: Floats3, fitted: Floats2) -> None:
    p = np.empty(len(KS))
    for aa in range(len(occ)):
        xi = gamma = 1.0
        here = _likelihood(occ[aa], xi, gamma, p)
        for _ in range(100):
            value, g1, g2, h11, h12, h22 = here
            determinant = h11 * h22 - h12 * h12
            if determinant <= 1e-12 or max(abs(xi), abs(gamma)) > _MAX_PARAMETER:
                break  # the likelihood rises without end, as when one codon never occurs
            step1, step2 = (h22 * g1 - h12 * g2) / determinant, (h11 * g2 - h12 * g1) / determinant
            size = max(abs(step1), abs(step2))
            if size < 1e-10:
                fitted[0, aa], fitted[1, aa] = xi, gamma
                fitted[2, aa], fitted[3, aa] = h22 / determinant, h11 / determinant
                fitted[4, aa] = -h12 / determinant
                break
            share = 1 / max(size, 1.0)  # uncapped steps run away in AT- and GC-rich genomes
            while True:
                here = _likelihood(occ[aa], xi + share * step1, gamma + share * step2, p)
                if share * size < 1e-5 or not here[0] < value:  # the gain of a tiny step is lost in rounding
                    break
                share /= 2
            xi, gamma = xi + share * step1, gamma + share * step2


@helper
def _misfit(shares: Floats, length: int, xi: float, gamma: float, p: Floats) -> _Local:
    _, mean1, mean2 = _model(xi, gamma, length, p)
    value = g1 = g2 = h11 = h12 = h22 = 0.0
    for k in range(length + 1):
        gap = shares[k] - p[k]
        d1, d2 = p[k] * (-_LOG_FACTORIAL[length - k] - mean1), p[k] * (-_LOG_FACTORIAL[k] - mean2)
        value -= gap * gap
        g1, g2 = g1 + gap * d1, g2 + gap * d2
        h11, h12, h22 = h11 + d1 * d1, h12 + d1 * d2, h22 + d2 * d2
    return value, g1, g2, h11, h12, h22


@helper
def _fit_full(shares: Floats, length: int, p: Floats) -> tuple[float, float, float]:
    """Levenberg-Marquardt from the fair coin; returns xi, gamma and the sum of squares."""
    xi = gamma = 1.0
    damping = 1e-3
    here = _misfit(shares, length, xi, gamma, p)
    for _ in range(200):
        value, g1, g2, h11, h12, h22 = here
        h11, h22 = h11 * (1 + damping), h22 * (1 + damping)
        determinant = h11 * h22 - h12 * h12
        if not determinant > 0 or max(abs(xi), abs(gamma)) > _MAX_PARAMETER:
            break
        step1, step2 = (h22 * g1 - h12 * g2) / determinant, (h11 * g2 - h12 * g1) / determinant
        size = max(abs(step1), abs(step2))
        if size < 1e-7:
            break
        step1, step2 = step1 / max(size, 1.0), step2 / max(size, 1.0)
        there = _misfit(shares, length, xi + step1, gamma + step2, p)
        if there[0] > value:
            xi, gamma, here, damping = xi + step1, gamma + step2, there, damping / 10
        else:
            damping = max(damping * 10, 1e-2)
    return xi, gamma, -here[0]


@helper
def _binomial_misfit(shares: Floats, length: int, q: float) -> tuple[float, float, float]:
    """The sum of squares at 0 < q < 1, with half its first and second derivative."""
    value = slope = bend = 0.0
    up, down = 1 / q, 1 / (1 - q)
    power = 1.0
    for _ in range(length):
        power *= 1 - q
    for k in range(length + 1):
        p = CHOOSE[length - MIN_LENGTH, k] * power
        score = k * up - (length - k) * down
        gap = p - shares[k]
        value += gap * gap
        slope += gap * p * score
        bend += (p * score) ** 2 + gap * p * (score * score - k * up * up - (length - k) * down * down)
        power *= q * down
    return value, slope, bend


@helper
def _fit_binomial(shares: Floats, length: int, on_grid: Floats) -> tuple[float, float]:
    """The best grid point, then Newton's method kept between its neighbours; returns q and the sum of squares."""
    for point in range(len(_GRID)):
        on_grid[point] = 0.0
    for k in range(length + 1):
        for point in range(len(_GRID)):
            on_grid[point] += (_GRID_TABLE[length - MIN_LENGTH, k, point] - shares[k]) ** 2
    best = 0
    for point in range(len(_GRID)):
        if on_grid[point] < on_grid[best]:
            best = point
    low, high = _GRID[max(best - 1, 0)], _GRID[min(best + 1, len(_GRID) - 1)]
    q, value = (low + high) / 2, 0.0
    for _ in range(40):
        value, slope, bend = _binomial_misfit(shares, length, q)
        low, high = (low, q) if slope > 0 else (q, high)
        stepped = q - slope / bend
        if abs(stepped - q) < 1e-9 or high - low < 1e-9:
            break
        q = stepped if low < stepped < high else (low + high) / 2
    return (q, value) if value < on_grid[best] else (_GRID[best], on_grid[best])


@kernel
def _fit_cells(occ: Floats3, fitted: Floats3) -> None:
    shares, p, on_grid = np.empty(len(KS)), np.empty(len(KS)), np.empty(len(_GRID))
    for aa in range(len(occ)):
        for cell in range(len(LENGTHS)):
            length, n = cell + MIN_LENGTH, 0.0
            for k in range(length + 1):
                n += occ[aa, cell, k]
            fitted[0, aa, cell] = n
            if n > 0:
                for k in range(length + 1):
                    shares[k] = occ[aa, cell, k] / n
                fitted[1, aa, cell], fitted[2, aa, cell], squares = _fit_full(shares, length, p)
                fitted[3, aa, cell] = squares / (length + 1)
                fitted[4, aa, cell], squares = _fit_binomial(shares, length, on_grid)
                fitted[5, aa, cell] = squares / (length + 1)
