"""The stored genomes by taxon or trait: the one grouping that every analysis across genomes uses."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from regnum.kernels.arrays import Ints
from regnum.kernels.stats.quantiles import FIVE_NUMBERS
from regnum.pipeline.engine.ledger import SAMPLES
from regnum.storage.errors import RefusedError
from regnum.storage.formats.gtdb import RANKS
from regnum.storage.formats.sheet import is_missing
from regnum.storage.results.schema import Column, Kind, Table
from regnum.storage.results.snapshot import Snapshot

GROUPING_DEFAULTS = {"group_by": ""}  # the kingdom, or the domain where that is blank
ALL, UNCLASSIFIED = "all genomes", "unclassified"
GROUP_NAME = Column("group_name", Kind.LABEL, f"A group of --group-by, or '{ALL}'")
FIVE_NUMBER_COLUMNS = tuple(Column(name, Kind.FLOAT, f"The {at:.0%} quantile") for name, at in FIVE_NUMBERS.items())
NEEDS_LINEAGES = (
    "No genome has a lineage. Give a sheet with columns such as phylum and class (--samples), or --taxonomy."
)
_SMALLEST_GROUP = 3


class Samples:
    """The sheet's cells for the stored genomes, which are numbered in the order of their ids."""

    def __init__(self, snapshot: Snapshot, group_by: str = "", among: Table | None = None) -> None:
        """`among` keeps to the genomes that the stage of that table has run on."""
        self._table = snapshot.read(SAMPLES.name, genomes=snapshot.genomes(among.name) if among else None)
        self._group_by = group_by
        self.ids: list[str] = self._table["genome_id"].to_pylist()
        self.columns: list[str] = self._table.column_names[1:]

    def cells(self, column: str) -> list[str]:
        """Empty where the sheet is blank, or has no such column."""
        if column not in self.columns:
            return [""] * len(self.ids)
        return [cell or "" for cell in self._table[column].to_pylist()]

    def taxa(self, column: str) -> list[str]:
        """A column's cells as names of groups: in one spelling, and empty for NA and the like."""
        if column in RANKS:
            return [lineage[RANKS.index(column)] for lineage in self.lineages]
        return as_names_of_groups(self.cells(column))

    @cached_property
    def lineages(self) -> list[tuple[str, ...]]:
        """A blank rank is filled in where the genomes that share the next lower name agree on it."""
        ranks = [as_names_of_groups(self.cells(rank)) for rank in RANKS]
        lower = [("", "")] * len(self.ids)
        for depth in reversed(range(len(RANKS))):
            above = defaultdict(set)
            for name, below in zip(ranks[depth], lower, strict=True):
                if name and below[1]:
                    above[below].add(name)
            agreed = {below: min(names) for below, names in above.items() if len(names) == 1}
            ranks[depth] = [name or agreed.get(below, "") for name, below in zip(ranks[depth], lower, strict=True)]
            lower = [(RANKS[depth], name) if name else below for name, below in zip(ranks[depth], lower, strict=True)]
        return list(zip(*ranks, strict=True))

    @cached_property
    def group_names(self) -> list[str]:
        columns = map(self.taxa, [self._group_by] if self._group_by else ["kingdom", "domain"])
        names = (next(filter(None, cells), UNCLASSIFIED) for cells in zip(*columns, strict=True))
        return [f"'{name}'" if name == ALL else name for name in names]

    @cached_property
    def groups(self) -> dict[str, Ints]:
        """What a statistic is computed for: all genomes, then each group of three or more, the largest first."""
        groups = members(self.group_names)
        large = {name: rows for name, rows in groups.items() if _SMALLEST_GROUP <= len(rows) < len(self.ids)}
        return {ALL: np.arange(len(self.ids))} | large


def as_names_of_groups(cells: Sequence[str]) -> list[str]:
    """Cells that differ only in letter case or blanks take their commonest spelling."""
    spelled: dict[str, str] = {}
    commonest = {"unclassified": ""}
    for cell, _ in Counter(sorted(cells)).most_common():
        name = " ".join(unicodedata.normalize("NFC", cell).split())
        spelled[cell] = "" if is_missing(name) else commonest.setdefault(name.casefold(), name)
    return [spelled[cell] for cell in cells]


def members(labels: Iterable[str]) -> dict[str, Ints]:
    """Where each label stands, the commonest first. An empty label is none."""
    places = defaultdict(list)
    for place, label in enumerate(labels):
        places[label].append(place)
    ordered = sorted(places.items(), key=lambda item: (-len(item[1]), item[0]))
    return {label: np.array(rows) for label, rows in ordered if label}


def telling_rank(taxa: Mapping[str, Sequence[str]]) -> str:
    """The highest rank that parts the items in three, else in two; empty if none does. `taxa` is by rank."""
    sizes = {rank: len(set(names) - {""}) for rank, names in taxa.items()}
    return next((rank for fewest in (3, 2) for rank, size in sizes.items() if size >= fewest), "")


def columns_of(cells: Mapping[str, Mapping[str, str]]) -> list[str]:
    return sorted({column for row in cells.values() for column in row})


def refuse_unknown_grouping(group_by: str, columns: Sequence[str], option: str = "--group-by") -> None:
    if group_by and group_by not in columns:
        known = f"The genomes' columns are: {', '.join(columns)}." if columns else "Give --samples or --taxonomy."
        raise RefusedError(f"{option} {group_by}: it must be a rank or a column of the sample sheet. {known}")
