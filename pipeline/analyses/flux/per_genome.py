"""What is kept of each genome, so that a clade can be made and remade without its files: genes and DNA."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from regnum.kernels.arrays import Ints, Mask, offsets_of
from regnum.kernels.text.spans import Spans
from regnum.pipeline.engine.stages import GenomeStage
from regnum.pipeline.genomes.calling import MAX_BASES
from regnum.pipeline.genomes.genome import Genome
from regnum.pipeline.genomes.quality import GENE_ID
from regnum.storage.formats.dna import Dna
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table, to_numpy
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.results.strings import to_column, to_spans

_PIECE = 1000  # bases in a row, so that a row group holds about as many genomes as one of genes does

GENE_NUMBER = Column("gene_number", Kind.COUNT, "Its place among the genome's rows of flux_genes, from 0")
PLACE = (
    Column("contig", Kind.LABEL, "The sequence that it lies on"),
    Column("start", Kind.TOTAL, "Its lowest position, from 1"),
    Column("end", Kind.TOTAL, "Its highest position"),
    Column("strand", Kind.TOTAL, "1 or -1"),
)
GENES = Table(
    "flux_genes",
    "A gene that can be a member of a family. Pseudogenes and partial genes are left to the search of the DNA.",
    (
        GENOME_ID,
        GENE_NUMBER,
        GENE_ID,
        Column("product", Kind.LABEL, "As annotated"),
        *PLACE,
        Column("genetic_code", Kind.COUNT, "The genome's"),
        Column("protein", Kind.TEXT, "Its residues"),
        Column("bases", Kind.TEXT, "From its first whole codon on; null if only proteins were given"),
    ),
)
DNA = Table(
    "flux_dna",
    f"{_PIECE:,} bases of a genome of up to {MAX_BASES // 10**6} Mb.",
    (
        GENOME_ID,
        PLACE[0],
        Column("is_circular", Kind.COUNT, "1 if the annotation says so"),
        Column("start", Kind.TOTAL, "The position of the first, from 1"),
        Column("bases", Kind.TEXT, "As in the file"),
    ),
)


@dataclass(frozen=True)
class KeepSequences(GenomeStage[Genome]):
    name: ClassVar = "flux_genes"
    version: ClassVar = 1
    outputs: ClassVar = (GENES, DNA)

    def run(self, genome: Genome) -> Iterator[Rows]:
        dna = genome.annotation.dna
        if dna and dna.n_bases <= MAX_BASES:
            yield _pieces(dna, genome.annotation.is_circular)
        proteins, unknown = genome.proteins, dict.fromkeys(("product", "contig", "start", "end", "strand", "bases"))
        if genome.supplied_proteins:
            kept, known = np.flatnonzero(proteins.sequences.is_filled), {}
        else:
            cds = genome.cds[genome.genes]
            is_unsound = cds.is_pseudo | cds.is_rna | proteins.sequences.contains("*") | (cds.is_partial & bool(dna))
            kept = np.flatnonzero(~is_unsound)
            known = _described(genome, genome.genes[kept])
        yield GENES.rows(
            gene_number=np.arange(len(kept)),
            gene_id=to_column(proteins.ids[kept]),
            genetic_code=genome.code.number,
            protein=to_column(proteins.sequences[kept]),
            **unknown | known,
        )


def _described(genome: Genome, rows: Ints) -> dict[str, object]:
    cds, parts = genome.cds, genome.annotation.parts
    strings = {"product": cds.products, "contig": cds.contigs, "bases": genome.selection.framed}
    columns = {name: to_column(each[rows]) for name, each in strings.items()}
    if parts is None:
        return columns
    low, high = parts.extents(len(cds))
    is_reverse = parts.is_reverse[np.searchsorted(parts.feature, rows)]
    return columns | {"start": low[rows] + 1, "end": high[rows], "strand": np.where(is_reverse, -1, 1)}


def _pieces(dna: Dna, is_circular: Mask | None) -> Rows:
    sequences, n_pieces = dna.sequences(), -(-dna.lengths // _PIECE)
    contigs = np.repeat(np.arange(len(n_pieces)), n_pieces)
    starts = _PIECE * (np.arange(len(contigs)) - offsets_of(n_pieces)[contigs])
    return DNA.rows(
        contig=to_column(dna.names[contigs]),
        is_circular=0 if is_circular is None else is_circular[contigs],
        start=starts + 1,
        bases=to_column(sequences[contigs].skip(starts).head(_PIECE)),
    )


@dataclass(frozen=True)
class Contigs:
    names: Spans
    sequences: Spans
    is_circular: Mask

    @classmethod
    def of(cls, rows: pa.RecordBatch) -> Contigs:
        firsts, pieces = np.flatnonzero(to_numpy(rows["start"]) == 1), to_spans(rows["bases"])
        sequences = Spans.from_offsets(pieces.data, np.append(pieces.starts[firsts], pieces.ends[-1]))
        return cls(to_spans(rows["contig"])[firsts], sequences, to_numpy(rows["is_circular"])[firsts] > 0)


def stored_contigs(inputs: Snapshot, genomes: Collection[str]) -> dict[str, Contigs]:
    stored = inputs.by_genome(DNA.name, ["contig", "is_circular", "start", "bases"], genomes)
    return {genome: Contigs.of(rows) for genome, rows in stored.items()}


def stored_among(inputs: Snapshot, genomes: Collection[str]) -> tuple[str, ...]:
    """Those of a clade's genomes that were read."""
    return tuple(sorted(set(genomes).intersection(inputs.genomes(GENES.name))))
