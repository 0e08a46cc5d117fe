"""Made-up families of protein domains: their HMMs and clans, and proteins that are built of them."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from pyhmmer.easel import AA, TextMSA, TextSequence
from pyhmmer.plan7 import HMM, Background, Builder

from regnum.kernels.arrays import Ints, Ints2
from regnum.kernels.domains.simulation import NO_DOMAIN, Vocabulary, WordChain, random_chain
from regnum.kernels.flux.genomes_evolution import FEWEST_CODONS

AMINO = AA()
_LETTERS = np.frombuffer(AMINO.symbols[:20].encode(), np.uint8)
_FREQUENCIES = np.array(Background(AMINO).residue_frequencies, np.float64)

_DOMAIN_LENGTHS, _LINKER_LENGTHS = (60, 110), (25, 150)  # so every protein is long enough to found a gene family
_LENGTHS_WITHOUT_DOMAINS = (FEWEST_CODONS, 500)
_WITH_DOMAINS = 0.8  # of the proteins
_CLAN_SIZE, _IN_CLANS = 3, 0.5
# Shares of residues drawn anew: in a family against its clan, and in a domain against its family. Two domains of
# a family are then about 30% identical, as in Pfam, and seldom close enough to link the genes that hold them.
_FAMILY_DIVERGENCE, _DOMAIN_DIVERGENCE = 0.3, 0.5
_SEED_ROWS = 40
_GATHERING_BITS = 25.0


def random_residues(random: np.random.Generator, length: int) -> str:
    return random.choice(_LETTERS, length, p=_FREQUENCIES / _FREQUENCIES.sum()).tobytes().decode()


def mutated(random: np.random.Generator, residues: str, share: float) -> str:
    others, own = (
        np.frombuffer(each.encode(), np.uint8) for each in (random_residues(random, len(residues)), residues)
    )
    return np.where(random.random(len(residues)) < share, others, own).tobytes().decode()


def library_text(models: "Iterable[HMM[AA]]") -> bytes:
    text = io.BytesIO()
    for model in models:
        model.write(text)
    return text.getvalue()


def accession(family: int) -> str:
    """In Pfam's form, and beyond its numbers."""
    return f"PF{90_001 + family}"


@dataclass(frozen=True, eq=False)
class DomainFamilies:
    """The families of one clan descend from one sequence, so their HMMs also hit each other's domains."""

    chain: WordChain
    consensus: tuple[str, ...]

    @classmethod
    def drawn(cls, n_families: int, random: np.random.Generator) -> DomainFamilies:
        n_clans = int(n_families * _IN_CLANS) // _CLAN_SIZE
        sizes = [_CLAN_SIZE] * n_clans + [1] * (n_families - n_clans * _CLAN_SIZE)
        word_of, lengths = np.repeat(np.arange(len(sizes)), sizes), random.integers(*_DOMAIN_LENGTHS, len(sizes))
        founders = [random_residues(random, length) for length in lengths]
        consensus = tuple(mutated(random, founders[word], _FAMILY_DIVERGENCE) for word in word_of)
        return cls(random_chain(Vocabulary(word_of, lengths[word_of]), [], random), consensus)

    def architectures(self, n_proteins: int, random: np.random.Generator) -> Ints2:
        """A row of families for each protein, filled up with `NO_DOMAIN`."""
        rows = self.chain.proteins(n_proteins, random)
        rows[random.random(n_proteins) >= _WITH_DOMAINS] = NO_DOMAIN
        return rows

    def protein(self, architecture: Ints, random: np.random.Generator) -> str:
        families = architecture[architecture != NO_DOMAIN]
        if not len(families):
            return "M" + random_residues(random, int(random.integers(*_LENGTHS_WITHOUT_DOMAINS)))
        first, *linkers = (
            random_residues(random, size) for size in random.integers(*_LINKER_LENGTHS, len(families) + 1)
        )
        rest = "".join(self._domain(family, random) + linker for family, linker in zip(families, linkers, strict=True))
        return "M" + first + rest

    def models(self, random: np.random.Generator) -> "Iterator[HMM[AA]]":
        """Each is built from an alignment of further domains, which are in no protein."""
        builder, background = Builder(AMINO), Background(AMINO)
        for family in range(len(self.consensus)):
            rows = [TextSequence(name=str(row), sequence=self._domain(family, random)) for row in range(_SEED_ROWS)]
            model, _, _ = builder.build_msa(TextMSA(name=_name(family), sequences=rows).digitize(AMINO), background)
            model.accession, model.command_line, model.creation_time = f"{accession(family)}.1", None, None
            model.cutoffs.gathering = (_GATHERING_BITS, _GATHERING_BITS)
            yield model

    def clan_rows(self) -> Iterator[str]:
        """As in Pfam-A.clans.tsv."""
        word_of = self.chain.vocabulary.word_of
        for family, word in enumerate(word_of.tolist()):
            clan = f"CL{9001 + word}\tSimulated_clan_{word + 1}" if np.count_nonzero(word_of == word) > 1 else "\t"
            yield f"{accession(family)}\t{clan}\t{_name(family)}\tA simulated family\n"

    def _domain(self, family: int, random: np.random.Generator) -> str:
        return mutated(random, self.consensus[family], _DOMAIN_DIVERGENCE)


def _name(family: int) -> str:
    return f"Simulated_{family + 1}"
