"""A sparse matrix of features that acts as if its training rows were centred and scaled."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from regnum.kernels.arrays import Floats, Floats2, Indices, Ints, Mask
from regnum.kernels.jit import kernel
from regnum.kernels.simd import quads
from regnum.kernels.simd.packs import aligned_zeros

if TYPE_CHECKING:
    from scipy.sparse import sparray

_LANES = 2 * quads.WIDTH  # the first says whether a row is for training, and the others hold targets
_CONSTANT = 1e-12  # a column's variance, as a share of its mean square


@dataclass(frozen=True, eq=False)
class Features:
    """A row per sample, stored by column. Folds share one such matrix, and differ only in a mask of its rows."""

    n_samples: int
    offsets: Ints
    rows: Indices
    values: Floats

    @classmethod
    def of(cls, matrix: "sparray | Floats2") -> Features:
        from scipy.sparse import csc_array

        by_column = csc_array(matrix, dtype=np.float64, copy=True)
        by_column.sum_duplicates()
        if not np.isfinite(by_column.data).all():
            raise ValueError("features must be finite")
        offsets, rows = by_column.indptr.astype(np.int64), by_column.indices.astype(np.uint32)
        return cls(by_column.shape[0], offsets, rows, by_column.data)

    @property
    def n_features(self) -> int:
        return len(self.offsets) - 1

    def products(self, targets: Floats2, is_training: Mask) -> tuple[Floats2, Floats]:
        """Of each scaled column with each target, over the training rows; and 1 / SD, which is 0 for a constant column.

        The targets must sum to 0 over those rows, so that the columns need no centring.
        """
        products, scales = np.empty((self.n_features, targets.shape[1])), np.empty(self.n_features)
        lanes = aligned_zeros(self.n_samples, _LANES, dtype=np.float64)
        lanes[:, 0] = is_training
        for first in range(0, targets.shape[1], _LANES - 1):
            some = targets[:, first : first + _LANES - 1]
            lanes[:, 1 : 1 + some.shape[1]] = some * lanes[:, :1]
            _multiply(self.offsets, self.rows, self.values, lanes, first, products, scales)
        return products, scales

    def combination(self, columns: Ints, weights: Floats) -> Floats:
        """The weighted sum of some columns as they are stored, in every row."""
        starts, sizes = self.offsets[columns], self.offsets[columns + 1] - self.offsets[columns]
        entries = np.repeat(starts + sizes - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        terms = self.values[entries] * np.repeat(weights, sizes)
        return np.bincount(self.rows[entries], terms, self.n_samples).astype(np.float64, copy=False)


@kernel
def _multiply(
    offsets: Ints, rows: Indices, values: Floats, lanes: Floats2, first: int, products: Floats2, scales: Floats
) -> None:
    n_training = 0.0
    for row in range(len(lanes)):
        n_training += lanes[row, 0]
    sums = np.empty(_LANES)
    for column in range(len(scales)):
        low, high, squares = quads.filled(0.0), quads.filled(0.0), 0.0
        for entry in range(np.uint64(offsets[column]), np.uint64(offsets[column + 1])):
            row, value = rows[entry], values[entry]
            low += quads.load(lanes, 2 * row) * quads.filled(value)
            high += quads.load(lanes, 2 * row + 1) * quads.filled(value)
            squares += value * value * lanes[row, 0]
        quads.store(sums, 0, low)
        quads.store(sums, 1, high)
        spread = squares - sums[0] * sums[0] / n_training
        scales[column] = np.sqrt((n_training - 1) / spread) if spread > _CONSTANT * squares else 0.0
        for target in range(first, min(first + _LANES - 1, products.shape[1])):
            products[column, target] = sums[1 + target - first] * scales[column]
