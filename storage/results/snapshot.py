"""Read a store as its log has it at one moment."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from regnum.storage.errors import RefusedError
from regnum.storage.results.arrays import open_array
from regnum.storage.results.folder import Folder
from regnum.storage.results.log import State, StoredFile
from regnum.storage.results.schema import GENOME_ID, Array, Table
from regnum.storage.results.shards import read_schema, row_groups

if TYPE_CHECKING:
    import zarr


@dataclass(frozen=True)
class Snapshot:
    folder: Folder
    state: State

    def narrowed(self, wanted: Collection[Table | Array], genomes: set[str] | None = None) -> "Snapshot":
        """Only these tables and arrays, and none of the per-genome records: small enough to send to a worker."""
        files = {path: file for each in wanted for path, file in self.state.files_of(each.name, each.kind).items()}
        if genomes is not None:
            files = {
                path: file for path, file in files.items() if file["rows"] and not genomes.isdisjoint(file["units"])
            }
        return Snapshot(self.folder, State(files=files))

    @property
    def caveat(self) -> str:
        is_unfinished = any(not run["finished"] for run in list(self.state.runs.values())[-1:])
        return " Arrays and summaries are made when a run finishes, and the last one has not." * is_unfinished

    def paths(self, name: str, kind: str = "table") -> dict[str, StoredFile]:
        """Where each of a table's shards lies now. A run that was killed may have left some in staging."""
        files = self.state.files_of(name, kind)
        if not files:
            known = ", ".join(self.state.names(kind)) or "none"
            raise RefusedError(f"{self.folder} has no {kind} named {name!r}. Its {kind}s are: {known}.{self.caveat}")
        in_order = sorted(files.items(), key=lambda item: item[1]["units"][:1])
        return {self._locate(path, file): file for path, file in in_order}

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
        for path, file in self.paths(name).items():
            if wanted is None or not file["by_genome"] or not wanted.isdisjoint(file["units"]):
                yield from row_groups(self.folder, path, columns, wanted)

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
        return (table.sort_by(GENOME_ID.name) if order else table).select(chosen)

    def array(self, name: str) -> "zarr.Array[Any]":
        (path,) = self.paths(name, "array")
        return open_array(self.folder, path)

    def _locate(self, path: str, file: StoredFile) -> str:
        return file["staged"] if not self.folder.exists(path) and self.folder.exists(file["staged"]) else path
