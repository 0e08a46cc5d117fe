"""GTDB's lineages, and the tables that hold them: a release's taxonomy and metadata, and GTDB-Tk's summaries."""

import io
import itertools
import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from regnum.storage.errors import InputError
from regnum.storage.formats.compressed import open_content
from regnum.storage.formats.sheet import parse_number, read_sheet

RANKS = ("domain", "kingdom", "phylum", "class", "order", "family", "genus", "species")

_RANK_OF = {rank[0]: rank for rank in RANKS}
_ALIASES = {
    "genome": ("genome", "user_genome", "accession", "genome_id", "id", "name"),
    "lineage": ("lineage", "gtdb_taxonomy", "classification", "taxonomy"),
    "genetic_code": ("translation_table", "ncbi_translation_table"),
    "completeness": ("checkm2_completeness", "checkm_completeness", "completeness"),
    "contamination": ("checkm2_contamination", "checkm_contamination", "contamination"),
}
_NO_LINEAGE = re.compile(r"|n/?a|none|unclassified.*", re.IGNORECASE)
_TAXONOMY_LINE = re.compile(r'[^\t,;]+([\t,;])[ "]*(d__|Unclassified)[^\t,]*[\s,]*')

_Cells = tuple[int, Mapping[str, str]]  # a row's number, and its cells under the names of _ALIASES


class Classified(NamedTuple):
    """A table's row. What it does not state is empty."""

    genome: str
    lineage: str
    genetic_code: str
    completeness: str
    contamination: str


def parse_lineage(text: str) -> dict[str, str]:
    """The names by rank in ``d__Bacteria;p__Bacillota_A;...;s__``. Empty for any other text."""
    parts = [" ".join(words).partition("__") for part in text.split(";") if (words := part.split())]
    if not parts or parts[0][0] != "d" or not all(mark for _, mark, _ in parts):
        return {}
    return {_RANK_OF[letter]: name.strip() for letter, _, name in parts if letter in _RANK_OF and name.strip()}


def read_gtdb(path: str) -> Iterator[Classified]:
    for number, cells in _rows(path):
        genome, lineage = cells.get("genome", ""), cells.get("lineage", "")
        if not lineage.startswith("d__"):
            if not _NO_LINEAGE.fullmatch(lineage):
                raise InputError(path, f"row {number}: {lineage[:60]!r} is not a lineage like d__Bacteria;p__...")
            lineage = ""
        if genome:
            numbers = (_number(cells.get(column, "")) for column in ("genetic_code", "completeness", "contamination"))
            yield Classified(genome, sys.intern(lineage), *numbers)
        elif lineage:
            raise InputError(path, f"row {number} names no genome. Fill it in or delete the row.")


def _rows(path: str) -> Iterator[_Cells]:
    """A release's tables run to a gigabyte and are streamed. Any other may have been through a spreadsheet."""
    with open_content(path) as content, io.TextIOWrapper(content, "utf-8-sig", errors="replace") as text:
        lines = ((number, line) for number, line in enumerate(text, 1) if line.strip("\t\n ,;") and line[0] != "#")
        number, first = next(lines, (0, ""))
        if taxonomy := _TAXONOMY_LINE.fullmatch(first):
            yield from _taxonomy_rows(path, taxonomy[1], itertools.chain([(number, first)], lines))
            return
        if first.startswith("accession\t") and "gtdb_taxonomy" in (header := first.rstrip().split("\t")):
            yield from _metadata_rows(path, header, lines)
            return
    yield from ((row.number, row.cells) for row in read_sheet(path, _ALIASES, ["lineage"]).rows)


def _taxonomy_rows(path: str, separator: str, lines: Iterable[tuple[int, str]]) -> Iterator[_Cells]:
    for number, line in lines:
        genome, found, lineage = line.rstrip("\n").partition(separator)
        lineage = lineage.strip('\t ,"')
        if not found or "\t" in lineage:
            raise InputError(path, f"row {number} needs two cells, a genome and its lineage. Mend or delete it.")
        yield number, {"genome": genome.strip(' "'), "lineage": lineage}


def _metadata_rows(path: str, header: list[str], lines: Iterable[tuple[int, str]]) -> Iterator[_Cells]:
    # The best heading comes last, and so stays.
    positions = {column: header.index(name) for column in _ALIASES for name in _ALIASES[column][::-1] if name in header}
    for number, line in lines:
        cells = line.split("\t")
        if len(cells) < len(header) or "".join(cells[len(header) :]).strip():
            problem = f"row {number} has {len(cells)} cells and the header {len(header)}"
            raise InputError(path, f"{problem}. Mend the row, or download the file again.")
        yield number, {column: cells[position].strip(' "\n') for column, position in positions.items()}


def _number(cell: str) -> str:
    """GTDB writes none, and GTDB-Tk N/A, for a number that is not known."""
    return "" if not cell or math.isnan(value := parse_number(cell)) else sys.intern(f"{value:g}")
