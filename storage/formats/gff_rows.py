"""The rows of a GFF3 or GTF file, as columns. Fields are split on tabs only, and quotes mean nothing in GFF3."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any
from urllib.parse import unquote

import numpy as np

from regnum.kernels.arrays import Bytes, Ints, Mask
from regnum.kernels.text.spans import Spans
from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats.annotation import Columns, names_an_organelle, stated_codes
from regnum.storage.formats.compressed import Stream

CDS_TYPES = ("CDS", "pseudogenic_CDS")
_UNNEEDED = ("exon", "intron", "start_codon", "stop_codon", "five_prime_UTR", "three_prime_UTR", "UTR")
_ALIGNMENTS = ("match", "match_part", "cDNA_match", "protein_match", "expressed_sequence_match")
_BIOTYPES = ("biotype", "gene_biotype", "gene_type", "transcript_biotype", "transcript_type")
_IDS = ("gene_id", "transcript_id", "protein_id", "locus_tag", "product")
_MARKS = ("pseudo", "pseudogene", "partial", "part", "exception", "transl_except", "transl_table", "anticodon")
_GTF_KEYS = (*_BIOTYPES, *_IDS, *_MARKS, "proteinId", "name")
_GFF_KEYS = (
    *(*_BIOTYPES, *_IDS, *_MARKS, "ID", "Parent", "geneID", "description", "tag", "anti_codon"),
    *("start_range", "end_range", "Is_circular", "genome"),
)
_GTF_ATTRIBUTE = re.compile(r"\s*\w+\s+[^=\s]")


@dataclass(frozen=True)
class GffRows(Columns):
    """In a GTF file, `id` is the transcript, and there is no `parent`."""

    sequence: Spans
    type: Spans
    start: Ints
    end: Ints
    strand: Bytes
    phase: Ints
    id: Spans
    parent: Spans
    gene: Spans  # where a row names its gene in an attribute
    name: Spans  # the id without the prefix that a database gave it
    locus_tag: Spans
    protein_id: Spans
    product: Spans
    transl_except: Spans
    anticodon: Spans
    part: Ints
    code: Ints
    is_gtf: Mask
    is_rrna: Mask
    is_pseudo: Mask
    is_minor_transcript: Mask
    is_trans_spliced: Mask
    is_partial: Mask
    lacks_start: Mask
    is_circular: Mask
    is_organelle: Mask


@dataclass
class GffFile:
    """`rows` reads up to the DNA, if the file has any; `dna_blocks` is then the rest."""

    stream: Stream
    dna_blocks: Iterator[Bytes] | None = None
    _n_lines: int = 0
    _code: int = 0  # Prodigal states it in a comment, and in metagenome mode anew for each contig
    _tables: list[GffRows] = field(default_factory=list)

    def rows(self) -> GffRows:
        for lines in self.annotation():
            self._tables.append(GffRows.concatenate([self._parse(lines)]))
            if sum(map(len, self._tables)) > limits.MAX_FEATURES:
                raise InputError(self.stream.path, f"has over {limits.MAX_FEATURES:,} features, more than any genome.")
        return self._tables[0] if len(self._tables) == 1 else GffRows.concatenate(self._tables)

    def annotation(self) -> Iterator[Spans]:
        """The lines before the DNA, which starts at the first ``>``, with or without ``##FASTA`` above it."""
        blocks = self.stream.blocks()
        for block in blocks:
            (found,) = Spans.whole(block).find("\n>")
            end = 0 if block[:1].tobytes() == b">" else found
            yield Spans.whole(block[:end]).split("\n")[0]
            if end < len(block):
                self.dna_blocks = (each for part in ([block[end:]], blocks) for each in part)
                return

    def _parse(self, lines: Spans) -> GffRows:
        numbers = self._n_lines + 1 + np.arange(len(lines))
        self._n_lines += len(lines) - 1
        lines = lines.strip(" \r")
        is_comment = lines.strip('"').byte_at(0) == ord("#")
        codes = self._prodigal_codes(lines.only(is_comment))
        is_row = ~is_comment & lines.strip().is_filled & ~lines.before(" ").equals("track", "browser")
        lines, numbers, codes = lines[is_row], numbers[is_row], codes[is_row]

        cells, owner = lines.split("\t")
        n_cells = np.bincount(owner, minlength=len(lines))
        self._refuse(n_cells < 8, lines, numbers, "does not have nine columns divided by tabs")
        first = np.cumsum(n_cells) - n_cells
        is_needed = ~cells[first + 2].strip().equals(*_UNNEEDED, *_ALIGNMENTS)
        lines, numbers, codes, first = lines[is_needed], numbers[is_needed], codes[is_needed], first[is_needed]

        sequence, source, kind, start, end, _, strand, phase = (cells[first + column].strip() for column in range(8))
        is_cds = kind.equals(*CDS_TYPES)
        starts, ends = start.numbers(), end.numbers()
        self._refuse(is_cds & ((starts < 0) | (ends < 0)), lines, numbers, "has a start or end that is no whole number")
        attributes = Spans(lines.data, cells.ends[first + 7], lines.ends).strip()
        # A spreadsheet puts quotes round a cell that holds a comma or a quote.
        is_quoted = (attributes.byte_at(0) == ord('"')) & (attributes.byte_at(-1) == ord('"'))
        attributes = attributes.edit(is_quoted, lambda cell: cell[1:-1].replace('""', '"'))
        is_gtf = is_cds.any() and bool(_GTF_ATTRIBUTE.match(attributes.text(int(np.argmax(is_cds)))[:200]))
        read = _gtf_attributes if is_gtf else _gff_attributes
        stated = read(attributes, is_cds, strand.byte_at(0) == ord("-"))
        own_codes = stated_codes(stated.pop("transl_table"), self.stream.path)
        stated["is_pseudo"] |= kind.contains("pseudogen")
        stated["is_rrna"] |= kind.contains("rRNA")
        return GffRows(
            sequence=sequence,
            type=kind,
            start=starts - 1,
            end=ends,
            strand=strand.byte_at(0),
            phase=np.clip(phase.numbers(), 0, 2) * ~source.equals("FIG"),  # RAST writes the start modulo 3 there
            code=np.where(own_codes > 0, own_codes, codes),
            is_gtf=np.full(len(lines), is_gtf),
            **stated,
        )

    def _prodigal_codes(self, comments: Spans) -> Ints:
        stated = stated_codes(comments.after("# Model Data:").after("transl_table=").before(";"), self.stream.path)
        latest = np.maximum.accumulate(np.arange(1, len(stated) + 1) * (stated > 0))
        codes = np.append(self._code, stated)[latest]
        self._code = int(codes[-1])
        return codes

    def _refuse(self, is_bad: Mask, lines: Spans, numbers: Ints, problem: str) -> None:
        if is_bad.any():
            row = int(np.argmax(is_bad))
            raise InputError(
                self.stream.path, f"line {numbers[row]} {problem}: {lines.text(row)[:60]!r}. Mend or delete it."
            )


