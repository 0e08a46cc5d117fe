"""The one rule for a tree that the user supplies."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from regnum.kernels.phylo.tree import Tree
from regnum.pipeline.genomes.matching import match_labels_of, note
from regnum.storage.errors import InputError
from regnum.storage.formats.newick import read_tree
from regnum.storage.wording import counted


def tree_for_genomes(path: str, genome_ids: Collection[str]) -> tuple[Tree, list[str]]:
    """The tree of those genomes that are in it, with their ids at its tips, and notes for the user.

    Whether a missing genome or a missing length is an error is for the analysis to say.
    """
    notes: list[str] = []
    tree = read_tree(path, notes.append)
    matches = match_labels_of(path, tree.tip_labels, genome_ids)
    if not matches.label_of:
        examples = f"a tip is named {tree.tip_labels[0]!r} and a genome {min(genome_ids, default='')!r}"
        raise InputError(path, f"no tip matches a genome: {examples}. Name the tips after the genomes' ids or files.")
    notes += replace(matches, unmatched_labels=[]).notes(path)
    notes += note(path, "tip", "pruned for matching no genome", matches.unmatched_labels)

    tree = tree.pruned_to(matches.label_of.values())
    genome_of = {label: genome_id for genome_id, label in matches.label_of.items()}
    labels = list(tree.labels)
    for tip in tree.tips:
        labels[tip] = genome_of[labels[tip]]

    if n_negative := int(np.sum(tree.lengths < 0)):
        notes.append(f"{path}: {counted(n_negative, 'negative branch length')} set to 0")
    if n_missing := int(np.isnan(tree.lengths[1:]).sum()):
        notes.append(f"{path}: {counted(n_missing, 'branch length')} missing")
    return replace(tree, labels=tuple(labels), lengths=np.maximum(tree.lengths, 0)), notes
