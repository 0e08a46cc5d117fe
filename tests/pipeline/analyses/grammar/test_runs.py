"""From annotations and proteomes to entropies, through the whole command."""

import math
import shutil
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from regnum.pipeline import RefusedError, RunError, codon, grammar, open_results, read_genome, remove
from regnum.pipeline.analyses.grammar import searching
from regnum.pipeline.cli import cli
from regnum.storage import spill
from regnum.storage.formats.newick import read_tree
from support.domain_files import FORMATS, Hit, domtblout, hits_of, random_hits, write_clans, write_hits
from support.genomes import assert_same_results, files_under
from support.hmms import plant, random_families, random_residues, write_library

CLANS = {f"PF{number:05}": f"CL{number % 3:04}" * (number < 8) for number in range(1, 13)}


@pytest.fixture
def clans(tmp_path):
    return write_clans(tmp_path / "clans.tsv", CLANS)


@pytest.fixture
def library(tmp_path):
    families = random_families(np.random.default_rng(0), 6)
    (tmp_path / "pfam").mkdir()
    write_library(tmp_path / "pfam" / "Pfam-A.hmm.gz", families)
    write_clans(tmp_path / "pfam" / "Pfam-A.clans.tsv", {name: "CL0001" * (name < "PF90002") for name in families})
    return families


@pytest.fixture
def searched(monkeypatch):
    """Every sequence that reaches the search, in blocks of a few."""
    sequences, search = [], searching.search_domains

    def counting(path, checksum, proteins, mode):
        sequences.extend(proteins.to_list())
        return search(path, checksum, proteins, mode)

    monkeypatch.setattr(searching, "search_domains", counting)
    monkeypatch.setattr(searching, "BLOCK_RESIDUES", 1500)
    return sequences


def proteins_with(families, seed, n):
    rng = np.random.default_rng(seed)
    architectures = [tuple(rng.choice(list(families), rng.integers(4)).tolist()) for _ in range(n)]
    return [(plant(rng, families, each)[0], each) for each in architectures]


def write_proteome(folder, genome, proteins):
    folder.mkdir(exist_ok=True)
    (folder / f"{genome}.faa").write_text("".join(f">p{n}\n{each[0]}\n" for n, each in enumerate(proteins)))
    return folder / f"{genome}.faa"


def hits_in(path, seed=1):
    """Random hits, in the genes of this file."""
    ids = read_genome(path).cds.ids
    return [replace(hit, protein=ids.text(hit.length - 1000)) for hit in random_hits(seed)]


def architectures_of(results, genome, column="family"):
    return results.table("grammar_domains", genomes=genome).groupby("protein_id")[column].agg(tuple).to_dict()


def naive_gain(sentences):
    words = Counter(word for each in sentences for word in ("N", *each, "C"))
    pairs = Counter(pair for each in sentences for pair in pairwise(("N", *each, "C")))
    h_unigram = -sum(n * math.log2(n / words.total()) for n in words.values()) / words.total()
    return h_unigram + sum(n * math.log2(n / words[first]) for (first, _), n in pairs.items()) / pairs.total()


@pytest.mark.parametrize("words", ["clan", "family"])
def test_the_gain_is_that_of_the_definition(tmp_path, clans, out, words):
    rng = np.random.default_rng(1)
    given = {f"p{n}": rng.choice(list(CLANS), rng.integers(1, 5)).tolist() for n in range(60)}
    found = grammar(write_hits(tmp_path / "in", "g", hits_of(given)), out, clans=clans, words=words)
    sentences = {name: tuple((words == "clan" and CLANS[f]) or f for f in each) for name, each in given.items()}
    assert architectures_of(found, "g", "word") == sentences
    assert found.table("grammar_entropy")["gain"].tolist() == pytest.approx([naive_gain(sentences.values())])


def test_the_same_hits_give_the_same_result_in_every_format_and_order(tmp_path, clans):
    hits, results = random_hits(3, 80), []
    for number, form in enumerate(FORMATS):
        shuffled = [hits[row] for row in np.random.default_rng(number).permutation(len(hits))]
        path = write_hits(tmp_path / form, "g", shuffled, form, compressed=number % 2)
        results.append(grammar(path, tmp_path / f"{form}.out", clans=clans))
    assert len(results[0].table("grammar_domains")) < len(hits)
    for other in results[1:]:
        for name, columns in (("entropy", None), ("bigrams", None), ("domains", ["protein_id", "word", "start"])):
            pd.testing.assert_frame_equal(*(each.table(f"grammar_{name}", columns) for each in (results[0], other)))