def _gff_attributes(attributes: Spans, is_cds: Mask, is_reverse: Mask) -> dict[str, Any]:
    fields = attributes.fields(_GFF_KEYS, ";", "=")

    def value(key: str) -> Spans:
        return fields[key].before(";").strip()

    def decoded(text: Spans) -> Spans:
        return text.edit(text.contains("%"), unquote)

    biotype = value("biotype").only(~is_cds).otherwise(value("transcript_biotype")).otherwise(value("transcript_type"))
    partial = value("partial").only(is_cds)
    opens_left = (value("start_range").is_filled & is_cds) | (partial.byte_at(0) == ord("1"))
    opens_right = (value("end_range").is_filled & is_cds) | (partial.byte_at(1) == ord("1"))
    tags = value("tag")
    return {
        "id": decoded(value("ID")),
        "parent": value("Parent").otherwise(value("transcript_id").only(is_cds)),
        "gene": value("gene_id").otherwise(value("geneID")),
        "name": decoded(value("transcript_id").only(~is_cds).otherwise(value("ID"))),
        "locus_tag": decoded(value("locus_tag").otherwise(value("gene_id"))),
        "protein_id": decoded(value("protein_id")),
        "product": decoded(value("product").otherwise(value("description"))),
        "transl_except": decoded(value("transl_except")),
        "transl_table": value("transl_table").only(is_cds),
        "anticodon": value("anticodon").otherwise(value("anti_codon")),
        "part": value("part").before("/").numbers(),
        "is_rrna": _is_rrna(value),
        "is_pseudo": _is_pseudo(value),
        "is_minor_transcript": _is_minor(biotype),
        "is_trans_spliced": value("exception").contains("trans-splicing"),
        "is_partial": opens_left | opens_right | partial.equals("true") | tags.contains("cds_end_NF"),
        "lacks_start": np.where(is_reverse, opens_right, opens_left) | tags.contains("cds_start_NF"),
        "is_circular": value("Is_circular").equals("true"),
        "is_organelle": names_an_organelle(value("genome")),
    }


def _gtf_attributes(attributes: Spans, is_cds: Mask, is_reverse: Mask) -> dict[str, Any]:
    fields = attributes.fields(_GTF_KEYS, ";", " ")

    def value(key: str) -> Spans:
        rest = fields[key].strip(" ")
        is_quoted = rest.byte_at(0) == ord('"')
        return rest.only(is_quoted).skip(1).before('"').otherwise(rest.only(~is_quoted).before(";").strip())

    # JGI's files have neither of the usual ids, and name the protein instead.
    transcript = value("transcript_id").otherwise(value("proteinId")).otherwise(value("name"))
    never = np.zeros(len(attributes), np.bool_)
    return {
        "id": transcript,
        "parent": transcript.only(never),
        "gene": value("gene_id"),
        "name": transcript,
        "locus_tag": value("locus_tag").otherwise(value("gene_id")),
        "protein_id": value("protein_id"),
        "product": value("product"),
        "transl_except": fields["transl_except"].only(is_cds),
        "transl_table": value("transl_table"),
        "anticodon": value("anticodon"),
        "part": value("part").numbers(),
        "is_rrna": _is_rrna(value),
        "is_pseudo": _is_pseudo(value),
        "is_minor_transcript": _is_minor(value("transcript_biotype").otherwise(value("transcript_type"))),
        "is_trans_spliced": value("exception").contains("trans-splicing"),
        "is_partial": value("partial").equals("true") | attributes.contains("cds_end_NF"),
        "lacks_start": attributes.contains("cds_start_NF"),
        "is_circular": never,
        "is_organelle": never,
    }


def _is_rrna(value: Callable[[str], Spans]) -> Mask:
    return reduce(or_, (value(key).equals("rRNA") for key in _BIOTYPES))


def _is_pseudo(value: Callable[[str], Spans]) -> Mask:
    marks = [value(key).contains("pseudogene") for key in _BIOTYPES]
    return reduce(or_, marks, value("pseudo").equals("true") | value("pseudogene").is_filled)


def _is_minor(biotype: Spans) -> Mask:
    return biotype.is_filled & ~biotype.equals("protein_coding", "mRNA", "CDS")
