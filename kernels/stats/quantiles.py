"""The five numbers of a box plot, for many groups at once."""

import numpy as np

from regnum.kernels.arrays import Floats, Floats2, Ints, offsets_of

FIVE_NUMBERS = {"min": 0.0, "q1": 0.25, "median": 0.5, "q3": 0.75, "max": 1.0}


def five_numbers(values: Floats, groups: Ints, n_groups: int) -> tuple[Ints, Floats2]:
    """Each group's size, and its numbers, a row each. NaN is left out, and is the answer for an empty group."""
    values, groups = values[~np.isnan(values)], groups[~np.isnan(values)]
    ascending, sizes = np.append(values[np.lexsort((values, groups))], np.nan), np.bincount(groups, minlength=n_groups)
    places = np.where(sizes, offsets_of(sizes)[:-1] + np.outer(list(FIVE_NUMBERS.values()), sizes - 1), len(values))
    below, above = ascending[np.floor(places).astype(np.int64)], ascending[np.ceil(places).astype(np.int64)]
    return sizes, below + (above - below) * (places % 1)
