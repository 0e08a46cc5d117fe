"""From groups of related proteins to numbered families, their queries and the core."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regnum.kernels.arrays import Floats, Ints, Mask, offsets_of

QUERY_RULES = ("median", "longest", "shortest")
_LONGEST_MEMBER_ABOVE = 100  # residues
_SOFT_CORE = 0.95
_LEAST_CORE = 0.05  # of a genome's families. A bacterium and an archaeon share about 0.02


@dataclass(frozen=True, eq=False)
class Membership:
    """Each vector has a value for every gene of a clade."""

    families: Ints  # the commonest first; -1 for a gene whose family is too short
    genomes: Ints
    lengths: Ints
    n_genomes: int

    @classmethod
    def of(cls, components: Ints, genomes: Ints, lengths: Ints, n_genomes: int) -> Membership:
        """`components` has, for each gene, the first gene of its group."""
        is_long = np.zeros(len(components), np.bool_)
        is_long[components[lengths > _LONGEST_MEMBER_ABOVE]] = True
        spread = np.bincount(np.unique(components * n_genomes + genomes) // n_genomes, minlength=len(components))
        kept = np.flatnonzero(is_long)
        numbers = np.full(len(components), -1)
        numbers[kept[np.argsort(-spread[kept], kind="stable")]] = np.arange(len(kept))
        return cls(numbers[components], genomes, lengths, n_genomes)

    @cached_property
    def n_genes(self) -> Ints:
        """Of each family, as are the vectors that follow."""
        return np.bincount(self.families + 1)[1:]

    @cached_property
    def spread(self) -> Ints:
        """The number of genomes with a member."""
        return np.bincount(self._cells[0], minlength=len(self.n_genes))

    @cached_property
    def is_core(self) -> Mask:
        """One copy in every genome; among 20 or more, in 95% of them."""
        families, _, copies = self._cells
        n_single = np.bincount(families[copies == 1], minlength=len(self.n_genes))
        return n_single >= math.ceil(_SOFT_CORE * self.n_genomes)

    def queries(self, rule: str) -> Ints:
        """The gene that stands for each family. Of two middle ones the median is the shorter."""
        last = self.n_genes - 1
        places = {"median": last // 2, "longest": last, "shortest": 0 * last}[rule]
        rows: Ints = offsets_of(self.n_genes)[:-1] + places
        return self._by_length[rows]

    def shares_of(self, is_counted: Mask) -> Floats:
        """For each genome, the share of these families that it has; 1 if there are none."""
        families, genomes, _ = self._cells
        n_lacking: Ints = is_counted.sum() - np.bincount(genomes[is_counted[families]], minlength=self.n_genomes)
        return 1 - n_lacking / max(int(is_counted.sum()), 1)

    @property
    def has_core(self) -> bool:
        n_families = np.median(np.bincount(self._cells[1], minlength=self.n_genomes))
        is_large = self.is_core.sum() >= max(_LEAST_CORE * n_families, 1)
        return bool(is_large and self.shares_of(self.is_core).min() >= _LEAST_CORE)

    @cached_property
    def _by_length(self) -> Ints:
        order = np.lexsort((self.lengths, self.families))
        return order[np.count_nonzero(self.families < 0) :]

    @cached_property
    def _cells(self) -> tuple[Ints, Ints, Ints]:
        """Each family and genome that has members of it, and how many."""
        cells, copies = np.unique(
            (self.families * self.n_genomes + self.genomes)[self.families >= 0], return_counts=True
        )
        return cells // self.n_genomes, cells % self.n_genomes, copies
