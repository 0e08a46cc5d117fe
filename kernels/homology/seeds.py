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
_SAMPLED_GENOMES = 8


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
    """About the share of residues that differ between two genomes, without aligning them.

    It is the mean of ``1 - s ** (1 / 8)`` over the pairs of up to eight genomes, where s is the share of the smaller
    genome's words of eight residues that the other has too. The proteins' `hashes` pick the genomes.
    """
    numbers, genomes = np.unique(genomes, return_inverse=True)
    sums = np.zeros(len(numbers), np.int64)
    np.add.at(sums, genomes, hashes)
    sampled = np.argsort(sums)[:_SAMPLED_GENOMES]
    sketches = [np.unique(_sampled_words(Sequences.of(proteins[genomes == each]).residues)) for each in sampled]
    shares = [
        len(np.intersect1d(one, other, assume_unique=True)) / min(len(one), len(other))
        for one, other in itertools.combinations(filter(len, sketches), 2)
    ]
    return float(1 - np.mean(np.array(shares) ** (1 / _WORD))) if shares else 0.0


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
