"""Unfold the nested locations of GenBank and EMBL features into parts in reading order."""

import numpy as np

from regnum.kernels.arrays import Bytes, Ints, Ints2, Mask
from regnum.kernels.jit import helper, kernel
from regnum.kernels.text.spans import Spans

MAX_NESTING = 20
_OPEN, _CLOSE, _COMMA, _COMPLEMENT = b"(),c"


def unfold_locations(locations: Spans) -> tuple[Spans, Ints, Mask, Mask]:
    """Each part's text (``<1..90``), its location's row, whether it is reversed, and per location whether it is sound.

    Parts stay in the order written, turned round under ``complement``. They are never sorted: genes cross the
    origin, are trans-spliced, and overlap themselves.
    """
    text = locations.without(" \t\r\n")
    parts = np.empty((4, len(text) + len(text.data) // 2), np.int64)
    is_sound = np.empty(len(text), np.bool_)
    rows, starts, ends, is_reverse = parts[:, : _unfold(text.data, text.starts, text.ends, parts, is_sound)]
    return Spans(text.data, starts, ends), rows, is_reverse > 0, is_sound


@kernel
def _unfold(data: Bytes, starts: Ints, ends: Ints, parts: Ints2, is_sound: Mask) -> int:
    complement_from = np.empty(MAX_NESTING, np.int64)  # per open bracket: its first part if a complement, else -1
    n = 0
    for row in range(len(starts)):
        word, depth, first = starts[row], 0, n
        for at in range(starts[row], ends[row] + 1):
            byte = data[at] if at < ends[row] else _COMMA
            if byte == _OPEN:
                if depth == MAX_NESTING:
                    break
                complement_from[depth] = n if data[word] | 0x20 == _COMPLEMENT else -1
                depth, word = depth + 1, at + 1
            elif (byte == _COMMA) | (byte == _CLOSE):
                if at > word:
                    parts[0, n], parts[1, n], parts[2, n], parts[3, n] = row, word, at, 0
                    n += 1
                word = at + 1
            if byte == _CLOSE:
                depth -= 1
                if depth < 0:
                    break
                if complement_from[depth] >= 0:
                    _turn_round(parts, complement_from[depth], n - 1)
        is_sound[row] = depth == 0 and n > first
    return n


@helper
def _turn_round(parts: Ints2, low: int, high: int) -> None:
    for part in range(low, high + 1):
        parts[3, part] = 1 - parts[3, part]
    while low < high:
        for field in range(1, 4):
            parts[field, low], parts[field, high] = parts[field, high], parts[field, low]
        low, high = low + 1, high - 1
