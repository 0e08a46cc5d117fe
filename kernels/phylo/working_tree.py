"""An unrooted binary tree that can be changed, and that recomputes only the messages that a change has spoiled."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.messages import Message, Messenger, Side
from regnum.kernels.phylo.models import Model
from regnum.kernels.phylo.rooting import unrooted
from regnum.kernels.phylo.tree import Tree

Branch = tuple[int, int]
Neighbours = dict[int, float]  # a node's neighbours, and the length of the branch to each

_UNKNOWN_LENGTH = 0.05
_LONGEST_START = 1.0  # where branches are saturated, the likelihood is too flat to lead anywhere
_NOWHERE = -1


class WorkingTree:
    """Each node keeps one message, for the neighbour that it faces.

    Before a branch is changed, all nodes are turned to face it. No message then includes the branch but those of
    its two ends, and work that moves on to a branch nearby turns only the nodes between.

    A polytomy is held as forks joined by branches of length zero, which no other branch has and which are not fitted.
    """

    def __init__(self, tree: Tree, alignment: Alignment, model: Model, kind: type[Messenger] = Messenger) -> None:
        self.alignment, self._given = alignment, (tree := unrooted(tree))
        self.messenger = kind(alignment, model)
        self._observed = {tip: self.messenger.observed(row) for tip, row in alignment.rows_of_tips(tree).items()}
        self.neighbours: list[Neighbours] = [{} for _ in tree.parents]
        lengths = np.nan_to_num(tree.lengths, nan=_UNKNOWN_LENGTH).clip(self.messenger.shortest, _LONGEST_START)
        for node in range(1, len(lengths)):
            self._link(node, int(tree.parents[node]), float(lengths[node]))
        for node in reversed(range(len(lengths))):  # children first, so that each node keeps its own parent
            self._resolve(node)
        self._messages = self.messenger.blanks(len(self.neighbours))
        self._facing = [_NOWHERE] * len(self.neighbours)

    @property
    def model(self) -> Model:
        return self.messenger.model

    def to_tree(self) -> Tree:
        """Nodes keep the labels and supports that they came with."""
        n_nodes = len(self._given.parents)
        parents, lengths = np.zeros(len(self.neighbours), np.int64), np.zeros(len(self.neighbours))
        stands_for = list(range(len(self.neighbours)))
        for upper, lower in self.branches():
            parents[lower], lengths[lower] = stands_for[upper], self.neighbours[upper][lower]
            if not lengths[lower]:
                stands_for[lower] = stands_for[upper]
        return Tree.in_preorder(parents[:n_nodes], lengths[:n_nodes], self._given.labels, self._given.supports)

    def branches(self, start: int = 0, within: Collection[int] | None = None) -> Iterator[Branch]:
        """Depth first, each from the end nearer `start`, not going on from a node that is not `within`."""
        waiting = [(start, neighbour) for neighbour in self.neighbours[start]]
        while waiting:
            upper, lower = waiting.pop()
            yield upper, lower
            if within is None or lower in within:
                waiting += [(lower, onward) for onward in self.neighbours[lower] if onward != upper]

    def message(self, sender: int, receiver: int) -> Message:
        """Good until the sender is turned to face another node."""
        if self._facing[sender] != receiver:
            stale = [(sender, receiver)]
            for node, towards in stale:
                stale += [(far, node) for far in self.neighbours[node] if far != towards and self._facing[far] != node]
            for node, towards in reversed(stale):
                self.messenger.send(self.side(node, towards), self.neighbours[node][towards], self._messages[node])
                self._facing[node] = towards
        return self._messages[sender]

    def side(self, node: int, across: int) -> Side:
        """What reaches a node from everywhere but one neighbour."""
        if node in self._observed:
            return self._observed[node], self.messenger.silence
        first, *rest = [self.message(far, node) for far in self.neighbours[node] if far != across]
        return first, rest[0] if rest else self.messenger.silence

    def fit_branches(self, branches: Iterable[Branch]) -> float:
        """Give each branch in turn its best length, and return the log-likelihood in single precision."""
        log_likelihood = 0.0
        for one, other in branches:
            if length := self.neighbours[one][other]:
                length, log_likelihood = self.messenger.best_length(*self._face(one, other), length)
                self._link(one, other, length)
                self._spoil((one, other))
        return log_likelihood

    def regraft(self, joint: int, subtree: int, target: Branch) -> None:
        """Move a fork, with all that lies beyond its neighbour `subtree`, to the middle of another branch."""
        one, other = target
        self._face(one, other)
        ends = [node for node in self.neighbours[joint] if node != subtree]
        # With all facing the target, the messages that include the joint are those on the way there.
        node = joint
        while node not in (*target, _NOWHERE):
            self._facing[node], node = _NOWHERE, self._facing[node]
        self._link(ends[0], ends[1], sum(self._unlink(joint, end) for end in ends))
        half = self._unlink(one, other) / 2
        self._link(joint, one, half)
        self._link(joint, other, half)
        self._spoil((*ends, *target))

    def snapshot(self, nodes: Iterable[int]) -> dict[int, Neighbours]:
        return {node: self.neighbours[node].copy() for node in nodes}

    def restore(self, snapshot: dict[int, Neighbours]) -> None:
        """Undo all changes since the snapshot. Its nodes must be connected, and include all that were worked on."""
        for node, neighbours in snapshot.items():
            self.neighbours[node] = neighbours
        self._spoil(snapshot)

    def change_model(self, model: Model, scale: float) -> None:
        """Take another model, and multiply all lengths by `scale`."""
        if len(model.rates) != len(self.model.rates):
            raise ValueError("the number of categories cannot change")
        self.messenger.use(model)
        for one, other in self.branches():
            self._link(one, other, self.neighbours[one][other] * scale)
        self._spoil(range(len(self.neighbours)))

    def _face(self, one: int, other: int) -> tuple[Side, Side]:
        return self.side(one, other), self.side(other, one)

    def _spoil(self, nodes: Iterable[int]) -> None:
        for node in nodes:
            self._facing[node] = _NOWHERE

    def _link(self, one: int, other: int, length: float) -> None:
        self.neighbours[one][other] = self.neighbours[other][one] = length

    def _unlink(self, one: int, other: int) -> float:
        del self.neighbours[other][one]
        return self.neighbours[one].pop(other)

    def _resolve(self, node: int) -> None:
        while len(self.neighbours[node]) > 3:
            fork = len(self.neighbours)
            self.neighbours.append({})
            for child in list(self.neighbours[node])[-2:]:
                self._link(fork, child, self._unlink(node, child))
            self._link(fork, node, 0.0)
