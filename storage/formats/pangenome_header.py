"""Find a pangenome table's separator and header, and what each column holds."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from regnum.kernels.flux.states import LETTERS
from regnum.storage.errors import InputError
from regnum.storage.formats.pangenome_cells import UNCLEAR, state_of, unguarded
from regnum.storage.formats.pangenome_lines import NumberedLines
from regnum.storage.formats.sheet import SEPARATORS, column_name, parse_number

Format = Literal["states", "rtab", "roary", "panaroo", "ppanggolin"]

PANAROO_HEADINGS = ("Gene", "Non-unique Gene name", "Annotation")
ROARY_HEADINGS = (
    *PANAROO_HEADINGS,
    *("No. isolates", "No. sequences", "Avg sequences per isolate"),
    *("Genome Fragment", "Order within Fragment", "Accessory Fragment", "Accessory Order with Fragment", "QC"),
    *("Min group size nuc", "Max group size nuc", "Avg group size nuc"),
)
_PANAROO = [column_name(heading) for heading in PANAROO_HEADINGS[1:]]
_ROARY = [*map(column_name, ROARY_HEADINGS[1:]), "inference"]  # the last comes after the genomes, with --verbose_stats
_FAMILY_HEADING = re.compile(r"(genes?|(gene_)?famil(y|ies)|orthogroup|cluster)(_id|_name)?")
_GENOME_HEADING = re.compile(r"((genome|sample|strain|isolate|organism)s?|assembly|taxon|taxa|species)(_id|_name)?")
_REMARK_HEADING = re.compile(r"(remark|comment|note|annotation|product|description|function)s?")
_FAMILY_NAME = re.compile(r"group_\d+|OG\d{7}|.+~~~.+")
_CELLS_JUDGED = 30  # of a row, to tell whether it holds states


@dataclass(frozen=True)
class Header:
    """Columns are counted from 0, as in the rows below."""

    number: int  # of its line
    separator: str
    format: Format
    width: int  # up to the last heading
    family: int
    product: int | None
    genomes: dict[str, int]
    unnamed: list[int]  # columns after the family's that must be empty

    @property
    def has_gene_ids(self) -> bool:
        return self.format not in ("states", "rtab")


class _Row(NamedTuple):
    number: int
    cells: list[str]

    @property
    def width(self) -> int:
        return next(column + 1 for column in reversed(range(len(self.cells))) if self.cells[column])

    @property
    def indent(self) -> int:
        return next(column for column, cell in enumerate(self.cells) if cell)

    @property
    def heads_gene_ids(self) -> bool:
        names = set(map(column_name, self.cells[: len(_ROARY)] + self.cells[-len(_ROARY) :]))
        is_named = "non_unique_gene_name" in names or ("annotation" in names and bool(names & {"gene", "no_isolates"}))
        return is_named and len(self.cells) > 1

    @property
    def holds_states(self) -> bool:
        values = self.cells[self.indent + 1 : self.width][-_CELLS_JUDGED:]
        return 2 * sum(state_of(cell) != UNCLEAR for cell in values) >= len(values) > 0


def find_header(path: str, opening: Sequence[str]) -> Header | None:
    """From a table's first lines. None if they are those of another kind of file."""
    splittings = {}
    for separator in f"{SEPARATORS} ":
        lines = NumberedLines(path, opening)
        rows = [_Row(lines.number, cells) for line in lines if any(cells := lines.cells(line, separator))]
        for position, row in enumerate(rows):
            if row.heads_gene_ids:
                return _name_columns(path, separator, row, rows[position + 1 :], has_gene_ids=True)
        splittings[separator] = rows
    separator, rows = max(splittings.items(), key=lambda item: sum(row.holds_states for row in item[1]))
    if (top := _place_of_header(rows)) is None:
        return None
    return _name_columns(path, separator, rows[top], rows[top + 1 :], has_gene_ids=False)


def _place_of_header(rows: Sequence[_Row]) -> int | None:
    """Above a matrix it is the first row that is about as wide as the rest, but for titles and remarks."""
    widths = Counter(row.width for row in rows if row.holds_states)
    if not widths or len(rows) == 1:
        return None
    ((width, _),) = widths.most_common(1)
    for position, (row, below) in enumerate(pairwise(rows)):
        if _is_family_heading(row.cells[row.indent]) and row.width > 1 and below.holds_states:
            return position
        may_be_title = row.width != width or row.cells[0].startswith("#")
        is_above_header = not below.holds_states or _is_family_heading(below.cells[below.indent])
        if row.width >= max(width - 1, 2) and not (may_be_title and is_above_header):
            return position
    return len(rows) - 1


