"""Effects planted in simulated genomes come out of a whole run, and nothing comes out where nothing was planted."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from regnum.kernels.codon.occ import PAIRS
from regnum.pipeline import RefusedError, codon, compare, open_results, remove
from regnum.pipeline.analyses.codon.kingdom.amino_acids import pairing
from regnum.pipeline.analyses.codon.trna import ANTICODONS
from support.genomes import assert_same_results, fasta, write_genomes

N_GENOMES = 48


def genes_with_spread(spread, random, n_genes=2000):
    """Each gene tosses a coin of its own for each amino acid. `spread` is that of the coins, by amino acid."""
    totals = random.integers(5, 16, (n_genes, 9))
    firsts = random.binomial(totals, 1 / (1 + np.exp(random.normal(0, spread, (n_genes, 9)))))
    counts = np.stack([firsts, totals - firsts], axis=2).reshape(n_genes, 18).tolist()
    codons = list(itertools.chain(*PAIRS.values()))
    return fasta(
        {f"x{n}": f"ATG{''.join(map(str.__mul__, codons, row, strict=True))}TAA" for n, row in enumerate(counts)}
    )


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Four classes that differ in D. g00 has no selection; F stands out in class c3; K follows the tRNA CTC."""
    folder, random, sheet, trna = tmp_path_factory.mktemp("planted"), np.random.default_rng(0), [], []
    for number in range(N_GENOMES):
        name, taxon, is_symbiont = f"g{number:02}", number % 4, number % 12 < 4
        copies = dict(zip(ANTICODONS[16:], 1 + random.poisson(2, 48), strict=True))
        spread = np.full(9, (0.42 + 0.04 * taxon - 0.06 * is_symbiont) * (number > 0))
        spread[list(PAIRS).index("K")] *= 0.85 + 0.05 * copies["CTC"]
        spread[list(PAIRS).index("F")] *= 2.2 if taxon == 3 else 1
        (folder / f"{name}.ffn").write_text(genes_with_spread(spread, random))
        trna += [(name, *each) for each in copies.items()]
        lifestyle = "symbiont; soil" if is_symbiont else "soil" if number % 24 < 12 else "marine"
        sheet.append(
            (f"{name}.ffn", "Fungi", f"p{taxon // 2}", f"c{taxon}", lifestyle, spread.mean() + random.normal(0, 0.02))
        )
    columns = ["path", "kingdom", "phylum", "class", "lifestyle", "speed"]
    pd.DataFrame(sheet, columns=columns).to_csv(folder / "sheet.csv", index=False)
    pd.DataFrame(trna, columns=["genome_id", "anticodon", "copies"]).to_csv(folder / "trna.csv", index=False)
    return codon(samples=folder / "sheet.csv", trna=folder / "trna.csv", output=folder / "results", report=False)


def test_the_binomial_model_fails_on_real_genomes_and_not_on_controls(planted):
    fits, cells = planted.table("codon_d_fits").set_index("source"), planted.table("codon_d_cells")
    assert fits.resid_binom["real"] > 2 * fits.resid_full["real"]
    assert fits.resid_binom["control"] < 1.5 * fits.resid_full["control"]
    sound = cells[(cells.n_genes >= 20) & (cells.d <= 3)]
    medians = sound.groupby("source")[["resid_full", "resid_binom"]].median()
    np.testing.assert_allclose(fits.loc[medians.index, medians.columns], medians, rtol=1e-4)
    for table, rows in (("codon_d_residual_density", sound), ("codon_d_parameter_density", cells[cells.kept])):
        assert planted.table(table).groupby("source").n_cells.sum().to_dict() == rows.source.value_counts().to_dict()
    density = planted.table("codon_d_parameter_density").query("source == 'real'")
    assert np.average(density.xi, weights=density.n_cells) == pytest.approx(
        cells[cells.kept].query("source == 'real'").xi.mean(), abs=0.005
    )


def test_the_genome_without_selection_has_too_many_ambiguous_cells(planted):
    calls, cells = planted.table("codon_d_ambiguous").set_index("genome_id"), planted.table("codon_d_cells")
    assert (calls.call["g00"], calls.p.idxmin()) == ("over", "g00")
    cells = cells[(cells.n_genes >= 20) & (cells.d <= 3)].eval("gain = log(resid_binom / resid_full)")
    real = cells.query("source == 'real'")
    expected = (real.gain <= cells.query("source == 'control'").gain.median()).groupby(real.genome_id).sum()
    assert calls.ambiguous.to_dict() == expected.to_dict()


