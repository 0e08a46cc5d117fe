"""`regnum rrna` from end to end, against IQ-TREE's values and against what was simulated."""

import gzip
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from regnum.kernels.phylo.fitting import Free
from regnum.kernels.phylo.search import search_tree
from regnum.kernels.phylo.simulation import simulate_alignment
from regnum.kernels.phylo.splits import robinson_foulds
from regnum.kernels.substitution.coding import decode
from regnum.pipeline import RefusedError, RunError, codon, open_results, recode, remove, rrna, rrna_study
from regnum.pipeline.analyses.rrna import options as rrna_options
from regnum.pipeline.analyses.rrna.default_models import default_model, default_names
from regnum.pipeline.analyses.rrna.profiles import Profile
from regnum.pipeline.engine.tiling import Tiling
from regnum.storage.errors import InputError
from regnum.storage.formats.coded import read_coded
from regnum.storage.formats.newick import format_newick, read_tree
from regnum.storage.formats.paml import read_paml
from regnum.storage.formats.stockholm import write_stockholm
from support.genomes import assert_same_results, fasta, files_under, genome_text, regnum
from support.kinship import random_tree
from support.machine import program

QUICK = {"methods": "nj", "bootstrap": 0}


def simulated(path, n_rows, n_sites=400, seed=0, mean_length=0.04, names=None):
    random = np.random.default_rng(seed)
    tree = random_tree(n_rows, random)
    tree = replace(tree, lengths=mean_length * random.uniform(0.4, 1.6, len(tree.lengths)))
    coded = simulate_alignment(tree, replace(default_model("SSU_bacteria"), shape=0.5), n_sites, random)
    with path.open("wb") as file:
        write_stockholm(decode(replace(coded, labels=tuple(names or coded.labels))), file)
    return tree


@pytest.fixture
def small(tmp_path):
    simulated(tmp_path / "small.sto", 9)
    return tmp_path / "small.sto"


