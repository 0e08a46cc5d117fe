"""Sums over each gene's codons that several metrics share. Each is computed once, when first asked for."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regnum.kernels.arrays import Counts, Floats, Floats2, Ints, Mask
from regnum.kernels.codon.genetic_code import CODON_BASES, Families, GeneticCode
from regnum.kernels.jit import kernel

_HAS_BASE = (CODON_BASES.T[:, None, :] == np.arange(4)[:, None]).reshape(12, 64).astype(np.float64)
_X_LOG_X = np.array([0.0] + [x * math.log(x) for x in range(1, 2048)])


@dataclass(frozen=True)
class Tally:
    """Sense-codon counts, shape (64, n_genes), under one genetic code. Stop rows hold zeros."""

    counts: Counts
    code: GeneticCode

    def __post_init__(self) -> None:
        if self.counts.ndim != 2 or len(self.counts) != 64:
            raise ValueError("counts need a row per codon and a column per gene")
        if self.counts.size and self.counts.min() < 0:
            raise ValueError("counts cannot be negative")

    @property
    def n_genes(self) -> int:
        return int(self.counts.shape[1])

    def weighted(self, *weights: Floats | Mask) -> Floats2:
        """For each vector of 64 weights, the sum of weight x count in every gene."""
        sums = np.empty((len(weights), self.n_genes))
        _weighted_sums(self.counts, np.array(weights, np.float64).reshape(len(weights), 64), sums)
        return sums

    @cached_property
    def family_totals(self) -> Counts:
        """Shape (n_families, n_genes)."""
        return self.totals(self.code.families)

    def totals(self, families: Families) -> Counts:
        totals = np.zeros((len(families.sizes), self.n_genes), np.int32)
        _family_totals(self.counts, families.codons, families.offsets, totals)
        return totals

    @cached_property
    def n_codons(self) -> Floats:
        total: Floats = self.base_counts[0].sum(axis=0)
        return total

    @cached_property
    def base_counts(self) -> Floats2:
        """Shape (3 positions, 4 bases, n_genes)."""
        return self.weighted(*_HAS_BASE).reshape(3, 4, self.n_genes)

    @cached_property
    def entropies(self) -> Floats2:
        """n_a H_a: a family's codons times the entropy of their shares. Shape (n_families, n_genes)."""
        families = self.code.families
        entropies = np.empty((len(families.sizes), self.n_genes))
        _entropies(self.counts, self.family_totals, families.codons, families.offsets, _X_LOG_X, entropies)
        return entropies

    @cached_property
    def entropy(self) -> Floats:
        """The sum of `entropies` over the families."""
        total: Floats = self.entropies.sum(axis=0)
        return total

    @cached_property
    def freedom(self) -> Ints:
        """The synonyms less one, summed over the families that a gene uses."""
        spare = (self.code.families.sizes - 1).astype(np.uint8)
        total: Ints = ((self.family_totals > 0) * spare[:, None]).sum(axis=0, dtype=np.uint8).astype(np.int64)
        return total


def x_log_x(values: Floats2) -> Floats2:
    """x ln x of whole numbers, with 0 ln 0 = 0."""
    result = np.maximum(values, 1.0)
    np.log(result, out=result)
    result *= values
    return result


@kernel
def _weighted_sums(counts: Counts, weights: Floats2, sums: Floats2) -> None:
    for row in range(len(weights)):
        for gene in range(counts.shape[1]):
            sums[row, gene] = 0.0
        for codon in range(64):
            weight = weights[row, codon]
            if weight != 0:
                for gene in range(counts.shape[1]):
                    sums[row, gene] += weight * counts[codon, gene]


@kernel
def _family_totals(counts: Counts, codons: Ints, offsets: Ints, totals: Counts) -> None:
    for family in range(len(totals)):
        for member in range(offsets[family], offsets[family + 1]):
            codon = codons[member]
            for gene in range(counts.shape[1]):
                totals[family, gene] += counts[codon, gene]


@kernel
def _entropies(counts: Counts, totals: Counts, codons: Ints, offsets: Ints, table: Floats, out: Floats2) -> None:
    for family in range(len(totals)):
        for gene in range(counts.shape[1]):
            n = np.uint32(totals[family, gene])
            out[family, gene] = table[n] if n < len(table) else n * math.log(n)
        for member in range(offsets[family], offsets[family + 1]):
            codon = codons[member]
            for gene in range(counts.shape[1]):
                x = np.uint32(counts[codon, gene])
                out[family, gene] -= table[x] if x < len(table) else x * math.log(x)
