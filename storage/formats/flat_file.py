"""GenBank and EMBL files. Many records are one genome, and codons are taken from the DNA, not from /translation."""

import string
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from regnum.kernels.arrays import Bytes, Ints, Mask, offsets_of
from regnum.kernels.text.locations import MAX_NESTING, unfold_locations
from regnum.kernels.text.spans import Spans
from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats import annotation
from regnum.storage.formats.annotation import Annotation, CodingSequences, Parts
from regnum.storage.formats.compressed import BLOCK_BYTES, Stream
from regnum.storage.formats.dna import Chunk, Dna
from regnum.storage.formats.feature_table import Features, parse_features, place_parts

_PLACEHOLDERS = ("", ".", "xxx", "unknown", "<unknown")  # what programs write where there is no accession
_CUT_SHORT = "Download or copy it again."


class _Section(Enum):
    BETWEEN_RECORDS = auto()
    HEAD = auto()
    FEATURES = auto()
    SEQUENCE = auto()


@dataclass
class _Record:
    names: list[str]  # by which others may refer to it, the most exact first
    is_circular: bool


@dataclass
class _Walk:
    """One pass through a file. It yields the DNA, and keeps the records and their features."""

    stream: Stream
    wants_features: bool
    records: list[_Record] = field(default_factory=list)
    features: list[Features] = field(default_factory=list)
    _section: _Section = _Section.BETWEEN_RECORDS
    _tables: list[tuple[int, Bytes]] = field(default_factory=list)  # waiting to be parsed, each with its record

    def chunks(self) -> Iterator[Chunk]:
        for block in self.stream.blocks():
            yield self._read_block(block)
            waiting = sum(len(text) for _, text in self._tables)
            if waiting > limits.MAX_LOADED_BYTES or len(self.records) > limits.MAX_RECORDS:
                raise InputError(
                    self.stream.path, "has more features or records than any genome. Is it the right file?"
                )
            if waiting > BLOCK_BYTES and self._section is not _Section.FEATURES:
                self._parse_tables()
        if self._section is not _Section.BETWEEN_RECORDS:
            name = self.records[-1].names[0]
            raise InputError(self.stream.path, f"is cut short: record {name!r} does not end with //. {_CUT_SHORT}")
        self._parse_tables()

    def _read_block(self, block: Bytes) -> Chunk:
        lines, _ = Spans.whole(block).split("\n")
        # Only a line with a keyword can change the section. EMBL's FT lines all have one, so a run is one line here.
        first = lines.byte_at(0)
        is_table = (first == ord("F")) & (lines.byte_at(1) == ord("T"))
        is_keyed = ((first >= ord("A")) & (first <= ord("Z"))) | (first == ord("/"))
        keyed = lines[is_keyed & ~(is_table & np.append(False, is_table[:-1]))]

        bases: list[tuple[int, int]] = []
        n_before, at = [], 0
        for line, start, end in zip(keyed.to_list(), keyed.starts.tolist(), keyed.ends.tolist(), strict=True):
            self._keep(block, at, start, bases)
            n_records = len(self.records)
            self._enter(line)
            n_before += [len(bases)] * (len(self.records) - n_records)
            at = start if line.startswith("FT") else end
        self._keep(block, at, len(block), bases)

        starts, ends = np.array(bases, np.int64).reshape(-1, 2).T.copy()
        letters = Spans(block, starts, ends).without(string.digits + string.whitespace)
        names = Spans.of([""] * len(n_before))  # a record's best name may come in the next block
        return Chunk(self.stream.path, letters.data, names, offsets_of(letters.lengths)[n_before])

    def _keep(self, block: Bytes, start: int, end: int, bases: list[tuple[int, int]]) -> None:
        if self._section is _Section.SEQUENCE:
            bases.append((start, end))
        elif self._section is _Section.FEATURES and self.wants_features:
            self._tables.append((len(self.records) - 1, block[start:end]))

    def _enter(self, line: str) -> None:
        """LOCUS is not read by columns, nor its length trusted: Prokka runs the name and the length together."""
        keyword, *words = line.replace(";", " ").split()
        if keyword in ("LOCUS", "ID"):
            if self._section is not _Section.BETWEEN_RECORDS:
                name = self.records[-1].names[0]
                raise InputError(self.stream.path, f"record {name!r} does not end with //. {_CUT_SHORT}")
            name = words[0] if words else ""
            version = [f"{name}.{words[2]}"] if words[1:2] == ["SV"] and words[2:] and words[2].isdecimal() else []
            self.records.append(_Record([*version, name], "circular" in line.lower()))
            self._section = _Section.HEAD
        elif keyword.startswith("//"):
            self._section = _Section.BETWEEN_RECORDS
        elif self._section is _Section.BETWEEN_RECORDS:
            if keyword in ("FEATURES", "FT", "ORIGIN", "SQ"):
                raise InputError(self.stream.path, f"has a record without a LOCUS or ID line. {_CUT_SHORT}")
        elif self._section is _Section.SEQUENCE:
            if keyword not in ("CONTIG", "XX"):
                raise InputError(self.stream.path, f"has {line[:40]!r} inside the DNA of a record. {_CUT_SHORT}")
        elif keyword in ("ORIGIN", "SQ"):
            self._section = _Section.SEQUENCE
        else:
            self._section = _Section.FEATURES if keyword in ("FEATURES", "FT") else _Section.HEAD
            if words and words[0].lower() not in _PLACEHOLDERS and keyword in ("VERSION", "ACCESSION", "AC"):
                self.records[-1].names.insert(0 if keyword == "VERSION" else len(self.records[-1].names), words[0])

    def _parse_tables(self) -> None:
        texts = [text for _, text in self._tables]
        records = np.array([record for record, _ in self._tables], np.int64)
        starts = offsets_of(np.array(list(map(len, texts)), np.int64))[:-1]
        self._tables = []
        self.features.append(parse_features(np.concatenate([*texts, np.empty(0, np.uint8)]), records, starts))
        if sum(map(len, self.features)) > limits.MAX_FEATURES:
            raise InputError(self.stream.path, f"has over {limits.MAX_FEATURES:,} features, more than any genome.")


