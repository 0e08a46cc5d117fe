"""iCUB (Liu et al. 2018): a gene's codon entropy against the most that its protein and GC content allow."""

import functools
import math

import numpy as np

from regnum.kernels.arrays import Floats, Floats2
from regnum.kernels.codon.genetic_code import CODON_N_GC, GeneticCode
from regnum.kernels.codon.tally import Tally
from regnum.kernels.jit import kernel

BETA_LIMIT = 20.0


def icub(tally: Tally) -> tuple[Floats, Floats]:
    """From 20 (one codon per amino acid) to 61 (no bias beyond GC content), or NaN; and each gene's exp(-beta).

    The null model gives a codon with E bases of G or C the weight exp(-beta E) within its family, with beta
    set to match the gene's GC content.
    """
    shapes, weights = _null_model(tally.code)
    sums = tally.weighted(*weights)
    n_codons, extra_gc, log_scale = sums[:-2], sums[-2], sums[-1]

    odds = np.ones(tally.n_genes)  # exp(-beta)
    matched_gc = np.empty(tally.n_genes)
    _match_gc(shapes, n_codons, extra_gc, odds, matched_gc)

    null_entropy = log_scale - np.log(odds) * matched_gc
    for shape, n in zip(shapes, n_codons, strict=True):
        null_entropy += n * np.log(shape[0] + odds * (shape[1] + odds * (shape[2] + odds * shape[3])))
    share = tally.entropy / np.where(null_entropy >= 1e-6, null_entropy, np.nan)
    return 20 + 41 * np.clip(share, 0.0, 1.0), odds


@functools.cache
def _null_model(code: GeneticCode) -> tuple[Floats2, Floats2]:
    """The distinct shapes of the families' partition functions, and codon weights that sum a gene up for them.

    A family's partition function is a cubic in exp(-beta). Taken from its lowest term on and scaled to start
    at 1, the standard code has three different ones, so a gene needs three terms instead of eighteen.
    """
    members: dict[tuple[float, ...], Floats] = {}
    extra_gc, log_scale = np.zeros((2, 64))
    for family in code.families.members:
        extra_gc[family] = above_least = CODON_N_GC[family] - CODON_N_GC[family].min()
        terms = np.bincount(above_least, minlength=4)
        log_scale[family] = math.log(terms[0])
        if above_least.any():
            members.setdefault(tuple(terms / terms[0]), np.zeros(64))[family] = 1
    return np.array(list(members)), np.array([*members.values(), extra_gc, log_scale])


@kernel
def _match_gc(shapes: Floats2, n_codons: Floats2, wanted: Floats, odds: Floats, matched: Floats) -> None:
    """Newton's method on ln(odds), for a block of genes in step so that it runs in vector lanes."""
    lowest, highest = math.exp(-BETA_LIMIT), math.exp(BETA_LIMIT)
    slope = np.empty(len(odds))
    for start in range(0, len(odds), 32):
        block = range(np.uint64(start), np.uint64(min(start + 32, len(odds))))
        for iteration in range(200):
            for gene in block:
                matched[gene] = slope[gene] = 0.0
            for shape in range(len(shapes)):
                one, two, three = shapes[shape, 1], shapes[shape, 2], shapes[shape, 3]
                for gene in block:
                    t = odds[gene]
                    inverse = 1 / (1 + t * (one + t * (two + t * three)))
                    mean = t * (one + t * (2 * two + t * 3 * three)) * inverse
                    square = t * (one + t * (4 * two + t * 9 * three)) * inverse
                    matched[gene] += n_codons[shape, gene] * mean
                    slope[gene] += n_codons[shape, gene] * (square - mean * mean)
            # Steps are capped, ever more tightly, so that they cannot swing to and fro over the root.
            cap = 4 / (4 + max(iteration - 24, 0))
            n_moved = 0
            for gene in block:
                step = min(max((wanted[gene] - matched[gene]) / max(slope[gene], 1e-300), -cap), cap)
                # (2 + step) / (2 - step) is exp(step) to second order, which leaves the root where it is.
                stepped = min(max(odds[gene] * (2 + step) / (2 - step), lowest), highest)
                moves = abs(stepped - odds[gene]) > 1e-11 * odds[gene]
                odds[gene] = stepped if moves else odds[gene]
                n_moved += moves
            if n_moved == 0:
                break
