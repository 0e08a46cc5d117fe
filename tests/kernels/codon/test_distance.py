import math
from collections import Counter

import numpy as np
import pytest
from scipy import optimize, stats

from regnum.kernels.codon import distance, occ
from regnum.kernels.codon.counting import count_triplets
from regnum.kernels.codon.fits import fit_cells, fit_pooled, model_probabilities
from regnum.kernels.codon.genetic_code import CODON_INDEX, genetic_code
from regnum.kernels.codon.simulate import simulate_genes

CODE = genetic_code(11)


def simulated(n_genes, xi, gamma, seed=0):
    random = np.random.default_rng(seed)
    genes = simulate_genes(random.integers(50, 500, n_genes), xi, gamma, np.ones(64), np.ones(n_genes), random)
    return count_triplets(genes).sense_counts(CODE)


def beanbag_counts(random, n_genes=1500):
    counts = np.zeros((64, n_genes), np.int32)
    for first, second in occ.PAIR_CODONS:
        length = random.poisson(9, n_genes)
        counts[first] = random.binomial(length, 0.7)
        counts[second] = length - counts[first]
    return counts


def measured(counts, code=CODE):
    return distance.measure_distance(counts, code, np.random.default_rng(0))


def test_the_table_matches_the_definition():
    counts = simulated(300, 0.5, 0.5)
    expected = Counter(
        (aa, first + second - 5, first)
        for aa, pair in enumerate(occ.PAIRS.values())
        for first, second in zip(*(counts[CODON_INDEX[codon]].tolist() for codon in pair), strict=True)
        if 5 <= first + second <= 15
    )
    table = occ.tabulate(counts, CODE)
    assert {place: n for place, n in np.ndenumerate(table) if n} == expected


@pytest.mark.parametrize(("xi", "gamma"), [(1, 1), (0.6, 0.6), (0.8, 0.2), (-0.3, 1.4), (1.6, 1.9), (0.9, -0.6)])
def test_a_table_proportional_to_the_model_returns_its_parameters(xi, gamma):
    table = np.zeros((1, 11, 16))
    for length in range(5, 16):
        # The paper's energy, not the form that the code uses.
        energy = [-xi * math.log(math.comb(length, k)) + (gamma - xi) * math.lgamma(k + 1) for k in range(length + 1)]
        table[0, length - 5, : length + 1] = 100 * np.exp(-np.array(energy)) / np.exp(-np.array(energy)).sum()
    pooled, cells = fit_pooled(table), fit_cells(table)
    assert (pooled.xi[0], pooled.gamma[0]) == pytest.approx((xi, gamma), abs=1e-8)
    assert cells.d == pytest.approx(np.full((1, 11), math.hypot(xi - 1, gamma - 1)), abs=1e-5)


def test_cell_fits_match_scipys():
    table = occ.tabulate(simulated(1500, 0.7, 0.3), CODE)
    cells = fit_cells(table)
    for aa, cell in list(np.ndindex(9, 11))[::7]:
        length = cell + 5
        shares = table[aa, cell, : length + 1] / table[aa, cell].sum()
        full = optimize.least_squares(
            lambda p, n=length, f=shares: model_probabilities(*p, n) - f, [1, 1], xtol=1e-14, ftol=1e-14, gtol=1e-14
        )
        assert (cells.xi[aa, cell], cells.gamma[aa, cell]) == pytest.approx(full.x, abs=1e-5)
        assert cells.residual_full[aa, cell] == pytest.approx(2 * full.cost / (length + 1))
        grid = np.linspace(0, 1, 20_001)
        misfit = ((stats.binom.pmf(np.arange(length + 1), length, grid[:, None]) - shares) ** 2).mean(axis=1)
        assert cells.q[aa, cell] == pytest.approx(grid[misfit.argmin()], abs=1e-4)
        assert cells.residual_binomial[aa, cell] == pytest.approx(misfit.min(), abs=1e-8)


