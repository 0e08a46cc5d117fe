"""Observed codon count (OCC) tables of the nine two-codon amino acids (Deng et al. 2020).

``occ[a, L - MIN_LENGTH, k]`` is the number of genes that hold amino acid ``a`` L times, k of them as its
first codon. One (a, L) is a *cell*.
"""

import functools
import math

import numpy as np

from regnum.kernels.arrays import Counts, Counts3, Floats, Floats3, Ints2, Mask, ratio
from regnum.kernels.codon.genetic_code import CODON_INDEX, GeneticCode
from regnum.kernels.jit import kernel

PAIRS = {
    "E": ("GAA", "GAG"),
    "H": ("CAT", "CAC"),
    "Q": ("CAA", "CAG"),
    "F": ("TTT", "TTC"),
    "Y": ("TAT", "TAC"),
    "C": ("TGT", "TGC"),
    "N": ("AAT", "AAC"),
    "K": ("AAA", "AAG"),
    "D": ("GAT", "GAC"),
}
AMINO_ACIDS = tuple(PAIRS)
PAIR_CODONS = np.array([[CODON_INDEX[codon] for codon in pair] for pair in PAIRS.values()])

MIN_LENGTH, MAX_LENGTH = 5, 15
LENGTHS = np.arange(MIN_LENGTH, MAX_LENGTH + 1)
KS = np.arange(MAX_LENGTH + 1)
OCC_SHAPE = (len(PAIRS), len(LENGTHS), len(KS))
CHOOSE = np.array([[math.comb(length, k) for k in KS] for length in LENGTHS], dtype=np.float64)


@functools.cache
def usable_pairs(code: GeneticCode) -> Mask:
    """Which of the nine amino acids have exactly their pair of codons under this code."""
    families = ({c for c, meaning in enumerate(code.amino_acids) if meaning == aa} for aa in PAIRS)
    return np.array([family == set(pair) for family, pair in zip(families, PAIR_CODONS.tolist(), strict=True)])


def tabulate(counts: Counts, code: GeneticCode) -> Counts3:
    """The OCC table of some genes. An amino acid that the code makes unusable has only zeros."""
    if len(counts) != 64:
        raise ValueError("counts need a row per codon")
    occ = np.zeros(OCC_SHAPE, np.int32)
    _tabulate(counts, PAIR_CODONS, occ)
    occ[~usable_pairs(code)] = 0
    return occ


def first_codon_shares(counts: Counts) -> Floats:
    """Each amino acid's share of its first codon over all genes; NaN if it never occurs."""
    totals = counts[PAIR_CODONS].sum(axis=2, dtype=np.int64)
    return ratio(totals[:, 0], totals.sum(axis=1))


def binomial_table(shares: Floats) -> Floats3:
    """Binomial(k; L, share) for every cell: the beanbag model."""
    q = np.nan_to_num(shares)[:, None]
    first, second = q**KS, (1 - q) ** KS
    table: Floats3 = CHOOSE * first[:, None, :] * second[:, np.maximum(LENGTHS[:, None] - KS, 0)]
    return table


def beanbag_control(occ: Counts3, shares: Floats, random: np.random.Generator) -> Counts3:
    """The table of the same proteins with each codon redrawn from the genome's shares."""
    # numpy gives the last bin whatever rounding leaves over, so k = 0, which every cell has, goes last.
    redrawn = random.multinomial(occ.sum(axis=2), binomial_table(shares)[..., ::-1])
    return np.ascontiguousarray(redrawn[..., ::-1], dtype=np.int32)


def pearson_chi_square(occ: Counts3) -> tuple[Floats, Floats]:
    """Per amino acid, how far genes stray from one shared coin, and the degrees of freedom.

    Both are 0 where only one of the codons occurs.
    """
    lengths = LENGTHS[:, None]
    q = ratio((occ * KS).sum(axis=(1, 2)), (occ * lengths).sum(axis=(1, 2)))
    varies = (q > 0) & (q < 1)
    q = np.where(varies, q, 0.5)[:, None, None]
    chi_square = (occ * (KS - lengths * q) ** 2 / (lengths * q * (1 - q))).sum(axis=(1, 2))
    return chi_square * varies, (occ.sum(axis=(1, 2)) - 1.0) * varies


@kernel
def _tabulate(counts: Counts, pairs: Ints2, occ: Counts3) -> None:
    # Genes outside the lengths fall into one spare bin, which saves a branch that could not be predicted.
    spare = len(LENGTHS) * len(KS)
    for aa in range(len(pairs)):
        bins = np.zeros(spare + 1, np.int32)
        first, second = counts[pairs[aa, 0]], counts[pairs[aa, 1]]
        for gene in range(counts.shape[1]):
            cell = first[gene] + second[gene] - MIN_LENGTH
            bins[min(np.uint64(cell * len(KS) + first[gene]), np.uint64(spare))] += 1
        for cell in range(len(LENGTHS)):
            for k in range(len(KS)):
                occ[aa, cell, k] = bins[cell * len(KS) + k]
