"""Whether a file lists domain hits, and in which columns, from its first lines. No kernel is loaded."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats.compressed import Stream, open_content
from regnum.storage.formats.sheet import HEADER_WITHIN, WORKBOOK_MAGIC, column_name, worksheets
from regnum.storage.formats.sniff import unrecognised

DOMTBLOUT, BLANKS = "domtblout", " "
_ROW_WITHIN = 10  # lines that are not comments
_FIRST_LOOK, LONGEST_OPENING = 8 << 10, 256 << 10  # bytes; the pathways of one InterProScan row can fill the first
FOREIGN_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, *WORKBOOK_MAGIC)  # as spreadsheets save tables


class Layout(NamedTuple):
    format: str
    columns: Mapping[str, int]
    n_cells: int  # that every row has at least
    separator: str = BLANKS
    n_above: int = 0  # lines of title and header
    headings: Sequence[str] = ()  # of a table


class NotHitsError(InputError):
    """The file is sound text of some other kind."""


class OtherOutputError(InputError):
    """A domain search wrote the file, but not in a form that can be read."""


_PFAM = {"protein": 0, "start": 1, "end": 2, "family": 5, "type": 7, "score": 11, "evalue": 12}
_PFAM_SCAN = Layout("pfam_scan", _PFAM | {"significance": 13}, 15)
_PFAM_PROTEOME = Layout("pfam_proteome", _PFAM, 14)
_INTERPROSCAN = Layout(
    "interproscan",
    {"protein": 0, "length": 2, "analysis": 3, "family": 4, "start": 6, "end": 7, "evalue": 8, "terms": 13},
    11,
)
_SIDES = {"target": 0, "target_accession": 1, "target_length": 2, "query": 3, "query_accession": 4, "query_length": 5}
_DOMTBLOUT = Layout(DOMTBLOUT, _SIDES | {"evalue": 12, "score": 13, "start": 17, "end": 18}, 22)

# A table needs the first four. Of several headings for one column, the first that it has is taken.
_HEADINGS = {
    "protein": ("protein", "protein_id", "protein_accession", "seq_id"),
    "family": ("pfam", "pfam_acc", "pfam_accession", "pfam_id", "hmm_acc", "signature_accession", "family", "domain"),
    "start": ("start", "ali_from", "ali_start", "aln_start", "alignment_start", "start_location", "from"),
    "end": ("end", "ali_to", "ali_end", "aln_end", "alignment_end", "stop_location", "stop", "to"),
    "gene": ("gene", "gene_id"),
    "score": ("score", "bit_score", "bitscore"),
    "evalue": ("i_evalue", "evalue", "e_value"),
    "type": ("type",),
    "length": ("protein_length", "sequence_length"),
    "analysis": ("analysis",),
    "significance": ("significance",),
    "genome": ("genome_id", "genome"),
}
_NEEDED = tuple(_HEADINGS)[:4]
_COMMENTS = (
    (re.compile(r"-- this domain --|\stlen\s+query name"), _DOMTBLOUT),
    (re.compile(r"pfam_scan\.pl|<E-value>\s+<significance>"), _PFAM_SCAN),
    (re.compile(r"Pfam-A regions from|<E-value>\s+<clan>"), _PFAM_PROTEOME),
)
_TBLOUT = "is HMMER's --tblout, which does not say where the domains lie. Run it again with --domtblout."
_OTHER_OUTPUTS = (
    (re.compile(r"^#.*-- best 1 domain --", re.MULTILINE), _TBLOUT),
    (re.compile(r"^(\S+ +){4}([-+.e\d]+ +){7}(\d+ +){6}\d+( |$)", re.MULTILINE), _TBLOUT),
    (re.compile(r"^# hmms(earch|can) :: ", re.MULTILINE), "is HMMER's report. Give the file that --domtblout writes."),
)
_EXPECTED = (
    "domain hits (HMMER's --domtblout, pfam_scan, Pfam's or InterProScan's TSV, "
    "or a table headed protein, pfam, start and end)"
)


def sniff_domains(path: str) -> Layout:
    with open_content(path, only_start=True) as content:
        opening = content.read(_FIRST_LOOK)
        if opening.count(b"\n") < 2:
            opening += content.read(LONGEST_OPENING)
    return layout_of(as_utf8(Stream(path)) if opening.startswith(FOREIGN_MARKS) else opening, path)


def as_utf8(stream: Stream) -> bytes:
    """A file that begins with one of `FOREIGN_MARKS`. Of a workbook, the longest sheet."""
    content = stream.whole(limits.MAX_TABLE_BYTES).tobytes()
    if not content.startswith(WORKBOOK_MAGIC):
        return "\n".join(content.decode("utf-16", errors="replace").splitlines()).encode() + b"\n"
    try:
        rows: list[list[str]] = max(worksheets(content), key=len, default=[])
    except ValueError as error:
        raise InputError(stream.path, f"cannot be read as a workbook ({error}). Save it as TSV.") from None
    return "".join("\t".join(" ".join(cell.split()) for cell in row) + "\n" for row in rows).encode()


def layout_of(opening: bytes, path: str) -> Layout:
    opening = opening[: max(_FIRST_LOOK, opening.find(b"\n", opening.find(b"\n") + 1))]
    text = opening.decode("utf-8-sig", errors="replace")
    lines = text.split("\n" if "\n" in text else "\r")
    comments = "\n".join(line for line in lines if _is_comment(line))
    rows = ((number, line) for number, line in enumerate(lines) if line.strip() and not _is_comment(line))
    for number, line in islice(rows, _ROW_WITHIN):
        for separator, cells in _splittings(line):
            if layout := _layout_of_row(cells):
                n_above = next((n for n in range(number) if _is_like_a_row(lines[n], separator)), number)
                return layout._replace(separator=separator, n_above=n_above)
            if layout := _layout_under(cells, separator, lines, number):
                return layout
    for pattern, problem in _OTHER_OUTPUTS:
        if pattern.search("\n".join(lines[:HEADER_WITHIN])):
            raise OtherOutputError(path, problem)
    for pattern, layout in _COMMENTS:
        if pattern.search(comments):
            return layout
    for number, line in enumerate(lines[:HEADER_WITHIN]):
        for separator, cells in _splittings(line.lstrip("# ")) if _is_comment(line) else ():
            if layout := _layout_under(cells, separator, lines, number):
                return layout
    error = unrecognised(path, opening, _EXPECTED)
    raise NotHitsError(path, error.problem) if _EXPECTED in error.problem else error


def _is_comment(line: str) -> bool:
    return line.lstrip(' "').startswith("#")


def _is_like_a_row(line: str, separator: str) -> bool:
    """A damaged first row must be reported, and not be passed over as a title or a header is."""
    cells = line.split(None if separator == BLANKS else separator)
    return not _is_comment(line) and _shape(cell.strip(' "') for cell in cells).count("9") > (separator == BLANKS)


def _shape(cells: Iterable[str]) -> str:
    return "".join("9" if cell.removesuffix(".0").isdecimal() else "a" for cell in cells)


def _splittings(line: str) -> Iterator[tuple[str, list[str]]]:
    line = line.strip("\r")
    if "\t" in line:
        yield "\t", [cell.strip(' "') for cell in line.split("\t")]
    for separator in ",;":
        if line.count(separator) > 2 and "\r" not in line:
            yield separator, [cell.strip() for cell in next(csv.reader([line[:4096]], delimiter=separator))]
    yield BLANKS, [cell.strip('"') for cell in line.split()]


def _layout_of_row(cells: Sequence[str]) -> Layout | None:
    """By where whole numbers stand. InterProScan's end is not looked at, so that a bad one is reported as such."""
    shape = _shape(cells[:22])
    if re.match("..9..9...99....999999.", shape):
        return _DOMTBLOUT
    if re.match(".9999a.a999...", shape):
        return _PFAM_SCAN if len(cells) > 14 and cells[14] else _PFAM_PROTEOME
    if re.match("..9aa.9..a.", shape) and (cells[9] in ("T", "?") or re.fullmatch("[0-9a-fA-F]{32}", cells[1])):
        return _INTERPROSCAN
    return None


def _layout_under(cells: Sequence[str], separator: str, lines: Sequence[str], number: int) -> Layout | None:
    """If these cells of `lines[number]` are a table's header. A README may name the same columns, but has no rows."""
    headings = list(map(column_name, cells))
    columns = {
        column: headings.index(name)
        for column, names in _HEADINGS.items()
        for name in reversed(names)
        if name in headings
    }
    if not all(column in columns for column in _NEEDED):
        return None
    below = [line for line in lines[number + 1 :] if line.strip()]
    has_rows = any(_is_like_a_row(line, separator) for line in below)
    is_empty = not below and separator != BLANKS
    return Layout("table", columns, 1, separator, number + 1, cells) if has_rows or is_empty else None
