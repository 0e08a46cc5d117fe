"""From hits to alignments: extend each without gaps, gather them into bands, and align within a band."""

import math
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Bytes, Ints2
from regnum.kernels.homology.local_alignment import best_end, extend
from regnum.kernels.homology.sequences import Sequences
from regnum.kernels.homology.significance import FINE, LAMBDA, adjusted_table, log_evalue, rough_least_score
from regnum.kernels.homology.vectors import LANES, as_int
from regnum.kernels.jit import helper

PROTEIN, LOW, HIGH, SCORE = range(4)  # the columns of gapless matches and of bands; LOW and HIGH are diagonals
LONGEST_GAP = 64  # matches whose diagonals are further apart belong to different alignments
_CLEARLY, _CLEAR_RATE = 2, 2.5  # times the score needed, and score for each residue
_WHOLE = 0.96  # of a protein: adjusting the scores cuts little from a clear alignment that spans this
_REMEMBERED = 1 << 12  # diagonals
_CHANCE_SCORE = 20  # what a match near another one scores by chance
_NARROW, _WIDE = 12, 44  # diagonals on either side of the matches, for a first look and for the alignment
_BAND_SHARE, _FIRST_LOOK_SHARE = 0.2, 0.6  # of the score needed, below which a band is given up


class Rules(NamedTuple):
    """What an alignment must reach.

    Attributes
    ----------
    adjusts
        Whether scores are fitted to the compositions of each pair.
    least_merit
        Below 1, alignments that fall a little short are worked out too: see `align_band`.
    """

    table: Bytes
    evalue: float
    n_residues: float
    protein_coverage: float
    sequence_coverage: float
    adjusts: bool
    least_merit: float


@helper
def is_clear(score: int, length: int, least_score: float) -> bool:
    """Whether a score passes whatever the compositions are."""
    return score >= _CLEARLY * least_score and score >= _CLEAR_RATE * length


@helper
def no_extensions() -> Ints2:
    """For some diagonals of late, how far they have been extended."""
    return np.zeros((_REMEMBERED, 2), np.int64)


@helper
def is_extended(extensions: Ints2, at: int, entry: int) -> bool:
    slot = (at - entry) & (_REMEMBERED - 1)
    return bool((extensions[slot, 0] == at - entry) & (extensions[slot, 1] > at))


@helper
def extend_hit(
    table: Bytes, letters: Bytes, at: int, residues: Bytes, entry: int, extensions: Ints2
) -> tuple[int, int]:
    """The score and length of the gapless match through a hit."""
    right, n_right = extend(table, residues, entry, letters, at, 1)
    left, n_left = extend(table, residues, entry - 1, letters, at - 1, -1)
    slot = (at - entry) & (_REMEMBERED - 1)
    extensions[slot, 0], extensions[slot, 1] = at - entry, at + n_right
    return left + right, n_left + n_right


@helper
def note_match(matches: Ints2, row: int, protein: int, diagonal: int, score: int) -> None:
    matches[row, PROTEIN], matches[row, LOW], matches[row, HIGH], matches[row, SCORE] = (
        protein,
        diagonal,
        diagonal,
        score,
    )


@helper
def gather_bands(matches: Ints2, proteins: Sequences, rules: Rules) -> Ints2:
    """Runs of a protein's matches on nearby diagonals, if they promise enough; the most promising first."""
    keys = np.empty(len(matches), np.int64)
    for row in range(len(matches)):
        keys[row] = (matches[row, PROTEIN] << 33) + matches[row, LOW]
    bands, last = np.empty((len(matches), 4), np.int64), -1
    for match in np.argsort(keys):
        protein, diagonal, score = matches[match, PROTEIN], matches[match, LOW], matches[match, SCORE]
        if (
            last >= 0
            and bands[last, PROTEIN] == protein
            and diagonal - bands[last, HIGH] <= LONGEST_GAP
            # Or a tandem repeat would make one band of all its copies.
            and diagonal - bands[last, LOW] <= 4 * (proteins.ends[protein] - proteins.starts[protein])
        ):
            bands[last, HIGH] = diagonal
            bands[last, SCORE] += max(score - _CHANCE_SCORE, 0)
        else:
            last += 1
            note_match(bands, last, protein, diagonal, score)

    n_kept = 0
    for row in range(last + 1):
        length = proteins.ends[bands[row, PROTEIN]] - proteins.starts[bands[row, PROTEIN]]
        if bands[row, SCORE] >= _BAND_SHARE * rough_least_score(length, rules.evalue, rules.n_residues):
            keys[n_kept] = row - (bands[row, SCORE] << 32)
            n_kept += 1
    kept = np.empty((n_kept, 4), np.int64)
    for row, place in enumerate(np.argsort(keys[:n_kept])):
        for column in range(4):
            kept[row, column] = bands[keys[place] & 0xFFFFFFFF, column]
    return kept


