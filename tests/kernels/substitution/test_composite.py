from dataclasses import replace

import numpy as np
import pytest

from regnum.kernels.phylo.simulation import simulate_alignment
from regnum.kernels.substitution.coding import UNKNOWN, recode
from regnum.kernels.substitution.composite import TIMES, fit_all_pairs, fit_exchangeabilities, flat_model
from regnum.kernels.substitution.counting import count_within
from regnum.kernels.substitution.neighbours import fit_to_pairs, neighbouring_rows
from regnum.kernels.substitution.rows import MIN_SHARED_SITES
from regnum.storage.formats.paml import read_paml
from regnum.storage.formats.rna import read_structural_alignment
from support.alignments import dna, random_model, with_unknowns
from support.coded import expected_tables, flux_error, labelled, noiseless_counts
from support.trees import caterpillar, random_tree, tree_of

TREES = {
    "random": lambda rng: random_tree(1000, rng, 0.03),
    "balanced": lambda rng: tree_of((np.arange(1999) - 1) // 2, rng.exponential(0.03, 1999)),
    "caterpillar": lambda rng: replace(caterpillar(1000), lengths=rng.exponential(0.03, 1999)),
}


def fit_neighbours(alignment, min_shared_sites=MIN_SHARED_SITES):
    return fit_to_pairs(*neighbouring_rows(alignment, min_shared_sites), alignment.frequencies)


ESTIMATORS = [fit_neighbours, lambda alignment: fit_all_pairs(count_within(alignment.rows))]


@pytest.fixture(scope="module")
def bacterial(shared):
    return read_paml(str(shared / "reference/rrna/ssu_bacteria.paml"))


def error_under_gamma_rates(truth, shape_of_tree, seed):
    rng = np.random.default_rng(seed)
    alignment = simulate_alignment(TREES[shape_of_tree](rng), replace(truth, shape=0.5), 1071, rng)
    return flux_error(fit_neighbours(alignment), truth)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("shape_of_tree", TREES)
def test_neighbours_recover_the_bacterial_matrix(bacterial, shape_of_tree, seed):
    assert error_under_gamma_rates(bacterial, shape_of_tree, seed) <= 0.10


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("shape_of_tree", TREES)
def test_neighbours_recover_a_random_matrix(shape_of_tree, seed):
    truth = random_model(20, np.random.default_rng(100 + seed))
    assert error_under_gamma_rates(truth, shape_of_tree, seed) <= 0.10


def test_real_rows_give_the_reference_matrix(shared, bacterial):
    rows = recode(read_structural_alignment(str(shared / "data/rrna/ssu_bacteria_3000.sto.gz"))).rows[60:]
    assert flux_error(fit_neighbours(labelled(rows)), bacterial) < 0.02


def test_neither_the_order_of_the_rows_nor_unknown_sites_matter():
    rng = np.random.default_rng(0)
    rows = with_unknowns(simulate_alignment(random_tree(40, rng), random_model(20, rng), 400, rng), rng).rows
    other = np.pad(rng.permutation(rows), [(0, 0), (0, 9)], constant_values=UNKNOWN)
    assert np.array_equal(fit_neighbours(labelled(other)).rate_matrix, fit_neighbours(labelled(rows)).rate_matrix)


def test_expected_tables_give_the_exchangeabilities_back():
    truth = random_model(20, np.random.default_rng(0))
    tables = 1e6 * expected_tables(truth, TIMES) * (TIMES < 2)[:, None, None]
    fitted = fit_exchangeabilities(tables, flat_model(truth.frequencies))
    assert flux_error(fitted, truth) < 0.001


def test_all_pairs_without_noise_give_the_matrix_back():
    truth = random_model(20, np.random.default_rng(0))
    assert flux_error(fit_all_pairs(noiseless_counts(truth)), truth) < 0.01


@pytest.mark.parametrize("fit", ESTIMATORS)
@pytest.mark.parametrize(
    "rows",
    [
        [[0, 1] * 150],
        [[0, 1] * 150] * 5,
        [[UNKNOWN] * 300] * 3,
        [[0] * 200 + [UNKNOWN] * 100, [UNKNOWN] * 100 + [1] * 200],
    ],
)
def test_rows_without_a_usable_difference_are_refused(fit, rows):
    with pytest.raises(ValueError, match="no model can be fitted"):
        fit(labelled(rows))


@pytest.mark.parametrize("fit", ESTIMATORS)
@pytest.mark.parametrize(
    "rows",
    [
        [[0] * 300, [0] * 299 + [1]],
        [[0] * 300, [1] * 300],
        np.random.default_rng(0).integers(21, size=(2, 300)),
        np.random.default_rng(0).integers(4, size=(30, 300)),
    ],
)
def test_meagre_rows_give_a_sound_model(fit, rows):
    (chances,) = fit(labelled(rows)).transitions(np.array([0.1]))[0]
    assert np.all(chances > 0)
    assert chances.sum(axis=1) == pytest.approx(1)


def test_other_codes_are_refused():
    with pytest.raises(ValueError, match="20-state code"):
        fit_neighbours(dna("ACGT", "ACGA"), min_shared_sites=1)
