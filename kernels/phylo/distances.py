"""Maximum-likelihood distances between aligned rows.

A pair's likelihood depends only on how often each two states face each other. With the other rows in an order that
puts like next to like, a row's tally of those counts is carried from partner to partner by the few sites at which
they differ. The slope of the log-likelihood is then the tally's product with slopes tabulated on a grid of distances.
"""

import functools

import numpy as np

from regnum.kernels.arrays import Bytes2, Counts, Floats2, Ints, Singles2
from regnum.kernels.jit import helper, kernel
from regnum.kernels.phylo.models import LONGEST, Model
from regnum.kernels.simd.packs import LANES, aligned_zeros, filled, load, total, whole_packs

# A power of two points, for bisection. The last, beyond the longest distance, only serves to interpolate.
_GRID = np.array([0, *np.geomspace(1e-4, LONGEST, 2**9 - 2), 1.02 * LONGEST])
_BATCH = 16  # rows that meet the partners together, so that the processor has independent work


def distance_matrix(rows: Bytes2, model: Model, min_shared_sites: int = 1) -> Floats2:
    """`distances_between(rows, rows)` in half the time."""
    rows = _checked(rows, model)
    order = _like_next_to_like(rows)
    return _distances(rows, order, rows, order, model, min_shared_sites)


def distances_between(rows: Bytes2, others: Bytes2, model: Model, min_shared_sites: int = 1) -> Floats2:
    """Substitutions per site between each row and each of the others. No value depends on the rest of the tile.

    Parameters
    ----------
    rows, others : uint8, shape (n, n_sites)
        A symbol that is not one of the model's states is unknown.

    Returns
    -------
    shape (len(rows), len(others))
        NaN where fewer than `min_shared_sites` are known in both rows, and `LONGEST` where they are saturated.
    """
    rows, others = _checked(rows, model), _checked(others, model)
    if rows.shape[1] != others.shape[1]:
        raise ValueError("all rows must have the same number of sites")
    return _distances(rows, np.arange(len(rows)), others, _like_next_to_like(others), model, min_shared_sites)


def _checked(rows: Bytes2, model: Model) -> Bytes2:
    if rows.dtype != np.uint8 or rows.ndim != 2:
        raise ValueError("rows must be a matrix of uint8")
    return np.ascontiguousarray(np.minimum(rows, model.n_states))


def _distances(
    rows: Bytes2, row_order: Ints, others: Bytes2, order: Ints, model: Model, min_shared_sites: int
) -> Floats2:
    distances = np.empty((len(rows), len(others)))
    # The way through the partners starts from a row in which nothing is known.
    partners = np.vstack([np.full(rows.shape[1], model.n_states, np.uint8), others[order]])
    steps, sites = np.nonzero(partners[1:] != partners[:-1])
    step_starts, sites = np.searchsorted(steps, np.arange(len(partners))), sites.copy()
    cells, slopes = _cells_and_slopes(model)
    for start in range(0, len(rows), _BATCH):
        batch = row_order[start : start + _BATCH]
        n_partners = start + len(batch) if rows is others else len(others)
        found = np.empty((len(batch), n_partners))
        tallies = aligned_zeros(len(batch), slopes.shape[1], dtype=np.int32)
        columns = np.ascontiguousarray(rows[batch].T)
        _meet(columns, partners, step_starts, sites, cells, slopes, max(min_shared_sites, 1), tallies, found)
        distances[np.ix_(batch, order[:n_partners])] = found
        if rows is others:
            distances[np.ix_(order[:n_partners], batch)] = found.T
    return distances