def test_simulated_genomes_give_back_their_d_within_its_error():
    fits = [measured(simulated(2000, 0.7, 0.3, seed)).pooled for seed in range(12)]
    estimates = np.array([distance.mean_present(fit.d) for fit in fits])
    error = np.mean([distance.se_of_mean(fit.d_se) for fit in fits])
    assert estimates.mean() == pytest.approx(math.hypot(0.3, 0.7), abs=3 * error / math.sqrt(12))
    assert 0.5 * error < estimates.std(ddof=1) < 1.6 * error


def test_swapping_a_pair_swaps_the_parameters_and_gene_order_changes_nothing():
    counts = simulated(800, 0.8, 0.3)
    swapped = counts[:, ::-1].copy()
    swapped[occ.PAIR_CODONS] = swapped[occ.PAIR_CODONS[:, ::-1]]
    one, other = measured(counts), measured(swapped)
    assert one.pooled.xi == pytest.approx(other.pooled.gamma)
    assert distance.paper_distances(one.cells) == pytest.approx(distance.paper_distances(other.cells), nan_ok=True)


@pytest.mark.parametrize("n_genes", [0, 1, 15])
def test_too_few_genes_give_no_value(n_genes):
    fit = measured(simulated(15, 1, 1)[:, :n_genes].copy())
    assert np.isnan([fit.pooled.d, fit.beanbag.d, distance.paper_distances(fit.cells)]).all()


def test_a_codon_that_never_occurs_gives_no_value_and_spares_the_others():
    counts = simulated(2000, 1, 1)
    counts[CODON_INDEX["GAG"]] = 0
    fit = measured(counts)
    for values in (fit.pooled.d, distance.paper_distances(fit.cells)):
        assert np.isnan(values).tolist() == [True] + [False] * 8
    assert (fit.chi_square[0], fit.freedom[0]) == (0, 0)


@pytest.mark.parametrize(("code", "missing"), [(1, ""), (4, ""), (12, ""), (6, "Q"), (10, "C"), (9, "NK"), (29, "Y")])
def test_an_amino_acid_with_other_codons_is_left_out(code, missing):
    fit = measured(simulated(600, 1, 1), genetic_code(code))
    assert "".join(aa for aa, d in zip(occ.AMINO_ACIDS, fit.pooled.d, strict=True) if np.isnan(d)) == missing


def test_the_dispersion_test_keeps_its_level_under_the_beanbag_and_sees_selection():
    def p_value(counts):
        chi_square, freedom = occ.pearson_chi_square(occ.tabulate(counts, CODE))
        return distance.dispersion_test(chi_square.sum(), freedom.sum())[1]

    random = np.random.default_rng(0)
    assert stats.kstest([p_value(beanbag_counts(random, 300)) for _ in range(200)], "uniform").pvalue > 0.001
    assert p_value(simulated(500, 0.6, 0.6)) < 1e-10


def test_a_beanbag_genome_has_no_excess_and_its_control_keeps_every_protein():
    fit = measured(beanbag_counts(np.random.default_rng(1), 20_000))
    assert distance.mean_present(fit.beanbag.d) > 0.3
    assert distance.mean_present(fit.pooled.d - fit.beanbag.d) == pytest.approx(0, abs=0.01)
    assert distance.mean_present(fit.control_pooled.d - fit.beanbag.d) == pytest.approx(0, abs=0.01)
    assert (fit.control_cells.n_genes == fit.cells.n_genes).all()


def test_the_bootstrap_interval_is_about_as_wide_as_the_standard_error_says():
    counts = simulated(2000, 0.7, 0.3)
    low, high = distance.bootstrap_interval(counts, CODE, 200, np.random.default_rng(0))
    fit = measured(counts).pooled
    assert low < distance.mean_present(fit.d) < high
    assert high - low == pytest.approx(2 * 1.96 * distance.se_of_mean(fit.d_se), rel=0.25)
