"""Each model as a map from points in a box to processes and to the quantities that are reported.

Coordinates are logarithms of rates and of ratios, not of the paper's parameters. Each limit that real tables
approach is then the end of one axis: no direct loss, no truncation, a silent group of branches, and the ridge on
which the absent state takes all frequency while mu falls.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Floats, Floats2, Floats3, Floats4, Ints
from regnum.kernels.flux.observations import Observations
from regnum.kernels.flux.options import BACKGROUND, EVENTS, STATE_LETTERS, FitOptions
from regnum.kernels.flux.processes import Processes, stationary
from regnum.kernels.phylo.models import gamma_rates
from regnum.kernels.phylo.tree import Tree

SHAPE_RANGE = (0.02, 1e6)  # at the upper end, rates differ by a thousandth
_REACH = 18.0  # of the logarithm of a ratio, or of the events of a family on the whole tree

Key = str | tuple[str, str]  # a parameter's name, or a group's and an event's


class Axis(NamedTuple):
    """A coordinate's range, and what is said to be at its bound at either end."""

    low: float
    high: float
    at_low: str
    at_high: str
    is_rate: bool = False


class Groups(NamedTuple):
    names: tuple[str, ...]
    of_branches: Ints


class FluxModel(ABC):
    def __init__(self, observations: Observations, groups: Groups) -> None:
        self.n_states, self.groups = observations.n_states, groups
        self._log_length = math.log(observations.tree.total_length or 1)
        lengths = np.bincount(groups.of_branches, observations.tree.lengths[1:], len(groups.names))
        self._length_shares = lengths / (lengths.sum() or 1)
        self.axes: list[Axis] = []

    @property
    def bounds(self) -> Floats2:
        """Shape (2, n_axes)."""
        return np.array([axis[:2] for axis in self.axes]).T

    def at_bound(self, point: Floats) -> list[str]:
        pairs = zip(self.axes, point.tolist(), strict=True)
        return [axis.at_low if at <= axis.low else axis.at_high for axis, at in pairs if not axis.low < at < axis.high]

    def widen_to(self, point: Floats) -> None:
        """A simpler model has other axes, so at its bounds it can lie beyond these."""
        pairs = zip(self.axes, point.tolist(), strict=True)
        self.axes = [axis._replace(low=min(axis.low, value), high=max(axis.high, value)) for axis, value in pairs]

    @abstractmethod
    def processes(self, points: Floats2) -> Processes: ...

    @abstractmethod
    def point_of(self, simpler: Processes) -> Floats:
        """Where this model is the one process of a model that it nests."""

    def quantities(self, points: Floats2, processes: Processes) -> dict[Key, Floats]:
        """What is reported, at each point. The processes are those of the points."""
        rates, names = processes.rates, self.groups.names
        frequencies = self._frequencies(points)
        mus = np.einsum("px,pgxy->gp", frequencies, rates)
        found: dict[Key, Floats] = {"mu": self._length_shares @ mus}
        if len(names) > 1:
            found.update({f"mu_{name}": mu for name, mu in zip(names, mus, strict=True)})
        found.update(self._by_state("pi", frequencies))
        found.update(self._own_quantities(points))
        for group, name in enumerate(names):
            found.update({(name, event): rates[:, group, *ends] for event, ends in EVENTS[self.n_states].items()})
        return found

    @abstractmethod
    def _frequencies(self, points: Floats2) -> Floats2: ...

    @abstractmethod
    def _own_quantities(self, points: Floats2) -> dict[Key, Floats]: ...

    def _rate_axis(self, name: str) -> Axis:
        return Axis(-_REACH - self._log_length, _REACH - self._log_length, name, name, is_rate=True)

    def _by_state(self, prefix: str, frequencies: Floats2) -> dict[Key, Floats]:
        letters = STATE_LETTERS[self.n_states]
        return {f"{prefix}_{letter}": column for letter, column in zip(letters, frequencies.T, strict=True)}


