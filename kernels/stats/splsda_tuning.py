"""The size of an sPLS-DA model by repeated cross-validation, and how well it tells unseen samples apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from regnum.kernels.arrays import Floats, Floats2, Floats3, Ints, Mask
from regnum.kernels.stats.ranks import pairwise_auc
from regnum.kernels.stats.splsda import Model, fit_splsda
from regnum.kernels.stats.splsda_features import Features

SMALLEST_CLASS = 2
_SIGNIFICANT = 0.01
_SPARE_COMPONENTS = 2  # beyond the one for each class but the last


@dataclass(frozen=True)
class Search:
    """What to try, and how often. A class smaller than `folds` lowers their number."""

    keeps: tuple[int, ...] = (5, 10, 15)
    folds: int = 5
    repeats: int = 10

    def __post_init__(self) -> None:
        if not self.keeps or self.keeps[0] < 1 or list(self.keeps) != sorted(set(self.keeps)):
            raise ValueError("the numbers of features to keep must be positive and ascend")
        if self.folds < 2 or self.repeats < 1:
            raise ValueError("cross-validation needs at least two folds and one repeat")


@dataclass(frozen=True, eq=False)
class Tuning:
    """The best size of each component that was tried, of which the first `n_components` are worth having.

    Attributes
    ----------
    errors : shape (components, the search's keeps, repeats)
        Balanced error rates, with the earlier components at their best sizes.
    """

    keeps: tuple[int, ...]
    n_components: int
    errors: Floats3


def stratified_folds(classes: Ints, is_used: Mask, most: int, random: np.random.Generator) -> list[Mask]:
    """The held-out samples of each fold. Every fold has some of every class."""
    used = random.permutation(np.flatnonzero(is_used))
    n_folds = min(most, int(np.bincount(classes[used]).min()))
    fold_of = np.full(len(classes), -1)
    fold_of[used[np.argsort(classes[used], kind="stable")]] = np.arange(len(used)) % n_folds
    return [fold_of == fold for fold in range(n_folds)]


def tune(
    features: Features, classes: Ints, search: Search, random: np.random.Generator, is_used: Mask | None = None
) -> Tuning:
    """Each component takes the size with the lowest error, the smallest on ties, before the next is tried.

    A component is worth having if the errors with it are lower than the best so far, by a one-sided Welch test at
    P < 0.01. The search ends once there are no errors, or when a component beyond one for each class but the last is
    not worth having.
    """
    is_used = np.ones(len(classes), np.bool_) if is_used is None else is_used
    sizes = np.bincount(classes[is_used], minlength=classes.max(initial=0) + 1)
    if sizes.min() < SMALLEST_CLASS:
        raise ValueError(f"cross-validation needs {SMALLEST_CLASS} samples of each class")
    folds = [fold for _ in range(search.repeats) for fold in stratified_folds(classes, is_used, search.folds, random)]
    models = [Model.empty(features, classes, is_used & ~fold) for fold in folds]
    keeps, errors, n_components, lowest = [], [], 0, None
    for number in range(1, len(sizes) + _SPARE_COMPONENTS):
        rivals = [model.extensions(search.keeps) for model in models]
        wrong = np.array([[_wrong(model, fold) for model in each] for each, fold in zip(rivals, folds, strict=True)])
        wrong = wrong.reshape(search.repeats, -1, *wrong.shape[1:]).sum(axis=1)
        errors.append((wrong / sizes).mean(axis=2).T)
        best = int(np.argmin(errors[-1].mean(axis=1).round(12)))
        keeps.append(search.keeps[best])
        models = [each[best] for each in rivals]
        if lowest is None or _is_lower(errors[-1][best], lowest):
            n_components, lowest = number, errors[-1][best]
        if not lowest.any() or (number >= len(sizes) and n_components < number):
            break
    return Tuning(tuple(keeps), n_components, np.array(errors))


def auroc(fitted: Floats2, classes: Ints) -> Floats:
    """Of each class against the rest."""
    return np.array(
        [pairwise_auc(column, (classes == each).astype(np.int64), 2)[1, 0] for each, column in enumerate(fitted.T)]
    )


def held_out_auroc(features: Features, classes: Ints, search: Search, random: np.random.Generator) -> Floats:
    """By nested cross-validation: each fold is scored by a model that was tuned and fitted without it.

    The folds' values are averaged, since scores from different models are not on one scale. Where a class has one
    sample left, nothing can be tuned, and the model has the smallest components, one for each class but the last.
    """
    values = []
    for fold in stratified_folds(classes, np.ones(len(classes), np.bool_), search.folds, random):
        sizes = np.bincount(classes[~fold], minlength=classes.max() + 1)
        keeps: Sequence[int] = search.keeps[:1] * (len(sizes) - 1)
        if sizes.min() >= SMALLEST_CLASS:
            tuning = tune(features, classes, search, random, ~fold)
            keeps = tuning.keeps[: tuning.n_components]
        values.append(auroc(fit_splsda(features, classes, keeps, ~fold).fitted[fold], classes[fold]))
    return np.asarray(np.mean(values, axis=0))


def _wrong(model: Model, fold: Mask) -> Ints:
    """How many of each class are miscalled."""
    classes = model.classes[fold]
    return np.bincount(classes[model.calls(fold) != classes], minlength=model.fitted.shape[1])


def _is_lower(errors: Floats, others: Floats) -> bool:
    drop, n = round(others.mean() - errors.mean(), 12), len(errors)
    variances = np.array([errors.var(), others.var()]) / max(n - 1, 1)  # of the means
    if drop <= 0 or not variances.any():
        return bool(drop > 0)
    freedom = (n - 1) * variances.sum() ** 2 / (variances @ variances)
    return bool(stdtr(freedom, -drop / np.sqrt(variances.sum())) < _SIGNIFICANT)
