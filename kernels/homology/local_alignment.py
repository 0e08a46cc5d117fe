"""Local alignment of two proteins: along one diagonal, and by Smith and Waterman within a band of diagonals.

A diagonal is a place in `other` less the place in `one` that it faces.
"""

import functools

import numpy as np

from regnum.kernels.arrays import Bytes
from regnum.kernels.homology.scoring import GAP_EXTEND, GAP_OPEN, RESIDUES, blosum62
from regnum.kernels.homology.vectors import (
    LANES,
    as_int,
    kept_if_positive,
    larger,
    load,
    look_up,
    minus,
    next_lanes,
    plus,
    running_maximum,
    store,
)
from regnum.kernels.jit import helper

WALL = len(RESIDUES)  # the code of what lies between sequences
_DROP = 20  # a gapless match stops growing when it has fallen this far below its best


@functools.cache
def score_table() -> Bytes:
    """The score of codes a and b, as int8, is at ``a * LANES + b``. No match crosses a wall."""
    table = np.full((LANES, LANES), -128, np.int8)
    table[:WALL, :WALL] = blosum62()
    return table.ravel().view(np.uint8)


@helper
def extend(table: Bytes, one: Bytes, at: int, other: Bytes, other_at: int, step: int) -> tuple[int, int]:
    """The score and length of the best gapless match from these places on, in the direction of `step`."""
    score = best = length = n = 0
    while score > best - _DROP:
        pair = as_int(one[np.uint64(at + n * step)]) * LANES + other[np.uint64(other_at + n * step)]
        score += int(np.int8(table[np.uint64(pair)]))
        n += 1
        length = n if score > best else length
        best = max(best, score)
    return best, length


@helper
def best_end(
    table: Bytes, unit: int, one: Bytes, other: Bytes, lowest: int, width: int, step: int
) -> tuple[int, int, int]:
    """The best score in `width` diagonals from `lowest` on, and how far into each protein its alignment ends.

    `width` is a multiple of LANES. Of equal alignments the first to end is taken. With a `step` of -1 both
    proteins are read backwards, and diagonals and ends are counted that way. `table` counts `unit` for a score of 1.
    """
    first_row, end_row = max(0, 1 - lowest - width), min(len(one), len(other) - lowest)
    facing = np.empty(max(end_row - first_row, 0) + width, np.uint8)
    for place in range(len(facing)):
        column = first_row + lowest + place
        is_inside = 0 <= column < len(other)
        facing[place] = other[np.uint64(column if step > 0 else len(other) - 1 - column)] if is_inside else WALL

    # The cells of the last row come first, then what each offers to a gap that goes down from it.
    cells = np.zeros(2 * width + LANES, np.int32)
    opening, extension = GAP_OPEN * unit, GAP_EXTEND * unit
    for lane in range(LANES):
        cells[lane] = lane * extension
    first_ramp = load(cells, 0)
    cells[:LANES] = 0
    zero = plus(0, 0)
    best, best_at = zero, zero
    for row in range(end_row - first_row):
        residue = one[np.uint64(first_row + row if step > 0 else len(one) - 1 - first_row - row)]
        ramp, leftwards = first_ramp, zero
        for lane in range(0, width, LANES):
            down = next_lanes(load(cells, width + lane), load(cells, width + lane + LANES))
            scores = plus(load(cells, lane), look_up(table, as_int(residue) * LANES, facing, row + lane))
            scores = larger(scores, larger(down, 0))
            best_at = larger(best_at, kept_if_positive(minus(scores, best), (row * width + lane) // LANES))
            best = larger(best, scores)
            # With the cost of its length added back, the best gap along the row is a running maximum.
            leftwards = running_maximum(leftwards, plus(scores, ramp))
            scores = larger(scores, minus(leftwards, plus(ramp, opening)))
            store(cells, lane, scores)
            store(cells, width + lane, minus(larger(minus(scores, opening), down), extension))
            ramp = plus(ramp, extension * LANES)

    store(cells, 0, best)
    store(cells, LANES, best_at)
    score = cell = 0
    for lane in range(LANES):
        at = cells[LANES + lane] * LANES + lane
        if cells[lane] > score or (cells[lane] == score and at < cell):
            score, cell = cells[lane], at
    row = first_row + cell // width
    return score, row + 1, row + lowest + cell % width + 1
