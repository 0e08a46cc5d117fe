"""Where each word occurs in a set of proteins, and which of those places look like a place in another sequence."""

from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Bytes, Ints, Ints2, Vector
from regnum.kernels.homology.scoring import UNKNOWN
from regnum.kernels.homology.sequences import MARGIN, Sequences
from regnum.kernels.homology.vectors import as_int, identities, window_at
from regnum.kernels.jit import helper

BLOCK = 2048  # residues whose words are handled together
_MOST_REPEATS = 4  # a protein's further copies of a word are left out
_MOST_HITS = 256


class WordIndex(NamedTuple):
    """A stack of places for each word, the latest on top. A 0 lies under each."""

    residues: Bytes
    shape: Ints  # the places of a word's residues, from its first
    least_identities: int  # in the windows around a hit
    most_hits: int  # of one place
    tops: Vector  # for each word; the last stands for all that hold anything but amino acids, and stays empty
    entries: Vector
    owners: Vector  # the protein at each multiple of MARGIN
    words: Vector  # room for a block
    places: Vector  # likewise


@helper
def with_room(rows: Ints2, n_rows: int) -> Ints2:
    if n_rows <= len(rows):
        return rows
    longer = np.empty((2 * n_rows, rows.shape[1]), np.int64)
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            longer[row, column] = rows[row, column]
    return longer


@helper
def _spell(residues: Bytes, start: int, end: int, shape: Ints, room: Vector) -> Vector:
    """The numbers of the words from `start` on: up to `end`, or a block of them."""
    words, no_word = room[: min(end - start, BLOCK)], np.uint32(UNKNOWN ** len(shape))
    words[:] = 0
    for place in shape:
        letters = residues[start + place :]
        for i in range(len(words)):
            longer = np.uint32(words[i] * np.uint32(UNKNOWN) + letters[i])
            words[i] = min(longer, no_word) if letters[i] < UNKNOWN else no_word
    return words


@helper
def empty_index(proteins: Sequences, shape: Ints, least_identities: int, is_capped: bool) -> WordIndex:
    """With room for all these proteins. If `is_capped`, a place hits only the latest few hundred that it could."""
    residues, starts, ends = proteins
    if len(residues) >= 2**31:
        raise ValueError("too many residues to search at once")
    tops, room = np.zeros(UNKNOWN ** len(shape) + 1, np.uint32), np.empty(BLOCK, np.uint32)
    for block in range(0, len(residues) - MARGIN, BLOCK):
        for word in _spell(residues, block, len(residues) - MARGIN, shape, room):
            tops[word] += 1
    tops[-1] = 0
    total = _MOST_REPEATS + 1
    for word in range(len(tops)):
        count = tops[word]
        tops[word] = total if count else _MOST_REPEATS
        total += count + (count > 0)
    owners = np.empty(len(residues) // MARGIN + 1, np.uint32)
    for protein in range(len(starts)):
        owners[starts[protein] // MARGIN : (ends[protein] - 1) // MARGIN + 1] = protein
    return WordIndex(
        residues,
        shape,
        least_identities,
        _MOST_HITS if is_capped else len(residues),
        tops,
        np.zeros(total, np.uint32),
        owners,
        room,
        np.empty(BLOCK, np.uint32),
    )


@helper
def add_protein(index: WordIndex, start: int, end: int) -> None:
    """Proteins are added in their order."""
    tops, entries = index.tops, index.entries
    for block in range(start, end, BLOCK):
        for i, word in enumerate(_spell(index.residues, block, end, index.shape, index.words)):
            top = tops[word]
            if word == len(tops) - 1:
                continue
            if entries[top] >= start and _n_on_top(entries, top, start) >= _MOST_REPEATS:
                continue
            tops[word], entries[np.uint64(top + 1)] = top + 1, block + i


@helper
def _n_on_top(entries: Vector, top: int, floor: int) -> int:
    n = 0
    while entries[top - n] >= floor:
        n += 1
    return n


@helper
def find_hits(index: WordIndex, letters: Bytes, start: int, end: int, floor: int, hits: Ints2) -> tuple[Ints2, int]:
    """Places in a block of `letters`, and in the index from `floor` on, that share a word and enough around it.

    They fill the first rows of `hits`, or of a longer array. Returns that, and their number.
    """
    tops, places = index.tops, index.places
    words, n_places = _spell(letters, start, end, index.shape, index.words), as_int(0)
    for i in range(len(words)):  # without a branch, so that the processor waits for many words at once
        top = tops[words[i]]
        words[np.uint64(n_places)], places[np.uint64(n_places)] = top, i
        n_places += top > _MOST_REPEATS
    while True:
        n_hits = _compare(index, letters[start - MARGIN :], n_places, floor, hits)
        if n_hits <= len(hits):
            break
        hits = with_room(hits, n_hits)
    for hit in range(n_hits):
        hits[hit, 0] += start
    return hits, n_hits


@helper
def _compare(index: WordIndex, letters: Bytes, n_places: int, floor: int, hits: Ints2) -> int:
    residues, entries, tops, places = index.residues, index.entries, index.words, index.places
    n_hits = 0
    for i in range(n_places):
        top, window, enough = np.uint64(tops[i]), window_at(letters, places[i]), n_hits + index.most_hits
        while entries[top] >= floor:
            if identities(window, residues, entries[top] - MARGIN) >= index.least_identities:
                if n_hits < len(hits):
                    hits[n_hits, 0], hits[n_hits, 1] = places[i], entries[top]
                n_hits += 1
                if n_hits == enough:
                    break
            top -= np.uint64(1)
    return n_hits
