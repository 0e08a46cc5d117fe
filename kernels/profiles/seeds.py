"""Gapless matches of DNA to profiles, grown from the words that the profiles make likely."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Bytes, Floats, Floats2, Ints, Ints2, Mask, offsets_of
from regnum.kernels.jit import helper, kernel

BASE_OF_LETTER = np.full(256, 4, np.uint8)
BASE_OF_LETTER[list(b"ACGTUacgtu")] = [0, 1, 2, 3, 3] * 2

_WORD = 12
_WORD_BITS = 16.5  # a seed scores at least this
_DROP_BITS = 12.0  # a match stops growing when it has fallen this far below its best
_MATCH_BITS = 24.0
_CHANCE_BITS = 20.0  # what a match near another one scores by chance
_BUCKET_SHIFT = 8
_LOOK_BACK = 200  # matches


class Matches(NamedTuple):
    """Bases `start` to `end` lie on a profile's columns from `column` on. All count from 0."""

    profile: Ints
    start: Ints
    end: Ints
    column: Ints
    worth: Floats  # bits above chance

    def at(self, rows: Ints | Mask) -> Matches:
        return Matches._make(field[rows] for field in self)


class Seeds:
    """An index of profiles, each given as bits for A, C, G, T and any other letter, shape (n_columns, 5)."""

    def __init__(self, profiles: Sequence[Floats2]) -> None:
        wall = np.full((1, 5), -np.inf)
        self._scores = np.concatenate([wall, *(part for each in profiles for part in (each, wall))])
        self._firsts = 1 + offsets_of(np.array([len(each) + 1 for each in profiles]))
        words, columns = _likely_words(self._scores)
        order = np.argsort(words, kind="stable")
        self._entries = np.column_stack([words[order], columns[order]])
        self._buckets = offsets_of(np.bincount(words >> _BUCKET_SHIFT, minlength=4**_WORD >> _BUCKET_SHIFT))
        self._is_seed = np.zeros(4**_WORD // 8, np.uint8)  # a bit each, to stay in the processor's cache
        np.bitwise_or.at(self._is_seed, words >> 3, (1 << (words & 7)).astype(np.uint8))

    def matches(self, letters: Bytes, offsets: Ints) -> Matches:
        """In the sequences ``letters[offsets[i]:offsets[i + 1]]``, as they are written."""
        if offsets[0] < 0 or offsets[-1] > len(letters) or np.any(np.diff(offsets) < 0):
            raise ValueError("offsets must ascend and lie within the letters")
        found = _scan(letters, offsets, self._scores, self._is_seed, self._buckets, self._entries)
        start, end, column = found[:, :3].T.astype(np.int64, order="C")
        profile = np.searchsorted(self._firsts, column, "right") - 1
        return Matches(profile, start, end, column - self._firsts[profile], found[:, 3] - _CHANCE_BITS)


def other_strand(profile: Floats2) -> Floats2:
    return profile[::-1, [3, 2, 1, 0, 4]]


def best_chain(matches: Matches) -> Matches:
    """Of one profile's matches, those of most worth that advance in both the DNA and the profile."""
    ordered = matches.at(np.argsort(matches.start, kind="stable"))
    return ordered.at(_chain(ordered.start, ordered.end, ordered.column, ordered.worth))


def _likely_words(scores: Floats2) -> tuple[Ints, Ints]:
    """Each seed and its first column. Words grow a base at a time while they can still reach the threshold."""
    best = scores[:, :4].max(axis=1)
    columns = np.arange(len(scores) - _WORD)
    spare = np.lib.stride_tricks.sliding_window_view(best, _WORD)[columns].sum(axis=1) - _WORD_BITS
    columns, spare = columns[spare >= 0], spare[spare >= 0]
    words = np.zeros_like(columns)
    for place in range(_WORD):
        left = (spare - best[columns + place])[:, None] + scores[columns + place, :4]
        rows, bases = np.nonzero(left >= 0)
        words, columns, spare = 4 * words[rows] + bases, columns[rows], left[rows, bases]
    return words, columns


@helper
def _grow(letters: Bytes, at: int, stop: int, step: int, scores: Floats2, column: int) -> tuple[int, float]:
    """The length and score of the best run from `at` towards `stop`. The wall around each profile ends it too."""
    length, best, score = 0, 0.0, 0.0
    for n in range((stop - at) * step):
        score += scores[column + n * step, BASE_OF_LETTER[letters[at + n * step]]]
        if score > best:
            length, best = n + 1, score
        elif score < best - _DROP_BITS:
            break
    return length, best


@kernel
def _scan(letters: Bytes, offsets: Ints, scores: Floats2, is_seed: Bytes, buckets: Ints, entries: Ints2) -> Floats2:
    found = [(0.0, 0.0, 0.0, 0.0)]  # numba cannot make an array of an empty list
    n_diagonals = 1 << int(np.log2(len(scores)) + 2)
    reached = np.zeros(n_diagonals, np.int64)  # how far each diagonal has been grown
    places, words = np.empty((2, 4096), np.int64)
    for sequence in range(len(offsets) - 1):
        first, last = offsets[sequence], offsets[sequence + 1]
        word = n_known = 0
        for block in range(first, last, len(places)):
            # Seeds are listed first, without a branch, so that the look-ups overlap.
            n_seeds = 0
            for at in range(block, min(block + len(places), last)):
                base = BASE_OF_LETTER[letters[np.uint64(at)]]
                word = (word << 2 | base & 3) & (4**_WORD - 1)
                n_known = n_known + 1 if base < 4 else 0
                places[np.uint64(n_seeds)], words[np.uint64(n_seeds)] = at + 1 - _WORD, word
                n_seeds += is_seed[np.uint64(word >> 3)] >> (word & 7) & (n_known >= _WORD)
            for seed in range(n_seeds):
                at, bucket = places[seed], words[seed] >> _BUCKET_SHIFT
                for entry in range(buckets[bucket], buckets[bucket + 1]):
                    column = entries[entry, 1]
                    if entries[entry, 0] != words[seed] or at < reached[(at - column) & (n_diagonals - 1)]:
                        continue
                    n_after, after = _grow(letters, at, last, 1, scores, column)
                    n_before, before = _grow(letters, at - 1, first - 1, -1, scores, column - 1)
                    reached[(at - column) & (n_diagonals - 1)] = at + n_after
                    if before + after >= _MATCH_BITS:
                        found.append(
                            (float(at - n_before), float(at + n_after), float(column - n_before), before + after)
                        )
    return np.array(found)[1:]


@kernel
def _chain(start: Ints, end: Ints, column: Ints, worth: Floats) -> Mask:
    total, previous = worth.copy(), np.full(len(start), -1)
    for this in range(len(start)):
        length = end[this] - start[this]
        for other in range(max(0, this - _LOOK_BACK), this):
            overlap = max(0, end[other] - start[this], column[other] + end[other] - start[other] - column[this])
            joined = total[other] + worth[this] * (1 - overlap / length)
            if 2 * overlap < length and column[other] < column[this] and joined > total[this]:
                total[this], previous[this] = joined, other
    is_link = np.zeros(len(start), np.bool_)
    link = total.argmax() if len(start) else -1
    while link >= 0:
        is_link[link], link = True, previous[link]
    return is_link
