"""Lay each gene's codons under the residues of its family's query, by aligning the two proteins.

Most members match their query without a gap, from the first residue or from the last. The others get a local
alignment in a band. Stretches that look unrelated, such as those read in another frame, are then taken out.
"""

import math

import numpy as np

from regnum.kernels.arrays import ByteBuffer, Bytes, Counts, Ints
from regnum.kernels.homology.scoring import GAP_EXTEND, GAP_OPEN, UNKNOWN, blosum62, encode
from regnum.kernels.jit import helper, kernel
from regnum.kernels.profiles.seeds import BASE_OF_LETTER
from regnum.kernels.text.spans import Spans

NO_BASE = 4

_NARROW, _WIDE = 16, 256  # diagonals on either side of those that join the proteins' starts and ends
_CROWDED = 8  # twice the mismatches of a stretch less its matches: from here on, gaps might align it better
_CHANCE_IDENTITY = 0.1  # of unrelated stretches, once they are aligned
_SWITCH = 10.0  # the log-odds against passing between a related and an unrelated stretch
_UNSURE = 4  # residues before a ragged end, which can match by chance though their bases are out of frame
_NEVER = -(1 << 30)
_STARTS, _FROM_INSERTION, _FROM_DELETION, _INSERTION_GOES_ON, _DELETION_GOES_ON = 1, 2, 4, 8, 16


def align_codons(queries: Spans, proteins: Spans, genes: Spans) -> Bytes:
    """Three bases of each gene for each residue of its query, end to end. A, C, G, T are 0..3, and all else is 4.

    Row ``i`` of `proteins` is the translation of that of `genes`, and empty where there is no gene. Codons that
    the query lacks are dropped, as are four at an end where the proteins do not end together. An alignment can stray
    256 residues from the diagonals of the proteins' ends.
    """
    if not len(queries) == len(proteins) == len(genes):
        raise ValueError("each query needs a protein and a gene")
    if np.any(genes.lengths < 3 * proteins.lengths):
        raise ValueError("a gene must have a codon for each residue of its protein")
    (query_letters, query_offsets), (letters, offsets) = queries.pack(), proteins.pack()
    bases = np.full(3 * len(query_letters), NO_BASE, np.uint8)
    residues = encode(query_letters), query_offsets, encode(letters), offsets
    _align_all(*residues, genes.data, np.ascontiguousarray(genes.starts), blosum62(), bases)
    return bases


@kernel
def _align_all(
    queries: Bytes,
    query_offsets: Ints,
    proteins: Bytes,
    offsets: Ints,
    genes: Bytes,
    gene_starts: Ints,
    scores: Counts,
    bases: ByteBuffer,
) -> None:
    for row in range(len(gene_starts)):
        query, protein = queries[query_offsets[row] : query_offsets[row + 1]], proteins[offsets[row] : offsets[row + 1]]
        partners = np.empty(len(query), np.int64)  # each residue's place in the protein, or -1
        excess = len(protein) - len(query)
        for shift in (0, excess):
            if _pair_without_gaps(query, protein, shift, partners):
                _drop_unrelated(query, protein, partners)
                break
        else:
            for margin in (_NARROW, _WIDE):
                _pair_in_band(query, protein, scores, min(excess, 0) - margin, max(excess, 0) + margin, partners)
                if _drop_unrelated(query, protein, partners) + _NARROW >= min(len(query), len(protein)):
                    break
        _trim(partners, len(protein) - 1, len(query) - 1, -1)
        _trim(partners, 0, 0, 1)
        gene, aligned = genes[gene_starts[row] :], bases[3 * query_offsets[row] :]
        for place in range(len(query)):
            if partners[place] >= 0:
                for position in range(3):  # unsigned indices are not tested for a sign
                    letter = gene[np.uint64(3 * partners[place] + position)]
                    aligned[np.uint64(3 * place + position)] = BASE_OF_LETTER[letter]


@helper
def _pair_without_gaps(query: Bytes, protein: Bytes, shift: int, partners: Ints) -> bool:
    """Pair the residues along one diagonal, unless mismatches crowd somewhere on it."""
    crowding = 0
    for place in range(len(query)):
        partners[place] = -1
        if 0 <= place + shift < len(protein):
            partners[place] = place + shift
            crowding = max(crowding - 1, 0) if query[place] == protein[np.uint64(place + shift)] else crowding + 2
            if crowding >= _CROWDED:
                return False
    return True


