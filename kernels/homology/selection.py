"""Ka and Ks of pairs of genes, by the method of Nei & Gojobori (1986)."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Bytes, Floats, Floats3, Ints, ratio
from regnum.kernels.codon.counting import NO_CODON
from regnum.kernels.codon.genetic_code import BASES, CODON_INDEX, CODONS, GeneticCode
from regnum.kernels.homology.codons import NO_BASE, align_codons
from regnum.kernels.text.spans import Spans

_CODON_OF_BASES = np.full((NO_BASE + 1,) * 3, NO_CODON)
_CODON_OF_BASES[:4, :4, :4] = [[[CODON_INDEX[a + b + c] for c in "ACGT"] for b in "ACGT"] for a in "ACGT"]


@dataclass(frozen=True, eq=False)
class Divergence:
    """A value for each pair. A rate is NaN where it is saturated, or there are no sites of its kind."""

    n_codons: Ints  # aligned, and a known sense codon in both genes
    identity: Floats  # the share of them that mean the same amino acid
    ka: Floats  # substitutions per nonsynonymous site
    ks: Floats  # substitutions per synonymous site


def ka_ks(proteins: Spans, genes: Spans, other_proteins: Spans, other_genes: Spans, code: GeneticCode) -> Divergence:
    """Compare each gene with the other of its row, over the codons that `align_codons` pairs.

    A change to a stop codon is nonsynonymous. The shortest ways between two codons count alike, but for those
    through a stop. Multiple hits are corrected by the formula of Jukes and Cantor.
    """
    own = _codons(align_codons(proteins, proteins, genes))
    others = _codons(align_codons(proteins, other_proteins, other_genes))
    rows, cells = np.repeat(np.arange(len(proteins)), proteins.lengths), own * (NO_CODON + 1) + others
    n_codons, n_same, synonymous_sites, synonymous, nonsynonymous = (
        np.bincount(rows, table.take(cells), len(proteins)).astype(float) for table in _tables(code)
    )
    return Divergence(
        n_codons=n_codons.astype(np.int64),
        identity=ratio(n_same, n_codons),
        ka=_corrected(ratio(nonsynonymous, 3 * n_codons - synonymous_sites)),
        ks=_corrected(ratio(synonymous, synonymous_sites)),
    )


def _codons(bases: Bytes) -> Ints:
    return _CODON_OF_BASES[bases[::3], bases[1::3], bases[2::3]]


def _corrected(shares: Floats) -> Floats:
    return 0.75 * np.log(ratio(np.ones(len(shares)), 1 - shares / 0.75))


@functools.cache
def _tables(code: GeneticCode) -> Floats3:
    """What each two codons add to each of the sums of `ka_ks`."""
    meanings = dict(zip(CODONS, code.amino_acids, strict=True))
    sense = [codon for codon in CODONS if meanings[codon] != "*"]
    sites = {}
    for codon in sense:
        mutants = [_mutated(codon, at, base) for at in range(3) for base in BASES if base != codon[at]]
        sites[codon] = sum(meanings[mutant] == meanings[codon] for mutant in mutants) / 3

    tables = np.zeros((5, NO_CODON + 1, NO_CODON + 1))
    for one, other in itertools.combinations_with_replacement(sense, 2):
        ways = [[meanings[codon] for codon in way] for way in _ways(one, other)]
        ways = [way for way in ways if "*" not in way] or ways
        silent = sum(old == new != "*" for way in ways for old, new in itertools.pairwise(way)) / len(ways)
        sums = 1, meanings[one] == meanings[other], (sites[one] + sites[other]) / 2, silent, len(ways[0]) - 1 - silent
        tables[:, CODON_INDEX[one], CODON_INDEX[other]] = tables[:, CODON_INDEX[other], CODON_INDEX[one]] = sums
    return tables


def _ways(start: str, end: str) -> list[list[str]]:
    """The shortest chains of codons from one to another, by one base at a time."""
    steps = [_mutated(start, at, end[at]) for at in range(3) if start[at] != end[at]]
    return [[start, *way] for step in steps for way in _ways(step, end)] or [[start]]


def _mutated(codon: str, at: int, base: str) -> str:
    return codon[:at] + base + codon[at + 1 :]
