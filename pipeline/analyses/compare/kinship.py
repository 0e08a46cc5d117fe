"""Which tree stands for kinship in a PGLS fit, and which of its tips are the observations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from regnum.kernels.arrays import Ints, Mask, Vector
from regnum.kernels.phylo.subtrees import close_groups
from regnum.kernels.phylo.tree import Tree
from regnum.pipeline.analyses.compare.trees import PlacedTree, made_trees, users_tree
from regnum.pipeline.genomes.groups import ALL
from regnum.pipeline.offers import TreeSource
from regnum.storage.results.snapshot import Snapshot


def distinct_groups(groups: Mapping[str, Ints], is_usable: Mask) -> Iterator[tuple[str, Ints]]:
    """A group that holds every usable genome would only repeat the test of all."""
    for group, genomes in groups.items():
        if group == ALL or 0 < np.count_nonzero(is_usable[genomes]) < np.count_nonzero(is_usable):
            yield group, genomes


@dataclass(frozen=True, eq=False)
class Observations:
    """Genomes on a tree. Those that it cannot tell apart make one observation, at the tip of the first."""

    tree: Tree
    genomes: Ints
    numbers: Ints  # of each genome's observation
    nodes: Ints  # of each observation
    facts: dict[str, Any]  # columns of compare_pgls

    def means(self, values: Vector) -> Vector:
        """From a value or a row for every stored genome. Equal values keep their last digit, and so stay equal."""
        own = values[self.genomes]
        first = own[np.unique(self.numbers, return_index=True)[1]]
        np.add.at(sums := np.zeros_like(first), self.numbers, own - first[self.numbers])
        return np.asarray(first + (sums.T / np.bincount(self.numbers)).T)


@dataclass(frozen=True, eq=False)
class _KinshipTree:
    placed: PlacedTree
    kin: Ints  # for each of its genomes, a number that those share which it cannot tell apart

    @classmethod
    def of(cls, placed: PlacedTree) -> Self:
        made, kin = placed.made, placed.genomes
        if made.alike_within:
            kin = close_groups(made.tree, made.alike_within)[placed.tips]
        return cls(placed, kin)

    def observe(self, genomes: Ints) -> Observations:
        placed, made = self.placed, self.placed.made
        places = placed.places_of(genomes)
        _, firsts, numbers = np.unique(self.kin[places], return_index=True, return_inverse=True)
        facts = {
            "tree": f"{made.name} tree" + f" of {made.clade}" * bool(made.clade),
            "root": made.root,
            "n_genomes": len(places),
            "n_tips": len(firsts),
            "n_not_in_tree": len(genomes) - len(places),
        }
        return Observations(made.tree, placed.genomes[places], numbers, placed.tips[places[firsts]], facts)


class Kinship:
    """The user's tree serves every fit. Without one, a tree of all genomes does, or a clade's where that is finer."""

    def __init__(self, inputs: Snapshot, ids: Sequence[str], sources: Sequence[TreeSource]) -> None:
        self._inputs, self._ids, self._sources = inputs, ids, sources

    @cached_property
    def trees(self) -> list[_KinshipTree]:
        """The supplied ones first, and then the smallest, since those were made for just their genomes."""
        found = users_tree(self._inputs, self._ids) or made_trees(self._inputs, self._ids, self._sources)
        usable = [each for each in found if each.made.alike_within is not None]
        usable.sort(key=lambda each: (not each.made.is_supplied, len(each.genomes), each.made.clade))
        return list(map(_KinshipTree.of, usable))

    def observations(self, groups: Mapping[str, Ints], is_usable: Mask) -> Iterator[tuple[str, Observations]]:
        """For each group; and for each clade whose genomes only its own tree tells apart. No set is fitted twice."""
        wanted = [(group, genomes, False) for group, genomes in distinct_groups(groups, is_usable)]
        clades = (each.placed for each in self.trees if each.placed.made.clade)
        wanted += [(f"clade {each.made.clade}", each.genomes, True) for each in clades]
        seen = set()
        for group, genomes, needs_own_tree in wanted:
            usable = genomes[is_usable[genomes]]
            if len(usable) and (tree := self._tree_for(usable)) and (tree.placed.made.clade or not needs_own_tree):
                found = tree.observe(usable)
                if len(found.genomes) and (key := (tree, found.genomes.tobytes())) not in seen:
                    seen.add(key)
                    yield group, found

    def _tree_for(self, genomes: Ints) -> _KinshipTree | None:
        def n_held(tree: _KinshipTree) -> int:
            return len(tree.placed.places_of(genomes))

        wide = max(self._trees_by_genome.get(None, ()), key=n_held, default=None)
        own = next((each for each in self._trees_by_genome.get(genomes[0], ()) if n_held(each) == len(genomes)), None)
        if own and (own.placed.made.is_supplied or not wide or len(wide.observe(genomes).nodes) < len(genomes)):
            return own
        return wide

    @cached_property
    def _trees_by_genome(self) -> dict[int | None, list[_KinshipTree]]:
        """Those of its clades. The trees of all genomes are under None."""
        found: dict[int | None, list[_KinshipTree]] = {}
        for tree in self.trees:
            for genome in tree.placed.genomes.tolist() if tree.placed.made.clade else [None]:
                found.setdefault(genome, []).append(tree)
        return found
