"""Read a table of gene families by genomes: our own states, a matrix of counts, or Roary, Panaroo or PPanGGOLiN's."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from regnum.kernels.flux.states import ABSENT, FRAGMENT, PRESENT, StateTable
from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats.compressed import COMPRESSION_SUFFIXES
from regnum.storage.formats.pangenome_cells import (
    LONGEST_WORD,
    UNCLEAR,
    state_in_panaroo,
    state_of,
    state_of_short_id,
    unguarded,
)
from regnum.storage.formats.pangenome_header import Format, Header, find_header
from regnum.storage.formats.pangenome_lines import UNCLOSED_QUOTE, NumberedLines, readings
from regnum.storage.formats.sheet import HEADER_WITHIN
from regnum.storage.paths import is_file, is_folder
from regnum.storage.wording import counted, listing

# In an output folder, the table that says most comes first.
_TABLES = ("gene_presence_absence.csv", "matrix.csv", "gene_presence_absence_roary.csv", "gene_presence_absence.Rtab")
_GENE_LIST = "gene_families.tsv"  # PPanGGOLiN's, which marks fragments but names no genome
_STATE_OF_BYTE = bytes(state_of(chr(byte)) if byte < 128 else UNCLEAR for byte in range(256))
_PANAROO_SUFFIXES = ("_pseudo", "_stop", "_len")


@dataclass(frozen=True, eq=False)
class Pangenome:
    table: StateTable
    format: Format
    products: list[str]  # of each family; empty where the table has none
    notes: list[str]  # for the user
    files: list[str]  # all that were read


def read_pangenome(
    path: str, *, merged_paralogs: bool = False, length_outliers_are_fragments: bool = False
) -> Pangenome:
    """Read a table, or the output folder of Roary, Panaroo or PPanGGOLiN. Content tells the format.

    In Panaroo's tables several genes in a cell are the pieces of one, unless it ran with `merged_paralogs`.
    PPanGGOLiN's fragments are read from the gene_families.tsv beside its matrix.csv.
    """
    path = _table_at(os.fspath(path))
    header, lines = _open_table(path)
    reader = _RowReader(header, lines, merged_paralogs, length_outliers_are_fragments)
    files, notes = [path], []
    if header.format == "ppanggolin":
        if gene_list := _find(os.path.dirname(path), [_GENE_LIST]):
            files.append(gene_list)
            reader.fragments = _read_fragments(gene_list)
        else:
            notes.append(f"No {_GENE_LIST} lies beside {path}, so PPanGGOLiN's fragments count as whole genes.")

    n_marked = sum(map(len, reader.fragments.values()))
    families, products, cells = [], [], bytearray()
    for family, product, row in reader.rows():
        families.append(family)
        products.append(product)
        cells += row
        if len(cells) > limits.MAX_PANGENOME_CELLS:
            raise InputError(path, f"has over {limits.MAX_PANGENOME_CELLS:,} cells, the limit. Split it into clades.")
    if families and families[-1].lower() in ("total", "totals", "sum"):
        notes.append(f"The last row of {path}, {families.pop()!r}, is taken for a sum and left out.")
        del products[-1], cells[-len(header.genomes) :]
    if not families:
        raise InputError(path, "has a header and no gene families. Is it the whole file?")
    states = np.frombuffer(cells, np.uint8).reshape(len(families), -1).T.copy()
    if empty := list(itertools.compress(header.genomes, states.max(axis=1) < PRESENT)):
        problem = f"line {header.number} names genomes that have no genes. Delete their columns:{listing(empty)}"
        raise InputError(path, problem)

    format_ = "panaroo" if reader.shows_panaroo else header.format
    if n_lost := sum(map(len, reader.fragments.values())):
        if n_lost == n_marked:
            raise InputError(files[-1], f"none of its fragments is in {path}. Give both from one run, or move it away.")
        notes.append(f"{files[-1]} marks {counted(n_lost, 'fragment')} that {path} lacks. Are both from one run?")
    if n_repeats := len(families) - len(set(families)):
        notes.append(f"{path} repeats a family's name in {counted(n_repeats, 'row')}. Each is kept, with a number.")
    if len(header.genomes) > len(families):
        notes.append(f"{path} has more columns than rows. Its columns were taken to be the genomes.")
    return Pangenome(StateTable(tuple(header.genomes), _made_unique(families), states), format_, products, notes, files)


class _RowReader:
    def __init__(
        self, header: Header, lines: NumberedLines, merged_paralogs: bool, outliers_are_fragments: bool
    ) -> None:
        self._header, self._lines = header, lines
        self._panaroo_options = merged_paralogs, outliers_are_fragments
        self._genomes, columns = list(header.genomes), list(header.genomes.values())
        is_unbroken = columns[-1] - columns[0] == len(columns) - 1
        self._take = itemgetter(slice(columns[0], columns[-1] + 1)) if is_unbroken else itemgetter(*columns)
        self._is_plain = not header.has_gene_ids and columns == list(range(1, header.width))
        self.fragments: dict[str, set[str]] = {}  # by family; PPanGGOLiN's that have not been met yet
        self.shows_panaroo = False

    def rows(self) -> Iterator[tuple[str, str, bytes]]:
        """Each family's name, product and states."""
        header, lines = self._header, self._lines
        separators = header.separator * (len(self._genomes) - 1)
        for line in lines:
            if lines.number > limits.MAX_GENES:
                raise lines.error("the table has more rows than any pangenome has families. Is it the right file")
            if lines.number <= header.number:
                lines.cells(line, header.separator)
                continue
            if self._is_plain:
                # Most rows are a name and single letters, and need not be split.
                family, _, rest = line.partition(header.separator)
                if rest[1::2] == separators and len(rest) % 2 and '"' not in family and family.strip():
                    states = rest[::2].encode().translate(_STATE_OF_BYTE)
                    if UNCLEAR not in states:
                        yield family.strip(), "", states
                        continue
            cells = lines.cells(line, header.separator)
            if any(cells) and not self._is_remark(cells):
                yield self._row(cells)

    def _is_remark(self, cells: Sequence[str]) -> bool:
        is_no_row = len(cells) < self._header.width or not (self._header.has_gene_ids or any(cells[1:]))
        return is_no_row and cells[0].startswith("#")

    def _row(self, cells: Sequence[str]) -> tuple[str, str, bytes]:
        header, error = self._header, self._lines.error
        if "\n" in "".join(cells) and any(
            cell.count(header.separator) >= header.width - 1 and "\n" in cell for cell in cells
        ):
            raise error(UNCLOSED_QUOTE)
        if len(cells) < header.width:
            raise error(
                f"has {counted(len(cells), 'cell')}, not {header.width:,}. Fill in the row, or copy the file again"
            )
        if any(cells[header.width :]) or any(cells[column] for column in header.unnamed):
            raise error("has a cell under no heading. Name its genome, or quote a cell that holds the separator")
        family, product = cells[header.family], "" if header.product is None else cells[header.product]
        if not family:
            raise error("names no gene family. Name it, or delete the row")
        values = self._take(cells)
        states = self._of_gene_ids(family, values) if header.has_gene_ids else bytes(map(state_of, values))
        if (at := states.find(UNCLEAR)) >= 0:
            mend = "Give a gene's id, or leave it empty" if header.has_gene_ids else "Write p, f, a, ? or a count"
            cell = repr(values[at][:40]) if values[at] else "an empty cell"
            raise error(f"{cell} does not say whether {self._genomes[at]} has the gene. {mend}")
        return (unguarded(family), unguarded(product), states) if header.has_gene_ids else (family, product, states)

    def _of_gene_ids(self, family: str, cells: Sequence[str]) -> bytes:
        lengths = np.fromiter(map(len, cells), np.int64, len(cells))
        states = np.where(lengths, PRESENT, ABSENT).astype(np.uint8)
        for at in np.flatnonzero((lengths > 0) & (lengths <= LONGEST_WORD)).tolist():
            states[at] = state_of_short_id(cells[at])
        if self._header.format != "ppanggolin":
            text = " ".join(filter(None, cells))
            if any(mark in text for mark in (";", "_refound_", *_PANAROO_SUFFIXES)):
                self.shows_panaroo |= ";" in text or "_refound_" in text
                for at in np.flatnonzero(lengths).tolist():
                    if ";" in cells[at] or cells[at].endswith(_PANAROO_SUFFIXES):
                        states[at] = state_in_panaroo(cells[at], *self._panaroo_options)
        elif fragments := self.fragments.get(family):
            for at in np.flatnonzero(lengths).tolist():
                genes = cells[at].replace('"', " ").split()  # it quotes each of several genes by itself
                if fragments.issuperset(genes):
                    states[at] = FRAGMENT
                fragments.difference_update(genes)
        return states.tobytes()


