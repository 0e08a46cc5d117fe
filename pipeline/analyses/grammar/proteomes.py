"""Per genome: its canonical proteins, to be searched, or the domains that an annotation gives them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
import pyarrow.compute as pc
import xxhash

from regnum.kernels.arrays import Ints, Mask
from regnum.kernels.domains.architectures import canonical_proteins
from regnum.kernels.text.spans import Spans
from regnum.pipeline.analyses.grammar.searching import MAX_RESIDUES
from regnum.pipeline.analyses.grammar.tables import FAMILY, MATCH, PROTEIN_ID, PROTEIN_TERMS
from regnum.pipeline.engine.stages import GenomeStage
from regnum.pipeline.genomes.domain_extras import GENE_MAP, GO_TERMS
from regnum.pipeline.genomes.genome import Genome
from regnum.storage.formats.domain_hits import DomainHits
from regnum.storage.formats.sheet import parse_number
from regnum.storage.formats.sniff import Format
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table, to_numpy
from regnum.storage.results.strings import to_column
from regnum.storage.wording import counted

SEARCH = "search"
_MOST_PROTEINS_WITHOUT_ISOFORMS = 45_000

SEQUENCE_KEY = Column("sequence_key", Kind.TOTAL, "A hash of the sequence (XXH3-64)")
INPUTS = Table(
    "grammar_inputs",
    "What a genome's domains were taken from.",
    (
        GENOME_ID,
        Column("source", Kind.LABEL, f"The format of its annotation, or {SEARCH}"),
        Column("pfam_release", Kind.LABEL, "If the annotation or the sheet says"),
        Column("is_thresholded", Kind.FLAG, "False for HMMER's table made without --cut_ga, which regnum then filters"),
        Column("n_proteins", Kind.TOTAL, "One for each gene; else the sheet's total_proteins"),
        Column("n_residues", Kind.TOTAL, "Of those; else the sheet's total_residues"),
        Column("n_isoforms", Kind.COUNT, "Proteins left out for a longer one of their gene"),
        Column("n_rows", Kind.COUNT, "In grammar_proteins or grammar_hits"),
        Column("warnings", Kind.TEXT, "What deserves a look"),
    ),
)
PROTEINS = Table(
    "grammar_proteins",
    "A protein of a genome that came without domains. Its hits are in grammar_searched.",
    (
        GENOME_ID,
        PROTEIN_ID,
        Column("length", Kind.COUNT, "Of the sequence"),
        SEQUENCE_KEY,
        Column("sequence", Kind.TEXT, "In upper case, with any closing * of its file"),
    ),
)
HITS = Table(
    "grammar_hits",
    "A domain as a genome's annotation gives it, before overlaps are resolved.",
    (
        GENOME_ID,
        PROTEIN_ID,
        FAMILY,
        *MATCH,
        Column("type_rank", Kind.COUNT, "0 to 5 for Family, Domain, Motif, Repeat, Coiled-coil, Disordered; 6 unknown"),
    ),
)


def ranks_of(strings: Spans) -> tuple[Spans, Ints]:
    """The distinct strings in order, and each string's place among them."""
    first = strings.first_equal()
    distinct = np.flatnonzero(first == np.arange(len(first)))
    distinct = distinct[to_numpy(pc.sort_indices(to_column(strings[distinct])))]
    places = np.empty(len(first), np.int64)
    places[distinct] = np.arange(len(distinct))
    return strings[distinct], places[first]


@dataclass(frozen=True)
class ReadProteome(GenomeStage[Genome]):
    name: ClassVar = "grammar_inputs"
    version: ClassVar = 1
    inputs: ClassVar = (
        "source:domains",
        *(f"extra:{table.name}" for table in (GENE_MAP, GO_TERMS)),
        *(f"sheet:{column}" for column in ("total_proteins", "total_residues", "pfam_release")),
    )
    outputs: ClassVar = (INPUTS, PROTEINS, HITS, PROTEIN_TERMS)

    def run(self, genome: Genome) -> Iterator[Rows]:
        hits, has_proteins = genome.domain_hits, genome.source is not Format.DOMAINS
        proteome = _Proteome(genome, hits, has_proteins)
        warnings = [*(hits.warnings if hits else ()), *proteome.warnings()]
        if hits:
            yield (rows := _hit_rows(hits, proteome))
        else:
            kept, sequences = proteome.kept_sequences, genome.proteins.as_written
            lengths = sequences.lengths[kept]
            if n_long := np.count_nonzero(lengths > MAX_RESIDUES):
                warnings.append(f"{counted(int(n_long), 'protein')} of over {MAX_RESIDUES:,} residues not searched")
            kept = kept[(lengths > 0) & (lengths <= MAX_RESIDUES)]
            yield (rows := _protein_rows(proteome.ids[proteome.of_sequences[kept]], sequences[kept]))
        yield _term_rows(genome, hits)

        if has_proteins:
            lengths = genome.proteins.sequences.lengths[proteome.kept_sequences]
            totals = {"n_proteins": len(lengths), "n_residues": lengths.sum()}
        else:
            totals = {f"n_{what}": _whole(genome.metadata, f"total_{what}") for what in ("proteins", "residues")}
        yield INPUTS.rows(
            source=hits.format if hits else SEARCH,
            pfam_release=(hits.release or genome.metadata.get("pfam_release")) if hits else None,
            is_thresholded=not hits or hits.is_thresholded,
            **totals,
            n_isoforms=np.count_nonzero(~proteome.is_canonical),
            n_rows=rows.length,
            warnings="; ".join(warnings),
        )


