"""DuckDB over a store, with every table by its name, and query results as delimited text."""

import glob
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import duckdb
import numpy as np

from regnum.storage.errors import RefusedError
from regnum.storage.results.schema import GENOME_ID
from regnum.storage.results.snapshot import Snapshot


@contextmanager
def connect(snapshot: Snapshot) -> Iterator[duckdb.DuckDBPyConnection]:
    # DuckDB would otherwise fetch extensions from the network, and spill into the working folder.
    with (
        tempfile.TemporaryDirectory(prefix="regnum-sql-") as spill,
        duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": spill}) as connection,
    ):
        if not snapshot.folder.is_local:
            connection.register_filesystem(snapshot.folder.fs)
        try:
            connection.execute("SET enable_progress_bar = false")
            for name in snapshot.state.names("table"):
                connection.execute(f"CREATE VIEW {name} AS FROM {_scan(snapshot, name)}")
            yield connection
        except duckdb.Error as error:
            tables = ", ".join(snapshot.state.names("table"))
            hint = f"\nThe tables are: {tables}." if isinstance(error, duckdb.CatalogException) else ""
            raise RefusedError(f"{error}{hint}") from None


def in_genome_order(snapshot: Snapshot, name: str) -> str:
    """The query for a whole table, in an order that does not depend on how the work was batched."""
    if GENOME_ID.name not in snapshot.schema(name).names:
        return f"FROM {name}"
    return f"FROM {_scan(snapshot, name)} ORDER BY {GENOME_ID.name}, file_row_number"


def write_delimited(relation: duckdb.DuckDBPyRelation, file: BinaryIO, separator: str) -> None:
    """Null is an empty cell, and a cell is quoted only if it must be.

    CSV is for spreadsheets, so there a text that would run as a formula gets a leading apostrophe.
    """

    def cell(expression: str, is_text: bool) -> str:
        text = f"{expression}::VARCHAR"
        if is_text and separator == ",":
            is_formula = (
                rf"regexp_matches({text}, '^(\s*[=+@-]|[\t\r])') AND NOT regexp_full_match({text}, '[+-]?\d*\.?\d*')"
            )
            text = f"if({is_formula}, '''' || {text}, {text})"
        if is_text:
            must_quote = rf"""regexp_matches({text}, '["\r\n{separator}]')"""
            text = f"""if({must_quote}, '"' || replace({text}, '"', '""') || '"', {text})"""
        return f"coalesce({text}, '')"

    def write(cells: list[str], source: duckdb.DuckDBPyRelation) -> None:
        lines = source.project(f"concat_ws({_literal(separator)}, {', '.join(cells)}) || chr(10)")
        for batch in lines.to_arrow_reader(16_384):
            _, offsets, data = batch.column(0).buffers()
            file.write(data[: int(np.frombuffer(offsets, np.int32)[batch.num_rows])])

    header = duckdb.connect().sql("SELECT 1")
    write([cell(_literal(name), True) for name in relation.columns], header)
    plain = ("tinyint", "smallint", "integer", "bigint", "hugeint", "float", "double", "decimal", "boolean")
    write([cell(f"#{i}", kind.id not in plain) for i, kind in enumerate(relation.types, start=1)], relation)


def _scan(snapshot: Snapshot, name: str) -> str:
    files = ", ".join(_literal(glob.escape(snapshot.folder.url(path))) for path in snapshot.paths(name))
    return f"read_parquet([{files}], hive_partitioning = false)"


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