def read_flat_file(stream: Stream, other_dna: Callable[[], Dna] | None) -> Annotation:
    """`other_dna` is used only if the file has none of its own."""
    walk = _Walk(stream, wants_features=True)
    dna = Dna(lambda: _Walk(stream, wants_features=False).chunks(), walk.chunks())
    dna.names = _record_names(walk.records, dna.lengths)
    dna.check_names_differ()
    features = Features.concatenate(walk.features)
    is_cds = features.key.equals("CDS")
    if not dna.n_bases and other_dna:
        dna = other_dna()
    sequence_of = _sequences_of_records(walk.records, dna, features.record[is_cds], stream.path)
    is_circular = np.zeros(len(dna.names) + 1, np.bool_)
    is_circular[sequence_of] = [record.is_circular for record in walk.records]

    rrna = features[features.key.equals("rRNA")]
    texts, feature, is_reverse, _ = unfold_locations(rrna.location)
    rrna_parts = place_parts(texts, feature, is_reverse, sequence_of[rrna.record[feature]])

    cds = features[is_cds]
    parts, is_open, lacks_start = _locate(cds, walk.records, sequence_of, stream.path)
    sequences, is_misplaced = annotation.splice(parts, len(cds), dna, is_circular[:-1], stream.path)
    low, high = parts.extents(len(cds))
    phase = np.clip(cds.codon_start.numbers() - 1, 0, 2)
    coding = CodingSequences.of(
        sequences,
        ids=cds.locus_tag.otherwise(cds.protein_id).otherwise(cds.gene),
        locus_tags=cds.locus_tag,
        protein_ids=cds.protein_id,
        products=cds.product,
        contigs=dna.names[sequence_of[cds.record]],
        gene=annotation.number_genes(cds.locus_tag.otherwise(cds.gene_id).otherwise(cds.gene), cds.record, low, high),
        phase=phase,
        code=annotation.stated_codes(cds.transl_table, stream.path),
        n_declared_stops=annotation.declared_stops(cds.transl_except, sequence_of[cds.record], dna),
        is_pseudo=cds.is_pseudo
        | _in_pseudogenes(cds, low, high, features[features.is_pseudo & features.key.equals("gene")]),
        is_organelle=np.isin(cds.record, features.record[features.is_organelle]),
        is_misplaced=is_misplaced,
        is_partial=is_open | (phase > 0) | cds.transl_except.contains("aa:TERM"),
        lacks_start=lacks_start | (phase > 0),
    )
    trna = features[features.key.equals("tRNA") & ~features.is_pseudo]
    trna_genes = annotation.trna_genes(trna.product.to_list(), trna.anticodon.to_list(), sequence_of[trna.record], dna)
    coding = annotation.with_place_as_id(coding, low, high)
    return Annotation(coding, dna, parts, trna_genes, rrna_parts, is_circular[:-1])


