"""From simulated genomes, whose states, tree and rates are known, through the whole command."""

import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from regnum.kernels.flux.states import BROKEN, FRAGMENT, LETTERS, PRESENT
from regnum.kernels.phylo.splits import robinson_foulds
from regnum.pipeline import RefusedError, codon, export_states, flux, open_results, read_genome, remove
from regnum.pipeline.analyses.flux.simulation import simulate_clade, true_family
from regnum.pipeline.cli import cli
from regnum.storage.formats.newick import format_newick, parse_newick, read_tree
from regnum.storage.formats.pangenome import read_pangenome

QUICK = {"models": "M0+pi", "codings": "pfa", "content_tree": False, "quiet": True}


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    return simulate_clade(tmp_path_factory.mktemp("flux") / "strains", 7, 400, mu=4, seed=1)


@pytest.fixture(scope="module")
def results(truth, tmp_path_factory):
    return flux(truth.files[0].parent, tmp_path_factory.mktemp("flux") / "out", robustness=True, report=False)


@pytest.fixture
def small(tmp_path):
    return simulate_clade(tmp_path / "small", 4, 60, mu=4, seed=2)


def found_states(results, truth, clade):
    """In the order of the true table. Families are told by the ids of their genes."""
    members = results.query(f"FROM flux_families WHERE clade = '{clade}'")
    true_of = members.assign(true=members["gene_id"].map(true_family)).groupby("family_id")["true"]
    assert (true_of.nunique() == 1).all()
    states = results.query(f"FROM flux_states WHERE clade = '{clade}'")
    table = states.assign(true=states["family_id"].map(true_of.first())).pivot(
        index="genome_id", columns="true", values="state"
    )
    return (
        table.reindex(index=truth.table.genomes, columns=truth.table.families).fillna("a").map(LETTERS.index).to_numpy()
    )


def tables_of(results):
    tables = {name: results.table(name) for name in results.tables if name.startswith("flux_")}
    return {name: rows.sort_values(list(rows.columns)).reset_index(drop=True) for name, rows in tables.items()}


def test_the_true_states_are_found(results, truth):
    found = found_states(results, truth, "strains")
    assert (truth.table.states == FRAGMENT).sum() > 40
    assert truth.is_unannotated.sum() > 5
    assert (found[truth.is_unannotated] == PRESENT).all()
    assert (found == truth.table.states).mean() > 0.998


def test_the_true_tree_and_rates_are_found(results, truth):
    tree = read_tree(f"{results.path}/trees/strains.nwk")
    assert robinson_foulds(tree, truth.tree) == 0
    assert tree.total_length == pytest.approx(truth.tree.total_length, rel=0.05)
    found = results.query("FROM flux_parameters WHERE coding = 'pfa' AND model = 'M0+pi'").set_index("parameter")
    for name, true in {"mu": 4, "beta": 0.5, "gamma": 2, "pi_a": 0.3, "pi_f": 0.05}.items():
        assert found.loc[name, "low"] < true < found.loc[name, "high"]


def test_the_evidence_leads_to_the_gene(results, truth):
    evidence = results.table("flux_evidence")
    states = results.table("flux_states")
    cells = ["family_id", "genome_id"]
    assert set(map(tuple, evidence[cells].to_numpy())) == set(map(tuple, states[cells].to_numpy()))

    genome = truth.table.genomes[0]
    dna = read_genome(truth.files[0]).dna.sequences().text(0)
    own = evidence[evidence["genome_id"] == genome]
    genes = results.table("flux_genes", genomes=genome).set_index("gene_id")["bases"]
    for row in own[own["source"] == "annotation"].itertuples():
        bases = dna[row.start - 1 : row.end]
        assert genes[row.gene_id] == (bases if row.strand > 0 else bases[::-1].translate(str.maketrans("ACGT", "TGCA")))
    lengths = results.table("flux_catalogue").set_index("family_id")["query"].str.len()
    matches = own[own["source"] == "dna"]
    spans = (matches["end"] - matches["start"] + 1) / 3 / matches["family_id"].map(lengths)
    assert len(matches) > 3
    assert spans.to_numpy() == pytest.approx(matches["coverage"].to_numpy(), abs=0.08)


