"""Where a tree is rooted, and the one rule for a tree that the user supplies.

That is stored whole, so that genomes added later find their tips.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regnum.kernels.arrays import Ints
from regnum.kernels.phylo.rooting import midpoint_rooted, outgroup_rooted
from regnum.kernels.phylo.tree import Tree
from regnum.pipeline.genomes.matching import Matches, match_labels_of
from regnum.storage.errors import InputError
from regnum.storage.formats.newick import read_tree
from regnum.storage.results.schema import Column, Kind, Rows, Table, to_numpy
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.wording import counted, with_examples

ROOT = Column("root", Kind.LABEL, "How the root was chosen")
SUPPLIED_TREE = Table(
    "supplied_tree",
    "A node of the tree that was given with --tree, once rooted. The first row is the root.",
    (
        Column("parent", Kind.COUNT, "The row of its parent, from 0; -1 for the root"),
        Column("length", Kind.FLOAT, "Of the branch above it"),
        Column("label", Kind.TEXT, "Its name in the file"),
        ROOT,
    ),
)


def rooted(tree: Tree, outgroup: Sequence[str] = ()) -> tuple[Tree, str]:
    """At the outgroup, or without one at the midpoint; and which. An outgroup that cannot serve is a `ValueError`."""
    if outgroup:
        return outgroup_rooted(tree, outgroup), f"the outgroup {', '.join(outgroup)}"
    return midpoint_rooted(tree), "the midpoint"


def rooted_anyhow(tree: Tree, outgroup: Sequence[str], name: str, notes: list[str]) -> tuple[Tree, str]:
    """For a tree that an analysis has made, which the user could not know when they chose the outgroup."""
    try:
        return rooted(tree, outgroup)
    except ValueError as error:
        notes.append(f"{name} is rooted at its midpoint, since {error}")
        return rooted(tree)


def tree_for_genomes(path: str, genome_ids: Collection[str]) -> tuple[Tree, list[str]]:
    """The tree of those genomes that are in it, with their ids at its tips, and notes for the user.

    Whether a missing genome or a missing length is an error is for the analysis to say.
    """
    notes: list[str] = []
    return tree_of_rows(read_tree(path, notes.append), path, genome_ids, notes), notes


def tree_of_rows(tree: Tree, source: str, ids: Collection[str], notes: list[str]) -> Tree:
    """The same for a tree that has been read. `source` begins each line that is added to `notes`."""
    matches = _matched(tree, source, ids, notes)
    tree = tree.pruned_to(matches.label_of.values())
    genome_of = {label: genome_id for genome_id, label in matches.label_of.items()}
    labels = list(tree.labels)
    for tip in tree.tips:
        labels[tip] = genome_of[labels[tip]]
    tree = _without_negative_lengths(replace(tree, labels=tuple(labels)), source, notes)
    if n_missing := int(np.isnan(tree.lengths[1:]).sum()):
        notes.append(f"{source}: {counted(n_missing, 'branch length')} missing")
    return tree


def supplied_tree(
    path: str, genome_ids: Collection[str], outgroup: Sequence[str], *, at_midpoint: bool
) -> tuple[Rows, list[str]]:
    """The rows to store, and notes for the user. `outgroup` names tips or genomes."""
    notes: list[str] = []
    matches = _matched(tree := read_tree(path, notes.append), path, genome_ids, notes)
    if n_missing := int(np.isnan(tree.lengths[1:]).sum()):
        raise InputError(path, f"lacks {counted(n_missing, 'branch length')}. PGLS needs a tree with all of them.")
    tree = _without_negative_lengths(tree, path, notes)
    tree, root = _rooted_as_asked(
        tree, path, [matches.label_of.get(name, name) for name in outgroup], at_midpoint=at_midpoint
    )
    notes.append(f"{path}: is rooted at {root}")
    rows = SUPPLIED_TREE.rows(parent=tree.parents.tolist(), length=tree.lengths.tolist(), label=tree.labels, root=root)
    return rows, notes


def rooted_for(
    tree: Tree, source: str, ids: Collection[str], outgroup: Sequence[str], notes: list[str]
) -> tuple[Tree, str]:
    """As `tree_of_rows`, with every length and a root, and how that was chosen. The outgroup may be other tips."""
    at_midpoint = not outgroup and _looks_unrooted(tree)
    tree = tree_of_rows(tree, source, {*ids, *outgroup}, notes)
    if n_missing := int(np.isnan(tree.lengths[1:]).sum()):
        raise InputError(source, f"lacks {counted(n_missing, 'branch length')}. Give a tree with all of them.")
    tree, root = _rooted_as_asked(tree, source, outgroup, at_midpoint=at_midpoint)
    return tree.pruned_to(set(ids).intersection(tree.tip_labels) or tree.tip_labels), root


def _looks_unrooted(tree: Tree) -> bool:
    """IQ-TREE, RAxML and PHYLIP write an unrooted tree from the fork next to one tip, which is no place for a root.

    Any other outermost node is the user's root, as it is in R.
    """
    return bool(np.count_nonzero(tree.parents == 0) == 3 and (tree.parents[tree.tips] == 0).any())


def _rooted_as_asked(tree: Tree, path: str, outgroup: Sequence[str], *, at_midpoint: bool) -> tuple[Tree, str]:
    if not (outgroup or at_midpoint or _looks_unrooted(tree)):
        return tree, "its own root"
    try:
        return rooted(tree, outgroup)
    except ValueError as error:
        raise InputError(path, f"cannot be rooted with --outgroup: {error}.") from None


@dataclass(frozen=True)
class GenomeTree:
    tree: Tree
    tips: Ints  # each genome's node, or -1; nodes are numbered in the order in which the tree is drawn
    root: str


def stored_tree(snapshot: Snapshot, genome_ids: Sequence[str]) -> GenomeTree | None:
    if not snapshot.has(SUPPLIED_TREE.name):
        return None
    rows = snapshot.read(SUPPLIED_TREE.name)
    labels = tuple(label or "" for label in rows["label"].to_pylist())
    parents, lengths = to_numpy(rows["parent"]).astype(np.int64), to_numpy(rows["length"]).copy()
    tree = Tree(parents, lengths, labels, np.full(len(labels), np.nan))
    node_of = dict(zip(tree.tip_labels, tree.tips.tolist(), strict=True))
    label_of = match_labels_of("the stored tree (--tree replaces it)", node_of, genome_ids).label_of
    tips = np.array([node_of[label_of[genome]] if genome in label_of else -1 for genome in genome_ids], np.int64)
    return GenomeTree(tree, tips, rows["root"][0].as_py())


def _matched(tree: Tree, path: str, genome_ids: Collection[str], notes: list[str]) -> Matches:
    matches = match_labels_of(path, tree.tip_labels, genome_ids)
    if not matches.label_of:
        examples = f"a tip is named {tree.tip_labels[0]!r} and a genome {min(genome_ids, default='')!r}"
        raise InputError(path, f"no tip matches a genome: {examples}. Name the tips after the genomes' ids or files.")
    notes += replace(matches, unmatched_labels=[]).notes(path)
    notes += with_examples(path, "tip", "pruned for matching no genome", matches.unmatched_labels)
    return matches


def _without_negative_lengths(tree: Tree, path: str, notes: list[str]) -> Tree:
    if n_negative := int(np.sum(tree.lengths < 0)):
        notes.append(f"{path}: {counted(n_negative, 'negative branch length')} set to 0")
    return replace(tree, lengths=np.maximum(tree.lengths, 0))
