"""What stages declare that they write: tables of described columns, and labelled arrays.

Columns are built from raw buffers because ``pyarrow.array`` imports pandas, which costs more than a genome.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from regnum.kernels.arrays import Bytes, Ints, Mask, Vector, offsets_of

if TYPE_CHECKING:
    import pandas as pd

MAX_TEXT_BYTES = 2**31 - 2  # of one Arrow array, whose offsets have 32 bits


class Kind(Enum):
    """A column's type, and the Parquet encoding that suits its values. Every common reader knows these."""

    LABEL = ("string", None)  # few distinct values: a dictionary
    TEXT = ("string", "PLAIN")
    FLAG = ("bool", "PLAIN")
    COUNT = ("int32", "DELTA_BINARY_PACKED")
    TOTAL = ("int64", "DELTA_BINARY_PACKED")
    SCORE = ("float32", "PLAIN")
    FLOAT = ("float64", "PLAIN")

    def __init__(self, dtype: str, encoding: str | None) -> None:
        self.dtype, self.encoding = dtype, encoding


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    description: str


GENOME_ID = Column("genome_id", Kind.LABEL, "The genome")


@dataclass(frozen=True)
class Rows:
    """Some rows of a table. A value is a vector, or one value for all rows. NaN, None and "" become null."""

    table: Table
    length: int
    values: Mapping[str, Any]

    def of_genome(self, genome_id: str) -> Rows:
        return Rows(self.table, self.length, {GENOME_ID.name: genome_id, **self.values})


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    description: str
    columns: Sequence[Column]
    key: tuple[str, ...] = ()  # what tells its rows apart, where a genome has one row or one for each of a few labels

    kind: ClassVar = "table"

    def rows(self, **values: Any) -> Rows:
        """Give every column. A per-genome stage leaves out `genome_id`, which the engine fills in."""
        if (values.keys() ^ self._names) - {GENOME_ID.name}:
            raise ValueError(f"{self.name}: columns missing or unknown: {sorted(values.keys() ^ self._names)}")
        lengths = {len(v) for v in values.values() if hasattr(v, "__len__") and not isinstance(v, str)}
        if len(lengths) > 1:
            raise ValueError(f"{self.name}: the columns differ in length")
        return Rows(self, lengths.pop() if lengths else 1, values)

    def records(self, records: Sequence[Mapping[str, Any]]) -> Rows:
        """From a mapping per row. What one lacks is null; `genome_id` is left to the engine if they lack it."""
        names = [name for name in self._names if name != GENOME_ID.name or all(name in each for each in records)]
        return self.rows(**{name: [record.get(name) for record in records] for name in names})

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(column.name for column in self.columns)

    @cached_property
    def schema(self) -> pa.Schema:
        fields = [
            pa.field(
                column.name,
                pa.type_for_alias(column.kind.dtype),
                nullable=column.kind is not Kind.COUNT,  # required columns write faster
                metadata={"description": column.description, "kind": column.kind.name.lower()},
            )
            for column in self.columns
        ]
        return pa.schema(fields, metadata={"description": self.description})

    def to_arrow(self, pieces: Sequence[Rows]) -> pa.Table:
        lengths = [piece.length for piece in pieces]
        arrays = [
            (_text_column if column.kind.dtype == "string" else _number_column)(
                column.kind, [piece.values[column.name] for piece in pieces], lengths
            )
            for column in self.columns
        ]
        return pa.Table.from_arrays(arrays, schema=self.schema)


@dataclass(frozen=True, eq=False)
class Array:
    name: str
    description: str
    dtype: str

    kind: ClassVar = "array"


def text_array(strings: Iterable[str | None]) -> pa.Array:
    encoded = [(string or "").encode(errors="replace") for string in strings]
    offsets = offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    return packed_text(np.frombuffer(b"".join(encoded), np.uint8), offsets)


def packed_text(data: Bytes, offsets: Ints) -> pa.Array:
    """Strings laid end to end. Bytes that are not UTF-8 become U+FFFD."""
    if offsets[-1] > MAX_TEXT_BYTES:
        raise OverflowError("over 2 GB of text in one piece of a column")
    buffers = [_validity(offsets[1:] > offsets[:-1]), pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    strings = pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)
    if len(data) and data.max() >= 0x80:
        try:
            strings.validate(full=True)
        except pa.ArrowInvalid:
            return text_array(raw and raw.decode(errors="replace") for raw in strings.view(pa.binary()).to_pylist())
    return strings


def from_numpy(values: Vector, valid: Mask | None = None) -> pa.Array:
    """A column of numbers or flags, which is null where they are not `valid`."""
    data = np.packbits(values, bitorder="little") if values.dtype == np.bool_ else values
    buffers = [None if valid is None else _validity(valid), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(column: pa.ChunkedArray | pa.Array) -> np.ndarray[Any, Any]:
    """A column of numbers, with NaN for null."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    dtype = np.dtype({"float": "float32"}.get(str(array.type), str(array.type)))
    values = np.frombuffer(array.buffers()[1] or b"", dtype)[array.offset : array.offset + len(array)]
    if not array.null_count:
        return values
    valid = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return np.where(valid[array.offset : array.offset + len(array)], values, np.nan)


def to_pandas(table: pa.Table) -> "pd.DataFrame":
    """Flags stay flags, whether or not some are null."""
    import pandas as pd

    frame: pd.DataFrame = table.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
    return frame


def _validity(valid: Mask) -> pa.Buffer | None:
    return None if valid.all() else pa.py_buffer(np.packbits(valid, bitorder="little"))


def _text_column(_: Kind, values: Sequence[Any], lengths: Sequence[int]) -> pa.ChunkedArray:
    if all(value is None or isinstance(value, str) for value in values):
        repeats = np.repeat(np.arange(len(values), dtype=np.int32), lengths)
        return text_array(values).take(from_numpy(repeats))
    vectors = ([v] * n if v is None or isinstance(v, str) else v for v, n in zip(values, lengths, strict=True))
    runs = groupby(vectors, lambda vector: isinstance(vector, pa.Array))
    chunks = (run if are_arrays else [text_array(chain.from_iterable(run))] for are_arrays, run in runs)
    return pa.chunked_array(list(chain.from_iterable(chunks)), pa.string())


def _number_column(kind: Kind, values: Sequence[Any], lengths: Sequence[int]) -> pa.Array:
    numbers, valid, start = np.empty(sum(lengths), kind.dtype), np.ones(sum(lengths), np.bool_), 0
    for value, length in zip(values, lengths, strict=True):
        if value is None:
            numbers[start : start + length] = valid[start : start + length] = False
        elif isinstance(value, list) and None in value:
            valid[start : start + length] = [each is not None for each in value]
            numbers[start : start + length] = [each or 0 for each in value]
        else:
            numbers[start : start + length] = value
        start += length
    if numbers.dtype.kind == "f":
        valid &= np.isfinite(numbers)
    return from_numpy(numbers, valid)