def _record_names(records: list[_Record], lengths: Ints) -> Spans:
    """Records that share a placeholder for a name are numbered. Those of one name and length are the same record."""
    first_of: dict[str, dict[int, int]] = defaultdict(dict)
    names = []
    for number, (record, length) in enumerate(zip(records, lengths.tolist(), strict=True), start=1):
        alike = first_of[name := record.names[0]]
        first = alike.setdefault(length, number) if name.lower() not in _PLACEHOLDERS else number
        names.append(
            name if name.lower() not in _PLACEHOLDERS and first == next(iter(alike.values())) else f"{name}#{first}"
        )
    return Spans.of(names)


def _sequences_of_records(records: list[_Record], dna: Dna, with_cds: Ints, path: str) -> Ints:
    """Each record's place among the sequences, or -1."""
    if dna.path == path:
        sequence_of = np.where(dna.lengths > 0, np.arange(len(records)), -1)
        mend = "Download the full file (NCBI's _genomic.gbff), or put the assembly's FASTA beside it"
        problem = f"has genes but no DNA. {mend}."
    else:
        places = {name: place for place, name in enumerate(dna.names.to_list())}
        sequence_of = np.array([next((places[n] for n in each.names if n in places), -1) for each in records], np.int64)
        problem = f"is not in {dna.path}, whose sequences have names like {dna.names.text(0)!r}."
    if len(lacking := with_cds[sequence_of[with_cds] < 0]):
        raise InputError(path, f"record {records[lacking[0]].names[0]!r} {problem}")
    return sequence_of


def _locate(cds: Features, records: list[_Record], sequence_of: Ints, path: str) -> tuple[Parts, Mask, Mask]:
    """The parts, which CDS have an open end, and which an open start."""
    texts, feature, is_reverse, is_sound = unfold_locations(cds.location)
    if not is_sound.all():
        row = int(np.argmin(is_sound))
        shown = "".join(cds.location.text(row).split())[:60]
        raise InputError(
            path,
            f"in record {records[cds.record[row]].names[0]!r}, the location {shown!r} "
            f"is empty, has unbalanced brackets, or nests more than {MAX_NESTING} deep.",
        )
    sequence = sequence_of[cds.record[feature]]
    if (is_remote := texts.contains(":")).any():
        by_name = {
            name: place for record, place in zip(records, sequence_of.tolist(), strict=True) for name in record.names
        }
        sequence[is_remote] = [by_name.get(name, -1) for name in texts[is_remote].before(":").to_list()]
    opens_left, opens_right = texts.contains("<"), texts.contains(">")
    first = np.searchsorted(feature, np.arange(len(cds)))
    is_open = np.bincount(feature, opens_left | opens_right, len(cds)) > 0
    return (
        place_parts(texts, feature, is_reverse, sequence),
        is_open,
        np.where(is_reverse, opens_right, opens_left)[first],
    )


def _in_pseudogenes(cds: Features, low: Ints, high: Ints, genes: Features) -> Mask:
    """Which CDS share their name, and some bases, with a gene that is marked as a pseudogene."""
    is_pseudo = np.zeros(len(cds), np.bool_)
    if not len(genes):
        return is_pseudo
    texts, feature, is_reverse, _ = unfold_locations(genes.location)
    gene_low, gene_high = place_parts(texts, feature, is_reverse, feature).extents(len(genes))
    extents = defaultdict(list)
    for names in (genes.locus_tag, genes.gene):
        for row, name in enumerate(names.to_list()):
            extents[genes.record[row], name].append((gene_low[row], gene_high[row]))
    own = cds.locus_tag.otherwise(cds.gene)
    for row in np.flatnonzero((own.rows_in(genes.locus_tag) >= 0) | (own.rows_in(genes.gene) >= 0)).tolist():
        is_pseudo[row] = any(
            start < high[row] and low[row] < end for start, end in extents[cds.record[row], own.text(row)]
        )
    return is_pseudo
