"""The bigrams and entropies of one genome, whose proteins are sentences and whose domains are words. Units are bits."""

import math
from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Floats, Ints
from regnum.kernels.domains.shuffles import shuffled_sums
from regnum.kernels.stats.good_turing import simple_good_turing
from regnum.kernels.stats.power_laws import rank_slope

_COUNTS = ("n_architectures", "n_domains", "n_word_types", "n_bigram_types")
_MEASURES = (
    *("multidomain_share", "unseen_share", "h_unigram", "h_bigram", "gain"),
    *("h_shuffled", "h_shuffled_se", "gain_architecture", "gain_combination"),
    *("h_unigram_no_markers", "h_bigram_no_markers", "gain_no_markers"),
    *("p0", "good_turing_slope", "word_slope", "bigram_slope"),
)


@dataclass(frozen=True)
class Bigrams:
    """Sorted by first and second. After n words, word n begins a protein and word n + 1 ends it."""

    first: Ints
    second: Ints
    count: Ints
    probability: Floats  # of the second word after the first
    smoothed: Floats  # of the pair among all pairs


@dataclass(frozen=True)
class Grammar:
    bigrams: Bigrams
    values: dict[str, float]


def describe(words: Ints, offsets: Ints, random: np.random.Generator, n_shuffles: int = 100) -> Grammar:
    """Protein p is ``words[offsets[p]:offsets[p + 1]]``. Words are numbered from 0. The order of proteins is free."""
    lengths = np.diff(offsets).astype(np.int64)
    if not len(offsets) or offsets[0] != 0 or offsets[-1] != len(words) or (lengths < 1).any():
        raise ValueError("offsets must divide the words among proteins, and leave none empty")
    if not len(words):
        none = np.zeros(0, np.int64)
        nothing = dict.fromkeys(_COUNTS, 0) | dict.fromkeys(_MEASURES, math.nan) | {"is_smoothed": False}
        return Grammar(Bigrams(none, none, none, np.zeros(0), np.zeros(0)), nothing)

    word_counts, n_proteins, n_domains = np.bincount(words), len(lengths), len(words)
    n_words, n_types = len(word_counts), int(np.count_nonzero(word_counts))
    first, second, count = _count_bigrams(words, offsets, n_words)
    contexts = np.append(word_counts, n_proteins)
    is_inner = (first < n_words) & (second < n_words)
    inner_contexts = word_counts - np.bincount(words[offsets[1:] - 1], minlength=n_words)
    smoothed = simple_good_turing(count)

    h_unigram, h_bigram = _entropy(np.append(contexts, n_proteins)), _conditional_entropy(contexts, count)
    h_words, h_inner = _entropy(word_counts), _conditional_entropy(inner_contexts, count[is_inner])
    sums = shuffled_sums(word_counts, lengths, random, n_shuffles)
    shuffled = np.maximum(_x_log_x(contexts) - sums, 0) / (n_domains + n_proteins)
    h_shuffled = float(shuffled.mean()) if n_shuffles else math.nan
    values = {
        "n_architectures": n_proteins,
        "n_domains": n_domains,
        "n_word_types": n_types,
        "n_bigram_types": len(count),
        "multidomain_share": int(np.count_nonzero(lengths > 1)) / n_proteins,
        "unseen_share": 1 - len(count) / ((n_types + 1) ** 2 - 1),  # an end cannot follow a start
        "h_unigram": h_unigram,
        "h_bigram": h_bigram,
        "gain": h_unigram - h_bigram,
        "h_shuffled": h_shuffled,
        "h_shuffled_se": math.sqrt(shuffled.var(ddof=1) / n_shuffles) if n_shuffles > 1 else math.nan,
        "gain_architecture": h_unigram - h_shuffled,
        "gain_combination": h_shuffled - h_bigram,
        "h_unigram_no_markers": h_words,
        "h_bigram_no_markers": h_inner,
        "gain_no_markers": h_words - h_inner,
        "p0": smoothed.p0,
        "good_turing_slope": smoothed.slope,
        "is_smoothed": smoothed.is_smoothed,
        "word_slope": rank_slope(word_counts),
        "bigram_slope": rank_slope(count[is_inner]),
    }
    return Grammar(Bigrams(first, second, count, count / contexts[first], smoothed.probabilities), values)


def _count_bigrams(words: Ints, offsets: Ints, n_words: int) -> tuple[Ints, Ints, Ints]:
    width, following = n_words + 2, np.roll(words, -1).astype(np.int64)
    following[offsets[1:] - 1] = n_words + 1
    firsts = np.append(words, np.full(len(offsets) - 1, n_words, np.int64))
    pairs, count = np.unique(firsts * width + np.append(following, words[offsets[:-1]]), return_counts=True)
    return pairs // width, pairs % width, count


def _x_log_x(counts: Ints) -> float:
    repeated = counts[counts > 1]
    return float((repeated * np.log2(repeated)).sum())


def _entropy(counts: Ints) -> float:
    return _conditional_entropy(counts.sum(keepdims=True), counts)


def _conditional_entropy(contexts: Ints, pairs: Ints) -> float:
    """From the counts of the pairs, and their totals by first word."""
    return max(_x_log_x(contexts) - _x_log_x(pairs), 0) / int(pairs.sum()) if len(pairs) else math.nan