def test_a_gene_map_keeps_the_longest_isoform(tmp_path, clans, out):
    given = {
        "a.1": ["PF00009"],
        "a.2": ["PF00009", "PF00010"],
        "b.1": ["PF00011"],
        "b.2": ["PF00012"],
        "c": ["PF00009"],
    }
    (genes := tmp_path / "genes.csv").write_text("protein,gene\na.1,a\na.2,a\nb.2,b\nb.1,b\n")
    found = grammar(write_hits(tmp_path / "in", "g", hits_of(given)), out, clans=clans, gene_map=genes)
    assert list(architectures_of(found, "g")) == ["a.2", "b.1", "c"]
    assert found.table("grammar_inputs")["n_isoforms"].tolist() == [2]


@pytest.mark.parametrize("has_genes", [False, True])
def test_isoforms_with_hits_are_told_by_the_protein_file(tmp_path, clans, out, has_genes):
    path = write_hits(tmp_path / "in", "g", hits_of({"a1": ["PF00009"], "a2": ["PF00010"], "b1": ["PF00011"]}))
    lengths = {"a1": 70, "a2": 90, "b1": 70, "b2": 200}  # b2 was not searched
    records = (f">{name} pep gene:{name[0]}\nM{'KL' * n}\n" for name, n in lengths.items())
    path.with_name("g.pep.all.fa").write_text("".join(records))
    if has_genes:
        path.with_name("g.cds.all.fa").write_text("".join(f">t{n} cds gene:{n}\nATG{'GCT' * 40}TAA\n" for n in "ab"))
    found = grammar(path.parent, out, clans=clans)
    assert list(architectures_of(found, "g")) == ["a2", "b1"]
    assert found.table("grammar_entropy")["n_proteins"].tolist() == [2]
    assert len(architectures_of(grammar([], out, all_isoforms=True, recompute=True), "g")) == 3


def test_go_terms_name_translated_genes_by_any_id(tmp_path, library, out):
    (genes := tmp_path / "g.ffn").write_text(f">lcl|c_cds_WP_1.1_1 [protein_id=WP_1.1]\nATG{'GCT' * 40}TAA\n")
    (terms := tmp_path / "go.tsv").write_text("protein\tgo\nWP_1.1\tGO:0005524\n")
    found = grammar(genes, out, pfam=tmp_path / "pfam", go_terms=terms)
    assert found.table("grammar_protein_terms")["protein_id"].tolist() == ["lcl|c_cds_WP_1.1_1"]


def test_options_of_a_run_that_stored_nothing_are_not_counted_on(tmp_path, out):
    (path := tmp_path / "g.domtblout").write_text("")
    with pytest.raises(RunError):
        grammar(path, out, words="family")
    path.write_text(domtblout(random_hits(1)))
    with pytest.raises(RefusedError, match="--clans"):
        grammar(path, out)


def test_deleted_references_are_read_again_or_asked_for(tmp_path, library, clans, out):
    (path := tmp_path / "g.domtblout").write_text(domtblout([Hit("p", "PF90000", 1, 50, 20, 1e-4)], options=""))
    grammar(path, out, pfam=tmp_path / "pfam", clans=clans)
    shutil.rmtree(out / "tables" / "grammar_cutoffs")
    assert grammar([], out).table("grammar_entropy")["status"].tolist() == ["no domains"]
    shutil.rmtree(out / "tables" / "grammar_families")
    (tmp_path / "pfam" / "Pfam-A.clans.tsv").unlink()
    with pytest.raises(RefusedError, match="--clans"):
        grammar([], out)


def test_a_new_release_brings_its_own_clans(tmp_path, library, out):
    grammar(write_proteome(tmp_path / "in", "a", proteins_with(library, 0, 10)), out, pfam=tmp_path / "pfam")
    (newer := tmp_path / "newer").mkdir()
    write_library(newer / "Pfam-A.hmm", library, cutoff=26.0)
    write_clans(newer / "Pfam-A.clans.tsv", dict.fromkeys(library, "CL0002"))
    assert set(grammar([], out, pfam=newer, recompute=True).table("grammar_domains")["word"]) == {"CL0002"}


def test_a_genome_that_loses_its_hits_holds_up_no_other(genomes, tmp_path, clans, out):
    grammar([write_hits(tmp_path / "in", name, random_hits(1)) for name in ("g0", "g1")], out, clans=clans)
    with pytest.raises(RefusedError, match="such as g0"):
        grammar(genomes / "g0.ffn", out, replace=True)
    assert codon(genomes / "g0.ffn", out, replace=True).table("grammar_entropy")["status"].tolist() == [
        "not searched",
        "ok",
    ]


