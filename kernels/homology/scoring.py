"""How residues and gaps are scored: BLAST's defaults."""

import functools

import numpy as np

from regnum.kernels.arrays import Bytes, Counts, Floats, Ints

RESIDUES = "ARNDCQEGHILKMFPSTWYVX*"
UNKNOWN, STOP = RESIDUES.index("X"), RESIDUES.index("*")
GAP_OPEN, GAP_EXTEND = 11, 1  # a gap of k residues costs 11 + k
_LAMBDA, _K = 0.267, 0.041  # Karlin and Altschul's parameters for these scores

_CODES = np.array([RESIDUES.find(chr(byte).upper()) if byte < 128 else -1 for byte in range(256)])
_CODES = np.where(_CODES < 0, UNKNOWN, _CODES).astype(np.uint8)


def encode(letters: Bytes) -> Bytes:
    """Each letter's place in RESIDUES, in either case. Any other is X."""
    return _CODES[letters]


@functools.cache
def blosum62() -> Counts:
    """In the order of RESIDUES."""
    from Bio.Align import substitution_matrices

    return np.array(substitution_matrices.load("BLOSUM62").select(RESIDUES), np.int32)


def evalues(scores: Ints, lengths: Ints, n_residues: float) -> Floats:
    """How many alignments as good chance gives to queries of these lengths among so many residues."""
    return _K * lengths * n_residues * np.exp(-_LAMBDA * scores)


def least_scores(evalue: float, lengths: Ints, n_residues: float) -> Ints:
    """The lowest score that reaches `evalue`, for queries of these lengths."""
    scores = (np.log(_K * np.maximum(lengths * float(n_residues), 1)) - np.log(evalue)) / _LAMBDA
    least: Ints = np.maximum(np.ceil(scores), 1).astype(np.int64)
    return least
