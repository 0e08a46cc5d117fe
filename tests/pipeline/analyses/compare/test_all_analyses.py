"""What `compare` makes of a folder that holds every analysis."""

import shutil
from dataclasses import replace

import pandas as pd
import pytest

from regnum.pipeline import codon, compare, flux, grammar, open_results, registry, remove, rrna, write_report
from regnum.pipeline.analyses.rrna.per_genome import GENOMES
from regnum.pipeline.demo.design import SMALL
from regnum.pipeline.demo.study import simulate_study
from regnum.pipeline.offers import Headline, MadeTree, Offer, TreeSource
from regnum.storage.formats.newick import read_tree
from support.pages import figures_of, text_of

QUESTION = {"column": "n_genes", "trait": "doubling_hours"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return simulate_study(tmp_path_factory.mktemp("study"), replace(SMALL, n_strains=4))


@pytest.fixture(scope="module")
def stored(study, tmp_path_factory):
    shared = {"samples": study.samples, "output": tmp_path_factory.mktemp("all") / "results", "report": False}
    rrna(**shared, bootstrap=0, methods=["ml"])
    alone = open_results(shared["output"]).table("profiles")
    assert (list(alone.n_ssu), "d_ml" in alone) == ([1] * 8, False)
    codon(**shared)
    flux(**shared, by="genus", models=["M0"])
    grammar(**shared, pfam=study.pfam, clans=study.clans)
    return shared["output"]


@pytest.fixture
def results(stored, out):
    return shutil.copytree(stored, out)


def slopes(results):
    return results.table("compare_pgls").query("term == trait").set_index("group_name")


def test_a_profile_has_the_numbers_of_every_analysis(stored):
    found = open_results(stored)
    expected = found.query(
        """SELECT genome_id, genus, doubling_hours::DOUBLE AS doubling_hours, genomes.n_genes, d_ml, n_ssu, gain,
            median AS median_nc, clade AS flux_clade, n_fragment / (n_fragment + n_present) AS truncated_share
        FROM samples JOIN genomes USING (genome_id) JOIN codon_distance USING (genome_id)
            JOIN rrna_genomes USING (genome_id) JOIN grammar_entropy USING (genome_id)
            JOIN flux_genomes USING (genome_id) JOIN codon_genome_metrics USING (genome_id)
        WHERE metric = 'nc' ORDER BY 1"""
    )
    pd.testing.assert_frame_equal(found.table("profiles")[expected.columns], expected, check_dtype=False)


def test_pgls_is_on_the_rrna_tree_until_the_user_gives_one(study, results):
    default = slopes(compare(results, **QUESTION)).loc["all genomes"]
    assert (default.tree, default.root, default.n_tips) == ("SSU rRNA tree", "the midpoint", 8)
    same = slopes(compare(results, **QUESTION, tree=results / "trees" / "SSU.nwk")).loc["all genomes"]
    assert (same.tree, same.estimate, same.p) == ("supplied tree", *map(pytest.approx, (default.estimate, default.p)))


def test_strains_of_like_rrna_are_fitted_on_their_core_trees(results, monkeypatch):
    monkeypatch.setattr("regnum.pipeline.analyses.rrna.offer.ALIKE_WITHIN", 0.08)
    found = compare(results, **QUESTION)
    assert slopes(found).tree.to_dict() == {f"clade Simulated_{x}": f"core-gene tree of Simulated_{x}" for x in "AB"}
    assert "8 genomes are so alike that they count as 2" in " ".join(found.notes("compare_pgls"))


def test_the_true_tree_agrees_with_those_of_sequences_and_the_genera_are_monophyletic(study, results):
    found = compare(results, tree=study.tree)
    rows = found.table("compare_trees").query("tree == 'supplied'")
    assert set(rows.other) == {"SSU rRNA", "LSU rRNA", "grammar", "core-gene", "gene-content", "taxonomy"}
    close = rows[rows.other.isin(["LSU rRNA", "core-gene"])]
    assert (list(close.n_genomes), list(close.agreement), close.patristic_r.min() > 0.95) == ([8, 4, 4], [1] * 3, True)
    assert set(found.table("compare_taxa").query("tree == 'SSU rRNA'").standing) == {"monophyletic"}


def test_a_misnamed_genome_breaks_up_its_taxa(results, tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text("genome_id,genus\nsimA1,Simulated_B\nsimB1,Simulated_A\n")
    taxa = codon(samples=sheet, output=results, recompute=True).table("compare_taxa").query("tree == 'SSU rRNA'")
    assert dict(zip(taxa.taxon, taxa.standing, strict=True)) == {"Simulated_A": "broken", "Simulated_B": "broken"}


def test_supplied_alignments_and_tables_are_not_the_genomes(results, tmp_path):
    before = {name: open_results(results).table(name) for name in ("profiles", "compare_trees", "compare_pgls")}
    names = list(before["profiles"].genome_id)
    rows = (f"f{n}\t" + "\t".join(f"{n:08b}") + "\n" for n in range(1, 256, 3))
    (table := tmp_path / "t.Rtab").write_text("Gene\t" + "\t".join(names) + "\n" + "".join(rows))
    flux(table=table, output=results, models=["M0"])
    found = rrna(alignment=results / "alignments" / "SSU.sto", name="mine", output=results, bootstrap=0, methods=["nj"])
    for name, rows in before.items():
        pd.testing.assert_frame_equal(found.table(name), rows)


def test_a_clade_that_is_removed_leaves_the_profiles_and_the_trees(results):
    found = remove(results, "Simulated_A")
    assert list(found.table("profiles").flux_clade.fillna("")) == [""] * 4 + ["Simulated_B"] * 4
    assert set(found.table("compare_trees").clade.dropna()) == {"Simulated_B"}


def test_a_further_analysis_needs_only_to_make_an_offer(study, results, monkeypatch):
    trees = TreeSource((GENOMES,), lambda _: [MadeTree("sixth", read_tree(str(study.tree)), "its own root")])
    offer, offers = Offer([Headline("copies", "copies", GENOMES, "n_lsu")], trees=trees), registry.offers
    monkeypatch.setattr(registry, "offers", lambda state: [*offers(state), offer])
    found = compare(results)
    assert list(found.table("profiles").copies) == [1] * 8
    assert "sixth" in set(found.table("compare_trees").other)


def test_the_report_opens_with_each_sections_limits_and_draws_the_trees(results):
    write_report(results)
    opening = text_of(results).partition("Genomes that were read")[0]
    for words in (
        "The genomes of Simulated_A and Simulated_B are too few",
        "which is only part of Pfam",
        "the SSU rRNA tree shares",
        "Taxa that are monophyletic",
        "PGLS is on the SSU rRNA tree, rooted at the midpoint",
        "rest on only 8 genomes",
    ):
        assert words in opening
    assert {"compare_tree_agreement", "compare_tanglegram_1", "compare_tree_taxonomy"} < set(figures_of(results))
