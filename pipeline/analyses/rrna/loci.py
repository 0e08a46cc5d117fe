"""The places where seeds say that an rRNA gene may lie."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Bytes, Ints, Mask
from regnum.kernels.profiles.seeds import Matches, Seeds, best_chain, other_strand
from regnum.pipeline.analyses.rrna.profiles import DOMAINS, MOLECULES, PROFILES, Profile
from regnum.storage.formats.annotation import Parts
from regnum.storage.formats.dna import Dna

LONGEST_INSERT = 3000  # bases between two pieces of one gene
_LEAST_WORTH = 16.0  # bits; random DNA reaches it about once in 15 Mb
_FLANK = 2 * LONGEST_INSERT


@dataclass(frozen=True)
class Window:
    """A stretch of one contig, read on one strand."""

    contig: int
    start: int  # from 0
    is_reverse: bool
    letters: Bytes

    def place(self, start: int, end: int) -> tuple[int, int]:
        """Where these of the letters lie on the contig."""
        if self.is_reverse:
            start, end = len(self.letters) - end, len(self.letters) - start
        return self.start + start, self.start + end


@dataclass(frozen=True)
class Locus:
    """Matches to one molecule's profiles that lie close together. Their positions count through the window."""

    window: Window
    matches: Matches
    chains: dict[Profile, Matches]

    @property
    def molecule(self) -> str:
        return next(iter(self.chains)).molecule


def windows(dna: Dna, contigs: Ints, starts: Ints, ends: Ints, is_reverse: Sequence[bool]) -> list[Window]:
    """Cut short at the ends of their contigs."""
    starts, ends = (np.clip(edge, 0, dna.lengths[contigs]) for edge in (starts, ends))
    firsts = dna.offsets[contigs]
    cut = dna.stretches(firsts + starts, firsts + ends, np.array(is_reverse, np.bool_))
    letters = (cut.data[start:end] for start, end in zip(cut.starts, cut.ends, strict=True))
    return list(map(Window, contigs.tolist(), starts.tolist(), is_reverse, letters, strict=True))


def seeded_loci(dna: Dna, molecules: Sequence[str], within: Parts | None = None) -> list[Locus]:
    """Both strands are seeded: all of the DNA, a chunk at a time, or only these parts of it."""
    matches = _matches(dna.chunks() if within is None else _letters_of(within, dna), dna.offsets)
    clusters = list(_clusters(matches, dna.offsets, molecules))
    places = np.array([(each.start.min(), each.end.max(), each.profile[0]) for each in clusters], np.int64)
    starts, ends, tracks = places.reshape(-1, 3).T
    contigs = np.searchsorted(dna.offsets, starts, "right") - 1
    firsts = dna.offsets[contigs]
    around = windows(dna, contigs, starts - firsts - _FLANK, ends - firsts + _FLANK, (tracks >= len(PROFILES)).tolist())
    return list(map(_locus, around, clusters, firsts.tolist(), strict=True))


def chain_along(letters: Bytes, profile: Profile) -> Matches:
    """The best chain of a gene's seeds on one profile. It is empty if there are none."""
    matches = _seeds().matches(letters, np.array([0, len(letters)]))
    own = matches.at(matches.profile == PROFILES.index(profile))
    return best_chain(own) if len(own.start) else own


@functools.cache
def _seeds() -> Seeds:
    """The profiles, and then each again as the other strand shows it, so that the DNA is read once."""
    return Seeds([*(each.scores for each in PROFILES), *(other_strand(each.scores) for each in PROFILES)])


def _n_columns(matches: Matches) -> Ints:
    return np.array([each.n_columns for each in PROFILES])[matches.profile % len(PROFILES)]


def _letters_of(parts: Parts, dna: Dna) -> Iterator[tuple[int, Bytes]]:
    parts = parts[(parts.sequence >= 0) & (parts.start < parts.end)]
    for window in windows(dna, parts.sequence, parts.start, parts.end, [False] * len(parts)):
        yield int(dna.offsets[window.contig]) + window.start, window.letters


def _matches(pieces: Iterable[tuple[int, Bytes]], offsets: Ints) -> Matches:
    """Positions count through all contigs, and no match runs from one into the next."""
    found = [_seeds().matches(np.empty(0, np.uint8), np.zeros(1, np.int64))]
    for first, letters in pieces:
        inner = offsets[slice(*np.searchsorted(offsets, [first, first + len(letters)]))] - first
        own = _seeds().matches(letters, np.concatenate([[0], inner, [len(letters)]]))
        found.append(own._replace(start=own.start + first, end=own.end + first))
    return Matches._make(map(np.concatenate, zip(*found, strict=True)))


def _clusters(matches: Matches, offsets: Ints, molecules: Sequence[str]) -> Iterator[Matches]:
    for kind, molecule in enumerate(MOLECULES * 2):
        own = matches.at(matches.profile // len(DOMAINS) == kind)
        if molecule not in molecules or not len(own.start):
            continue
        own = own.at(np.argsort(own.start, kind="stable"))
        is_far = own.start[1:] - np.maximum.accumulate(own.end)[:-1] > LONGEST_INSERT
        is_apart = is_far | (np.diff(np.searchsorted(offsets, own.start, "right")) > 0)
        edges = np.flatnonzero(np.concatenate([[True], is_apart | _begins_anew(own)[1:], [True]]))
        for cluster in np.flatnonzero(np.add.reduceat(own.worth, edges[:-1]) >= _LEAST_WORTH):
            members = own.at(np.arange(edges[cluster], edges[cluster + 1]))
            if any(chain.worth.sum() >= _LEAST_WORTH for chain in _chains(members).values()):
                yield members


def _begins_anew(matches: Matches) -> Mask:
    """Where a strong match lies far earlier in the gene than the one before it, as in the next of two tandem copies."""
    strong = np.flatnonzero(matches.worth >= _LEAST_WORTH)
    progress = (matches.column / _n_columns(matches))[strong]
    return np.isin(np.arange(len(matches.start)), strong[1:][np.diff(progress) < -0.5])


def _chains(matches: Matches) -> dict[Profile, Matches]:
    tracks = np.unique(matches.profile).tolist()
    return {PROFILES[track % len(PROFILES)]: best_chain(matches.at(matches.profile == track)) for track in tracks}


def _locus(window: Window, matches: Matches, contig_start: int) -> Locus:
    start, end = (edge - contig_start - window.start for edge in (matches.start, matches.end))
    column = matches.column
    if window.is_reverse:
        start, end = len(window.letters) - end, len(window.letters) - start
        column = _n_columns(matches) - column - (end - start)
    turned = matches._replace(start=start, end=end, column=column)
    return Locus(window, turned, _chains(turned))
