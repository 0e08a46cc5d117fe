"""Read a results folder: tables, arrays, SQL, exports and status."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

from regnum.pipeline.engine.notes import WARNINGS, notes_in
from regnum.pipeline.engine.provenance import abridged
from regnum.storage.errors import ChangedError, RefusedError
from regnum.storage.outputs import file_at
from regnum.storage.paths import PathLike, absolute, exists, is_url
from regnum.storage.results.folder import Folder
from regnum.storage.results.lease import Holder, current_holder
from regnum.storage.results.log import Failure, Log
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

Format = Literal["tsv", "csv"]
REPORT = "report.html"
_ATTEMPTS = 8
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
    left_out: dict[str, str]
    options: dict[str, Any]
    items: list[Item]
    runs: list[dict[str, Any]]  # oldest first
    writer: Holder | None  # the run that is at work now


class Results:
    """A results folder. Every call sees what has been committed by then, also while a run is writing."""

    def __init__(self, folder: Folder, log: Log | None = None) -> None:
        self.folder, self.path = folder, folder.location
        self.summary: Summary | None = None  # of the run that returned this object
        self.is_reported = False  # whether that run brought the report up to date
        self._log = log or open_log(folder)

    def __repr__(self) -> str:
        return f"open_results({self.path!r})"

    @property
    def tables(self) -> list[str]:
        return self._snapshot().state.names("table")

    @property
    def arrays(self) -> list[str]:
        return self._snapshot().state.names("array")

    @property
    def report_path(self) -> str | None:
        return self.folder.url(REPORT) if self.folder.exists(REPORT) else None

    def table(
        self, name: str, columns: Sequence[str] | None = None, genomes: Collection[str] | None = None
    ) -> "pd.DataFrame":
        """A table in memory, sorted by genome. For a large one, choose `columns` or `genomes`, or use `lazy`."""
        chosen, wanted = (
            [each] if isinstance(each, str) else None if each is None else list(each) for each in (columns, genomes)
        )
        if wanted and (unknown := set(wanted) - self._snapshot().state.known_genomes):
            raise RefusedError(f"{self.path} has no genome {min(unknown)!r}.")
        return to_pandas(self.reading(lambda snapshot: snapshot.read(name, chosen, wanted)))

    def lazy(self, name: str) -> "dask.dataframe.DataFrame":
        from regnum.pipeline.engine.frames import lazy_frame

        return lazy_frame(self._snapshot(), name)

    def array(self, name: str) -> "zarr.Array[Any]":
        """Its attributes hold the labels of each dimension, such as ``attrs["genome_id"]``."""
        return self.reading(lambda snapshot: snapshot.array(name))

    def describe(self, name: str) -> dict[str, str]:
        """What each column of a table means."""
        return _descriptions(self._snapshot(), name)

    def query(self, sql: str) -> "pd.DataFrame":
        """DuckDB's SQL, with every table by its name."""
        return self.execute(sql, lambda cursor: cursor.df())

    def execute[T](self, sql: str, fetch: "Callable[[duckdb.DuckDBPyConnection], T]") -> T:
        """Run SQL and take what `fetch` takes from the cursor."""
        from regnum.storage.results.sql import connect

        def run(snapshot: Snapshot) -> T:
            with connect(snapshot, sql) as connection:
                return fetch(connection.execute(sql))

        return self.reading(run)

    def write_query(self, sql: str, file: BinaryIO, format: Format = "tsv") -> None:
        self._write(lambda _: sql, file, format)

    def write_table(self, name: str, file: BinaryIO, format: Format = "tsv") -> None:
        from regnum.storage.results.sql import in_genome_order

        self._write(lambda snapshot: in_genome_order(snapshot, name), file, format)

    def export(
        self, target: PathLike, tables: Sequence[str] = (), format: Format | None = None, *, overwrite: bool = False
    ) -> list[Path | str]:
        """Write tables (by default all) into a folder, or one table to a file named ``.tsv`` or ``.csv``."""
        target, names = absolute(target), [tables] if isinstance(tables, str) else list(tables or self.tables)
        for name in names:
            self._snapshot().paths(name)
        suffix = os.path.splitext(target)[1].lower()[1:]
        format = format or ("csv" if suffix == "csv" else "tsv")
        if suffix in _SEPARATORS and len(names) != 1:
            raise RefusedError(f"{target} can hold one table. Name that table, or give a folder.")
        files = {name: target if suffix in _SEPARATORS else f"{target}/{name}.{format}" for name in names}
        if not overwrite and (taken := list(filter(exists, files.values()))):
            raise RefusedError(f"these files exist:{listing(taken)}\nAdd --overwrite to replace them.")
        for name, path in files.items():
            with file_at(path) as file:
                self.write_table(name, file, format)
        return [path if is_url(path) else Path(path) for path in files.values()]

    def status(self) -> Status:
        snapshot = self._snapshot()
        state, items = snapshot.state, []
        for kind in ("table", "array", "text"):
            for name in state.names(kind):
                files = state.files_of(name, kind)
                rows, size = sum(f["rows"] for f in files.values()), sum(f["bytes"] for f in files.values())
                items.append(Item(name, kind, rows, size, f"tables/{name}" if kind == "table" else min(files)))
        failures, runs = dict(sorted(state.failures.items())), list(state.runs.values())
        return Status(
            len(state.sources),
            failures,
            dict(state.left_out),
            abridged(state.settings),
            items,
            runs,
            current_holder(snapshot.folder),
        )

    def notes(self, *tables: str) -> list[str]:
        """What was left out of these tables, and why."""
        return self.reading(lambda snapshot: notes_in(snapshot, tables))

    def warnings(self, genomes: Collection[str] | None = None) -> list[tuple[str, str]]:
        """Each genome's id and what deserves a look: every table's `warnings`, and files stored under two ids."""
        return self.reading(lambda snapshot: warnings_in(snapshot, genomes))

    def _write(self, query: Callable[[Snapshot], str], file: BinaryIO, format: Format) -> None:
        from regnum.storage.results.delimited import delimited
        from regnum.storage.results.sql import connect

        n_written = 0

        def run(snapshot: Snapshot) -> None:
            nonlocal n_written
            with connect(snapshot, sql := query(snapshot)) as connection:
                relation = connection.sql(sql)
                for text in () if relation is None else delimited(relation, _SEPARATORS[format]):
                    n_written += file.write(text)

        self.reading(run, may_repeat=lambda: not n_written)

    def reading[T](self, read: Callable[[Snapshot], T], may_repeat: Callable[[], bool] = lambda: True) -> T:
        """Read the store as it is at one moment; and again, if a run replaces a shard meanwhile."""
        for _ in range(_ATTEMPTS):
            try:
                return read(self._snapshot())
            except FileNotFoundError, ChangedError:
                if not may_repeat():
                    break
        raise ChangedError(self.path)

    def _snapshot(self) -> Snapshot:
        self._log.catch_up()
        return Snapshot(self._log.folder, self._log.state, unsettled=set(self._log.last.put.files))


def _descriptions(snapshot: Snapshot, table: str) -> dict[str, str]:
    return {field.name: field.metadata[b"description"].decode() for field in snapshot.schema(table)}


def warnings_in(snapshot: Snapshot, genomes: Collection[str] | None = None) -> list[tuple[str, str]]:
    found = [
        (row["genome_id"], row["warnings"])
        for name in snapshot.state.names("table")
        if _descriptions(snapshot, name).get(WARNINGS.name) == WARNINGS.description  # not a user's column of that name
        for row in snapshot.read(name, ["genome_id", "warnings"], genomes).drop_null().to_pylist()
    ]
    first_with: dict[frozenset[str | None], str] = {}
    for genome, sources in snapshot.state.sources.items():
        first = first_with.setdefault(
            frozenset(each["checksum"] for each in sources.values() if each["checksum"]), genome
        )
        if first != genome and (genomes is None or genome in genomes):
            found.append((genome, f"its files have the same content as those of {first}"))
    return sorted(found)


def open_results(path: PathLike) -> Results:
    return Results(Folder.at(path))
