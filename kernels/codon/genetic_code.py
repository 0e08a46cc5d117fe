"""NCBI's genetic codes, as families of synonymous codons."""

import functools
import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from Bio.Data import CodonTable

from regnum.kernels.arrays import Floats2, Ints, Mask, offsets_of

BASES = "TCAG"
CODONS = tuple("".join(bases) for bases in itertools.product(BASES, repeat=3))
CODON_INDEX = {codon: index for index, codon in enumerate(CODONS)}
CODON_BASES = np.array([[BASES.index(base) for base in codon] for codon in CODONS])  # (64, 3)
IS_GC = np.array([base in "GC" for base in BASES])
CODON_N_GC = IS_GC[CODON_BASES].sum(axis=1)

CODE_NUMBERS = tuple(sorted(number for number in CodonTable.unambiguous_dna_by_id if number > 0))
DEFAULT_CODE = 11


@dataclass(frozen=True, eq=False)
class Families:
    """Groups of codons. Family ``a`` is ``codons[offsets[a]:offsets[a + 1]]``."""

    codons: Ints
    offsets: Ints
    sizes: Ints
    membership: Floats2  # (n_families, 64), 1 where the codon belongs to the family

    @property
    def members(self) -> list[Ints]:
        return np.split(self.codons, self.offsets[1:-1])

    @classmethod
    def by_label(cls, labels: Sequence[Hashable | None]) -> Families:
        names = dict.fromkeys(label for label in labels if label is not None)
        return cls.of(np.array([[label == name for label in labels] for name in names]))

    @classmethod
    def of(cls, is_member: Mask) -> Families:
        sizes = is_member.sum(axis=1)
        return cls(
            np.ascontiguousarray(np.nonzero(is_member)[1]), offsets_of(sizes), sizes, is_member.astype(np.float64)
        )


@dataclass(frozen=True, eq=False)
class GeneticCode:
    """One NCBI table. In tables 27, 28 and 31 a codon can be both sense (inside a gene) and a stop (at its end)."""

    number: int
    amino_acids: str  # a letter per codon, "*" where it only stops
    is_sense: Mask
    is_start: Mask
    is_stop: Mask
    families: Families
    boxes: Families  # the families, split where their codons differ in the first two bases
    synonyms: Ints  # (64, 64), 1 where two codons share a family

    @functools.cached_property
    def is_synonymous(self) -> Mask:
        sizes: Ints = self.synonyms.sum(axis=1)
        return sizes > 1


@functools.cache
def genetic_code(number: int) -> GeneticCode:
    if number not in CODE_NUMBERS:
        raise ValueError(f"{number} is no NCBI genetic code; the codes are {', '.join(map(str, CODE_NUMBERS))}")
    table = CodonTable.unambiguous_dna_by_id[number]
    meanings = [table.forward_table.get(codon) for codon in CODONS]
    families = Families.by_label(meanings)
    return GeneticCode(
        number=number,
        amino_acids="".join(meaning or "*" for meaning in meanings),
        is_sense=np.array([meaning is not None for meaning in meanings]),
        is_start=np.array([codon in table.start_codons for codon in CODONS]),
        is_stop=np.array([codon in table.stop_codons for codon in CODONS]),
        families=families,
        boxes=Families.by_label([aa and (aa, codon[:2]) for aa, codon in zip(meanings, CODONS, strict=True)]),
        synonyms=(families.membership.T @ families.membership).astype(np.int64),
    )