def test_d_follows_the_planted_taxa(planted):
    genomes = planted.query("FROM codon_distance JOIN samples USING (genome_id) ORDER BY class, genome_id")
    by_class = planted.table("codon_d_by_taxon").query("rank == 'class'").set_index("taxon")
    assert by_class["median"].to_dict() == pytest.approx(genomes.groupby("class").d_ml.median().to_dict())
    assert by_class["median"].is_monotonic_increasing
    offsets = planted.table("codon_d_by_offset").set_index("places_apart")
    assert offsets.p[1] < 0.05
    assert offsets.median_abs_diff[10] == pytest.approx(genomes.d_ml.diff(10).abs().median())
    ranks = planted.table("codon_d_by_shared_rank").set_index("shared_rank")
    assert ranks.pairs.to_dict() == {"kingdom": 24 * 24, "phylum": 2 * 12 * 12, "class": 4 * 66}
    assert ranks.median_abs_diff.is_monotonic_decreasing


def test_the_planted_amino_acid_is_atypical_in_its_class_alone(planted):
    rows = planted.query(
        "FROM codon_d_atypical JOIN samples USING (genome_id) JOIN codon_d_amino_acid USING (genome_id, aa)"
    )
    is_planted = (rows["class"] == "c3") & (rows.aa == "F")
    assert (rows.atypical[is_planted] == 1).all()
    assert (rows.atypical[~is_planted] != 0).mean() < 0.06
    d = rows.groupby("genome_id").d_ml
    np.testing.assert_allclose(rows.z, (rows.d_ml - d.transform("median")) / d.transform("std"))
    np.testing.assert_allclose(rows.delta, rows.d_ml - d.transform("mean"), atol=1e-12)


def test_the_lasso_finds_the_planted_trna_and_no_other_amino_acid_is_predicted(planted):
    best = planted.table("codon_d_trna_lasso").groupby("aa").first()
    assert (best.anticodon["K"], best.coefficient["K"] > 0, best.r2_cv["K"] > 0.2) == ("CTC", True, True)
    assert best.pairing["K"] == "AAA .|., AAG .||"
    assert best.r2_cv.drop("K").max() < 0.1


def test_pairing_is_antiparallel():
    assert [pairing(codon, "GAA") for codon in ("TTC", "TTT", "TTA")] == ["|||", "||:", "||."]


def test_a_run_compares_the_sheets_traits(planted):
    tests = planted.table("compare_groups").query("response == 'd_ml'").set_index("label")
    genomes = planted.query("FROM codon_distance JOIN samples USING (genome_id)")
    inside = genomes.d_ml[is_symbiont := genomes.lifestyle.str.contains("symbiont")]
    assert tests.n_genomes.to_dict() == {"marine": 16, "soil": 32, "symbiont": 16}
    assert tests.q["symbiont"] < 0.05
    assert tests["median"]["symbiont"] < tests.median_rest["symbiont"]
    assert tests.p["symbiont"] == pytest.approx(stats.kruskal(inside, genomes.d_ml[~is_symbiont]).pvalue)
    assert tests.p_vs_all["symbiont"] == pytest.approx(stats.kruskal(inside, genomes.d_ml).pvalue)
    slopes = planted.table("compare_regression").query("term == trait").set_index("trait")
    assert slopes.q["speed"] < 1e-10 < 0.05 < slopes.q["trna_copies"]


def test_traits_drawn_at_random_keep_the_false_positive_rate(planted, tmp_path):
    random, results = np.random.default_rng(1), tmp_path / "copy"
    shutil.copytree(planted.path, results)
    noise = {f"number_{n}": random.normal(size=N_GENOMES) for n in range(200)}
    noise |= {f"label_{n}": random.choice(["a", "b", "c"], N_GENOMES) for n in range(200)}
    pd.DataFrame(noise, index=pd.Index(planted.table("genomes").genome_id)).to_csv(tmp_path / "noise.csv")
    compare(results, traits=tmp_path / "noise.csv", column="d_ml", trait=list(noise))
    for table in ("compare_groups", "compare_regression"):
        tests = open_results(results).table(table).dropna(subset="q")
        assert 0.015 < (tests.p < 0.05).mean() < 0.085
        assert tests.q.min() > 0.05
        np.testing.assert_allclose(tests.q, stats.false_discovery_control(tests.p))


