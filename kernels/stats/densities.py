"""The shape of a sample's distribution, and how far those of two samples overlap."""

import math

import numpy as np

from regnum.kernels.arrays import Floats
from regnum.kernels.stats.ranks import pairwise_auc

_GRID, _ZOOMS = 65, 3


def bandwidth(values: Floats) -> float:
    """Silverman's rule of thumb, which is R's default. 0 if all values are equal."""
    if not np.ptp(values):
        return 0.0
    (low, high), deviation = np.quantile(values, (0.25, 0.75)), values.std(ddof=1)
    return float(0.9 * (min(deviation, (high - low) / 1.34) or deviation) * len(values) ** -0.2)


def density(values: Floats, width: float, at: Floats) -> Floats:
    """With a Gaussian kernel whose standard deviation is `width`."""
    heights: Floats = np.exp(-0.5 * ((at[:, None] - values) / width) ** 2).mean(axis=1)
    return heights / (width * math.sqrt(2 * math.pi))


def density_peak(values: Floats) -> float:
    """Where the density is highest, to a ten-thousandth of the bandwidth."""
    if not (width := bandwidth(values)):
        return float(values[0])
    # An even grid could step over the peak if one value lay far out, so the search starts from quantiles.
    at, reach = np.quantile(values, np.linspace(0, 1, 4 * _GRID)), width
    for _ in range(_ZOOMS):
        at = at[density(values, width, at).argmax()] + np.linspace(-reach, reach, _GRID)
        reach = at[1] - at[0]
    return float(at[density(values, width, at).argmax()])


def bhattacharyya(one: Floats, other: Floats) -> tuple[float, int]:
    """The coefficient, from 0 if no bin holds values of both to 1; and the number of equal bins over their range."""
    pooled = np.concatenate([one, other])
    n_bins = math.ceil(math.sqrt(len(pooled)))
    bins = np.minimum((pooled - pooled.min()) / (np.ptp(pooled) or 1) * n_bins, n_bins - 1).astype(np.int64)
    ones, others = (np.bincount(own, minlength=n_bins) for own in np.split(bins, [len(one)]))
    return min(float(np.sqrt(ones * others).sum()) / math.sqrt(len(one) * len(other)), 1.0), n_bins


def discordance(one: Floats, other: Floats) -> float:
    """The share of pairs, one of each, that are ordered against the medians; the lesser share if those are equal.

    A tie counts a half.
    """
    above = float(pairwise_auc(np.concatenate([one, other]), np.repeat([0, 1], [len(one), len(other)]), 2)[0, 1])
    gap = np.median(one) - np.median(other)
    return 1 - above if gap > 0 else above if gap < 0 else min(above, 1 - above)