def test_a_broken_file_of_hits_stays_a_failure_after_another_analysis(genomes, tmp_path, clans, out):
    codon(genomes, out)
    write_hits(tmp_path / "in", "g0", hits_in(genomes / "g0.ffn"))
    (tmp_path / "in" / "g1.domtblout").write_text("")
    assert list(grammar(tmp_path / "in", out, clans=clans).summary.failed) == ["g1"]
    assert list(codon(genomes, out).status().failures) == ["g1"]
    write_hits(tmp_path / "in", "g1", hits_in(genomes / "g1.ffn")).rename(tmp_path / "in" / "g1.domtblout")
    assert not grammar(tmp_path / "in", out).status().failures


@pytest.mark.parametrize("option", ["gene_map", "go_terms"])
def test_a_table_of_other_proteins_fails_the_genome_until_it_is_mended(tmp_path, clans, out, option):
    path = write_hits(tmp_path / "in", "g", hits_of({"p": ["PF00009"]}))
    before = grammar(path, out, clans=clans).table("grammar_domains")
    (table := tmp_path / "table.csv").write_text("protein,gene,go\nx,y,GO:0005524\n")
    with pytest.raises(RunError, match="its ids are like 'p', the table's like 'x'"):
        grammar(path, out, **{option: table})
    pd.testing.assert_frame_equal(open_results(out).table("grammar_domains"), before)
    table.write_text("protein,gene,go\np,y,GO:0005524\n")
    assert not grammar(path, out, **{option: table}).status().failures


def test_hits_of_other_proteins_fail_unless_their_genes_are_given(tmp_path, clans, out):
    path = write_hits(tmp_path / "in", "g", hits_of({"x": ["PF00009"]}), "hmmsearch")
    write_proteome(path.parent, "g", [("MKLVEF",)])
    with pytest.raises(RunError, match=rf"{path.name}: names none of its genome's proteins.*'x'.*'p0'"):
        grammar(path.parent, out, clans=clans)
    (genes := tmp_path / "genes.csv").write_text("protein,gene\nx,y\n")
    assert list(architectures_of(grammar(path.parent, out, clans=clans, gene_map=genes), "g")) == ["x"]


@pytest.mark.parametrize("spelling", ["{}.3", "sp|{}|NAME_HUMAN", "lcl|NC_1.1_prot_{}.1_7"])
def test_hits_find_their_proteins_by_accession(tmp_path, clans, out, spelling):
    path = write_hits(tmp_path / "in", "g", hits_of({"A1": ["PF00009"], "A2": ["PF00010"]}), "hmmsearch")
    records = (f">{spelling.format(name)} gene:a\nM{'KL' * n}\n" for name, n in (("A1", 70), ("A2", 90)))
    path.with_name("g.faa").write_text("".join(records))
    assert list(architectures_of(grammar(path.parent, out, clans=clans), "g")) == ["A2"]


def test_tables_find_their_proteins_by_accession(tmp_path, clans, out):
    path = write_hits(tmp_path / "in", "g", hits_of({"sp|A1|X": ["PF00009"] * 2, "sp|A2|Y": ["PF00010"]}))
    (table := tmp_path / "table.csv").write_text("protein,gene,go\nA1,a,GO:0005524\nA2,a,\n")
    found = grammar(path, out, clans=clans, gene_map=table, go_terms=table)
    assert (
        list(architectures_of(found, "g")) == found.table("grammar_protein_terms")["protein_id"].tolist() == ["sp|A1|X"]
    )


def test_a_table_made_without_cutoffs_is_filtered(tmp_path, library, out):
    hits = [
        Hit("p", "PF90000", 1, 50, 30, 0.5),
        Hit("p", "PF90001", 60, 99, 20, 1e-4),
        Hit("p", "PF00001", 100, 150, 9, 2),
    ]
    (path := tmp_path / "g.domtblout").write_text(domtblout(hits, options=""))
    assert architectures_of(grammar(path, out, words="family"), "g") == {"p": ("PF90001",)}
    assert architectures_of(grammar([], out, pfam=tmp_path / "pfam", recompute=True), "g") == {"p": ("PF90000",)}


