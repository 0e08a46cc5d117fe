"""Single linkage of distinct proteins, in time that grows little faster than their number.

Proteins are taken shortest first, and each is read past the index of those before it. One that turns out nearly the
same as an earlier one is joined to it at once, and leaves that one to stand in for it. Where two stand-ins narrowly
miss a link, the proteins that they stand for get a second chance at it.
"""

import numpy as np

from regnum.kernels.arrays import Bytes, Ints, Ints2, Mask, offsets_of
from regnum.kernels.homology.candidates import (
    HIGH,
    LONGEST_GAP,
    LOW,
    PROTEIN,
    Rules,
    align_band,
    extend_hit,
    gather_bands,
    is_clear,
    is_extended,
    no_extensions,
    note_match,
)
from regnum.kernels.homology.local_alignment import score_table
from regnum.kernels.homology.seeds import Seeds
from regnum.kernels.homology.sequences import MARGIN, Sequences
from regnum.kernels.homology.significance import rough_least_score
from regnum.kernels.homology.thresholds import Thresholds
from regnum.kernels.homology.vectors import as_bool, as_int
from regnum.kernels.homology.word_index import BLOCK, add_protein, empty_index, find_hits, with_room
from regnum.kernels.jit import helper, kernel
from regnum.kernels.text.spans import Spans

_BATCH = 1 << 23  # residues laid out at a time
_GAPS = 0.1  # the most by which gaps make one side of an alignment shorter than the other
_ALIKE_SCORE, _ALIKE_SPAN = 0.9, 0.98  # shares of a protein's own score and length, from which another stands for it
_STAND_INS = 2  # how many of its own family a protein is aligned with, to find one that does
_NEAR_MISS = 0.8  # the merit of one
_MISSES_RETRIED, _MEMBERS_RETRIED = 3, 64  # for each two families, and for each stand-in


def link(
    proteins: Spans, own_scores: Ints, thresholds: Thresholds, n_residues: int, seeds: Seeds, *, exact: bool
) -> Ints:
    """A member of each protein's component, the same for all. Lengths must ascend. With `exact` none stands in."""
    lengths, offsets = proteins.lengths, offsets_of(proteins.lengths)
    partners = np.searchsorted(lengths, lengths * thresholds.coverage * (1 - _GAPS))
    table, evalue, coverage = score_table(), thresholds.evalue, thresholds.coverage
    parents, stand_ins = np.arange(len(proteins)), np.arange(len(proteins))
    kept, done, misses = np.empty(0, np.int64), 0, [np.empty((0, 5), np.int64)]
    while done < len(proteins):
        kept = kept[kept >= partners[done]]
        # A batch is no smaller than what is carried over, or indexing that again would take most of the time.
        end = min(int(np.searchsorted(offsets, offsets[done] + max(_BATCH, lengths[kept].sum()))), len(proteins))
        rows = np.append(kept, np.arange(done, end))
        residues, starts, ends = Sequences.of(proteins[rows])
        batch = residues, starts, ends, rows, np.searchsorted(rows, partners[rows]), own_scores[rows], len(kept)
        near = _link(*batch, parents, stand_ins, exact, *seeds.for_proteins, table, evalue, n_residues, coverage)
        misses.append(near)
        kept, done = rows[stand_ins[rows] == rows], end

    chosen = _worth_retrying(np.concatenate(misses), _roots(parents), stand_ins)
    rows = _members(stand_ins, chosen[:, :2])
    groups = np.searchsorted(stand_ins[rows], chosen[:, [0, 0, 1, 1]] + [0, 1, 0, 1])
    residues, starts, ends = Sequences.of(proteins[rows])
    retries = np.ascontiguousarray(np.hstack([groups, chosen[:, 2:4]]))
    _retry(residues, starts, ends, rows, retries, parents, table, evalue, n_residues, coverage)
    return _roots(parents)


def _roots(parents: Ints) -> Ints:
    while not np.array_equal(grandparents := parents[parents], parents):
        parents = grandparents
    return parents


def _worth_retrying(misses: Ints2, roots: Ints, stand_ins: Ints) -> Ints2:
    """The narrowest misses between each two families, of proteins that stand for others."""
    n_members = np.bincount(stand_ins, minlength=len(roots))[misses[:, :2]]
    misses = misses[(n_members.min(axis=1) > 0) & (n_members.max(axis=1) > 1)]
    low, high = np.sort(roots[misses[:, :2]]).T
    pairs = low * len(roots) + high
    order = np.lexsort((-misses[:, 4], pairs))
    ranks = np.arange(len(order)) - np.searchsorted(pairs[order], pairs[order])
    chosen: Ints = order[(ranks < _MISSES_RETRIED) & (low != high)[order]]
    return misses[chosen]


def _members(stand_ins: Ints, wanted: Ints2) -> Ints:
    """Each wanted stand-in, followed by an even sample of those that it stands for."""
    rows: Ints = np.flatnonzero(np.isin(stand_ins, wanted))
    rows = rows[np.argsort(stand_ins[rows], kind="stable")]
    _, firsts, sizes = np.unique(stand_ins[rows], return_index=True, return_counts=True)
    ranks, sizes = np.arange(len(rows)) - np.repeat(firsts, sizes), np.repeat(sizes, sizes)
    is_sampled: Mask = ranks * _MEMBERS_RETRIED % sizes < _MEMBERS_RETRIED
    return rows[is_sampled]


