"""The result of a query as TSV or CSV. Null is an empty cell, and a cell is quoted only if it must be."""

from collections.abc import Iterator, Sequence

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regnum.storage.formats.sheet import FORMULA, NUMBER
from regnum.storage.results.schema import text_array

_PLAIN = ("tinyint", "smallint", "integer", "bigint", "hugeint", "float", "double", "decimal", "boolean")
_BATCH = 16_384  # rows


def delimited(relation: duckdb.DuckDBPyRelation, separator: str) -> Iterator[pa.Buffer]:
    """CSV is for spreadsheets, so there a text that would run as a formula gets a leading apostrophe."""
    is_plain = [kind.id in _PLAIN for kind in relation.types]
    as_text = relation.project(", ".join(f"#{number}::VARCHAR" for number in range(1, len(is_plain) + 1)))

    def lines(batch: pa.RecordBatch) -> pa.Buffer:
        columns = zip(batch.columns, is_plain, strict=True)
        return _joined([column if plain else _escaped(column, separator) for column, plain in columns], separator)

    body = map(lines, as_text.to_arrow_reader(_BATCH))
    first = next(body, b"")  # before anything is written, so that a query that fails leaves nothing
    header = _escaped(text_array(relation.columns), separator)
    yield _joined([header[at : at + 1] for at in range(len(header))], separator)
    yield first
    yield from body


def _escaped(cells: pa.Array, separator: str) -> pa.Array:
    if separator == "," and pc.any(is_formula := pc.match_substring_regex(cells, f"^{FORMULA}")).as_py():
        is_formula = pc.and_not(is_formula, pc.match_substring_regex(cells, f"^{NUMBER}$"))
        cells = pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
    if pc.any(must_quote := pc.match_substring_regex(cells, rf'["\r\n{separator}]')).as_py():
        quoted = pc.replace_substring_regex(pc.replace_substring(cells, '"', '""'), "(?s)^(.+)$", r'"\1"')
        cells = pc.if_else(must_quote, quoted, cells)
    return cells


def _joined(columns: Sequence[pa.Array], separator: str) -> pa.Buffer:
    between, end = text_array([separator, "\n"])
    rows = pc.binary_join_element_wise(*columns, between, null_handling="replace")
    nothing = pa.nulls(1, pa.string())[0]
    _, offsets, data = pc.binary_join_element_wise(rows, nothing, end, null_handling="replace").buffers()
    return data[: int(np.frombuffer(offsets, np.int32)[len(rows)])]
