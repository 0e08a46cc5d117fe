"""A table of states that the user brings, from Roary, Panaroo, PPanGGOLiN or regnum itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from regnum.pipeline.analyses.flux.matrix import CATALOGUE, MATRIX, as_text
from regnum.storage.errors import InputError
from regnum.storage.formats.pangenome import read_pangenome
from regnum.storage.results.schema import Rows


class TableOptions(TypedDict, total=False):
    """How Panaroo's marks are read."""

    merged_paralogs: bool | None
    length_outliers_are_fragments: bool | None


@dataclass(frozen=True)
class Supplied:
    genomes: list[str]
    tables: list[Rows]
    notes: list[str]


def read_supplied(path: str, unit: str, reading: Mapping[str, Any]) -> Supplied:
    found = read_pangenome(path, **reading)
    table = found.table
    if len(table.genomes) < 2:
        raise InputError(path, "has one genome, and gene flux is between genomes. Give a table of three or more.")
    unknown = dict.fromkeys(column.name for column in CATALOGUE.columns)
    genomes, states = zip(*sorted(zip(table.genomes, map(as_text, table.states), strict=True)), strict=True)
    tables = [
        CATALOGUE.rows(**unknown | {"clade": unit, "family_id": table.families, "product": found.products}),
        MATRIX.rows(clade=unit, genome_id=genomes, states=states),
    ]
    size = f"{len(genomes):,} genomes and {len(table.families):,} families"
    return Supplied(list(genomes), tables, [f"{path}: read as {found.format}, with {size}", *found.notes])
