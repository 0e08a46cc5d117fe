"""Find the local alignments of many sequences with many proteins.

The proteins' words are indexed, and each sequence is read past the index. A shared word must pass three tests,
each dearer than the last: identities in the window around it, a gapless extension, and a banded alignment.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Bytes, Ints, Ints2, Mask
from regnum.kernels.homology.candidates import (
    HIGH,
    LONGEST_GAP,
    LOW,
    PROTEIN,
    Rules,
    align_band,
    extend_hit,
    gather_bands,
    is_extended,
    least_span,
    no_extensions,
    note_match,
)
from regnum.kernels.homology.local_alignment import score_table
from regnum.kernels.homology.seeds import Seeds
from regnum.kernels.homology.sequences import MARGIN, Sequences
from regnum.kernels.homology.significance import rough_least_score
from regnum.kernels.homology.word_index import BLOCK, add_protein, empty_index, find_hits, with_room
from regnum.kernels.jit import helper, kernel

_CLEARLY = 2  # times the score needed: no adjustment for composition takes that much away
_ALIKE_SCORE, _ALIKE_SPAN = 0.9, 0.98  # shares of a protein's own score and length, from which another stands for it
_STAND_INS = 2  # how many of a protein's family are aligned with it, to find one that does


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
    """Proteins, which are the queries of the E-values, and the share of each that an alignment must span."""

    proteins: Sequences
    seeds: Seeds
    evalue: float
    n_residues: float
    coverage: float = 0.0

    def __post_init__(self) -> None:
        if 2 * len(self.proteins.residues) >= 2**32:
            raise ValueError("too many residues to search at once")

    def align(self, sequences: Sequences, n_proteins: Ints | None = None, *, adjusts: bool = True) -> Alignments:
        """Each sequence with all the proteins, or with as many of the first as `n_proteins` says, which ascends."""
        if n_proteins is None:
            n_proteins = np.full_like(sequences.starts, len(self.proteins.starts))
        return Alignments(*_align(*sequences, n_proteins, adjusts, *self._arguments()).T.copy())

    def link(self, partners: Ints, n_done: int, parents: Ints, own_scores: Ints, *, exact: bool) -> Mask:
        """Join, in the forest `parents`, the proteins that an alignment covers on both sides. Their lengths ascend.

        Each but the first `n_done` meets those from its entry in `partners` up to itself. Unless `exact`, one that
        is nearly the same as an earlier one is joined to it and meets no more. Returns which these are.
        """
        return _link(partners, n_done, parents, own_scores, exact, *self._arguments())

    def _arguments(self) -> tuple[Bytes, Ints, Ints, Ints, int, int, Bytes, float, float, float]:
        seeds = self.seeds.places, self.seeds.identities, self.seeds.gapless_score
        return *self.proteins, *seeds, score_table(), self.evalue, self.n_residues, self.coverage


@kernel
def _align(
    letters: Bytes, sequence_starts: Ints, sequence_ends: Ints, n_proteins: Ints, adjusts: bool,
    residues: Bytes, starts: Ints, ends: Ints, shape: Ints, least_identities: int, least_gapless: int,
    table: Bytes, evalue: float, n_residues: float, coverage: float,
) -> Ints2:  # fmt: skip
    proteins, rules = Sequences(residues, starts, ends), Rules(table, evalue, n_residues, coverage, adjusts)
    index, n_indexed, extensions = empty_index(proteins, shape), 0, no_extensions()
    hits, matches = np.empty((BLOCK, 2), np.int64), np.empty((BLOCK, 4), np.int64)
    found, n_found = np.empty((BLOCK, 7), np.int64), np.int64(0)
    for row in range(len(sequence_starts)):
        while n_indexed < n_proteins[row]:
            add_protein(index, starts[n_indexed], ends[n_indexed])
            n_indexed += 1
        start, end, n_matches = sequence_starts[row], sequence_ends[row], np.int64(0)
        for block in range(start, end, BLOCK):
            hits, n_hits = find_hits(index, letters, block, end, np.int64(MARGIN), least_identities, hits)
            matches = with_room(matches, n_matches + n_hits)
            for hit in range(n_hits):
                at, entry = hits[hit, 0], hits[hit, 1]
                if is_extended(extensions, at, entry):
                    continue
                score, _ = extend_hit(table, letters, at, residues, entry, extensions)
                if score >= least_gapless:
                    protein = np.int64(index.owners[entry // MARGIN])
                    note_match(matches, n_matches, protein, at - start - (entry - starts[protein]), score)
                    n_matches += 1

        bands = gather_bands(matches[:n_matches], proteins, rules)
        found = with_room(found, n_found + len(bands))
        for band in bands:
            one = residues[starts[band[PROTEIN]] : ends[band[PROTEIN]]]
            alignment = align_band(one, letters[start:end], band[LOW], band[HIGH], np.int64(0), rules)
            for column, value in enumerate((row, band[PROTEIN], *alignment)):
                found[n_found, column] = value
            n_found += alignment[0] > 0
    return found[:n_found]


@helper
def _root(parents: Ints, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@kernel
def _link(
    partners: Ints, n_done: int, parents: Ints, own_scores: Ints, exact: bool,
    residues: Bytes, starts: Ints, ends: Ints, shape: Ints, least_identities: int, least_gapless: int,
    table: Bytes, evalue: float, n_residues: float, coverage: float,
) -> Mask:  # fmt: skip
    proteins, rules = Sequences(residues, starts, ends), Rules(table, evalue, n_residues, coverage, np.bool_(True))
    index, extensions = empty_index(proteins, shape), no_extensions()
    hits, matches = np.empty((BLOCK, 2), np.int64), np.empty((BLOCK, 4), np.int64)
    is_spare = np.zeros(len(starts), np.bool_)
    for row in range(n_done):
        add_protein(index, starts[row], ends[row])
    for row in range(n_done, len(starts)):
        start, end, n_matches = starts[row], ends[row], np.int64(0)
        span_needed = least_span(end - start, coverage)
        clear_score = _CLEARLY * rough_least_score(end - start, evalue, n_residues)
        alike_span = np.inf if exact else _ALIKE_SPAN * (end - start)
        alike_score = _ALIKE_SCORE * own_scores[row]

        block, size = start, 4  # blocks start small, as the first words mostly settle it
        while block < end and not is_spare[row]:
            block_end = min(block + size, end)
            hits, n_hits = find_hits(index, residues, block, block_end, starts[partners[row]], least_identities, hits)
            matches = with_room(matches, n_matches + n_hits)
            block, size = block_end, min(4 * size, BLOCK)
            for hit in range(n_hits):
                at, entry = hits[hit, 0], hits[hit, 1]
                if is_extended(extensions, at, entry):
                    continue
                protein = np.int64(index.owners[entry // MARGIN])
                diagonal = at - start - (entry - starts[protein])
                if abs(diagonal) > end - start - span_needed + LONGEST_GAP:
                    continue
                if ends[protein] - starts[protein] < alike_span and _root(parents, protein) == _root(parents, row):
                    continue
                score, span = extend_hit(table, residues, at, residues, entry, extensions)
                if score >= clear_score and span >= span_needed:
                    parents[_root(parents, row)] = _root(parents, protein)
                    if span >= alike_span and score >= alike_score:
                        is_spare[row] = True
                        break
                if score >= least_gapless:
                    note_match(matches, n_matches, protein, diagonal, score)
                    n_matches += 1
        if is_spare[row]:
            continue

        n_tried = 0
        for band in gather_bands(matches[:n_matches], proteins, rules):
            one = residues[starts[band[PROTEIN]] : ends[band[PROTEIN]]]
            if _root(parents, band[PROTEIN]) == _root(parents, row):
                if len(one) < alike_span or n_tried >= _STAND_INS:
                    continue
                n_tried += 1
            score, first, last, _, _ = align_band(one, residues[start:end], band[LOW], band[HIGH], span_needed, rules)
            if score:
                parents[_root(parents, row)] = _root(parents, band[PROTEIN])
                if min(last - first, len(one)) >= alike_span and score >= alike_score:
                    is_spare[row] = True
                    break
        if not is_spare[row]:
            add_protein(index, start, end)
    for row in range(len(parents)):
        parents[row] = _root(parents, row)
    return is_spare