@helper
def _trim(partners: Ints, proteins_end: int, place: int, step: int) -> None:
    """Unpair a few residues from one end of the query inwards, unless both proteins end there together."""
    if len(partners) and partners[place] != proteins_end:
        n_gone = 0
        while 0 <= place < len(partners) and n_gone < _UNSURE:
            n_gone += partners[place] >= 0
            partners[place] = -1
            place += step


@helper
def _pair_in_band(query: Bytes, protein: Bytes, scores: Counts, lowest: int, highest: int, partners: Ints) -> None:
    """The best local alignment in which a partner is from `lowest` to `highest` places ahead (Gotoh 1982)."""
    width, opening = min(highest - lowest + 1, len(protein)), GAP_OPEN + GAP_EXTEND
    moves = np.empty((len(query), width), np.uint8)
    totals, deletions = np.zeros(len(protein) + 1, np.int32), np.full(len(protein), _NEVER, np.int32)
    best, last_place, last_partner = 0, -1, -1
    for place in range(len(query)):
        partners[place] = -1
        first, end = max(place + lowest, 0), min(place + highest + 1, len(protein))
        gains, others, own_moves = scores[query[place]], protein[first:end], moves[place]
        above, deleted = totals[first + 1 :], deletions[first:]
        diagonal, total, insertion = totals[first], 0, _NEVER
        for cell in range(len(others)):
            move = _INSERTION_GOES_ON * (insertion - GAP_EXTEND > total - opening)
            move |= _DELETION_GOES_ON * (deleted[cell] - GAP_EXTEND > above[cell] - opening)
            insertion = max(insertion - GAP_EXTEND, total - opening)
            deleted[cell] = deletion = max(deleted[cell] - GAP_EXTEND, above[cell] - opening)
            paired = diagonal + gains[others[cell]]
            total = max(max(paired, deletion, 0), insertion)
            move |= _STARTS * (diagonal == 0) | _FROM_DELETION * (deletion > paired)
            own_moves[cell] = move | _FROM_INSERTION * (insertion > max(paired, deletion))
            diagonal, above[cell] = above[cell], total
            if total > best:
                best, last_place, last_partner = total, place, first + cell

    place, partner, gap = last_place, last_partner, 0
    while place >= 0:
        move = moves[place, partner - max(place + lowest, 0)]
        gap = gap or move & _FROM_INSERTION or move & _FROM_DELETION
        if gap == _FROM_INSERTION:
            partner, gap = partner - 1, gap if move & _INSERTION_GOES_ON else 0
        elif gap == _FROM_DELETION:
            place, gap = place - 1, gap if move & _DELETION_GOES_ON else 0
        else:
            partners[place] = partner
            place, partner = -1 if move & _STARTS else place - 1, partner - 1


@helper
def _drop_unrelated(query: Bytes, protein: Bytes, partners: Ints) -> int:
    """Unpair the stretches that chance explains better than the proteins' own identity does. Count the pairs left.

    The stretches are the Viterbi path through two states. Where only one of the proteins ends, as after a
    frameshift, an unrelated stretch is expected and costs nothing.
    """
    places, leads = np.empty(len(query), np.int64), np.empty(len(query))
    n_pairs = n_same = n_different = 0
    for place in range(len(query)):
        if partners[place] >= 0:
            one, other = query[place], protein[np.uint64(partners[place])]
            places[n_pairs], leads[n_pairs] = place, 0 if one == UNKNOWN or other == UNKNOWN else 2 * (one == other) - 1
            n_same += leads[n_pairs] > 0
            n_different += leads[n_pairs] < 0
            n_pairs += 1
    if not n_different:
        return n_pairs
    identity = max(n_same / (n_same + n_different), 2 * _CHANCE_IDENTITY)
    if_same, if_different = math.log(identity / _CHANCE_IDENTITY), math.log((1 - identity) / (1 - _CHANCE_IDENTITY))

    # A pair's sign becomes the lead of the best path that is related there over the best that is not.
    first, last = places[0], places[n_pairs - 1]
    lead = _SWITCH if first == partners[first] == 0 else 0.0
    for pair in range(n_pairs):
        evidence = leads[pair] * (if_same if leads[pair] > 0 else -if_different)
        leads[pair] = lead = min(max(lead, -_SWITCH), _SWITCH) + evidence
    is_related = lead + (_SWITCH if len(query) - last == len(protein) - partners[last] == 1 else 0.0) > 0
    n_left = 0
    for pair in range(n_pairs - 1, -1, -1):
        is_related = leads[pair] > (-_SWITCH if is_related else _SWITCH)
        n_left += is_related
        if not is_related:
            partners[places[pair]] = -1
    return n_left
