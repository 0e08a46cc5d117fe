"""Extra tables that users supply for their genomes: one for all with a genome_id column, or one per genome."""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from regnum.pipeline.genomes.samples import Sample
from regnum.storage.errors import InputError
from regnum.storage.formats.sheet import Row, read_sheet


class RowError(ValueError):
    def __init__(self, row: Row, problem: str) -> None:
        super().__init__(f"row {row.number}: {problem}")


@dataclass(frozen=True, eq=False)
class ExtraTable:
    name: str  # also that of its option, and of its column in a sample sheet
    aliases: Mapping[str, Sequence[str]]  # the first of these columns is required
    parse: Callable[[Sequence[Row]], Any]  # one genome's rows, as a JSON value
    may_serve_all: bool = False  # whether a table that names no genome can stand for every genome
    # The same value from a program's own output, if the file is that.
    read_native: Callable[[str], Any] = lambda _: None


def read_extras(
    tables: Sequence[ExtraTable], options: Mapping[str, str | None], samples: Sequence[Sample], stored: Collection[str]
) -> dict[str, Any]:
    """By ``table/genome``. A genome's own table, named in the sheet, goes before the option's."""
    extras: dict[str, Any] = {}
    read = functools.cache(_read_by_genome)
    known = {sample.id for sample in samples} | set(stored)
    for table in tables:
        if path := options.get(table.name):
            by_genome = read(table, path)
            if "" in by_genome and not table.may_serve_all:
                if len(samples) != 1:
                    raise InputError(
                        path, f"needs a genome_id column, or name it for one genome in a sheet column {table.name}."
                    )
                by_genome = {samples[0].id: by_genome[""]}
            if "" not in by_genome and known.isdisjoint(by_genome):
                ours, theirs = min(known, default=""), min(by_genome)
                raise InputError(path, f"names none of the genomes: its ids are like {theirs!r}, theirs like {ours!r}.")
            extras |= {f"{table.name}/{genome}": value for genome, value in by_genome.items()}
        for sample in samples:
            if path := sample.tables.get(table.name):
                by_genome = read(table, path)
                if (value := by_genome.get(sample.id, by_genome.get(""))) is not None:
                    extras[f"{table.name}/{sample.id}"] = value
    return extras


def _read_by_genome(table: ExtraTable, path: str) -> dict[str, Any]:
    """Under "" if the table has no genome_id column."""
    if (native := table.read_native(path)) is not None:
        return {"": native}
    aliases = {"genome_id": ("genome_id", "genome", "sample", "sample_id"), **table.aliases}
    sheet = read_sheet(path, aliases, one_of=[next(iter(table.aliases))])
    if not sheet.rows:
        raise InputError(path, "has a header and no rows.")
    if "genome_id" in sheet.columns:
        sheet.refuse_if([f"row {row.number}: no genome_id" for row in sheet.rows if not row.get("genome_id")])
    rows: dict[str, list[Row]] = defaultdict(list)
    for row in sheet.rows:
        rows[row.get("genome_id")].append(row)
    try:
        return {genome: table.parse(own) for genome, own in rows.items()}
    except ValueError as error:
        raise InputError(path, f"{error}.") from None
