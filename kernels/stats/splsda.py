"""Sparse partial least squares discriminant analysis (Lê Cao et al. 2011), as mixOmics computes it.

The features are never deflated. What is left of the class indicators is orthogonal to every earlier variate, so its
product with the features is the same either way; and a new variate is a sum of a few columns, less its projections on
the earlier ones. Rows outside the training set go through the same arithmetic, and so come out predicted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from regnum.kernels.arrays import Floats, Floats2, Ints, Mask
from regnum.kernels.stats.splsda_features import Features

TOLERANCE = 1e-6  # of the squared change in a round
_MOST_ROUNDS = 100
_TIE = 1e-9  # relative; columns that are copies once they are scaled differ by rounding
_NOTHING_LEFT = 1e-9  # a correlation


@dataclass(frozen=True, eq=False)
class Component:
    """Its features ascend. Their loadings have length 1, and the largest is positive.

    Attributes
    ----------
    is_tied
        More features than were asked for tie as the best, and all are kept with one weight.
    variate
        Of every sample.
    """

    features: Ints
    loadings: Floats
    is_tied: bool
    variate: Floats


@dataclass(frozen=True, eq=False)
class Model:
    """`fitted` estimates the indicator of each class (column) for every sample."""

    features: Features
    classes: Ints
    is_training: Mask
    fitted: Floats2
    contrasts: Floats2  # from the indicators to an orthonormal basis of the scaled ones, which has a dimension fewer
    components: tuple[Component, ...] = ()

    @classmethod
    def empty(cls, features: Features, classes: Ints, is_training: Mask | None = None) -> Model:
        """Classes are numbered from 0. Those of samples outside the training set have no effect."""
        is_training = np.ones(len(classes), np.bool_) if is_training is None else is_training
        if not len(classes) == len(is_training) == features.n_samples or classes.min(initial=0) < 0:
            raise ValueError("each sample needs a class, numbered from 0")
        sizes = np.bincount(classes[is_training], minlength=classes.max(initial=0) + 1)
        if len(sizes) < 2 or not sizes.all():
            raise ValueError("there must be at least two classes, each with a training sample")
        shares = sizes / sizes.sum()
        spreads = np.sqrt(shares * (1 - shares))
        contrasts = np.linalg.svd(spreads[None, :])[2][1:].T / spreads[:, None]
        return cls(features, classes, is_training, np.broadcast_to(shares, (len(classes), len(sizes))), contrasts)

    def calls(self, samples: Mask) -> Ints:
        """The class with the largest estimate. Of classes that no component parts, it is the first."""
        fitted = self.fitted[samples]
        return np.asarray(np.argmax(fitted >= fitted.max(axis=1, keepdims=True) - _TIE, axis=1))

    def extensions(self, keeps: Sequence[int], tolerance: float = TOLERANCE) -> list[Model]:
        """With one more component, of each of these numbers of features. Unchanged if nothing is left to explain."""
        if min(keeps) < 1:
            raise ValueError("a component must keep at least one feature")
        residuals = -self.fitted
        residuals[np.arange(len(residuals)), self.classes] += 1
        products, scales = self.features.products(residuals @ self.contrasts, self.is_training)
        strongest = _Strongest(products, max(keeps))
        if strongest.largest <= _NOTHING_LEFT * np.count_nonzero(self.is_training):
            return [self] * len(keeps)
        start = np.linalg.eigh(products.T @ products)[1][:, -1]
        return [self._with(*_loadings(strongest, start, keep, tolerance), scales, residuals) for keep in keeps]

    def _with(self, features: Ints, loadings: Floats, is_tied: bool, scales: Floats, residuals: Floats2) -> Model:
        weights = self.is_training.astype(np.float64)
        variate = self.features.combination(features, loadings * scales[features])
        variate -= weights @ variate / weights.sum()
        for earlier in self.components:
            trained = weights * earlier.variate
            variate -= earlier.variate * (trained @ variate / (trained @ trained))
        trained = weights * variate
        fitted = self.fitted + np.outer(variate, trained @ residuals / (trained @ trained))
        component = Component(features, loadings, is_tied, variate)
        return replace(self, fitted=fitted, components=(*self.components, component))


def fit_splsda(
    features: Features,
    classes: Ints,
    keeps: Sequence[int],
    is_training: Mask | None = None,
    tolerance: float = TOLERANCE,
) -> Model:
    """A component for each of `keeps`, with at most that many features; fewer components if the data have no more."""
    model = Model.empty(features, classes, is_training)
    for keep in keeps:
        (model,) = model.extensions([keep], tolerance)
    return model


def between_class_share(values: Floats, classes: Ints) -> float:
    """Of the variance."""
    centred = values - values.mean()
    return float((np.bincount(classes, centred) ** 2 / np.bincount(classes)).sum() / (centred @ centred))


class _Strongest:
    """The features whose products have the largest norms. No other can score more than `bound` in any direction."""

    def __init__(self, products: Floats2, keep: int) -> None:
        self._all, self._norms = products, np.sqrt(np.einsum("ij,ij->i", products, products))
        self.largest = float(self._norms.max(initial=0))
        self._take(16 * keep)

    def widen(self) -> None:
        self._take(4 * len(self.features))

    def _take(self, count: int) -> None:
        self.bound = np.partition(self._norms, -count)[-count] if count < len(self._norms) else 0.0
        self.features = np.flatnonzero(self._norms >= self.bound)
        self.products = self._all[self.features]


def _loadings(strongest: _Strongest, direction: Floats, keep: int, tolerance: float) -> tuple[Ints, Floats, bool]:
    """Alternate between soft-thresholded loadings and a direction among the classes."""
    features, loadings = np.zeros(0, np.int64), np.zeros(0)
    for _ in range(_MOST_ROUNDS):
        before, earlier_direction = dict(zip(features.tolist(), loadings.tolist(), strict=True)), direction
        places, loadings, is_tied = _thresholded(strongest, direction, keep)
        features = strongest.features[places]
        if len(direction) == 1:  # two classes have one direction
            break
        direction = loadings @ strongest.products[places]
        direction /= np.sqrt(direction @ direction)
        if np.square(direction - earlier_direction).sum() < tolerance:
            changes = [now - before.pop(feature, 0) for feature, now in zip(features.tolist(), loadings, strict=True)]
            if np.square([*changes, *before.values()]).sum() < tolerance:
                break
    sizes = np.abs(loadings)
    return features, loadings * np.sign(loadings[np.argmax(sizes >= sizes.max() * (1 - _TIE))]), is_tied


def _thresholded(strongest: _Strongest, direction: Floats, keep: int) -> tuple[Ints, Floats, bool]:
    while True:
        scores = strongest.products @ direction
        sizes = np.abs(scores)
        cut, tie = np.partition(sizes, -keep - 1)[-keep - 1] if keep < len(sizes) else 0.0, _TIE * strongest.largest
        if not strongest.bound or cut - tie >= strongest.bound:
            break
        strongest.widen()
    places = np.flatnonzero(sizes > cut + tie)
    weights = sizes[places] - cut
    if is_tied := not len(places):
        places = np.flatnonzero(sizes >= cut - tie)
        weights = np.ones(len(places))
    return places, np.copysign(weights, scores[places]) / np.sqrt(weights @ weights), is_tied
