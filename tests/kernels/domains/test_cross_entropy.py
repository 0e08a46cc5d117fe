import numpy as np
import pytest
from scipy.sparse import csr_array

from regnum.kernels.domains import cross_entropy
from regnum.kernels.domains.cross_entropy import Languages, cross_entropies
from regnum.kernels.stats.good_turing import simple_good_turing

WIDTH = 9
FIRST = np.arange(WIDTH**2) // WIDTH


def random_genomes(rng, n):
    """Counts of all WIDTH x WIDTH bigrams, and their smoothed probabilities. Some first words are lacking."""
    counts = rng.zipf(2, (n, WIDTH**2)) * (rng.random((n, WIDTH**2)) < rng.random(WIDTH**2) ** 3)
    counts[:, 0], smoothed = 1, np.zeros(counts.shape)
    for row, own in zip(smoothed, counts, strict=True):
        row[own > 0] = simple_good_turing(own[own > 0]).probabilities
    return counts, smoothed


def naive_cross_entropy(counts, smoothed):
    joint = np.where(smoothed > 0, smoothed, (1 - smoothed.sum()) / np.count_nonzero(smoothed == 0)).reshape(WIDTH, -1)
    return -counts @ np.log2(joint / joint.sum(axis=1, keepdims=True)).ravel() / counts.sum()


@pytest.mark.parametrize("dense_share", [0, 0.1, 1])
def test_common_and_rare_columns_add_up_to_the_definition(monkeypatch, dense_share):
    monkeypatch.setattr(cross_entropy, "_DENSE_SHARE", dense_share)
    monkeypatch.setattr(cross_entropy, "_DENSE_COLUMNS", 4)
    counts, smoothed = random_genomes(np.random.default_rng(0), 12)
    targets, sources = (
        Languages.of(csr_array(counts[rows]), csr_array(smoothed[rows]), FIRST, WIDTH - 1)
        for rows in (slice(5), slice(None))
    )
    expected = np.array([[naive_cross_entropy(target, source) for source in smoothed] for target in counts[:5]])
    assert cross_entropies(targets, sources) == pytest.approx(expected, abs=1e-12)
    assert targets.self_entropies() == pytest.approx(expected.diagonal(), abs=1e-12)


def test_a_vocabulary_without_room_for_the_words_is_refused():
    counts, smoothed = map(csr_array, random_genomes(np.random.default_rng(0), 2))
    with pytest.raises(ValueError, match="vocabulary"):
        Languages.of(counts, smoothed, FIRST, WIDTH - 2)