@functools.lru_cache(maxsize=1)  # a model's tiles and replicates follow one another
def _cells_and_slopes(model: Model) -> tuple[Counts, Singles2]:
    """The cell of a tally for each two symbols, and each cell's d ln P / d ln t at each t of the grid.

    The order of two states makes no difference to the slope, so they share a cell. Cell 0 is for unknown symbols.
    """
    firsts, seconds = np.triu_indices(model.n_states)
    cells = np.zeros((model.n_states + 1,) * 2, np.int32)
    cells[firsts, seconds] = cells[seconds, firsts] = np.arange(1, len(firsts) + 1)

    eigenvalues, right, left = model.spectrum
    terms = right[firsts].T * left[:, seconds]
    exponents = np.multiply.outer(np.outer(_GRID[1:], model.rates), eigenvalues)
    chances = np.expm1(exponents).mean(axis=1) @ terms + (firsts == seconds)
    gains = (exponents * np.exp(exponents)).mean(axis=1) @ terms
    slopes = aligned_zeros(len(_GRID), whole_packs(len(firsts) + 1) * LANES)
    slopes[:, 1 : len(firsts) + 1] = np.vstack([firsts != seconds, gains / np.maximum(chances, 1e-20)])
    return cells, slopes


@kernel
def _meet(
    columns: Bytes2,
    partners: Bytes2,
    step_starts: Ints,
    sites: Ints,
    cells: Counts,
    slopes: Singles2,
    min_shared_sites: int,
    tallies: Counts,
    distances: Floats2,
) -> None:
    n_rows, n_partners = distances.shape
    points = np.empty(n_rows, np.int64)
    for step in range(n_partners):
        for change in range(step_starts[step], step_starts[step + 1]):
            site = np.uint64(sites[change])  # unsigned indices are not tested for a sign
            old, new = partners[step, site], partners[step + 1, site]
            for row in range(n_rows):
                symbol = columns[site, row]
                tallies[row, np.uint32(cells[old, symbol])] -= 1
                tallies[row, np.uint32(cells[new, symbol])] += 1

        _find_last_rise(tallies, slopes, points)
        for row in range(n_rows):
            # Each shared site has been taken out of the cell for unknown symbols.
            has_enough = -tallies[row, 0] >= min_shared_sites
            distances[row, step] = _peak(tallies, row, slopes, points[row]) if has_enough else np.nan


@helper
def _find_last_rise(tallies: Counts, slopes: Singles2, points: Ints) -> None:
    """For each tally, bisect for the point of the grid after which the likelihood falls."""
    points[:] = 0
    stride = len(slopes) // 2
    while stride:
        for row in range(len(points)):
            points[row] += stride * (_slope(tallies, row, slopes, points[row] + stride) >= 0)
        stride //= 2


@helper
def _peak(tallies: Counts, row: int, slopes: Singles2, point: int) -> float:
    """Where the slope is zero after a point: on the line to the next, then a step along the parabola through three."""
    if point + 2 >= len(_GRID):
        return LONGEST
    t0, t1, t2 = _GRID[point], _GRID[point + 1], _GRID[point + 2]
    y0, y1 = _slope(tallies, row, slopes, point), _slope(tallies, row, slopes, point + 1)
    tilt = (y1 - y0) / (t1 - t0)
    bend = ((_slope(tallies, row, slopes, point + 2) - y1) / (t2 - t1) - tilt) / (t2 - t0)
    t = t0 - y0 / tilt
    return float(min(max(t - bend * (t - t0) * (t - t1) / tilt, t0), t1))


@helper
def _slope(tallies: Counts, row: int, slopes: Singles2, point: int) -> float:
    lanes = filled(0)
    for cell in range(0, slopes.shape[1], LANES):
        lanes += load(tallies, (row, cell)) * load(slopes, (point, cell))
    return total(lanes)


def _like_next_to_like(rows: Bytes2) -> Ints:
    order = np.arange(len(rows))
    _chain_nearest(rows, order)
    return order


@kernel
def _chain_nearest(rows: Bytes2, order: Ints) -> None:
    for place in range(1, len(order)):
        last, nearest, fewest = order[place - 1], place, rows.shape[1]
        for candidate in range(place, len(order)):
            n_differences, row = np.int32(0), order[candidate]
            for site in range(rows.shape[1]):
                n_differences = np.int32(n_differences + (rows[last, site] != rows[row, site]))
            if n_differences < fewest:
                nearest, fewest = candidate, int(n_differences)
        order[place], order[nearest] = order[nearest], order[place]
