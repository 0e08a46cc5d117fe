"""Which CDS rows of a GFF3 or GTF file make up one CDS, in what order, and which CDS are isoforms of one gene."""

from dataclasses import dataclass
from urllib.parse import unquote

import numpy as np

from regnum.kernels.arrays import Ints, Mask, Vector
from regnum.kernels.text.spans import Spans
from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats.gff_rows import GffRows

_MINUS = ord("-")


@dataclass(frozen=True)
class Pieces:
    """A piece is one CDS row under one of its parents. Pieces of one CDS share `cds`, and isoforms `gene`."""

    row: Ints
    cds: Ints
    gene: Ints
    ancestors: list[Ints]  # rows, from the parent up to the gene; -1 where there is none
    names: Spans  # of their transcripts


@dataclass(frozen=True)
class _Links:
    """One for each Parent of each row, sorted by row; an empty one for a row without."""

    child: Ints
    names: Spans
    parent: Ints  # the row with that ID; -1 if there is none
    identity: Ints  # the same for links to one parent, whether or not it has a row; -1 for an empty link


def gather_pieces(rows: GffRows, is_cds: Mask, sequence: Ints, path: str) -> Pieces:
    return _gtf_pieces(rows, is_cds, sequence) if rows.is_gtf.any() else _gff_pieces(rows, is_cds, sequence, path)


def is_gene(types: Spans) -> Mask:
    return types.tail(4).equals("gene")


def _gff_pieces(rows: GffRows, is_cds: Mask, sequence: Ints, path: str) -> Pieces:
    """The ID alone does not tell which rows are one CDS: NCBI gives separate copies of a protein the same one."""
    gene_rows = np.append(is_gene(rows.type), False)
    links = _links(rows, is_cds, gene_rows[:-1], sequence)
    to_transcript = (links.identity >= 0) & ~gene_rows[links.parent]
    # Prokka names both a CDS's mRNA and its gene as parents. That is one CDS, not two.
    has_transcript = np.bincount(links.child, to_transcript, len(rows))[links.child] > 0
    chosen = np.flatnonzero(is_cds[links.child] & (to_transcript | ~has_transcript))
    row, parent = links.child[chosen], links.identity[chosen]

    ids = rows.id.first_equal()[row]
    cds = _numbered_by_first_that_applies(
        (to_transcript[chosen], parent, _proteins_apart(rows.protein_id[row], parent)),
        (parent >= 0, parent, ids),
        (rows.id.is_filled[row], sequence[row], ids),
    )
    ancestors, top = _climb(links, chosen, gene_rows, rows, path)
    stated = rows.gene[row].otherwise(rows.gene.at(links.parent[chosen]))
    gene = _numbered_by_first_that_applies(
        (np.logical_or.reduce([gene_rows[level] for level in (*ancestors, np.full(len(row), -1))]), top, top),
        (stated.is_filled, sequence[row], stated.first_equal()),
        (top >= 0, top, top),
        (np.ones(len(row), np.bool_), cds, cds),
    )
    names = rows.name.at(links.parent[chosen]).otherwise(links.names[chosen])
    return Pieces(row, cds, gene, ancestors, names.only(to_transcript[chosen] & ~rows.locus_tag.is_filled[row]))


def _links(rows: GffRows, is_cds: Mask, is_gene_row: Mask, sequence: Ints) -> _Links:
    """IDs repeat. A parent on the child's own sequence goes first; then a CDS takes a transcript, and that a gene."""
    names, child = rows.parent.split(",")
    names = names.strip()
    names = names.edit(names.contains("%"), unquote)
    ids = Spans.concatenate([rows.id, names]).first_equal()
    on_sequence = _numbered(ids, np.append(sequence, sequence[child]))

    parent = np.full(len(child), -1)
    for keys in (on_sequence, ids):
        transcript, gene = (_row_with(keys, among, len(rows)) for among in (~is_cds & ~is_gene_row, is_gene_row))
        first, second = np.where(is_cds[child], (transcript, gene), (gene, transcript))
        parent = np.where(parent >= 0, parent, np.where(first >= 0, first, second))
    parent[~names.is_filled | (parent == child)] = -1
    identity = _numbered_by_first_that_applies(
        (parent >= 0, parent, parent), (names.is_filled, ids[len(rows) :], parent)
    )
    return _Links(child, names, parent, np.where(names.is_filled, identity, -1))