def gene(molecule, domain, *seeds):
    """The profile's consensus, with 2% of it changed for each seed."""
    bases = np.array(list(Profile(molecule, domain).hmm.consensus.upper().replace("U", "T")))
    for random in map(np.random.default_rng, seeds):
        bases[random.integers(len(bases), size=len(bases) // 50)] = random.choice(list("ACGT"), len(bases) // 50)
    return "".join(bases)


def write_assembly(path, *genes):
    random = np.random.default_rng(0)
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        fasta({"contig": "".join("".join(random.choice(list("ACGT"), 4000)) + each for each in (*genes, ""))})
    )


@pytest.fixture
def assemblies(tmp_path):
    """a0 and a1 are sisters, and so are b0 and b1, which have two copies."""
    for clade, n_copies in enumerate((1, 2)):
        for number in (0, 1):
            copies = [gene("SSU", "bacteria", clade, clade + 10, 20 + 2 * clade + number)] * n_copies
            write_assembly(tmp_path / "assemblies" / f"{'ab'[clade]}{number}.fna", *copies)
    return tmp_path / "assemblies"


def holds_clade(path, names):
    tree = read_tree(str(path))
    inside = np.array(tree.sum_below([label in names for label in tree.tip_labels]))
    return bool(((inside == len(names)) & (inside == tree.sum_below([1] * len(tree.tips)))).any())


@pytest.mark.parametrize(
    ("options", "log_likelihood", "tolerance", "distances"),
    [
        ({"gamma": "none", "fix_lengths": True}, -24924.5733, 0.001, "dist_flat"),
        ({"gamma": 0.5, "fix_lengths": True}, -22567.4374, 0.001, "dist_g4a05"),
        ({"gamma": 1, "gamma_categories": 2, "fix_lengths": True}, -22967.9282, 0.001, "dist_g2a1"),
        ({"gamma": "none"}, -24766.7866, 0.05, None),
        ({}, -22567.3726, 0.05, None),
    ],
)
def test_iqtrees_values_are_met(shared, out, options, log_likelihood, tolerance, distances):
    folder = shared / "reference" / "rrna"
    results = rrna(folder / "ssu30.sto", out, model=folder / "ssu_bacteria.paml", tree=folder / "fixed.nwk", **options)
    fixed = results.table("rrna_trees").set_index("method").loc["fixed"]
    assert (fixed.log_likelihood, fixed.n_sites) == (pytest.approx(log_likelihood, abs=tolerance), 1071)
    if distances:
        ours, theirs = (
            np.loadtxt(path, skiprows=1, usecols=range(1, 31))
            for path in (out / "alignments/ssu30.distances.phy", folder / f"{distances}.phy")
        )
        np.testing.assert_allclose(ours, theirs, atol=5e-5)
        np.testing.assert_allclose(results.array("rrna_distances@ssu30")[:], theirs, atol=5e-5)
    counts = results.array("rrna_counts@ssu30")[:].sum(axis=0)
    assert (counts.sum(), counts.trace(), counts[13, 7]) == (899_328, 662_836, 10_001)


def test_the_search_reaches_iqtrees_likelihood(shared, out):
    folder = shared / "reference" / "rrna"
    run = regnum(
        "rrna",
        "--alignment",
        folder / "ssu30.sto",
        "--model",
        folder / "ssu_bacteria.paml",
        "--bootstrap",
        0,
        "-o",
        out,
    )
    assert (run.returncode, "trees/ssu30.ml.nwk" in run.stdout) == (0, True)
    assert open_results(out).table("rrna_trees").set_index("method").log_likelihood["ml"] >= -22568
    assert "fault in regnum" not in (out / "report.html").read_text()


@pytest.mark.parametrize("seed", [23, 25, 38])
def test_one_start_gets_as_far_as_six_where_branches_are_very_short(seed):
    random, model = np.random.default_rng(seed), replace(default_model("SSU_bacteria"), shape=0.5)
    tree = random_tree(120, random)
    tree = replace(tree, lengths=random.exponential(0.02, len(tree.lengths)))
    rows = simulate_alignment(tree, model, 1071, random)
    one, six = (search_tree(rows, model, Free.SHAPE, n_starts=n).log_likelihood for n in (1, 6))
    assert one > six - 0.5


def test_iqtree_reads_the_export_and_reproduces_the_likelihood(tmp_path, out):
    simulated(tmp_path / "odd.sto", 12, names=[f"E.coli:K(12)/{n},'x';" for n in range(12)])
    ours = rrna(tmp_path / "odd.sto", out, model="fit", methods="ml", bootstrap=0).table("rrna_trees").iloc[0]
    files = ["-s", out / "alignments/odd.coded.fa", "-te", out / "trees/odd.coded.nwk", "-pre", tmp_path / "iq"]
    model = f"{out / 'models/odd.paml'}+G4{{{ours.alpha}}}"
    log = subprocess.check_output(
        [program("iqtree2"), *files, "-m", model, "-st", "AA", "-blfix", "-nt", "1"], text=True
    )
    assert float(re.findall(r"BEST SCORE FOUND : (\S+)", log)[-1]) == pytest.approx(ours.log_likelihood, abs=0.01)
    assert "E.coli:K(12)/3,'x';" in read_tree(str(out / "trees/odd.nwk")).tip_labels


def test_the_real_3000_rows_give_the_counts_and_the_papers_windows(shared, out):
    results = rrna(shared / "data/rrna/ssu_bacteria_3000.sto.gz", out, name="s", window=0.1, workers=1)
    counts, summary = results.array("rrna_counts@s")[:].sum(axis=0), results.table("rrna_model_summary").iloc[0]
    assert (counts.sum(), counts.trace(), counts[13, 7]) == (8_847_175_416, 7_001_539_892, 74_133_695)
    assert summary[["method", "n_usable", "n_positive", "n_valid"]].tolist() == ["neighbours", 399, 137, 2]
    assert [summary.c1, summary.c2] == pytest.approx([-1.001, 0.133], abs=0.001)
    np.testing.assert_allclose(
        read_paml(str(out / "models/s.paml")).rate_matrix, default_model("SSU_bacteria").rate_matrix, atol=0.01
    )


def test_a_known_matrix_is_recovered_from_1000_rows(tmp_path, out):
    truth = simulated(tmp_path / "a.sto", 1000, 1071, mean_length=0.03)
    summary = rrna(tmp_path / "a.sto", out, **QUICK).table("rrna_model_summary").iloc[0]
    flows = [
        each.frequencies[:, None] * each.rate_matrix
        for each in (read_paml(str(out / "models/a.paml")), default_model("SSU_bacteria"))
    ]
    assert np.abs(flows[0] - flows[1])[~np.eye(20, dtype=bool)].sum() <= 0.10
    assert (summary.method, summary.alpha) == ("neighbours", pytest.approx(0.5, abs=0.1))
    assert robinson_foulds(read_tree(str(out / "trees/a.nwk")), truth) < 0.05 * 2 * 997


def test_the_model_says_where_it_came_from(small, out):
    def used(**options):
        results = rrna(small, out, **QUICK, **options)
        row = results.table("rrna_model_summary").iloc[0]
        assert set(results.table("rrna_rates").query("is_used").method) == {row.method}
        return row.method, row.model, " ".join(results.table("notes").note)

    assert re.match(r"default regnum's SSU_bacteria, since 9 rows .* too few .* no window is valid", " ".join(used()))
    assert re.match(r"neighbours fitted .* rare rates are noise", " ".join(used(model="fit")))
    assert re.match(r"default .* the windows estimator gave none", " ".join(used(estimator="windows")))
    assert used(estimator="pairs")[0] == "pairs"
    assert used(model="LSU_archaea")[:2] == ("default", "regnum's LSU_archaea, as asked")
    assert len(default_names()) == 7


def test_strong_branches_get_high_support_and_identical_rows_none(tmp_path, out):
    truth = simulated(tmp_path / "a.sto", 8, 1500)
    text = (tmp_path / "a.sto").read_text()
    row = re.search(r"(?m)^g0 +(\S+)\n", text)
    (tmp_path / "a.sto").write_text(text.replace(row[0], f"{row[0]}twin1 {row[1]}\ntwin2 {row[1]}\n"))
    trees = rrna(tmp_path / "a.sto", out, bootstrap=20, outgroup="g7").table("rrna_trees").set_index("method")
    assert (set(trees.index), set(trees.n_replicates), set(trees.root)) == (
        set(rrna_options.METHODS),
        {20},
        {"the outgroup g7"},
    )
    for name in ("a.ml", "a.nj", "a.dna_ml", "a.dna_nj", "a.otrna_nj", "a.consensus"):
        assert robinson_foulds(read_tree(str(out / "trees" / f"{name}.nwk")).pruned_to(truth.tip_labels), truth) == 0
    for method in ("ml", "nj"):
        tree = read_tree(str(out / "trees" / f"a.{method}.nwk"))
        assert np.nanmin(tree.supports[tree.lengths > 0.005]) >= 90
        assert not np.any(tree.supports[tree.lengths < 1e-5] > 0)


def test_results_do_not_depend_on_tiles_workers_or_the_order_of_rows(tmp_path, out, monkeypatch):
    simulated(path := tmp_path / "a.sto", 21)
    options = {"methods": "nj,ml", "bootstrap": 3, "model": "fit", "name": "a"}
    rrna(path, out, **options)
    first, *rows, structure, end = path.read_text().splitlines(keepends=True)
    (tmp_path / "b.sto").write_text("".join([first, *reversed(rows), structure, end]))
    assert_same_results(out, rrna(tmp_path / "b.sto", tmp_path / "shuffled", workers=2, **options).path)
    monkeypatch.setattr(Tiling, "side", 8)
    tiled = rrna(path, tmp_path / "tiled", **options)
    assert tiled.array("rrna_partial_counts@a").shape[0] == 6
    for name in ("rrna_counts@a", "rrna_distances@a"):
        np.testing.assert_array_equal(tiled.array(name)[:], open_results(out).array(name)[:])
    assert (tmp_path / "tiled/trees/a.nwk").read_text() == (out / "trees/a.nwk").read_text()


def test_alignments_are_units_that_are_added_changed_and_removed_alone(small, tmp_path, out):
    rrna(small, out, gamma=0.7, **QUICK)
    before = files_under(out / "trees") | files_under(out / "models")
    simulated(other := tmp_path / "other 2.v1.sto", 5, seed=1)
    rrna(other, out, **QUICK)
    assert set(open_results(out).table("rrna_trees").alignment) == {"small", "other_2_v1"}
    assert before.items() <= files_under(out).items()

    trees = rrna(output=out, name="small", bootstrap=5).table("rrna_trees").set_index("alignment")
    assert trees.loc["small", ["alpha", "n_replicates"]].tolist() == [0.7, 5]
    assert files_under(out / "models").items() >= {path: at for path, at in before.items() if "models" in path}.items()
    with pytest.raises(RefusedError, match="another --name, or add --replace"):
        rrna(other, out, name="small")
    assert set(rrna(other, out, name="small", replace=True).table("rrna_trees").n_rows) == {5}

    (out / "trees" / "other_2_v1.nwk").unlink()
    assert_same_results(remove(out, "small").path, rrna(other, tmp_path / "alone", **QUICK).path)
    assert sorted(path.name for path in (out / "trees").iterdir()) == ["other_2_v1.nj.nwk", "other_2_v1.nwk"]


def test_rows_that_share_too_little_are_named_and_left_out(small, out):
    text = small.read_text()
    row = re.search(r"(?m)^g0 +(\S+)", text)[1]
    small.write_text(text.replace(row, row[:100] + "-" * (len(row) - 100)))
    results = rrna(small, out, methods="nj,ml", bootstrap=2)
    assert results.table("rrna_trees").set_index("method").n_rows.to_dict() == {"ml": 8, "nj": 8}
    assert "1 row left out for sharing under 200 sites with others (g0)" in " ".join(results.table("notes").note)


@pytest.mark.parametrize("row", ["ACGUUGCA" * 40, "-" * 320])
@pytest.mark.parametrize("options", [{}, {"model": "fit"}, {"estimator": "pairs"}])
def test_rows_that_do_not_differ_get_a_default_model(tmp_path, out, row, options):
    (tmp_path / "same.fa").write_text(fasta(dict.fromkeys("abcde", row) | {"SS_cons": "((....))" * 40}))
    results = rrna(output=out, alignment=tmp_path / "same.fa", bootstrap=3, **options)
    assert results.table("rrna_model_summary").n_changes.tolist() == [0]
    if "A" in row:
        assert results.table("rrna_trees").set_index("method").tree_length["ml"] < 1e-4
    else:
        assert "same has no ml tree" in " ".join(results.table("notes").note)


def test_models_of_too_few_data_are_exported_only_when_asked_for(small, out):
    rrna(small, out, **QUICK)
    assert [path.name for path in (out / "models").iterdir()] == ["small.paml"]
    rrna(small, out, model="fit")
    assert (out / "models" / "small.neighbours.paml").exists()


def test_aligned_and_unaligned_files_replace_each_other_whole(small, tmp_path, out):
    (tmp_path / "genes.fa").write_text(fasta({f"u{n}": gene("SSU", "bacteria", n) for n in range(3)}))
    for path, n_rows in ((small, 9), (tmp_path / "genes.fa", 3), (small, 9)):
        results = rrna(output=out, alignment=path, name="x", replace=True, **QUICK)
        assert (len(results.table("rrna_rows")), results.table("rrna_trees").n_rows.tolist()) == (n_rows, [n_rows])
    assert "rrna_unaligned" not in results.tables


def test_how_a_file_is_read_is_inherited_until_it_is_replaced(small, tmp_path, out):
    (tmp_path / "sheet.tsv").write_text("id\tgenus\n" + "".join(f"g{n}\t{'AB'[n % 2]}\n" for n in range(9)))
    rrna(small, out, **QUICK)
    assert set(rrna(output=out, name="small", samples=tmp_path / "sheet.tsv").table("rrna_rows").taxon) == {"A", "B"}
    assert set(rrna(small, out, gamma=1).table("rrna_rows").taxon) == {"A", "B"}
    assert rrna(small, out, replace=True).table("rrna_rows").taxon.isna().all()


def test_deleted_rows_are_read_again(small, out):
    before = rrna(small, out, **QUICK).table("rrna_trees")
    shutil.rmtree(out / "tables" / "rrna_rows")
    pd.testing.assert_frame_equal(rrna(output=out, name="small").table("rrna_trees"), before)


def test_stored_choices_are_checked_and_can_be_undone(small, tmp_path, out):
    rrna(small, out, outgroup="g0", **QUICK)
    (tmp_path / "t.nwk").write_text("(g0:1,(x:1,y:1):1);")
    with pytest.raises(RefusedError, match="not among the names"):
        rrna(output=out, name="small", outgroup="nobody")
    with pytest.raises(InputError, match="only its tip 'g0' matches"):
        rrna(output=out, name="small", tree=tmp_path / "t.nwk")
    trees = rrna(output=out, name="small", outgroup="none", bootstrap="auto").table("rrna_trees")
    assert (trees.root.tolist(), trees.n_replicates.tolist()) == (["the midpoint"], [100])
    assert len(rrna(output=out, name="small", methods="auto", bootstrap=0).table("rrna_trees")) == 5


def test_a_users_tree_is_matched_by_name_and_pruned(tmp_path, out):
    truth = simulated(tmp_path / "a.sto", 8)
    renamed = replace(truth, labels=tuple("stranger" if label == "g0" else label for label in truth.labels))
    (tmp_path / "t.nwk").write_text(format_newick(renamed))
    results = rrna(tmp_path / "a.sto", out, tree=tmp_path / "t.nwk", fix_lengths=True)
    fixed = results.table("rrna_trees").set_index("method").loc["fixed"]
    assert (fixed.n_rows, fixed.tree_length) == (
        7,
        pytest.approx(truth.pruned_to([f"g{n}" for n in range(1, 8)]).total_length),
    )
    assert "fixed" not in set(rrna(output=out, name="a", tree="none", **QUICK).table("rrna_trees").method)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gamma": "0"}, "gamma must be estimate, none, or a number"),
        ({"model": "SSU"}, "takes a PAML file, or one of auto, fit, LSU_archaea"),
        ({"methods": "nj,upgma"}, "must be one of nj, ml"),
        ({"fix_lengths": True}, "Add --tree"),
        ({"outgroup": "nobody"}, "not among the names"),
        ({"name": "../up"}, "cannot be used"),
        ({"name": "ssu"}, "cannot be used"),
        ({"bootstrap": -1}, "0 or more"),
        ({"gamma_categories": 1}, "give --gamma none"),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(small, out, options, message):
    with pytest.raises(RefusedError, match=message):
        rrna(small, out, **options)
    assert not out.exists()


def test_too_many_rows_are_refused_at_once(small, out, monkeypatch):
    monkeypatch.setattr("regnum.pipeline.analyses.rrna.supplied.MOST_ROWS", 8)
    with pytest.raises(RefusedError, match=r"has 9 sequences.*Take one for each species"):
        rrna(small, out)


def test_recoding_and_its_inverse_stand_alone(small, tmp_path, out):
    assert regnum("recode", small, "-o", tmp_path / "coded.phy", "--ends-are-gaps").returncode == 0
    assert "--overwrite" in regnum("recode", small, "-o", tmp_path / "coded.phy").stderr
    recode(tmp_path / "coded.phy", tmp_path / "again.sto", inverse=True, structure=small)
    assert (tmp_path / "again.sto").read_text() == small.read_text()
    recode(small, tmp_path / "coded.fa", ends_are_gaps=True)
    np.testing.assert_array_equal(*(read_coded(str(tmp_path / name)).rows for name in ("coded.fa", "coded.phy")))
    from_coded = rrna(alignment=tmp_path / "coded.fa", output=out, name="small", **QUICK)
    assert_same_results(from_coded.path, rrna(small, tmp_path / "direct", ends_are_gaps=True, **QUICK).path)


def test_unaligned_genes_are_aligned_and_the_rest_named(tmp_path, out):
    records = {f"s{n}": gene("SSU", "archaea", n // 2, 10 + n) for n in range(4)}
    records["s1"] = records["s1"][::-1].translate(str.maketrans("ACGT", "TGCA"))
    (tmp_path / "genes.fa.gz").write_bytes(gzip.compress(fasta(records | {"junk": "ACCGT" * 200}).encode()))
    (tmp_path / "taxa.csv").write_text("ID,Phylum\ns0,one\ns1,One\ns2,two\ns3,NA\n")
    results = rrna(tmp_path / "genes.fa.gz", out, samples=tmp_path / "taxa.csv", **QUICK)
    assert results.table("rrna_alignments").profile.tolist() == ["SSU_archaea"]
    assert results.table("rrna_rows").taxon.fillna("").tolist() == ["One", "One", "two", ""]
    assert holds_clade(out / "trees/genes.nwk", {"s0", "s1"})
    assert "holding no SSU gene (junk)" in " ".join(results.table("notes").note)


@pytest.mark.report
def test_genomes_give_a_tree_and_those_without_rrna_a_status(assemblies, out, capsys):
    write_assembly(assemblies / "none.fna")
    write_assembly(assemblies / "archaeon.fna", gene("SSU", "archaea"), gene("SSU", "bacteria", *range(8))[:900])
    (assemblies / "genes.ffn").write_bytes(genome_text(0))
    results = rrna(assemblies, out, bootstrap=10)
    genomes = results.table("rrna_genomes").set_index("genome_id")
    assert results.table("failures").empty
    assert genomes.status[["a0", "none", "genes"]].tolist() == ["only SSU", "none found", "no DNA"]
    assert genomes.n_ssu[["a0", "b0", "archaeon"]].tolist() == [1, 2, 1]
    first = results.table("rrna_genes").iloc[0]
    assert [first.molecule, first.start, first.end, first.strand] == [
        "SSU",
        pytest.approx(4001, abs=3),
        pytest.approx(5533, abs=3),
        1,
    ]
    assert results.table("rrna_genes", genomes="archaeon").is_foreign.tolist() == [False, True]
    assert results.table("rrna_trees").groupby("alignment").n_rows.max().to_dict() == {"SSU": 5, "SSU_bacteria": 4}
    assert holds_clade(out / "trees/SSU.nwk", {"b0", "b1"})
    assert "fault" not in capsys.readouterr().err
    assert '<figure id="rrna_SSU_against_dna"' in (out / "report.html").read_text()


def test_genomes_added_later_join_the_tree_and_removed_ones_leave_it(assemblies, tmp_path, out):
    rrna(assemblies / "a0.fna", out, **QUICK)
    assert "rrna_trees" not in open_results(out).tables
    assert len(rrna(assemblies, out).summary.computed) == 3
    assert_same_results(out, rrna(assemblies, tmp_path / "at_once", **QUICK).path)
    remove(out, "a1")
    assert sorted(read_tree(str(out / "trees/SSU.nwk")).tip_labels) == ["a0", "b0", "b1"]
    remove(out, ["a0", "b0", "b1"])
    assert not list((out / "trees").iterdir())


def test_two_analyses_share_genomes_and_each_follows_a_change_that_the_other_sees(assemblies, tmp_path, out):
    for number, path in enumerate(sorted(assemblies.iterdir())[:3]):
        path.with_suffix(".ffn").write_bytes(genome_text(number))
    (assemblies / "b1.ffn").write_text(">a\nAT\n")
    assert list(codon(assemblies, out, find_trna=False).summary.failed) == ["b1"]
    assert rrna(assemblies, out, **QUICK).table("failures").genome_id.tolist() == ["b1"]  # it still has no codons
    assert not codon(assemblies, out).summary.computed
    assert not rrna(assemblies, out).summary.computed

    write_assembly(assemblies / "a0.fna", *[gene("SSU", "bacteria", 5)] * 3)
    assert codon(assemblies, out).table("rrna_genomes").n_ssu.tolist() == [3, 1, 2, 2]
    (assemblies / "a1.ffn").write_bytes(genome_text(9, 100))
    assert rrna(assemblies, out).table("genomes").n_genes.tolist() == [150, 100, 150]


def test_without_input_a_second_analysis_takes_the_stored_genomes(assemblies, out):
    for number, path in enumerate(sorted(assemblies.iterdir())):
        path.with_suffix(".ffn").write_bytes(genome_text(number))
    codon(assemblies, out, find_trna=False, report=False)
    assert rrna(output=out, **QUICK).table("rrna_trees").n_rows.tolist() == [4]
    assert not rrna(output=out, seed=4).summary.computed  # only the bootstrap depends on it


@pytest.mark.parametrize(
    ("kinds", "why"),
    [
        ([("bacteria", n, n + 10) for n in range(3)], "different"),
        ([("bacteria",), ("archaea",)], "different"),
        ([("bacteria",)] * 41, "many"),
    ],
)
def test_a_file_of_many_organisms_genes_is_no_genome(tmp_path, out, kinds, why):
    (path := tmp_path / "many.fna").write_text(fasta({f"u{n}": gene("SSU", *kind) for n, kind in enumerate(kinds)}))
    with pytest.raises(RunError, match=rf"many\.fna: .*too {why} for one genome.*--alignment"):
        rrna(path.parent, out)


def test_a_file_of_one_genomes_copies_is_a_genome(tmp_path, out):
    (path := tmp_path / "one.fna").write_text(fasta({"a": gene("SSU", "bacteria"), "b": gene("SSU", "bacteria", 1)}))
    said = regnum("rrna", path.parent, "-o", out).stderr
    assert "1 only SSU" in said
    assert "There is no tree" in said


def test_the_real_genomes_have_their_copies_and_part_by_species(shared, out):
    folders = [shared / "data" / "flux" / name for name in ("hpylori", "saureus")]
    pylori = {path.name.partition(".")[0] for path in folders[0].iterdir()}
    copies = rrna(folders, out, methods="nj,ml", bootstrap=0).table("rrna_genomes").set_index("genome_id").n_ssu
    assert (set(copies[sorted(pylori)]), copies.drop(pylori).min(), len(copies)) == ({2}, 5, 10)
    assert all(holds_clade(out / "trees" / f"{name}.nwk", pylori) for name in ("SSU", "SSU.nj", "LSU"))


@pytest.mark.parametrize("name", ["pseudoknot/PK-HAV.sto", "crw/ssu_archaea.sto.gz"])
@pytest.mark.report
def test_other_peoples_alignments_give_trees(shared, out, name, capsys):
    results = rrna(shared / "data" / "rrna" / name, out, bootstrap=2)
    assert {"nj", "ml"} <= set(results.table("rrna_trees").method)
    assert results.table("rrna_sites").is_pseudoknot.sum() == (7 if "PK" in name else 0)
    assert "fault" not in capsys.readouterr().err


@pytest.mark.report
def test_in_the_study_the_rrna_methods_find_more_splits_than_the_dna_ones(out):
    results = rrna_study(out, gamma=0.5, replicates=40, workers=1)
    found = results.table("rrna_split_recovery").groupby("method")["count"].sum()
    assert found["rrna_ml"] > found["dna_ml"]
    assert found["rrna_nj"] > max(found["dna_nj"], found["otrna_nj"])
    by_length = results.table("rrna_split_recovery").groupby("length")["count"].mean()
    assert by_length.iloc[0] < 30 < 38 < by_length.iloc[-1]
    assert len(pd.read_csv(out / "figures" / "rrna_study.csv")) == 5 * 17
