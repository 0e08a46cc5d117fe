import itertools
import math
import os
import subprocess
import sys

import numpy as np
import pytest
from pyhmmer import plan7
from pyhmmer.easel import DigitalSequenceBlock, TextSequence

from regnum.kernels.arrays import offsets_of
from regnum.kernels.domains.prefilter import Prefilter
from regnum.kernels.domains.prefilter_bias import bias_scores
from regnum.kernels.domains.prefilter_forward import Ceilings
from regnum.kernels.domains.prefilter_segments import Segments
from regnum.kernels.domains.profile import GAP, N_CODES
from regnum.pipeline.analyses.grammar.searching import profile_of
from support.hmms import AMINO, model_of, mutated, random_residues, with_random_gaps

# Around the widths of strips and of HMMER's stripes, and more than there are lanes.
LENGTHS = np.array([1, 2, 3, 9, 10, 11, 15, 16, 17, 32, 33, 150, *range(20, 80)])


@pytest.fixture(scope="module")
def consensuses():
    rng = np.random.default_rng(1)
    return [random_residues(rng, length) for length in LENGTHS[:-1]] + ["KE" * 39 + "K"]


@pytest.fixture(scope="module")
def models(consensuses):
    rng = np.random.default_rng(2)
    return [with_random_gaps(rng, model_of(f"PF{i}", each, cutoff=8.0)) for i, each in enumerate(consensuses)]


@pytest.fixture(scope="module")
def profiles(models):
    return [profile_of(model) for model in models]


@pytest.fixture(scope="module")
def proteins(consensuses):
    rng = np.random.default_rng(3)
    texts = ["W", "AC", "C-", "BJZOUX" * 4, "KEEK" * 70, consensuses[11], consensuses[30] + "-" + consensuses[30]]
    texts += [random_residues(rng, length) for length in (5, 40, 128, 129, 700)]
    texts += [random_residues(rng, 30) + mutated(rng, each, 0.45) for each in consensuses[9::2]]
    return [TextSequence(name=str(row), sequence=text).digitize(AMINO) for row, text in enumerate(texts)]


def packed(proteins):
    codes = [np.array(protein.sequence) for protein in proteins]
    return np.concatenate(codes), offsets_of(np.array([len(each) for each in codes]))


def all_pairs(n_proteins, n_profiles):
    return np.arange(n_proteins + 1) * n_profiles, np.tile(np.arange(n_profiles), n_proteins)


def optimized(model, length=400):
    profile = plan7.Profile(model.M, AMINO)
    profile.configure(model, plan7.Background(AMINO), length)
    return profile.to_optimized()


def filled(stage, parts):
    for number, part in enumerate(parts):
        stage.put(number, part)
    return stage


def test_msv_scores_are_hmmers_unless_segments_could_be_chained(models, profiles, proteins):
    ours = filled(Segments(LENGTHS), [each.scores for each in profiles]).msv_scores(*packed(proteins))
    theirs = np.array([[optimized(model, len(each)).msv_filter(each) for model in models] for each in proteins])
    lengths = np.array([[len(each)] for each in proteins])
    chaining_pays = theirs > np.round(3 * np.log2(3 / (lengths + 3))) * math.log(2) / 3 - 3 + 1e-4
    assert 30 < chaining_pays.sum() < chaining_pays.size / 4
    assert np.array_equal(np.isinf(ours), chaining_pays)
    # Where nothing scores above 0, HMMER may keep the least bad match and we the empty segment.
    is_short = np.broadcast_to(lengths < 3, ours.shape)
    assert np.all(ours[is_short] >= theirs[is_short] - 1e-5)
    np.testing.assert_allclose(ours[~chaining_pays & ~is_short], theirs[~chaining_pays & ~is_short], atol=1e-5)


def naive_bias(profile, codes):
    n_nodes, length = profile.scores.shape[1], len(codes)
    enter, leave = 1 / (length + 1), 1 / (n_nodes / 8 + 1)
    moves = np.log([[1 - enter, enter], [leave, 1 - leave]])
    states = np.log([0.999, 0.001])
    for code in codes:
        states = np.logaddexp.reduce((states + np.log([1, profile.composition[code]]))[:, None] + moves)
    return np.logaddexp.reduce(states)


def test_bias_scores_match_the_definition(profiles, proteins):
    some, compositions = [0, 11, 40, len(profiles) - 1], np.array([each.composition for each in profiles])
    first_pairs, among = all_pairs(12, len(some))
    ours = bias_scores(compositions, LENGTHS, *packed(proteins[:12]), first_pairs, np.array(some)[among])
    naive = [naive_bias(profiles[number], np.array(each.sequence)) for each in proteins[:12] for number in some]
    assert max(naive) > 50
    np.testing.assert_allclose(ours, naive, atol=1e-9)


