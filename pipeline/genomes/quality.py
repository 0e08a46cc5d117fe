"""The `genomes` table: what was read, and what became of every CDS."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from regnum.kernels.codon.genetic_code import CODON_N_GC
from regnum.pipeline.engine.notes import WARNINGS
from regnum.pipeline.engine.stages import GenomeStage
from regnum.pipeline.genomes.genome import Genome
from regnum.pipeline.genomes.selection import REASONS
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table
from regnum.storage.results.strings import to_column

GENE_ID = Column(
    "gene_id", Kind.TEXT, "The gene; in a FASTA file the first word of its header, else its transcript or locus tag"
)
RECORD = Column("record", Kind.COUNT, "Its place among the CDS of its file, from 1; tells equal ids apart")

GENOMES = Table(
    "genomes",
    "A genome that was read. n_cds = n_genes + the n_ column of each reason for skipping.",
    (
        GENOME_ID,
        Column(
            "source",
            Kind.LABEL,
            "Of its genes: gff3, genbank, embl, gtf, cds_fasta, proteins, assembly (called) or domains (hits)",
        ),
        Column("genetic_code", Kind.COUNT, "NCBI translation table"),
        Column(
            "genetic_code_origin", Kind.LABEL, "sheet, option, annotation, taxonomy, gene_calling, inferred or default"
        ),
        Column("n_contigs", Kind.TOTAL, "Sequences of its DNA. This and the next three are null if no DNA was read"),
        Column("length", Kind.TOTAL, "Bases of its DNA"),
        Column(
            "n50", Kind.TOTAL, "The length of the contig at which, from the longest down, half the bases are reached"
        ),
        Column("gc", Kind.FLOAT, "Share of G and C among the A, C, G and T of its DNA"),
        Column("n_trna", Kind.TOTAL, "tRNA genes in its annotation"),
        Column("n_cds", Kind.COUNT, "CDS seen"),
        Column("n_genes", Kind.COUNT, "CDS counted"),
        *(Column(f"n_{reason}", Kind.COUNT, f"CDS skipped because {why}") for reason, why in REASONS.items()),
        Column("n_partial", Kind.COUNT, "Counted genes that are marked as partial"),
        Column("n_duplicate_ids", Kind.COUNT, "CDS whose id an earlier one has"),
        Column("n_codons", Kind.TOTAL, "Sense codons counted, first codons included"),
        Column("n_ambiguous_codons", Kind.TOTAL, "Codons left out of counted genes for a letter such as N"),
        Column("coding_gc", Kind.FLOAT, "Share of G and C in the counted codons"),
        WARNINGS,
    ),
    key=("genome_id",),
)
SKIPPED_GENES = Table(
    "skipped_genes",
    "A CDS that was not counted.",
    (GENOME_ID, GENE_ID, RECORD, Column("reason", Kind.LABEL, f"One of: {', '.join(REASONS)}")),
)

_FEW_GENES = 100


@dataclass(frozen=True)
class GenomeQuality(GenomeStage[Genome]):
    name: ClassVar = "genomes"
    version: ClassVar = 1
    outputs: ClassVar = (GENOMES, SKIPPED_GENES)

    def run(self, genome: Genome) -> Iterator[Rows]:
        cds, selection, totals = genome.cds, genome.selection, genome.codon_totals
        skipped, dna = selection.tally(), genome.annotation.dna
        yield GENOMES.rows(
            source=genome.source.value,
            n_contigs=dna and len(dna.names),
            length=dna and dna.n_bases,
            n50=dna and dna.n50,
            gc=dna and dna.gc,
            n_trna=None if genome.trna_genes is None else len(genome.trna_genes),
            genetic_code=genome.code.number,
            genetic_code_origin=selection.code_origin,
            n_cds=len(cds) or genome.n_genes,
            n_genes=genome.n_genes,
            **{f"n_{reason}": n for reason, n in skipped.items()},
            n_partial=np.count_nonzero(cds.is_partial & selection.counts),
            n_duplicate_ids=np.count_nonzero(cds.ids.first_equal() != np.arange(len(cds))),
            n_codons=totals.sum(),
            n_ambiguous_codons=genome.triplets.n_ambiguous.sum(),
            coding_gc=totals @ CODON_N_GC / (3 * totals.sum() or np.nan),
            warnings="; ".join(_warnings(genome, skipped)),
        )
        rows, names = np.flatnonzero(~selection.counts), list(REASONS)
        yield SKIPPED_GENES.rows(
            gene_id=to_column(cds.ids[rows]),
            record=rows + 1,
            reason=[names[reason] for reason in selection.reasons[rows].tolist()],
        )


def _warnings(genome: Genome, skipped: dict[str, int]) -> Iterator[str]:
    if genome.selection.code_origin == "inferred":
        yield f"genetic code {genome.code.number} was inferred from stop codons inside genes"
    if (broken := (skipped["bad_length"] + skipped["internal_stop"]) / max(len(genome.cds), 1)) > 0.1:
        yield f"{broken:.0%} of the CDS were skipped for their length or for stop codons"
    if genome.n_genes < _FEW_GENES:
        yield f"fewer than {_FEW_GENES} genes"
