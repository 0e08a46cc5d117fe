"""The tree that a clade's models are fitted on: of its core genes, of its gene content, or the user's."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from regnum.kernels.flux.content_tree import content_tree
from regnum.kernels.flux.core_tree import core_tree
from regnum.kernels.flux.states import StateTable
from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.splits import robinson_foulds
from regnum.kernels.phylo.subtrees import with_tips_of_at_least
from regnum.kernels.phylo.tree import Tree
from regnum.pipeline.analyses.flux.matrix import (
    CATALOGUE,
    CLADE,
    MATRIX,
    main_coding,
    stored_genomes,
    stored_states,
)
from regnum.pipeline.analyses.flux.options import Observing, Rooting
from regnum.pipeline.analyses.flux.search import BASES, CORE
from regnum.pipeline.engine.notes import NOTES, note
from regnum.pipeline.engine.stages import NOT_IN_KEY, Part, PartStage, Text
from regnum.pipeline.genomes.trees import ROOT, rooted_anyhow, rooted_for
from regnum.storage.errors import InputError
from regnum.storage.formats.newick import format_newick, parse_newick
from regnum.storage.results.schema import Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.wording import counted

CONTENT_TREE_UP_TO = 100  # genomes, unless it is asked for
_SYMBOLS = bytes.maketrans(BASES, bytes(range(len(BASES))))
_CIRCULAR = "Its lengths come from the same gains and losses as the rates, so mu says nothing, and tests are circular"

TREES = Table(
    "flux_trees",
    "The tree of a clade's fits. It is also the file trees/<clade>.nwk.",
    (
        CLADE,
        Column("source", Kind.LABEL, "core, content or supplied. It sets the unit of length, and so that of mu"),
        Column("method", Kind.LABEL, "How it was found, or the file that it came from"),
        Column("n_genomes", Kind.COUNT, "Its tips"),
        Column("n_core_families", Kind.TOTAL, "In the core alignment. This and the next three are for a core tree"),
        Column("n_sites", Kind.TOTAL, "Its columns"),
        Column("log_likelihood", Kind.FLOAT, "Under GTR with four gamma rates"),
        Column("alpha", Kind.FLOAT, "The gamma shape"),
        Column("tree_length", Kind.FLOAT, "The sum of its branches; for a core tree, in substitutions per site"),
        ROOT,
        Column("newick", Kind.TEXT, "With its inner nodes named as in flux_branches"),
    ),
)
CONTENT_TREES = Table(
    "flux_content_trees",
    "A clade's tree from its states alone. It is also the file trees/<clade>.content.nwk.",
    (
        CLADE,
        Column("tree_length", Kind.FLOAT, "In events per family"),
        Column("robinson_foulds", Kind.TOTAL, "Splits that only one of this and the tree of the fits has"),
        Column("most", Kind.COUNT, "What that would be if they shared none"),
        ROOT,
        Column("newick", Kind.TEXT, "Rooted"),
    ),
)


def users_tree(rooting: Rooting, genomes: Collection[str], notes: list[str]) -> tuple[Tree, str]:
    """With exactly these tips, and how it was rooted."""
    source = rooting.tree_file
    tree, root = rooted_for(parse_newick(rooting.tree), source, genomes, rooting.outgroup, notes)
    if missing := sorted(set(genomes) - set(tree.tip_labels)):
        raise InputError(
            source,
            f"lacks {counted(len(missing), 'genome')}, such as {missing[0]!r}, and a fit needs all. Give a tree that "
            "has them, or --tree core for one from the genomes.",
        )
    if not tree.total_length and not rooting.min_branch_length:
        raise InputError(source, "has no length at all, so no rate can be measured on it. Give a tree with lengths.")
    if rooting.is_from_content:
        notes.append(f"{source}: is named like Roary's tree of gene content. {_CIRCULAR}")
    return tree, root


def clade_tree(inputs: Snapshot) -> Tree:
    return parse_newick(inputs.read(TREES.name, ["newick"])["newick"][0].as_py())


def _from_content(table: StateTable, observing: Observing) -> Tree:
    return content_tree(table, main_coding(table), observing.condition)


@dataclass(frozen=True)
class ChooseTree(PartStage):
    rooting: Rooting
    observing: Observing | None  # for a tree from gene content

    name: ClassVar = "flux_tree"
    version: ClassVar = 1
    inputs: ClassVar = (CATALOGUE, MATRIX)
    outputs: ClassVar = (TREES, NOTES)

    @property
    def optional_inputs(self) -> Sequence[Table]:
        return (CORE,)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        n_genomes = inputs.n_rows(MATRIX.name)
        return [Part(seconds=0.1 * n_genomes * (not self.rooting.tree_file))] if n_genomes > 1 else []

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows | Text]:
        notes: list[str] = []
        try:
            tree, facts = self._tree(inputs, notes)
        except InputError as error:
            yield note(TREES, f"{self.unit} has states, but no tree and no rates: {error}")
            return
        tree = _with_named_nodes(replace(tree, lengths=np.maximum(tree.lengths, self.rooting.min_branch_length)))
        newick = format_newick(tree)
        sizes = {"n_genomes": len(tree.tips), "tree_length": tree.total_length}
        yield TREES.records([{"clade": self.unit, **facts, **sizes, "newick": newick}])
        yield Text(f"trees/{self.unit}.nwk", newick.encode())
        yield from (note(TREES, f"{self.unit}: {line}.") for line in notes)

    def _tree(self, inputs: Snapshot, notes: list[str]) -> tuple[Tree, dict[str, Any]]:
        if self.rooting.tree_file:
            tree, root = users_tree(self.rooting, stored_genomes(inputs), notes)
            source = "content" if self.rooting.is_from_content else "supplied"
            return tree, {"source": source, "method": os.path.basename(self.rooting.tree_file), "root": root}
        if self.observing:
            tree = _from_content(stored_states(inputs), self.observing)
            facts: dict[str, Any] = {"source": "content", "method": "gene content"}
            notes.append(f"The tree is from gene content. {_CIRCULAR}")
        else:
            tree, facts = _from_core(inputs)
        tree, root = rooted_anyhow(tree, self.rooting.outgroup, "The tree", notes)
        return tree, facts | {"root": root}


def _from_core(inputs: Snapshot) -> tuple[Tree, dict[str, Any]]:
    genomes = stored_genomes(inputs)
    stored = inputs.by_genome(CORE.name, ["n_families", "bases"], genomes)
    if len(stored) < len(genomes):
        raise InputError("a core tree", "needs every genome's bases. Give --tree FILE, or --tree content.")
    (first,) = stored[genomes[0]].to_pylist()
    symbols = np.empty((len(genomes), len(first["bases"])), np.uint8)
    for genome, row in zip(genomes, symbols, strict=True):
        row[:] = np.frombuffer(stored.pop(genome)["bases"][0].as_buffer().to_pybytes().translate(_SYMBOLS), np.uint8)
    fit = core_tree(Alignment(tuple(genomes), symbols, 4))
    # Genomes with one core can differ in other genes. Half a substitution is less than the core can measure.
    return with_tips_of_at_least(fit.tree, 0.5 / symbols.shape[1]), {
        "source": "core",
        "method": fit.method,
        "n_core_families": first["n_families"],
        "n_sites": symbols.shape[1],
        "log_likelihood": fit.log_likelihood,
        "alpha": fit.model.shape,
    }


def _with_named_nodes(tree: Tree) -> Tree:
    tree = Tree.in_preorder(np.maximum(tree.parents, 0), tree.lengths, tree.labels, np.full(len(tree.parents), np.nan))
    prefix, labels = "node", list(tree.labels)
    while any(label.startswith(prefix) for label in tree.tip_labels):
        prefix = f"_{prefix}"
    for number, node in enumerate(np.unique(tree.parents[1:]).tolist(), start=1):
        labels[node] = f"{prefix}{number}"
    return replace(tree, labels=tuple(labels))


@dataclass(frozen=True)
class ContentTree(PartStage):
    observing: Observing
    outgroup: Sequence[str]
    is_wanted: bool | None = field(metadata=NOT_IN_KEY)  # None: if the clade is small

    name: ClassVar = "flux_content_tree"
    version: ClassVar = 1
    inputs: ClassVar = (CATALOGUE, MATRIX, TREES)
    outputs: ClassVar = (CONTENT_TREES,)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        n_genomes = inputs.n_rows(MATRIX.name)
        is_wanted = n_genomes <= CONTENT_TREE_UP_TO if self.is_wanted is None else self.is_wanted
        return [Part(seconds=0.05 * n_genomes)] if is_wanted and n_genomes > 2 else []

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows | Text]:
        tree, root = rooted_anyhow(_from_content(stored_states(inputs), self.observing), self.outgroup, "", [])
        yield CONTENT_TREES.rows(
            clade=self.unit,
            tree_length=tree.total_length,
            robinson_foulds=robinson_foulds(tree, clade_tree(inputs)) if inputs.has(TREES.name) else None,
            most=2 * (len(tree.tips) - 3),
            root=root,
            newick=(newick := format_newick(tree)),
        )
        yield Text(f"trees/{self.unit}.content.nwk", newick.encode())
