from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import integers

from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.fitting import Fit
from regnum.kernels.phylo.models import jc69
from support.alignments import dna
from support.trees import caterpillar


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


def test_compressed_columns_keep_their_order_and_their_likelihood():
    alignment = dna("CACAN" * 300, "CGCGT" * 300)
    compressed = alignment.compressed()
    np.testing.assert_equal(compressed.rows, dna("CAN", "CGT").rows)
    assert compressed.weights.tolist() == compressed.compressed().weights.tolist() == [600, 600, 300]
    np.testing.assert_equal(compressed.frequencies, alignment.frequencies)
    tree = replace(caterpillar(2), labels=("", "r0", "r1"))
    assert Fit.of(tree, compressed, jc69())[2] == pytest.approx(Fit.of(tree, alignment, jc69())[2])
    with pytest.raises(ValueError, match="resampled"):
        compressed.resampled(np.random.default_rng(0))
    with pytest.raises(ValueError, match="positive weight"):
        replace(compressed, weights=np.zeros(3))


def test_a_thinned_alignment_stands_for_the_whole_and_keeps_rare_variable_columns():
    rows = np.zeros((2, 5000), np.uint8)
    rows[0, ::10] = 1
    weights = np.where(rows[0], 1.0, np.random.default_rng(0).integers(100, 300, 5000))
    weights[1] = 1e5
    whole = Alignment(("a", "b"), rows, 4, weights=weights)
    thinned = whole.thinned(200)
    assert whole.thinned(5000) is whole
    assert len(thinned.weights) == 200
    assert 1e5 in thinned.weights
    assert thinned.rows[0].sum() >= 100
    np.testing.assert_allclose(thinned.state_counts() @ thinned.weights, whole.state_counts() @ weights, rtol=0.02)