def test_a_genome_without_domains_has_a_status_and_is_in_no_tree(tmp_path, clans, out):
    for number in range(4):
        write_hits(tmp_path / "in", f"g{number}", random_hits(number) if number else [])
    found = grammar(tmp_path / "in", out, clans=clans)
    assert found.table("grammar_entropy")["status"].tolist() == ["no domains", "ok", "ok", "ok"]
    assert sorted(read_tree(f"{out}/trees/grammar.nwk").tip_labels) == ["g1", "g2", "g3"]


def test_each_sequence_is_searched_once_across_genomes_and_runs(tmp_path, library, searched, out):
    shared, own, later = (proteins_with(library, seed, 12) for seed in range(3))
    proteomes = {"a": shared + shared[:2], "b": own + shared, "c": later + own[:5]}
    files = {name: write_proteome(tmp_path / "in", name, each) for name, each in proteomes.items()}
    grammar([files["a"], files["b"]], out, pfam=tmp_path / "pfam", workers=1)
    assert sorted(searched) == sorted(each for each, _ in shared + own)
    searched.clear()
    remove(out, "b")
    found = grammar([files["c"], files["b"]], out, workers=1)
    assert sorted(searched) == sorted(each for each, _ in later)
    for name, proteins in proteomes.items():
        assert architectures_of(found, name) == {f"p{n}": each for n, (_, each) in enumerate(proteins) if each}
    assert found.table("grammar_entropy")["n_proteins"].tolist() == [14, 24, 17]

    searched.clear()
    before = files_under(out / "tables")
    grammar(tmp_path / "in", out)
    assert files_under(out / "tables") == before
    grammar([], out, words="family", overlaps="same-clan", recompute=True, workers=1)
    assert not searched


def test_a_search_is_the_same_when_its_plan_does_not_fit_in_memory(tmp_path, library, searched, out, monkeypatch):
    files = [write_proteome(tmp_path / "in", f"g{n}", proteins_with(library, n % 3, 6 + 3 * n)) for n in range(5)]

    def search(results):
        searched.clear()
        grammar(files[1], results, pfam=tmp_path / "pfam", workers=1)
        return grammar(files, results, workers=1).table("grammar_searched"), list(searched)

    expected = search(tmp_path / "in memory")
    monkeypatch.setattr(spill, "AT_ONCE", 4)
    table, sequences = search(out)
    pd.testing.assert_frame_equal(table, expected[0])
    assert sequences == expected[1]
    assert len(set(sequences)) == len(sequences)


def test_a_closing_stop_reaches_the_search_but_is_no_residue(tmp_path, library, searched, out):
    write_proteome(tmp_path / "in", "a", [("mklvef*",)])
    found = grammar(tmp_path / "in", out, pfam=tmp_path / "pfam")
    assert (searched, found.table("grammar_entropy")["n_residues"].tolist()) == (["MKLVEF*"], [6])


def test_an_interrupted_search_goes_on_where_it_stopped(tmp_path, library, searched, out, monkeypatch):
    def stopping(*given):
        if len(searched) > 8:
            raise KeyboardInterrupt
        return search(*given)

    write_proteome(tmp_path / "in", "a", proteins := proteins_with(library, 0, 30))
    with monkeypatch.context() as patch:
        search = searching.search_domains
        patch.setattr(searching, "search_domains", stopping)
        with pytest.raises(KeyboardInterrupt):
            grammar(tmp_path / "in", out, pfam=tmp_path / "pfam", workers=1)
    found = grammar(tmp_path / "in", out, pfam=tmp_path / "pfam", workers=1)
    assert sorted(searched) == sorted(each for each, _ in proteins)
    assert len(architectures_of(found, "a")) == sum(bool(each) for _, each in proteins)


def test_another_library_needs_recompute_and_leaves_no_old_hit(tmp_path, library, out):
    write_proteome(tmp_path / "in", "a", proteins_with(library, 0, 20))
    grammar(tmp_path / "in", out, pfam=tmp_path / "pfam")
    fewer = write_library(tmp_path / "fewer.hmm", {"PF90003": library["PF90003"]})
    with pytest.raises(RefusedError, match="other HMMs"):
        grammar([], out, pfam=fewer)
    found = grammar([], out, pfam=fewer, recompute=True)
    assert set(found.table("grammar_searched")["family"].dropna()) == set(found.table("grammar_domains")["family"])
    assert set(found.table("grammar_domains")["family"]) == {"PF90003"}


