from types import SimpleNamespace

import numpy as np
import pytest

from regnum.kernels.flux.fitting import fit_models
from regnum.kernels.flux.history import reconstruct
from regnum.kernels.flux.observations import Observations
from regnum.kernels.flux.options import FitOptions, models_for
from regnum.kernels.flux.processes import Processes
from regnum.kernels.flux.simulation import Flux, simulate_table
from regnum.kernels.flux.states import StateTable, Unobservable
from support.trees import random_tree


def evolve_event_by_event(tree, process, n_families, rng):
    """Each family's state at each node, and its events, shape (n_families, n_nodes, from, to)."""
    (rates,), (root,), (speeds,), groups = process
    speeds = rng.choice(speeds, n_families)
    states = np.tile(rng.choice(3, n_families, p=root), (len(tree.parents), 1))
    events = np.zeros((n_families, len(tree.parents), 3, 3))
    for node in range(1, len(tree.parents)):
        states[node], left = states[tree.parents[node]], speeds * tree.lengths[node]
        while (left > 0).any():
            waits = rng.exponential(size=(n_families, 3)) / (rates[groups[node - 1], states[node]] + 1e-30)
            left = left - waits.min(axis=1)
            moved = np.flatnonzero(left > 0)
            targets = waits[moved].argmin(axis=1)
            events[moved, node, states[node, moved], targets] += 1
            states[node, moved] = targets
    return states.astype(np.uint8), events


def test_expected_events_and_states_are_those_of_simulated_histories():
    rng = np.random.default_rng(1)
    tree = random_tree(6, rng, mean_length=0.4)
    rates = rng.lognormal(sigma=0.7, size=(1, 2, 3, 3)) * (1 - np.eye(3))
    process = Processes(rates, np.array([[0.7, 0.1, 0.2]]), np.array([[0.1, 0.6, 2.3]]), np.arange(10) % 2)
    states, events = evolve_event_by_event(tree, process, 30_000, rng)
    table = StateTable(tuple(tree.tip_labels), ("",) * 30_000, states[tree.tips])
    observations = Observations(table, tree, "pfa", Unobservable())
    history = reconstruct(observations, SimpleNamespace(process=process))

    events, states = events[observations.kept], states[:, observations.kept]
    assert np.all(np.abs(history.events - events.sum(axis=0)) <= 4 * np.sqrt((events**2).sum(axis=0)))
    np.testing.assert_allclose(history.events.sum(axis=0), events.sum(axis=(0, 1)), rtol=0.03)
    is_true, tenths = states[:, :, None] == np.arange(3), (10 * history.posteriors).astype(int).ravel()
    surprise = np.bincount(tenths, (is_true - history.posteriors).ravel()) / np.bincount(tenths).clip(1000)
    assert np.abs(surprise).max() < 0.02


@pytest.mark.parametrize("coding", ["pfa", "f_as_a"])
def test_events_add_up_to_the_change_in_expected_counts(coding, monkeypatch):
    monkeypatch.setattr("regnum.kernels.flux.history._CELLS_AT_ONCE", 1000)
    rng = np.random.default_rng(2)
    tree, options = random_tree(12, rng), FitOptions(groups={"some": np.arange(1, 8)}, free_root=True, intervals=False)
    table = simulate_table(tree, Flux(2, (0.6, 0.1, 0.3), shape=0.5), 300, Unobservable("none"), rng)
    observations = Observations(table, tree, coding, Unobservable())
    for fit in fit_models(observations, models_for(coding, options), options).values():
        posteriors, events = reconstruct(observations, fit)
        counts = posteriors.sum(axis=1, dtype=float)
        net = events.sum(axis=1) - events.sum(axis=2)
        np.testing.assert_allclose(net[1:], counts[1:] - counts[tree.parents[1:]], atol=1e-4)
        np.testing.assert_allclose(
            posteriors[tree.tips], np.eye(observations.n_states)[observations.symbols], atol=1e-6
        )
