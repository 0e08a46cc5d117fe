"""Sums over each gene's codons that several metrics share. Each is computed once, when first asked for."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regnum.kernels.arrays import Counts, Floats, Floats2, Ints, Mask
from regnum.kernels.codon.counting import sum_over_genes
from regnum.kernels.codon.genetic_code import CODON_BASES, Families, GeneticCode
from regnum.kernels.jit import helper, kernel

_BY_BASE = Families.of((CODON_BASES.T[:, None, :] == np.arange(4)[:, None]).reshape(12, 64))
_X_LOG_X = np.array([0.0] + [x * math.log(x) for x in range(1, 2048)])


@dataclass(frozen=True)
class Tally:
    """Sense-codon counts, shape (64, n_genes), under one genetic code. Stop rows hold zeros."""

    counts: Counts
    code: GeneticCode

    def __post_init__(self) -> None:
        if self.counts.ndim != 2 or len(self.counts) != 64:
            raise ValueError("counts need a row per codon and a column per gene")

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
    def codon_totals(self) -> Ints:
        return sum_over_genes(self.counts)

    @cached_property
    def n_codons(self) -> Floats:
        total: Floats = self.base_counts[0].sum(axis=0)
        return total

    @cached_property
    def base_totals(self) -> Counts:
        """Shape (12, n_genes): T, C, A and G at the first position, then at the second and the third."""
        return self.totals(_BY_BASE)

    @cached_property
    def base_counts(self) -> Floats2:
        """The same as floats, of shape (3 positions, 4 bases, n_genes)."""
        return self.base_totals.astype(np.float64).reshape(3, 4, self.n_genes)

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
        freedom = np.zeros(self.n_genes, np.int64)
        _sum_freedom(self.family_totals, self.code.families.sizes, freedom)
        return freedom


def sum_x_log_x(values: Counts) -> Floats:
    """Over the rows, of whole numbers, with 0 ln 0 = 0."""
    total = np.zeros(values.shape[1])
    _subtract_x_log_x(values, np.arange(len(values)), _X_LOG_X, total)
    return -total


@kernel
def _subtract_x_log_x(values: Counts, rows: Ints, table: Floats, out: Floats) -> None:
    _subtract_rows(values, rows, table, out)


@helper
def _subtract_rows(values: Counts, rows: Ints, table: Floats, out: Floats) -> None:
    for row in rows:
        for gene in range(values.shape[1]):
            x = np.uint32(values[row, gene])
            out[gene] -= table[x] if x < len(table) else x * math.log(x)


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
        _subtract_rows(counts, codons[offsets[family] : offsets[family + 1]], table, out[family])


@kernel
def _sum_freedom(totals: Counts, sizes: Ints, out: Ints) -> None:
    for family in range(len(totals)):
        for gene in range(totals.shape[1]):
            out[gene] += (sizes[family] - 1) * (totals[family, gene] > 0)
