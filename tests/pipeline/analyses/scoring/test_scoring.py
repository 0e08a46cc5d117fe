import gzip

import numpy as np
import pandas as pd
import pytest
from Bio import SeqIO

from regnum.pipeline import (
    CODONS,
    RefusedError,
    RunError,
    codon,
    codon_metrics,
    count_codons,
    open_results,
    remove,
    score_metrics,
    score_values,
    simulate,
)
from support.genomes import assert_same_results, regnum

SMALL = {"sequences": 40, "repeats": 2, "scenario": ["none", "gc_length"]}


def means(results):
    return results.table("codon_benchmark_scores").pivot(index="scenario", columns="metric", values="mean")


def test_the_authors_values_get_their_score(shared):
    run = regnum("score-metrics", "--values", shared / "reference" / "codon" / "benchmark_nc_length.csv.gz")
    assert run.stdout == "0.889303\n"


def test_the_published_scores_are_met(shared, out):
    templates = [
        shared / "data" / "codon" / "cds" / f"{name}.cds.fa.gz" for name in ("e_coli_k12", "e_faecalis", "s_rotundus")
    ]
    ours = means(score_metrics(out, template=templates, repeats=1, workers=1)).rename(
        {"genome_e_coli_k12": "genome_e_coli"}
    )
    published = pd.read_csv(shared / "reference" / "codon" / "benchmark_published.tsv", sep="\t", index_col=0)[:8]
    gaps = (ours.loc[published.index, published.columns] - published).abs()
    # The authors' Nc' does worse on short genes than that of codon-bias, which ours equals.
    has_lengths = gaps.index.str.contains("length")
    assert gaps.nc_prime[has_lengths].max() < 0.115
    gaps.loc[has_lengths, "nc_prime"] = 0
    assert gaps.max().max() < 0.06
    assert ours.icub["combined"] == pytest.approx(0.775, abs=0.06)
    assert (ours.idxmax(axis=1) == "hcub").all()


def test_a_users_function_is_ranked_on_the_same_sequences(out, tmp_path):
    def nc(counts):
        counts[:] = 0  # it must not reach the other metrics
        return counts[:, CODONS.index("TTT")]

    def n_used(counts):
        return np.where(np.arange(len(counts)) % 4, (counts > 0).sum(axis=1), np.nan)

    with_own, without = score_metrics(out, metric=[nc, n_used], **SMALL), score_metrics(tmp_path / "plain", **SMALL)
    pd.testing.assert_frame_equal(means(with_own).drop(columns=["own_nc", "n_used"]), means(without))
    scores = with_own.table("codon_benchmark_scores").query("scenario == 'none'").set_index("metric")
    assert scores.loc["n_used", ["mean", "rank", "null_share"]].tolist() == [1, 1, 0.25]
    assert scores.loc["own_nc", ["mean", "rank"]].tolist() == [0, 10]


def test_the_command_loads_a_metric_on_workers_and_sees_it_change(tmp_path, out):
    def score(body, name, *options):
        (tmp_path / "mine.py").write_text(f"def even(counts):\n    return {body}\n")
        small = ["--scenario", "none", "-n", 20, "--repeats", 2, "--no-report"]
        run = regnum("score-metrics", "--metric", name, "-o", out, *small, *options, cwd=tmp_path)
        assert (run.returncode, "even" in run.stdout) == (0, True), run.stderr
        return means(open_results(out)).even["none"]

    assert score("(counts > 0).sum(axis=1)", "mine:even", "--workers", 2) == 1
    on_workers = means(open_results(out)).icub
    assert score("counts.sum(axis=1)", "mine.py:even") == 0
    assert means(open_results(out)).icub.tolist() == on_workers.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "mine"}, "module:function"),
        ({"metric": "no_such_module:f"}, "cannot be loaded .ModuleNotFoundError"),
        ({"metric": "math:tau"}, "has no function tau"),
        ({"metric": lambda counts: counts.sum()}, "a number for each row"),
        ({"metric": lambda counts: 1 / 0}, "failed .ZeroDivisionError"),
        ({"metric": [np.sum, np.sum]}, "two metrics are named sum"),
        ({"scenario": "hard"}, "must be one of none"),
        ({"sequences": 10**9}, "1 to 100,000 sequences"),
        ({"repeats": 0}, "at least one repeat"),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(out, options, message):
    with pytest.raises(RefusedError, match=message):
        score_metrics(out, **options)
    assert not out.exists()


def test_a_metric_that_fails_later_is_named(out):
    def fussy(counts):
        assert counts.sum(axis=1).std()
        return counts[:, 0]

    with pytest.raises(RunError, match="In the scenario none, the metric fussy failed"):
        score_metrics(out, metric=fussy, **SMALL)
    assert means(open_results(out)).isna().sum().loc[lambda n: n > 0].to_dict() == {"fussy": 1}


def test_genomes_and_a_benchmark_share_a_folder(genomes, out, tmp_path):
    templates = [genomes / "g0.ffn", genomes / "g1.ffn"]
    before = means(score_metrics(out, template=templates, scenario=["genome", "combined"], repeats=1))
    assert set(before.index) == {"genome_g0", "genome_g1", "combined"}
    codon(genomes, out)
    pd.testing.assert_frame_equal(means(remove(out, "g0")), before)
    score_metrics(out, **SMALL)
    assert_same_results(out, score_metrics(remove(codon(genomes, tmp_path / "other").path, "g0").path, **SMALL).path)


def test_simulated_fasta_holds_the_benchmarks_own_sequences(tmp_path, out):
    path = tmp_path / "biased.ffn.gz"
    assert regnum("simulate", "--scenario", "gc_length", "-n", 40, "-o", path).returncode == 0
    assert "--overwrite" in regnum("simulate", "-o", path).stderr
    with gzip.open(path, "rt") as file:
        metrics = codon_metrics(SeqIO.parse(file, "fasta"))
    levels = metrics.index.str.extract(r"_K(\d+)_", expand=False)
    pd.DataFrame({"Level": levels, "Value": metrics.icub}).to_csv(tmp_path / "values.csv", index=False)
    first = score_metrics(out, **SMALL).query(
        "FROM codon_benchmark_repeats WHERE scenario = 'gc_length' AND metric = 'icub' AND repeat = 1"
    )
    assert score_values(tmp_path / "values.csv") == pytest.approx(first.score.item(), abs=1e-4)


def test_a_level_is_the_number_of_codons_in_use():
    records = dict(simulate(level=[20, 45], sequences=5))
    assert list(records)[4:6] == ["none_K20_5", "none_K45_1"]
    assert (count_codons([gene[3:] for gene in records.values()]) > 0).sum(axis=1).tolist() == [20] * 5 + [45] * 5
    assert records != dict(simulate(level=[20, 45], sequences=5, seed=1))
    with pytest.raises(RefusedError, match="from 20 to 61"):
        simulate(level=64)