def test_events_account_for_the_ancestors_sizes(results):
    nodes = results.table("flux_branches").set_index("node")
    below = nodes.dropna(subset="parent")
    change = below["n_present"] - nodes["n_present"][below["parent"]].to_numpy()
    net = below["gain"] + below["restoration"] - below["loss"] - below["truncation"]
    assert change.to_numpy() == pytest.approx(net.to_numpy(), abs=0.01)
    counted = results.table("flux_genomes").set_index("genome_id")["n_present"]
    assert nodes["n_present"][counted.index].to_numpy() == pytest.approx(counted.to_numpy(), abs=0.01)
    listed = results.table("flux_ancestral_states").groupby("node")["present"].sum()
    assert listed.to_numpy() == pytest.approx(nodes["n_present"][listed.index].to_numpy(), abs=1)


def test_the_default_row_of_the_robustness_check_is_the_result_itself(results):
    rows = results.table("flux_robustness").set_index(["preset", "query"])
    assert len(rows) == 6
    assert rows.loc[("strict", "median"), "n_fragment"] == results.table("flux_genomes")["n_fragment"].sum()
    (mu,) = results.query("SELECT mu FROM flux_fits WHERE coding = 'pfa' AND model = 'M0+pi'")["mu"]
    assert rows.loc[("strict", "median"), "mu"] == pytest.approx(mu)
    assert rows.loc[("relaxed", "median"), "n_fragment"] <= rows.loc[("strict", "median"), "n_fragment"]


def test_the_closest_pair_is_compared(results, truth):
    pairs = results.table("flux_pairs")
    assert (pairs["gene_id"].map(true_family) == pairs["other_gene_id"].map(true_family)).all()
    assert len(pairs) > 200
    assert pairs["ka"].sum() < 0.5 * pairs["ks"].sum()


@pytest.mark.parametrize("form", ["states", "panaroo", "rtab", "roary"])
def test_exported_states_read_back(results, truth, tmp_path, form):
    export_states(results, path := tmp_path / "states.txt", format=form)
    read, counts = read_pangenome(str(path)).table, results.table("flux_genomes")
    assert read.genomes == truth.table.genomes
    assert (read.states == PRESENT).sum(axis=1).tolist() == counts["n_present"].tolist()
    assert (read.states == FRAGMENT).sum() == counts["n_fragment"].sum() * (form in ("states", "panaroo"))
    with pytest.raises(RefusedError, match="--overwrite"):
        export_states(results, path)


def test_an_exported_table_and_tree_give_the_same_fits(results, tmp_path, out):
    export_states(results, tmp_path / "again.states.tsv")
    again = flux([], out, table=tmp_path / "again.states.tsv", tree=f"{results.path}/trees/strains.nwk")
    sql = "SELECT log_likelihood FROM flux_fits ORDER BY coding, model"
    assert again.query(sql)["log_likelihood"].tolist() == pytest.approx(results.query(sql)["log_likelihood"].tolist())


def test_genes_that_an_assembly_cuts_are_not_taken_for_truncated(tmp_path, out):
    drafts = simulate_clade(tmp_path / "drafts", 5, 200, mu=4, contigs=25, seed=3)
    found = found_states(flux(tmp_path / "drafts", out, **QUICK), drafts, "drafts")
    seen = (found == PRESENT).any(axis=0)  # a family that is cut wherever it is has no query
    cut = found[drafts.is_cut & seen]
    assert len(cut) > 50
    assert np.isin(cut, (BROKEN, PRESENT)).all()
    assert (found[(drafts.table.states == FRAGMENT) & seen] == FRAGMENT).mean() > 0.8

    as_fragments = found_states(flux([], out, breaks="fragment", recompute=True), drafts, "drafts")
    assert (as_fragments == np.where(found == BROKEN, FRAGMENT, found)).all()


def test_results_do_not_depend_on_how_the_genomes_came(small, tmp_path, monkeypatch):
    at_once = flux(tmp_path / "small", tmp_path / "one", **QUICK)
    monkeypatch.setattr("regnum.pipeline.analyses.flux.search.GENOMES_PER_TASK", 1)
    flux(small.files[:1:-1], tmp_path / "two", **QUICK)
    codon(small.files[:2], tmp_path / "two", quiet=True)
    in_turns = flux(small.files[:2], tmp_path / "two")
    first, second = tables_of(at_once), tables_of(in_turns)
    assert first.keys() == second.keys()
    for name, rows in first.items():
        pd.testing.assert_frame_equal(rows, second[name])


