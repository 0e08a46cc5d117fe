import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.stats import mannwhitneyu, ttest_ind

from regnum.kernels.stats.splsda import between_class_share, fit_splsda
from regnum.kernels.stats.splsda_features import Features
from regnum.kernels.stats.splsda_tuning import Search, auroc, held_out_auroc, stratified_folds, tune


def naive_splsda(x, classes, keeps, is_training):
    """Dense, with both matrices deflated. The loadings, and the estimated indicators of all rows."""
    y = np.eye(classes.max() + 1)[classes][is_training]
    spread = x[is_training].std(axis=0, ddof=1)
    scaled = (x - x[is_training].mean(axis=0)) / np.where(spread > 1e-12, spread, np.inf)
    x0, y0 = scaled[is_training], (y - y.mean(axis=0)) / y.std(axis=0, ddof=1)
    left, rest, loadings, variates = x0.copy(), y0.copy(), [], []
    for keep in keeps:
        m = left.T @ rest
        b = np.linalg.svd(m, full_matrices=False)[2][0]
        for _ in range(100):
            z = m @ b
            a = np.sign(z) * np.maximum(np.abs(z) - np.sort(np.abs(z))[-keep - 1], 0)
            a /= np.linalg.norm(a)
            b = m.T @ a / np.linalg.norm(m.T @ a)
        t = left @ a
        left, rest = left - np.outer(t, t @ left) / (t @ t), rest - np.outer(t, t @ rest) / (t @ t)
        loadings.append(a * np.sign(a[np.abs(a).argmax()]))
        variates.append(t)
    a, t = np.transpose(loadings), np.transpose(variates)
    return a.T, scaled @ a @ np.linalg.solve(t.T @ x0 @ a, t.T @ y0) * y.std(axis=0, ddof=1) + y.mean(axis=0)


