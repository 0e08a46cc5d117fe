"""Read a results folder: tables, arrays, SQL, exports and status."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

from regnum.storage.errors import RefusedError
from regnum.storage.results.folder import Folder
from regnum.storage.results.lease import Holder, current_holder
from regnum.storage.results.log import Failure
from regnum.storage.results.schema import to_pandas
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.results.store import open_log
from regnum.storage.wording import listing

if TYPE_CHECKING:
    import dask.dataframe
    import duckdb
    import pandas as pd
    import zarr

    from regnum.pipeline.engine.driver import Summary

PathLike = str | os.PathLike[str]
Format = Literal["tsv", "csv"]
_SEPARATORS = {"tsv": "\t", "csv": ","}


@dataclass(frozen=True)
class Item:
    name: str
    kind: str
    rows: int
    bytes: int
    path: str


@dataclass(frozen=True)
class Status:
    n_genomes: int
    failures: dict[str, Failure]
    options: dict[str, Any]
    items: list[Item]
    runs: list[dict[str, Any]]  # oldest first
    writer: Holder | None  # the run that is at work now


class Results:
    """A results folder. Every call sees what has been committed by then, also while a run is writing."""

    def __init__(self, folder: Folder, summary: "Summary | None" = None) -> None:
        self.path = folder.location
        self.summary = summary  # of the run that returned this object
        self._log = open_log(folder)

    def __repr__(self) -> str:
        return f"open_results({self.path!r})"

    @property
    def tables(self) -> list[str]:
        return self._snapshot().state.names("table")

    @property
    def arrays(self) -> list[str]:
        return self._snapshot().state.names("array")

    def table(
        self, name: str, columns: Sequence[str] | None = None, genomes: Collection[str] | None = None
    ) -> "pd.DataFrame":
        """A table in memory, sorted by genome. For a large one, choose `columns` or `genomes`, or use `lazy`."""
        return to_pandas(self._snapshot().read(name, columns, [genomes] if isinstance(genomes, str) else genomes))

    def lazy(self, name: str) -> "dask.dataframe.DataFrame":
        from regnum.pipeline.engine.frames import lazy_frame

        return lazy_frame(self._snapshot(), name)

    def array(self, name: str) -> "zarr.Array[Any]":
        """Its attributes hold the labels of each dimension, such as ``attrs["genome_id"]``."""
        return self._snapshot().array(name)

    def describe(self, name: str) -> dict[str, str]:
        """What each column of a table means."""
        return {field.name: field.metadata[b"description"].decode() for field in self._snapshot().schema(name)}

    def query(self, sql: str) -> "pd.DataFrame":
        """DuckDB's SQL, with every table by its name."""
        with self.connect() as connection:
            return connection.execute(sql).df()

    @contextmanager
    def connect(self) -> Iterator["duckdb.DuckDBPyConnection"]:
        """A DuckDB connection with a view for each table."""
        from regnum.storage.results.sql import connect

        with connect(self._snapshot()) as connection:
            yield connection

    def write_query(self, sql: str, file: BinaryIO, format: Format = "tsv") -> None:
        from regnum.storage.results.sql import write_delimited

        with self.connect() as connection:
            if (relation := connection.sql(sql)) is not None:
                write_delimited(relation, file, _SEPARATORS[format])

    def write_table(self, name: str, file: BinaryIO, format: Format = "tsv") -> None:
        from regnum.storage.results.sql import in_genome_order

        self.write_query(in_genome_order(self._snapshot(), name), file, format)

    def export(
        self, target: PathLike, tables: Sequence[str] = (), format: Format | None = None, *, overwrite: bool = False
    ) -> list[Path]:
        """Write tables (by default all) into a folder, or one table to a file named ``.tsv`` or ``.csv``."""
        target, names = Path(target), [tables] if isinstance(tables, str) else list(tables or self.tables)
        for name in names:
            self._snapshot().paths(name)
        suffix = target.suffix.lower()[1:]
        format = format or ("csv" if suffix == "csv" else "tsv")
        if suffix in _SEPARATORS and len(names) != 1:
            raise RefusedError(f"{target} can hold one table. Name that table, or give a folder.")
        files = {name: target if suffix in _SEPARATORS else target / f"{name}.{format}" for name in names}
        if not overwrite and (taken := [str(file) for file in files.values() if file.exists()]):
            raise RefusedError(f"these files exist:{listing(taken)}\nAdd --overwrite to replace them.")
        for name, path in files.items():
            with Folder.at(path.parent).replacing(path.name) as file:
                self.write_table(name, file, format)
        return list(files.values())

    def status(self) -> Status:
        snapshot = self._snapshot()
        state, items = snapshot.state, []
        for kind in ("table", "array"):
            for name in state.names(kind):
                files = state.files_of(name, kind)
                rows, size = sum(f["rows"] for f in files.values()), sum(f["bytes"] for f in files.values())
                items.append(Item(name, kind, rows, size, f"tables/{name}" if kind == "table" else min(files)))
        failures, runs = dict(sorted(state.failures.items())), list(state.runs.values())
        return Status(len(state.sources), failures, dict(state.settings), items, runs, current_holder(snapshot.folder))

    def warnings(self, genomes: Collection[str] | None = None) -> list[tuple[str, str]]:
        """Each genome's id and what deserves a look, from every table that has a `warnings` column."""
        snapshot = self._snapshot()
        return sorted(
            (row["genome_id"], row["warnings"])
            for name in snapshot.state.names("table")
            if name != "samples" and "warnings" in snapshot.schema(name).names
            for row in snapshot.read(name, ["genome_id", "warnings"], genomes).drop_null().to_pylist()
        )

    def _snapshot(self) -> Snapshot:
        self._log.catch_up()
        return Snapshot(self._log.folder, self._log.state)


def open_results(path: PathLike) -> Results:
    return Results(Folder.at(path))