def test_a_rerun_writes_nothing_and_other_models_redo_only_the_fits(small, tmp_path, out):
    def shards():
        return {path.parent.name for path in out.glob("tables/*/*") if path not in before}

    flux(tmp_path / "small", out, **QUICK)
    before, entries = set(out.glob("tables/*/*")), set(out.glob("_log/*"))
    flux(tmp_path / "small", out)
    assert set(out.glob("_log/*")) == entries
    shutil.rmtree(tmp_path / "small")
    assert set(flux([], out, models="M0,m0+PI").table("flux_fits")["model"]) == {"M0", "M0+pi"}
    assert "flux_fits" in shards()
    assert not shards() & {"flux_families", "flux_states", "flux_trees", "flux_genes"}


def test_other_rules_for_the_states_need_recompute(small, tmp_path, out):
    flux(tmp_path / "small", out, **QUICK)
    with pytest.raises(RefusedError, match=r"(?s)--coverage: stored 0\.85, given 0\.7.*--recompute"):
        flux(tmp_path / "small", out, preset="relaxed")
    flux(tmp_path / "small", out, preset="relaxed", query="longest", recompute=True)
    simulate_clade(tmp_path / "later", 3, 40, prefix="later")
    made = flux(tmp_path / "later", out).table("flux_homology")
    assert made[["evalue", "query"]].to_numpy().tolist() == [[1e-10, "longest"]] * 2


def test_each_folder_is_a_clade_that_can_be_removed(small, tmp_path, out):
    simulate_clade(tmp_path / "other one", 3, 40, prefix="other")
    alone = tables_of(flux(tmp_path / "small", out, **QUICK))
    both = flux(tmp_path / "other one", out)
    assert both.table("flux_trees").set_index("clade")["n_genomes"].to_dict() == {"small": 4, "other_one": 3}
    left = remove(out, "other_one")
    for name, rows in tables_of(left).items():
        if "clade" in rows:
            pd.testing.assert_frame_equal(rows, alone[name])
    assert not (out / "trees" / "other_one.nwk").exists()

    assert remove(out, "genome4").table("flux_trees")["n_genomes"].tolist() == [3]
    elsewhere = flux(small.files[3], out, name="other")
    assert elsewhere.table("flux_trees")["n_genomes"].tolist() == [3]
    assert any("other has no families: it holds 1 genome" in line for line in elsewhere.notes("flux_families"))


def test_another_folder_of_the_same_name_does_not_join_a_clade_unasked(small, tmp_path, out):
    flux(tmp_path / "small", out, **QUICK)
    simulate_clade(tmp_path / "elsewhere" / "small", 3, 40, prefix="other")
    with pytest.raises(RefusedError, match="Give --name small to add these genomes"):
        flux(tmp_path / "elsewhere" / "small", out)
    shutil.move(tmp_path / "small", tmp_path / "elsewhere" / "old")
    assert flux(tmp_path / "elsewhere" / "old", out, name="Small").table("flux_trees")["n_genomes"].tolist() == [4]


def test_options_tried_under_a_name_reach_no_other_clade(small, tmp_path, out):
    flux(tmp_path / "small", out, name="side", preset="relaxed", **QUICK)
    made = flux(tmp_path / "small", out, **QUICK).table("flux_homology")
    assert made.set_index("clade")["evalue"].to_dict() == {"side": 1e-10, "small": 1e-20}


def test_a_genome_that_failed_need_not_be_in_the_tree(small, tmp_path, out):
    (tmp_path / "small" / "bad.gff").write_text("not a genome")
    (tmp_path / "true.nwk").write_text(format_newick(small.tree))
    assert list(flux(tmp_path / "small", out, **QUICK).summary.failed) == ["bad"]
    assert flux([], out, tree=tmp_path / "true.nwk").table("flux_trees")["source"].tolist() == ["supplied"]