def simulated(sizes, n_features, effect, seed, density=0.3):
    """Sparse noise, in which features 3c to 3c + 2 are higher in class c."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = rng.exponential(size=(len(classes), n_features)) * (rng.random((len(classes), n_features)) < density)
    x[:, : 3 * len(sizes)] += effect * np.repeat(np.eye(len(sizes)), 3, axis=1)[classes]
    return x, classes


def dense_loadings(model):
    loadings = np.zeros((len(model.components), model.features.n_features))
    for row, component in zip(loadings, model.components, strict=True):
        row[component.features] = component.loadings
    return loadings


@pytest.fixture(scope="module")
def reference(shared):
    def read(name, outcome):
        table = pd.read_csv(shared / "reference" / "grammar" / f"splsda_{name}.tsv", sep="\t")
        return table[table["outcome"] == outcome]

    table = pd.read_csv(shared / "reference" / "grammar" / "splsda_matrix.tsv", sep="\t", index_col="sample")
    return table, table.drop(columns=["class", "domain"]), read


@pytest.mark.parametrize(("outcome", "keeps"), [("domain", (15, 15)), ("class", (15, 10, 15, 5))])
def test_loadings_variates_and_predictions_are_those_of_mixomics(reference, outcome, keeps):
    table, x, read = reference
    names, classes = np.unique(table[outcome], return_inverse=True)
    features = Features.of(x.to_numpy())
    model = fit_splsda(features, classes, keeps, tolerance=1e-14)
    loadings = read("loadings", outcome).pivot(index="comp", columns="feature", values="loading")
    loadings = loadings.reindex(columns=x.columns).fillna(0).to_numpy()
    variates = read("variates", outcome).pivot(index="comp", columns="sample", values="variate")[x.index].to_numpy()
    signs = np.sign((loadings * dense_loadings(model)).sum(axis=1, keepdims=True))
    assert dense_loadings(model) == pytest.approx(signs * loadings, abs=1e-6)
    assert np.array([each.variate for each in model.components]) == pytest.approx(signs * variates, abs=1e-6)

    is_training = ~x.index.str.endswith(("_5", "_6"))
    model = fit_splsda(features, classes, keeps[:2], is_training, tolerance=1e-14)
    theirs, held_out = read("predictions", outcome), x.index[~is_training]
    estimates = theirs.pivot(index="sample", columns="class", values="y_hat").loc[held_out, names]
    assert model.fitted[~is_training] == pytest.approx(estimates.to_numpy(), abs=1e-6)
    tied = theirs.groupby("sample")["called"].first()[held_out].str.split("/")
    assert all(call in theirs for call, theirs in zip(names[model.calls(~is_training)], tied, strict=True))


@pytest.mark.parametrize("sizes", [(30, 12), (20, 9, 14), (8,) * 10])
@pytest.mark.parametrize("effect", [0, 2])
def test_the_fit_matches_dense_deflation(sizes, effect):
    x, classes = simulated(sizes, 900, effect, seed=len(sizes))
    is_training = ~stratified_folds(classes, np.ones(len(x), bool), 4, np.random.default_rng(0))[0]
    x[:, -1], x[:, -2], x[is_training, -3] = 0.3, 0, 0.7
    model = fit_splsda(Features.of(csr_array(x)), classes, (4, 2, 7), is_training, tolerance=1e-22)
    loadings, fitted = naive_splsda(x, classes, (4, 2, 7), is_training)
    assert dense_loadings(model) == pytest.approx(loadings, abs=1e-8)
    assert model.fitted == pytest.approx(fitted, abs=1e-8)


def test_held_out_samples_have_no_effect_on_the_fit():
    x, classes = simulated((15, 15, 15), 60, 1, seed=0)
    is_training = np.arange(45) < 36
    one = fit_splsda(Features.of(x), classes, (5, 5), is_training)
    x[36:], classes[36:] = 100 * x[:9], 0
    other = fit_splsda(Features.of(x), classes, (5, 5), is_training)
    assert other.fitted[:36] == pytest.approx(one.fitted[:36], abs=1e-12)


def test_features_that_tie_are_all_dropped_or_all_kept():
    x, classes = simulated((10, 10), 400, 0, seed=1)
    x[:, 100:300] = np.outer(classes + 0.2 * x[:, 0], np.linspace(0.1, 7, 200))
    (component,) = fit_splsda(Features.of(x), classes, [5]).components
    assert component.is_tied
    assert component.features.tolist() == list(range(100, 300))
    assert component.loadings == pytest.approx(200**-0.5)
    x[:, 7] = classes
    (component,) = fit_splsda(Features.of(x), classes, [5]).components
    assert (component.features.tolist(), component.loadings.tolist(), component.is_tied) == ([7], [1], False)


@pytest.mark.parametrize(
    ("x", "n_components"),
    [
        (np.zeros((6, 0)), 0),
        (np.full((6, 3), 0.1), 0),
        (np.array([[0, 0, 0, 2, 2, 2], [1, 2, 3, 1, 5, 0]] * 9).T, 1),
        (np.array([[1, 0, 2, 3, 0, 5], [1, 2, 3, 1, 5, 0]]).T, 2),
    ],
)
def test_components_end_when_nothing_is_left_to_explain(x, n_components):
    features, classes = Features.of(x), np.repeat([0, 1], 3)
    model = fit_splsda(features, classes, [5] * 4)
    assert len(model.components) == n_components
    assert model.fitted.sum(axis=1) == pytest.approx(1)
    assert np.isfinite(held_out_auroc(features, classes, Search(repeats=2), np.random.default_rng(0))).all()


def test_bad_arguments_are_refused():
    features = Features.of(np.eye(4))
    for classes in ([0, 0, 0, 0], [0, 0, 2, 2], [0, 1], [0, 1, -1, 1]):
        with pytest.raises(ValueError, match="class"):
            fit_splsda(features, np.array(classes), [1])
    with pytest.raises(ValueError, match="one feature"):
        fit_splsda(features, np.array([0, 0, 1, 1]), [0])
    with pytest.raises(ValueError, match="2 samples"):
        tune(features, np.array([0, 0, 0, 1]), Search(), np.random.default_rng(0))
    with pytest.raises(ValueError, match="finite"):
        Features.of(np.array([[np.nan]]))
    with pytest.raises(ValueError, match="ascend"):
        Search((10, 5))
    with pytest.raises(ValueError, match="two folds"):
        Search(folds=1)


def test_folds_share_out_each_class_and_a_small_class_lowers_their_number():
    classes = np.repeat([0, 1, 2], [20, 4, 8])
    is_used = np.arange(32) != 22
    folds = np.array(stratified_folds(classes, is_used, 5, np.random.default_rng(0)))
    assert folds.sum(axis=0).tolist() == is_used.tolist()
    assert np.sort(folds @ np.eye(3)[classes], axis=0).T.tolist() == [[6, 7, 7], [1, 1, 1], [2, 3, 3]]


def test_tuning_follows_from_the_errors_of_dense_fits():
    x, classes = simulated((24, 10, 14), 50, 1.2, seed=3)
    search = Search((2, 6), folds=3, repeats=4)
    tuning = tune(Features.of(x), classes, search, np.random.default_rng(5))
    rng = np.random.default_rng(5)
    for repeat in range(search.repeats):
        calls = np.empty((2, len(x)), int)
        for fold in stratified_folds(classes, np.ones(len(x), bool), 3, rng):
            for row, keep in zip(calls, search.keeps, strict=True):
                row[fold] = naive_splsda(x, classes, (tuning.keeps[0], keep), ~fold)[1][fold].argmax(axis=1)
        balanced = np.mean([(calls[:, classes == each] != each).mean(axis=1) for each in range(3)], axis=0)
        assert tuning.errors[1, :, repeat] == pytest.approx(balanced)

    best = tuning.errors.mean(axis=2).argmin(axis=1)
    assert tuning.keeps == tuple(search.keeps[each] for each in best)
    errors, chosen = tuning.errors[np.arange(len(best)), best], 0
    for later in range(1, len(errors)):
        if ttest_ind(errors[later], errors[chosen], equal_var=False, alternative="less").pvalue < 0.01:
            chosen = later
    assert 1 < tuning.n_components == chosen + 1 < len(errors)


def test_planted_features_are_found_with_the_smallest_model():
    x, classes = simulated((30, 12), 2000, 8, seed=4)
    features, search = Features.of(x), Search((6, 12), repeats=3)
    tuning = tune(features, classes, search, np.random.default_rng(0))
    assert (tuning.keeps, tuning.n_components) == ((6,), 1)
    assert fit_splsda(features, classes, tuning.keeps).components[0].features.tolist() == list(range(6))
    assert held_out_auroc(features, classes, search, np.random.default_rng(0)).tolist() == [1, 1]


def test_without_signal_the_held_out_auroc_is_a_half_though_training_flatters():
    held_out, training = [], []
    for seed in range(20):
        x, classes = simulated((35, 25), 500, 0, seed)
        features = Features.of(x)
        held_out.append(held_out_auroc(features, classes, Search(folds=3, repeats=2), np.random.default_rng(seed))[0])
        training.append(auroc(fit_splsda(features, classes, [10]).fitted, classes)[0])
    assert np.mean(held_out) == pytest.approx(0.5, abs=0.06)  # three standard errors
    assert np.mean(training) > 0.85


def test_auroc_and_the_between_class_share_match_their_definitions():
    x, classes = simulated((9, 14, 6), 9, 0.5, seed=6)
    for each, value in enumerate(auroc(x[:, :3], classes)):
        inside, outside = x[classes == each, each], x[classes != each, each]
        assert value == pytest.approx(mannwhitneyu(inside, outside).statistic / len(inside) / len(outside))
    means = np.array([x[classes == each, 0].mean() for each in classes])
    assert between_class_share(x[:, 0], classes) == pytest.approx(means.var() / x[:, 0].var())