class Reversible(FluxModel):
    """The axes, in order, are the logarithms of:

    - for each group, the rate of leaving the present state;
    - with three states, for all groups or for each, truncation over loss, and decay over the rate of leaving;
    - unless the frequencies are given, present over absent, and fragment over present;
    - with `gamma`, the shape.
    """

    def __init__(
        self,
        observations: Observations,
        groups: Groups,
        *,
        frequencies: Floats | None = None,
        gamma: FitOptions | None = None,
        own_matrices: bool = False,
    ) -> None:
        super().__init__(observations, groups)
        self._given_frequencies, self.gamma = frequencies, gamma
        suffixes = [f"_{name}" for name in groups.names] if len(groups.names) > 1 else [""]
        self._matrix_suffixes = [] if self.n_states == 2 else suffixes if own_matrices else [""]
        self.axes += [self._rate_axis(f"mu{suffix}") for suffix in suffixes]
        for suffix in self._matrix_suffixes:
            self.axes += [Axis(-_REACH, _REACH, f"gamma{suffix}", f"beta{suffix}"), _ratio_axis(f"decay{suffix}")]
        self._n_rate_axes = len(self.axes)
        if frequencies is None:
            self.axes += [_ratio_axis("pi_a"), _ratio_axis("pi_f")][: self.n_states - 1]
        if gamma:
            self.axes.append(Axis(math.log(SHAPE_RANGE[0]), math.log(SHAPE_RANGE[1]), "shape", "shape"))

    def processes(self, points: Floats2) -> Processes:
        frequencies = self._frequencies(points)
        rates = self._exchangeabilities(points, frequencies) * frequencies[:, None, None]
        speeds = self.speeds(np.exp(points[:, -1])) if self.gamma else np.ones((len(points), 1))
        return Processes(rates, frequencies, speeds, self.groups.of_branches)

    def speeds(self, shapes: Floats) -> Floats2:
        assert self.gamma
        n_categories, medians = self.gamma.gamma_categories, self.gamma.gamma_medians
        distinct, kinds = np.unique(shapes, return_inverse=True)
        return np.array([gamma_rates(shape, n_categories, medians) for shape in distinct.tolist()])[kinds]

    def point_of(self, simpler: Processes) -> Floats:
        rates = np.broadcast_to(simpler.rates[0], (len(self.groups.names), self.n_states, self.n_states))
        leaving = rates[:, -1].sum(axis=1)
        point: list[float] = leaving.tolist()
        for group in range(len(self._matrix_suffixes)):
            point += [rates[group, 2, 1] / rates[group, 2, 0], rates[group, 1, 0] / leaving[group]]
        if self._given_frequencies is None:
            point += _ratios_of(simpler.roots[0])
        return np.log(np.array(point + [SHAPE_RANGE[1]] * bool(self.gamma), np.float64))

    def _exchangeabilities(self, points: Floats2, frequencies: Floats2) -> Floats4:
        n_groups, values = len(self.groups.names), np.exp(points)
        leaving, absent = values[:, :n_groups], frequencies[:, :1]
        lower = np.zeros((len(points), n_groups, self.n_states, self.n_states))
        if self.n_states == 2:
            lower[:, :, 1, 0] = leaving / absent
        else:
            odds, decay = (values[:, first : self._n_rate_axes : 2] for first in (n_groups, n_groups + 1))
            loss = leaving / (1 + odds)
            lower[:, :, 1, 0] = leaving * decay / absent
            lower[:, :, 2, 0] = loss / absent
            lower[:, :, 2, 1] = loss * odds / frequencies[:, 1:2]
        return lower + lower.swapaxes(2, 3)

    def _frequencies(self, points: Floats2) -> Floats2:
        if self._given_frequencies is not None:
            return np.tile(self._given_frequencies, (len(points), 1))
        return _frequencies_from(points[:, self._n_rate_axes : self._n_rate_axes + self.n_states - 1])

    def _own_quantities(self, points: Floats2) -> dict[Key, Floats]:
        found: dict[Key, Floats] = {}
        pairs = self._exchangeabilities(points, self._frequencies(points))
        for group, suffix in enumerate(self._matrix_suffixes):
            found[f"beta{suffix}"] = pairs[:, group, 0, 2] / pairs[:, group, 0, 1]
            found[f"gamma{suffix}"] = pairs[:, group, 1, 2] / pairs[:, group, 0, 1]
        if self.gamma:
            found["shape"] = np.exp(points[:, -1])
        return found


