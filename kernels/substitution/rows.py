"""What the estimators ask of coded rows."""

import numpy as np

from regnum.kernels.arrays import Bytes2
from regnum.kernels.substitution.coding import N_STATES

MIN_SHARED_SITES = 200  # the paper skips a pair of rows with fewer sites known in both


def checked_rows(rows: Bytes2) -> Bytes2:
    if rows.dtype != np.uint8 or rows.ndim != 2 or not rows.shape[1] or rows.max(initial=0) > N_STATES:
        raise ValueError(f"coded rows must be a matrix of uint8, with one or more sites and no symbol over {N_STATES}")
    return np.ascontiguousarray(rows)
