"""DuckDB over a store, with every table by its name."""

import glob
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

import duckdb

from regnum.storage.errors import ChangedError, RefusedError
from regnum.storage.results.schema import GENOME_ID
from regnum.storage.results.snapshot import Snapshot


@contextmanager
def connect(snapshot: Snapshot, sql: str = "") -> Iterator[duckdb.DuckDBPyConnection]:
    """With a view for each table that `sql` names, or for all if it names none."""
    # DuckDB would otherwise fetch extensions from the network, and spill into the working folder.
    with (
        tempfile.TemporaryDirectory(prefix="regnum-sql-") as spill,
        duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": spill}) as connection,
        nullcontext() if snapshot.folder.is_local else _reaching(snapshot, connection),
    ):
        try:
            connection.execute("SET enable_progress_bar = false")
            tables, words = snapshot.state.names("table"), set(re.findall(r"\w+", sql.lower()))
            names = [table for table in tables if table in words] or tables
            for name, scan in zip(names, snapshot.folder.each(partial(_scan, snapshot), names), strict=True):
                connection.execute(f"CREATE VIEW {name} AS FROM {scan}")
            yield connection
        except duckdb.Error as error:
            if isinstance(error, duckdb.IOException) and f"{snapshot.folder}/" in str(error).replace("[[]", "["):
                raise ChangedError(snapshot.folder.location) from None
            known = f"\nThe tables are: {', '.join(snapshot.state.names('table'))}.{snapshot.caveat}"
            raise RefusedError(f"{error}{known if isinstance(error, duckdb.CatalogException) else ''}") from None


def in_genome_order(snapshot: Snapshot, name: str) -> str:
    """The query for a whole table, in an order that does not depend on how the work was batched."""
    if GENOME_ID.name not in snapshot.schema(name).names:
        return f"FROM {name}"
    return f"FROM {_scan(snapshot, name)} ORDER BY {GENOME_ID.name}, file_row_number"


@contextmanager
def _reaching(snapshot: Snapshot, connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """A fault of the storage comes out as itself, whatever DuckDB or the caller has made of it."""
    from regnum.storage.results.remote_tables import RemoteTables

    connection.register_filesystem(tables := RemoteTables(snapshot))
    try:
        yield
    finally:
        if tables.fault:
            raise tables.fault from None


def _scan(snapshot: Snapshot, name: str) -> str:
    top = glob.escape(snapshot.folder.url("")) + "/" if snapshot.folder.is_local else "regnum://"
    files = ", ".join(_literal(top + path) for path in snapshot.paths(name))
    return f"read_parquet([{files}], hive_partitioning = false)"


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
