"""A permutation test of two medians, and adjustments for many tests."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Floats, Floats2, Ints2

_MOST_SPLITS = 10_000
_TOLERANCE = 1e-12


class MedianTest(NamedTuple):
    p: float
    n_splits: int
    is_exact: bool  # every split was tried


def median_test(one: Floats, other: Floats, seed: int) -> MedianTest:
    """The chance that the medians lie as far apart if the values are split at random into groups of these sizes.

    If there are no more splits than 10,000, all are tried. Else the observed split counts as one more.
    """
    if not (len(one) and len(other)):
        raise ValueError("each group needs a value")
    places, is_exact = _splits(*sorted((len(one), len(other))), seed)
    middles = np.sort(np.concatenate([one, other]))[places]
    gaps = np.abs(middles[0] + middles[1] - middles[2] - middles[3]) / 2
    n_as_large = int(np.count_nonzero(gaps >= abs(np.median(one) - np.median(other)) - _TOLERANCE))
    return MedianTest((n_as_large + (not is_exact)) / (len(gaps) + (not is_exact)), len(gaps), is_exact)


@functools.lru_cache(maxsize=64)
def _splits(n: int, m: int, seed: int) -> tuple[Ints2, bool]:
    """They take ten times as long to draw as to use, and serve every measure of two groups."""
    is_exact = n < _MOST_SPLITS.bit_length() and math.comb(n + m, n) <= _MOST_SPLITS
    return all_middles(n, m) if is_exact else random_middles(n, m, np.random.default_rng(seed), _MOST_SPLITS), is_exact


def all_middles(n: int, m: int) -> Ints2:
    """A column for each split of n + m sorted values: the places of the two middle ones of the n, and of the m."""
    chosen = np.array(list(itertools.combinations(range(n + m), n)))
    passed = chosen - np.arange(n)  # how many of the m lie below each of the n
    others = [rank + np.count_nonzero(passed <= rank, axis=1) for rank in _middle_ranks(m)]
    return np.array([*chosen.T[_middle_ranks(n)], *others])


def random_middles(n: int, m: int, random: np.random.Generator, n_splits: int) -> Ints2:
    """The same for random splits, in a time that does not grow with n and m.

    A random split is the order of n + m uniform numbers. So draw each group's middle two, and then only count how
    many of its other numbers fall below those of the other group.
    """
    one, other = _middle_uniforms(n, random, n_splits), _middle_uniforms(m, random, n_splits)
    return np.vstack(
        [
            np.array(_middle_ranks(n))[:, None] + _count_below(one, other, m, random),
            np.array(_middle_ranks(m))[:, None] + _count_below(other, one, n, random),
        ]
    )


def _middle_ranks(size: int) -> list[int]:
    return [(size - 1) // 2, size // 2]


def _middle_uniforms(size: int, random: np.random.Generator, n_draws: int) -> Floats2:
    below, rank = _middle_ranks(size)
    low = random.beta(below + 1, size - below, n_draws)
    return np.array([low, low + (1 - low) * random.beta(1, size - rank, n_draws) if rank > below else low])


def _count_below(limits: Floats2, middles: Floats2, size: int, random: np.random.Generator) -> Ints2:
    """Of `size` uniform numbers with these middle two. The others are uniform on either side of them."""
    counts: Ints2 = (middles[0] < limits).astype(np.int64) + (middles[1] < limits) * (size % 2 == 0)
    for start, end in ((0, middles[0]), (middles[1], 1)):
        shares = np.clip((limits - start) / (end - start), 0, 1)
        in_three = random.multinomial((size - 1) // 2, np.diff(shares, axis=0, prepend=0, append=1).T)
        counts += in_three.T[:2].cumsum(axis=0)
    return counts


def holm(p: Floats) -> Floats:
    """Adjusted so that they bound the chance of any false finding among these tests. NaN is no test."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def benjamini_hochberg(p: Floats) -> Floats:
    """The false discovery rate at which each test is just a finding. scipy's takes a third of a second to import."""
    order, adjusted = np.argsort(p)[::-1], np.empty(len(p))
    adjusted[order] = np.minimum.accumulate(p[order] * (len(p) / np.arange(len(p), 0, -1)))
    return adjusted
