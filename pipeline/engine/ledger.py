"""The tables that repeat what the log knows, so that it can be queried without regnum."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from regnum.pipeline.engine.stages import GenomeStage, digest
from regnum.storage.results.log import Commit, Needs, State, in_unit
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table
from regnum.storage.results.shards import RowWriter
from regnum.storage.results.store import Store

FAILURES = Table(
    "failures",
    "A genome that failed. Results of an earlier, good version of its file stay in the other tables.",
    (
        GENOME_ID,
        Column("stage", Kind.LABEL, "The step at which it failed"),
        Column("path", Kind.TEXT, "The file"),
        Column("reason", Kind.TEXT, "What is wrong with the file, and what to do"),
    ),
)
LEFT_OUT = Table(
    "left_out",
    "A genome that a filter left out, or the GenBank twin of a RefSeq assembly.",
    (GENOME_ID, Column("reason", Kind.TEXT, "Why")),
)
SOURCES = Table(
    "sources",
    "A file of a genome that was read.",
    (
        GENOME_ID,
        Column("role", Kind.LABEL, "What the file gave"),
        Column("path", Kind.TEXT, "Where it was last seen"),
        Column("bytes", Kind.TOTAL, "Its size on disk"),
        Column("checksum", Kind.TEXT, "XXH3-128 of its decompressed content; null if no stage has needed the file"),
    ),
)
SAMPLES = Table(
    "samples",
    "A genome that was read, with the other columns of its sheet, its lineage and its catalogue entry.",
    (GENOME_ID,),
)


def with_text_columns(table: Table, names: Iterable[str]) -> Table:
    return replace(
        table, columns=(*table.columns, *(Column(name, Kind.LABEL, f"Its {name}, as text") for name in names))
    )


def stage_tables(store: Store, tables: Iterable[Rows], unit: str = "") -> Commit:
    """Stage those that differ from what is stored. Each is a whole table, of JSON values, and a result of its own."""
    commit = Commit()
    for rows in tables:
        stage = in_unit(rows.table.name, unit)
        name, key = f"{stage}/", digest(rows.values)
        if store.state.keys.get(name) != key:
            with RowWriter(store.folder, store.staging, rows.table, stage, by_genome=False) as writer:
                writer.add("", rows)
            commit.put.files[writer.path] = writer.record
            commit.put.keys[name], commit.put.needs[name] = key, Needs(stages=[], genomes=None)
    return commit


def update_ledger(store: Store, stages: Sequence[GenomeStage[Any]] = ()) -> Commit:
    """Stage the ledger tables that are out of date, and an empty shard for any declared table that has none."""
    commit = stage_tables(store, (table.records(rows) for table, rows in _ledger(store.state)))
    present = set(store.state.names("table"))
    for stage in stages:
        for table in (table for table in stage.outputs if table.name not in present):
            with RowWriter(store.folder, store.staging, table, stage.name, by_genome=True) as writer:
                commit.put.files[writer.path] = writer.record
    return commit


def _ledger(state: State) -> Iterator[tuple[Table, list[dict[str, Any]]]]:
    yield FAILURES, [{"genome_id": genome, **failure} for genome, failure in sorted(state.failures.items())]
    yield LEFT_OUT, [{"genome_id": genome, "reason": why} for genome, why in sorted(state.left_out.items())]
    sources = sorted(state.sources.items())
    yield (
        SOURCES,
        [
            {"genome_id": genome, "role": role, **source}
            for genome, by_role in sources
            for role, source in sorted(by_role.items())
        ],
    )
    samples = [{**state.metadata.get(genome, {}), "genome_id": genome} for genome, _ in sources]
    yield with_text_columns(SAMPLES, sorted({column for row in samples for column in row} - {"genome_id"})), samples