def _row_with(keys: Ints, among: Mask, n_rows: int) -> Ints:
    """For each link, the first of these rows with its key, or -1. `keys` are the rows' and then the links'."""
    rows = np.flatnonzero(among)[::-1]
    row_of = np.full(len(keys), -1)
    row_of[keys[rows]] = rows
    return row_of[keys[n_rows:]]


def _climb(links: _Links, start: Ints, gene_rows: Mask, rows: GffRows, path: str) -> tuple[list[Ints], Ints]:
    """The rows above these links, as far as a gene and not on to its operon; and the identity of the topmost."""
    first_link = np.searchsorted(links.child, np.arange(len(rows)))
    ancestors: list[Ints] = []
    top, level = links.identity[start], links.parent[start]
    while (level >= 0).any():
        if len(ancestors) == limits.MAX_ANCESTORS:
            name = rows.id.text(int(level.max()))
            raise InputError(
                path, f"the Parent links above {name!r} go round in a circle, or over {len(ancestors)} deep."
            )
        ancestors.append(level)
        above = first_link[level]
        goes_on = (level >= 0) & ~gene_rows[level] & (links.identity[above] >= 0)
        top, level = np.where(goes_on, links.identity[above], top), np.where(goes_on, links.parent[above], -1)
    return ancestors, top


def _proteins_apart(protein_ids: Spans, transcript: Ints) -> Ints:
    """A transcript may carry several proteins. Rows that name none go with its first."""
    numbers, is_named = protein_ids.first_equal() + 1, protein_ids.is_filled
    first_of = np.zeros(transcript.max(initial=0) + 2, np.int64)
    first_of[transcript[is_named][::-1]] = numbers[is_named][::-1]
    return np.where(is_named, numbers, first_of[transcript])


def _gtf_pieces(rows: GffRows, is_cds: Mask, sequence: Ints) -> Pieces:
    """One CDS is the rows with one transcript and gene. UCSC repeats these on other chromosomes."""
    row = np.flatnonzero(is_cds)
    transcripts, genes = rows.id[row], rows.gene[row]
    place = np.where(rows.is_trans_spliced[row], -1, sequence[row])
    names = _numbered(transcripts.first_equal(), genes.first_equal())
    cds = _numbered_by_first_that_applies((transcripts.is_filled | genes.is_filled, names, place))
    gene = _numbered_by_first_that_applies((genes.is_filled, genes.first_equal(), place), (~genes.is_filled, cds, cds))
    ancestors = [
        transcripts.rows_in(rows.id.only(rows.type.equals("transcript", "mRNA"))),
        genes.rows_in(rows.gene.only(is_gene(rows.type))),
    ]
    # NCBI's prokaryotes have no transcripts, and a placeholder for their ids.
    is_placeholder = transcripts.contains("unassigned_transcript") | transcripts.contains("unknown_transcript")
    return Pieces(row, cds, gene, ancestors, transcripts.only(~is_placeholder))


def reading_order(pieces: Pieces, rows: GffRows, sequence: Ints, circumferences: Ints) -> Ints:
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


def _numbered(*columns: Vector) -> Ints:
    """A number for each distinct combination of values, in order of first appearance."""
    order = np.lexsort(columns)
    is_new = np.ones(len(order), np.bool_)
    is_new[1:] = np.logical_or.reduce([np.diff(column[order]) != 0 for column in columns])
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.argsort(np.argsort(order[is_new]))[np.cumsum(is_new) - 1]
    return numbers


def _numbered_by_first_that_applies(*rules: tuple[Mask, Ints, Ints]) -> Ints:
    """A rule is where it applies and two keys. Items of one rule and equal keys share a number; the rest are alone."""
    applies, first, second = zip(*rules, strict=True)
    alone = np.arange(len(applies[0]))
    return _numbered(
        np.select(applies, range(len(rules)), -1), np.select(applies, first, alone), np.select(applies, second)
    )
