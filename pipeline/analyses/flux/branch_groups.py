"""Groups of branches that have rates of their own, as the user names them by tips."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from regnum.kernels.arrays import Ints
from regnum.kernels.phylo.tree import Tree
from regnum.storage.errors import RefusedError


def branches_by_group(tree: Tree, groups: Sequence[Sequence[Any]]) -> dict[str, Ints]:
    """The nodes below each group's branches. A branch that two groups claim goes to the later."""
    owners = np.full(len(tree.parents), -1)
    for number, (name, kind, tips) in enumerate(groups):
        if unknown := set(tips) - set(tree.tip_labels):
            raise RefusedError(f"the branch group {name} names {min(unknown)!r}, which is not in the tree.")
        is_named = [label in tips for label in tree.tip_labels]
        ancestor = int(np.flatnonzero(np.array(tree.sum_below(is_named)) == sum(is_named))[-1])
        is_inside = np.arange(len(owners)) == ancestor
        for node in range(ancestor + 1, len(owners)):
            is_inside[node] = is_inside[tree.parents[node]]
        clade = np.flatnonzero(is_inside)
        owners[{"tips": tree.tips[is_named], "clade": clade, "crown": clade[1:], "stem": clade[:1]}[kind]] = number
    branches = {name: np.flatnonzero(owners[1:] == number) + 1 for number, (name, *_) in enumerate(groups)}
    for name, nodes in branches.items():
        if not 0 < len(nodes) < len(owners) - 1:
            which = "every" if len(nodes) else "no"
            raise RefusedError(f"the branch group {name} holds {which} branch. Check its tips, and the tree's root.")
    return branches
