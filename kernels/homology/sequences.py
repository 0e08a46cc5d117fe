"""Proteins laid out for searching."""

from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import ByteBuffer, Bytes, Ints, offsets_of
from regnum.kernels.homology.local_alignment import WALL, score_table
from regnum.kernels.homology.scoring import encode
from regnum.kernels.homology.vectors import LANES, WINDOW
from regnum.kernels.jit import kernel
from regnum.kernels.text.spans import Spans

MARGIN = WINDOW // 2  # so that a window around a residue shows no other sequence
SCRAMBLE = np.uint64(0x2545F4914F6CDD1D)  # unsigned, since LLVM takes it that signed products never overflow
_CODES = encode(np.arange(256, dtype=np.uint8))


class Sequences(NamedTuple):
    """Sequence ``i`` is ``residues[starts[i]:ends[i]]``. At least MARGIN walls lie on either side."""

    residues: ByteBuffer
    starts: Ints
    ends: Ints

    @classmethod
    def blank(cls, lengths: Ints) -> Sequences:
        offsets = MARGIN + offsets_of(lengths + MARGIN)
        return cls(np.full(offsets[-1] + MARGIN, WALL, np.uint8), offsets[:-1], offsets[:-1] + lengths)

    @classmethod
    def of(cls, proteins: Spans) -> Sequences:
        sequences = cls.blank(proteins.lengths)
        _encode(proteins.data, np.ascontiguousarray(proteins.starts), *sequences)
        return sequences

    @property
    def lengths(self) -> Ints:
        return self.ends - self.starts


@kernel
def _encode(letters: Bytes, sources: Ints, residues: ByteBuffer, starts: Ints, ends: Ints) -> None:
    for row in range(len(starts)):
        source, target = letters[sources[row] :], residues[starts[row] : ends[row]]
        for i in range(len(target)):
            target[i] = _CODES[source[i]]


def summarise(proteins: Spans) -> tuple[Ints, Ints]:
    """A hash of each protein, which orders them whatever order they came in, and its score against itself."""
    hashes, scores = np.empty((2, len(proteins)), np.int64)
    own_scores = score_table().view(np.int8)[:: LANES + 1].astype(np.int64)
    starts, ends = np.ascontiguousarray(proteins.starts), np.ascontiguousarray(proteins.ends)
    _summarise(proteins.data, starts, ends, own_scores, hashes, scores)
    return hashes, scores


@kernel
def _summarise(letters: Bytes, starts: Ints, ends: Ints, own_scores: Ints, hashes: Ints, scores: Ints) -> None:
    for row in range(len(starts)):
        code, score = SCRAMBLE, 0
        for letter in letters[starts[row] : ends[row]]:
            code = (code ^ _CODES[letter]) * SCRAMBLE
            score += own_scores[_CODES[letter]]
        hashes[row], scores[row] = code, score
