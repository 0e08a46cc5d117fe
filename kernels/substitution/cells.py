"""Tallies of the symbols that face each other in two rows.

A reversible model cannot tell which row is which, so two states share a cell in either order. Cell 0 is for whatever
faces an unknown symbol, the next `n_states` are for equal states, and the rest for unequal ones.
"""

import numpy as np

from regnum.kernels.arrays import Bytes2, Vector


def count_cells(n_states: int) -> int:
    return 1 + n_states * (n_states + 1) // 2


def cells_of_symbols(n_states: int) -> Bytes2:
    """The cell for each two symbols, of which the last is unknown."""
    cells = np.zeros((n_states + 1, n_states + 1), np.uint8)
    cells[np.triu_indices(n_states, 1)] = np.arange(n_states + 1, count_cells(n_states))
    cells += cells.T
    cells[np.diag_indices(n_states)] = np.arange(1, n_states + 1)
    return cells


def symmetric_tables(tallies: Vector, n_states: int) -> Vector:
    """Each tally as a table of one row's states against the other's, plus its transpose."""
    tables: Vector = tallies.take(cells_of_symbols(n_states)[:-1, :-1], axis=-1) * (1 + np.eye(n_states, dtype=int))
    return tables
