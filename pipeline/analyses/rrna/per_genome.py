"""Per genome: its SSU and LSU genes, and the best copy of each in the columns of its profile."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from regnum.pipeline.analyses.rrna.aligning import align
from regnum.pipeline.analyses.rrna.genes import WHOLE_COVERAGE, Gene, chosen_copy, find_genes, seeded_genes
from regnum.pipeline.analyses.rrna.profiles import DOMAINS, MOLECULES
from regnum.pipeline.engine.notes import WARNINGS
from regnum.pipeline.engine.stages import GenomeStage
from regnum.pipeline.genomes.assembly import Assembly
from regnum.storage.errors import InputError
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table

_MOST_COPIES = 40  # well above what nearly any prokaryote has
_MOST_DIFFERENCE = 0.03  # the usual bound of a species

_MOLECULE = Column("molecule", Kind.LABEL, "SSU or LSU")
_DOMAIN = Column("domain", Kind.LABEL, f"Whose profile scores it highest: {', '.join(DOMAINS)}")
GENOMES = Table(
    "rrna_genomes",
    "A genome that was searched for rRNA genes.",
    (
        GENOME_ID,
        Column("status", Kind.LABEL, "found, only SSU, only LSU, none found, or no DNA"),
        Column("n_ssu", Kind.TOTAL, "Copies of the small subunit's gene, partial ones too. Drafts often merge them"),
        Column("n_lsu", Kind.TOTAL, "The same for the large subunit"),
        WARNINGS,
    ),
    key=("genome_id",),
)
GENES = Table(
    "rrna_genes",
    "An rRNA gene.",
    (
        GENOME_ID,
        _MOLECULE,
        _DOMAIN,
        Column("contig", Kind.LABEL, "The sequence that it lies on"),
        Column("start", Kind.TOTAL, "Its lowest position, from 1"),
        Column("end", Kind.TOTAL, "Its highest position"),
        Column("strand", Kind.COUNT, "1 or -1"),
        Column("score", Kind.SCORE, "In bits"),
        Column("coverage", Kind.SCORE, "The share of the profile that it spans"),
        Column("is_partial", Kind.FLAG, f"Its coverage is under {WHOLE_COVERAGE}"),
        Column("is_foreign", Kind.FLAG, "Its domain is not the genome's, as for an organelle or a contaminant"),
        Column("is_chosen", Kind.FLAG, "The copy that stands for the genome: the best that is not foreign"),
    ),
)
SEQUENCES = Table(
    "rrna_sequences",
    "A genome's chosen copy of a gene.",
    (
        GENOME_ID,
        _MOLECULE,
        _DOMAIN,
        Column("sequence", Kind.TEXT, "5' to 3', less the middle of any long insert"),
        Column("aligned", Kind.TEXT, "In the consensus columns of its profile"),
    ),
)


@dataclass(frozen=True)
class FindRrna(GenomeStage[Assembly]):
    name: ClassVar = "rrna_genes"
    version: ClassVar = 1
    inputs: ClassVar = ("sheet:domain",)
    outputs: ClassVar = (GENOMES, GENES, SEQUENCES)

    @property
    def seconds_per_gigabyte(self) -> float:
        return 10.0

    def run(self, genome: Assembly) -> Iterator[Rows]:
        if genome.dna is None:
            yield GENOMES.records([{"status": "no DNA"}])
            return
        genes = seeded_genes(genome.dna, MOLECULES) if genome.is_genes else find_genes(genome.dna, genome.rrna)
        domain = _domain_of(genes, genome.metadata.get("domain", ""))
        own = [gene for gene in genes if gene.profile.domain == domain]
        chosen = {molecule: gene for molecule in MOLECULES if (gene := chosen_copy(own, molecule))}
        warnings = [f"its best {molecule} gene is partial" for molecule, gene in chosen.items() if gene.is_partial]
        if foreign := sorted({gene.profile.domain for gene in genes} - {domain}):
            warnings.append(f"its rRNA genes like those of {' and '.join(foreign)} are not used")
        if 2 * sum(len(gene.sequence) for gene in genes) > genome.dna.n_bases:  # a file of rRNA, and no assembly
            for best in chosen.values():
                _refuse_if_of_several(genome.path, best, own if domain == "eukarya" else genes)
        is_lacking = genome.is_genes and not genes
        counts = {f"n_{each.lower()}": sum(gene.profile.molecule == each for gene in own) for each in MOLECULES}
        status = (
            "found"
            if len(chosen) == 2
            else f"only {min(chosen)}"
            if chosen
            else "no DNA"
            if is_lacking
            else "none found"
        )
        yield GENOMES.records([{"status": status, "warnings": "; ".join(warnings)} | ({} if is_lacking else counts)])
        for gene in genes:
            kind = {"molecule": gene.profile.molecule, "domain": gene.profile.domain}
            yield GENES.rows(
                **kind,
                **{name: getattr(gene, name) for name in ("contig", "start", "end", "strand", "score", "coverage")},
                is_partial=gene.is_partial,
                is_foreign=gene.profile.domain != domain,
                is_chosen=(is_chosen := gene is chosen.get(gene.profile.molecule)),
            )
            if is_chosen:
                aligned = align({"": gene.sequence}, gene.profile).letters.tobytes()
                yield SEQUENCES.rows(**kind, sequence=gene.sequence.decode(), aligned=aligned.decode())


def _refuse_if_of_several(path: str, best: Gene, genes: list[Gene]) -> None:
    """One genome's copies, as barrnap writes them, are few and alike. A eukaryote may have any number."""
    copies = [gene for gene in genes if gene.profile.molecule == best.profile.molecule]
    if len({gene.contig for gene in copies}) == 1:
        return
    is_too_many = len(copies) > _MOST_COPIES and best.profile.domain != "eukarya"
    if is_too_many or any(_difference(best, gene) > _MOST_DIFFERENCE for gene in copies):
        raise InputError(
            path,
            f"holds little but rRNA, and its {len(copies):,} {best.profile.molecule} genes are too "
            f"{'many' if is_too_many else 'different'} for one genome. Give it to regnum rrna with --alignment, which "
            "makes each a row. If they are one genome's, give its assembly, or one copy.",
        )


def _difference(best: Gene, other: Gene) -> float:
    """The share of unequal bases, in the columns where both have one."""
    rows = align({"best": best.sequence, "other": other.sequence}, best.profile).letters
    shared = rows[:, np.isin(rows, list(b"ACGU")).all(axis=0)]
    return np.count_nonzero(shared[0] != shared[1]) / max(shared.shape[1], 1)


def _domain_of(genes: list[Gene], stated: str) -> str:
    """A plastid's genes score well as a bacterium's, so a whole eukaryotic gene decides. Else the best gene does."""
    for domain in DOMAINS:
        if domain[:6] in stated.lower():
            return domain
    if any(gene.profile.domain == "eukarya" and not gene.is_partial for gene in genes):
        return "eukarya"
    return max(genes, key=lambda gene: gene.score).profile.domain if genes else ""
