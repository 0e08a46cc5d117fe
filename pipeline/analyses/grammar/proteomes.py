"""Per genome: its canonical proteins, to be searched, or the domains that an annotation gives them."""

import re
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
from regnum.pipeline.engine.notes import WARNINGS
from regnum.pipeline.engine.stages import GenomeStage
from regnum.pipeline.genomes.domain_extras import GENE_MAP, GO_TERMS
from regnum.pipeline.genomes.genome import Genome
from regnum.storage.errors import InputError
from regnum.storage.formats.domain_hits import DomainHits
from regnum.storage.formats.sheet import parse_number
from regnum.storage.formats.sniff import Format
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table, to_numpy
from regnum.storage.results.strings import to_column
from regnum.storage.wording import counted

SEARCH = "search"
_MOST_PROTEINS_WITHOUT_ISOFORMS = 45_000
_AROUND_ACCESSION = re.compile(r"^(?:sp|tr)\||^lcl\|.*_prot_|\.\d+(?:_\d+)?$|\|[^|]*$")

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
        WARNINGS,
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
    all_isoforms: bool

    name: ClassVar = "grammar_inputs"
    version: ClassVar = 2
    inputs: ClassVar = (
        "source:domains",
        *(f"extra:{table.name}" for table in (GENE_MAP, GO_TERMS)),
        *(f"sheet:{column}" for column in ("total_proteins", "total_residues", "pfam_release")),
    )
    outputs: ClassVar = (INPUTS, PROTEINS, HITS, PROTEIN_TERMS)

    def run(self, genome: Genome) -> Iterator[Rows]:
        hits, own, warnings = genome.domain_hits, genome.proteins, list[str]()
        ids, places = ranks_of(_told_apart(own.ids))
        by_id, gene_map = np.argsort(places), GENE_MAP.columns_of(genome.extras.get(GENE_MAP.name))
        is_kept = self._canonical(gene_map, ids, own.genes[by_id], own.sequences.lengths[by_id])
        if hits:
            named, places = ranks_of(hits.proteins)
            genes, lengths = _genes_and_lengths(genome, hits, named, places, gene_map[0])
            is_counted = self._canonical(gene_map, named, genes, lengths)
            rows = _hit_rows(hits, places, is_counted)
        else:
            named, genes, is_counted = ids, own.genes, is_kept
            rows = _protein_rows(ids[is_kept], own.as_written[by_id[is_kept]], warnings)
        if hits or genome.supplied_proteins:  # translated genes are one for each gene already
            _refuse_if_of_others(genome, "gene map", gene_map[0], named)
            if len(named) > _MOST_PROTEINS_WITHOUT_ISOFORMS and not len(gene_map[0]) and not genes.is_filled.any():
                warnings.append(f"its {len(named):,} proteins may include isoforms; --gene-map keeps one for each gene")
        yield rows
        yield _term_rows(genome, named)

        totals: dict[str, object] = {
            "n_proteins": is_kept.sum(),
            "n_residues": own.sequences.lengths[by_id[is_kept]].sum(),
        }
        if genome.source is Format.DOMAINS:
            totals = {f"n_{what}": _whole(genome.metadata, f"total_{what}") for what in ("proteins", "residues")}
        yield INPUTS.rows(
            source=hits.format if hits else SEARCH,
            pfam_release=(hits.release or genome.metadata.get("pfam_release")) if hits else None,
            is_thresholded=not hits or hits.is_thresholded,
            **totals,
            n_isoforms=np.count_nonzero(~is_counted),
            n_rows=rows.length,
            warnings="; ".join(warnings),
        )

    def _canonical(self, gene_map: tuple[Spans, Spans], ids: Spans, genes: Spans, lengths: Ints) -> Mask:
        """The gene map goes before what the files say."""
        proteins, mapped = gene_map
        genes = mapped.at(_rows_among(ids, proteins)).otherwise(genes)
        return canonical_proteins(np.where(genes.is_filled & (not self.all_isoforms), genes.first_equal(), -1), lengths)