@helper
def _around(low: int, high: int, margin: int) -> tuple[int, int]:
    width = (high - low + 2 * margin + LANES) // LANES * LANES
    return (low + high + 1 - width) // 2, width


@helper
def _merit(score_merit: float, protein_share: float, sequence_share: float, rules: Rules) -> float:
    return min(score_merit, protein_share / rules.protein_coverage, sequence_share / rules.sequence_coverage)


@helper
def _lengths(table: Bytes, unit: int, protein: Bytes, sequence: Bytes, lowest: int, width: int) -> tuple[int, int]:
    """Of the best alignment, where both are cut off at its end: it is then the best read backwards too."""
    turned = len(sequence) - len(protein) - (lowest + width - 1)
    _, n_rows, n_columns = best_end(table, unit, protein, sequence, turned, width, as_int(-1))
    return n_rows, n_columns


@helper
def align_band(
    protein: Bytes, sequence: Bytes, low: int, high: int, rules: Rules
) -> tuple[float, tuple[int, int, int, int, int]]:
    """The merit of the best alignment around diagonals `low` to `high`; its score, and its span in each of the two.

    The merit is the least of its score and its two coverages, each as a share of what the rules ask: 1 passes.
    It is 0 if it is less than their `least_merit`.
    """
    failed = 0.0, (0, 0, 0, 0, 0)
    table, unit, forwards = rules.table, as_int(1), as_int(1)
    least_score = rough_least_score(len(protein), rules.evalue, rules.n_residues)
    lowest, width = _around(low, high, _NARROW)
    score, protein_end, end = best_end(table, unit, protein, sequence, lowest, width, forwards)
    if score < _FIRST_LOOK_SHARE * least_score:
        return failed
    if rules.sequence_coverage and is_clear(score, len(protein), least_score) and protein_end >= _WHOLE * len(protein):
        # A link needs no exact score, and most are beyond doubt.
        n_rows, n_columns = _lengths(table, unit, protein[:protein_end], sequence[:end], lowest, width)
        merit = _merit(score / least_score, n_rows / len(protein), n_columns / len(sequence), rules)
        if merit >= 1 and n_rows >= _WHOLE * len(protein) and n_columns >= _WHOLE * len(sequence):
            return merit, (score, end - n_columns, end, protein_end - n_rows, protein_end)

    if rules.adjusts:
        table, unit = adjusted_table(table, protein, sequence), FINE
    lowest, width = _around(low, high, _WIDE)
    score, protein_end, end = best_end(table, unit, protein, sequence, lowest, width, forwards)
    score = (score + unit // 2) // unit
    excess = math.log(rules.evalue) - log_evalue(float(score), len(protein), len(sequence), rules.n_residues)
    score_merit = 1 + excess / LAMBDA / least_score
    if not score or _merit(score_merit, protein_end / len(protein), end / len(sequence), rules) < rules.least_merit:
        return failed

    n_rows, n_columns = _lengths(table, unit, protein[:protein_end], sequence[:end], lowest, width)
    merit = _merit(score_merit, n_rows / len(protein), n_columns / len(sequence), rules)
    if merit < rules.least_merit:
        return failed
    return merit, (score, end - n_columns, end, protein_end - n_rows, protein_end)
