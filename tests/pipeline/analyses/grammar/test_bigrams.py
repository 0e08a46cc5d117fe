import numpy as np
import pytest

from regnum.pipeline.analyses.grammar.bigrams import read_bigrams
from regnum.pipeline.analyses.grammar.tables import BIGRAMS, END, START
from support.sentences import naive_bigrams, random_proteins, stored


@pytest.mark.parametrize("genomes", [["d", "b", "none", "a", "c"], ["c", "a"], ["none"], []])
def test_the_matrix_holds_each_genomes_bigrams(tmp_path, monkeypatch, genomes):
    monkeypatch.setattr("regnum.storage.results.shards.ROW_GROUP", 100)
    rng, words = np.random.default_rng(0), ["7tm", "é", *(f"PF{number}" for number in range(30))]
    proteomes = {name: random_proteins(rng, 50, rng.permutation(words)) for name in "abcd"} | {"none": []}
    snapshot = stored(tmp_path, proteomes)

    matrix = read_bigrams(snapshot, genomes, with_smoothed=True)

    pairs = [(matrix.words[one], matrix.words[other]) for one, other in zip(matrix.first, matrix.second, strict=True)]
    expected = [naive_bigrams(proteomes[genome]) for genome in genomes]
    assert pairs == sorted(set().union(*expected))
    assert matrix.is_inner.tolist() == [START not in pair and END not in pair for pair in pairs]
    assert matrix.counts.toarray().tolist() == [[counts[pair] for pair in pairs] for counts in expected]
    assert matrix.counts.has_canonical_format
    smoothed = matrix.smoothed.toarray()
    for row in snapshot.read(BIGRAMS.name, genomes=genomes).to_pylist():
        assert smoothed[genomes.index(row["genome_id"]), pairs.index((row["first"], row["second"]))] == row["smoothed"]


def test_results_without_any_domain_give_no_columns(tmp_path):
    assert read_bigrams(stored(tmp_path, {"a": []}), ["a"]).counts.shape == (1, 0)
