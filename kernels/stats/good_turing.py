"""Simple Good-Turing estimates of probabilities, which leave room for what was not seen (Gale & Sampson 1995)."""

from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Floats, Ints
from regnum.kernels.stats.power_laws import log_log_slope

_CONFIDENCE = 1.96  # standard deviations, within which Turing's estimate gives way to the fitted line


@dataclass(frozen=True)
class Smoothed:
    probabilities: Floats  # of each type that was seen; they sum to 1 - p0
    p0: float  # of all unseen types together
    slope: float  # of log frequency of counts on log count; NaN if all counts are equal
    is_smoothed: bool  # False if the method does not apply, and probabilities are in proportion to the counts


def simple_good_turing(counts: Ints) -> Smoothed:
    """From how often each type was seen. The method needs two distinct counts, and a slope below -1.

    p0 is the share of tokens that were seen once, kept half a token from 0 and from 1 so that nothing is impossible.
    """
    if not len(counts) or counts.min() < 1:
        raise ValueError("there must be a type, and each must have been seen")
    r, n_r = np.unique(counts, return_counts=True)
    below = np.append(0, r[:-1])
    above = np.append(r[1:], 2 * r[-1] - below[-1])
    slope = log_log_slope(r, 2 * n_r / (above - below))
    adjusted = _adjusted_counts(r, n_r, slope) if slope < -1 else r.astype(np.float64)
    n_tokens = int(counts.sum())
    p0 = min(max(int(n_r[0]) * (int(r[0]) == 1), 0.5), n_tokens - 0.5) / n_tokens
    probabilities = (1 - p0) * adjusted / (n_r * adjusted).sum()
    return Smoothed(probabilities[np.searchsorted(r, counts)], p0, slope, slope < -1)


def _adjusted_counts(r: Ints, n_r: Ints, slope: float) -> Floats:
    next_n = np.append(np.where(r[1:] == r[:-1] + 1, n_r[1:], 0), 0)
    turing, fitted = (r + 1) * next_n / n_r, r * (1 + 1 / r) ** (slope + 1)
    deviation = (r + 1) / n_r * np.sqrt(next_n * (1 + next_n / n_r))
    differs = (next_n > 0) & (np.abs(turing - fitted) > _CONFIDENCE * deviation)
    return np.where(np.logical_and.accumulate(differs), turing, fitted)
