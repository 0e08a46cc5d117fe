"""The best local alignment to a profile HMM (Viterbi), sought only near a chain of gapless matches."""

from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import ByteBuffer, Bytes, Floats2, Ints, offsets_of
from regnum.kernels.jit import kernel
from regnum.kernels.profiles.seeds import BASE_OF_LETTER, Matches

_MARGIN = 16  # columns on either side of a match
_UNSURE = 16  # bases at each end of a match, which may have grown past a gap
_MM, _MI, _MD, _IM, _II, _DM, _DD = range(7)
_BEGINS, _MATCH_AFTER_INSERT, _MATCH_AFTER_DELETE, _INSERT_GOES_ON, _DELETE_GOES_ON = 1, 2, 4, 8, 16


class Hit(NamedTuple):
    """Bases and columns count from 0, and ends are exclusive."""

    start: int
    end: int
    first_column: int
    end_column: int
    score: float  # bits


def align_along(letters: Bytes, scores: Floats2, moves: Floats2, chain: Matches) -> tuple[Hit, Ints]:
    """The alignment's extent, and each base's column; -1 for one that is inserted, or outside it.

    Between two matches of the chain every path is open, so a gap there may have any length.

    Parameters
    ----------
    scores : shape (n_columns, 5)
        Bits for A, C, G, T and any other letter. Inserted bases score 0.
    moves : shape (n_columns, 7)
        Bits for leaving each column, in HMMER's order: MM, MI, MD, IM, II, DM, DD.
    """
    n_bases, n_columns = len(letters), len(scores)
    if scores.shape != (n_columns, 5) or moves.shape != (n_columns, 7):
        raise ValueError("each column needs 5 scores and 7 moves")
    behind, ahead = np.zeros(n_bases + _MARGIN, np.int64), np.full(n_bases + _MARGIN, n_columns)
    for start, end, column in zip(chain.start.tolist(), chain.end.tolist(), chain.column.tolist(), strict=True):
        bases = np.arange(start + _UNSURE, end - _UNSURE)
        behind[bases + _MARGIN] = ahead[bases] = bases + column - start
    low = np.maximum.accumulate(behind)[:n_bases]
    high = np.minimum.accumulate(ahead[::-1])[::-1][_MARGIN:]
    low, high = (np.clip(edge, 0, n_columns) for edge in (low - _MARGIN, high + _MARGIN))
    offsets = offsets_of(np.maximum(high - low, 0))
    firsts, columns, trace = offsets[:-1] - low, np.full(n_bases, -1), np.empty(offsets[-1], np.uint8)
    score, end, end_column = _viterbi(letters, scores, moves, low, high, firsts, trace)
    if not end:
        return Hit(0, 0, 0, 0, -np.inf), columns
    start = _trace_back(trace, firsts, end - 1, end_column - 1, columns)
    entry = np.log2(2 / (n_columns * (n_columns + 1)))  # all choices of a first and a last column are equally likely
    return Hit(start, end, int(columns[start]), end_column, score + entry), columns


@kernel
def _viterbi(
    letters: Bytes, scores: Floats2, moves: Floats2, low: Ints, high: Ints, firsts: Ints, trace: ByteBuffer
) -> tuple[float, int, int]:
    """`low` and `high` never fall. A cell of the trace tells which of its states each way out of it is best from."""
    # For the next base: the best way into each column's match state, and into its insert state.
    to_match, to_insert = np.full((2, len(scores) + 1), -np.inf)
    best, end, end_column = 0.0, 0, 0
    for at in range(len(letters)):
        base, deleted, onward = BASE_OF_LETTER[letters[at]], -np.inf, -np.inf
        for column in range(low[at], high[at]):
            begins, inserted, move = to_match[column] < 0, to_insert[column], moves[column]
            matched = max(to_match[column], 0.0) + scores[column, base]
            if matched > best:
                best, end, end_column = matched, at + 1, column + 1
            to_match[column] = onward
            by_match, by_insert, by_delete = matched + move[_MM], inserted + move[_IM], deleted + move[_DM]
            onward = max(by_match, by_insert, by_delete)
            trace[firsts[at] + column] = (
                _BEGINS * begins
                + _MATCH_AFTER_INSERT * (by_insert > by_match)
                + _MATCH_AFTER_DELETE * (by_delete > max(by_match, by_insert))
                + _INSERT_GOES_ON * (inserted + move[_II] > matched + move[_MI])
                + _DELETE_GOES_ON * (deleted + move[_DD] > matched + move[_MD])
            )
            to_insert[column] = max(matched + move[_MI], inserted + move[_II])
            deleted = max(matched + move[_MD], deleted + move[_DD])
        to_match[high[at]] = onward
    return best, end, end_column


@kernel
def _trace_back(trace: Bytes, firsts: Ints, at: int, column: int, columns: Ints) -> int:
    """From the last match to the first, whose base it returns."""
    columns[at] = column
    while not trace[firsts[at] + column] & _BEGINS:
        at, column = at - 1, column - 1
        if trace[firsts[at] + column] & _MATCH_AFTER_DELETE:
            column -= 1
            while trace[firsts[at] + column] & _DELETE_GOES_ON:
                column -= 1
        elif trace[firsts[at] + column] & _MATCH_AFTER_INSERT:
            at -= 1
            while trace[firsts[at] + column] & _INSERT_GOES_ON:
                at -= 1
        columns[at] = column
    return at
