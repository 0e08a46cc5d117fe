import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from regnum.kernels.phylo.tree import Tree
from regnum.kernels.stats.lasso import fit_lasso
from regnum.kernels.stats.regression import UndefinedFitError, least_squares, pgls
from regnum.storage.formats.newick import read_tree
from support.kinship import brownian, random_tree


def covariance(tree, tips):
    """The length of the path that two tips share, below the last ancestor of them all."""
    on_path = np.zeros((len(tips), len(tree.parents)))
    for row, node in enumerate(tips):
        while node > 0:
            on_path[row, node], node = 1, tree.parents[node]
    return on_path * np.where(on_path.all(axis=0), 0, tree.lengths) @ on_path.T


def dense_fit(v, predictors, y, scale):
    v = v * np.where(np.eye(len(v)), 1, scale)
    n, inverse = len(y), np.linalg.inv(v)

    def solve(x):
        information = np.linalg.inv(x.T @ inverse @ x)
        b = information @ x.T @ inverse @ y
        return b, information, (y - x @ b) @ inverse @ (y - x @ b)

    b, information, q = solve(np.column_stack([np.ones(n), predictors]))
    log_likelihood = -n / 2 * np.log(2 * np.pi * q / n) - np.linalg.slogdet(v)[1] / 2 - n / 2
    return b, np.sqrt(information.diagonal() * q / (n - len(b))), 1 - q / solve(np.ones((n, 1)))[2], log_likelihood


@given(st.integers(0, 10**6), st.integers(6, 25), st.floats(0, 0.999))
def test_pgls_is_the_dense_formula_on_any_of_the_tips(seed, n, scale):
    random = np.random.default_rng(seed)
    tree = random_tree(30, random, most_children=4)
    tips, x, y = random.choice(tree.tips, n, replace=False), random.normal(5, 2, (n, 2)), random.normal(size=n)
    v, fit = covariance(tree, tips), pgls(tree, tips, x, y, scale)
    estimates, errors, r2, log_likelihood = dense_fit(v, x, y, scale)
    assert [*fit.estimates, *fit.errors, fit.r2] == pytest.approx([*estimates, *errors, r2], rel=1e-6, abs=1e-9)
    assert fit.log_likelihood == pytest.approx(log_likelihood)
    assert (
        pgls(tree, tips, x, y).log_likelihood >= max(dense_fit(v, x, y, at)[3] for at in np.arange(0, 1, 0.02)) - 1e-6
    )


def test_pgls_matches_nlme(shared):
    folder = shared / "reference" / "codon"
    data, tree = pd.read_csv(folder / "pgls_data.tsv", sep="\t"), read_tree(str(folder / "pgls_tree.nwk"))
    tips, expected = (
        np.array(list(map(tree.labels.index, data.species))),
        pd.read_csv(folder / "pgls_expected.tsv", sep="\t"),
    )
    for (model, mode, scale), rows in expected.groupby(["model", "lambda_mode", "lambda"]):
        x, y = data[model[2:].split("+")].to_numpy(), np.log10(data.doubling_hours.to_numpy())
        fit, first = pgls(tree, tips, x, y, None if mode == "ML" else scale), rows.iloc[0]
        assert [fit.pagel_lambda, fit.log_likelihood, fit.r2] == pytest.approx(
            [scale, first.loglik, first.r2], abs=1e-4
        )
        assert [*fit.estimates, *fit.errors] == pytest.approx([*rows.estimate, *rows.se], abs=1e-4)
        assert fit.p == pytest.approx(rows.p.to_numpy(), rel=1e-4)


def test_least_squares_is_scipys_far_from_the_origin():
    random = np.random.default_rng(0)
    x = 1e9 + random.normal(size=40)
    y = 2 * (x - 1e9) + random.normal(size=40)
    fit, theirs = least_squares(x[:, None], y), stats.linregress(x, y)
    assert fit.estimates == pytest.approx([theirs.intercept, theirs.slope])
    assert [fit.errors[1], fit.p[1], fit.r2] == pytest.approx([theirs.stderr, theirs.pvalue, theirs.rvalue**2])