def naive_forward(model, profile, codes):
    """One local alignment between two flanks, against the null model, in bits."""
    mm, mi, md, im, ii, dm, dd = np.array(model.transition_probabilities, np.float64).T
    n, length = model.M, len(codes)
    used = [0, mm[0] + mi[0]]
    for k in range(1, n):
        used.append(used[k] * (mm[k] + mi[k]) + (1 - used[k]) * dm[k])
    entry = np.array(used) / sum(used[k] * (n - k + 1) for k in range(1, n + 1))
    loop, move = length / (length + 2), 2 / (length + 2)
    (match, insert, delete), before, after = np.zeros((3, n + 1)), 1.0, 0.0
    for code in codes:
        arriving = before * move * entry[1:] + (match * mm + insert * im + delete * dm)[:-1]
        insert = match * mi + insert * ii
        match = np.append(0, arriving * np.exp(profile.scores[code]))
        for k in range(1, n):
            delete[k + 1] = match[k] * md[k] + delete[k] * dd[k]
        before, after = before * loop, after * loop + match.sum() + delete.sum()
    null = (length / (length + 1)) ** length / (length + 1)
    return math.log2(after * move / null) if after else -math.inf


def test_ceilings_match_the_definition(models, profiles, proteins):
    ours = filled(Ceilings(LENGTHS), profiles).scores(*packed(proteins), *all_pairs(len(proteins), len(profiles)))
    ours = ours.reshape(len(proteins), -1)
    for row, number in itertools.product(range(11), [*range(13), 30, 50, len(models) - 1]):
        naive = naive_forward(models[number], profiles[number], np.array(proteins[row].sequence))
        is_beyond_single_precision = naive > 80 and ours[row, number] == np.inf
        assert is_beyond_single_precision or ours[row, number] == pytest.approx(naive, abs=2e-3)
    assert np.isinf(ours[5]).sum() == 1  # an overflow does not reach the next profile in its lane


def test_no_domain_scores_above_its_ceiling_and_some_come_close(models, profiles, proteins):
    ours = filled(Ceilings(LENGTHS), profiles).scores(*packed(proteins), *all_pairs(len(proteins), len(profiles)))
    unfiltered = plan7.Pipeline(AMINO, F1=1, F2=1, F3=1, bias_filter=False, null2=False, T=-99, domT=-99)
    room = [
        ours[int(hit.name) * len(models) + number] - domain.score
        for number in range(0, len(models), 3)
        for hit in unfiltered.search_hmm(models[number], DigitalSequenceBlock(AMINO, proteins))
        for domain in hit.domains
    ]
    assert len(room) > 500
    assert -1e-3 < min(room) < 0.05


def test_what_hmmer_reports_is_kept_and_little_else(models, profiles, proteins):
    pipeline, block = plan7.Pipeline(AMINO, bit_cutoffs="gathering"), DigitalSequenceBlock(AMINO, proteins)
    reported = {
        (int(hit.name), number)
        for number, model in enumerate(models)
        for hit in pipeline.search_hmm(model, block).reported
        if len(hit.domains.reported)
    }
    prefilter = Prefilter(LENGTHS, profiles)
    past_first, kept = (
        set(zip(*prefilter.pairs(*packed(proteins), 0.02, use_cutoffs=flag), strict=True)) for flag in (False, True)
    )
    assert len(reported) > 20
    assert reported <= kept < past_first
    assert len(kept) < 1.5 * len(reported)


def test_stops_score_as_gaps_and_empty_proteins_pair_with_nothing(profiles, proteins):
    prefilter, (codes, offsets) = Prefilter(LENGTHS, profiles), packed(proteins)
    rows, numbers = prefilter.pairs(codes, offsets, 0.02, use_cutoffs=True)
    with_stops = np.where(codes == GAP, np.uint8(N_CODES), codes)
    spread = prefilter.pairs(with_stops, np.repeat(offsets, 2), 0.02, use_cutoffs=True)
    assert np.array_equal(spread, [2 * rows + 1, numbers])
    assert np.shape(prefilter.pairs(codes[:0], offsets[:1], 0.02, use_cutoffs=True)) == (2, 0)


def test_a_protein_that_can_match_nothing_is_kept_from_hmmer(profiles):
    codes = np.array([GAP, N_CODES, N_CODES + 1], np.uint8)
    assert np.size(Prefilter(LENGTHS, profiles).pairs(codes, np.array([0, 1, 3]), 0.999, use_cutoffs=False)) == 0


def test_arguments_that_would_reach_outside_the_arrays_are_refused(profiles):
    with pytest.raises(ValueError, match="as many nodes"):
        Prefilter(LENGTHS + 1, profiles)
    with pytest.raises(ValueError, match="offsets"):
        Prefilter(LENGTHS, profiles).pairs(np.zeros(3, np.uint8), np.array([0, 4]), 0.02, use_cutoffs=True)


def test_a_processor_without_wide_vectors_gives_the_same_scores():
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "msv_scores or ceilings_match"]
    done = subprocess.run(command, env={**os.environ, "NUMBA_CPU_NAME": "generic"}, capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout
