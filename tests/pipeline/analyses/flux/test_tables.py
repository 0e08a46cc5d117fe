"""Supplied tables and trees, and real genomes against other programs' results."""

import shutil

import numpy as np
import pandas as pd
import pytest

from regnum.kernels.phylo.splits import robinson_foulds
from regnum.pipeline import RefusedError, flux, remove, rrna
from regnum.pipeline.analyses.flux.branch_groups import branches_by_group
from regnum.storage.formats.newick import parse_newick, read_tree

TREE = "(((A:0.1,B:0.2)ab:0.1,C:0.15)abc:0.1,(D:0.1,E:0.3)de:0.2)root;"


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    cells = np.where(rng.random((300, 5)) < 0.7, rng.choice(list("ap"), (300, 1)), rng.choice(list("aafpp"), (300, 5)))
    frame = pd.DataFrame(cells, [f"f{n}" for n in range(300)], list("ABCDE"))
    frame.to_csv(path := tmp_path / "five.states.tsv", sep="\t", index_label="family")
    return path


@pytest.fixture
def tree(tmp_path):
    (path := tmp_path / "five.nwk").write_text(TREE)
    return path


def test_a_table_is_stored_under_its_name_with_every_model(table, tree, out):
    found = flux([], out, table=table, tree=tree)
    given = pd.read_csv(table, sep="\t", index_col=0)
    states = found.table("flux_states").pivot(index="family_id", columns="genome_id", values="state")
    assert (states.reindex(given.index).fillna("a") == given).all(axis=None)
    fits = found.table("flux_fits")
    assert set(fits["clade"]) == {"five"}
    assert fits.groupby("coding")["model"].agg(set).to_dict() == {
        "pfa": {"M0", "M0+pi", "M0+G+pi", "external_internal", "irreversible"},
        **{coding: {"M00", "M0", "M0+pi", "M0+G+pi", "external_internal"} for coding in ("f_as_a", "f_as_p")},
    }
    n_dropped = (given != "p").all(axis=1).sum()
    assert set(fits[fits["coding"] == "pfa"]["n_families"]) == {300 - n_dropped}
    assert any(f"{n_dropped} of the families" in line for line in found.notes("flux_fits"))
    spectrum = found.table("flux_spectrum")
    assert spectrum["observed"].tolist()[1:] == np.bincount((given == "p").sum(axis=1))[1:].tolist()
    assert spectrum["expected"].sum() == pytest.approx(300 - n_dropped)


def test_the_main_model_comes_from_the_first_coding_that_has_one(table, tree, out):
    found = flux([], out, table=table, tree=tree, models="M00")
    assert found.query("SELECT coding, model FROM flux_fits WHERE is_main").to_numpy().tolist() == [["f_as_a", "M00"]]
    assert set(found.table("flux_branches")["model"]) == {"M00"}


def test_genes_that_come_from_an_endless_pool_leave_mu_unknown(tmp_path, tree, out):
    rows = ["p\tp\tp\tp\tp"] * 200 + ["\t".join("ap"[tip == own] for tip in range(5)) for own in range(5)] * 40
    (path := tmp_path / "open.tsv").write_text(
        "family\tA\tB\tC\tD\tE\n" + "".join(f"f{n}\t{row}\n" for n, row in enumerate(rows))
    )
    found = flux([], out, table=path, tree=tree, models="M0,M0+pi")
    assert found.table("flux_fits").set_index("model")["is_mu_known"].to_dict() == {"M0": True, "M0+pi": False}
    assert any("mu cannot be estimated" in line for line in found.notes("flux_fits"))


def test_without_a_tree_one_is_made_from_gene_content_with_a_warning(table, out):
    found = flux([], out, table=table, models="M0")
    assert found.table("flux_trees")["source"].tolist() == ["content"]
    assert "circular" in found.notes("flux_trees")[0]


def test_a_stored_table_takes_other_options_without_its_file(table, tree, out):
    flux([], out, table=table, tree=tree, models="M0")
    table.unlink()
    found = flux([], out, outgroup="E", models="group_rates", branch_group={"left": "clade:A,B"})
    assert found.table("flux_trees")["root"].tolist() == ["the outgroup E"]
    assert {"mu_left", "mu_background"} <= set(found.table("flux_parameters")["parameter"])
    assert "flux_states" not in remove(out, "five").tables


def test_another_table_of_one_name_needs_replace(table, tree, tmp_path, out):
    flux([], out, table=table, tree=tree, models="M0")
    (other := tmp_path / "more" / table.name).parent.mkdir()
    other.write_text("".join(table.read_text().splitlines(keepends=True)[:101]))
    with pytest.raises(RefusedError, match="another --name, or add --replace"):
        flux([], out, table=other)
    assert len(flux([], out, table=other, replace=True).table("flux_catalogue")) == 100
    with pytest.raises(RefusedError, match="taken by results of regnum flux"):
        rrna([], out, name="Five")


@pytest.mark.parametrize("lost", ["flux_matrix", "flux_catalogue", "flux_fits"])
def test_deleted_tables_are_made_again(table, tree, out, lost):
    before = flux([], out, table=table, tree=tree, models="M0").table("flux_fits")
    shutil.rmtree(out / "tables" / lost)
    pd.testing.assert_frame_equal(flux([], out).table("flux_fits"), before)


