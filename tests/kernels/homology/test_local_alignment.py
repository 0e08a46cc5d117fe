import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regnum.kernels.homology.local_alignment import best_end, extend, score_table
from regnum.kernels.homology.scoring import encode
from regnum.kernels.homology.sequences import Sequences
from regnum.kernels.homology.significance import FINE, adjusted_table, evalues
from regnum.kernels.homology.vectors import LANES
from regnum.kernels.text.spans import Spans
from support.proteins import ALIGNER, AMINO_ACIDS, BLOSUM62, random_protein, read_fasta, relative

# Python can call no helper, but it can call a function that does.
call_best_end = numba.njit(lambda *arguments: best_end(*arguments))
call_extend = numba.njit(lambda *arguments: extend(*arguments))
call_adjusted_table = numba.njit(lambda *arguments: adjusted_table(*arguments))


def codes(protein):
    return encode(np.frombuffer(protein.encode(), np.uint8))


def naive_best_end(one, other, lowest, width):
    cells, best = {}, (0, 0, 0)
    for i in range(len(one)):
        for j in range(max(0, i + lowest), min(len(other), i + lowest + width)):
            corner, above, left = (cells.get(at, (0, 0, 0)) for at in ((i - 1, j - 1), (i - 1, j), (i, j - 1)))
            down, along = max(above[0] - 12, above[1] - 1), max(left[0] - 12, left[2] - 1)
            cells[i, j] = max(0, corner[0] + BLOSUM62[one[i]][other[j]], down, along), down, along
            if cells[i, j][0] > best[0]:
                best = cells[i, j][0], i + 1, j + 1
    return best


pieces = st.lists(st.sampled_from(["WCHWCYW", "MKLVFFAED", "GGGG", "X", "*", "P", "DEKRDEKRDEKRST"]), max_size=12).map(
    "".join
)


@given(pieces, pieces, st.integers(-90, 40), st.sampled_from([32, 64, 96]), st.sampled_from([1, -1]))
def test_a_band_matches_the_recurrence(one, other, lowest, width, step):
    found = call_best_end(score_table(), 1, codes(one), codes(other), lowest, width, step)
    expected = naive_best_end(one[::step], other[::step], lowest, width)
    assert found == expected if expected[0] else found[0] == 0


@pytest.mark.parametrize(("length", "changed"), [(300, 0.6), (9000, 0.02)])
def test_a_band_that_holds_the_alignment_scores_as_biopython(length, changed):
    rng = np.random.default_rng(length)
    one = random_protein(rng, length)
    other = relative(rng, one[:100] + one[140:], changed, n_indels=5)
    assert call_best_end(score_table(), 1, codes(one), codes(other), -64, 96, 1)[0] == ALIGNER.score(one, other)


def test_a_gapless_match_crosses_a_small_drop_but_no_wall():
    residues, starts, _ = Sequences.of(Spans.of(["WWPPWWPPPPPPPWWWW", "WWDDWWFFFFFFFWWWW", "WW"]))
    assert call_extend(score_table(), residues, starts[0], residues, starts[1], 1) == (42, 6)
    assert call_extend(score_table(), residues, starts[2] + 1, residues, starts[0] + 16, -1) == (22, 2)


def test_adjusted_scores_have_the_margins_and_entropy_that_define_them():
    rng = np.random.default_rng(0)
    one, other = (random_protein(rng, 20_000, AMINO_ACIDS + extra) for extra in ("KKKEE", "KKNNIL"))
    table = call_adjusted_table(score_table(), codes(one), codes(other)).view(np.int8).reshape(LANES, LANES)
    nats = table[:20, :20] * 0.3176 / FINE
    rows, columns = (np.bincount(codes(each)) / len(each) for each in (one, other))
    pairs = np.outer(rows, columns) * np.exp(nats)
    assert pairs.sum(axis=1) == pytest.approx(rows, rel=0.02)
    assert pairs.sum(axis=0) == pytest.approx(columns, rel=0.02)
    assert (pairs * nats).sum() == pytest.approx(0.44, rel=0.02)


def test_evalues_are_those_of_blast_but_for_its_rounding_of_scores(shared):
    folder = shared / "reference/flux"
    hits = pd.read_csv(folder / "hpylori.blastp.tsv.gz", sep="\t", header=None)
    hits = hits[hits[2] > 1e-150]
    n_residues = sum(map(len, read_fasta(folder / "hpylori.proteins.faa.gz").values()))
    ours = evalues(*(np.array(hits[column]) for column in (9, 7, 8)), n_residues)
    assert np.abs(np.log(ours / hits[2])).max() < 0.267  # one unit of score
