"""Coded rRNA rows and models to test with, and slow, obvious ways to compare them."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.linalg import expm

from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.substitution.coding import UNKNOWN
from regnum.kernels.substitution.counting import PairCounts


def coded_rows(max_rows=40, max_sites=70):
    """Unknown symbols are common."""
    shapes = st.tuples(st.integers(0, max_rows), st.integers(1, max_sites))
    return arrays(np.uint8, shapes, elements=st.integers(0, 25).map(lambda symbol: min(symbol, UNKNOWN)))


def labelled(rows):
    return Alignment(tuple(f"r{number}" for number in range(len(rows))), np.array(rows, np.uint8), UNKNOWN)


def shared_and_different(row, other):
    is_shared = (row != UNKNOWN) & (other != UNKNOWN)
    return int(is_shared.sum()), int((is_shared & (row != other)).sum())


def flux_error(model, truth):
    """The summed error in the share of all substitutions that goes from each state to each other."""
    errors = np.abs(model.frequencies[:, None] * model.rate_matrix - truth.frequencies[:, None] * truth.rate_matrix)
    return errors.sum() - errors.trace()


def expected_tables(model, times):
    """For each time, the chance of each two states in two rows that far apart."""
    return np.array([model.frequencies[:, None] * expm(time * model.rate_matrix) for time in times])


def noiseless_counts(model, longest=1.0, n_sites=200):
    """What a vast number of pairs would give, with distances spread evenly up to the longest."""
    tables, n_used = np.zeros((n_sites + 1, 20, 20), np.int64), np.zeros(n_sites + 1, np.int64)
    for table in expected_tables(model, np.linspace(0.002, longest, 300)):
        place = int((1 - table.trace()) * n_sites)
        tables[place] += np.rint(1e12 * (table + table.T)).astype(np.int64)
        n_used[place] += 1
    return PairCounts(tables, n_used, np.zeros_like(n_used))