def _table_at(path: str) -> str:
    if is_folder(path):
        if table := _find(path, _TABLES):
            return table
        raise InputError(
            path, f"is a folder with no {', '.join(_TABLES[:-1])} or {_TABLES[-1]}. Name the table itself."
        )
    if os.path.basename(path).startswith(_GENE_LIST):
        return _find(os.path.dirname(path), ["matrix.csv"]) or path
    return path


def _find(folder: str, names: Sequence[str]) -> str | None:
    paths = (os.path.join(folder, name + suffix) for name in names for suffix in ("", *COMPRESSION_SUFFIXES))
    return next(filter(is_file, paths), None)


def _open_table(path: str) -> tuple[Header, NumberedLines]:
    seen = ""
    for lines in readings(path):
        opening = list(itertools.islice(lines, 2 * HEADER_WITHIN))
        if header := find_header(path, opening):
            return header, NumberedLines(path, itertools.chain(opening, lines))
        seen = seen or " ".join(opening).strip()[:60]
    if not seen:
        raise InputError(path, "is empty. Give a table of gene families.")
    raise InputError(
        path,
        f"has no rows of gene families: it begins with {seen!r}. Give a row per family and a column per genome, with "
        "p, f, a or counts; Roary's or Panaroo's gene_presence_absence.csv; or PPanGGOLiN's matrix.csv.",
    )


def _read_fragments(path: str) -> dict[str, set[str]]:
    """A row is a family, a gene, from version 2 the gene's id in the annotation, and F for a fragment."""
    fragments = defaultdict(set)
    lines = NumberedLines(path, next(readings(path)))
    for line in lines:
        cells = line.rstrip().split("\t")
        if line.strip() and not 2 <= len(cells) <= 4:
            raise lines.error("is not a family, a gene and a mark, with tabs between. Let PPanGGOLiN write it again")
        if len(cells) > 2 and cells[-1] == "F":
            fragments[cells[0]].add(cells[1])
    return fragments


def _made_unique(names: Sequence[str]) -> tuple[str, ...]:
    """The second `x` is `x_2`, unless the table has that too."""
    taken, unique = set(names), []
    counts: Counter[str] = Counter()
    for name in names:
        counts[name] += 1
        while counts[name] > 1 and f"{name}_{counts[name]}" in taken:
            counts[name] += 1
        unique.append(f"{name}_{counts[name]}" if counts[name] > 1 else name)
        taken.add(unique[-1])
    return tuple(unique)
