"""Codon counts whose true bias is known: the generator of Liu et al. (2018).

A sequence of *level* K uses only the K codons of its own *condensed table*, which leaves each amino acid at least one.
"""

import functools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from regnum.kernels.arrays import Counts, Floats, Floats2, Floats3, Ints, Ints2, Mask2
from regnum.kernels.codon.genetic_code import CODON_N_GC, GeneticCode, genetic_code
from regnum.kernels.codon.icub import BETA_LIMIT
from regnum.kernels.jit import helper, kernel

CODE = genetic_code(1)
LEVELS = range(20, 62)
FIXED_LENGTH = 2000

_FAMILIES = CODE.families.members
AMINO_ACIDS = [CODE.amino_acids[family[0]] for family in _FAMILIES]


@dataclass(frozen=True)
class Scenario:
    """Which features of the template's genes a sequence takes. Each is drawn from a gene of its own."""

    length: bool = False
    amino_acids: bool = False
    gc: bool = False


SCENARIOS = {
    "none": Scenario(),
    "gc": Scenario(gc=True),
    "aa": Scenario(amino_acids=True),
    "length": Scenario(length=True),
    "aa_gc": Scenario(amino_acids=True, gc=True),
    "aa_length": Scenario(amino_acids=True, length=True),
    "gc_length": Scenario(gc=True, length=True),
}


@dataclass(frozen=True)
class Template:
    """The genes that lend their lengths, proteins and GC contents."""

    amino_acids: Ints2  # (n_genes, 20)
    gc: Floats

    @classmethod
    def of_counts(cls, counts: Counts, code: GeneticCode) -> Self:
        """`counts` has shape (64, n_genes). Genes without a codon are left out."""
        counts = counts[:, counts.any(axis=0)]
        meanings = np.array(list(code.amino_acids))
        amino_acids = np.stack([counts[meanings == aa].sum(axis=0, dtype=np.int64) for aa in AMINO_ACIDS], axis=1)
        return cls(amino_acids, CODON_N_GC @ counts / (3 * counts.sum(axis=0)))

    @classmethod
    def simulated(cls, n_genes: int, gc: float, random: np.random.Generator) -> Self:
        """Genes of a bacterium's lengths, whose amino acids are those of random codons with this GC content."""
        weights = (gc / (1 - gc)) ** CODON_N_GC
        usual = np.array([weights[family].sum() for family in _FAMILIES]) / weights[CODE.is_sense].sum()
        lengths = 15 + random.gamma(2.0, 150.0, n_genes).astype(np.int64)
        amino_acids = random.multinomial(lengths, random.dirichlet(200 * usual, n_genes))
        return cls(amino_acids, random.normal(gc, 0.045, n_genes))


def draw_scenario(scenario: Scenario, template: Template, level: int, n: int, random: np.random.Generator) -> Counts:
    """The codon counts of `n` sequences, shape (64, n)."""
    for_length, for_protein, for_gc = random.integers(len(template.gc), size=(3, n))
    lengths = template.amino_acids[for_length].sum(axis=1) if scenario.length else np.full(n, FIXED_LENGTH)
    allowed, gc = condensed_tables(level, n, random), template.gc[for_gc] if scenario.gc else None
    if scenario.amino_acids:
        protein = template.amino_acids[for_protein]
        shares = protein / protein.sum(axis=1, keepdims=True)
        chances = _chances(allowed, CODE.families.offsets, shares, gc) * shares.repeat(CODE.families.sizes, axis=1)
    else:
        chances = _chances(allowed, CODE.families.offsets[[0, -1]], np.ones((n, 1)), gc)
    counts = np.zeros((64, n), np.int32)
    counts[CODE.families.codons] = _multinomial(lengths, chances, random).T
    return counts


def draw_genome(template: Template, level: int, random: np.random.Generator) -> Counts:
    """Every gene of the template once, with its own amino acids and GC content. Shape (64, n_genes)."""
    protein, offsets = template.amino_acids, CODE.families.offsets
    allowed = condensed_tables(level, len(protein), random)
    chances = _chances(allowed, offsets, protein / protein.sum(axis=1, keepdims=True), template.gc)
    counts = np.zeros((64, len(protein)), np.int32)
    for number, family in enumerate(_FAMILIES):
        counts[family] = _multinomial(protein[:, number], chances[:, offsets[number] : offsets[number + 1]], random).T
    return counts


def _multinomial(totals: Ints, chances: Floats2, random: np.random.Generator) -> Ints2:
    # numpy gives the last codon whatever rounding leaves over, even a codon that is not allowed.
    counts = random.multinomial(totals, chances)
    strays = np.flatnonzero((chances[:, -1] == 0) & (counts[:, -1] > 0))
    counts[strays, chances[strays].argmax(axis=1)] += counts[strays, -1]
    counts[strays, -1] = 0
    return counts


