"""Tables of states with known rates."""

from dataclasses import dataclass, replace

import numpy as np

from regnum.kernels.flux.observations import is_observable
from regnum.kernels.flux.states import PRESENT, StateTable, Unobservable
from regnum.kernels.phylo.models import Model, symmetric
from regnum.kernels.phylo.simulation import simulate_alignment
from regnum.kernels.phylo.tree import Tree

_MOST_DRAWS = 1000  # for each family wanted


@dataclass(frozen=True)
class Flux:
    """The paper's reversible model.

    Attributes
    ----------
    frequencies
        Of absent, fragment and present, or of absent and present. With two, beta and gamma play no part.
    shape
        Of the gamma distribution of rates. With None, all families have one rate.
    """

    mu: float
    frequencies: tuple[float, ...]
    beta: float = 1.0
    gamma: float = 1.0
    shape: float | None = None
    n_categories: int = 8

    @property
    def model(self) -> Model:
        """Its rates are these divided by mu."""
        n_states = len(self.frequencies)
        if n_states not in (2, 3):
            raise ValueError("a gene has two or three states")
        pairs = symmetric([1, self.beta, self.gamma] if n_states == 3 else [1], n_states)
        return Model(pairs, np.array(self.frequencies), self.shape, self.n_categories)


def simulate_table(
    tree: Tree, flux: Flux, n_families: int, unobservable: Unobservable, random: np.random.Generator
) -> StateTable:
    """Families are drawn until `n_families` of them can be observed."""
    model, scaled = flux.model, replace(tree, lengths=flux.mu * tree.lengths)
    states = np.empty((len(tree.tips), 0), np.uint8)
    for _ in range(_MOST_DRAWS):
        rows = simulate_alignment(scaled, model, max(n_families, 100), random).rows
        states = np.hstack([states, rows[:, is_observable(rows, model.n_states, unobservable)]])
        if states.shape[1] >= n_families:
            states = states[:, :n_families] * np.uint8(PRESENT if model.n_states == 2 else 1)
            names = tuple(f"family{number + 1}" for number in range(n_families))
            return StateTable(tuple(tree.tip_labels), names, np.ascontiguousarray(states))
    raise ValueError("under these rates, almost no family can be observed")