def _genes_and_lengths(genome: Genome, hits: DomainHits, ids: Spans, places: Ints, mapped: Spans) -> tuple[Spans, Ints]:
    """Of the proteins with hits, from all of the genome's files. An isoform without any may not have been searched."""
    lengths, rows = np.zeros(len(ids), np.int64), np.full(len(ids), -1)
    np.maximum.at(lengths, places, np.maximum(hits.lengths, hits.ends))
    rows[places[hits.genes.is_filled]] = np.flatnonzero(hits.genes.is_filled)
    genes, cds = hits.genes.at(rows), genome.cds
    is_known = genes.is_filled | (_rows_among(ids, mapped) >= 0)
    if fasta := genome.protein_file:
        rows = _rows_among(ids, fasta.ids)
        genes, is_known = genes.otherwise(fasta.genes.at(rows)), is_known | (rows >= 0)
        lengths = np.maximum(lengths, fasta.sequences.at(rows).lengths)
    if len(cds):
        rows = _rows_among(ids, cds.protein_ids, cds.ids)
        numbers = Spans.of(f"#{gene}" if row >= 0 else "" for row, gene in zip(rows, cds.gene[rows], strict=True))
        genes, is_known = genes.otherwise(numbers), is_known | (rows >= 0) | (ids.rows_in(cds.locus_tags) >= 0)
        lengths = np.maximum(lengths, cds.sequences.at(rows).lengths // 3 - 1)
    # Genes that were called here have ids of their own, and no isoforms.
    if len(ids) and genome.source not in (Format.DOMAINS, Format.DNA) and not is_known.any():
        own = fasta.ids if fasta else cds.protein_ids.otherwise(cds.ids)
        raise InputError(
            hits.path,
            f"names none of its genome's proteins: its ids are like {ids.text(0)!r}, theirs like {own.text(0)!r}. "
            "Give the hits of those proteins, or say with --gene-map which genes these belong to.",
        )
    return genes, lengths


def _rows_among(ids: Spans, *columns: Spans) -> Ints:
    """Where each id stands in any of the columns, or -1. If none does as it is written, accessions are compared."""
    rows: Ints = np.maximum.reduce([ids.rows_in(each) for each in columns])
    if len(ids) and any(map(len, columns)) and (rows < 0).all():
        accessions = _accessions(ids)
        rows = np.maximum.reduce([accessions.rows_in(_unshared(_accessions(each))) for each in columns])
    return rows


def _accessions(ids: Spans) -> Spans:
    """Without a version, or what UniProt's and NCBI's FASTA headers put around them."""
    return Spans.of(_AROUND_ACCESSION.sub("", each) or each for each in ids.to_list())


def _unshared(ids: Spans) -> Spans:
    """AT1G01010.1 and AT1G01010.2 are isoforms and not versions, so neither stands for the other."""
    firsts = ids.first_equal()
    return ids.only(np.bincount(firsts)[firsts] == 1)


def _refuse_if_of_others(genome: Genome, table: str, listed: Spans, ids: Spans) -> None:
    """A table of the user's may name only proteins that lack hits, but must name some of the genome's."""
    if not len(listed) or not len(ids) or (_rows_among(listed, ids) >= 0).any():
        return
    cds, fasta = genome.cds, genome.protein_file
    others = [cds.ids, cds.protein_ids, cds.locus_tags, *([fasta.ids] if fasta else [])]
    if not any((listed.rows_in(each) >= 0).any() and (ids.rows_in(each) >= 0).any() for each in others):
        raise InputError(
            genome.domain_hits.path if genome.domain_hits else genome.path,
            f"none of its proteins is in its {table}: its ids are like {ids.text(0)!r}, the table's like "
            f"{listed.text(0)!r}. Give a table with the same ids.",
        )


def _told_apart(ids: Spans) -> Spans:
    """Genes may share an id, and are still different proteins."""
    is_again = ids.first_equal() != np.arange(len(ids))
    numbers = (np.flatnonzero(is_again) + 1).tolist()
    return ids.put(is_again, map("{}#{}".format, ids[is_again].to_list(), numbers, strict=True)) if numbers else ids


def _hit_rows(hits: DomainHits, proteins: Ints, is_counted: Mask) -> Rows:
    kept = np.flatnonzero(is_counted[proteins])
    by = (hits.evalues, hits.scores, ranks_of(hits.families)[1], hits.ends, hits.starts, proteins)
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


def _protein_rows(ids: Spans, sequences: Spans, warnings: list[str]) -> Rows:
    if n_long := int(np.count_nonzero(sequences.lengths > MAX_RESIDUES)):
        warnings.append(f"{counted(n_long, 'protein')} of over {MAX_RESIDUES:,} residues not searched")
    is_searched = sequences.is_filled & (sequences.lengths <= MAX_RESIDUES)
    ids, sequences = ids[is_searched], sequences[is_searched]
    letters, offsets = sequences.pack()
    text = letters.tobytes().upper()
    keys = np.array([xxhash.xxh3_64_intdigest(text[start:end]) for start, end in pairwise(offsets.tolist())], np.uint64)
    return PROTEINS.rows(
        protein_id=to_column(ids),
        length=sequences.lengths,
        sequence_key=keys.view(np.int64),
        sequence=to_column(Spans.from_offsets(np.frombuffer(text, np.uint8), offsets)),
    )


def _term_rows(genome: Genome, ids: Spans) -> Rows:
    """The user's table may name a translated gene by any of its ids."""
    (proteins, terms), source = GO_TERMS.columns_of(genome.extras.get(GO_TERMS.name)), "table"
    if len(proteins) and len(genome.cds) and not genome.domain_hits:
        cds = genome.cds[genome.genes]
        rows = np.maximum.reduce([proteins.rows_in(each) for each in (cds.ids, cds.locus_tags, cds.protein_ids)])
        proteins = cds.ids.at(rows).otherwise(proteins)
    _refuse_if_of_others(genome, "table of GO terms", proteins, ids)
    rows = _rows_among(proteins, ids)
    proteins, terms = ids[rows[rows >= 0]], terms[rows >= 0]
    if not len(proteins) and genome.domain_hits:
        (proteins, terms), source = genome.domain_hits.terms, "interproscan"
    order = np.lexsort((ranks_of(terms)[1], ranks_of(proteins)[1]))
    return PROTEIN_TERMS.rows(protein_id=to_column(proteins[order]), term=to_column(terms[order]), source=source)


def _whole(cells: Mapping[str, str], column: str) -> int | None:
    number = parse_number(cells.get(column, ""))
    return int(number) if 0 < number < 2**53 else None
