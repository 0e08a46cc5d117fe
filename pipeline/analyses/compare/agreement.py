"""Every tree of the genomes against every other, and against the taxonomy."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, product
from typing import Any, ClassVar

import numpy as np

from regnum.kernels.arrays import Floats, Ints
from regnum.kernels.phylo.agreement import Splits, Standing, resolved, standings
from regnum.kernels.phylo.subtrees import Paths
from regnum.kernels.phylo.tree import Tree
from regnum.pipeline.analyses.compare.trees import PlacedTree, made_trees, tables_of, users_tree
from regnum.pipeline.engine.ledger import SAMPLES
from regnum.pipeline.engine.stages import NOT_IN_KEY, Part, PartStage, random_stream
from regnum.pipeline.genomes.groups import Samples
from regnum.pipeline.offers import TreeSource
from regnum.storage.formats.gtdb import RANKS
from regnum.storage.results.schema import Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot

FEWEST_SHARED = 4  # with fewer genomes, a tree has no split
TAXONOMY = "taxonomy"
_MOST_FOR_DISTANCES = 1000

_TREE = Column("tree", Kind.LABEL, "What it was made from")
_CLADE = Column("clade", Kind.LABEL, "Null unless a tree is of one clade")
AGREEMENT = Table(
    "compare_trees",
    "Two trees on the genomes that both have, or a tree and one rank. Branches too short to be evidence are collapsed.",
    (
        _TREE,
        Column("other", Kind.LABEL, f"Another tree, or {TAXONOMY}"),
        Column("rank", Kind.LABEL, "Of the taxonomy"),
        _CLADE,
        Column("n_genomes", Kind.COUNT, "In both trees, or in the tree and classified at that rank"),
        Column("n_splits", Kind.COUNT, "Of the tree, with two or more genomes on each side"),
        Column("n_other_splits", Kind.COUNT, "Of the other; for a rank, its taxa in compare_taxa"),
        Column("n_shared", Kind.COUNT, "Splits that both have; for a rank, its monophyletic taxa"),
        Column("agreement", Kind.FLOAT, "n_shared over the splits of the tree that has fewer, or over the taxa"),
        Column("n_by_chance", Kind.FLOAT, "The mean of n_shared if the genomes were shuffled over the tips"),
        Column("p", Kind.FLOAT, "Of sharing so many, from 999 such shuffles; fewer above 1,000 genomes, down to 99"),
        Column(
            "robinson_foulds", Kind.FLOAT, "The share of both trees' splits that only one has; null if one has none"
        ),
        Column(
            "patristic_r",
            Kind.FLOAT,
            f"The correlation of the distances along the two trees, among at most {_MOST_FOR_DISTANCES:,} genomes",
        ),
    ),
)
TAXA = Table(
    "compare_taxa",
    "A taxon in a tree that has two or more of its genomes, and two or more of other taxa of its rank.",
    (
        _TREE,
        _CLADE,
        Column("rank", Kind.LABEL, "Of the taxon"),
        Column("taxon", Kind.TEXT, "Its name"),
        Column("n_genomes", Kind.COUNT, "Its tips"),
        Column(
            "standing",
            Kind.LABEL,
            "monophyletic if a branch parts it from the rest; broken if a branch contradicts that; else unresolved",
        ),
    ),
)

Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Compared:
    """A tree, as it is on some of its genomes."""

    placed: PlacedTree

    @cached_property
    def _paths(self) -> Paths:
        return Paths(self.placed.made.tree)

    def shared_with(self, other: Compared) -> Ints:
        smaller, larger = sorted((self.placed, other.placed), key=lambda each: len(each.genomes))
        return larger.genomes[larger.places_of(smaller.genomes)]

    def among(self, genomes: Ints) -> Tree:
        return self._paths.subtree(self._tips_of(genomes))

    def resolved_among(self, genomes: Ints) -> Tree:
        return resolved(self.among(genomes), self.placed.made.shortest)

    def distances(self, genomes: Ints) -> Floats:
        return self._paths.distances(self._tips_of(genomes))[np.triu_indices(len(genomes), 1)]

    def _tips_of(self, genomes: Ints) -> Ints:
        return self.placed.tips[self.placed.places_of(genomes)]


def compared_trees(inputs: Snapshot, ids: Sequence[str], sources: Sequence[TreeSource]) -> list[Compared]:
    """Those of all genomes come first."""
    found = sorted((*users_tree(inputs, ids), *made_trees(inputs, ids, sources)), key=lambda each: each.made.clade)
    return [Compared(each) for each in found if len(each.genomes) >= FEWEST_SHARED]


@dataclass(frozen=True)
class CompareTrees(PartStage):
    trees: Sequence[TreeSource] = field(metadata=NOT_IN_KEY)

    name: ClassVar = "compare_trees"
    version: ClassVar = 3
    inputs: ClassVar = (SAMPLES,)
    outputs: ClassVar = (AGREEMENT, TAXA)

    @property
    def optional_inputs(self) -> Sequence[Table]:
        return tables_of(self.trees)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        has_trees = any(inputs.has(table.name) for table in self.optional_inputs)
        return [Part()] if has_trees and inputs.n_rows(SAMPLES.name) >= FEWEST_SHARED else []

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        samples = Samples(inputs)
        trees = compared_trees(inputs, samples.ids, self.trees)
        yield AGREEMENT.records([record for one, other in _pairs(trees) if (record := _against_tree(one, other))])
        taxa = {rank: np.array(samples.taxa(rank), object) for rank in RANKS}
        for tree, rank in product(trees, RANKS):
            yield from _against_rank(tree, rank, taxa[rank])


def _pairs(trees: Sequence[Compared]) -> Iterator[tuple[Compared, Compared]]:
    """The trees of two clades are not set against each other."""
    by_clade = defaultdict(list)
    for tree in trees:
        by_clade[tree.placed.made.clade].append(tree)
    wide = by_clade.pop("", [])
    yield from combinations(wide, 2)
    for _, own in sorted(by_clade.items()):
        yield from product(wide, own)
        yield from combinations(own, 2)


def _overlap(splits: Splits, others: Splits, n_possible: int) -> Record:
    """Every row has the same shuffles, so that none depends on which other trees there are."""
    found = others.found_in(splits, random_stream(0, AGREEMENT.name))
    sizes = {"n_genomes": len(splits.order), "n_splits": len(splits), "n_other_splits": len(others)}
    return sizes | found._asdict() | ({"agreement": found.n_shared / n_possible} if n_possible else {"p": None})


def _against_tree(one: Compared, other: Compared) -> Record | None:
    if len(genomes := one.shared_with(other)) < FEWEST_SHARED:
        return None
    first, second = (Splits.of_tree(each.resolved_among(genomes)) for each in (one, other))
    record = _overlap(first, second, min(len(first), len(second)))
    if len(first) and len(second):
        record["robinson_foulds"] = 1 - 2 * record["n_shared"] / (len(first) + len(second))
    sample = np.sort(random_stream(0, AGREEMENT.name).permutation(genomes)[:_MOST_FOR_DISTANCES])
    distances = [each.distances(sample) for each in (one, other)]
    if all(np.ptp(own) > each.placed.made.shortest for own, each in zip(distances, (one, other), strict=True)):
        record["patristic_r"] = np.corrcoef(distances[0], distances[1])[0, 1]
    return record | {"tree": one.placed.made.name, "other": other.placed.made.name, "clade": other.placed.made.clade}


def _against_rank(tree: Compared, rank: str, taxon_of: np.ndarray[Any, Any]) -> Iterator[Rows]:
    """Genomes without a name at this rank are left out, since they may belong to any taxon."""
    genomes = tree.placed.genomes[taxon_of[tree.placed.genomes] != ""]
    names, taxa, sizes = np.unique(taxon_of[genomes], return_inverse=True, return_counts=True)
    if not len(wanted := Splits.of_taxa(taxa)):
        return
    own, which = tree.resolved_among(genomes), {"tree": tree.placed.made.name, "clade": tree.placed.made.clade}
    yield AGREEMENT.records(
        [which | {"other": TAXONOMY, "rank": rank} | _overlap(Splits.of_tree(own), wanted, len(wanted))]
    )
    tested = taxa[wanted.order[wanted.starts]]
    found = [Standing(each).name.lower() for each in standings(own, taxa)[tested]]
    yield TAXA.rows(**which, rank=rank, taxon=names[tested].tolist(), n_genomes=sizes[tested], standing=found)
