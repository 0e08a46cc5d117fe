"""The results folder: table schemas, the commit log, Parquet and Zarr."""
