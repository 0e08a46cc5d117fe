"""Sites that agree on all tips below a node share one row there (Kobert, Stamatakis & Flouri 2017)."""

from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Bytes2, Indices, Ints, Vector, offsets_of
from regnum.kernels.jit import kernel
from regnum.kernels.phylo.tree import Tree

_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio


class Layout(NamedTuple):
    """The rows of all nodes.

    Attributes
    ----------
    order
        The nodes, each straight after its last child. Larger clades come first, so few nodes are ever half done.
    n_rows
        A tip has one for each symbol.
    link_starts, links
        From ``link_starts[node]``, `links` has the node's row for each row of its parent.
    """

    order: Ints
    parents: Ints
    n_rows: Ints
    link_starts: Ints
    links: Indices

    def stacked_starts(self) -> Ints:
        """Where each node's rows start if they may overwrite those that its parent has already taken up."""
        parents, n_rows, downward = self.parents.tolist(), self.n_rows.tolist(), self.order[-2::-1].tolist()
        first_children = {parents[node]: node for node in downward}
        starts = [0] * len(parents)
        for node in downward:
            parent = parents[node]
            starts[node] = starts[parent] + (0 if node == first_children[parent] else n_rows[parent])
        return np.array(starts)


def lay_out(tree: Tree, symbols: Bytes2, rows_of_tips: dict[int, int], n_symbols: int) -> tuple[Layout, Indices]:
    """The layout for a matrix of symbols with a column for each pattern, and the root's row for each pattern."""
    order, n_patterns = largest_first(tree), symbols.shape[1]
    rows_of_patterns: dict[int, Vector] = {tip: symbols[row] for tip, row in rows_of_tips.items()}
    n_rows = [n_symbols] * len(order)
    links = [np.empty(0, np.uint32)] * len(order)
    slots, examples = np.empty(4 << n_patterns.bit_length(), np.uint32), np.empty(n_patterns, np.uint32)
    for node in order.tolist():
        if not (children := tree.children[node]):
            continue
        kinds, n_kinds = rows_of_patterns[children[0]].astype(np.uint32, copy=False), n_rows[children[0]]
        for child in children[1:] or children:
            joint, rows = np.empty_like(kinds), rows_of_patterns[child].astype(np.uint32, copy=False)
            kinds, n_kinds = joint, _number_pairs(kinds, n_kinds, rows, n_rows[child], slots, joint, examples)
        rows_of_patterns[node], n_rows[node] = kinds, n_kinds
        for child in children:
            links[child] = rows_of_patterns.pop(child).take(examples[:n_kinds])

    link_starts = offsets_of(np.array([len(link) for link in links]))
    layout = Layout(order, tree.parents.copy(), np.array(n_rows), link_starts, np.concatenate(links))
    return layout, rows_of_patterns[0].astype(np.uint32)


def largest_first(tree: Tree) -> Ints:
    """The nodes in postorder, with the larger of two sister clades first."""
    sizes = tree.sum_below([1] * len(tree.tips))
    order, waiting = [], [0]
    while waiting:
        order.append(node := waiting.pop())
        waiting.extend(sorted(tree.children[node], key=sizes.__getitem__, reverse=True))
    return np.array(order[::-1])


@kernel
def _number_pairs(
    left: Indices, n_left: int, right: Indices, n_right: int, slots: Indices, kinds: Indices, examples: Indices
) -> int:
    """Number the distinct pairs as they appear, and note a place of each. A slot holds a pair's number plus one."""
    n_kinds, is_hashed = 0, n_left * n_right > len(slots)
    for slot in range(min(n_left * n_right, len(slots))):
        slots[slot] = 0
    last_slot = np.uint64(len(slots) - 1)
    for place in range(len(left)):
        at = np.uint64(left[place]) * np.uint64(n_right) + right[place]
        if is_hashed:
            at = (at * _SCATTER >> np.uint64(32)) & last_slot
            while slots[at]:
                example = examples[slots[at] - 1]
                if left[example] == left[place] and right[example] == right[place]:
                    break
                at = (at + np.uint64(1)) & last_slot
        if not slots[at]:
            examples[n_kinds] = place
            n_kinds += 1
            slots[at] = n_kinds
        kinds[place] = slots[at] - 1
    return n_kinds
