"""hCUB: a gene's codon entropy of order one half, against what a gene of its length, protein and GC content would have.

iCUB divides by the entropy of the null model itself, which a short sample never reaches, so short genes look biased.
Here the divisor is the mean over samples from that model, each family as often as the gene holds it.
"""

import functools
import math

import numpy as np

from regnum.kernels.arrays import Counts, Floats, Floats2, Floats3, Ints, ratio
from regnum.kernels.codon.genetic_code import CODON_N_GC, GeneticCode
from regnum.kernels.codon.icub import BETA_LIMIT
from regnum.kernels.codon.tally import Tally
from regnum.kernels.jit import helper, kernel

_STEPS_PER_UNIT = 32  # of beta, between which the expectation is interpolated; that moves hCUB by under 0.01
_TABULATED_COUNTS = 256


def hcub(tally: Tally, odds: Floats) -> Floats:
    """20 for one codon per amino acid, and around 61 for no bias at any length. `odds` is iCUB's exp(-beta).

    A family of n codons, x of each kind, has the entropy sum(sqrt(x)) - sqrt(n).
    """
    families, (shapes, shape_of, memo) = tally.code.families, _expectations(tally.code)
    if odds.shape != (tally.n_genes,):
        raise ValueError("each gene needs its odds")
    place = (np.clip(np.nan_to_num(np.log(odds)), -BETA_LIMIT, BETA_LIMIT) + BETA_LIMIT) * _STEPS_PER_UNIT
    observed, expected = np.zeros((2, tally.n_genes))
    _sum_observed(tally.counts, tally.family_totals, families.codons, observed)
    _sum_expected(tally.family_totals, shapes, shape_of, place, memo, expected)
    return 20 + 41 * ratio(np.maximum(observed, 0), expected * (expected >= 1e-3))


@functools.cache
def _expectations(code: GeneticCode) -> tuple[Floats2, Ints, Floats3]:
    """The distinct shapes of family (its codons by number of G and C), each family's, and a table to fill on demand."""
    n_gc = (CODON_N_GC[family] for family in code.families.members)
    terms = [np.bincount(each - each.min(), minlength=4) for each in n_gc]
    shapes, shape_of = np.unique(np.array(terms, np.float64), axis=0, return_inverse=True)
    return shapes, shape_of, np.zeros((len(shapes), _TABULATED_COUNTS, int(2 * BETA_LIMIT * _STEPS_PER_UNIT) + 2))


@kernel
def _sum_observed(counts: Counts, totals: Counts, codons: Ints, out: Floats) -> None:
    for codon in codons:
        for gene in range(len(out)):
            out[gene] += math.sqrt(counts[codon, gene])
    for family in range(len(totals)):
        for gene in range(len(out)):
            out[gene] -= math.sqrt(totals[family, gene])


@kernel
def _sum_expected(totals: Counts, shapes: Floats2, shape_of: Ints, place: Floats, memo: Floats3, out: Floats) -> None:
    for family in range(len(totals)):
        shape = shape_of[family]
        if shapes[shape].sum() == 1:
            continue
        for gene in range(len(out)):
            n, step = totals[family, gene], int(place[gene])
            if n < 2:
                continue
            if n >= memo.shape[1]:
                out[gene] += _expected_entropy(shapes[shape], n, place[gene])
                continue
            for each in (step, step + 1):
                if memo[shape, n, each] == 0:
                    memo[shape, n, each] = _expected_entropy(shapes[shape], n, float(each))
            below = memo[shape, n, step]
            out[gene] += below + (place[gene] - step) * (memo[shape, n, step + 1] - below)


@helper
def _expected_entropy(terms: Floats, n: int, place: float) -> float:
    t = math.exp(place / _STEPS_PER_UNIT - BETA_LIMIT)
    chance, total = 1 / (terms[0] + t * (terms[1] + t * (terms[2] + t * terms[3]))), 0.0
    for n_codons in terms:
        if n_codons:
            total += n_codons * _mean_root(n, min(chance, 1 - 1e-15))
        chance *= t
    return total - math.sqrt(n)


@helper
def _mean_root(n: int, chance: float) -> float:
    """Of a binomial count, summed outward from its mode while the terms matter."""
    mode, odds = min(int((n + 1) * chance), n), chance / (1 - chance)
    mass, total = 1.0, math.sqrt(mode)
    weight, x = 1.0, mode
    while x < n and weight > 1e-12:
        weight, x = weight * (odds * (n - x) / (x + 1)), x + 1  # no step waits for a division
        mass, total = mass + weight, total + weight * math.sqrt(x)
    weight, x = 1.0, mode
    while x > 0 and weight > 1e-12:
        weight, x = weight * (x / (odds * (n - x + 1))), x - 1
        mass, total = mass + weight, total + weight * math.sqrt(x)
    return total / mass
