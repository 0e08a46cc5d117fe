"""The effective number of codons in its three forms. Low means biased; NaN means undefined."""

import numpy as np

from regnum.kernels.arrays import Counts, Floats, Floats2, Ints, ratio
from regnum.kernels.codon.genetic_code import CODON_BASES, Families
from regnum.kernels.codon.tally import Tally
from regnum.kernels.jit import kernel

WRIGHT_CAP = 61.0  # under every code, as in codonW


def nc(tally: Tally) -> tuple[Floats, Floats]:
    """Wright's (1990) Nc, and its variant that imputes.

    Wright's Nc is undefined when no family of some size is usable; the variant takes the codons of that size
    to be used evenly. Under a code with a family that is alone in its size (three aside, for which Wright has a
    rule), one rare amino acid would decide whether Nc exists, so there both are the variant.
    """
    families = tally.code.families
    sums, weights = _by_size(tally, families)
    _sum_homozygosity(tally.counts, tally.family_totals, families.codons, families.offsets, sums, weights)
    means = _means(families, sums, weights)
    imputed = _combine(tally, families, means, impute=True, wright=True)
    if any(np.count_nonzero(families.sizes == size) == 1 for size in means if size != 3):
        return imputed, imputed
    return _combine(tally, families, means, impute=False, wright=True), imputed


def nc_prime(tally: Tally, background: Floats | None = None) -> Floats:
    """Novembre's (2002) Nc', against `background` shares of T, C, A, G, or else each gene's own bases."""
    families = tally.code.families
    if background is None:
        bases = tally.base_counts.sum(axis=0) + 1.0
    else:
        bases = np.repeat(np.asarray(background, np.float64).reshape(4, 1), tally.n_genes, axis=1)
    sums, weights = _by_size(tally, families)
    _sum_deviation(
        tally.counts, tally.family_totals, families.codons, families.offsets, bases, 1 / bases, sums, weights
    )
    return _combine(tally, families, _means(families, sums, weights), impute=True, wright=True)


def nc_dagger(tally: Tally) -> Floats:
    """The Nc of Sun, Yang & Xia (2013): pseudocounts, weighted means, and six-codon families split in two."""
    boxes = tally.code.boxes
    sums, weights = _by_size(tally, boxes)
    _sum_smoothed_homozygosity(tally.counts, tally.totals(boxes), boxes.codons, boxes.offsets, sums, weights)
    return _combine(tally, boxes, _means(boxes, sums, weights), impute=True, wright=False)


def _by_size(tally: Tally, families: Families) -> tuple[Floats2, Floats2]:
    """Two zeroed accumulators, with a row per family size and a column per gene."""
    sums, weights = np.zeros((2, families.sizes.max() + 1, tally.n_genes))
    return sums, weights


def _means(families: Families, sums: Floats2, weights: Floats2) -> dict[int, Floats]:
    """The mean homozygosity of the usable families of each size; NaN where a gene has none."""
    return {size: ratio(sums[size], weights[size]) for size in set(families.sizes.tolist()) - {1}}


def _combine(tally: Tally, families: Families, means: dict[int, Floats], *, impute: bool, wright: bool) -> Floats:
    """`impute` takes a missing size to be used evenly; `wright` sets a lone three-codon family between 2 and 4."""
    n_families = np.bincount(families.sizes)
    known = {size: np.where(np.isnan(mean), 1 / size, mean) if impute else mean for size, mean in means.items()}
    if wright and n_families[3] == 1:
        known[3] = np.where(np.isnan(means[3]), (known[2] + known[4]) / 2, means[3])
    total = np.where(tally.n_codons > 0, n_families[1], np.nan)
    for size in sorted(known):
        total += n_families[size] / known[size]
    return np.minimum(total, len(families.codons) if impute else WRIGHT_CAP)


@kernel
def _sum_homozygosity(
    counts: Counts, totals: Counts, codons: Ints, offsets: Ints, sums: Floats2, weights: Floats2
) -> None:
    n_genes = counts.shape[1]
    for family in range(len(totals)):
        size = offsets[family + 1] - offsets[family]
        like_pairs = np.zeros(n_genes)
        for member in range(offsets[family], offsets[family + 1]):
            codon = codons[member]
            for gene in range(n_genes):
                like_pairs[gene] += counts[codon, gene] * (counts[codon, gene] - 1.0)
        for gene in range(n_genes):
            n = float(totals[family, gene])
            sums[size, gene] += like_pairs[gene] / max(n * (n - 1), 1.0)
            weights[size, gene] += like_pairs[gene] > 0


@kernel
def _sum_deviation(
    counts: Counts,
    totals: Counts,
    codons: Ints,
    offsets: Ints,
    bases: Floats2,
    inverses: Floats2,
    sums: Floats2,
    weights: Floats2,
) -> None:
    n_genes = counts.shape[1]
    for family in range(len(totals)):
        size = offsets[family + 1] - offsets[family]
        expected, squares = np.zeros(n_genes), np.zeros(n_genes)
        for member in range(offsets[family], offsets[family + 1]):
            codon = codons[member]
            one, two, three = CODON_BASES[codon, 0], CODON_BASES[codon, 1], CODON_BASES[codon, 2]
            for gene in range(n_genes):
                x = float(counts[codon, gene])
                expected[gene] += bases[one, gene] * bases[two, gene] * bases[three, gene]
                squares[gene] += x * x * inverses[one, gene] * inverses[two, gene] * inverses[three, gene]
        for gene in range(n_genes):
            # With chi-square = expected * squares / n - n, this is (chi-square + n - size) / (size (n - 1)).
            n = float(totals[family, gene])
            homozygosity = (expected[gene] * squares[gene] - size * n) / (size * n * (n - 1))
            usable = (n > 1) & (homozygosity > 1e-6)
            sums[size, gene] += homozygosity if usable else 0.0
            weights[size, gene] += usable


@kernel
def _sum_smoothed_homozygosity(
    counts: Counts, totals: Counts, codons: Ints, offsets: Ints, sums: Floats2, weights: Floats2
) -> None:
    n_genes = counts.shape[1]
    for family in range(len(totals)):
        size = offsets[family + 1] - offsets[family]
        squares = np.zeros(n_genes)
        for member in range(offsets[family], offsets[family + 1]):
            codon = codons[member]
            for gene in range(n_genes):
                squares[gene] += (counts[codon, gene] + 1.0) * (counts[codon, gene] + 1.0)
        for gene in range(n_genes):
            n = float(totals[family, gene])
            sums[size, gene] += n * squares[gene] / ((n + size) * (n + size))
            weights[size, gene] += n
