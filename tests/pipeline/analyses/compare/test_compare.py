import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from regnum.pipeline import RefusedError, codon, compare, open_results, remove
from regnum.pipeline.analyses.compare.tables import ALL_TESTS
from regnum.storage.formats.newick import format_newick
from support.genomes import assert_same_results, files_under, genome_text, regnum, write_genomes
from support.kinship import random_tree

N = 12
SPECIES = ["Alpha one K-12", "Alpha two", "Beta sp. X1", "Beta sp. X2", "Candidatus Gamma three", "Delta four_A"]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    write_genomes(folder / "genomes", N + 1, 400)
    rows = (f"genomes/g{n}.ffn,{SPECIES[n] if n < 6 else ''},{n * n % 7 + 1}\n" for n in range(N))
    (folder / "sheet.csv").write_text("path,species,Doubling (h)\n" + "".join(rows))
    (folder / "tree.nwk").write_text(format_newick(random_tree(N + 2, np.random.default_rng(0))))
    codon(samples=folder / "sheet.csv", output=folder / "results", report=False)
    return folder


@pytest.fixture
def results(stored, out):
    return shutil.copytree(stored / "results", out)


@pytest.fixture
def traits(tmp_path):
    def write(text=None, **columns):
        if text is None:
            text = pd.DataFrame(columns, index=pd.Index([f"g{n}" for n in range(N)], name="genome")).to_csv(sep="\t")
        (tmp_path / "traits.tsv").write_text(text)
        return tmp_path / "traits.tsv"

    return write


def slopes(results, table="compare_regression"):
    return results.table(table).query("term == trait").set_index(["response", "trait"])


def test_a_run_takes_the_logarithm_of_doubling_time(results):
    found = open_results(results)
    genomes = found.query("FROM codon_distance JOIN samples USING (genome_id)")
    theirs = stats.linregress(np.log10(genomes.doubling_h.astype(float)), genomes.d_ml)
    ours = slopes(found).loc["d_ml", "log10:doubling_h"]
    assert [ours.estimate, ours.se, ours.p] == pytest.approx([theirs.slope, theirs.stderr, theirs.pvalue])
    assert 0 < ours.r2_se < 0.5
    assert found.table("compare_pgls").empty


def test_any_per_genome_column_can_be_asked_for(results):
    columns = ["genomes.n_codons", "coding_gc", "rscu:GAA", "codon_d_amino_acid.xi", "log10:median:nc"]
    found = compare(results, column=columns, trait=["doubling_h", "d_excess"])
    asked = slopes(found).index.unique("response")
    assert {"genomes.n_codons", "coding_gc", "rscu:GAA", "codon_d_amino_acid.xi:K", "log10:median:nc"} < set(asked)
    genomes = found.query("FROM codon_usage JOIN codon_distance USING (genome_id) WHERE codon = 'GAA'")
    assert slopes(found).spearman["rscu:GAA", "d_excess"] == pytest.approx(
        stats.spearmanr(genomes.rscu, genomes.d_excess)[0]
    )


def test_the_question_the_tree_and_the_traits_outlast_later_runs(stored, results, traits, tmp_path):
    table = traits("id,size\n" + "".join(f"g{n},{n**2}\n" for n in range(N + 1)))
    asked = {"traits": table, "tree": stored / "tree.nwk", "column": "d_ml", "trait": "size"}
    assert slopes(compare(results, **asked), "compare_pgls").n_genomes.tolist() == [N]
    assert slopes(codon(stored / "genomes" / f"g{N}.ffn", results), "compare_pgls").n_genomes.tolist() == [N + 1]
    fresh = codon(stored / "genomes", tmp_path / "fresh", samples=stored / "sheet.csv")
    assert_same_results(results, compare(fresh, **asked).path)
    assert slopes(remove(results, ["g1", "g2"]), "compare_pgls").n_genomes.tolist() == [N - 1]


def test_the_command_reproduces_nlme(shared, tmp_path, out):
    folder = shared / "reference" / "codon"
    data = pd.read_csv(folder / "pgls_data.tsv", sep="\t")
    (tmp_path / "genomes").mkdir()
    for name in [*data.species, "Not_in_the_tree"]:
        (tmp_path / "genomes" / f"{name}.ffn").write_bytes(genome_text(0, 60))
    codon(tmp_path / "genomes", out)
    question = ["--column", "log10:doubling_hours", "--trait", "cub_he", "--covariate", "ogt", "--no-report"]
    run = regnum("compare", out, "--traits", folder / "pgls_data.tsv", "--tree", folder / "pgls_tree.nwk", *question)
    assert (run.returncode, "PGLS" in run.stdout, "1 genome not found" in run.stderr) == (0, True, True)
    ours, theirs = open_results(out).table("compare_pgls"), pd.read_csv(folder / "pgls_expected.tsv", sep="\t").tail(3)
    np.testing.assert_allclose(
        ours[["pagel_lambda", "log_likelihood", "r2", "estimate", "se", "p"]],
        theirs[["lambda", "loglik", "r2", "estimate", "se", "p"]],
        atol=1e-4,
    )


