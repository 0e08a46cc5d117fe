"""Whether a file lists domain hits, and in which columns, from its first lines. No kernel is loaded."""

import codecs
import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from regnum.storage.errors import InputError
from regnum.storage.formats.compressed import open_content
from regnum.storage.formats.sheet import HEADER_WITHIN, column_name
from regnum.storage.formats.sniff import unrecognised

DOMTBLOUT, BLANKS = "domtblout", " "
OPENING_BYTES = 8 << 10, 256 << 10  # most files are clear at the first; one row of InterProScan's can fill it
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Layout(NamedTuple):
    format: str
    columns: Mapping[str, int]
    n_cells: int  # that every row has at least
    separator: str = BLANKS
    n_above: int = 0  # lines of title and header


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
    opening = b""
    with open_content(path, only_start=True) as content:
        for size in OPENING_BYTES:
            opening += content.read(size - len(opening))
            if len(opening) < size or opening.count(b"\n") > 1:
                break
    return layout_of(opening, path)


def layout_of(opening: bytes, path: str) -> Layout:
    text = opening.decode("utf-16" if opening.startswith(UTF16_MARKS) else "utf-8-sig", errors="replace")
    lines = text.split("\n" if "\n" in text else "\r")
    comments = "\n".join(line for line in lines if _is_comment(line))
    rows = ((number, line) for number, line in enumerate(lines) if line.strip() and not _is_comment(line))
    n_above = None
    for number, line in islice(rows, HEADER_WITHIN):
        # What stands above the first sound row is a title or a header, unless it holds numbers as a row does.
        if n_above is None and sum(map(str.isdecimal, re.split(r'[\s,;"]+', line))) > 1 and len(line.split()) > 8:
            n_above = number
        for separator, cells in _splittings(line):
            if layout := _layout_of_row(cells):
                return layout._replace(separator=separator, n_above=number if n_above is None else n_above)
            if layout := _layout_under(cells):
                return layout._replace(separator=separator, n_above=number + 1)
    for pattern, problem in _OTHER_OUTPUTS:
        if pattern.search("\n".join(lines[:HEADER_WITHIN])):
            raise OtherOutputError(path, problem)
    for pattern, layout in _COMMENTS:
        if pattern.search(comments):
            return layout
    for number, line in enumerate(lines[:HEADER_WITHIN]):
        for separator, cells in _splittings(line.lstrip("# ")) if _is_comment(line) else ():
            if layout := _layout_under(cells):
                return layout._replace(separator=separator, n_above=number + 1)
    error = unrecognised(path, text.encode(), _EXPECTED)
    raise NotHitsError(path, error.problem) if _EXPECTED in error.problem else error


def _is_comment(line: str) -> bool:
    return line.lstrip(' "').startswith("#")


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
    shape = "".join("9" if cell.isdecimal() else "a" for cell in cells[:22])
    if re.match("..9..9...99....999999a", shape):
        return _DOMTBLOUT
    if re.match(".9999a.a999...", shape):
        return _PFAM_SCAN if len(cells) > 14 and cells[14] else _PFAM_PROTEOME
    if re.match("..9aa.9..a.", shape) and (cells[9] in ("T", "?") or re.fullmatch("[0-9a-fA-F]{32}", cells[1])):
        return _INTERPROSCAN
    return None


def _layout_under(cells: Sequence[str]) -> Layout | None:
    headings = list(map(column_name, cells))
    columns = {
        column: headings.index(name)
        for column, names in _HEADINGS.items()
        for name in reversed(names)
        if name in headings
    }
    if not all(column in columns for column in _NEEDED):
        return None
    return Layout("table", columns, max(columns[column] for column in _NEEDED) + 1)