def test_on_inherited_traits_pgls_keeps_its_level_and_ordinary_regression_does_not():
    random, p, found = np.random.default_rng(0), [], []
    tree = random_tree(120, random)
    for _ in range(400):
        x, y = brownian(tree, random), brownian(tree, random)
        p.append([pgls(tree, tree.tips, x[:, None], y).p[1], least_squares(x[:, None], y).p[1]])
        found.append(pgls(tree, tree.tips, x[:, None], y + 0.6 * x))
    with_tree, without = np.mean(np.array(p) < 0.05, axis=0)
    assert 0.02 < with_tree < 0.08
    assert without > 0.25
    assert np.mean([fit.p[1] < 0.05 for fit in found]) > 0.99
    assert np.mean([[fit.estimates[1], fit.pagel_lambda] for fit in found], axis=0) == pytest.approx([0.6, 1], abs=0.03)


def tree_of(parents, lengths):
    return Tree(np.array(parents), np.array(lengths, float), ("",) * len(parents), np.full(len(parents), np.nan))


def test_twin_tips_are_fitted():
    tree = tree_of([-1, 0, 1, 1, 0, 4, 4, 0], [0, 1, 0, 0, 1, 0, 0, 1])
    fit = pgls(tree, tree.tips, np.array([[1.0], [1], [2], [2], [4]]), np.array([1.0, 1, 3, 3, 2]))
    assert np.isfinite([fit.log_likelihood, *fit.errors]).all()


@pytest.mark.parametrize(
    ("x", "y", "first_length", "reason"),
    [
        ([1, 2, 3], [1, 3, 2], 1, "fewer than 4"),
        ([1, 1, 1, 1], [1, 3, 2, 4], 1, "same value"),
        ([1, 2, 3, 4], [2, 4, 6, 8], 1, "follows exactly"),
        ([1, 2, 3, 4], [1, 3, 2, 4], 0, "very root"),
    ],
)
def test_data_without_a_fit_say_why(x, y, first_length, reason):
    star = tree_of([-1, 0, 0, 0, 0], [0, first_length, 1, 1, 1])
    with pytest.raises(UndefinedFitError, match=reason):
        pgls(star, star.tips[: len(x)], np.array(x, float)[:, None], np.array(y, float))


def test_the_lasso_finds_planted_predictors_and_predicts_nothing_from_noise():
    random = np.random.default_rng(0)
    x = random.poisson(2, (80, 30)).astype(float)
    x[:, 0] = 3
    fit = fit_lasso(x, 0.5 * x[:, 7] - 0.3 * x[:, 20] + random.normal(0, 0.3, 80), random)
    assert np.argsort(-np.abs(fit.coefficients))[:2].tolist() == [7, 20]
    assert (fit.coefficients[7] > 0 > fit.coefficients[20], fit.coefficients[0], fit.r2_held_out > 0.7) == (
        True,
        0,
        True,
    )
    held_out = [fit_lasso(x, random.normal(size=80), random).r2_held_out for _ in range(12)]
    assert np.mean(held_out) < 0
    assert max(held_out) < 0.1


def test_entropies_against_log_sizes_give_the_lines_of_r(shared):
    genomes = pd.read_csv(shared / "reference/grammar/prototype_entropies.tsv", sep="\t")
    for row in pd.read_csv(shared / "reference/grammar/regressions_lm.tsv", sep="\t").itertuples():
        fit = least_squares(np.log10(genomes[[row.x.removeprefix("log10_")]].to_numpy()), genomes[row.y].to_numpy())
        expected = [row.intercept, row.slope, row.slope_se, row.r2, row.p]
        assert [*fit.estimates, fit.errors[1], fit.r2, fit.p[1]] == pytest.approx(expected, rel=1e-9)
