from collections import Counter, defaultdict
from itertools import combinations, pairwise

import numpy as np
import pytest

from regnum.pipeline.analyses.grammar.simulation import simulate_annotations


def hits_of(path):
    rows = [line.split() for line in path.read_text().splitlines() if not line.startswith(("#", "protein"))]
    if path.suffix == ".domtblout":
        rows = [[row[0], row[4].partition(".")[0], row[17], row[18], row[13], row[12]] for row in rows]
    return [(protein, family, int(start), int(end), float(score)) for protein, family, start, end, score, _ in rows]


def sentences_of(truth):
    """Each genome's proteins as lists of words, once the weaker of two overlapping hits is dropped."""
    clans = dict(line.split("\t")[:2] for line in truth.clans.read_text().splitlines())
    for path in truth.files:
        kept = defaultdict(list)
        for protein, family, start, end, _ in sorted(hits_of(path), key=lambda hit: -hit[4]):
            if all(end < other[0] or other[1] < start for other in kept[protein]):
                kept[protein].append((start, end, clans[family] or family))
        yield [[word for *_, word in sorted(domains)] for domains in kept.values()]


def entropy(counts):
    shares = np.array(list(counts.values())) / counts.total()
    return -shares @ np.log2(shares)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    truth = simulate_annotations(tmp_path_factory.mktemp("simulated"), 15, n_domains=6500, seed=1)
    sentences = list(sentences_of(truth))
    bigrams = [Counter(pair for words in each for pair in pairwise(["N", *words, "C"])) for each in sentences]
    return truth, sentences, bigrams


def test_the_files_hold_the_true_domains_under_weaker_hits(simulated):
    truth, sentences, _ = simulated
    assert [len(each) for each in sentences] == truth.n_architectures.tolist()
    assert [sum(map(len, each)) for each in sentences] == truth.n_domains.tolist()
    assert truth.n_domains.mean() == pytest.approx(6500, abs=12)
    assert len(hits_of(truth.files[0])) > 1.1 * truth.n_domains[0]


def test_planted_bigrams_are_in_all_of_their_clade_and_nowhere_else(simulated):
    truth, _, bigrams = simulated
    assert {"Bacteria", "Archaea", "Eukaryota", "Fungi", "Firmicutes"} <= set(truth.planted)
    for clade, pairs in truth.planted.items():
        for pair in pairs:
            assert [pair in counts for counts in bigrams] == [clade in lineage for lineage in truth.lineages]


def test_bacteria_have_the_grammar_of_real_ones(simulated):
    truth, _, bigrams = simulated
    gains, n_types = [], []
    for counts in (counts for counts, lineage in zip(bigrams, truth.lineages, strict=True) if "Bacteria" in lineage):
        firsts = Counter(first for first, _ in counts.elements())
        gains.append(entropy(firsts + Counter(C=firsts["N"])) - entropy(counts) + entropy(firsts))
        n_types.append(len(counts))
    assert 1.05 < np.median(gains) < 1.35
    assert 1900 < np.median(n_types) < 2900


def test_relatives_share_more_bigrams(simulated):
    truth, _, bigrams = simulated
    shared = defaultdict(list)
    for (one, ours), (other, theirs) in combinations(zip(truth.lineages, bigrams, strict=True), 2):
        shared[one[0] == other[0], one == other].append(len(ours.keys() & theirs) / len(ours.keys() | theirs))
    assert np.mean(shared[False, False]) < np.mean(shared[True, False]) < np.mean(shared[True, True])


def test_a_seed_gives_the_same_hits_in_both_layouts(tmp_path):
    one, other = (
        simulate_annotations(tmp_path / layout, 2, n_domains=100, layout=layout) for layout in ("hmmsearch", "table")
    )
    assert list(map(hits_of, one.files)) == list(map(hits_of, other.files))


def test_an_empty_simulation_is_refused(tmp_path):
    with pytest.raises(ValueError, match="needs a genome"):
        simulate_annotations(tmp_path, 0)
