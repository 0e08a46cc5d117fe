"""Read a store as its log has it at one moment."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regnum.kernels.arrays import Vector
from regnum.storage.errors import RefusedError
from regnum.storage.remote.requests import MOST_AT_ONCE
from regnum.storage.results.arrays import open_array
from regnum.storage.results.folder import ARRAY_METADATA, Folder
from regnum.storage.results.log import State, StoredFile, in_unit, unit_of
from regnum.storage.results.schema import GENOME_ID, MAX_TEXT_BYTES, Array, Table, text_array, to_numpy
from regnum.storage.results.shards import read_schema, row_groups

if TYPE_CHECKING:
    import zarr


@dataclass(frozen=True)
class Snapshot:
    folder: Folder
    state: State
    unsettled: Collection[str] | None = None  # the files that may still lie in staging, if that is known

    def narrowed(self, wanted: Collection[Table | Array], genomes: set[str] | None = None, unit: str = "") -> Snapshot:
        """Only these tables and arrays, and none of the per-genome records: small enough to send to a worker."""
        names = {(in_unit(each.name, unit * (each.kind == "array")), each.kind) for each in wanted}
        files = {
            path: file
            for path, file in self.state.files.items()
            if (file["name"], file["kind"]) in names and (not unit or unit_of(file["stage"]) in ("", unit))
        }
        if genomes is not None:
            files = {
                path: file for path, file in files.items() if file["rows"] and not genomes.isdisjoint(file["units"])
            }
        return Snapshot(self.folder, State(files=files), self.unsettled)

    @property
    def caveat(self) -> str:
        return (
            " Arrays and summaries are made when a run finishes, and the last one has not." * self.state.is_unfinished
        )

    def has(self, name: str) -> bool:
        """Whether a table exists and has rows."""
        return self.n_rows(name) > 0

    def n_rows(self, name: str) -> int:
        return sum(file["rows"] for file in self.state.files_of(name).values())

    @property
    def is_intact(self) -> bool:
        """Whether every file is still in its place."""
        return not not_in_place(self.folder, self.state.files)

    def paths(self, name: str, kind: str = "table") -> dict[str, StoredFile]:
        """Where each of a table's shards lies now. A run that was killed may have left some in staging."""
        files = self.state.files_of(name, kind)
        if not files:
            known = ", ".join(self.state.names(kind)) or "none"
            raise RefusedError(f"{self.folder} has no {kind} named {name!r}. Its {kind}s are: {known}.{self.caveat}")
        in_order = sorted(files.items(), key=lambda item: (item[1]["units"][:1], item[1]["stage"]))
        unsure = {path: file for path, file in files.items() if self.unsettled is None or path in self.unsettled}
        staged = still_staged(self.folder, not_in_place(self.folder, unsure))
        return {file["staged"] if path in staged else path: file for path, file in in_order}

    def schema(self, name: str) -> pa.Schema:
        return read_schema(self.folder, next(iter(self.paths(name))))

    def genomes(self, name: str) -> list[str]:
        """The genomes that a per-genome table covers, sorted."""
        return sorted(unit for file in self.state.files_of(name).values() for unit in file["units"])

    def row_groups(
        self, name: str, columns: Sequence[str] | None = None, genomes: Collection[str] | None = None
    ) -> Iterator[pa.Table]:
        """Stream a table, in no set order of genomes."""
        wanted = None if genomes is None else set(genomes)
        paths = [
            path
            for path, file in self.paths(name).items()
            if wanted is None or not file["by_genome"] or not wanted.isdisjoint(file["units"])
        ]
        for at in range(0, len(paths), MOST_AT_ONCE):
            self.folder.fetch_ahead(paths[at : at + MOST_AT_ONCE])
            for path in paths[at : at + MOST_AT_ONCE]:
                yield from row_groups(self.folder, path, columns, wanted)

    def by_genome(self, name: str, columns: Sequence[str], genomes: Collection[str]) -> dict[str, pa.RecordBatch]:
        """Each genome's rows, if they were written together, without the copy that sorting makes. Sorted by genome."""
        found: dict[str, pa.RecordBatch] = {}
        for rows in self.row_groups(name, [GENOME_ID.name, *columns], genomes) if self.has(name) else ():
            (batch,) = (rows := rows.combine_chunks()).to_batches()
            found |= {genome: batch[run.start : run.stop] for genome, run in genome_runs(rows).items()}
        return dict(sorted(found.items()))

    def read(self, name: str, columns: Sequence[str] | None = None, genomes: Collection[str] | None = None) -> pa.Table:
        """A table in memory, sorted by genome, so that it does not depend on how the work was batched."""
        schema = self.schema(name)
        if unknown := set(columns or ()) - set(schema.names):
            raise RefusedError(f"{name} has no column {min(unknown)!r}. Its columns are: {', '.join(schema.names)}.")
        chosen = list(columns or schema.names)
        order = [GENOME_ID.name] if GENOME_ID.name in schema.names else []
        groups = list(self.row_groups(name, list(dict.fromkeys(chosen + order)), genomes if order else None))
        if not groups:
            return pa.Table.from_batches([], schema).select(chosen)
        table = pa.concat_tables(groups)
        return (sorted_by_genome(table) if order else table).select(chosen)

    def records(self, name: str, columns: Sequence[str] | None = None) -> list[dict[str, Any]]:
        """A small table's rows; none if it does not exist."""
        return self.read(name, columns).to_pylist() if self.has(name) else []

    def grid(self, name: str, columns: Sequence[str], dtype: str = "float64", /, **axes: Collection[Any]) -> Vector:
        """Columns of numbers as one array, of shape (columns, *axes). Each axis is a column, and lists its labels.

        Rows with other labels are left out. A place without a row holds NaN, or 0 among whole numbers.
        """
        grid = np.full((len(columns), *map(len, axes.values())), np.nan if "float" in dtype else 0, dtype)
        labels = {axis: text_array(map(str, each)) for axis, each in axes.items()}
        genomes = axes.get(GENOME_ID.name)
        is_everything = genomes is None or len(genomes) >= len(self.genomes(name))
        for rows in self.row_groups(name, list({*axes, *columns}), None if is_everything else genomes):
            places = np.array([_places(rows[axis], each) for axis, each in labels.items()])
            values = np.array([to_numpy(rows[column]) for column in columns])
            is_wanted = ~np.isnan(places).any(axis=0)
            grid[:, *places[:, is_wanted].astype(np.int64)] = values[:, is_wanted]
        return grid

    def array(self, name: str) -> "zarr.Array[Any]":
        (path,) = self.paths(name, "array")
        return open_array(self.folder, path)


def _mark_of(place: str, file: StoredFile) -> str:
    """The one name that is there only if the file or the array is, whole."""
    return f"{place}/{ARRAY_METADATA}" if file["kind"] == "array" else place


def not_in_place(folder: Folder, files: Mapping[str, StoredFile]) -> dict[str, StoredFile]:
    present = folder.present([_mark_of(path, file) for path, file in files.items()])
    return {path: file for path, file in files.items() if _mark_of(path, file) not in present}


def still_staged(folder: Folder, files: Mapping[str, StoredFile]) -> dict[str, StoredFile]:
    present = folder.present([_mark_of(file["staged"], file) for file in files.values()])
    return {path: file for path, file in files.items() if _mark_of(file["staged"], file) in present}


def genome_runs(group: pa.Table) -> dict[str, range]:
    """Where each genome's rows lie in a row group, in which they are together."""
    runs = pc.run_end_encode(group[GENOME_ID.name].combine_chunks())
    bounds = pairwise([0, *runs.run_ends.to_pylist()])
    return {genome: range(*bound) for genome, bound in zip(runs.values.to_pylist(), bounds, strict=True)}


def sorted_by_genome(table: pa.Table) -> pa.Table:
    """Arrow's own sort makes one array of each column, which fails past 2 GB of text. Slices have no such limit."""
    if table.nbytes <= MAX_TEXT_BYTES:
        return table.sort_by(GENOME_ID.name)
    order = to_numpy(pc.sort_indices(table[GENOME_ID.name])).astype(np.int64)
    runs = np.split(order, np.flatnonzero(np.diff(order) != 1) + 1)
    return pa.concat_tables(table.slice(run[0], len(run)) for run in runs)


def _places(column: pa.ChunkedArray, labels: pa.Array) -> Vector:
    return to_numpy(pc.index_in(column, labels.cast(column.type)))
