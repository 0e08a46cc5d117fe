"""Columns of text between Arrow and the kernels. Apart from the schemas, which must load without numba."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from regnum.kernels.arrays import offsets_of
from regnum.kernels.text.spans import Spans
from regnum.storage.results.schema import packed_text


def to_spans(column: pa.ChunkedArray | pa.Array) -> Spans:
    """Null is empty."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    _, offsets, data = array.buffers()
    own = np.frombuffer(offsets or bytes(4), np.int32)[array.offset : array.offset + len(array) + 1]
    return Spans.from_offsets(np.frombuffer(data or b"", np.uint8), own.astype(np.int64))


def joined(columns: Sequence[pa.Array]) -> Spans:
    """End to end, with one copy and without Arrow's limit of 2 GB."""
    pieces = [Spans.of([""]), *(to_spans(column) for column in columns if len(column))]
    data = np.concatenate([each.data[each.starts[0] : each.ends[-1]] for each in pieces])
    return Spans.from_offsets(data, offsets_of(np.concatenate([each.lengths for each in pieces])[1:]))


def to_column(strings: Spans) -> pa.Array:
    return packed_text(*strings.pack())
