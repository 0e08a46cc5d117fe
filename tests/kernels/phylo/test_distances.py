from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.optimize import minimize_scalar

from regnum.kernels.phylo.distances import distance_matrix, distances_between
from regnum.kernels.phylo.models import LONGEST, jc69
from regnum.kernels.phylo.simulation import simulate_alignment
from support.alignments import dna, random_model, with_unknowns
from support.trees import random_tree


def naive_distance(first, second, model):
    known = (first < model.n_states) & (second < model.n_states)

    def cost(length):
        chances = np.mean([expm(model.rate_matrix * rate * length) for rate in model.rates], axis=0)
        return -np.log(chances[first[known], second[known]]).sum()

    return minimize_scalar(cost, bounds=(0, LONGEST), options={"xatol": 1e-9}).x


def simulated_rows(n_rows, model, rng):
    return with_unknowns(simulate_alignment(random_tree(n_rows, rng, 0.1), model, 300, rng), rng).rows


@pytest.mark.parametrize("n_states", [2, 4, 7, 20])
@pytest.mark.parametrize("shape", [None, 0.5])
def test_a_distance_has_the_highest_likelihood(n_states, shape):
    rng = np.random.default_rng(n_states)
    model = random_model(n_states, rng, shape)
    rows = simulated_rows(6, model, rng)
    expected = [naive_distance(first, second, model) for first, second in combinations(rows, 2)]
    np.testing.assert_allclose(distance_matrix(rows, model)[np.triu_indices(6, 1)], expected, rtol=3e-5)


def test_tiles_give_the_same_bits_as_the_whole():
    rng = np.random.default_rng(0)
    model = random_model(20, rng, 0.5)
    rows = simulated_rows(75, model, rng)
    blocks = np.split(rows, [0, 1, 40])
    tiles = [[distances_between(block, other, model) for other in blocks] for block in blocks]
    np.testing.assert_equal(np.block(tiles), distance_matrix(rows, model))


@pytest.mark.parametrize("n_differences", [0, 1, 50, 1000, 300_000])
def test_long_rows_meet_jukes_and_cantors_formula(n_differences):
    rows = np.zeros((2, 1_000_000), np.uint8)
    rows[1, :n_differences] = 2
    expected = -0.75 * np.log1p(-n_differences / 750_000)
    assert distance_matrix(rows, jc69())[0, 1] == pytest.approx(expected, rel=1e-5, abs=0)


def test_rows_that_are_alike_saturated_or_apart():
    rows = dna("ACGT", "ACGT", "CATG", "ANNN", "NNNN").rows
    np.testing.assert_equal(distance_matrix(rows, jc69())[0], [0, 0, LONGEST, 0, np.nan])
    np.testing.assert_equal(distance_matrix(rows, jc69(), min_shared_sites=4)[0], [0, 0, LONGEST, np.nan, np.nan])


def test_any_symbol_beyond_the_states_is_unknown():
    rows = np.array([[0, 1, 2, 3], [0, 1, 255, 5]], np.uint8)
    assert distance_matrix(rows, jc69())[0, 1] == 0


def test_rows_must_be_alike_in_type_and_length():
    with pytest.raises(ValueError, match="same number of sites"):
        distances_between(dna("AC").rows, dna("ACG").rows, jc69())
    with pytest.raises(ValueError, match="uint8"):
        distance_matrix(np.full((2, 2), -1), jc69())
