"""Proteomes as strings of domains, inherited along lineages, with known bigrams planted in each clade.

A protein is a Markov chain of words. A descendant keeps most of its ancestor's proteins and draws the rest anew, so
relatives share rare bigrams while every genome keeps the statistics of the chain. The constants were set to give the
word types, bigram types and entropies of real bacteria.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regnum.kernels.arrays import Floats, Ints, Ints2, offsets_of

N_FAMILIES, N_CLANS = 16_000, 600
PLANTED_PER_CLADE = 2
NO_DOMAIN = -1

_FAMILIES_IN_CLANS = 6_000
_MOST_DOMAINS = 12  # of a protein
_ZIPF, _ZIPF_OFFSET = 1.15, 3.0
_GOES_ON = 0.295  # the mean chance that another domain follows
_REPEATS, _PARTNERS = 0.25, 0.5  # of the domains that follow: the same word, or its usual partner; the rest are any
_NEW_PARTNERS = 0.2  # of the words, in each domain of life
_TURNOVER_PER_RANK, _TURNOVER_PER_SPLIT, _TURNOVER_AT_TIP = 0.3, 0.06, 0.2  # the share of proteins drawn anew
_DOMAINS_PER_PLANTED_COPY = 400
_PLANTED_FIRST_WORDS = 6  # the commonest, whose counts vary least

Lineage = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Words are numbered clans first, then the families without one. A word's families are numbered in a row."""

    word_of: Ints  # by family
    lengths: Ints  # by family, in residues

    @classmethod
    def drawn(cls, random: np.random.Generator) -> Vocabulary:
        weights = 1 / np.arange(2, N_CLANS + 2) ** 0.8
        sizes = 2 + random.multinomial(_FAMILIES_IN_CLANS - 2 * N_CLANS, weights / weights.sum())
        alone = N_CLANS + np.arange(N_FAMILIES - _FAMILIES_IN_CLANS)
        lengths = random.lognormal(np.log(130), 0.5, N_FAMILIES).clip(30, 600).astype(np.int64)
        return cls(np.concatenate([np.repeat(np.arange(N_CLANS), sizes), alone]), lengths)

    @cached_property
    def _offsets(self) -> Ints:
        return offsets_of(np.bincount(self.word_of))

    @property
    def n_words(self) -> int:
        return len(self._offsets) - 1

    def families_of(self, words: Ints, random: np.random.Generator) -> Ints:
        """One of each word's families, its first ones more often."""
        first, sizes = self._offsets[words], self._offsets[words + 1] - self._offsets[words]
        return first + (sizes * random.random(len(words)) ** 2).astype(np.int64)


@dataclass(frozen=True, eq=False)
class WordChain:
    """The Markov chain whose sentences are proteins."""

    vocabulary: Vocabulary
    cumulative: Floats  # by word
    goes_on: Floats
    partners: Ints

    def words(self, count: int, random: np.random.Generator) -> Ints:
        return np.asarray(np.searchsorted(self.cumulative, random.random(count) * self.cumulative[-1]))

    def dialect(self, lengthening: float, random: np.random.Generator) -> WordChain:
        n_words = len(self.partners)
        weights = np.diff(self.cumulative, prepend=0) * random.lognormal(0, 0.4, n_words)
        partners = np.where(random.random(n_words) < _NEW_PARTNERS, self.words(n_words, random), self.partners)
        goes_on = 1 - (1 - self.goes_on) / lengthening
        return replace(self, cumulative=np.cumsum(weights), goes_on=goes_on, partners=partners)

    def proteins(self, count: int, random: np.random.Generator) -> Ints2:
        proteins = np.full((count, _MOST_DOMAINS), NO_DOMAIN)
        growing, words = np.arange(count), self.words(count, random)
        for place in range(_MOST_DOMAINS):
            proteins[growing, place] = self.vocabulary.families_of(words, random)
            goes_on = random.random(len(words)) < self.goes_on[words]
            growing, words = growing[goes_on], words[goes_on]
            if not len(words):
                break
            way = random.random(len(words))
            other = np.where(way < _REPEATS + _PARTNERS, self.partners[words], self.words(len(words), random))
            words = np.where(way < _REPEATS, words, other)
        return proteins

    def descendant(self, proteins: Ints2, turnover: float, random: np.random.Generator) -> Ints2:
        replaced = np.flatnonzero(random.random(len(proteins)) < turnover)
        proteins = proteins.copy()
        proteins[replaced] = self.proteins(len(replaced), random)
        return proteins


