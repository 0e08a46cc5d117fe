import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regnum.kernels.stats.good_turing import simple_good_turing


def naive_adjusted_counts(counts):
    n = Counter(counts)
    seen = sorted(n)
    z = []
    for place, r in enumerate(seen):
        below = seen[place - 1] if place else 0
        z.append(2 * n[r] / ((seen[place + 1] if r < seen[-1] else 2 * r - below) - below))
    slope = np.polyfit(np.log(seen), np.log(z), 1)[0]
    adjusted, uses_turing = {}, True
    for r in seen:
        turing, fitted = (r + 1) * n[r + 1] / n[r], r * (1 + 1 / r) ** (slope + 1)
        variance = (r + 1) ** 2 * n[r + 1] / n[r] ** 2 * (1 + n[r + 1] / n[r])
        uses_turing = uses_turing and n[r + 1] and abs(turing - fitted) > 1.96 * math.sqrt(variance)
        adjusted[r] = turing if uses_turing else fitted
    return np.array([adjusted[r] for r in counts])


@given(st.integers(0, 10**6), st.floats(0.3, 0.8))
def test_probabilities_are_as_defined(seed, share):
    rng = np.random.default_rng(seed)
    counts = np.concatenate([rng.geometric(share, 2000), rng.zipf(2, 500)])
    found, adjusted = simple_good_turing(counts), naive_adjusted_counts(counts.tolist())
    assert found.is_smoothed
    assert found.p0 == np.count_nonzero(counts == 1) / counts.sum()
    np.testing.assert_allclose(found.probabilities, (1 - found.p0) * adjusted / adjusted.sum(), rtol=1e-11)


@pytest.mark.parametrize(("counts", "p0"), [([1], 1 / 2), ([1, 1], 3 / 4), ([5, 5], 1 / 20), ([1, 2, 2, 2], 1 / 7)])
def test_counts_that_cannot_be_smoothed_keep_their_proportions(counts, p0):
    found = simple_good_turing(np.array(counts))
    assert (found.is_smoothed, found.p0) == (False, p0)
    assert found.probabilities == pytest.approx((1 - p0) * np.array(counts) / sum(counts))


def test_probabilities_are_those_of_edger_and_nltk(shared):
    for _, rows in pd.read_csv(shared / "reference/grammar/sgt.tsv", sep="\t").groupby("dataset"):
        types = rows.loc[rows.index.repeat(rows.n_r)]
        found = simple_good_turing(types.r.to_numpy())
        np.testing.assert_allclose(found.p0, rows.p0_edgeR, rtol=1e-10)
        for peer in ("p_edgeR", "p_nltk"):
            np.testing.assert_allclose(found.probabilities, types[peer], rtol=1e-10)
