from itertools import product

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.optimize import minimize_scalar

from regnum.kernels.phylo.models import Model, k80
from regnum.kernels.phylo.simulation import simulate_alignment
from regnum.kernels.substitution.coding import STATES, UNKNOWN
from regnum.kernels.substitution.otrna import Otrna, fit_otrna
from support.alignments import random_model, with_unknowns
from support.coded import labelled
from support.trees import random_tree

PAIRS = ["AU", "GU", "GC", "UA", "UG", "CG"]
S, D, V, M = 6.0, 3.0, 0.5, 1.5  # single and double transitions, transversions, mismatches
EXCHANGEABILITIES = [
    [0, S, D, V, V, V, M],
    [S, 0, S, V, V, V, M],
    [D, S, 0, V, V, V, M],
    [V, V, V, 0, S, D, M],
    [V, V, V, S, 0, S, M],
    [V, V, V, D, S, 0, M],
    [M, M, M, M, M, M, 0],
]
TRUTH = Otrna(Model(np.array(EXCHANGEABILITIES), np.array([0.15, 0.08, 0.25, 0.15, 0.07, 0.22, 0.08])), k80(4))


def naive_distance(otrna, row, other):
    facing = [(STATES[one], STATES[two]) for one, two in zip(row, other, strict=True) if UNKNOWN not in (one, two)]
    singles = [["ACGU".index(base) for base in both] for both in facing if len("".join(both)) == 2]
    pairs = [[PAIRS.index(p) if p in PAIRS else 6 for p in both] for both in facing if len("".join(both)) == 4]

    def most_likely(model, sites):
        def cost(time):
            chances = np.mean([expm(rate * time * model.rate_matrix) for rate in model.rates], axis=0)
            return -np.log(chances[tuple(np.transpose(sites))]).sum()

        return minimize_scalar(cost, bounds=(1e-9, 10), options={"xatol": 1e-8}).x

    changes = len(singles) * most_likely(otrna.single, singles) + len(pairs) * most_likely(otrna.paired, pairs)
    return changes / (len(singles) + len(pairs))


@pytest.mark.parametrize("shape", [None, 0.7])
def test_distances_match_the_definition(shape):
    rng, otrna = np.random.default_rng(0), TRUTH.with_gamma(shape)
    rows = with_unknowns(simulate_alignment(random_tree(5, rng), random_model(20, rng), 400, rng), rng).rows
    expected = [naive_distance(otrna, row, other) for row, other in product(rows[:2], rows[2:])]
    assert otrna.distances_between(rows[:2], rows[2:]).ravel() == pytest.approx(expected, abs=5e-5)


def test_a_site_that_is_paired_in_one_row_only_is_not_shared():
    singles, mixed, pairs = np.array([[[0, 1, 2]], [[0, 1, 13]], [[13, 13, 13]]], np.uint8)
    assert TRUTH.distances_between(singles, mixed, min_shared_sites=2) == 0
    assert np.isnan(TRUTH.distances_between(singles, mixed, min_shared_sites=3))
    assert np.isnan(TRUTH.distances_between(singles, pairs, min_shared_sites=0))


def test_known_rates_are_recovered():
    rng = np.random.default_rng(0)
    tree = random_tree(300, rng, 0.02)
    states_of_pairs = np.array([STATES.index(pair) for pair in [*PAIRS, "AG"]])
    paired, single = (simulate_alignment(tree, half, 2000, rng).rows for half in (TRUTH.paired, TRUTH.single))
    fitted = fit_otrna(labelled(np.hstack([states_of_pairs[paired], single])))
    for half, truth in [(fitted.paired, TRUTH.paired), (fitted.single, TRUTH.single)]:
        upper = np.triu_indices(truth.n_states, 1)
        found, expected = ((model.rate_matrix / model.frequencies)[upper] for model in (half, truth))
        assert found == pytest.approx(expected, rel=0.1)


def test_rows_without_pairs_have_kimuras_distance():
    rows = np.array([[0, 1, 2, 3] * 60, [0, 1, 2, 3] * 50 + [2, 1, 2, 3] * 5 + [2, 0, 0, 3] * 5], np.uint8)
    transitions, transversions = 15 / 240, 5 / 240
    kimura = -np.log(1 - 2 * transitions - transversions) / 2 - np.log(1 - 2 * transversions) / 4
    assert fit_otrna(labelled(rows)).distances_between(rows, rows)[0, 1] == pytest.approx(kimura, rel=0.01)
