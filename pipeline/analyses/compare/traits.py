"""A table of traits, by genome or by species. It is stored whole, so that genomes added later find their rows."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from regnum.pipeline.engine.ledger import with_text_columns
from regnum.pipeline.genomes.groups import Samples
from regnum.pipeline.genomes.matching import match_labels_of
from regnum.storage.errors import InputError
from regnum.storage.formats.gtdb import RANKS
from regnum.storage.formats.sheet import is_missing, read_sheet
from regnum.storage.results.schema import Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.wording import with_examples

TRAITS = Table(
    "supplied_traits",
    "A row of the table that was given with --traits, with its other columns as text.",
    (Column("row_name", Kind.TEXT, "Whom it describes"), Column("row_kind", Kind.LABEL, "genome or species")),
)
UNKNOWN = "NA"  # for a genome without a row, which is not the same as a blank cell
_ALIASES = {
    "genome_id": ("genome_id", "genome", "id", "sample", "sample_id", "accession", "assembly", "name"),
    "species": ("species", "species_name", "organism", "organism_name", "taxon"),
}
_NO_EPITHET = re.compile(r"sp\d*\.?|spp\.?|cf\.?|aff\.?|bacterium|archaeon|endosymbiont|virus|phage")

Cells = Mapping[str, Sequence[str | None]]  # by column


def read_traits(path: str, samples: Samples) -> tuple[Rows, list[str]]:
    """The rows to store, and notes for the user. Of its columns of names, the one that fits most genomes is used."""
    sheet = read_sheet(path, _ALIASES, list(_ALIASES))
    if not (columns := [column for column in sheet.columns if column not in (*_ALIASES, "row_name", "row_kind")]):
        raise InputError(path, "has names, but no column of traits beside them.")
    ways = [("genome_id", "genome"), ("species", "genome"), ("species", "species")]
    found = [_rows_of([row.get(column) for row in sheet.rows], kind, samples, path) for column, kind in ways]
    (column, kind), rows = max(zip(ways, found, strict=True), key=lambda each: sum(row >= 0 for row in each[1]))
    if max(rows) < 0:
        theirs = next((row.get(each) for row in sheet.rows for each in _ALIASES if row.get(each)), "")
        raise InputError(
            path,
            f"names none of the genomes: its rows are like {theirs!r}, and their ids like {samples.ids[0]!r}. "
            "Rows of species need genomes with a species or organism, from the sheet or a taxonomy.",
        )
    first: dict[str, Sequence[str]] = {}
    sheet.refuse_if(
        [
            f"row {row.number}: {name!r} is listed before, with other values. Put several labels in one cell, as a;b"
            for row in sheet.rows
            if (name := row.get(column)) and first.setdefault(name, cells := list(map(row.get, columns))) != cells
        ]
    )
    records = [{**row.cells, "row_name": row.get(column), "row_kind": kind} for row in sheet.rows]
    missing = [genome for genome, row in zip(samples.ids, rows, strict=True) if row < 0]
    return with_text_columns(TRAITS, columns).records(records), with_examples(path, "genome", "not found", missing)


def own_cells(snapshot: Snapshot, samples: Samples, traits: Cells | None = None) -> dict[str, list[str]]:
    """The user's columns, with a cell for each genome. `traits`, or else the stored table, goes before the sheet."""
    sheet = {column: (samples.taxa if column in RANKS else samples.cells)(column) for column in samples.columns}
    # The store keeps no blank cell, so a genome with no cell at all had no row, unless there was only one column.
    is_listed = [len(sheet) == 1 or any(row) for row in zip(*sheet.values(), strict=True)]
    found = {
        column: [cell if listed else UNKNOWN for cell, listed in zip(cells, is_listed, strict=True)]
        for column, cells in sheet.items()
    }
    if traits is None and snapshot.has(TRAITS.name):
        traits = snapshot.read(TRAITS.name).to_pydict()
    for column, cells in _by_genome(traits, samples).items() if traits else ():
        in_sheet = samples.cells(column)
        found[column] = [old if old and is_missing(new) else new for new, old in zip(cells, in_sheet, strict=True)]
    return found


def _by_genome(traits: Cells, samples: Samples) -> dict[str, list[str]]:
    """The stored table's columns, with a cell for each genome."""
    names, kind = [name or "" for name in traits["row_name"]], traits["row_kind"][0] or ""
    rows = _rows_of(names, kind, samples, "the stored traits (--traits replaces them)")
    columns = (column for column in traits if column not in ("row_name", "row_kind"))
    return {column: [traits[column][row] or "" if row >= 0 else UNKNOWN for row in rows] for column in columns}


def _rows_of(names: Sequence[str], kind: str, samples: Samples, path: str) -> list[int]:
    """Each genome's row, or -1."""
    row_of = {name: row for row, name in enumerate(names) if name}
    if kind == "genome":
        label_of = match_labels_of(path, row_of, samples.ids).label_of
        return [row_of.get(label_of.get(genome, ""), -1) for genome in samples.ids]

    whole = {_words(name): row for name, row in row_of.items()}
    by_binomial = defaultdict(list)
    for words, row in whole.items():
        by_binomial[_binomial(words)].append(row)

    def find(*own: str) -> int:
        """A name in full, else its first two words. A strain stands for its species if no other is listed."""
        spelled = list(filter(None, map(_words, own)))
        binomials = list(filter(None, map(_binomial, spelled)))
        exact = (whole[words] for words in (*spelled, *binomials) if words in whole)
        strains = (by_binomial[words][0] for words in binomials if len(by_binomial[words]) == 1)
        return next(exact, next(strains, -1))

    return list(map(find, samples.cells("organism"), samples.cells("species"), strict=True))


def _words(name: str) -> tuple[str, ...]:
    # GTDB's suffixes, as in Escherichia coli_A, name another species; other underscores stand for blanks.
    words = re.sub(r"_(?![A-Z]{1,2}\b)", " ", name.removeprefix("s__")).casefold().split()
    return tuple(word for word in words if word != "candidatus")


def _binomial(words: tuple[str, ...]) -> tuple[str, ...]:
    return words[:2] if len(words) > 1 and not _NO_EPITHET.fullmatch(words[1]) else ()
