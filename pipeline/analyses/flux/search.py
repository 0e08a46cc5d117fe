"""Per genome of a clade: search the DNA for the families that it has no member of, and align its core genes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pyarrow as pa

from regnum.kernels.arrays import Bytes, Ints, Mask
from regnum.kernels.codon.genetic_code import genetic_code
from regnum.kernels.flux.core_tree import most_sites
from regnum.kernels.flux.states import ABSENT, BROKEN, FRAGMENT, PRESENT
from regnum.kernels.homology.codons import align_codons
from regnum.kernels.homology.dna_search import DnaSearch, Hits
from regnum.kernels.homology.thresholds import Thresholds
from regnum.kernels.text.spans import Spans
from regnum.pipeline.analyses.flux.families import HOMOLOGY, MEMBERS
from regnum.pipeline.analyses.flux.matrix import CATALOGUE, CLADE, FAMILY_ID, MATRIX, as_text
from regnum.pipeline.analyses.flux.options import Calling
from regnum.pipeline.analyses.flux.per_genome import DNA, GENES, PLACE, Contigs, stored_among, stored_contigs
from regnum.pipeline.engine.stages import NOT_IN_KEY, Part, PartStage
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table, to_numpy
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.results.strings import to_column, to_spans

GENOMES_PER_TASK, _SECONDS_PER_GENOME = 25, 0.15
BASES = b"ACGT-"
_STATE_AT_BREAK = {"unsure": BROKEN, "fragment": FRAGMENT, "present": PRESENT}

EVIDENCE = Table(
    "flux_evidence",
    "Why a family is not absent from a genome: an annotated member, or else the longest match in the DNA.",
    (
        CLADE,
        FAMILY_ID,
        GENOME_ID,
        Column("source", Kind.LABEL, "annotation or dna"),
        Column("gene_id", Kind.TEXT, "Of an annotated member"),
        *PLACE,
        Column("evalue", Kind.FLOAT, "Of a match in the DNA, as are the columns that follow"),
        Column("coverage", Kind.FLOAT, "The share of the query that it spans"),
        Column("stops", Kind.TOTAL, "Stop codons within it"),
        Column("contig_edge", Kind.FLAG, "It is cut short within 30 bases of a contig's end or of a run of N"),
    ),
)
CORE = Table(
    "flux_core",
    "A genome's row of its clade's core alignment: core genes, codon by codon against their queries.",
    (
        CLADE,
        GENOME_ID,
        Column("n_families", Kind.COUNT, "In the alignment. A large clade has an even sample of its core"),
        Column("bases", Kind.TEXT, "A, C, G, T or -"),
    ),
)


def call_states(has_member: Mask, hits: Hits | None, thresholds: Thresholds, calling: Calling) -> Bytes:
    states = np.where(has_member, PRESENT, ABSENT).astype(np.uint8)
    if hits is not None:
        if_short = np.where(hits.is_at_break, _STATE_AT_BREAK[calling.breaks], FRAGMENT)
        by_length = np.where(hits.coverage >= thresholds.coverage, PRESENT, if_short)
        states[hits.query] = np.where(calling.stops_truncate & (hits.stops > 0), FRAGMENT, by_length)
    return states


def search_genome(search: DnaSearch, contigs: Contigs, genes: pa.RecordBatch, has_member: Mask) -> Hits:
    code = genetic_code(genes["genetic_code"][0].as_py())
    return search.search(contigs.sequences, contigs.is_circular, code, ~has_member)


@dataclass(frozen=True)
class SearchGenomes(PartStage):
    calling: Calling
    genomes: Sequence[str] = field(metadata=NOT_IN_KEY)
    needs_core: bool = field(metadata=NOT_IN_KEY)

    name: ClassVar = "flux_search"
    version: ClassVar = 1
    inputs: ClassVar = (GENES, DNA, MEMBERS, CATALOGUE, HOMOLOGY)
    outputs: ClassVar = (MATRIX, EVIDENCE, CORE)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        if not inputs.has(HOMOLOGY.name) or (self.needs_core and not inputs.read(HOMOLOGY.name)["has_core"][0].as_py()):
            return []
        genomes = stored_among(inputs, self.genomes)
        batches = [genomes[start : start + GENOMES_PER_TASK] for start in range(0, len(genomes), GENOMES_PER_TASK)]
        return [
            Part(f"{number:04}", batch, (len(genomes),), _SECONDS_PER_GENOME * len(batch))
            for number, batch in enumerate(batches)
        ]

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        genomes, (made,) = part.genomes or (), inputs.read(HOMOLOGY.name).to_pylist()
        catalogue = inputs.read(CATALOGUE.name, ["family_id", "query", "is_core"])
        names, queries = to_spans(catalogue["family_id"]), to_spans(catalogue["query"])
        core = _aligned_core(np.flatnonzero(catalogue["is_core"].to_pylist()), queries.lengths, most_sites(*part.index))
        thresholds = Thresholds(made["evalue"], made["coverage"])
        search = DnaSearch(queries, thresholds, made["seeds"]) if made["has_dna"] else None

        contigs = stored_contigs(inputs, genomes) if search else {}
        members = inputs.by_genome(MEMBERS.name, ["family_id", "gene_number"], genomes)
        columns = [column.name for column in GENES.columns if column.name not in ("genome_id", "product")]
        for genome, genes in inputs.by_genome(GENES.name, columns, genomes).items():
            families = to_spans(members[genome]["family_id"]).rows_in(names)
            rows = to_numpy(members[genome]["gene_number"]).astype(np.int64)
            copies = np.bincount(families, minlength=len(names))
            hits = search_genome(search, contigs[genome], genes, copies > 0) if search else None
            own = {"clade": self.unit, "genome_id": genome}
            yield MATRIX.rows(**own, states=as_text(call_states(copies > 0, hits, thresholds, self.calling)))
            yield _annotated(own, names[families], genes, rows)
            if hits is not None:
                yield _found(own, names, contigs[genome], hits)
            only_copy = np.full(len(names), -1)
            only_copy[families] = np.where(copies[families] == 1, rows, -1)
            if len(core) and not genes["bases"].null_count:
                proteins, bases = (to_spans(genes[name]).at(only_copy[core]) for name in ("protein", "bases"))
                row = np.frombuffer(BASES, np.uint8)[align_codons(queries[core], proteins, bases)]
                yield CORE.rows(**own, n_families=len(core), bases=row.tobytes().decode())


def _aligned_core(core: Ints, lengths: Ints, n_sites: int) -> Ints:
    n_kept = min(len(core), int(len(core) * n_sites / max(3 * int(lengths[core].sum()), 1)) + 1)
    return core[np.arange(n_kept) * len(core) // max(n_kept, 1)]


def _annotated(own: dict[str, str], families: Spans, genes: pa.RecordBatch, rows: Ints) -> Rows:
    is_placed = not genes["start"].null_count
    return EVIDENCE.rows(
        **own,
        family_id=to_column(families),
        source="annotation",
        **{name: to_column(to_spans(genes[name])[rows]) for name in ("gene_id", "contig")},
        **{name: to_numpy(genes[name])[rows] if is_placed else None for name in ("start", "end", "strand")},
        **dict.fromkeys(("evalue", "coverage", "stops", "contig_edge")),
    )


def _found(own: dict[str, str], names: Spans, contigs: Contigs, hits: Hits) -> Rows:
    return EVIDENCE.rows(
        **own,
        family_id=to_column(names[hits.query]),
        source="dna",
        gene_id=None,
        contig=to_column(contigs.names[hits.contig]),
        **{name: getattr(hits, name) for name in ("start", "end", "strand", "evalue", "coverage", "stops")},
        contig_edge=hits.is_at_break,
    )