def test_extra_tips_are_pruned_and_can_be_the_outgroup(table, tree, out):
    tree.write_text("(A:0.1,B:0.2,(C:0.15,((D:0.1,far:0.9):0.1,E:0.3):0.3):0.1);")
    (stored,) = flux([], out, table=table, tree=tree, outgroup="far", models="M0").table("flux_trees")["newick"]
    rooted = parse_newick(stored)
    assert sorted(rooted.tip_labels) == list("ABCDE")
    assert "D" in [rooted.labels[node] for node in rooted.children[0]]
    flux([], out, outgroup="none")
    assert flux([], out, outgroup="far").table("flux_trees")["newick"].tolist() == [stored]


@pytest.mark.parametrize(
    ("newick", "options", "message"),
    [
        ("((A:1,B:1):1,(C:1,D:1):1);", {}, "lacks 1 genome, such as 'E'"),
        ("((A,B),C,(D,E));", {}, "lacks 7 branch lengths"),
        ("((A:0,B:0):0,C:0,(D:0,E:0):0);", {}, "has no length at all"),
        (TREE, {"outgroup": ["A", "D"]}, "no branch of the tree parts"),
        (TREE, {"outgroup": "Z"}, "'Z', which is not a tip"),
        (TREE, {"branch_group": "x=crown:A"}, "holds no branch"),
        (TREE, {"preset": "relaxed"}, "--preset is for genomes"),
    ],
)
def test_a_tree_or_option_that_cannot_work_is_refused(table, tree, out, newick, options, message):
    tree.write_text(newick)
    with pytest.raises(RefusedError, match=message):
        flux([], out, table=table, tree=tree, **options)
    assert not out.exists()


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ([("x", "tips", "AD")], {"x": {"A", "D"}}),
        ([("x", "clade", "AC")], {"x": {"abc", "ab", "A", "B", "C"}}),
        ([("x", "crown", "AB")], {"x": {"A", "B"}}),
        ([("x", "stem", "DE")], {"x": {"de"}}),
        ([("x", "clade", "AC"), ("y", "clade", "AB")], {"x": {"abc", "C"}, "y": {"ab", "A", "B"}}),
    ],
)
def test_branch_groups_are_named_by_tips(groups, expected):
    tree = parse_newick(TREE)
    found = branches_by_group(tree, [(name, kind, list(tips)) for name, kind, tips in groups])
    assert {name: {tree.labels[node] for node in nodes} for name, nodes in found.items()} == expected


def test_the_command_meets_markophylo_and_indelmiss(shared, out):
    given = shared / "reference/flux"
    found = flux([], out, table=given / "hpylori.states.tsv", tree=given / "hpylori.core.nwk")
    tables = shared / "data/flux/tables"
    flux([], out, table=tables / "gardnerella.Rtab", tree=tables / "gardnerella.nwk", models="M00,M0+pi")
    fits = found.table("flux_fits").set_index(["clade", "coding", "model"])["log_likelihood"]
    outside = {
        ("hpylori", "pfa", "M0+pi"): -3174.446109,
        ("hpylori", "pfa", "irreversible"): -3174.443075,
        ("hpylori", "f_as_a", "M00"): -2669.927373,
        ("hpylori", "f_as_p", "M0+pi"): -1699.631901,
        ("gardnerella", "pa", "M00"): -23524.479363,
        ("gardnerella", "pa", "M0+pi"): -23333.095181,
    }
    assert {key: fits[key] for key in outside} == pytest.approx(outside, abs=0.01)


def test_real_tables_get_their_warnings(shared, out):
    tables = shared / "data/flux/tables"
    flux([], out, table=tables / "roary_lhelveticus.csv.gz", tree=tables / "roary_lhelveticus.nwk", models="M0")
    found = flux([], out, table=tables / "roary_22.csv.gz", tree=tables / "roary_22.accessory.nwk", models="M0")
    assert any(line.startswith("roary_lhelveticus") and "almost no length" in line for line in found.notes("flux_fits"))
    assert any(line.startswith("roary_22") and "circular" in line for line in found.notes("flux_trees"))


def test_bare_genomes_give_the_families_states_and_tree_of_blast_and_iqtree(shared, out):
    found, given = flux(shared / "data/flux/hpylori", out, models="M0+pi", workers=1), shared / "reference/flux"
    genes = pd.read_csv(given / "hpylori.genes.tsv.gz", sep="\t").dropna(subset="family")
    members = found.query("FROM flux_evidence WHERE source = 'annotation'")
    theirs = {
        frozenset(zip(g["genome"], g["start"], g["end"], strict=True)): name for name, g in genes.groupby("family")
    }
    ours = {
        frozenset(zip(g["genome_id"], g["start"], g["end"], strict=True)): name
        for name, g in members.groupby("family_id")
    }
    same = {ours[key]: theirs[key] for key in ours.keys() & theirs.keys()}
    assert len(same) >= 0.95 * len(theirs)

    states = found.table("flux_states").pivot(index="family_id", columns="genome_id", values="state").fillna("a")
    is_searched = ~pd.crosstab(members["family_id"], members["genome_id"]).astype(bool).loc[list(same)].to_numpy()
    for name, least in (("states", 0.92), ("states.unfiltered", 0.96)):
        blast = pd.read_csv(given / f"hpylori.{name}.tsv", sep="\t", index_col=0).loc[
            list(same.values()), states.columns
        ]
        assert (states.loc[list(same)].to_numpy() == blast.to_numpy())[is_searched].mean() >= least

    tree, iqtree = read_tree(f"{out}/trees/hpylori.nwk"), read_tree(str(given / "hpylori.core.nwk"))
    assert robinson_foulds(tree, iqtree) == 0
    assert tree.total_length == pytest.approx(iqtree.total_length, rel=0.05)
