"""Bytes to values and back. No Dask, no analysis."""
