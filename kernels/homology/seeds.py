"""The words from which alignments grow, and which of them suit how divergent a clade is."""

import itertools
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Bytes, Ints
from regnum.kernels.homology.scoring import UNKNOWN
from regnum.kernels.homology.sequences import SCRAMBLE, Sequences
from regnum.kernels.homology.thresholds import SEEDS
from regnum.kernels.jit import kernel
from regnum.kernels.text.spans import Spans

_WORD = 8  # residues, of the words that measure divergence
_SAMPLED_GENOMES = 5


class Filters(NamedTuple):
    """What two places need for an alignment to be tried.

    Attributes
    ----------
    shape
        The residues, counted from these places, that must be the same.
    identities
        How many of the 64 residues around them must be.
    gapless_score
        What they must score once extended without gaps.
    """

    shape: Ints
    identities: int
    gapless_score: int


class Seeds(NamedTuple):
    """Proteins need shorter words than DNA does: paralogs are distant in any clade, and they are compared only once."""

    for_proteins: Filters
    for_dna: Filters
    divergence: float  # the most for which these are chosen


_THREE, _FOUR, _FIVE = np.array([0, 1, 3]), np.array([0, 1, 3, 4]), np.array([0, 1, 3, 4, 5])
_FAST = Seeds(Filters(_FOUR, 14, 42), Filters(_FIVE, 14, 42), 0.08)
_MEDIUM = Seeds(Filters(_FOUR, 12, 38), Filters(_FOUR, 14, 42), 0.15)
_SENSITIVE = Seeds(Filters(_THREE, 13, 40), Filters(_THREE, 14, 42), 1.0)
_SETTINGS = dict(zip(SEEDS, (_FAST, _MEDIUM, _SENSITIVE), strict=True))


def seeds_named(name: str) -> Seeds:
    if name not in _SETTINGS:
        raise ValueError(f"no seeds are called {name!r}; there are {', '.join(SEEDS)}")
    return _SETTINGS[name]


def choose_seeds(name: str, divergence: float) -> str:
    """`name`, or for "auto" the fastest seeds that suit the divergence."""
    return next(each for each in SEEDS if divergence <= _SETTINGS[each].divergence) if name == "auto" else name


def measure_divergence(proteins: Spans, genomes: Ints, hashes: Ints) -> float:
    """About the share of residues in which the most distant genome differs from the others, without aligning them.

    Two genomes differ by ``1 - s ** (1 / 8)``, where s is the share of the smaller one's words of eight residues that
    the other has too. Each is set against up to five, which the proteins' `hashes` pick. A mean over all genomes
    would hide an outgroup.
    """
    order = np.argsort(genomes, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(genomes[order])) + 1)
    members.sort(key=lambda rows: hashes[rows].sum())
    sketches = (np.unique(_sampled_words(Sequences.of(proteins[rows]).residues)) for rows in members)
    filled = filter(len, sketches)
    sampled, most = list(itertools.islice(filled, _SAMPLED_GENOMES)), 0.0
    for one in itertools.chain(sampled, filled) if len(sampled) > 1 else ():
        shares = [
            len(np.intersect1d(one, other, assume_unique=True)) / min(len(one), len(other))
            for other in sampled
            if other is not one
        ]
        most = max(most, float(1 - np.median(np.array(shares) ** (1 / _WORD))))
    return most


@kernel
def _sampled_words(residues: Bytes) -> Ints:
    """One word in 64, the same ones in every genome."""
    words = np.empty(len(residues), np.int64)
    word = run = n_words = 0
    for residue in residues:
        word = (word << 5 | residue) & ((1 << 5 * _WORD) - 1)
        run = run + 1 if residue < UNKNOWN else 0
        words[n_words] = word
        n_words += int((run >= _WORD) & (np.uint64(word) * SCRAMBLE < np.uint64(1 << 58)))
    return words[:n_words]