def test_a_command_that_gives_no_states_fails(small, out):
    done = CliRunner().invoke(cli, ["flux", str(small.files[0]), "-q", "-o", str(out)])
    assert (done.exit_code, "it holds 1 genome" in done.stderr) == (1, True)


def write_sheet(path, genera):
    path.write_text("path,Genus\n" + "".join(f"{file},{genus}\n" for file, genus in genera.items()))
    return path


def test_a_column_makes_many_clades_and_one_without_a_core_says_so(small, tmp_path, out):
    others = simulate_clade(tmp_path / "others", 4, 50, prefix="other", seed=5)
    strangers = [simulate_clade(tmp_path / f"s{n}", 2, 40, prefix=f"s{n}_", seed=10 + n).files[0] for n in range(4)]
    genera = dict.fromkeys(small.files, "Alpha") | dict.fromkeys(others.files[:3], "Ca. Beta")
    genera |= dict.fromkeys(strangers[:3], "Mixed") | {strangers[3]: "NA"}
    found = flux([], out, samples=write_sheet(tmp_path / "s.csv", genera), by="Genus", outgroup="genome2", **QUICK)
    trees = found.table("flux_trees").set_index("clade")
    assert trees["root"].to_dict() == {"Alpha": "the outgroup genome2", "Ca_Beta": "the midpoint"}
    assert set(found.table("flux_fits")["clade"]) == set(found.table("flux_states")["clade"]) == {"Alpha", "Ca_Beta"}
    (message,) = found.notes("flux_families")
    assert message.startswith("Mixed: its genomes are too distant to share a core")

    later = flux([], out, samples=write_sheet(tmp_path / "t.csv", {others.files[3]: "ca. beta"}))
    assert later.table("flux_trees").set_index("clade")["n_genomes"].to_dict() == {"Alpha": 4, "Ca_Beta": 4}
    with pytest.raises(RefusedError, match="genome1 and other1 are in different clades"):
        flux([], out, pair="genome1,other1")
    moved = flux([], out, samples=write_sheet(tmp_path / "u.csv", {others.files[3]: "Mixed"}), recompute=True)
    assert moved.table("flux_trees").set_index("clade")["n_genomes"].to_dict() == {"Alpha": 4, "Ca_Beta": 3}


@pytest.mark.parametrize("n_related", [4, 24])
def test_a_stray_genome_is_named(tmp_path, out, n_related):
    simulate_clade(tmp_path / "clade", n_related, 30, mu=0.1, seed=4)
    shutil.copy(simulate_clade(tmp_path / "far", 2, 30, prefix="stray", seed=9).files[0], tmp_path / "clade")
    found = flux(tmp_path / "clade", out, **QUICK)
    assert "flux_fits" not in found.tables
    (message,) = found.notes("flux_families")
    assert "1 genome with under half of the families that most have (stray1)" in message
    assert "share no core" in message
    assert remove(out, "stray1").table("flux_trees")["n_genomes"].tolist() == [n_related]


def test_two_genomes_get_states_and_their_pair_but_no_rates(small, out):
    found = flux(small.files[:2], out, quiet=True)
    assert set(found.table("flux_states")["genome_id"]) == {"genome1", "genome2"}
    assert len(found.table("flux_pairs")) > 20
    assert found.table("flux_fits").empty
    assert found.notes("flux_fits") == ["small: it has 2 genomes, and rates take 3."]


def test_identical_genomes_have_no_flux(small, tmp_path, out):
    (tmp_path / "clones").mkdir()
    for name in "abc":
        shutil.copy(small.files[0], tmp_path / "clones" / f"{name}.gff")
    found = flux(tmp_path / "clones", out, quiet=True)
    assert (found.table("flux_fits")["mu"] == 0).all()
    assert found.table("flux_tests").empty


