"""Improve a tree by pruning subtrees and regrafting them (SPR).

The moves past one fork are the nearest-neighbour interchanges (NNI). Each move is first scored with the lengths
as they are, which takes one new message. Only the most promising are made, have their lengths fitted, and are
undone unless they gain.
"""

import heapq
import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from regnum.kernels.phylo.messages import Message
from regnum.kernels.phylo.working_tree import WorkingTree

# How much log-likelihood a move may lose and still be taken further. They were chosen on rRNA alignments,
# and widen where a node accounts for more log-likelihood than it does there.
_LOSS_TO_LOOK_BEYOND = 40.0
_LOSS_TO_TRY = 20.0
_LOSS_TO_POLISH = 5.0
_LOG_LIKELIHOOD_PER_NODE = -400.0

_TRIALS_PER_SUBTREE = 4
_LEAST_GAIN = 0.002  # moves across branches of almost no length gain little, and open the way for others
_ROUNDING_PER_SITE = 2e-7


def rearrange(working: WorkingTree, radius: int) -> float:
    """Move subtrees past at most `radius` forks for as long as that gains, and return the log-likelihood.

    The first round tries every fork, and later ones those near a move. The tree must have no polytomy.
    """
    unsettled = set(range(len(working.neighbours)))
    before, now = -math.inf, working.fit_branches(working.branches())
    while unsettled and now > before:  # moves that gain only by rounding must not go on for ever
        mover = _Mover(working, radius, now)
        for joint in [0, *(lower for _, lower in working.branches())]:
            if joint in unsettled:
                unsettled.remove(joint)
                unsettled.update(mover.improve(joint))
        before, now = now, working.fit_branches(working.branches()) if unsettled else mover.log_likelihood
    return now


class _Move(NamedTuple):
    promise: float  # the log-likelihood before any length is fitted
    path: tuple[int, ...]  # from the joint to the far end of the branch that it would move to


class _Mover:
    """A *joint* is the fork at which a subtree hangs, and which moves with it."""

    def __init__(self, working: WorkingTree, radius: int, log_likelihood: float) -> None:
        self.log_likelihood = log_likelihood
        self._working, self._radius = working, radius
        self._along_path = working.messenger.blanks(min(radius, len(working.neighbours)) + 1)
        self._leeway = max(1, log_likelihood / len(working.neighbours) / _LOG_LIKELIHOOD_PER_NODE)
        # Where lengths make no difference, a move keeps its promise and no more.
        self._loss_to_try = _LOSS_TO_TRY if working.messenger.lengths_matter else 0.0
        self._least_gain = max(_LEAST_GAIN, _ROUNDING_PER_SITE * working.alignment.site_weights.sum())

    def improve(self, joint: int) -> Collection[int]:
        """Make a move of this joint that gains, if one is found, and return the nodes around it."""
        for subtree in list(self._working.neighbours[joint]) if self._is_fork(joint) else ():
            for promise, path in heapq.nlargest(_TRIALS_PER_SUBTREE, self._moves(joint, subtree)):
                if self._is_within(self._loss_to_try, promise) and (surroundings := self._try(subtree, path)):
                    return surroundings
        return ()

    def _moves(self, joint: int, subtree: int) -> Iterator[_Move]:
        working = self._working
        ends = {node: length for node, length in working.neighbours[joint].items() if node != subtree}
        for behind, ahead in (ends, reversed(ends)):
            if self._is_fork(ahead):
                working.messenger.send(working.side(behind, joint), sum(ends.values()), self._along_path[0])
                yield from self._moves_beyond((joint, ahead), working.message(subtree, joint))

    def _moves_beyond(self, path: tuple[int, ...], graft: Message) -> Iterator[_Move]:
        """The messages along the path are those of the tree without the subtree."""
        working, (behind, fork), depth = self._working, path[-2:], len(path) - 1
        onward = [node for node in working.neighbours[fork] if node != behind]
        for target, aside in (onward, onward[::-1]):
            near = self._along_path[depth - 1], working.message(aside, fork)
            from_near = self._along_path[depth]
            working.messenger.send(near, working.neighbours[fork][target], from_near)
            far, from_far = working.side(target, fork), working.message(target, fork)
            promise = working.messenger.with_graft(near, from_near, far, from_far, graft)
            yield _Move(promise, (*path, target))
            if depth < self._radius and self._is_fork(target) and self._is_within(_LOSS_TO_LOOK_BEYOND, promise):
                yield from self._moves_beyond((*path, target), graft)

    def _try(self, subtree: int, path: tuple[int, ...]) -> Collection[int]:
        working, (joint, *_, one, other), forks = self._working, path, path[:-1]
        snapshot = working.snapshot(node for fork in forks for node in working.neighbours[fork])
        working.regraft(joint, subtree, (one, other))
        log_likelihood = working.fit_branches([(joint, one), (joint, other), (joint, subtree)])
        if self._is_within(_LOSS_TO_POLISH, log_likelihood):
            log_likelihood = working.fit_branches(working.branches(joint, within=forks))
        if log_likelihood < self.log_likelihood + self._least_gain:
            working.restore(snapshot)
            return ()
        self.log_likelihood = log_likelihood
        return {far for node in snapshot for far in working.neighbours[node]}

    def _is_fork(self, node: int) -> bool:
        return len(self._working.neighbours[node]) == 3

    def _is_within(self, loss: float, log_likelihood: float) -> bool:
        return log_likelihood > self.log_likelihood - loss * self._leeway
