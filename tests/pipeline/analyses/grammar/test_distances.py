import numpy as np
import pandas as pd
import pytest

from regnum.kernels.phylo.splits import robinson_foulds
from regnum.pipeline.analyses.grammar import distances
from regnum.pipeline.analyses.grammar.distances import CROSS_ENTROPY, DISTANCES, MATRIX_FILE, TREE_FILE, TREES
from regnum.pipeline.engine.notes import notes_in
from regnum.pipeline.engine.tiling import Tiling
from regnum.storage.formats.newick import parse_newick
from support.sentences import naive_cross_entropy, prototype_proteomes, random_proteins, stored
from support.trees import path_lengths

WORDS = [f"PF{number:05}" for number in range(25)]
FORMS = {
    "ratio": lambda cross, own: cross / own - 1,
    "complement": lambda cross, own: 1 - own / cross,
    "difference": lambda cross, own: cross - own,
}


def _proteomes(n, seed=0):
    rng = np.random.default_rng(seed)
    return {f"g{number}": random_proteins(rng, 60, rng.permutation(WORDS)[:15]) for number in range(n)}


def _run(folder, proteomes, vocabulary=0, form="ratio", negative_branches="keep"):
    return stored(folder, proteomes, distances.distance_stages(vocabulary, form, negative_branches))


def _notes(snapshot):
    return " ".join(notes_in(snapshot, [TREES.name]))


@pytest.mark.parametrize("form", FORMS)
def test_tiles_add_up_to_the_definition(tmp_path, monkeypatch, form):
    monkeypatch.setattr(Tiling, "side", 8)
    tiny = {name: [["PF00001"]] * copies for name, copies in {"g0 tiny": 1, "tiny": 3, "tiny too": 9}.items()}
    proteomes = _proteomes(7) | tiny | {"twin's copy": _proteomes(1)["g0"]}
    snapshot, ids = _run(tmp_path, proteomes | {"empty": []}, 40, form), sorted(proteomes)

    cross = np.array([[naive_cross_entropy(proteomes[t], proteomes[s], 40) for s in ids] for t in ids])
    excess = FORMS[form](cross, cross.diagonal()[:, None])
    found = snapshot.array(DISTANCES.name)
    assert found.attrs["genome_id"] == ids
    assert snapshot.array(CROSS_ENTROPY.name)[:] == pytest.approx(cross, abs=1e-11)
    assert found[:] == pytest.approx(np.maximum(excess + excess.T, 0) / 2, rel=1e-11, abs=1e-11)
    assert np.array_equal(found[:], found[:].T)
    assert found[0, 0] == found[0, ids.index("twin's copy")] == 0
    (tree,) = snapshot.read(TREES.name).to_pylist()
    assert tree["n_clamped"] == np.count_nonzero(excess + excess.T < -1e-11) / 2 == 3 * (form == "complement")
    assert sorted(parse_newick(tree["newick"]).tip_labels) == ids
    assert (tmp_path / "results" / TREE_FILE).read_text() == tree["newick"]
    assert (tmp_path / "results" / MATRIX_FILE).read_text().split()[:3] == ["11", "g0", "0.0000000"]


def test_real_genomes_give_the_prototypes_matrix_and_apes_tree(tmp_path, shared):
    snapshot, folder = _run(tmp_path, prototype_proteomes(shared)), shared / "reference/grammar"

    for array, name in ((CROSS_ENTROPY, "prototype_cross_entropy"), (DISTANCES, "nj_distances_14")):
        found = snapshot.array(array.name)
        ids = found.attrs["genome_id"]
        expected = pd.read_csv(folder / f"{name}.tsv", sep="\t", index_col=0).loc[ids, ids]
        assert found[:] == pytest.approx(expected.to_numpy(), abs=1e-9)
    (row,) = snapshot.read(TREES.name).to_pylist()
    tree, apes = parse_newick(row["newick"]), parse_newick((folder / "nj_ape_14.nwk").read_text())
    assert row["vocabulary"] == 7484
    assert robinson_foulds(tree, apes) == 0
    assert path_lengths(tree, ids) == pytest.approx(path_lengths(apes, ids), abs=1e-8)
    clades = set(tree.sum_below([1 << ids.index(label) for label in tree.tip_labels]))
    sheet = pd.read_csv(shared / "data/grammar/samples.tsv", sep="\t", index_col=0).loc[ids]
    for taxon in ("Eukaryota", "Metazoa", "Viridiplantae", "Firmicutes"):
        assert sum(1 << place for place in np.flatnonzero((sheet == taxon).any(axis=1)).tolist()) in clades


def test_a_fixed_vocabulary_keeps_distances_as_genomes_are_added(tmp_path):
    before = _run(tmp_path, _proteomes(3), 100).array(DISTANCES.name)[:]
    after = _run(tmp_path, _proteomes(3) | {"new": [["a", "b"], ["c"]]}, 100).array(DISTANCES.name)[:]
    assert after.shape == (4, 4)
    assert after[:3, :3] == pytest.approx(before, abs=1e-12)


def test_a_vocabulary_that_is_too_small_gives_way_to_the_genomes_own(tmp_path):
    snapshot = _run(tmp_path, {"a": [["x", "y"]], "b": [["y"], ["z"]], "c": [["w", "w"]]}, 2)
    assert snapshot.read(TREES.name)["vocabulary"].to_pylist() == [4]
    assert "4 words, more than the 2 of --vocabulary" in _notes(snapshot)


def test_negative_branches_are_counted_and_can_be_set_to_zero(tmp_path):
    unequal = _proteomes(4) | {"tiny": [["PF00001"]] * 9}
    kept, zeroed = (
        _run(tmp_path / fate, unequal, negative_branches=fate).read(TREES.name).to_pylist()[0]
        for fate in ("keep", "zero")
    )
    assert kept["n_negative_branches"] == zeroed["n_negative_branches"] == kept["newick"].count(":-") > 0
    assert ":-" not in zeroed["newick"]


@pytest.mark.parametrize("n", [0, 1, 2])
def test_too_few_genomes_get_a_note(tmp_path, n):
    snapshot = _run(tmp_path, _proteomes(n) | {"empty": []})
    assert f"needs 3 genomes with domains, and these results have {n}" in _notes(snapshot)
    assert not snapshot.has(TREES.name)
    assert (DISTANCES.name in snapshot.state.names("array")) == (n == 2)


def test_growing_past_the_limit_leaves_a_note_and_no_stale_tree(tmp_path, monkeypatch):
    monkeypatch.setattr(distances, "MOST_GENOMES", 3)
    assert _run(tmp_path, _proteomes(3)).has(TREES.name)
    snapshot = _run(tmp_path, _proteomes(4))
    assert "4 genomes are more than the 3" in _notes(snapshot)
    assert not snapshot.has(TREES.name)
    assert not snapshot.state.names("array")
    assert not (tmp_path / "results" / TREE_FILE).exists()