def test_alike_genomes_with_arbitrary_taxa_give_no_finding(tmp_path, out):
    random, rows = np.random.default_rng(2), ["path,class"]
    for number in range(40):
        (tmp_path / f"g{number}.ffn").write_text(genes_with_spread(0.3, random, 1000))
        rows.append(f"g{number}.ffn,c{number % 5}")
    (tmp_path / "sheet.csv").write_text("\n".join(rows))
    results = codon(samples=tmp_path / "sheet.csv", output=out)
    assert results.table("codon_d_ambiguous").call.count() <= 1  # two tails of 0.001, in 40 genomes
    assert results.table("codon_d_by_offset").p[0] > 0.05


def test_options_across_genomes_change_freely_and_read_no_genome_again(tmp_path, out):
    genomes = write_genomes(tmp_path / "genomes", 9, 900)
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("path,Host Plant,genus\n" + "".join(f"genomes/g{n}.ffn,h{n % 3},x{n % 2}\n" for n in range(9)))
    codon(samples=sheet, output=out)
    options = {"estimator": "d_paper", "group_by": "Host Plant", "atypical_centre": "mean"}
    assert not codon(output=out, **options).summary.computed
    assert_same_results(out, codon(samples=sheet, output=tmp_path / "fresh", **options).path)
    by_group = open_results(out).table("codon_d_by_taxon").query("rank == 'group'")
    assert (list(by_group.taxon), by_group["max"].max()) == (
        ["h0", "h1", "h2"],
        open_results(out).table("codon_distance").d_paper.max(),
    )
    assert remove(out, "g0").table("codon_d_by_taxon").query("rank == 'group'").n_genomes.tolist() == [2, 3, 3]
    with pytest.raises(RefusedError, match="columns are: genus, host_plant"):
        codon(genomes, out, group_by="host")


def test_what_cannot_be_done_is_noted_with_its_mend(genomes, out):
    notes = codon(genomes, out).table("notes").groupby("topic").note.sum()
    assert "--taxonomy" in notes["codon_d_by_taxon"]
    assert "--trna" in notes["codon_d_trna_lasso"]
    assert "--tree" in notes["codon_d_by_offset"]


def test_lineages_are_read_as_people_write_them(tmp_path, out):
    write_genomes(tmp_path / "genomes", 10, 500)
    rows = [
        f"genomes/g{n}.ffn,{'Bacteria' if n else 'bacteria'},NA,{'Bacillota' * (n % 2)},Bacillus subtilis"
        for n in range(8)
    ]
    rows += [f"genomes/g{n}.ffn,Archaea,NA,N/A,unclassified" for n in (8, 9)]
    (tmp_path / "sheet.csv").write_text("\n".join(["path,domain,kingdom,phylum,species", *rows]))
    results = codon(samples=tmp_path / "sheet.csv", output=out)
    taxa = results.table("codon_d_by_taxon").set_index(["rank", "taxon"]).n_genomes
    assert (taxa["group"].to_dict(), taxa["phylum"].to_dict()) == ({"Archaea": 2, "Bacteria": 8}, {"Bacillota": 8})
    pairs = results.table("codon_d_by_shared_rank").query("group_name == 'all genomes'").set_index("shared_rank").pairs
    assert pairs.to_dict() == {"none": 16, "domain": 1, "species": 28}


def test_groups_with_too_few_trna_sets_are_pooled_for_the_lasso(planted, tmp_path, out):
    folder = Path(planted.path).parent
    trna = pd.read_csv(folder / "trna.csv")
    trna[(trna.genome_id < "g36") & (trna.anticodon == "CTC")].to_csv(tmp_path / "trna.csv", index=False)
    lasso = codon(samples=folder / "sheet.csv", trna=tmp_path / "trna.csv", group_by="phylum", output=out).table(
        "codon_d_trna_lasso"
    )
    assert set(zip(lasso.group_name, lasso.n_genomes, strict=True)) == {("all genomes", 36)}