def _name_columns(path: str, separator: str, top: _Row, body: Sequence[_Row], has_gene_ids: bool) -> Header:
    def error(problem: str) -> InputError:
        return InputError(path, f"line {top.number}: {problem}.")

    headings = top.cells[: top.width]
    if body and _lacks_first_heading(top, body[0], has_gene_ids):
        headings = ["", *headings]
    names = list(map(column_name, headings))
    family = _family_column(headings, top, body)
    described = _described_columns(names, family, has_gene_ids, body)
    columns = [column for column in range(len(headings)) if column != family and column not in described.values()]
    genomes = [unguarded(headings[column]) if has_gene_ids else headings[column] for column in columns]
    named = [genome for genome in genomes if genome]
    if _is_transposed(names[family], named, body):
        raise error("the rows seem to be genomes. Transpose the table: a row per gene family, a column per genome")
    if not named:
        raise error("the header names no genome. Give a table with a column for each genome")
    if not has_gene_ids and not _is_family_heading(headings[family]) and _are_states(named):
        raise error("holds states, so the header is missing or too short. Name each column's genome in the first row")
    if twice := [genome for genome, count in Counter(named).items() if count > 1]:
        raise error(f"more than one column is named {twice[0]!r}. Rename or delete one")
    return Header(
        number=top.number,
        separator=separator,
        format=_program(described) if has_gene_ids else _kind_of_matrix(body, columns),
        width=len(headings),
        family=family,
        product=described.get("annotation"),
        genomes={genome: column for genome, column in zip(genomes, columns, strict=True) if genome},
        unnamed=[column for column in columns if column > family and not headings[column]],
    )


def _lacks_first_heading(top: _Row, first: _Row, has_gene_ids: bool) -> bool:
    """R writes no heading above its row names, which are the families or else numbers."""
    is_short = len(first.cells) == len(top.cells) + 1 if has_gene_ids else first.width == top.width + 1
    if is_short and _is_family_heading(top.cells[0]):
        return first.cells[0].isdecimal() and state_of(first.cells[1]) == UNCLEAR
    return is_short and bool(top.cells[0])


def _family_column(headings: Sequence[str], top: _Row, body: Sequence[_Row]) -> int:
    """The first, unless another is headed as such and holds text: R and pandas put row numbers before it."""
    first = min(row.indent for row in (top, *body))
    if _is_family_heading(headings[first]):
        return first
    headed = (column for column, heading in enumerate(headings) if _is_family_heading(heading))
    return next((column for column in headed if _holds_text(column, body)), first)


def _holds_text(column: int, body: Sequence[_Row]) -> bool:
    return not body or any(state_of(cell) == UNCLEAR for row in body for cell in row.cells[column : column + 1])


def _described_columns(names: Sequence[str], family: int, has_gene_ids: bool, body: Sequence[_Row]) -> dict[str, int]:
    """Those that say something of the family, and are no genome's."""
    remarks = {name: at for at, name in enumerate(names) if _REMARK_HEADING.fullmatch(name) and _holds_text(at, body)}
    if has_gene_ids:
        known = _ROARY if {"no_isolates", "no_sequences"}.issubset(names) else _PANAROO + _ROARY[2:5]
        return remarks | {name: names.index(name) for name in known if name in names}
    counts = (list(map(parse_number, row.cells[family + 1 : row.width])) for row in body)
    is_total = names[-1] == "total" and all(each[-1:] == [sum(each[:-1])] for each in counts)
    return remarks | ({"total": len(names) - 1} if is_total else {})


def _program(described: dict[str, int]) -> Format:
    """PPanGGOLiN has Roary's headings in another order. Only its cells tell Panaroo's table for Roary's users."""
    if "no_isolates" not in described:
        return "panaroo"
    is_reordered = described.get("accessory_fragment") == described["no_isolates"] + 3
    return "ppanggolin" if is_reordered else "roary"


def _kind_of_matrix(body: Sequence[_Row], columns: Sequence[int]) -> Format:
    cells = {row.cells[at].lower() for row in body for at in columns[:_CELLS_JUDGED] if at < len(row.cells)}
    return "rtab" if cells.isdisjoint([*LETTERS, "fragment"]) else "states"


def _is_family_heading(cell: str) -> bool:
    return _FAMILY_HEADING.fullmatch(column_name(cell)) is not None


def _are_states(cells: Sequence[str]) -> bool:
    """Genomes may be named by numbers, but then each has its own."""
    is_repetitive = len(set(cells)) < len(cells) or all(len(cell) == 1 and cell in "01pfa" for cell in cells)
    return is_repetitive and all(state_of(cell) != UNCLEAR for cell in cells)


def _is_transposed(first_heading: str, headings: Sequence[str], body: Sequence[_Row]) -> bool:
    names_families = sum(_FAMILY_NAME.fullmatch(heading) is not None for heading in headings) > _CELLS_JUDGED
    has_heading_below = any(row.cells[0] in PANAROO_HEADINGS[1:] for row in body)
    return names_families or has_heading_below or _GENOME_HEADING.fullmatch(first_heading) is not None
