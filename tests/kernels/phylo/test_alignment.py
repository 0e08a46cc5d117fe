from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import integers

from regnum.kernels.phylo.alignment import Alignment
from support.alignments import dna


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2), elements=integers(0, 2)))
def test_patterns_are_the_distinct_columns(rows):
    symbols, weights, of_sites = Alignment(tuple("abcdefghij"[: len(rows)]), rows, 2).patterns
    assert dict(zip(map(bytes, symbols.T), weights, strict=True)) == Counter(map(bytes, rows.T))
    np.testing.assert_equal(symbols[:, of_sites], rows)


def test_a_replicate_draws_whole_sites_with_replacement():
    rows = np.array([np.arange(200), np.arange(200)[::-1]], np.uint8)
    replicates = [Alignment(("a", "b"), rows, 200).resampled(np.random.default_rng(seed)).rows for seed in range(50)]
    assert np.all(np.sum(replicates, axis=1) == 199)
    assert np.shape(replicates) == (50, 2, 200)
    assert np.mean([len(set(first)) for first, _ in replicates]) == pytest.approx(200 * (1 - 1 / np.e), abs=2)


def test_frequencies_leave_out_the_unknown_and_are_never_zero():
    np.testing.assert_allclose(dna("AAN", "ACN").frequencies, np.array([3.5, 1.5, 0.5, 0.5]) / 6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": ("a", "a")}, "label of its own"),
        ({"labels": ("a",)}, "label of its own"),
        ({"rows": np.zeros((2, 0), np.uint8)}, "one site"),
        ({"rows": np.zeros((2, 2))}, "uint8"),
        ({"n_states": 3}, "symbol 4 has no meaning"),
        ({"ambiguities": [()]}, "one or more"),
        ({"ambiguities": [(0, 4)]}, "one or more"),
    ],
)
def test_nonsense_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        replace(dna("AN", "CT"), **change)
