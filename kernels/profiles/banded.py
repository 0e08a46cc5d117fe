"""The best local alignment to a profile HMM (Viterbi), sought only near a chain of gapless matches."""

from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Bytes, Floats2, Ints
from regnum.kernels.jit import helper, kernel
from regnum.kernels.profiles.seeds import BASE_OF_LETTER, Matches

_MARGIN = 16  # columns on either side of a match
_UNSURE = 16  # bases at each end of a match, which may have grown past a gap
_MM, _MI, _MD, _IM, _II, _DM, _DD = range(7)


class Hit(NamedTuple):
    """Bases and columns count from 0, and ends are exclusive."""

    start: int
    end: int
    first_column: int
    end_column: int
    score: float  # bits


def align_along(letters: Bytes, scores: Floats2, moves: Floats2, chain: Matches) -> Hit:
    """Between two matches of the chain every path is open, so an insertion or deletion there may have any length.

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
    return Hit(*_viterbi(letters, scores, moves, low, high))


@helper
def _better(score: float, origin: int, other_score: float, other_origin: int) -> tuple[float, int]:
    return (score, origin) if score >= other_score else (other_score, other_origin)


@kernel
def _viterbi(
    letters: Bytes, scores: Floats2, moves: Floats2, low: Ints, high: Ints
) -> tuple[int, int, int, int, float]:
    """Each cell carries the cell where its path began, so nothing is traced back. `low` and `high` never fall."""
    n_columns = len(scores)
    # For the next base: the best way into each column's match state, and into its insert state.
    to_match, to_insert = np.full((2, n_columns + 1), -np.inf)
    match_origins, insert_origins = np.zeros((2, n_columns + 1), np.int64)
    best, best_origin, end, end_column = 0.0, 0, 0, 0
    for at in range(len(letters)):
        base = BASE_OF_LETTER[letters[at]]
        deleted, delete_origin, onward, onward_origin = -np.inf, 0, -np.inf, 0
        for column in range(low[at], high[at]):
            matched, origin = _better(to_match[column], match_origins[column], 0.0, at * n_columns + column)
            matched += scores[column, base]
            if matched > best:
                best, best_origin, end, end_column = matched, origin, at + 1, column + 1
            to_match[column], match_origins[column] = onward, onward_origin
            inserted, insert_origin, move = to_insert[column], insert_origins[column], moves[column]
            onward, onward_origin = _better(matched + move[_MM], origin, inserted + move[_IM], insert_origin)
            onward, onward_origin = _better(onward, onward_origin, deleted + move[_DM], delete_origin)
            to_insert[column], insert_origins[column] = _better(
                matched + move[_MI], origin, inserted + move[_II], insert_origin
            )
            deleted, delete_origin = _better(matched + move[_MD], origin, deleted + move[_DD], delete_origin)
        to_match[high[at]], match_origins[high[at]] = onward, onward_origin
    entry = np.log2(2 / (n_columns * (n_columns + 1)))  # all choices of a first and a last column are equally likely
    return best_origin // n_columns, end, best_origin % n_columns, end_column, best + entry