def test_rows_of_species_find_their_genomes(results, traits):
    rows = {"alpha_one": 1, "Alpha two DSM 1": 2, "Beta sp. X1": 3, "Beta sp.": 9, "Gamma three": 4, "Delta four": 9}
    table = traits("Species\tsize\n" + "".join(f"{name}\t{size}\n" for name, size in rows.items()))
    found = compare(results, traits=table, column="d_ml", trait="size")
    d = found.table("codon_distance").set_index("genome_id").d_ml[["g0", "g1", "g2", "g4"]]
    fit = slopes(found).iloc[0]
    assert (fit.n_genomes, fit.estimate) == (4, pytest.approx(stats.linregress([1, 2, 3, 4], d).slope))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            ["Soil", "soil", "soil ", "sea; soil", "sea", "sea", "gut", "gut", "gut|rare", "NA", "", ""],
            {"soil": (4, 5), "sea": (3, 6), "gut": (3, 6)},
        ),
        (["yes"] * 4 + [""] * 7 + ["?"], {"yes": (4, 7)}),
        (["1.0"] * 5 + ["0"] * 6 + [""], {"1": (5, 6), "0": (6, 5)}),
        (["a", "b", "c"] * 4, {"a": (4, 8), "b": (4, 8), "c": (4, 8), None: (12, 0)}),
    ],
)
def test_labels_are_read_as_people_write_them(stored, results, traits, cells, expected):
    found = compare(results, traits=traits(habitat=cells), tree=stored / "tree.nwk", column="d_ml", trait="habitat")
    tests = found.query("SELECT label, n_genomes, n_rest FROM compare_groups")
    assert {None if pd.isna(label) else label: (n, rest) for label, n, rest in tests.to_numpy()} == expected
    assert set(slopes(found, "compare_pgls").label) == ({"1"} if "0" in expected else set(expected) - {None})


def test_a_label_in_pgls_is_a_predictor_of_0_and_1(stored, results, traits):
    table = traits(habitat=["sea", "soil"] * 6, number=[2, 3] * 6)
    fits = slopes(compare(results, traits=table, tree=stored / "tree.nwk", column="d_ml"), "compare_pgls")
    assert fits.estimate["d_ml", "habitat"] == pytest.approx(fits.estimate["d_ml", "number"])
    assert list(compare(results, column="d_ml", trait="labels:number").table("compare_groups").label) == ["2", "3"]


def test_groups_are_tested_apart(stored, tmp_path, out):
    rows = (f"{stored}/genomes/g{n}.ffn,{'ab'[n % 2]},{n}\n" for n in range(N))
    (tmp_path / "sheet.csv").write_text("path,kingdom,size\n" + "".join(rows))
    fits = slopes(codon(samples=tmp_path / "sheet.csv", output=out)).loc[["d_ml"]]
    assert dict(zip(fits.group_name, fits.n_genomes, strict=True)) == {"all genomes": 12, "a": 6, "b": 6}