class Irreversible(FluxModel):
    """The axes are the logarithms of each event's rate, and then of the ratios of a free root's frequencies."""

    def __init__(self, observations: Observations, groups: Groups, free_root: bool) -> None:
        super().__init__(observations, groups)
        self._free_root, events = free_root, EVENTS[self.n_states]
        self._sources, self._targets = np.array(list(events.values())).T
        self.axes += [self._rate_axis(event) for event in events]
        if free_root:
            self.axes += [_ratio_axis("root_a"), _ratio_axis("root_f")][: self.n_states - 1]

    def processes(self, points: Floats2) -> Processes:
        roots = _frequencies_from(points[:, len(self._sources) :]) if self._free_root else self._frequencies(points)
        return Processes(self._rates(points)[:, None], roots, np.ones((len(points), 1)), self.groups.of_branches)

    def point_of(self, simpler: Processes) -> Floats:
        rates: list[float] = simpler.rates[0, 0, self._sources, self._targets].tolist()
        return np.log(rates + (_ratios_of(simpler.roots[0]) if self._free_root else []))

    def _rates(self, points: Floats2) -> Floats3:
        rates = np.zeros((len(points), self.n_states, self.n_states))
        rates[:, self._sources, self._targets] = np.exp(points[:, : len(self._sources)])
        return rates

    def _frequencies(self, points: Floats2) -> Floats2:
        return stationary(self._rates(points))

    def _own_quantities(self, points: Floats2) -> dict[Key, Floats]:
        return self._by_state("root", self.processes(points).roots) if self._free_root else {}


def model_named(name: str, observations: Observations, options: FitOptions) -> FluxModel | None:
    """None if the model tells groups of branches apart, and the tree has only one."""
    tree = observations.tree
    if name == "external_internal":
        groups = _external_and_internal(tree)
    elif name.startswith("group_"):
        groups = _named_groups(tree, options)
    else:
        groups = Groups(("all",), np.zeros(len(tree.parents) - 1, np.int64))
    if name == "irreversible":
        return Irreversible(observations, groups, options.free_root)
    if not name.startswith("M") and len(groups.names) < 2:
        return None
    return Reversible(
        observations,
        groups,
        frequencies={"M00": np.full(2, 0.5), "M0": observations.frequencies}.get(name),
        gamma=options if name == "M0+G+pi" else None,
        own_matrices=name == "group_matrices",
    )


def _external_and_internal(tree: Tree) -> Groups:
    """A branch is external if it parts one tip from the rest, wherever the root is."""
    n_below, n_tips = np.array(tree.sum_below([1] * len(tree.tips)))[1:], len(tree.tips)
    return _in_use(("external", "internal"), ((n_below > 1) & (n_below < n_tips - 1)).astype(np.int64))


def _named_groups(tree: Tree, options: FitOptions) -> Groups:
    names, of_nodes = sorted(options.groups), np.zeros(len(tree.parents), np.int64)
    for number, name in enumerate(names, start=1):
        nodes = np.asarray(options.groups[name], np.int64)
        if np.any((nodes < 0) | (nodes >= len(of_nodes))) or not nodes.any():
            raise ValueError(f"the group {name!r} needs one or more of the tree's branches")
        if taken := of_nodes[nodes[nodes > 0]].max():
            raise ValueError(f"the groups {names[taken - 1]!r} and {name!r} share a branch")
        of_nodes[nodes] = number
    return _in_use((BACKGROUND, *names), of_nodes[1:])


def _in_use(names: tuple[str, ...], of_branches: Ints) -> Groups:
    used, renumbered = np.unique(of_branches, return_inverse=True)
    return Groups(tuple(names[group] for group in used), renumbered)


def _ratio_axis(name: str) -> Axis:
    return Axis(-_REACH, _REACH, name, name)


def _ratios_of(frequencies: Floats) -> list[float]:
    return [frequencies[-1] / frequencies[0], *(frequencies[1:-1] / frequencies[-1])]


def _frequencies_from(log_ratios: Floats2) -> Floats2:
    present = np.exp(log_ratios[:, :1])
    weights = np.concatenate([np.ones_like(present), present * np.exp(log_ratios[:, 1:]), present], axis=1)
    frequencies: Floats2 = weights / weights.sum(axis=1, keepdims=True)
    return frequencies
