"""A folder per analysis. Each holds its stages, tables and report section; none imports another."""
