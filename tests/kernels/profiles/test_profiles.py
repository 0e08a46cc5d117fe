import numpy as np
import pytest

from regnum.kernels.profiles.banded import align_along
from regnum.kernels.profiles.seeds import Matches, Seeds, best_chain, other_strand

LETTERS = np.frombuffer(b"ACGT", np.uint8)
MOVES = np.log2([0.94, 0.03, 0.03, 0.3, 0.7, 0.4, 0.6])


def profile_of(bases):
    scores = np.full((len(bases), 5), -2.0)
    scores[np.arange(len(bases)), bases] = 1.5
    return scores


def naive_viterbi(bases, scores):
    mm, mi, md, im, ii, dm, dd = MOVES
    match, insert, delete = np.full((3, len(bases) + 1, len(scores) + 1), -np.inf)
    for i, base in enumerate(bases, start=1):
        for k in range(1, len(scores) + 1):
            before = max(0, match[i - 1, k - 1] + mm, insert[i - 1, k - 1] + im, delete[i - 1, k - 1] + dm)
            match[i, k] = before + scores[k - 1, base]
            insert[i, k] = max(match[i - 1, k] + mi, insert[i - 1, k] + ii)
            delete[i, k] = max(match[i, k - 1] + md, delete[i, k - 1] + dd)
    return match.max() - np.log2(len(scores) * (len(scores) + 1) / 2)


def test_matches_lie_where_they_were_planted_and_stop_at_the_end_of_a_sequence():
    gene = np.random.default_rng(0).integers(4, size=200)
    text = LETTERS[np.concatenate([gene[50:150], 3 - gene[::-1]])]
    text[20] = ord("N")
    seeds = Seeds([profile_of(gene), other_strand(profile_of(gene))])
    found = seeds.matches(text, np.array([0, 60, 60, 100, 300]))
    assert np.column_stack(found[:4]).tolist() == [[0, 0, 60, 50], [0, 60, 100, 110], [1, 100, 300, 0]]
    assert np.diff(found.worth) == pytest.approx([60 - (59 * 1.5 - 2), 300 - 60])
    with pytest.raises(ValueError, match="within the letters"):
        seeds.matches(text, np.array([0, 301]))


def test_a_chain_leaves_out_what_does_not_advance():
    start, column = np.array([[200, 0, 100, 300], [210, 0, 400, 300]])
    chain = best_chain(Matches(start * 0, start, start + 50, column, np.array([30.0, 30, 50, 30])))
    assert chain.start.tolist() == [0, 200, 300]


@pytest.mark.parametrize("seed", range(4))
def test_the_band_holds_the_best_alignment(seed):
    rng = np.random.default_rng(seed)
    gene, other = rng.integers(4, size=(2, 300))
    bases = np.concatenate([other[:30], gene[10:90], other[100:140], gene[90:170], gene[205:290], other[-30:]])
    bases[rng.integers(45, 295, size=8)] = rng.integers(4, size=8)
    scores, letters = profile_of(gene), LETTERS[bases]
    chain = best_chain(Seeds([scores]).matches(letters, np.array([0, len(letters)])))
    hit, columns = align_along(letters, scores, np.tile(MOVES, (300, 1)), chain)
    assert len(chain.start) == 3
    assert hit.score == pytest.approx(naive_viterbi(bases, scores))
    assert (hit.start - hit.first_column, hit.end - hit.end_column) == (20, 25)
    assert (hit.start, hit.end) == pytest.approx((30, 315), abs=6)

    # The columns, scored as a path, come to the same.
    mm, mi, md, im, ii, dm, dd = MOVES
    matched = np.flatnonzero(columns >= 0)
    score = scores[columns[matched], bases[matched]].sum() - np.log2(300 * 301 / 2)
    for n_inserted, n_deleted in zip(np.diff(matched) - 1, np.diff(columns[matched]) - 1, strict=True):
        assert not (n_inserted and n_deleted)
        score += mi + (n_inserted - 1) * ii + im if n_inserted else md + (n_deleted - 1) * dd + dm if n_deleted else mm
    assert score == pytest.approx(hit.score)
