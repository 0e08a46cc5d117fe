"""How residues and gaps are scored: BLAST's defaults."""

import functools

import numpy as np

from regnum.kernels.arrays import Bytes, Counts

RESIDUES = "ARNDCQEGHILKMFPSTWYVX*"
UNKNOWN, STOP = RESIDUES.index("X"), RESIDUES.index("*")
GAP_OPEN, GAP_EXTEND = 11, 1  # a gap of k residues costs 11 + k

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
