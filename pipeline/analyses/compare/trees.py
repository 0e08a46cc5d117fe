"""The trees that the user has supplied and that the analyses have made, with their tips matched to the genomes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regnum.kernels.arrays import Ints
from regnum.pipeline import registry
from regnum.pipeline.genomes.trees import SUPPLIED_TREE, stored_tree
from regnum.pipeline.offers import MadeTree, TreeSource
from regnum.storage.results.log import State
from regnum.storage.results.schema import Table
from regnum.storage.results.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class PlacedTree:
    made: MadeTree
    genomes: Ints  # their rows among the samples, ascending
    tips: Ints  # their nodes

    def places_of(self, genomes: Ints) -> Ints:
        """Where those of them that it holds stand in `genomes` and `tips`."""
        places = np.searchsorted(self.genomes, genomes).clip(max=len(self.genomes) - 1)
        return np.asarray(places[self.genomes[places] == genomes])


def tree_sources(state: State) -> list[TreeSource]:
    return [offer.trees for offer in registry.offers(state) if offer.trees]


def tables_of(sources: Sequence[TreeSource]) -> list[Table]:
    return [SUPPLIED_TREE, *(table for source in sources for table in source.tables)]


def users_tree(inputs: Snapshot, ids: Sequence[str]) -> list[PlacedTree]:
    """The one of --tree, if there is one."""
    if not (given := stored_tree(inputs, ids)) or not len(genomes := np.flatnonzero(given.tips >= 0)):
        return []
    labels = list(given.tree.labels)
    for genome in genomes.tolist():
        labels[given.tips[genome]] = ids[genome]
    tree = replace(given.tree, labels=tuple(labels))
    made = MadeTree("supplied", tree, given.root, alike_within=0, is_supplied=True)
    return [PlacedTree(made, genomes, given.tips[genomes])]


def made_trees(inputs: Snapshot, ids: Sequence[str], sources: Sequence[TreeSource]) -> Iterator[PlacedTree]:
    row_of = {genome: row for row, genome in enumerate(ids)}
    for made in (each for source in sources for each in source.read(inputs)):
        rows = np.array([row_of.get(label, -1) for label in made.tree.tip_labels])
        if len(order := np.argsort(rows)[np.count_nonzero(rows < 0) :]):
            yield PlacedTree(made, rows[order], made.tree.tips[order])
