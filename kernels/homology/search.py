"""Find the local alignments of many sequences with many proteins.

The proteins' words are indexed, and each sequence is read past the index. A shared word must pass three tests,
each dearer than the last: identities in the window around it, a gapless extension, and a banded alignment.
"""

from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Bytes, Ints, Ints2, Mask
from regnum.kernels.homology.candidates import (
    HIGH,
    LOW,
    PROTEIN,
    Rules,
    align_band,
    extend_hit,
    gather_bands,
    is_extended,
    no_extensions,
    note_match,
)
from regnum.kernels.homology.local_alignment import score_table
from regnum.kernels.homology.seeds import Filters
from regnum.kernels.homology.sequences import MARGIN, Sequences
from regnum.kernels.homology.vectors import as_bool, as_int
from regnum.kernels.homology.word_index import BLOCK, add_protein, empty_index, find_hits, with_room
from regnum.kernels.jit import kernel


class Alignments(NamedTuple):
    """Spans count from 0 and leave out their end."""

    sequence: Ints
    protein: Ints
    score: Ints
    start: Ints
    end: Ints
    protein_start: Ints
    protein_end: Ints

    def at(self, rows: Ints | Mask) -> Alignments:
        return Alignments._make(field[rows] for field in self)


def align_all(
    sequences: Sequences,
    proteins: Sequences,
    filters: Filters,
    evalue: float,
    n_residues: float,
    *,
    coverage: float = 0.0,
    n_proteins: Ints | None = None,
    adjusts: bool = True,
) -> Alignments:
    """The alignments that reach `evalue`, with the protein as query, and span `coverage` of the protein.

    Each sequence meets as many of the first proteins as `n_proteins` says, which ascends; by default all.
    `adjusts` fits the scores to the compositions of each pair.
    """
    if n_proteins is None:
        n_proteins = np.full_like(sequences.starts, len(proteins.starts))
    found = _align(*sequences, n_proteins, adjusts, *proteins, *filters, score_table(), evalue, n_residues, coverage)
    return Alignments(*found.T.copy())


@kernel
def _align(
    letters: Bytes, sequence_starts: Ints, sequence_ends: Ints, n_proteins: Ints, adjusts: bool,
    residues: Bytes, starts: Ints, ends: Ints, shape: Ints, least_identities: int, least_gapless: int,
    table: Bytes, evalue: float, n_residues: float, coverage: float,
) -> Ints2:  # fmt: skip
    proteins, rules = Sequences(residues, starts, ends), Rules(table, evalue, n_residues, coverage, 0.0, adjusts, 1.0)
    index, n_indexed, extensions = empty_index(proteins, shape, least_identities, as_bool(True)), 0, no_extensions()
    hits, matches = np.empty((BLOCK, 2), np.int64), np.empty((BLOCK, 4), np.int64)
    found, n_found = np.empty((BLOCK, 7), np.int64), as_int(0)
    for row in range(len(sequence_starts)):
        while n_indexed < n_proteins[row]:
            add_protein(index, starts[n_indexed], ends[n_indexed])
            n_indexed += 1
        start, end, n_matches = sequence_starts[row], sequence_ends[row], as_int(0)
        for block in range(start, end, BLOCK):
            hits, n_hits = find_hits(index, letters, block, end, as_int(MARGIN), hits)
            matches = with_room(matches, n_matches + n_hits)
            for hit in range(n_hits):
                at, entry = hits[hit, 0], hits[hit, 1]
                if is_extended(extensions, at, entry):
                    continue
                score, _ = extend_hit(table, letters, at, residues, entry, extensions)
                if score >= least_gapless:
                    protein = as_int(index.owners[entry // MARGIN])
                    note_match(matches, n_matches, protein, at - start - (entry - starts[protein]), score)
                    n_matches += 1

        bands = gather_bands(matches[:n_matches], proteins, rules)
        found = with_room(found, n_found + len(bands))
        for band in bands:
            one = residues[starts[band[PROTEIN]] : ends[band[PROTEIN]]]
            merit, alignment = align_band(one, letters[start:end], band[LOW], band[HIGH], rules)
            for column, value in enumerate((row, band[PROTEIN], *alignment)):
                found[n_found, column] = value
            n_found += merit >= 1
    return found[:n_found]
