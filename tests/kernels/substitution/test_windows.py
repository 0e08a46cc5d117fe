import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm, logm

from regnum.kernels.phylo.models import Model, symmetric
from regnum.kernels.phylo.simulation import simulate_alignment
from regnum.kernels.substitution.coding import UNKNOWN, recode
from regnum.kernels.substitution.counting import count_within
from regnum.kernels.substitution.multiple_hits import Cubic
from regnum.kernels.substitution.windows import AUTO_WIDTHS, fit_windows, slide_windows
from regnum.storage.formats.rna import read_structural_alignment
from support.alignments import random_model
from support.coded import flux_error, noiseless_counts
from support.trees import random_tree

EVEN = Model(symmetric(np.random.default_rng(0).uniform(0.5, 2, 190), 20), np.full(20, 0.05))


def sampled_counts(model, n_rows):
    rng = np.random.default_rng(1)
    return count_within(simulate_alignment(random_tree(n_rows, rng), model, 200, rng).rows)


@pytest.mark.parametrize("cubic", [Cubic(-1.0, 0.13), Cubic(-0.9, -0.3), Cubic(-1.0, 1.0), Cubic(-2.0, 1.0)])
def test_the_correction_solves_the_differential_equation(cubic):
    observed, start = np.linspace(0.05, 0.7, 9), 1e-9
    solution = solve_ivp(
        lambda d, _: 1 / (d + cubic.c1 * d**2 + cubic.c2 * d**3),
        (start, 0.7),
        [np.log(start)],
        t_eval=observed,
        rtol=1e-11,
        atol=1e-11,
    )
    assert cubic.corrected(observed) == pytest.approx(np.exp(solution.y[0]), rel=1e-7)


def test_the_correction_ends_at_the_first_root():
    corrected = Cubic(-2.0, 0.0).corrected(np.array([0, 0.25, 0.5, 0.75, np.nan]))
    assert corrected == pytest.approx([0, 0.25 / (1 - 2 * 0.25), np.nan, np.nan, np.nan], nan_ok=True)


def test_a_cubic_needs_two_distances():
    observed = np.array([0.1, 0.4])
    assert Cubic.fitted(observed, observed - 0.8 * observed**2 + 0.3 * observed**3) == pytest.approx((-0.8, 0.3))
    assert Cubic.fitted(observed[[0, 0]], observed) is None


def test_each_window_matches_the_definition():
    counts = sampled_counts(EVEN, 100)
    windows = slide_windows(counts, 0.1)
    assert len(windows.lows) == 200 + 2 - 20
    assert 0 < windows.has_rates.sum() < windows.is_usable.sum() < len(windows.lows)
    for first in range(len(windows.lows)):
        table = counts.tables[first : first + 20].sum(axis=0)
        assert (windows.lows[first], windows.highs[first]) == (first / 200, (first + 20) / 200)
        assert windows.n_pairs[first] == counts.n_used[first : first + 20].sum()
        assert windows.is_usable[first] == table.sum(axis=1).all()
        if windows.has_rates[first]:
            frequencies, mutability = table.sum(axis=1) / table.sum(), table / table.sum(axis=1)[:, None]
            logarithm = logm(mutability)
            assert np.allclose(windows.mutabilities[first], mutability)
            assert windows.least_eigenvalues[first] == pytest.approx(np.linalg.eigvals(mutability).real.min())
            assert windows.observed[first] == pytest.approx(1 - frequencies @ mutability.diagonal())
            assert windows.derivatives[first] == pytest.approx(-frequencies @ (mutability @ logarithm).diagonal())
            assert np.allclose(windows.rate_matrices[first] * windows.corrected[first], logarithm)
            assert windows.n_negative[first] == (np.triu(logarithm, 1) < -1e-12).sum()


def test_clipped_residuals_match_the_definition():
    fit = fit_windows(sampled_counts(EVEN, 100), 0.1, clip=True)
    windows = fit.windows

    def residual(window, others):
        rates = np.maximum(windows.rate_matrices[window], 0)
        rates -= np.diag(rates.sum(axis=1))
        seen = zip(windows.corrected[others], windows.mutabilities[others], strict=True)
        return np.mean([np.linalg.norm(expm(p * rates) - m, 2) / np.linalg.norm(m, 2) for p, m in seen])

    assert np.array_equal(np.isfinite(fit.residuals), windows.has_rates)
    for window in np.flatnonzero(windows.has_rates)[::10]:
        assert fit.residuals[window] == pytest.approx(residual(window, windows.has_rates))
    assert fit.mean_residual == fit.residuals[fit.universal] == np.nanmin(fit.residuals)
    assert fit.mean_residual_of_usable == pytest.approx(residual(fit.universal, np.isfinite(windows.corrected)))


def test_counts_without_noise_give_the_matrix_back():
    truth = random_model(20, np.random.default_rng(0))
    fit = fit_windows(noiseless_counts(truth), 0.02)
    assert fit.windows.why_none_is_valid is None
    assert np.array_equal(np.isfinite(fit.residuals), fit.windows.is_valid)
    assert flux_error(fit.model, truth) < 0.001
    speed = -fit.model.frequencies @ fit.windows.rate_matrices[fit.universal].diagonal()
    assert speed == pytest.approx(1, abs=0.01)


def test_auto_takes_the_width_with_the_most_valid_windows():
    counts = sampled_counts(EVEN, 1000)
    n_valid = [slide_windows(counts, width).is_valid.sum() for width in AUTO_WIDTHS]
    assert fit_windows(counts).windows.is_valid.sum() == max(n_valid) > min(n_valid)


def test_real_rows_give_the_reference_windows(shared):
    counts = count_within(recode(read_structural_alignment(str(shared / "data/rrna/ssu_bacteria_3000.sto.gz"))).rows)
    windows = slide_windows(counts, 0.1)
    assert (windows.is_usable.sum(), windows.has_rates.sum(), windows.is_valid.sum()) == (399, 137, 2)
    assert windows.cubic == pytest.approx((-1.001, 0.133), abs=0.0005)


ALL_STATES = (np.arange(400) % 20).astype(np.uint8)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([ALL_STATES, np.full(400, UNKNOWN)], "share enough sites"),
        ([ALL_STATES % 4, ALL_STATES % 3], "no window holds all 20 states"),
        ([ALL_STATES, ALL_STATES], "differ nowhere"),
        ([ALL_STATES, ALL_STATES[::-1]], "eigenvalue"),
        ([ALL_STATES, np.r_[1, ALL_STATES[1:]]], "the cubic needs two"),
    ],
)
@pytest.mark.parametrize("clip", [False, True])
def test_too_little_data_gives_a_reason_and_no_model(rows, reason, clip):
    fit = fit_windows(count_within(np.array(rows, np.uint8)), clip=clip)
    assert fit.model is fit.universal is None
    assert reason in fit.windows.why_none_is_valid


def test_negative_rates_void_every_window_unless_they_are_clipped():
    counts = sampled_counts(EVEN, 20)
    assert fit_windows(counts).model is None
    clipped = fit_windows(counts, clip=True)
    assert "has negative rates" in clipped.windows.why_none_is_valid
    assert clipped.model.exchangeabilities[np.triu_indices(20, 1)].min() == 0


@pytest.mark.parametrize("width", [0, 1.5, np.nan])
def test_a_bad_width_is_refused(width):
    with pytest.raises(ValueError, match="width"):
        fit_windows(sampled_counts(EVEN, 3), width)
