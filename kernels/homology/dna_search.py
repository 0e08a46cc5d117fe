"""Find proteins, whole or in part, in the six reading frames of a genome."""

from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import ByteBuffer, Bytes, Floats, Ints, Mask
from regnum.kernels.codon.genetic_code import BASES, GeneticCode
from regnum.kernels.homology.scoring import STOP, UNKNOWN, encode
from regnum.kernels.homology.search import align_all
from regnum.kernels.homology.seeds import seeds_named
from regnum.kernels.homology.sequences import Sequences
from regnum.kernels.homology.significance import evalues
from regnum.kernels.homology.thresholds import Thresholds
from regnum.kernels.jit import kernel
from regnum.kernels.text.spans import Spans

_NEAR = 30  # bases between an alignment's end and the break that it is blamed on
_GAP = b"N" * 10  # fewer are bases that were not read, rather than a gap in a scaffold
_BASE_OF_LETTER = np.full(256, 4, np.uint8)
_BASE_OF_LETTER[list(f"{BASES}U{BASES.lower()}u".encode())] = [0, 1, 2, 3, 0] * 2


@dataclass(frozen=True, eq=False)
class Hits:
    """For each query that was found, in their order, the alignment that covers most of it.

    Attributes
    ----------
    start, end
        From 1 and inclusive, on the forward strand. `end` exceeds the contig's length across the origin.
    stops
        Stop codons inside the alignment.
    is_at_break
        No alignment covers enough of the query, but one would if it went on where a linear contig ends or a run of
        N begins. A gene that also lacks too much at an end where the DNA goes on is truly cut short.
    """

    query: Ints
    contig: Ints
    start: Ints
    end: Ints
    strand: Ints
    score: Ints
    evalue: Floats
    coverage: Floats
    stops: Ints
    is_at_break: Mask


class DnaSearch:
    """Proteins to look for in many genomes. The n of an E-value is a third of the genome's length."""

    def __init__(self, queries: Spans, thresholds: Thresholds, seeds: str) -> None:
        self._queries, self._thresholds, self._seeds = queries, thresholds, seeds_named(seeds)

    def search(self, contigs: Spans, is_circular: Mask, code: GeneticCode, wanted: Mask) -> Hits:
        if is_circular.shape != (len(contigs),) or wanted.shape != (len(self._queries),):
            raise ValueError("every contig must be circular or not, and every query wanted or not")
        rows = np.flatnonzero(wanted)
        queries = Sequences.of(self._queries[rows])
        n_residues = contigs.lengths.sum() / 3
        # A circle is read on past its origin, far enough for the longest query with gaps in it.
        overhang = 4 * self._queries.lengths.max(initial=0) + 300
        read = (contigs.lengths + is_circular * np.minimum(contigs.lengths, overhang)) * (len(rows) > 0)
        frames = _six_frames(contigs, read, code)
        found = align_all(frames, queries, self._seeds.for_dna, self._thresholds.evalue, n_residues, adjusts=False)

        contig, frame = np.divmod(found.sequence, 6)
        is_reverse, size = frame >= 3, contigs.lengths[contig]
        n_bases = np.minimum(3 * (found.end - found.start), size)
        start = np.where(is_reverse, read[contig] - frame % 3 - 3 * found.end, frame + 3 * found.start) % size
        length = queries.lengths[found.protein]
        # A repeat may go round a small circle more than once, which covers no more.
        span = (found.protein_end - found.protein_start) * n_bases // (3 * (found.end - found.start))
        order = np.lexsort((contig, is_reverse, start, -found.score, -span, found.protein))
        best = order[np.unique(found.protein[order], return_index=True)[1]]

        is_short = span / length < self._thresholds.coverage
        is_open = ~np.isin(found.protein, found.protein[~is_short])
        before, after = found.protein_start, length - found.protein_end
        lacking = np.where(is_reverse, [after, before], [before, after])
        for side, edge in enumerate((start, start + n_bases)):
            lacking[side, is_open] *= ~_is_near_break(contigs, is_circular, contig[is_open], edge[is_open], side)
        could_be_whole = is_open & ((length - lacking.sum(axis=0)) / length >= self._thresholds.coverage)

        aligned = zip(frames.starts[found.sequence[best]], found.start[best], found.end[best], strict=True)
        stops = [np.count_nonzero(frames.residues[at + low : at + high] == STOP) for at, low, high in aligned]
        return Hits(
            query=rows[found.protein[best]],
            contig=contig[best],
            start=start[best] + 1,
            end=(start + n_bases)[best],
            strand=np.where(is_reverse[best], -1, 1),
            score=found.score[best],
            evalue=evalues(found.score[best], length[best], frames.lengths[found.sequence[best]], n_residues),
            coverage=(span / length)[best],
            stops=np.array(stops, np.int64),
            is_at_break=np.isin(found.protein[best], found.protein[could_be_whole]),
        )


def _is_near_break(contigs: Spans, is_circular: Mask, contig: Ints, edges: Ints, side: int) -> Mask:
    """Whether the DNA gives out near these edges, which are left ones for a `side` of 0 and right ones for 1."""
    size, is_linear = contigs.lengths[contig], ~is_circular[contig]
    reach = _NEAR + len(_GAP)
    places = edges[:, None] + np.arange(-reach, reach)
    places = np.where(is_linear[:, None], places.clip(0, size[:, None] - 1), places % size[:, None])
    is_unread = contigs.data[contigs.starts[contig, None] + places] & 0xDF == _GAP[0]
    is_gap = np.all(np.lib.stride_tricks.sliding_window_view(is_unread, len(_GAP), axis=1), axis=2)
    is_near: Mask = np.any(is_gap, axis=1) | (is_linear & ((size - edges if side else edges) <= _NEAR))
    return is_near


def _six_frames(contigs: Spans, read: Ints, code: GeneticCode) -> Sequences:
    """The first `read` bases of each contig, going round if need be: three frames forwards, then three backwards."""
    frames = Sequences.blank((np.maximum(read[:, None] - np.arange(6) % 3, 0) // 3).ravel())
    forwards, backwards = np.full((2, 8, 8, 8), UNKNOWN, np.uint8)
    forwards[:4, :4, :4] = encode(np.frombuffer(code.amino_acids.encode(), np.uint8)).reshape(4, 4, 4)
    pairs = [BASES.index(base) for base in "AGTC"]
    backwards[:4, :4, :4] = forwards[np.ix_(pairs, pairs, pairs)].T
    starts, ends = np.ascontiguousarray(contigs.starts), np.ascontiguousarray(contigs.ends)
    _translate(contigs.data, starts, ends, read, forwards.ravel(), backwards.ravel(), frames.residues, frames.starts)
    return frames


@kernel
def _translate(
    dna: Bytes, starts: Ints, ends: Ints, read: Ints, forwards: Bytes, backwards: Bytes, out: ByteBuffer, frames: Ints
) -> None:
    for contig in range(len(starts)):
        bases, n = dna[starts[contig] : ends[contig]], read[contig]
        for frame in range(min(3, n)):
            n_codons = (n - frame) // 3
            ahead = out[frames[6 * contig + frame] :]
            behind = out[frames[6 * contig + 3 + (n - frame) % 3] :]
            for i in range(n_codons):
                codon = 0
                for at in range(frame + 3 * i, frame + 3 * i + 3):
                    codon = 8 * codon + _BASE_OF_LETTER[bases[np.uint64(at if at < len(bases) else at - len(bases))]]
                ahead[i] = forwards[np.uint64(codon)]
                behind[np.uint64(n_codons - 1 - i)] = backwards[np.uint64(codon)]
