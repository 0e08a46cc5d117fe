"""How much a value differs between pairs of items, by how far apart they are in a list or in a hierarchy."""

import numpy as np

from regnum.kernels.arrays import Floats, Ints, Ints2

_GRID_BITS = 36


def gaps_at(values: Floats, places_apart: int) -> Floats:
    return np.abs(values[places_apart:] - values[:-places_apart])


def neighbour_test(values: Floats, random: np.random.Generator, n_shuffles: int = 999) -> float:
    """The chance that neighbours in a shuffled list differ as little, by their median, as they do in this one."""
    observed = np.median(gaps_at(values, 1))
    as_small = sum(np.median(gaps_at(random.permutation(values), 1)) <= observed for _ in range(n_shuffles))
    return (1 + int(as_small)) / (1 + n_shuffles)


def median_gaps_by_level(values: Floats, groups: Ints2) -> tuple[Ints, Floats]:
    """For each level, the pairs whose lowest shared group is at that level, and their median absolute difference.

    `groups` has a row per level, from the top down, and each level's groups lie within those of the one above. Pairs
    are counted, never listed, so the cost is n log n. The medians are exact to 1e-10 of the values' range.
    """
    unit = (np.ptp(values) or 1.0) / (2**_GRID_BITS - 1)
    steps = np.rint((values - values.min()) / unit).astype(np.int64)
    # Sorted by group and then value, with a gap between groups that no difference can bridge.
    keys = [np.sort((level << (_GRID_BITS + 1)) + steps) for level in (*groups, np.arange(len(values)))]

    def pairs_within(level: int, gap: int) -> int:
        here, below = (int(np.searchsorted(each, each + gap, "right").sum()) for each in keys[level : level + 2])
        return here - below

    def nth_gap(level: int, nth: int) -> int:
        low, high = 0, 2**_GRID_BITS
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if pairs_within(level, middle) > nth else (middle + 1, high)
        return low

    n_pairs = [pairs_within(level, 2**_GRID_BITS) for level in range(len(groups))]
    medians = [
        np.mean([nth_gap(level, nth) for nth in {(n - 1) // 2, n // 2}]) * unit if n else np.nan
        for level, n in enumerate(n_pairs)
    ]
    return np.array(n_pairs), np.array(medians)