@pytest.mark.parametrize("suffix", ["ffn", "faa"])
def test_without_dna_the_states_are_as_annotated(small, tmp_path, out, suffix):
    (folder := tmp_path / "genes").mkdir()
    for file in small.files:
        genome = read_genome(file)
        strings = genome.cds.sequences[genome.genes] if suffix == "ffn" else genome.proteins.sequences
        records = zip(genome.proteins.ids.to_list(), strings.to_list(), strict=True)
        (folder / f"{file.stem}.{suffix}").write_text("".join(f">{name}\n{text}\n" for name, text in records))
    found = flux(folder, out, quiet=True, models="M0")
    assert (
        (found_states(found, small, "genes") == PRESENT) == (small.table.states == PRESENT) & ~small.is_unannotated
    ).all()
    assert any("4 genomes without DNA" in line for line in found.notes("flux_families"))
    if suffix == "faa":
        assert "--tree" in found.notes("flux_trees")[0]
        (tmp_path / "true.nwk").write_text(format_newick(small.tree))
        found = flux([], out, tree=tmp_path / "true.nwk")
    assert found.table("flux_fits")[["coding", "model"]].to_numpy().tolist() == [["pa", "M0"]]


def test_a_users_tree_is_kept_whole_for_later_genomes(small, tmp_path, out):
    (path := tmp_path / "true.nwk").write_text(format_newick(small.tree))
    flux(small.files[:3], out, tree=path, **QUICK)
    path.unlink()
    (stored,) = flux(small.files[3], out).table("flux_trees").to_dict("records")
    assert (stored["source"], stored["n_genomes"]) == ("supplied", 4)
    assert parse_newick(stored["newick"]).total_length == pytest.approx(small.tree.total_length)
    with pytest.raises(RefusedError, match="lacks 1 genome, such as 'more1'"):
        flux(simulate_clade(tmp_path / "more", 2, 30, prefix="more").files[0], out, name="small")
    assert flux([], out, tree="core").table("flux_trees")["source"].tolist() == ["core"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outgroup": "nobody"}, "'nobody' is not among the genomes"),
        ({"by": "genus"}, "--by genus: it must be a rank or a column"),
        ({"by": "genus", "name": "x"}, "not both"),
        ({"name": "../up"}, "cannot be used"),
        ({"models": "M0,M7"}, "models must be one of"),
        ({"coverage": 85}, "coverage must be a number from 0.3 to 1"),
        ({"bootstrap": 2.5}, "bootstrap must be a whole number"),
        ({"pair": ["genome1", "genome1"]}, "two different genomes"),
        ({"branch_group": "genome1"}, "a branch group is like"),
        ({"merged_paralogs": True}, "is for a file given with --table"),
        ({"models": "group_rates"}, "needs a --branch-group"),
        ({"models": "M0", "main_model": "irreversible"}, "not among the --models"),
        ({"table": "x.Rtab"}, "genomes or a table"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_written(small, tmp_path, out, options, message):
    with pytest.raises(RefusedError, match=message):
        flux(tmp_path / "small", out, **options)
    assert not out.exists()


def test_clades_on_a_cluster_give_the_same_tables(small, tmp_path):
    others = simulate_clade(tmp_path / "others", 3, 40, prefix="other", seed=5)
    sheet = write_sheet(tmp_path / "s.csv", dict.fromkeys(small.files, "A") | dict.fromkeys(others.files, "B"))
    alone, spread = (
        tables_of(flux([], tmp_path / str(n), samples=sheet, by="genus", workers=n, **QUICK)) for n in (1, 2)
    )
    for name, rows in alone.items():
        pd.testing.assert_frame_equal(rows, spread[name])


@pytest.mark.report
def test_the_command_prints_the_best_fit_and_writes_a_report_with_every_figure(small, tmp_path, out):
    others = simulate_clade(tmp_path / "others", 18, 100, prefix="<b>o", contigs=4, seed=5)
    sheet = write_sheet(tmp_path / "s.csv", dict.fromkeys(small.files, "A") | dict.fromkeys(others.files, "B"))
    arguments = ["--samples", sheet, "--by", "genus", "--pair", "genome1,genome2", "--workers", "1", "-o", out]
    done = CliRunner().invoke(cli, ["flux", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0
    assert [line.split("\t")[0] for line in done.stdout.splitlines()] == ["clade", "A", "B"]
    page = (out / "report.html").read_text()
    assert "met a fault" not in page
    assert "<b>o" not in page
    kinds = {f"flux_{clade}_{kind}" for clade in "AB" for kind in ("events", "states", "patterns", "matches")}
    assert {path.stem for path in out.glob("figures/flux_*.svg")} == kinds | {"flux_divergence", "flux_A_pair"}
    assert open_results(out).status().n_genomes == 22
