"""Find the local alignments of many sequences with many proteins.

The proteins' words are indexed, and each sequence is read past the index. A shared word must pass three tests,
each dearer than the last: identities in the window around it, a gapless extension, and a banded alignment.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Bytes, Ints, Ints2, Mask, Vector
from regnum.kernels.homology.local_alignment import best_end, extend, room_to_align, score_table
from regnum.kernels.homology.seeds import MOST_PLACES, Seeds
from regnum.kernels.homology.sequences import MARGIN, Sequences
from regnum.kernels.homology.vectors import LANES, identities, window_at
from regnum.kernels.jit import helper, kernel

_MOST_REPEATS = 4  # a protein's further copies of a word are not indexed
_BLOCK = 2048  # residues whose words are looked up together
_REMEMBERED = 1 << 12  # diagonals
_LONGEST_GAP = 64  # gapless matches whose diagonals are further apart belong to different alignments
_NARROW, _WIDE = 12, 48  # diagonals on either side of the gapless matches, at first and on the second try
_ALIKE_SCORE, _ALIKE_SPAN = 0.9, 0.98  # shares of a protein's own score and length, above which another stands for it
_NONE = np.empty(0, np.int64)


class Alignments(NamedTuple):
    """Spans count from 0 and leave out their end."""

    sequence: Ints
    protein: Ints
    score: Ints
    start: Ints
    end: Ints
    protein_start: Ints
    protein_end: Ints

    def at(self, rows: Ints | Mask) -> "Alignments":
        return Alignments._make(field[rows] for field in self)


@dataclass(frozen=True)
class Search:
    """Proteins, the score that each must reach, and the share of each that an alignment must span."""

    proteins: Sequences
    least_scores: Ints
    coverage: float
    seeds: Seeds

    def align(self, sequences: Sequences, n_proteins: Ints | None = None) -> Alignments:
        """Each sequence with all the proteins, or with as many of the first as `n_proteins` says, which ascends."""
        ends = np.full_like(sequences.starts, len(self.least_scores)) if n_proteins is None else n_proteins
        return Alignments(*self._run(sequences, np.zeros_like(ends), ends, _NONE, _NONE).T)

    def link(self, partners: Ints, n_done: int, parents: Ints, own_scores: Ints | None) -> Mask:
        """Join, in the forest `parents`, the proteins that an alignment covers on both sides.

        Each protein but the first `n_done` meets those from its entry in `partners` up to itself. With `own_scores`,
        one that is nearly the same as an earlier one is joined to it and meets no other. Returns which these are.
        """
        rows = np.arange(len(parents))
        ends = np.where(rows < n_done, 0, rows)
        is_spare = np.zeros(len(rows), np.bool_)
        is_spare[
            self._run(self.proteins, partners, ends, parents, _NONE if own_scores is None else own_scores)[:, 0]
        ] = 1
        return is_spare

    def _run(self, sequences: Sequences, firsts: Ints, ends: Ints, parents: Ints, own_scores: Ints) -> Ints2:
        if len(self.proteins.residues) + self.seeds.n_words >= 2**31:
            raise ValueError("too many residues to search at once")
        seeds = self.seeds
        return _search(
            *sequences, firsts, ends, *self.proteins, self.least_scores, self.coverage, parents, own_scores,
            score_table(), *seeds.digits(), seeds.n_words, seeds.identities, seeds.gapless_score,
        )  # fmt: skip


@helper
def _word(residues: Bytes, at: int, places: Ints, digits: Ints, n_words: int) -> np.uint64:
    """`n_words` if it holds anything but amino acids."""
    word = 0
    for i in range(MOST_PLACES):
        word += digits[np.uint64(i * LANES + residues[np.uint64(at + places[i])])]
    return np.uint64(min(word, n_words))


@helper
def _root(parents: Ints, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@helper
def _with_room(rows: Ints2, n_rows: int) -> Ints2:
    if n_rows <= len(rows):
        return rows
    longer = np.empty((2 * n_rows, rows.shape[1]), np.int64)
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            longer[row, column] = rows[row, column]
    return longer


@helper
def _align(
    table: Bytes, protein: Bytes, sequence: Bytes, low: int, high: int, least_score: int, least_spans: tuple[int, int]
) -> tuple[int, int, int, int, int]:
    """The score and the spans of the best alignment around diagonals `low` to `high`; a score of 0 if it fails."""
    room = room_to_align(len(protein), high - low + 2 * _WIDE + LANES)
    for margin in (_NARROW, _WIDE):
        width = (high - low + 2 * margin + LANES) // LANES * LANES
        lowest = (low + high + 1 - width) // 2
        score, protein_end, end = best_end(table, protein, sequence, lowest, width, np.int64(1), room)
        if score < 0.6 * least_score:
            break
        is_last = margin == _WIDE
        if score < least_score or protein_end < least_spans[0] or end < least_spans[1]:
            continue
        if not is_last and not least_spans[1]:
            continue
        turned = end - protein_end - (lowest + width - 1)
        _, protein_span, span = best_end(
            table, protein[:protein_end], sequence[:end], turned, width, np.int64(-1), room
        )
        if protein_span >= least_spans[0] and span >= least_spans[1]:
            return score, end - span, end, protein_end - protein_span, protein_end
    return 0, 0, 0, 0, 0


@helper
def _least_span(length: int, coverage: float) -> int:
    return int(np.ceil(length * coverage - 1e-9))


@kernel
def _search(
    letters: Bytes, starts: Ints, ends: Ints, firsts: Ints, lasts: Ints,
    residues: Bytes, protein_starts: Ints, protein_ends: Ints, least_scores: Ints, coverage: float,
    parents: Ints, own_scores: Ints,
    table: Bytes, places: Ints, digits: Ints, n_words: int, least_identities: int, least_gapless: int,
) -> Ints2:  # fmt: skip
    links, spares = len(parents) > 0, len(own_scores) > 0
    tops = np.zeros(n_words + 1, np.int32)
    owners = np.empty(len(residues) // MARGIN + 1, np.int32)
    for protein in range(len(protein_starts)):
        for at in range(protein_starts[protein], protein_ends[protein]):
            tops[_word(residues, at, places, digits, n_words)] += 1
            owners[np.uint64(at // MARGIN)] = protein
    tops[n_words] = 0
    total = _MOST_REPEATS
    for word in range(n_words + 1):
        total, tops[word] = total + tops[word] + (tops[word] > 0), total * (tops[word] > 0) + (tops[word] == 0) * 3
    entries = np.zeros(total + 1, np.int32)

    found, n_found = np.empty((64, 7), np.int64), 0
    matches = np.empty((64, 4), np.int64)
    reached = np.zeros((_REMEMBERED, 2), np.int64)
    is_spare = np.zeros(len(protein_starts), np.bool_)
    heads = np.empty(_BLOCK, np.int32)
    passed = np.empty((64, 2), np.int64)
    n_indexed = 0
    for row in range(len(starts)):
        while n_indexed < lasts[row]:
            if not is_spare[n_indexed]:
                start = protein_starts[n_indexed]
                for at in range(start, protein_ends[n_indexed]):
                    word = _word(residues, at, places, digits, n_words)
                    top = tops[word]
                    if (
                        word < n_words
                        and not start <= entries[np.uint64(top - _MOST_REPEATS + 1)] <= entries[np.uint64(top)]
                    ):
                        tops[word] = top + 1
                        entries[np.uint64(top + 1)] = at
            n_indexed += 1
        if firsts[row] >= lasts[row]:
            continue
        floor = protein_starts[firsts[row]]
        start, length = starts[row], ends[row] - starts[row]
        own_span = _least_span(length, coverage) if links else 0
        n_matches = 0
        block, size = start, 16 if spares else _BLOCK
        while block < ends[row] and not (spares and is_spare[row]):
            n = min(size, ends[row] - block)
            for i in range(n):
                heads[i] = tops[_word(letters, block + i, places, digits, n_words)]
            n_passed = 0
            i = 0
            while i < n:
                i, n_passed = _scan(
                    letters, block, i, n, heads, entries, residues, floor, least_identities, passed, n_passed
                )
                if i < n:
                    passed = _with_room(passed, len(passed) + 1)
            matches = _with_room(matches, n_matches + n_passed)
            for hit in range(n_passed):
                at, entry = passed[hit, 0], passed[hit, 1]
                slot = (at - entry) & (_REMEMBERED - 1)
                if reached[slot, 0] == at - entry and reached[slot, 1] > at:
                    continue
                protein = owners[entry // MARGIN]
                protein_length = protein_ends[protein] - protein_starts[protein]
                diagonal = at - start - (entry - protein_starts[protein])
                may_stand_in = spares and protein_length >= _ALIKE_SPAN * length
                if links:
                    slack = length - own_span + _LONGEST_GAP
                    if not -slack <= diagonal <= slack:
                        continue
                    if not may_stand_in and _root(parents, protein) == _root(parents, row):
                        continue
                right, n_right = extend(table, residues, entry, letters, at, np.int64(1))
                left, n_left = extend(table, residues, entry - 1, letters, at - 1, np.int64(-1))
                reached[slot, 0], reached[slot, 1] = at - entry, at + n_right
                score, span = left + right, n_left + n_right
                if score < min(least_gapless, least_scores[protein]):
                    continue
                if links and score >= least_scores[protein] and span >= own_span:
                    parents[_root(parents, row)] = _root(parents, protein)
                    if may_stand_in and span >= _ALIKE_SPAN * length and score >= _ALIKE_SCORE * own_scores[row]:
                        is_spare[row] = True
                        break
                    continue
                matches[n_matches, 0], matches[n_matches, 1], matches[n_matches, 2] = protein, diagonal, score
                n_matches += 1
            block, size = block + n, min(4 * size, _BLOCK)

        if not (spares and is_spare[row]):
            order = np.argsort((matches[:n_matches, 0] << 33) + matches[:n_matches, 1])
            bands = np.empty((n_matches, 4), np.int64)
            n_bands = 0
            for i in order:
                protein, diagonal, score = matches[i, 0], matches[i, 1], matches[i, 2]
                b = n_bands - 1
                if (
                    n_bands
                    and bands[b, 0] == protein
                    and diagonal - bands[b, 2] <= _LONGEST_GAP
                    and diagonal - bands[b, 1] <= protein_ends[protein] - protein_starts[protein]
                ):
                    bands[b, 2] = diagonal
                    bands[b, 3] -= score - 20
                else:
                    bands[n_bands, 0], bands[n_bands, 1], bands[n_bands, 2], bands[n_bands, 3] = (
                        protein,
                        diagonal,
                        diagonal,
                        -score,
                    )
                    n_bands += 1
            found = _with_room(found, n_found + n_bands)
            rank = 0
            for b in np.argsort(bands[:n_bands, 3] + 0):
                protein = bands[b, 0]
                if -bands[b, 3] < 0.2 * least_scores[protein]:
                    continue
                one = residues[protein_starts[protein] : protein_ends[protein]]
                may_stand_in = spares and rank < 2 and len(one) >= _ALIKE_SPAN * length
                rank += may_stand_in
                if links and not may_stand_in and _root(parents, protein) == _root(parents, row):
                    continue
                spans = _least_span(len(one), coverage), own_span
                result = _align(
                    table, one, letters[start : ends[row]], bands[b, 1], bands[b, 2], least_scores[protein], spans
                )
                if not result[0]:
                    continue
                if links:
                    parents[_root(parents, row)] = _root(parents, protein)
                    if (
                        may_stand_in
                        and result[2] - result[1] >= _ALIKE_SPAN * length
                        and result[0] >= _ALIKE_SCORE * own_scores[row]
                    ):
                        is_spare[row] = True
                        break
                else:
                    found[n_found, 0], found[n_found, 1] = row, protein
                    for k in range(5):
                        found[n_found, 2 + k] = result[k]
                    n_found += 1
        if spares and is_spare[row]:
            found = _with_room(found, n_found + 1)
            found[n_found, 0] = row
            n_found += 1
    for row in range(len(parents)):
        parents[row] = _root(parents, row)
    return found[:n_found]


@helper
def _scan(letters, block, first, n, heads, entries, residues, floor, least_identities, passed, n_passed):
    for i in range(first, n):
        top = np.uint64(heads[i])
        if entries[top] < floor:
            continue
        window, before = window_at(letters, block + i - MARGIN), n_passed
        while entries[top] >= floor:
            if identities(window, residues, entries[top] - MARGIN) >= least_identities:
                if n_passed == len(passed):
                    return i, before
                passed[n_passed, 0], passed[n_passed, 1] = block + i, entries[top]
                n_passed += 1
            top -= np.uint64(1)
    return n, n_passed
