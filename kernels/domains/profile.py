"""A profile HMM as arrays, and the statistics by which HMMER 3 judges its scores."""

from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Floats, Floats2, Ints, Singles2

# Residues are coded as in HMMER: 20 amino acids, the gap, then B, J, Z, O, U and X. Its last two codes, * and ~, score
# as the gap does.
N_CODES, GAP = 27, 20


@dataclass(frozen=True)
class Profile:
    scores: Singles2  # (code, node): the log odds of a match, in nats
    transitions: Floats2  # (node from 0, 7): the probabilities MM, MI, MD, IM, II, DM and DD
    composition: Floats  # (code,): the odds of a residue in the profile against the background; NaN if unknown
    msv_location: float  # of the Gumbel distribution of MSV scores by chance, in bits
    msv_slope: float
    cutoff: float  # the least score of a domain, in bits


def null_scores(lengths: Ints) -> Floats:
    """The log probability of each length under the null model, in nats."""
    n = lengths.astype(np.float64)
    scores: Floats = -n * np.log1p(1 / n) - np.log1p(n)
    return scores
