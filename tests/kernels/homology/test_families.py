import itertools
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from Bio.Seq import translate
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from regnum.kernels.homology.families import find_families, inside_longer, reciprocal_best_hits
from regnum.kernels.homology.thresholds import PRESETS, SEEDS, Thresholds
from regnum.kernels.text.spans import Spans
from support.proteins import ALIGNER, random_protein, read_fasta, relative

STRICT = PRESETS["strict"]


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def components(proteins, thresholds=STRICT, **options):
    return find_families(Spans.of(proteins), np.arange(len(proteins)) % 3, thresholds, **options).component.tolist()


def groups(labels):
    return {frozenset(rows.tolist()) for rows in pd.Series(labels).groupby(np.array(labels)).indices.values()}


def linked(n, one, other):
    return connected_components(coo_matrix((np.ones(len(one)), (one, other)), (n, n)))[1]


@pytest.fixture(scope="module")
def clade():
    """Families with near and distant members, pieces and fusions; and what aligning every pair makes of them."""
    rng, proteins = np.random.default_rng(1), []
    for length in rng.integers(110, 260, 10):
        ancestor = random_protein(rng, length)
        proteins += [relative(rng, ancestor, *how) for how in [(0, 0), (0.02, 0), (0.02, 1), (0.3, 3), (0.45, 3)]]
        proteins += [ancestor, ancestor[: length // 2], ancestor + random_protein(rng, length // 2)]
    pairs = []
    for (i, one), (j, other) in itertools.combinations(enumerate(proteins), 2):
        if 0.041 * min(len(one), len(other)) * 1e6 * np.exp(-0.267 * ALIGNER.score(one, other)) <= STRICT.evalue:
            spans = np.ptp(ALIGNER.align(one, other)[0].coordinates, axis=1)
            pairs += [(i, j)] * int(min(spans / [len(one), len(other)]) >= STRICT.coverage)
    return proteins, groups(linked(len(proteins), *np.transpose(pairs)))


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("exact", [False, True])
def test_families_are_those_of_aligning_every_pair(clade, seeds, exact):
    proteins, expected = clade
    found = components(proteins, seeds=seeds, exact=exact, n_residues=10**6)
    assert groups(found) == expected
    assert len(expected) == 30
    assert all(found[row] == min(group) for group in expected for row in group)


def test_neither_order_nor_case_nor_batches_matter(rng, monkeypatch):
    ancestors = [random_protein(rng, length) for length in rng.integers(110, 200, 15)]
    proteins = [relative(rng, each, rng.choice([0.02, 0.62]), 1)[rng.integers(25) :] for each in ancestors * 20]
    expected = groups(components(proteins, seeds="fast"))
    assert len(ancestors) < len(expected) < len(proteins) / 2  # so many links are borderline
    order = rng.permutation(len(proteins))
    found = np.empty_like(order)
    found[order] = components([proteins[row].lower() if row % 2 else proteins[row] for row in order], seeds="fast")
    assert groups(found) == expected
    monkeypatch.setattr("regnum.kernels.homology.linkage._BATCH", 500)
    assert groups(components(proteins, seeds="fast")) == expected


def test_coverage_is_asked_of_both_and_links_chain(rng):
    whole = random_protein(rng, 400)
    assert components([whole, whole[:340]]) == [0, 0]
    assert components([whole, whole[:339]]) == [0, 1]
    assert components([whole[:300], whole, whole[:345]]) == [0, 0, 0]
    assert components([whole[:300], whole], PRESETS["relaxed"]) == [0, 0]


def test_a_link_is_found_through_a_protein_that_another_stands_for(rng):
    whole = random_protein(rng, 400)
    assert components([whole[:336], whole[:341], whole]) == [0, 0, 0]


def test_the_evalue_grows_with_the_residues_searched(rng):
    short = random_protein(rng, 42)
    proteins = [short, short, relative(rng, short, 0.05)]
    assert components(proteins) == [0, 0, 0]
    assert components(proteins, n_residues=10**18) == [0, 1, 2]
    assert find_families(Spans.of(proteins), np.arange(3), STRICT).n_residues == 126


def test_a_shared_bias_in_composition_is_no_link(rng):
    one, other = (random_protein(rng, 600, "KKKEEENNDIL") for _ in range(2))
    assert ALIGNER.score(one, other) > 200
    assert components([one, other], PRESETS["relaxed"], seeds="sensitive") == [0, 1]


def test_awkward_proteins(rng):
    plain, giant, unit = (random_protein(rng, length) for length in (200, 12_000, 30))
    odd = plain[:50] + "UOXBZJ*-" + plain[58:]
    proteins = ["", "", "M", "X" * 300, "X" * 300, plain, odd, giant, relative(rng, giant, 0.3, 20)]
    proteins += [relative(rng, unit * 100, 0.1), relative(rng, unit * 95, 0.1), unit * 30]
    assert components(proteins) == [0, 1, 2, 3, 4, 5, 5, 7, 7, 9, 9, 11]
    assert components([]) == []
    assert components([""]) == [0]


def test_a_word_in_hundreds_of_proteins_hides_no_link(rng):
    ancestors = [random_protein(rng, 100) + "Q" * 16 + random_protein(rng, 100) for _ in range(300)]
    found = components(ancestors + [relative(rng, each, 0.3) for each in ancestors], seeds="fast")
    assert found == [*range(300)] * 2


@pytest.mark.parametrize(("changed", "seeds"), [(0.02, "fast"), (0.12, "medium"), (0.3, "sensitive")])
def test_seeds_follow_the_divergence(rng, changed, seeds):
    one = [random_protein(rng, 500) for _ in range(200)]
    proteins = Spans.of(one + [relative(rng, each, changed) for each in one])
    families = find_families(proteins, np.repeat([4, 9], 200), STRICT)
    assert families.seeds == seeds
    assert families.divergence == pytest.approx(0.95 * changed, rel=0.15)


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="no seeds are called 'slow'"):
        components(["MK"], seeds="slow")
    with pytest.raises(ValueError, match="must be positive"):
        components(["MK"], n_residues=0)
    with pytest.raises(ValueError, match="number of its genome"):
        find_families(Spans.of(["MK"]), np.arange(2), STRICT)
    for evalue, coverage in [(0, 0.5), (float("nan"), 0.5), (1, 0), (1, 85)]:
        with pytest.raises(ValueError, match="must be"):
            Thresholds(evalue, coverage)


def test_a_piece_lies_inside_its_closest_longer_protein(rng):
    whole, other = random_protein(rng, 900), random_protein(rng, 300)
    partly_shared = whole[:100] + random_protein(rng, 250)
    queries = [whole[600:750], relative(rng, whole, 0.3), other, whole, partly_shared, ""]
    assert inside_longer(Spans.of(queries), STRICT, "fast").tolist() == [3, -1, -1, -1, -1, -1]
    assert inside_longer(Spans.of([]), STRICT, "fast").tolist() == []


def test_best_hits_must_be_mutual_but_may_be_partial(rng):
    a, b, c = (random_protein(rng, 300) for _ in range(3))
    one = Spans.of([relative(rng, a, 0.3), a, b, c, "", b])
    other = Spans.of([b[100:200], random_protein(rng, 300), relative(rng, a, 0.05, 2)])
    assert reciprocal_best_hits(one, other, 1e-20).tolist() == [[1, 2], [2, 0]]
    assert reciprocal_best_hits(other, one, 1e-20).tolist() == [[0, 2], [2, 1]]
    assert reciprocal_best_hits(one, Spans.of([]), 1e-20).shape == (0, 2)
    assert reciprocal_best_hits(Spans.of([]), one, 1e-20).shape == (0, 2)


def share_as_blast(proteins, genomes, hits_file, thresholds):
    """Of BLAST's families with a member of over 100 residues."""
    columns = ["query", "subject", "evalue", "qstart", "qend", "sstart", "send", "qlen", "slen"]
    hits = pd.read_csv(hits_file, sep="\t", names=columns, usecols=range(9))
    spans = np.minimum((hits.qend - hits.qstart + 1) / hits.qlen, (hits.send - hits.sstart + 1) / hits.slen)
    hits = hits[(hits.evalue <= thresholds.evalue) & (spans >= thresholds.coverage)]
    names, spans = pd.Index(proteins), Spans.of(proteins.values())
    theirs = groups(linked(len(names), names.get_indexer(hits["query"]), names.get_indexer(hits.subject)))
    is_long = spans.lengths > 100
    theirs = {group for group in theirs if is_long[list(group)].any()}
    families = find_families(spans, pd.factorize(np.array(genomes))[0], thresholds)
    return len(theirs & groups(families.component)) / len(theirs), families.seeds


@pytest.mark.parametrize("preset", PRESETS)
def test_families_of_one_species_are_those_of_blast(shared, preset):
    proteins = read_fasta(shared / "reference/flux/hpylori.proteins.faa.gz")
    genomes = [name.split("__")[0] for name in proteins]
    share, seeds = share_as_blast(proteins, genomes, shared / "reference/flux/hpylori.blastp.tsv.gz", PRESETS[preset])
    assert share >= 0.95
    assert seeds == "fast"


@pytest.mark.skipif(not shutil.which("blastp"), reason="needs BLAST")
def test_families_across_genera_are_those_of_blast(shared, tmp_path):
    """Of proteins of like length, since BLAST takes minutes for all."""
    proteins = {
        f"{genome}:{number}": str(translate(gene[:-3], 11))
        for genome in ("e_coli_k12", "h_influenzae", "a_baumannii")
        for number, gene in enumerate(read_fasta(shared / f"data/codon/cds/{genome}.cds.fa.gz").values())
        if 480 < len(gene) <= 630 and len(gene) % 3 == 0
    }
    (tmp_path / "all").write_text("".join(f">{name}\n{protein}\n" for name, protein in proteins.items()))
    columns = "6 qseqid sseqid evalue qstart qend sstart send qlen slen"
    subprocess.run(["makeblastdb", "-in", "all", "-dbtype", "prot"], cwd=tmp_path, check=True, capture_output=True)
    search = ["blastp", "-query", "all", "-db", "all", "-evalue", "1e-10", "-outfmt", columns, "-out", "hits"]
    subprocess.run(search, cwd=tmp_path, check=True)
    for thresholds in PRESETS.values():
        share, seeds = share_as_blast(
            proteins, [name.split(":")[0] for name in proteins], tmp_path / "hits", thresholds
        )
        assert share >= 0.95
        assert seeds == "sensitive"
