from itertools import product

import numpy as np
from scipy import stats
from scipy.linalg import expm

from regnum.kernels.phylo.simulation import simulate_alignment
from support.alignments import random_model
from support.trees import tree_of


def test_patterns_come_as_often_as_the_model_says():
    rng = np.random.default_rng(0)
    model, tree = random_model(3, rng, shape=0.5), tree_of([-1, 0, 0, 2, 2], [np.nan, 0.1, 0.2, 0.3, 0.4])
    alignment = simulate_alignment(tree, model, 50_000, rng)
    assert alignment.labels == ("n1", "n3", "n4")
    matrices = ([expm(model.rate_matrix * rate * length) for length in tree.lengths[1:]] for rate in model.rates)
    chances = np.mean([np.einsum("r,ra,ri,ib,ic->abc", model.frequencies, *each) for each in matrices], axis=0)
    seen = [np.equal(alignment.rows.T, pattern).all(axis=1).sum() for pattern in product(range(3), repeat=3)]
    assert stats.chisquare(seen, 50_000 * chances.ravel()).pvalue > 0.01