def condensed_tables(level: int, n: int, random: np.random.Generator) -> Mask2:
    """Uniform over the valid tables. Shape (n, 61), in the order of ``CODE.families.codons``.

    Redrawing until a table is valid, as the paper does, would take 18 million draws at level 20.
    """
    if level not in LEVELS:
        raise ValueError(f"a level is a number of codons from {LEVELS[0]} to {LEVELS[-1]}")
    allowed = np.zeros((n, CODE.families.offsets[-1]), np.bool_)
    _draw_tables(level, CODE.families.offsets, _ways(), random.random((n, allowed.shape[1])), allowed)
    return allowed


@functools.cache
def _ways() -> Floats3:
    """``ways[served, i, r]``: the ways to keep r of the codons from i on, by whether i's family has one already."""
    offsets = CODE.families.offsets.tolist()
    n_codons = offsets[-1]
    ways = np.zeros((2, n_codons + 1, n_codons + 1))
    ways[:, n_codons, 0] = 1
    for codon in reversed(range(n_codons)):
        is_last = codon + 1 in offsets
        after_keeping = ways[int(not is_last), codon + 1]
        ways[:, codon, 1:] = after_keeping[:-1]
        ways[1, codon] += after_keeping
        ways[0, codon] += 0 if is_last else ways[0, codon + 1]
    return ways


@kernel
def _draw_tables(level: int, offsets: Ints, ways: Floats3, uniforms: Floats2, allowed: Mask2) -> None:
    for table in range(len(allowed)):
        left = level
        for family in range(len(offsets) - 1):
            served = 0
            for codon in range(offsets[family], offsets[family + 1]):
                keeping = ways[int(codon + 1 < offsets[family + 1]), codon + 1, left - 1] if left else 0.0
                if uniforms[table, codon] < keeping / ways[served, codon, left]:
                    allowed[table, codon] = True
                    left, served = left - 1, 1


def _chances(allowed: Mask2, offsets: Ints, shares: Floats2, gc: Floats | None) -> Floats2:
    """Each allowed codon's chance within its family: even, or the most even that gives this GC content."""
    chances = np.empty(allowed.shape)
    wanted = np.full(len(allowed), np.nan) if gc is None else 3 * gc
    _fill_chances(allowed, CODON_N_GC[CODE.families.codons], offsets, shares, wanted, chances)
    return chances


@kernel
def _fill_chances(allowed: Mask2, n_gc: Ints, offsets: Ints, shares: Floats2, wanted: Floats, out: Floats2) -> None:
    terms = np.empty((len(offsets) - 1, 4))  # of each family's partition function, a cubic in exp(-beta)
    for row in range(len(allowed)):
        terms[:] = 0.0
        for family in range(len(terms)):
            for codon in range(offsets[family], offsets[family + 1]):
                terms[family, n_gc[codon]] += allowed[row, codon]
        t = 1.0 if math.isnan(wanted[row]) else _odds_for(terms, shares[row], wanted[row])
        powers = (1.0, t, t * t, t * t * t)
        for family in range(len(terms)):
            scale = 1 / (terms[family, 0] + t * (terms[family, 1] + t * (terms[family, 2] + t * terms[family, 3])))
            for codon in range(offsets[family], offsets[family + 1]):
                out[row, codon] = min(allowed[row, codon] * powers[n_gc[codon]] * scale, 1.0)


@helper
def _odds_for(terms: Floats2, shares: Floats, wanted: float) -> float:
    """Newton's method, kept within a bracket. A table that cannot reach the GC content ends at the limit of beta."""
    low, high, log_odds = -math.inf, math.inf, 0.0
    for _ in range(100):
        t, excess, slope = math.exp(log_odds), -wanted, 1e-300
        for family in range(len(terms)):
            one, two, three = terms[family, 1], terms[family, 2], terms[family, 3]
            inverse = 1 / (terms[family, 0] + t * (one + t * (two + t * three)))
            mean = t * (one + t * (2 * two + t * 3 * three)) * inverse
            excess += shares[family] * mean
            slope += shares[family] * max(t * (one + t * (4 * two + t * 9 * three)) * inverse - mean * mean, 0.0)
        low, high = (low, log_odds) if excess > 0 else (log_odds, high)
        stepped = min(max(log_odds - excess / slope, -BETA_LIMIT), BETA_LIMIT)
        if abs(excess) < 1e-9 or stepped == log_odds:
            break
        log_odds = stepped if low < stepped < high else (low + high) / 2
    return math.exp(log_odds)
