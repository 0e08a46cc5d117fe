"""Stored tables as Dask data frames."""

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa

from regnum.storage.results.folder import Folder
from regnum.storage.results.schema import to_pandas
from regnum.storage.results.shards import read_schema, row_groups
from regnum.storage.results.snapshot import Snapshot


def lazy_frame(snapshot: Snapshot, name: str) -> dd.DataFrame:
    """A partition per shard. Dask reads only the columns that a computation uses."""
    meta = to_pandas(snapshot.schema(name).empty_table())
    frame: dd.DataFrame = dd.from_map(
        _read_shard, list(snapshot.paths(name)), folder=snapshot.folder, meta=meta, label=name
    )
    return frame


def _read_shard(path: str, folder: Folder, columns: list[str] | None = None) -> pd.DataFrame:
    empty = read_schema(folder, path).empty_table()
    return to_pandas(
        pa.concat_tables([empty.select(columns or empty.column_names), *row_groups(folder, path, columns or None)])
    )
