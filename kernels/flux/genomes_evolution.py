"""Evolve coding sequences along a random tree, under purifying selection."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Bytes, Floats, Floats2, Ints, Mask, offsets_of
from regnum.kernels.codon.genetic_code import CODON_BASES, CODON_INDEX, DEFAULT_CODE, genetic_code
from regnum.kernels.homology.scoring import RESIDUES, blosum62
from regnum.kernels.phylo.tree import Tree

FEWEST_CODONS = 102  # over 100 residues, and the stop

_CODE = genetic_code(DEFAULT_CODE)
_RESIDUE = np.array([RESIDUES.index(letter) for letter in _CODE.amino_acids])
# Roughly as in bacteria, in the order of RESIDUES.
_PER_MILLE = np.array([90, 55, 40, 55, 11, 39, 62, 73, 21, 64, 52, 102, 24, 40, 42, 60, 53, 13, 31, 73, 0, 0])
_NEIGHBOURS = np.array([np.flatnonzero((bases != CODON_BASES).sum(axis=1) == 1) for bases in CODON_BASES])  # (64, 9)
_OMEGAS = np.array([0.05, 0.1, 0.2, 0.4])  # the chance of a neutral-scoring replacement, by class of gene
_KAPPA = 3.0
_INDELS_PER_SUBSTITUTION = 0.005
_LONGEST_INDEL = 3  # codons


@dataclass(frozen=True, eq=False)
class Genes:
    """Gene ``g`` is ``codons[offsets[g]:offsets[g + 1]]``, from its start to its stop, as places in CODONS."""

    codons: Bytes
    offsets: Ints

    @classmethod
    def of(cls, sequences: Sequence[str]) -> Genes:
        """From DNA. Each sequence must be a whole gene of over 100 residues in the bacterial code."""
        genes = []
        for number, sequence in enumerate(map(str.upper, sequences), start=1):
            gene = np.array([CODON_INDEX.get(sequence[at : at + 3], -1) for at in range(0, len(sequence), 3)])
            is_legible = len(gene) >= FEWEST_CODONS and gene.min() >= 0
            if not (is_legible and _CODE.is_sense[gene[:-1]].all() and _CODE.is_stop[gene[-1]]):
                raise ValueError(f"gene {number} is not over 100 sense codons of A, C, G and T, and then a stop")
            genes.append(gene)
        return cls(np.concatenate(genes).astype(np.uint8), offsets_of(np.array([len(gene) for gene in genes])))

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def take(self, genes: Ints) -> Genes:
        codons = np.concatenate([self.codons[self.offsets[gene] : self.offsets[gene + 1]] for gene in genes])
        return Genes(codons, offsets_of(self.lengths[genes]))


def random_tree(tip_labels: Sequence[str], divergence: float, random: np.random.Generator) -> Tree:
    """Rooted and binary, with `divergence` as the mean distance between two tips, and no branch near zero."""
    n_tips = len(tip_labels)
    if n_tips < 2 or not 0 < divergence < np.inf:
        raise ValueError("a random tree needs two tips or more, and a positive divergence")
    parents, tips = [0], [0]
    while len(tips) < n_tips:
        parents += [tips.pop(random.integers(len(tips)))] * 2
        tips += [len(parents) - 2, len(parents) - 1]
    labels = dict(zip(random.permutation(tips).tolist(), tip_labels, strict=True))
    tree = Tree.in_preorder(
        np.array(parents),
        0.2 + random.exponential(size=len(parents)),
        [labels.get(node, "") for node in range(len(parents))],
        np.full(len(parents), np.nan),
    )
    n_below = np.array(tree.sum_below([1] * n_tips))
    mean_distance = np.nansum(tree.lengths * n_below * (n_tips - n_below)) / (n_tips * (n_tips - 1) / 2)
    return Tree(tree.parents, tree.lengths * divergence / mean_distance, tree.labels, tree.supports)


def random_genes(n_genes: int, random: np.random.Generator) -> Genes:
    """Unrelated genes, with the lengths and residues of a bacterium's and one mild codon bias."""
    preference = random.lognormal(0, 0.4, 64)
    usage = _PER_MILLE[_RESIDUE] * preference / np.bincount(_RESIDUE, preference)[_RESIDUE]
    offsets = offsets_of(FEWEST_CODONS + 8 + random.gamma(1.5, 150, n_genes).astype(np.int64))
    codons = random.choice(64, offsets[-1], p=usage / usage.sum()).astype(np.uint8)
    codons[offsets[:-1]] = CODON_INDEX["ATG"]
    codons[offsets[1:] - 1] = random.choice(np.flatnonzero(_CODE.is_stop), n_genes)
    return Genes(codons, offsets)


