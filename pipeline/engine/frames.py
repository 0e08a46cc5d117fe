"""Stored tables as Dask data frames."""

from dataclasses import dataclass

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa

from regnum.storage.errors import ChangedError
from regnum.storage.results.folder import Folder
from regnum.storage.results.schema import to_pandas
from regnum.storage.results.shards import read_schema, row_groups
from regnum.storage.results.snapshot import Snapshot

_ROWS_PER_PARTITION = 250_000


def lazy_frame(snapshot: Snapshot, name: str) -> dd.DataFrame:
    """Dask reads only the columns that a computation uses."""
    meta = to_pandas(snapshot.schema(name).empty_table())
    n_shares = {path: 1 + file["rows"] // _ROWS_PER_PARTITION for path, file in snapshot.paths(name).items()}
    partitions = [_Partition(snapshot.folder, path, (i, n)) for path, n in n_shares.items() for i in range(n)]
    frame: dd.DataFrame = dd.from_map(_read, partitions, meta=meta, label=name)
    return frame


@dataclass(frozen=True)
class _Partition:
    folder: Folder
    path: str
    share: tuple[int, int]


def _read(partition: _Partition, columns: list[str] | None = None) -> pd.DataFrame:
    folder, path = partition.folder, partition.path
    try:
        empty = read_schema(folder, path).empty_table()
        groups = list(row_groups(folder, path, columns or None, share=partition.share))
    except FileNotFoundError:
        raise ChangedError(folder.location) from None
    return to_pandas(pa.concat_tables([empty.select(columns or empty.column_names), *groups]))
