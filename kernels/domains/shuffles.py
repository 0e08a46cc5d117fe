"""Deal a genome's domains out at random over their places, with every protein keeping its length."""

import numpy as np

from regnum.kernels.arrays import Floats, Ints
from regnum.kernels.jit import helper, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_HALF = np.uint64(32)


def shuffled_sums(word_counts: Ints, lengths: Ints, random: np.random.Generator, n_shuffles: int) -> Floats:
    """For each shuffle, the sum of c log2 c over the counts of its bigrams, those with the two markers included.

    Only the proteins with several domains are dealt: the words that are left over stand alone, in whatever order.
    """
    if word_counts.sum() != lengths.sum() or (lengths < 1).any():
        raise ValueError("the words must fill the proteins, and leave none empty")
    deck, several = np.repeat(np.arange(len(word_counts)), word_counts), np.sort(lengths[lengths > 1])
    ends = np.cumsum(several)
    pair_starts = np.delete(np.arange(several.sum()), ends - 1)
    counts = np.arange(word_counts.max(initial=0) + 1, dtype=np.float64)
    x_log_x, sums = counts * np.log2(np.maximum(counts, 1)), np.empty(n_shuffles)
    table_bits = (4 * len(pair_starts) + 1).bit_length()
    _shuffle(deck, word_counts, pair_starts, x_log_x, table_bits, int(random.integers(2**63)), sums)
    return sums


@helper
def _mixed(state: np.uint64) -> np.uint64:
    """SplitMix64 (Steele, Lea & Flood 2014)."""
    state = (state ^ (state >> np.uint64(30))) * _MIXERS[0]
    state = (state ^ (state >> np.uint64(27))) * _MIXERS[1]
    return state ^ (state >> np.uint64(31))


@kernel
def _shuffle(
    deck: Ints, word_counts: Ints, pair_starts: Ints, x_log_x: Floats, table_bits: int, seed: int, sums: Floats
) -> None:
    n_words, n_dealt = len(word_counts), pair_starts[-1] + 2 if len(pair_starts) else 0
    as_first, as_last = np.empty(n_words, np.int64), np.empty(n_words, np.int64)
    pairs, pair_counts = np.empty(1 << table_bits, np.int64), np.empty(1 << table_bits, np.int32)
    state, shift, last_slot = np.uint64(seed), np.uint64(64 - table_bits), np.uint64(len(pairs) - 1)
    for shuffle in range(len(sums)):
        for place in range(n_dealt):
            state += _GOLDEN
            other = np.uint64(place) + ((_mixed(state) >> _HALF) * np.uint64(len(deck) - place) >> _HALF)
            deck[place], deck[other] = deck[other], deck[place]
        for word in range(n_words):
            as_first[word] = as_last[word] = word_counts[word]
        pair_counts[:] = 0
        total = 0.0
        for place in pair_starts:
            one, following = deck[np.uint64(place)], deck[np.uint64(place + 1)]
            as_last[np.uint64(one)] -= 1
            as_first[np.uint64(following)] -= 1
            pair = one * n_words + following
            slot = np.uint64(pair) * _GOLDEN >> shift
            while (pair_counts[slot] != 0) & (pairs[slot] != pair):
                slot = (slot + np.uint64(1)) & last_slot
            seen = pair_counts[slot]
            pairs[slot], pair_counts[slot] = pair, seen + 1
            total += x_log_x[np.uint64(seen + 1)] - x_log_x[np.uint64(seen)]
        for word in range(n_words):
            total += x_log_x[np.uint64(as_first[word])] + x_log_x[np.uint64(as_last[word])]
        sums[shuffle] = total