class _Proteome:
    """Every protein that a genome's sequences or hits name, in the order of their ids."""

    def __init__(self, genome: Genome, hits: DomainHits | None, has_proteins: bool) -> None:
        nothing = Spans.of([])
        own = genome.proteins if has_proteins else None
        own_ids, own_lengths = (own.ids, own.sequences.lengths) if own else (nothing, np.zeros(0, np.int64))
        if own and not genome.supplied_proteins:
            own_ids = _told_apart(own_ids)
        self.ids, places = ranks_of(Spans.concatenate([own_ids, hits.proteins if hits else nothing]))
        self.of_sequences, self.of_hits = places[: len(own_ids)], places[len(own_ids) :]

        self.lengths, genes = np.zeros(len(self.ids), np.int64), [own.genes if own else nothing]
        self.lengths[self.of_sequences] = own_lengths
        if hits:
            np.maximum.at(self.lengths, self.of_hits, np.maximum(hits.lengths, hits.ends))
            genes.append(hits.genes)
        proteins, mapped = GENE_MAP.columns_of(genome.extras.get(GENE_MAP.name))
        places = np.concatenate([places, proteins.rows_in(self.ids)])
        self._is_mapped = len(proteins) == 0 or bool((places[-len(proteins) :] >= 0).any())
        said = Spans.concatenate([*genes, mapped])
        is_said = said.is_filled & (places >= 0)
        self._genes = np.full(len(self.ids), -1)
        self._genes[places[is_said]] = said[is_said].first_equal()  # the map comes last, and so decides
        self.is_canonical: Mask = canonical_proteins(self._genes, self.lengths)
        order = np.argsort(self.of_sequences)
        self.kept_sequences: Ints = order[self.is_canonical[self.of_sequences[order]]]
        self._is_translated = has_proteins and not genome.supplied_proteins and not hits

    def warnings(self) -> Iterator[str]:
        if len(self.ids) and not self._is_mapped:
            yield f"no protein of the gene map is among its own, whose ids are like {self.ids.text(0)!r}"
        if len(self.ids) > _MOST_PROTEINS_WITHOUT_ISOFORMS and (self._genes < 0).all() and not self._is_translated:
            yield f"its {len(self.ids):,} proteins may include isoforms; --gene-map keeps one for each gene"


def _told_apart(ids: Spans) -> Spans:
    """Genes may share an id, and are still different proteins."""
    is_again = ids.first_equal() != np.arange(len(ids))
    numbers = (np.flatnonzero(is_again) + 1).tolist()
    return ids.put(is_again, map("{}#{}".format, ids[is_again].to_list(), numbers)) if numbers else ids


def _hit_rows(hits: DomainHits, proteome: _Proteome) -> Rows:
    kept = np.flatnonzero(proteome.is_canonical[proteome.of_hits])
    by = (hits.evalues, hits.scores, ranks_of(hits.families)[1], hits.ends, hits.starts, proteome.of_hits)
    kept = kept[np.lexsort([column[kept] for column in by])]
    return HITS.rows(
        protein_id=to_column(hits.proteins[kept]),
        family=to_column(hits.families[kept]),
        start=hits.starts[kept],
        end=hits.ends[kept],
        score=hits.scores[kept],
        evalue=hits.evalues[kept],
        type_rank=hits.type_ranks[kept],
    )


def _protein_rows(ids: Spans, sequences: Spans) -> Rows:
    letters, offsets = sequences.pack()
    text = letters.tobytes().upper()
    keys = np.array([xxhash.xxh3_64_intdigest(text[start:end]) for start, end in pairwise(offsets.tolist())], np.uint64)
    return PROTEINS.rows(
        protein_id=to_column(ids),
        length=sequences.lengths,
        sequence_key=keys.view(np.int64),
        sequence=to_column(Spans.from_offsets(np.frombuffer(text, np.uint8), offsets)),
    )


def _term_rows(genome: Genome, hits: DomainHits | None) -> Rows:
    (proteins, terms), source = GO_TERMS.columns_of(genome.extras.get(GO_TERMS.name)), "table"
    if not len(proteins) and hits:
        (proteins, terms), source = hits.terms, "interproscan"
    order = np.lexsort((ranks_of(terms)[1], ranks_of(proteins)[1]))
    return PROTEIN_TERMS.rows(protein_id=to_column(proteins[order]), term=to_column(terms[order]), source=source)


def _whole(cells: Mapping[str, str], column: str) -> int | None:
    number = parse_number(cells.get(column, ""))
    return int(number) if 0 < number < 2**53 else None