class Evolution:
    """A reversible codon model that keeps the ancestors' codon usage. Starts and stops never change.

    Genes differ in rate and in the strength of selection. A unit of length is one substitution per nucleotide on
    average over the genes of `is_yardstick`. No substitution makes or unmakes a codon in `held`.
    """

    def __init__(
        self, ancestors: Genes, is_yardstick: Mask, random: np.random.Generator, held: Sequence[int] = ()
    ) -> None:
        n_genes = len(ancestors.lengths)
        counts = (np.bincount(ancestors.codons, minlength=64) + 1) * _CODE.is_sense
        self._rng, self._usage = random, counts / counts.sum()
        rates = np.array([_substitution_rates(self._usage, omega, held) for omega in _OMEGAS])
        # Changes are proposed at one rate for all codons. A draw beyond a codon's last border changes nothing.
        self._borders = rates.cumsum(axis=2) / rates.sum(axis=2).max()
        self._classes = random.integers(len(_OMEGAS), size=n_genes)
        speeds = random.gamma(10, size=n_genes)
        accepted = (self._borders[:, :, -1] @ self._usage)[self._classes]
        sizes = ancestors.lengths[is_yardstick]
        self._proposals = speeds * 3 * sizes.sum() / ((speeds * accepted)[is_yardstick] @ (sizes - 2))

    def to_tips(self, root: Genes, tree: Tree) -> Iterator[tuple[int, Genes]]:
        """Each tip's node and genes. Depth first, so only the ancestors of one tip are held."""
        if not np.all(tree.lengths[1:] >= 0):
            raise ValueError("every branch needs a length that is not negative")
        waiting = [(0, root)]
        while waiting:
            node, genes = waiting.pop()
            if node:
                genes = self.along(genes, tree.lengths[node])
            if not tree.children[node]:
                yield node, genes
            waiting += [(child, genes) for child in reversed(tree.children[node])]

    def along(self, genes: Genes, length: float | Floats) -> Genes:
        """The genes at the end of a branch, which may have a length for each."""
        return self._with_indels(self._with_substitutions(genes, length), length)

    def _with_substitutions(self, genes: Genes, length: float | Floats) -> Genes:
        codons, n_inner = genes.codons.copy(), genes.lengths - 2
        gene = np.repeat(np.arange(len(n_inner)), self._rng.poisson(self._proposals * n_inner * length))
        sites = np.sort(genes.offsets[gene] + 1 + self._rng.integers(n_inner[gene]))  # stays in step with `gene`
        while len(sites):
            is_next = np.diff(sites, prepend=-1) > 0  # a site that is hit again waits for the next round
            now = sites[is_next]
            borders = self._borders[self._classes[gene[is_next]], codons[now]]
            choice = (borders <= self._rng.random((len(now), 1))).sum(axis=1)
            is_change = choice < _NEIGHBOURS.shape[1]
            codons[now[is_change]] = _NEIGHBOURS[codons[now[is_change]], choice[is_change]]
            sites, gene = sites[~is_next], gene[~is_next]
        return Genes(codons, genes.offsets)

    def _with_indels(self, genes: Genes, length: float | Floats) -> Genes:
        lengths, random = genes.lengths, self._rng
        hit = np.flatnonzero(random.poisson(_INDELS_PER_SUBSTITUTION * 3 * lengths * length))
        changes = random.integers(1, _LONGEST_INDEL + 1, len(hit)) * random.choice([-1, 1], len(hit))
        changes[lengths[hit] + changes < FEWEST_CODONS] = 0
        sites = genes.offsets[hit] + random.integers(1, lengths[hit] - _LONGEST_INDEL)
        pieces, done = [], 0
        inserts = random.choice(64, (len(hit), _LONGEST_INDEL), p=self._usage).astype(np.uint8)
        for site, change, insert in zip(sites.tolist(), changes.tolist(), inserts, strict=True):
            pieces += [genes.codons[done:site], insert[: max(change, 0)]]
            done = site + max(-change, 0)
        lengths[hit] += changes
        return Genes(np.concatenate([*pieces, genes.codons[done:]]), offsets_of(lengths))


def _substitution_rates(usage: Floats, omega: float, held: Sequence[int]) -> Floats2:
    """From each codon to its nine neighbours. Replacements are rarer than silent changes, and radical ones rarest."""
    old, new = _RESIDUE[:, None], _RESIDUE[_NEIGHBOURS]
    is_transition = ((CODON_BASES[:, None] ^ CODON_BASES[_NEIGHBOURS]) == 1).any(axis=2)  # T and C, or A and G
    selection = np.where(old == new, 1, omega * 2 ** (blosum62()[old, new] / 2.5))
    is_free = ~np.isin(np.arange(64), held)
    selection *= is_free[:, None] & is_free[_NEIGHBOURS]
    towards = 2 * usage[_NEIGHBOURS] / np.maximum(usage[:, None] + usage[_NEIGHBOURS], np.finfo(float).tiny)
    rates: Floats2 = np.where(is_transition, _KAPPA, 1) * selection * towards * _CODE.is_sense[:, None]
    return rates
