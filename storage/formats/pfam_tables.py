"""What Pfam and the GO Consortium say of each family: its clan and names, and its GO terms."""

import re
from collections.abc import Sequence

from regnum.storage.errors import InputError
from regnum.storage.formats.compressed import open_content
from regnum.storage.formats.lines import Lines
from regnum.storage.formats.sheet import read_sheet

_ALIASES = {
    "family": ("pfam", "pfam_acc", "pfama_acc", "pfam_accession", "accession", "family", "family_id", "pfam_id"),
    "clan": ("clan_acc", "clan_accession", "clan", "clan_id"),
    "clan_name": ("clan_name", "clan_id"),
    "family_name": ("family_name", "pfama_id", "pfam_name", "pfam_id", "name"),
    "description": ("description", "family_description", "desc"),
}
_NONE = ("", "no_clan", "\\n", "na", "nan", "null", "none", "-")
_ACCESSION = re.compile(r"([A-Za-z]+\d{5,})(\.\d+)?")
_AS_PFAM_WRITES = re.compile(rb"PF\d+\t(CL\d+|\\N|No_clan|)\t")
_MAPPING = re.compile(r"Pfam:(PF\d+)\S*\s.*?>\s*GO:(.*?)\s*;\s*(GO:\d{7})\W*")


def read_clans(path: str) -> dict[str, list[str]]:
    """The columns family, clan, clan_name, family_name and description. What a family lacks is empty.

    From Pfam-A.clans.tsv, with or without a header, or from Pfam-A.hmm.dat, which does not name the clans.
    """
    with open_content(path, only_start=True) as content:
        opening = content.read(64)
    read = _dat_rows if b"# STOCKHOLM" in opening else _pfam_rows if _AS_PFAM_WRITES.match(opening) else _table_rows
    by_family: dict[str, list[str]] = {}
    for number, (family, *rest) in read(path):
        if not family:
            raise InputError(path, f"line {number}: it names no family. Mend or delete the line.")
        family = found[1] if (found := _ACCESSION.fullmatch(family)) else family
        row = [family, *("" if cell.lower() in _NONE else cell for cell in rest[:2]), *rest[2:]]
        if by_family.setdefault(family, row)[1] != row[1]:
            raise InputError(path, f"line {number}: {family} is listed before, with another clan. Keep one.")
    if not by_family:
        raise InputError(path, "lists no families.")
    return dict(zip(_ALIASES, map(list, zip(*by_family.values(), strict=True)), strict=True))


def _pfam_rows(path: str) -> list[tuple[int, list[str]]]:
    """Its descriptions hold quotes that open no cell, and words that would pass for headings."""
    rows = [(number, line.split("\t")) for number, line in Lines(path).filled if not line.startswith("#")]
    return [(number, [cell.strip() for cell in (*cells, "", "", "", "")[:5]]) for number, cells in rows]


def _table_rows(path: str) -> list[tuple[int, list[str]]]:
    def name_bare_columns(cells: Sequence[str]) -> list[str] | None:
        is_pfams = len(cells) > 1 and _ACCESSION.fullmatch(cells[0])
        return list(_ALIASES) if is_pfams and (cells[1].lower() in _NONE or re.fullmatch(r"CL\d+", cells[1])) else None

    sheet = read_sheet(path, _ALIASES, ["clan"], name_bare_columns)
    if "family" not in sheet.columns:
        raise InputError(path, f"needs a column of families, named {', '.join(_ALIASES['family'])}.")
    return [(row.number, [row.get(column) for column in _ALIASES]) for row in sheet.rows]


def _dat_rows(path: str) -> list[tuple[int, list[str]]]:
    lines, rows, fields = Lines(path), [], {}
    for number, line in lines.filled:
        if line.startswith("#=GF"):
            fields[line[5:7]] = line[7:].strip()
        elif line == "//":
            rows.append((number, [fields.get(tag, "") for tag in ("AC", "CL", "", "ID", "DE")]))
            fields = {}
    if fields:
        raise lines.error(lines.filled[-1][0], "the file ends within a family. Download it again")
    return rows


def read_pfam2go(path: str) -> dict[str, list[str]]:
    """The columns family, term and term_name."""
    lines, rows = Lines(path), {}
    for number, line in lines.filled:
        if found := _MAPPING.fullmatch(line.strip('"')):
            rows[found[1], found[3]] = found[2]
        elif rows and line.lstrip('"')[:1] not in "!#":
            raise lines.error(number, "this is not of the form 'Pfam:PF00001 name > GO:name ; GO:0004930'. Mend it")
    if not rows:
        raise lines.is_not("pfam2go")
    return {"family": [key[0] for key in rows], "term": [key[1] for key in rows], "term_name": list(rows.values())}
