"""Numerical code: arrays in, arrays out. No files, no Dask, no pandas."""
