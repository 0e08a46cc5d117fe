"""Plan, batch, execute, commit. The only importer of Dask; it knows no biology."""
