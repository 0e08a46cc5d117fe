"""How well each genome's smoothed bigram model predicts the bigrams of each other, and distances from that.

With W words that can follow a word, and q a bigram's probability over that of an unseen one (so 1 if unseen),

    -log P(b|a) = log W - log q(ab) + log(1 + sum over b' of (q(ab') - 1) / W)

The last two terms are 0 for what a genome lacks, so each is a product of sparse matrices for all pairs.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from regnum.kernels.arrays import Floats, Floats2, Ints, Mask
from regnum.kernels.jit import kernel

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

FORMS = ("ratio", "complement", "difference")

_DENSE_SHARE = 0.02  # of all pairs of genomes: a column that more of them share is faster through BLAS, zeros and all
_DENSE_COLUMNS = 1024  # at a time
_ROUNDING = 1e-11  # equal genomes must be at no distance, in whichever order their sums were taken


@dataclass(frozen=True)
class Languages:
    """Matrices with a row per genome, in pairs: one with a column per bigram, and one with a column per first word."""

    frequencies: "tuple[csr_array, csr_array]"
    savings: "tuple[csr_array, csr_array]"  # in bits, against a model that knows nothing
    ignorance: float  # log W

    @classmethod
    def of(cls, counts: "csr_array", smoothed: "csr_array", first: Ints, vocabulary: int) -> Self:
        """`smoothed` has the entries of `counts`. `first` numbers each column's first word.

        `vocabulary` is how many words there can be, without the markers.
        """
        from scipy.sparse import csr_array

        n_seen, width = np.diff(counts.indptr).astype(np.int64), vocabulary + 1
        if not np.array_equal(counts.indptr, smoothed.indptr) or not n_seen.all():
            raise ValueError("each genome needs bigrams, and each of those a count and a probability")
        if len(np.unique(first)) > width or n_seen.max() >= width**2:
            raise ValueError("the vocabulary must hold the words of all genomes")

        def like_counts(values: Floats) -> "csr_array":
            return csr_array((values, counts.indices, counts.indptr), shape=counts.shape)

        places = np.arange(len(first) + 1, dtype=counts.indices.dtype)
        by_first = csr_array((np.ones(len(first)), first.astype(places.dtype), places))
        frequencies = like_counts(counts.data / np.repeat(counts.sum(axis=1), n_seen))
        odds = smoothed.data * np.repeat((width**2 - n_seen) / (1 - smoothed.sum(axis=1)), n_seen)
        norms = like_counts((odds - 1) / width) @ by_first
        norms.data = np.log1p(norms.data) / -math.log(2)
        return cls((frequencies, frequencies @ by_first), (like_counts(np.log2(odds)), norms), math.log2(width))

    def self_entropies(self) -> Floats:
        saved = (one.multiply(other).sum(axis=1) for one, other in zip(self.frequencies, self.savings, strict=True))
        return self.ignorance - np.asarray(sum(saved), np.float64)


def cross_entropies(targets: Languages, sources: Languages) -> Floats2:
    """In bits per bigram: a row for each target's counts, and a column for each source's model."""
    saved = np.zeros((targets.frequencies[0].shape[0], sources.savings[0].shape[0]))
    for frequencies, savings in zip(targets.frequencies, sources.savings, strict=True):
        _add_product(frequencies, savings.tocsc(), saved)
    return np.subtract(targets.ignorance, saved, out=saved)


def _add_product(frequencies: "csr_array", savings: "csc_array", saved: Floats2) -> None:
    if frequencies.shape[1] != savings.shape[1]:
        raise ValueError("targets and sources must have the same columns")
    n_pairs = np.bincount(frequencies.indices, minlength=frequencies.shape[1]) * np.diff(savings.indptr)
    is_dense = n_pairs > _DENSE_SHARE * saved.size
    dense = np.flatnonzero(is_dense)
    common = frequencies[:, dense].tocsc()
    for start in range(0, len(dense), _DENSE_COLUMNS):
        some = slice(start, start + _DENSE_COLUMNS)
        saved += common[:, some].toarray() @ savings[:, dense[some]].toarray().T
    rows, columns = ((each.indptr.astype(np.int64), each.indices.astype(np.int64)) for each in (frequencies, savings))
    _add_rare(*rows, frequencies.data, *columns, savings.data, is_dense, saved)


@kernel
def _add_rare(
    row_starts: Ints,
    columns: Ints,
    frequencies: Floats,
    column_starts: Ints,
    sources: Ints,
    savings: Floats,
    is_done: Mask,
    saved: Floats2,
) -> None:
    for target in range(len(saved)):
        row = saved[target]
        for entry in range(row_starts[target], row_starts[target + 1]):
            column, frequency = columns[entry], frequencies[entry]
            if not is_done[column]:
                for other in range(np.uint64(column_starts[column]), np.uint64(column_starts[column + 1])):
                    row[np.uint64(sources[other])] += frequency * savings[other]


def excess(cross: Floats2, own: Floats, form: str) -> Floats2:
    """How much worse the sources predict each target than its own model does, whose cross-entropy is `own`."""
    if form not in FORMS:
        raise ValueError(f"the form must be one of {', '.join(FORMS)}")
    units: dict[str, Floats2 | float] = {"ratio": own[:, None], "complement": cross, "difference": 1.0}
    return (cross - own[:, None]) / units[form]


def symmetric_distances(there: Floats2, back: Floats2) -> tuple[Floats2, int]:
    """The mean excess of both directions, or 0 where that is negative; and how many are."""
    distances = (there + back.T) / 2
    n_negative = int(np.count_nonzero(distances < -_ROUNDING))
    distances[distances < _ROUNDING] = 0
    return distances, n_negative
