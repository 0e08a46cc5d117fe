import numpy as np
import pandas as pd
import pytest
from scipy import stats

from regnum.kernels.stats.permutation import holm
from regnum.pipeline.analyses.grammar import statistics
from regnum.pipeline.analyses.grammar.statistics import REGRESSIONS, SUMMARIES, TESTS, statistics_stages
from regnum.pipeline.analyses.grammar.tables import ENTROPY
from regnum.pipeline.engine.notes import notes_in
from support.sentences import prototype_proteomes, stored, three_superkingdoms


def _frame(snapshot, table):
    return snapshot.read(table.name).to_pandas()


def _notes(snapshot):
    return " ".join(notes_in(snapshot, [SUMMARIES.name, REGRESSIONS.name, TESTS.name]))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    proteomes, sheet = three_superkingdoms()
    snapshot = stored(tmp_path_factory.mktemp("statistics"), proteomes, statistics_stages("", 0), sheet)
    genomes = _frame(snapshot, ENTROPY).join(pd.DataFrame(sheet).T, on="genome_id").query("n_domains > 0")
    groups = genomes["kingdom"].fillna(genomes["domain"]).fillna("unclassified")
    return snapshot, genomes.assign(all="all genomes", group=groups)


def test_summaries_are_those_of_pandas(results):
    snapshot, genomes = results
    summaries = _frame(snapshot, SUMMARIES)
    assert set(summaries.query("rank == 'group'").taxon) == {"Bacteria", "Archaea", "Metazoa", "Fungi", "unclassified"}
    for row in summaries.itertuples():
        own = genomes.loc[genomes[row.rank] == row.taxon, row.measure].dropna()
        assert row.n_genomes == len(own)
        assert [row.min, row.q1, row.median, row.q3, row.max] == pytest.approx(own.quantile(np.arange(5) / 4).tolist())
        assert own.min() <= row.peak <= own.max() if len(own) >= 3 else np.isnan(row.peak)


def test_lines_are_those_of_scipy(results):
    snapshot, genomes = results
    lines = _frame(snapshot, REGRESSIONS)
    assert lines.slope.notna().tolist() == ((lines.n_genomes >= 3) & (lines["size"] != "n_residues")).tolist()
    assert 3 in set(lines.n_genomes)
    for row in lines.dropna().itertuples():
        own = genomes[genomes[row.rank] == row.taxon]
        fit = stats.linregress(np.log10(own[row.size]) if row.scale == "log10" else own[row.size], own[row.measure])
        expected = [fit.intercept, fit.slope, fit.stderr, fit.rvalue**2, fit.pvalue]
        assert [row.intercept, row.slope, row.slope_se, row.r2, row.p] == pytest.approx(expected, rel=1e-6)
    assert f"unknown: n_residues for {len(genomes)}." in _notes(snapshot)


def test_a_planted_difference_is_found_and_no_other(results):
    snapshot, genomes = results
    tests = _frame(snapshot, TESTS)
    gain = tests.query("rank == 'domain' and measure == 'gain'").set_index(["taxon", "other"])
    medians = genomes.groupby("domain").gain.median()
    planted = gain.loc["Bacteria", "Eukaryota"]
    assert planted.difference == pytest.approx(medians["Bacteria"] - medians["Eukaryota"])
    assert (planted.p_holm < 0.02, planted.bhattacharyya, planted.discordance) == (True, 0, 0)
    assert np.isnan(planted.bhattacharyya_distance)
    assert gain.p["Bacteria", "Archaea"] > 0.05
    assert tests.p.isna().tolist() == (tests.n_other < 3).tolist()
    for _, own in tests.groupby(["rank", "measure"]):
        np.testing.assert_array_equal(own.p_holm, holm(own.p.to_numpy()))


def test_real_genomes_give_the_lines_of_r(tmp_path, shared):
    """R had the entropies to six decimals. The kernel's test has the same input as R, and the tight tolerance."""
    lines = _frame(stored(tmp_path, prototype_proteomes(shared), statistics_stages("", 0)), REGRESSIONS)
    lines = lines.query("scale == 'log10'").set_index(["measure", "size"])
    for row in pd.read_csv(shared / "reference/grammar/regressions_lm.tsv", sep="\t").itertuples():
        if size := {"log10_types": "n_word_types", "log10_domains": "n_domains"}.get(row.x):
            line = lines.loc[row.y.lower(), size]
            assert [line.intercept, line.slope, line.r2] == pytest.approx([row.intercept, row.slope, row.r2], abs=1e-5)


def test_without_lineages_all_genomes_are_one_group(tmp_path):
    snapshot = stored(tmp_path, three_superkingdoms()[0], statistics_stages("", 0))
    assert set(_frame(snapshot, SUMMARIES).taxon) == set(_frame(snapshot, REGRESSIONS).taxon) == {"all genomes"}
    assert not snapshot.has(TESTS.name)
    assert "No genome has a lineage" in _notes(snapshot)


def test_only_the_largest_of_many_groups_are_fitted_and_tested(tmp_path, monkeypatch):
    monkeypatch.setattr(statistics, "_MOST_FITTED", 4)
    monkeypatch.setattr(statistics, "_MOST_TESTED", 3)
    proteomes = three_superkingdoms()[0]
    sheet = {genome: {"site": f"site {number % 7}"} for number, genome in enumerate(proteomes)}
    snapshot = stored(tmp_path, proteomes, statistics_stages("site", 0), sheet)
    assert [_frame(snapshot, each).query("rank == 'group'").taxon.nunique() for each in (SUMMARIES, REGRESSIONS)] == [
        7,
        4,
    ]
    assert len(_frame(snapshot, TESTS).query("measure == 'gain'")) == 3
    assert "the 3 largest of the 7 groups" in _notes(snapshot)


@pytest.mark.parametrize("proteins", [[], [["a"]], [["a", "b"], ["a"]]])
def test_equal_genomes_have_no_lines_and_no_differences(tmp_path, proteins):
    sheet = {f"g{number}": {"domain": "AB"[number % 2]} for number in range(6)}
    snapshot = stored(tmp_path, dict.fromkeys(sheet, proteins), statistics_stages("", 0), sheet)
    assert _frame(snapshot, REGRESSIONS).slope.isna().all()
    gain = _frame(snapshot, TESTS).query("measure == 'gain'")
    assert gain[["p", "bhattacharyya", "discordance"]].to_numpy().tolist() == [[1, 1, 0.5]] * (2 * bool(proteins))
