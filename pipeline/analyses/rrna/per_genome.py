"""Per genome: its SSU and LSU genes, and the best copy of each in the columns of its profile."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from regnum.pipeline.analyses.rrna.aligning import align
from regnum.pipeline.analyses.rrna.genes import WHOLE_COVERAGE, Gene, chosen_copy, find_genes, seeded_genes
from regnum.pipeline.analyses.rrna.profiles import DOMAINS, MOLECULES
from regnum.pipeline.engine.notes import WARNINGS
from regnum.pipeline.engine.stages import GenomeStage
from regnum.pipeline.genomes.assembly import Assembly
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table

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
        n_records = len({gene.contig for gene in own if gene.profile.molecule == min(chosen)})
        if n_records > 1 and 2 * sum(len(gene.sequence) for gene in genes) > genome.dna.n_bases:
            warnings.append(f"it is {n_records} records of rRNA, taken as one genome's; --alignment makes each a row")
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


def _domain_of(genes: list[Gene], stated: str) -> str:
    """A plastid's genes score well as a bacterium's, so a whole eukaryotic gene decides. Else the best gene does."""
    for domain in DOMAINS:
        if domain[:6] in stated.lower():
            return domain
    if any(gene.profile.domain == "eukarya" and not gene.is_partial for gene in genes):
        return "eukarya"
    return max(genes, key=lambda gene: gene.score).profile.domain if genes else ""
