"""Cells that the beanbag model explains about as well as the full one, and genomes with too many or too few of them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, bdtrc

from regnum.kernels.arrays import Floats, Ints

CALL_BELOW = 0.001  # the paper's


@dataclass(frozen=True)
class ShareTest:
    expected: Floats
    log2_ratio: Floats
    p: Floats  # the smaller tail; NaN for a genome without cells
    direction: Ints  # -1 for too few, 1 for too many, 0 where p is not small


def share_test(n_ambiguous: Ints, n_cells: Ints, share: Floats) -> ShareTest:
    """Against a binomial draw with each genome's expected `share`."""
    lower = bdtr(n_ambiguous, n_cells, share)
    upper = np.where(n_ambiguous > 0, bdtrc(np.maximum(n_ambiguous - 1, 0), n_cells, share), 1.0)
    p, expected = np.where(n_cells > 0, np.minimum(lower, upper), np.nan), n_cells * share
    direction = np.where(p < CALL_BELOW, np.where(upper < lower, 1, -1), 0)
    return ShareTest(expected, np.log2((n_ambiguous + 0.5) / (expected + 0.5)), p, direction)
