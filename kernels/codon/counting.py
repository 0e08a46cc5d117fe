"""Count the codons of each gene.

Count matrices have a row per codon and a column per gene, shape (64, n_genes). Every metric then runs along
rows, many genes to a vector instruction, and a row is a Parquet column as it stands.
"""

from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import ByteBuffer, Bytes, Counts, Ints, Ints2, Mask
from regnum.kernels.codon.genetic_code import GeneticCode
from regnum.kernels.jit import helper, kernel
from regnum.kernels.text.spans import Spans

NO_CODON = 64  # a triplet with a letter other than A, C, G, T or U, or none at all


@dataclass(frozen=True)
class Triplets:
    """The in-frame triplets of each gene, before a genetic code gives them meaning."""

    counts: Counts
    first: Ints
    last: Ints
    n_ambiguous: Ints

    def __getitem__(self, keep: Mask) -> Triplets:
        if keep.all():
            return self
        counts = self.counts.compress(keep, axis=1)
        return Triplets(counts, self.first[keep], self.last[keep], self.n_ambiguous[keep])

    def n_inner(self, codons: Ints) -> Ints:
        """How often these codons occur before each gene's last triplet."""
        total: Ints = self.counts[codons].sum(axis=0, dtype=np.int64)
        for codon in codons:
            total -= self.last == codon
        return total

    def sense_counts(self, code: GeneticCode) -> Counts:
        """The counts with every stop taken out."""
        counts = self.counts.copy()
        counts[~code.is_sense] = 0
        for codon in np.flatnonzero(code.is_sense & code.is_stop):
            counts[codon] -= self.last == codon
        return counts


def count_triplets(sequences: Spans) -> Triplets:
    """Count from each sequence's first base. Case is ignored, U is T, and 1-2 trailing bases are left over."""
    n_genes = len(sequences)
    counts = np.empty((64, n_genes), np.int32)
    first, last, n_ambiguous = notes = np.empty((3, n_genes), np.int64)
    _count(sequences.data, sequences.starts, sequences.ends, counts, notes)
    return Triplets(counts, first, last, n_ambiguous)


def without_first(counts: Counts, first: Ints) -> Counts:
    """The counts less each gene's first codon, where that was counted."""
    rest = counts.copy()
    genes = np.flatnonzero(first < NO_CODON)
    rest[first[genes], genes] = np.maximum(rest[first[genes], genes] - 1, 0)
    return rest


def sum_over_genes(counts: Counts) -> Ints:
    totals = np.empty(len(counts), np.int64)
    _sum_rows(counts, totals)
    return totals


@kernel
def _sum_rows(counts: Counts, totals: Ints) -> None:
    for codon in range(len(counts)):
        total = 0
        for gene in range(counts.shape[1]):
            total += counts[codon, gene]
        totals[codon] = total


_CHUNK = 2048  # codons coded at a time: they stay in the first-level cache until they are tallied


@helper
def _base(letter: int) -> int:
    """T or U, C, A, G as 0..3, else 64. Comparisons vectorise where a look-up table would not."""
    upper = np.uint8(letter & 0xDF)
    base = np.uint8(0 if np.uint8(upper & 0xFE) == ord("T") else 64)
    base = np.uint8(1 if upper == ord("C") else base)
    base = np.uint8(2 if upper == ord("A") else base)
    return np.uint8(3 if upper == ord("G") else base)  # type: ignore[return-value]


@helper
def code_triplets(letters: Bytes, n_codons: int, codons: ByteBuffer) -> None:
    for i in range(n_codons):
        first, second, third = _base(letters[3 * i]), _base(letters[3 * i + 1]), _base(letters[3 * i + 2])
        codon = np.uint8(16 * first + 4 * second + third)
        codons[i] = NO_CODON if (first | second | third) & 64 else codon


@kernel
def _count(letters: Bytes, starts: Ints, ends: Ints, counts: Counts, notes: Ints2) -> None:
    codons = np.empty(_CHUNK, np.uint8)
    tally = np.empty(NO_CODON + 1, np.int32)
    for gene in range(len(starts)):
        for codon in range(len(tally)):
            tally[codon] = 0
        first = last = NO_CODON
        for at in range(starts[gene], ends[gene] - 2, 3 * _CHUNK):
            n_codons = min(_CHUNK, (ends[gene] - at) // 3)
            # Coding on into the next gene, up to a whole number of vectors, spares the slow scalar tail.
            code_triplets(letters[at:], min((n_codons + 63) & -64, (len(letters) - at) // 3), codons)
            for i in range(n_codons):
                tally[codons[i]] += 1
            first = codons[0] if at == starts[gene] else first
            last = codons[n_codons - 1]
        for codon in range(64):
            counts[codon, gene] = tally[codon]
        notes[0, gene], notes[1, gene], notes[2, gene] = first, last, tally[NO_CODON]
