"""Domain hits, from HMMER's --domtblout, pfam_scan, Pfam's proteome files, InterProScan or a plain table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from regnum.kernels.arrays import Bytes, Floats, Ints
from regnum.kernels.text.spans import Spans
from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats.cells import Cells, with_tabs
from regnum.storage.formats.compressed import Stream
from regnum.storage.formats.domain_layout import (
    BLANKS,
    DOMTBLOUT,
    FOREIGN_MARKS,
    LONGEST_OPENING,
    Layout,
    as_utf8,
    layout_of,
)

TYPES = ("Family", "Domain", "Motif", "Repeat", "Coiled-coil", "Disordered")
_TEXTS = ("protein", "gene", "family", "genome", "target", "target_accession", "query", "query_accession")
_LENGTHS = ("length", "target_length", "query_length")
_SIDES = {"hmmsearch": ("target", "query"), "hmmscan": ("query", "target")}  # of the protein, and of the family
_NOTHING = ("-", "NA", "nan", "\\N")
_GO_ID = len("GO:0005524")

_Columns = dict[str, Any]


@dataclass(frozen=True)
class DomainHits:
    """Vectors have a value for every hit, in the order of the file."""

    path: str
    format: str  # hmmsearch, hmmscan, pfam_scan, pfam_proteome, interproscan or table
    release: str  # of Pfam; empty unless the file says it
    is_thresholded: bool  # false for a domtblout that does not show that it was made with --cut_ga
    proteins: Spans
    genes: Spans  # empty where not given
    families: Spans  # the accession without its version, else the name
    starts: Ints  # of the alignment, from 1
    ends: Ints  # inclusive
    scores: Floats  # of the domain, as are the E-values; NaN if missing
    evalues: Floats
    type_ranks: Ints  # a position in TYPES, or their number if it is not known
    lengths: Ints  # of the protein; 0 if it is not known
    terms: tuple[Spans, Spans]  # not by hit: the distinct pairs of a protein and a GO id

    @property
    def n_proteins(self) -> int:
        return int(np.count_nonzero(self.proteins.first_equal() == np.arange(len(self.starts))))


def read_domain_hits(stream: Stream) -> DomainHits:
    return _Reader(stream).read()


class _Reader:
    def __init__(self, stream: Stream) -> None:
        self._path, self._blocks = stream.path, _utf8_blocks(stream)
        self._first_block = next(self._blocks)
        self._layout = layout_of(self._first_block[:LONGEST_OPENING].tobytes(), self._path)
        self._comments: list[str] = []
        self._n_lines = self._n_rows = 0

    def read(self) -> DomainHits:
        parts = [self._parse(self._first_block)]
        for block in self._blocks:
            parts[-1] = _joined(parts[-1:])  # packed, so that its block can go
            parts.append(self._parse(block))
            if sum(len(part["start"]) for part in parts) > limits.MAX_FEATURES:
                raise InputError(self._path, f"has over {limits.MAX_FEATURES:,} hits, more than any genome.")
        columns = parts[0] if len(parts) == 1 else _joined(parts)
        n_hits, comments = len(columns["start"]), "\n".join(self._comments)
        name, is_thresholded = self._layout.format, True
        if name == DOMTBLOUT:
            self._refuse_if_unfinished(comments)
            name = self._program(columns, comments)
            columns |= _by_side(columns, *_SIDES[name])
            settings = re.findall(r"Option settings:.*", comments)
            n_searches = max(1, comments.count("target name"), len(settings))  # files may have been joined
            is_thresholded = sum("--cut_ga" in each for each in settings) == n_searches
        else:
            columns["family"] = _without_version(columns["family"])
        if self._n_rows and not n_hits and "analysis" in self._layout.columns:
            raise InputError(
                self._path,
                "has no row from Pfam, so it does not tell the genome's domains. Run InterProScan with -appl Pfam.",
            )
        if "genome" in columns and columns["genome"].first_equal().any():
            raise InputError(self._path, "holds the hits of several genomes. Split it into a file for each.")
        release = re.search(r"Pfam version (\d+(?:\.\d+)?)", comments)
        none = columns["protein"][:0]
        return DomainHits(
            path=self._path,
            format=name,
            release=release[1] if release else "",
            is_thresholded=is_thresholded,
            proteins=columns["protein"],
            genes=columns.get("gene", columns["protein"].head(0)),
            families=columns["family"],
            starts=columns["start"],
            ends=columns["end"],
            scores=columns.get("score", np.full(n_hits, np.nan)),
            evalues=columns.get("evalue", np.full(n_hits, np.nan)),
            type_ranks=columns.get("type", np.full(n_hits, len(TYPES))),
            lengths=columns.get("length", np.zeros(n_hits, np.int64)),
            terms=_distinct(columns.get("term_protein", none), columns.get("term", none)),
        )

    def _parse(self, block: Bytes) -> _Columns:
        cells, places, found = self._cells(block), self._layout.columns, _Columns()
        cells.refuse(cells.counts < self._layout.n_cells, f"it has fewer than {self._layout.n_cells} columns")
        if self._layout.headings:
            _tidy_table(cells, self._layout)
        starts, ends = (cells.whole_numbers(places[name], name) for name in ("start", "end"))
        if "terms" in places:
            found["term_protein"], found["term"] = _terms(cells.text(places["protein"]), cells.text(places["terms"]))
        self._n_rows += len(starts)
        is_hit = np.ones(len(starts), np.bool_)
        if "analysis" in places:
            is_hit &= cells.text(places["analysis"]).equals("Pfam", "PFAM", "pfam", "PfamA", "HMMPfam")
        if "significance" in places:
            is_hit &= cells.text(places["significance"]).numbers() != 0
        cells.keep(is_hit)
        found |= {"start": starts[is_hit], "end": ends[is_hit]}
        cells.refuse(found["start"] < 1, "its start is 0, but residues count from 1")
        cells.refuse(found["end"] < found["start"], "it ends before it starts")

        found |= {name: cells.text(places[name]) for name in _TEXTS if name in places}
        for name in ("protein", "family"):
            if name in found:
                cells.refuse(~found[name].is_filled, f"it names no {name}")
        if "gene" in found:
            found["gene"] = found["gene"].only(~found["gene"].equals(*_NOTHING))
        found |= {name: cells.text(places[name]).before(".").numbers().clip(0) for name in _LENGTHS if name in places}
        for name, what in (("score", "score"), ("evalue", "E-value")):
            if name in places:
                found[name] = cells.floats(places[name], what)
        if "type" in places:
            types = cells.text(places["type"])
            found["type"] = np.select([types.equals(each) for each in TYPES], range(len(TYPES)), len(TYPES))
        return found

    def _cells(self, block: Bytes) -> Cells:
        separator = self._layout.separator
        if separator not in (BLANKS, "\t"):
            block = with_tabs(block, separator)
        lines = Spans.whole(block).split("\n")[0].strip("\r\x1a")
        lines = lines.skip(3 * lines.head(3).equals("\ufeff"))  # left where files were joined
        numbers = self._n_lines + 1 + np.arange(len(lines))
        self._n_lines += len(lines) - 1
        filled = lines.strip(' \t"')
        is_comment = filled.byte_at(0) == ord("#")
        self._comments += lines[is_comment].to_list()
        is_row = filled.is_filled & ~is_comment & (numbers > self._layout.n_above)
        if is_row[-1] and self._layout.format == DOMTBLOUT and any("target name" in each for each in self._comments):
            raise InputError(self._path, f"is cut short in line {numbers[-1]}. Copy it again, or repeat the search.")
        return Cells(self._path, lines[is_row], numbers[is_row], at_tabs=separator != BLANKS)

    def _refuse_if_unfinished(self, comments: str) -> None:
        """HMMER writes a header as a search begins and a trailer as it ends. Without comments there is no telling."""
        n_trailers = comments.count("Option settings:")
        is_vouched_for = comments.count("[ok]") > n_trailers
        if comments.count("target name") > n_trailers and not is_vouched_for:
            raise InputError(
                self._path,
                "has HMMER's header without its closing '# [ok]', so the search or the copy was cut short. Repeat it. "
                "If the file is whole (pyhmmer and HMMER 3.0 write no trailer), add the line '# [ok]' at its end.",
            )

    def _program(self, columns: _Columns, comments: str) -> str:
        """hmmsearch and hmmscan write one header, but swap the protein and the family."""
        if not (programs := set(re.findall(r"Program:\s+(\w+)", comments))):
            accessions = {program: columns[f"{family}_accession"] for program, (_, family) in _SIDES.items()}
            programs = {program for program, each in accessions.items() if not each.equals("-").all()}
            if len(programs) > 1:
                programs = {program for program, each in accessions.items() if each.head(2).equals("PF").any()}
        elif programs - _SIDES.keys():
            raise InputError(self._path, f"is from {min(programs - _SIDES.keys())}. Use hmmsearch or hmmscan.")
        elif len(programs) > 1:
            raise InputError(self._path, "joins the output of hmmsearch and hmmscan. Keep one of them.")
        if len(programs) != 1 and len(columns["start"]):
            raise InputError(
                self._path,
                "does not show whether hmmsearch or hmmscan wrote it, and they swap their columns. "
                "Add the line '# Program: hmmsearch' or '# Program: hmmscan'.",
            )
        return max(programs, default="hmmsearch")


def _utf8_blocks(stream: Stream) -> Iterator[Bytes]:
    blocks = (block for block in stream.blocks() if len(block) or stream.checksum)
    first = next(blocks)
    if first[:4].tobytes().startswith(FOREIGN_MARKS):
        yield np.frombuffer(as_utf8(stream), np.uint8)
    else:
        yield first
        yield from blocks


def _tidy_table(cells: Cells, layout: Layout) -> None:
    """Leave out the headers of joined tables, and proteins that are listed without a domain."""
    n_columns = len(layout.headings)
    if layout.separator == BLANKS:
        cells.refuse(cells.counts != n_columns, f"it does not have the header's {n_columns} columns")
    cells.refuse(cells.text(n_columns).is_filled, "it has more cells than the header")
    family, start = (cells.text(layout.columns[name]) for name in ("family", "start"))
    is_bare = np.logical_and(*(~each.is_filled | each.equals(*_NOTHING) for each in (family, start)))
    is_bare &= cells.counts > max(layout.columns["family"], layout.columns["start"])
    cells.keep(~is_bare & ~start.equals(layout.headings[layout.columns["start"]]))


def _joined(parts: Sequence[_Columns]) -> _Columns:
    return {
        name: (Spans.concatenate if isinstance(first, Spans) else np.concatenate)([part[name] for part in parts])
        for name, first in parts[0].items()
    }


def _by_side(columns: _Columns, protein: str, family: str) -> _Columns:
    accessions = columns[f"{family}_accession"]
    return {
        "protein": columns[protein],
        "length": columns[f"{protein}_length"],
        "family": _without_version(accessions.only(~accessions.equals("-"))).otherwise(columns[family]),
    }


def _without_version(families: Spans) -> Spans:
    """PF00069.25 has a version. A name such as GH5.1 or 3.40.50.300 has none."""
    stems = families.before(".")
    versions = families.skip(stems.lengths + 1)
    has_version = (stems.lengths > 5) & (stems.tail(5).numbers() >= 0) & (versions.numbers() >= 0)
    return Spans(families.data, families.starts, np.where(has_version, stems.ends, families.ends))


def _terms(proteins: Spans, cells: Spans) -> tuple[Spans, Spans]:
    """Newer versions put a term's source in brackets after it. Without --goterms, pathways may stand in this column."""
    rows = np.flatnonzero(cells.lengths >= _GO_ID)
    pieces, owners = cells[rows].split("|")
    terms = pieces.head(_GO_ID)
    is_term = terms.head(3).equals("GO:") & (terms.lengths == _GO_ID) & (terms.skip(3).numbers() >= 0)
    return proteins[rows[owners[is_term]]], terms[is_term]


def _distinct(proteins: Spans, terms: Spans) -> tuple[Spans, Spans]:
    _, rows = np.unique(proteins.first_equal() * 10**7 + terms.skip(3).numbers(), return_index=True)
    return proteins[rows], terms[rows]