def test_a_library_may_move_and_deleted_hits_are_found_again(tmp_path, library, out):
    write_proteome(tmp_path / "in", "a", proteins_with(library, 0, 10))
    before = grammar(tmp_path / "in", out, pfam=tmp_path / "pfam").table("grammar_searched")
    shutil.move(tmp_path / "pfam", tmp_path / "moved")
    shutil.rmtree(out / "tables" / "grammar_searched")
    with pytest.raises(RefusedError, match="Give their new place with --pfam"):
        grammar([], out)
    pd.testing.assert_frame_equal(grammar([], out, pfam=tmp_path / "moved").table("grammar_searched"), before)


def test_results_are_the_same_in_any_order_of_runs_and_on_a_cluster(tmp_path, library, out):
    files = [write_proteome(tmp_path / "in", f"s{n}", proteins_with(library, n // 2, 8 + n)) for n in range(3)]
    files += [write_hits(tmp_path / "in", f"h{n}", random_hits(n), form) for n, form in enumerate(("table", "hmmscan"))]
    grammar(tmp_path / "in", out, pfam=tmp_path / "pfam", workers=2)
    grammar(files[:1:-1], tmp_path / "turns", pfam=tmp_path / "pfam")
    grammar(files[:2], tmp_path / "turns")
    assert_same_results(out, tmp_path / "turns", ignore=["grammar_searched"])


def test_adding_a_genome_leaves_the_others_rows_alone(tmp_path, clans, out):
    grammar([write_hits(tmp_path / "in", f"g{n}", random_hits(n)) for n in range(3)], out, clans=clans)
    before = files_under(out / "tables" / "grammar_domains")
    grammar(write_hits(tmp_path / "in", "more", random_hits(9)), out)
    assert before.items() < files_under(out / "tables" / "grammar_domains").items()
    write_hits(tmp_path / "in", "g1", hits_of({"p": ["PF00009"]}))
    found = grammar(tmp_path / "in", out)
    assert architectures_of(found, "g1") == {"p": ("PF00009",)}
    assert found.table("genomes", genomes="g1")["n_genes"].tolist() == [1]
    assert "g0" not in set(remove(out, "g0").table("grammar_bigrams")["genome_id"])


def test_genes_are_translated_for_the_search(genomes, tmp_path, out):
    protein = max(read_genome(min(genomes.iterdir())).proteins.sequences.to_list(), key=len)
    pfam = write_library(
        tmp_path / "one.hmm", {"PF90000": protein[10:90], "PF90001": random_residues(np.random.default_rng(0), 50)}
    )
    domains = grammar(genomes, out, pfam=pfam, words="family").table("grammar_domains")
    assert domains[["genome_id", "family", "start", "end"]].to_numpy().tolist() == [["g0", "PF90000", 11, 90]]


def test_hits_join_the_genomes_of_another_analysis(genomes, tmp_path, clans, out):
    codon(genomes, out)
    before = files_under(out / "tables" / "codon_genes")
    for name, like in (("g0", "g0"), ("g1", "g1"), ("lone", "g0")):
        write_hits(tmp_path / "hits", name, hits_in(genomes / f"{like}.ffn"))
    found = grammar(tmp_path / "hits", out, clans=clans)
    assert found.table("grammar_entropy")["n_proteins"].isna().tolist() == [False, False, True]
    grammar(write_hits(tmp_path / "new", "g0", hits_in(genomes / "g0.ffn", 2)), out, replace=True)
    assert files_under(out / "tables" / "codon_genes") == before
    again = codon([], out, all_genes=True, recompute=True)
    assert not again.status().failures
    assert (len(again.table("codon_distance")), len(again.table("grammar_entropy"))) == (4, 3)


def test_an_analysis_of_genes_turns_down_genomes_that_have_only_hits(tmp_path, clans, out):
    grammar(write_hits(tmp_path / "in", "g", random_hits(1)), out, clans=clans)
    with pytest.raises(RefusedError, match="only proteins or domains"):
        codon([], out)


def test_other_clans_need_recompute(tmp_path, clans, out):
    grammar(write_hits(tmp_path / "in", "g", hits_of({"p": ["PF00001"]})), out, clans=clans)
    other = write_clans(tmp_path / "other.tsv", {"PF00001": "CL0777"})
    with pytest.raises(RefusedError, match="other clans"):
        grammar([], out, clans=other)
    assert architectures_of(grammar([], out, clans=other, recompute=True), "g", "word") == {"p": ("CL0777",)}


def test_a_family_may_be_given_by_its_name(tmp_path, clans, out):
    hits = hits_of({"p": ["PF00001", "PF00009"]})
    path = write_hits(tmp_path / "in", "g", [replace(hit, family=f"n{hit.family}") for hit in hits], "table")
    assert architectures_of(grammar(path, out, clans=clans), "g", "word") == {"p": ("CL0001", "PF00009")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"Pfam-A\.clans\.tsv\.gz with --clans.*download pfam.*--words family"),
        ({"words": "family"}, "no domains were given for 4 genomes, such as g0. Give --pfam"),
        ({"words": "family", "overlaps": "same-clan"}, "same-clan needs the clans"),
        ({"words": "clans"}, "words must be one of"),
        ({"shuffles": 1}, "shuffles must be from 2"),
        ({"words": "family", "signature_by": "host"}, "--signature-by host: it must be"),
    ],
)
def test_a_call_that_cannot_work_is_refused_before_anything_is_written(genomes, out, options, message):
    with pytest.raises(RefusedError, match=message):
        grammar(genomes, out, **options)
    assert not out.exists()


@pytest.mark.report
def test_the_report_says_that_part_of_pfam_gives_no_published_values(tmp_path, library, out):
    for number in range(4):
        write_proteome(tmp_path / "in", f"<b>{number}", proteins_with(library, number, 25))
    arguments = ["grammar", tmp_path / "in", "--pfam", tmp_path / "pfam", "-o", out]
    done = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert (done.exit_code, "The median gain is" in done.stderr) == (0, True)
    page = (out / "report.html").read_text()
    assert "6 HMMs, which is only part of Pfam, so the published values" in page
    assert "met a fault" not in page
    assert "<b>0" not in page


@pytest.mark.report
def test_the_published_gains_and_clades(shared, out):
    data = shared / "data/grammar"
    found = grammar([], out, samples=data / "samples.tsv", clans=data / "pfam/Pfam-A.clans.31.tsv.gz", workers=1)
    gains = found.table("grammar_entropy").set_index("genome_id")["gain"]
    assert gains[["Escherichia_coli_K12", "Listeria_grayi"]].round(2).tolist() == [1.21, 1.20]
    assert gains["Drosophila_melanogaster"] > 1.6
    architectures = found.query(
        """SELECT genome_id, architecture, count(*) AS count FROM (SELECT genome_id,
            string_agg(word, ' ' ORDER BY position) AS architecture FROM grammar_domains GROUP BY genome_id, protein_id)
        GROUP BY ALL"""
    )
    prototype = pd.read_csv(shared / "reference/grammar/prototype_architectures.tsv.gz", sep="\t")
    assert set(map(tuple, architectures.to_numpy())) == set(map(tuple, prototype.to_numpy()))
    tree, lineages = read_tree(f"{out}/trees/grammar.nwk"), found.table("samples").set_index("genome_id")
    sets = set(tree.sum_below([1 << place for place in range(len(tree.tips))]))
    for rank, taxon in (
        ("domain", "Eukaryota"),
        ("kingdom", "Metazoa"),
        ("kingdom", "Viridiplantae"),
        ("phylum", "Firmicutes"),
    ):
        members = [place for place, name in enumerate(tree.tip_labels) if lineages.loc[name, rank] == taxon]
        assert len(members) > 1
        assert sum(1 << place for place in members) in sets
    assert "met a fault" not in (out / "report.html").read_text()


def test_a_malformed_file_is_refused_with_its_line(shared, out):
    with pytest.raises(RunError, match=r"interproscan_bad_end_column\.tsv: .*line \d+"):
        grammar(shared / "data/grammar/malformed", out, words="family")
    assert len(open_results(out).table("failures")) == 1


def test_the_search_gives_the_architectures_of_hmmsearchs_table(shared, tmp_path, out):
    data, name = shared / "data/grammar", "Sulfolobus_acidocaldarius"
    shutil.copy(
        shared / f"reference/grammar/{name}.subset1000.hmmsearch.domtblout.gz",
        table := tmp_path / "theirs.domtblout.gz",
    )
    options = {"pfam": data / "pfam/Pfam35_subset1000.hmm.gz", "clans": data / "pfam/Pfam-A.clans.35.tsv.gz"}
    found = grammar([data / f"proteomes/{name}.faa.gz", table], out, workers=1, **options)
    ours, theirs = (
        found.table("grammar_domains", ["protein_id", "family", "start", "end", "score"], each)
        for each in (name, "theirs")
    )
    assert len(ours) > 1000
    pd.testing.assert_frame_equal(ours, theirs)