@pytest.mark.parametrize(
    ("outgroup", "newick", "root"),
    [
        (None, "((g0:1,g1:1):1,(g2:1,(g3:1,g4:9):1):1);", "its own root"),
        (None, "((g0:1,g1:1):1,(g2:1,g3:1):1,(g4:9,g99:1):1);", "its own root"),
        (None, "(g0:1,g1:1,(g2:1,(g3:1,g4:9):1):2);", "the midpoint"),
        ("g2", "(g0:1,g1:1,(g2:1,(g3:1,g4:9):1):2);", "the outgroup g2"),
    ],
)
def test_the_root_is_the_outgroup_else_the_users_else_the_midpoint(results, tmp_path, outgroup, newick, root):
    (tmp_path / "t.nwk").write_text(newick)
    found = compare(results, tree=tmp_path / "t.nwk", outgroup=outgroup)
    nodes = found.table("supplied_tree")
    assert set(nodes.root) == {root}
    assert set(nodes.query("parent == 0").label.dropna()) == {"its own root": set(), "the midpoint": {"g4"}}.get(
        root, {"g2"}
    )
    assert set(zip(*found.table("compare_pgls")[["n_genomes", "n_not_in_tree"]].T.to_numpy(), strict=True)) == {(5, 7)}


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (None, {"column": "dml"}, "no per-genome column dml.*doubling_h.*codon_distance"),
        (None, {"column": "codon_genes.icub"}, "no per-genome column"),
        (None, {"column": "delta_rg:ncc"}, "has no metric 'ncc'"),
        (None, {"column": "species"}, "holds labels"),
        (None, {"trait": "log10:delta_rg:scuo"}, "goes down to -"),
        (None, {"outgroup": "g1"}, "Add --tree"),
        ("genome\tsize\ng0\t1\ng1\t2\ng2\t3 kb\n", {}, "size, '3 kb' is not a plain number.*labels:size"),
        ("genome\tsize\ng0\t1\ng0\t2\n", {}, "row 3: 'g0' is listed before"),
        ("genome\tsize\nx\t1\n", {}, "names none of the genomes"),
        ("genome\ng0\n", {}, "no column of traits"),
        ("strain\tsize\ng0\t1\n", {}, "needs a header row with genome_id"),
        ("(g0,g1,(g2,g3));", {}, "lacks 5 branch lengths"),
        ("(g0:1,g1:1,(g2:1,g3:1):1);", {"outgroup": ["g0", "g2"]}, "cannot be rooted"),
    ],
)
def test_a_wrong_question_is_refused_and_changes_nothing(results, traits, table, options, message):
    before, given = files_under(results), {"tree" if table[0] == "(" else "traits": traits(table)} if table else {}
    with pytest.raises(RefusedError, match=f"(?s){message}"):
        compare(results, **given, **options)
    assert files_under(results) == before


def test_in_a_run_an_unclear_column_is_noted_and_stops_nothing(genomes, tmp_path, out):
    (tmp_path / "sheet.csv").write_text("genome_id,size\ng0,1\ng1,2\ng2,>3\ng3,4\n")
    notes = codon(genomes, out, samples=tmp_path / "sheet.csv").table("notes").note
    assert notes.str.contains("in the column size, '>3' is not a plain number").sum() == 1


def test_a_genome_without_a_row_is_not_known_to_lack_a_label(stored, results, traits):
    table = traits("id,extremophile\n" + "".join(f"g{n},{'yes' * (n < 4)}\n" for n in range(7)))
    tests = compare(results, traits=table, column="d_ml", trait="extremophile").table("compare_groups")
    assert tests[["n_genomes", "n_rest"]].to_numpy().tolist() == [[4, 3]]


def test_two_opposite_labels_are_one_test(results, traits):
    table = traits(habitat=["sea", "soil"] * 6, host=["a", "b", "c", "a;b"] * 3)
    found = compare(results, traits=table, column="d_ml", trait=["habitat", "host"])
    tests = found.table("compare_groups").set_index("label")
    assert tests.q["sea"] == tests.q["soil"]
    np.testing.assert_allclose(tests.q.drop("sea"), stats.false_discovery_control(tests.p.drop("sea")))
    assert len(found.query(ALL_TESTS)) == 4


def test_a_covariate_is_allowed_for_in_a_label_without_a_tree(results, traits):
    d = open_results(results).table("codon_distance").set_index("genome_id").d_ml[[f"g{n}" for n in range(N)]]
    table = traits(
        size=(d + np.random.default_rng(0).normal(0, d.std() / 50, N)).to_numpy(), big=(d > d.median()).to_numpy()
    )
    found = compare(results, traits=table, column="d_ml", trait="big", covariate="size")
    assert found.table("compare_groups").p.max() < 0.01 < 0.05 < slopes(found).p.item()


@pytest.mark.report
def test_columns_may_have_the_names_that_regnum_uses(stored, tmp_path, out, capsys):
    names = ["p", "call", "atypical", "aa", "taxon", "intercept", "legend", "labels", "log10", "abundance", "warnings"]
    sheet = pd.DataFrame(np.random.default_rng(0).random((N, len(names))), columns=names)
    sheet.assign(path=[stored / "genomes" / f"g{n}.ffn" for n in range(N)], phylum=["a", "b"] * 6).to_csv(
        tmp_path / "s.csv", index=False
    )
    found = codon(samples=tmp_path / "s.csv", output=out)
    assert set(slopes(found).loc["d_ml"].index) == set(names)
    compare(out, column="d_ml", trait=["intercept", "legend", "labels"])
    assert "fault" not in capsys.readouterr().err
    assert pd.read_csv(out / "figures" / "codon_ambiguous_by_taxon.csv").n_genomes.tolist() == [6, 6]
