"""GFF3 and GTF with their DNA. Rows come in any order, and gene, mRNA and exon rows are optional."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_
from urllib.parse import unquote

import numpy as np

from regnum.kernels.arrays import Ints, Mask, Vector
from regnum.kernels.text.spans import Spans
from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats import annotation
from regnum.storage.formats.annotation import Annotation, CodingSequences, Parts
from regnum.storage.formats.compressed import Stream
from regnum.storage.formats.dna import Chunk, Dna
from regnum.storage.formats.fasta import dna_chunks
from regnum.storage.formats.gff_rows import CDS_TYPES, GffFile, Rows

_PLUS, _MINUS = b"+-"


@dataclass(frozen=True)
class _Pieces:
    """A piece is one CDS row under one of its parents. Pieces of one CDS share `cds`, and isoforms `gene`."""

    row: Ints
    cds: Ints
    gene: Ints
    ancestors: list[Ints]  # rows, from the parent upward; -1 where there is none
    names: Spans


def read_gff(stream: Stream, other_dna: Callable[[], Dna] | None) -> Annotation:
    """DNA inside the file goes before `other_dna`."""
    file, path = GffFile(stream), stream.path
    rows = file.rows()
    if file.dna_blocks is not None:
        dna = Dna(lambda: _embedded_dna(stream), dna_chunks(file.dna_blocks, path))
        dna.check_names_differ()
    elif other_dna:
        dna = other_dna()
    else:
        raise InputError(path, "is annotation without DNA. Put the assembly's FASTA beside it, under the same name.")

    is_cds = rows.type.equals(*CDS_TYPES)
    sequence = _place_sequences(rows.sequence, is_cds, dna, path)
    is_circular, is_organelle = (
        np.isin(np.arange(len(dna.names)), sequence[flag]) for flag in (rows.is_circular, rows.is_organelle)
    )
    pieces = _gtf_pieces(rows, is_cds, sequence) if rows.is_gtf.any() else _gff_pieces(rows, is_cds, sequence, path)
    order = _reading_order(pieces, rows, sequence, dna.lengths * is_circular)
    row, cds = pieces.row[order], pieces.cds[order]
    n_cds = int(cds[-1]) + 1 if len(cds) else 0
    first = np.searchsorted(cds, np.arange(n_cds))
    lineage = [row[first], *(level[order[first]] for level in pieces.ancestors)]

    def on_any_piece(flag: Mask) -> Mask:
        return np.bincount(cds, flag[row], n_cds) > 0

    def inherited(flag: Mask, levels: int = limits.MAX_ANCESTORS) -> Mask:
        return reduce(or_, (np.append(flag, False)[each] for each in lineage[1 : levels + 1]), on_any_piece(flag))

    def nearest(text: Spans) -> Spans:
        found = text.at(lineage[0])
        for level in lineage[1:]:
            found = found.otherwise(text.at(level))
        return found

    has_strand = np.isin(rows.strand[row], (_PLUS, _MINUS))
    parts = Parts(
        cds, np.where(has_strand, sequence[row], -1), rows.start[row], rows.end[row], rows.strand[row] == _MINUS
    )
    sequences, is_misplaced = annotation.splice(parts, n_cds, dna, is_circular, path)
    own, on = rows[lineage[0]], sequence[lineage[0]]
    lacks_start = (own.phase > 0) | inherited(rows.lacks_start, 1)
    locus_tags = nearest(rows.locus_tag)
    coding = CodingSequences.of(
        sequences,
        ids=pieces.names[order[first]].otherwise(locus_tags).otherwise(own.name),
        locus_tags=locus_tags,
        protein_ids=own.protein_id,
        products=nearest(rows.product),
        contigs=dna.names[on],
        gene=pieces.gene[order[first]],
        phase=own.phase,
        code=own.code,
        n_declared_stops=np.maximum(annotation.declared_stops(own.transl_except, on, dna), _selenocysteines(rows, own)),
        is_pseudo=inherited(rows.is_pseudo),
        is_organelle=is_organelle[on],
        is_misplaced=is_misplaced,
        is_partial=lacks_start | inherited(rows.is_partial, 1) | own.transl_except.contains("aa:TERM"),
        lacks_start=lacks_start,
        is_minor_transcript=inherited(rows.is_minor_transcript & ~_is_gene(rows.type), 1),
    )
    trna = rows[rows.type.equals("tRNA") & ~rows.is_pseudo]
    trna_genes = list(map(annotation.trna_gene, trna.product.to_list(), map(unquote, trna.anticodon.to_list())))
    return Annotation(annotation.with_place_as_id(coding, *parts.extents(n_cds)), dna, parts, trna_genes)


def _embedded_dna(stream: Stream) -> Iterator[Chunk]:
    file = GffFile(stream)
    for _ in file.annotation():
        pass
    return dna_chunks(file.dna_blocks or (), stream.path)


def _place_sequences(names: Spans, is_cds: Mask, dna: Dna, path: str) -> Ints:
    sequence = names.rows_in(dna.names)
    if (is_escaped := (sequence < 0) & names.contains("%")).any():
        sequence = names.edit(is_escaped, unquote).rows_in(dna.names)
    if len(lost := np.flatnonzero(is_cds & (sequence < 0))):
        raise InputError(
            path,
            f"has CDS on {names.text(lost[0])!r}, but {dna.path} has no such sequence; its names are like "
            f"{dna.names.text(0)!r}. Give the assembly that was annotated, with the same names.",
        )
    return sequence


def _numbered(*columns: Vector) -> Ints:
    """A number for each distinct combination of values, in order of first appearance."""
    order = np.lexsort(columns)
    is_new = np.ones(len(order), np.bool_)
    is_new[1:] = np.logical_or.reduce([np.diff(column[order]) != 0 for column in columns])
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.argsort(np.argsort(order[is_new]))[np.cumsum(is_new) - 1]
    return numbers


def _is_gene(types: Spans) -> Mask:
    return types.skip(np.maximum(types.lengths - 4, 0)).equals("gene")


def _gff_pieces(rows: Rows, is_cds: Mask, sequence: Ints, path: str) -> _Pieces:
    """One CDS is the rows under one transcript; under a gene, those with one ID; else one ID on one sequence.

    The ID alone is not enough: NCBI gives separate copies of a protein the same one.
    """
    parents, owner = rows.parent.split(",")
    parents = parents.strip()
    parents = parents.edit(parents.contains("%"), unquote)
    codes = Spans.concatenate([rows.id, parents]).first_equal()
    id_code, parent_code = codes[: len(rows)], codes[len(rows) :]
    parent_row = _find_parents(id_code, sequence, parent_code, sequence[owner])
    parent_row[~parents.is_filled | (parent_row == owner)] = -1

    links = np.flatnonzero(is_cds[owner])
    row, first_link = owner[links], np.searchsorted(owner, np.arange(len(rows)))
    # A parent that has no row is still one gene or transcript, known by its name.
    key = np.where(parent_row >= 0, parent_row, np.where(parents.is_filled, len(rows) + parent_code, -1))
    top, level = key[links], parent_row[links]
    ancestors: list[Ints] = []
    while (level >= 0).any():
        if len(ancestors) == limits.MAX_ANCESTORS:
            name = rows.id.text(int(level.max()))
            raise InputError(
                path, f"the Parent links above {name!r} go round in a circle, or over {len(ancestors)} deep."
            )
        ancestors.append(level)
        top = np.where((level >= 0) & (key[first_link[level]] >= 0), key[first_link[level]], top)
        level = np.where(level >= 0, parent_row[first_link[level]], -1)

    has_parent, has_id = key[links] >= 0, rows.id.is_filled[row]
    has_transcript = has_parent & ~np.append(_is_gene(rows.type), False)[parent_row[links]]
    cds = _numbered(
        key[links],
        np.where(has_transcript, -1 - _proteins_apart(rows.protein_id[row], key[links]), id_code[row]),
        np.where(has_parent, -1, np.where(has_id, sequence[row], -2 - row)),
    )
    names = (
        rows.name.at(parent_row[links]).otherwise(parents[links]).only(has_transcript & ~rows.locus_tag.is_filled[row])
    )
    return _Pieces(row, cds, _numbered(np.where(has_parent, top, -1 - cds)), ancestors, names)


def _proteins_apart(protein_ids: Spans, transcript: Ints) -> Ints:
    """A transcript may carry several proteins. Rows that name none go with its first."""
    numbers, is_named = protein_ids.first_equal() + 1, protein_ids.is_filled
    first_of = np.zeros(transcript.max(initial=0) + 2, np.int64)
    first_of[transcript[is_named][::-1]] = numbers[is_named][::-1]
    return np.where(is_named, numbers, first_of[transcript])


def _find_parents(ids: Ints, id_sequences: Ints, wanted: Ints, wanted_sequences: Ints) -> Ints:
    """The row with each wanted id, or -1. Files joined from several runs repeat ids, so the own sequence goes first."""
    keys = _numbered(np.append(ids, wanted), np.append(id_sequences, wanted_sequences))
    _, first = np.unique(keys, return_index=True)
    on_own = first[keys[len(ids) :]]
    return np.where(on_own < len(ids), on_own, np.where(wanted < len(ids), wanted, -1))


def _gtf_pieces(rows: Rows, is_cds: Mask, sequence: Ints) -> _Pieces:
    """One CDS is the rows with one transcript and gene. UCSC repeats these on other chromosomes."""
    row = np.flatnonzero(is_cds)
    transcripts, genes = rows.id[row], rows.parent[row]
    is_named = transcripts.is_filled | genes.is_filled
    place = np.where(is_named, np.where(rows.is_trans_spliced[row], -1, sequence[row]), -2 - row)
    cds = _numbered(transcripts.first_equal(), genes.first_equal(), place)
    ancestors = [
        transcripts.rows_in(rows.id.only(rows.type.equals("transcript", "mRNA"))),
        genes.rows_in(rows.parent.only(_is_gene(rows.type))),
    ]
    # NCBI's prokaryotes have no transcripts, and a placeholder for their ids.
    is_placeholder = transcripts.contains("unassigned_transcript") | transcripts.contains("unknown_transcript")
    gene = _numbered(np.where(genes.is_filled, genes.first_equal(), -1 - cds), place)
    return _Pieces(row, cds, gene, ancestors, transcripts.only(~is_placeholder))


def _selenocysteines(rows: Rows, cds: Rows) -> Ints:
    """Ensembl declares each in a row of its own."""
    declared = rows[rows.type.equals("Selenocysteine", "stop_codon_redefined_as_selenocysteine")]
    transcripts, own = (declared.id, cds.id) if rows.is_gtf.any() else (declared.parent, cds.parent)
    per_transcript = np.bincount(transcripts.first_equal(), minlength=len(declared) + 1)
    return per_transcript[own.rows_in(transcripts)]


def _reading_order(pieces: _Pieces, rows: Rows, sequence: Ints, circumferences: Ints) -> Ints:
    """By ``part=``; else as written, if trans-spliced; else by position along the strand. Repeats count once."""
    row, cds = pieces.row, pieces.cds
    start, end, on, is_reverse = rows.start[row], rows.end[row], sequence[row], rows.strand[row] == _MINUS

    def on_any_piece(flag: Mask) -> Mask:
        return np.greater(np.bincount(cds, flag)[cds], 0)

    _, first = np.unique(cds, return_index=True)
    is_scattered = on_any_piece(
        rows.is_trans_spliced[row] | (on != on[first][cds]) | (is_reverse != is_reverse[first][cds])
    )
    round_trip = circumferences[on]
    crosses_origin = on_any_piece(start == 0) & on_any_piece((end == round_trip) & (start > 0))
    position = start + round_trip * (crosses_origin & (start + end < round_trip))
    rank = np.where(is_scattered, row, np.where(is_reverse, -position, position))
    rank = np.where(on_any_piece(rows.part[row] < 0), rank, rows.part[row])
    _, distinct = np.unique(_numbered(cds, on, start, end, is_reverse), return_index=True)
    return distinct[np.lexsort((rank[distinct], cds[distinct]))]