def plant_bigrams(
    lineages: Sequence[Lineage], vocabulary: Vocabulary, random: np.random.Generator
) -> dict[str, list[tuple[int, int]]]:
    """Pairs of words for each named clade: a common word, then one that no other protein has."""
    clades = sorted({name for lineage in lineages for name in lineage if name})
    seconds = iter(range(vocabulary.n_words - 1, N_CLANS, -1))
    return {
        clade: [(int(first), next(seconds)) for first in random.choice(_PLANTED_FIRST_WORDS, PLANTED_PER_CLADE, False)]
        for clade in clades
    }


def simulate_proteomes(
    lineages: Sequence[Lineage],
    n_domains: Ints,
    lengthening: dict[str, float],
    vocabulary: Vocabulary,
    planted: dict[str, list[tuple[int, int]]],
    random: np.random.Generator,
) -> Iterator[tuple[int, Ints2]]:
    """Each genome's number and its proteins: a row of families each, filled up with `NO_DOMAIN`.

    Parameters
    ----------
    lineages
        By genome, all of one depth. Neighbours of one lineage are the closest relatives.
    n_domains
        By genome. It gets whole proteins until it has this many.
    lengthening
        By the first name of a lineage: how many times less often a protein ends after a domain.
    """
    universal = random_chain(vocabulary, [second for pairs in planted.values() for _, second in pairs], random)

    def descend(genomes: Ints, depth: int, grammar: WordChain, proteins: Ints2) -> Iterator[tuple[int, Ints2]]:
        proteins = proteins[: n_domains[genomes].max()]
        if depth < len(lineages[0]):
            names = np.array([lineages[genome][depth] for genome in genomes])
            for name in np.unique(names).tolist():
                spoken = grammar if depth else grammar.dialect(lengthening[name], random)
                ancestor = spoken.descendant(proteins, _TURNOVER_PER_RANK * bool(name) * (1 if depth else 2), random)
                yield from descend(genomes[names == name], depth + 1, spoken, ancestor)
        elif len(genomes) > 1:
            for half in np.array_split(genomes, 2):
                yield from descend(half, depth, grammar, grammar.descendant(proteins, _TURNOVER_PER_SPLIT, random))
        else:
            (genome,) = genomes.tolist()
            pairs = [pair for name in lineages[genome] for pair in planted.get(name, ())]
            own = grammar.descendant(proteins, _TURNOVER_AT_TIP, random)
            yield genome, _with_planted(own, int(n_domains[genome]), pairs, vocabulary, random)

    return descend(np.arange(len(lineages)), 0, universal, universal.proteins(int(n_domains.max()), random))


def random_chain(vocabulary: Vocabulary, reserved: list[int], random: np.random.Generator) -> WordChain:
    """Words have Zipf's frequencies, but for the `reserved` ones, which never occur."""
    n_words = vocabulary.n_words
    weights = (np.arange(n_words) + _ZIPF_OFFSET) ** -_ZIPF
    weights[reserved] = 0
    # Most rare words always end a protein or never do. The common ones are clans of many families, and mix the two.
    concentration = 0.5 + 200 * weights / weights.sum()
    goes_on = random.beta(_GOES_ON * concentration, (1 - _GOES_ON) * concentration).clip(0, 0.9)
    grammar = WordChain(vocabulary, np.cumsum(weights), goes_on, np.arange(n_words))
    return replace(grammar, partners=grammar.words(n_words, random))


def _with_planted(
    proteins: Ints2, n_domains: int, pairs: list[tuple[int, int]], vocabulary: Vocabulary, random: np.random.Generator
) -> Ints2:
    copies = max(1, round(n_domains / _DOMAINS_PER_PLANTED_COPY))
    words = np.repeat(np.array(pairs, np.int64).reshape(-1, 2), copies, axis=0)
    added = np.full((len(words), _MOST_DOMAINS), NO_DOMAIN)
    added[:, :2] = vocabulary.families_of(words.ravel(), random).reshape(-1, 2)
    n_kept = np.searchsorted(np.cumsum((proteins != NO_DOMAIN).sum(axis=1)), n_domains - words.size) + 1
    return np.vstack([proteins[:n_kept], added])