@helper
def _root(parents: Ints, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@helper
def _join(parents: Ints, row: int, other: int) -> None:
    parents[_root(parents, row)] = _root(parents, other)


@kernel
def _link(
    residues: Bytes, starts: Ints, ends: Ints, rows: Ints, partners: Ints, own_scores: Ints, n_done: int,
    parents: Ints, stand_ins: Ints, exact: bool, shape: Ints, least_identities: int, least_gapless: int,
    table: Bytes, evalue: float, n_residues: float, coverage: float,
) -> Ints2:  # fmt: skip
    """Link each protein but the first `n_done` with those from its entry in `partners` up to itself.

    `rows` are their places in `parents` and `stand_ins`. Returns the near misses: two rows, a band, a merit in ppm.
    """
    proteins = Sequences(residues, starts, ends)
    rules = Rules(table, evalue, n_residues, coverage, coverage, as_bool(True), 1.0 if exact else _NEAR_MISS)
    index, extensions = empty_index(proteins, shape, least_identities, not exact), no_extensions()
    hits, matches = np.empty((BLOCK, 2), np.int64), np.empty((BLOCK, 4), np.int64)
    misses, n_misses = np.empty((BLOCK, 5), np.int64), as_int(0)
    for protein in range(n_done):
        add_protein(index, starts[protein], ends[protein])
    for protein in range(n_done, len(starts)):
        row, start, end = rows[protein], starts[protein], ends[protein]
        length, floor = end - start, starts[partners[protein]]
        least_score = rough_least_score(length, evalue, n_residues)
        alike_span, alike_score = np.inf if exact else _ALIKE_SPAN * length, _ALIKE_SCORE * own_scores[protein]

        block, size, n_matches = start, 4, as_int(0)  # blocks start small, as the first words mostly settle it
        while block < end and stand_ins[row] == row:
            block_end = min(block + size, end)
            hits, n_hits = find_hits(index, residues, block, block_end, floor, hits)
            matches = with_room(matches, n_matches + n_hits)
            block, size = block_end, min(2 * size, BLOCK)
            for hit in range(n_hits):
                at, entry = hits[hit, 0], hits[hit, 1]
                if is_extended(extensions, at, entry):
                    continue
                other = as_int(index.owners[entry // MARGIN])
                diagonal = at - start - (entry - starts[other])
                if abs(diagonal) > (1 - coverage) * length + LONGEST_GAP:
                    continue
                if ends[other] - starts[other] < alike_span and _root(parents, rows[other]) == _root(parents, row):
                    continue
                score, span = extend_hit(table, residues, at, residues, entry, extensions)
                if is_clear(score, span, least_score) and span / length >= coverage:
                    _join(parents, row, rows[other])
                    if span >= alike_span and score >= alike_score:
                        stand_ins[row] = rows[other]
                        break
                if score >= least_gapless:
                    note_match(matches, n_matches, other, diagonal, score)
                    n_matches += 1
        if stand_ins[row] != row:
            continue

        n_tried = 0
        for band in gather_bands(matches[:n_matches], proteins, rules):
            one, other_row = residues[starts[band[PROTEIN]] : ends[band[PROTEIN]]], rows[band[PROTEIN]]
            if _root(parents, other_row) == _root(parents, row):
                if len(one) < alike_span or n_tried >= _STAND_INS:
                    continue
                n_tried += 1
            merit, (score, first, last, _, _) = align_band(one, residues[start:end], band[LOW], band[HIGH], rules)
            if merit >= 1:
                _join(parents, row, other_row)
                if min(last - first, len(one)) >= alike_span and score >= alike_score:
                    stand_ins[row] = other_row
                    break
            elif merit:
                misses = with_room(misses, n_misses + 1)
                for column, value in enumerate((other_row, row, band[LOW], band[HIGH], int(1e6 * merit))):
                    misses[n_misses, column] = value
                n_misses += 1
        if stand_ins[row] == row:
            add_protein(index, start, end)
    return misses[:n_misses]


@kernel
def _retry(
    residues: Bytes, starts: Ints, ends: Ints, rows: Ints, misses: Ints2, parents: Ints,
    table: Bytes, evalue: float, n_residues: float, coverage: float,
) -> None:  # fmt: skip
    """A miss is two ranges of proteins and a band. Find the best of the first range, then its best of the second."""
    rules = Rules(table, evalue, n_residues, coverage, coverage, as_bool(True), _NEAR_MISS)
    for first, end, other_first, other_end, low, high in misses:
        best, best_merit = first, 0.0
        for step in range(end - first + other_end - other_first - 1):
            if _root(parents, rows[first]) == _root(parents, rows[other_first]):
                break
            is_first_range = step < end - first
            one, other = (first + step, other_first) if is_first_range else (best, other_first + 1 + step - end + first)
            query, subject = residues[starts[one] : ends[one]], residues[starts[other] : ends[other]]
            if len(query) <= len(subject):
                merit, _ = align_band(query, subject, low, high, rules)
            else:
                merit, _ = align_band(subject, query, -high, -low, rules)
            if merit >= 1:
                _join(parents, rows[one], rows[other])
            elif is_first_range and merit > best_merit:
                best, best_merit = one, merit
