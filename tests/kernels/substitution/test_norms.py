import numpy as np
import pytest

from regnum.kernels.substitution.norms import spectral_norms


@pytest.mark.parametrize("shape", [(0, 20, 20), (1, 1, 1), (32, 3, 3), (70, 20, 20)])
def test_norms_match_the_singular_value_decomposition(shape):
    rng = np.random.default_rng(0)
    matrices = rng.normal(size=shape) * 10 ** rng.uniform(-10, 10, (shape[0], 1, 1))
    assert spectral_norms(matrices) == pytest.approx(np.linalg.svdvals(matrices)[:, 0], rel=1e-6, abs=0)


def test_singular_values_may_tie_or_be_zero():
    nearly_tied = np.diag(1 - 1e-4 * np.arange(20))
    norms = spectral_norms(np.array([3 * np.eye(20), nearly_tied, np.zeros((20, 20))]))
    assert norms == pytest.approx([3, 1, 0], rel=1e-6)


def test_oblong_matrices_are_refused():
    with pytest.raises(ValueError, match="square"):
        spectral_norms(np.ones((2, 3, 4)))
