"""GFF3 and GTF with their DNA. Rows come in any order, and gene, mRNA and exon rows are optional."""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import or_
from urllib.parse import unquote

import numpy as np

from regnum.kernels.arrays import Ints, Mask
from regnum.kernels.text.spans import Spans
from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats import annotation
from regnum.storage.formats.annotation import Annotation, CodingSequences, Parts
from regnum.storage.formats.compressed import Stream
from regnum.storage.formats.dna import Chunk, Dna
from regnum.storage.formats.fasta import dna_chunks
from regnum.storage.formats.gff_pieces import gather_pieces, is_gene, reading_order
from regnum.storage.formats.gff_rows import CDS_TYPES, GffFile, GffRows

_PLUS, _MINUS = b"+-"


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
    rrna = np.flatnonzero(rows.is_rrna)
    rrna_parts = Parts(rrna, sequence[rrna], rows.start[rrna], rows.end[rrna], rows.strand[rrna] == _MINUS)
    pieces = gather_pieces(rows, is_cds, sequence, path)
    order = reading_order(pieces, rows, sequence, dna.lengths * is_circular)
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
    phase = own.phase * ~_is_whole_gene(sequences)
    lacks_start = (phase > 0) | inherited(rows.lacks_start, 1)
    locus_tags = nearest(rows.locus_tag)
    coding = CodingSequences.of(
        sequences,
        ids=pieces.names[order[first]].otherwise(locus_tags).otherwise(own.name),
        locus_tags=locus_tags,
        protein_ids=own.protein_id,
        products=nearest(rows.product),
        contigs=dna.names[on],
        gene=pieces.gene[order[first]],
        phase=phase,
        code=own.code,
        n_declared_stops=np.maximum(annotation.declared_stops(own.transl_except, on, dna), _selenocysteines(rows, own)),
        is_pseudo=inherited(rows.is_pseudo),
        is_organelle=is_organelle[on],
        is_misplaced=is_misplaced,
        is_partial=lacks_start | inherited(rows.is_partial, 1) | own.transl_except.contains("aa:TERM"),
        lacks_start=lacks_start,
        is_minor_transcript=inherited(rows.is_minor_transcript & ~is_gene(rows.type), 1),
    )
    is_trna = rows.type.equals("tRNA") & ~rows.is_pseudo
    anticodons = list(map(unquote, rows.anticodon[is_trna].to_list()))
    trna_genes = annotation.trna_genes(rows.product[is_trna].to_list(), anticodons, sequence[is_trna], dna)
    coding = annotation.with_place_as_id(coding, *parts.extents(n_cds))
    return Annotation(coding, dna, parts, trna_genes, rrna_parts, is_circular)


def _is_whole_gene(sequences: Spans) -> Mask:
    """From start to stop in frame. Some programs give such a gene a phase, and mean its frame on the contig."""
    is_in_frame: Mask = sequences.lengths % 3 == 0
    return is_in_frame & sequences.head(3).equals("ATG", "GTG", "TTG") & sequences.tail(3).equals("TAA", "TAG", "TGA")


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


def _selenocysteines(rows: GffRows, cds: GffRows) -> Ints:
    """Ensembl declares each in a row of its own."""
    declared = rows[rows.type.equals("Selenocysteine", "stop_codon_redefined_as_selenocysteine")]
    transcripts, own = (declared.id, cds.id) if rows.is_gtf.any() else (declared.parent, cds.parent)
    per_transcript = np.bincount(transcripts.first_equal(), minlength=len(declared) + 1)
    return per_transcript[own.rows_in(transcripts)]
