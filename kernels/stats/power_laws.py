"""Straight lines on logarithmic axes."""

import math

import numpy as np

from regnum.kernels.arrays import Floats, Ints


def log_log_slope(x: Ints, y: Ints | Floats) -> float:
    """Of log y on log x, by least squares. The x are distinct. NaN for fewer than two points."""
    if len(x) < 2:
        return math.nan
    log_x = np.log(x)
    centred = log_x - log_x.sum() / len(x)
    return float((centred * np.log(y / y[0])).sum() / (centred * centred).sum())


def rank_slope(counts: Ints) -> float:
    """Of log count on log rank, the commonest first: -1 under Zipf's law. Counts of 0 are left out."""
    descending = np.sort(counts[counts > 0])[::-1]
    return log_log_slope(np.arange(1, len(descending) + 1), descending)
