import csv
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib
import numpy as np
import openpyxl
import pandas as pd
import pytest

from regnum.pipeline import RunError, codon, compare, open_results, remove, score_metrics, write_report
from regnum.pipeline.analyses.codon.figures import metrics
from regnum.pipeline.report import gallery
from regnum.storage.formats.newick import format_newick
from support.browser import offline_browser
from support.genomes import fasta, files_under, genome_text, regnum, write_genomes
from support.kinship import random_tree
from support.machine import program
from support.pages import figures_of, text_of

pytestmark = pytest.mark.report

AWKWARD = ["<script>alert(1)</script>", "$x^$", "=1+2", "_hidden", "{{ 7 * 7 }}", "a&amp;b 'q' \"r\"", "\u83cc\u682a"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    write_genomes(folder / "genomes", len(AWKWARD), 800)
    (folder / "genomes" / "bad.ffn").write_text("")
    rows = [(name, f"genomes/g{n}.ffn", AWKWARD[n % 2], AWKWARD[n % 2], n % 3) for n, name in enumerate(AWKWARD)]
    rows.append(("<b>bad", "genomes/bad.ffn", "", "", ""))
    pd.DataFrame(rows, columns=["genome_id", "path", "kingdom", "host", "size"]).to_csv(
        folder / "sheet.csv", index=False
    )
    run = regnum("codon", "--samples", folder / "sheet.csv", "-o", folder / "<i>results")
    assert (run.returncode, "Report: " in run.stderr, "Warning" in run.stderr) == (3, True, False), run.stderr
    return folder / "<i>results"


def test_the_page_loads_offline_and_shows_names_as_text(awkward, tmp_path):
    alone = shutil.copy(awkward / "report.html", tmp_path)
    with offline_browser() as browser:
        browser.get(f"file://{alone}")
        found = browser.execute_script(
            """const all = selector => [...document.querySelectorAll(selector)];
            return {
                title: all('h1')[0].textContent,
                markup: all('script, i, td b').length,
                cells: all('td').map(each => each.textContent),
                labels: all('#codon_distance svg text').map(each => each.textContent),
                heights: all('figure svg').map(each => each.getBoundingClientRect().height),
                ids: all('[id]').map(each => each.id),
            }"""
        )
        events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
        assert not browser.get_log("browser")
    requested = {
        event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"
    }
    assert {url for url in requested if not url.startswith("data:")} == {f"file://{alone}"}
    assert (found["title"], found["markup"]) == ("<i>results", 0)
    assert {*AWKWARD, "<b>bad"} <= set(found["cells"])
    assert set(AWKWARD) <= set(found["labels"])
    assert len(found["heights"]) == len(figures_of(awkward)) > 10
    assert min(found["heights"]) > 80
    assert len(found["ids"]) == len(set(found["ids"]))


def test_it_opens_with_findings_and_failures_and_ends_with_provenance(awkward):
    text = text_of(awkward)
    marks = [
        "What was found",
        "1 genome failed: <b>bad",
        "bad.ffn",
        "Figure 1.",
        "d_ml), an estimator",
        "Hidden patterns",
        "seed=0",
    ]
    assert sorted(marks, key=text.index) == marks


def test_every_figure_links_to_a_sound_svg_and_its_table(awkward):
    links = set(re.findall(r'href="(figures/[^"]+)"', (awkward / "report.html").read_text()))
    assert links == {f"figures/{path.name}" for path in (awkward / "figures").iterdir()}
    for name in figures_of(awkward):
        assert ElementTree.parse(awkward / "figures" / f"{name}.svg").getroot().tag.endswith("svg")
        assert len(pd.read_csv(awkward / "figures" / f"{name}.csv"))
    drawn = pd.read_csv(awkward / "figures" / "codon_distance.csv")
    assert sorted(drawn.d) == pytest.approx(sorted(open_results(awkward).table("codon_distance").d_ml))


def test_a_formula_stays_text_in_a_spreadsheet_and_unchanged_in_parquet(awkward, tmp_path):
    assert "=1+2" in set(pd.read_parquet(awkward / "tables" / "genomes").genome_id)
    files = [
        *open_results(awkward).export(tmp_path / "export.csv", "genomes"),
        awkward / "figures" / "codon_distance.csv",
    ]
    (unguarded := tmp_path / "unguarded.csv").write_text("genome_id\n=1+2\n")
    office = [program("soffice"), f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    subprocess.run([*office, "--convert-to", "xlsx", "--outdir", tmp_path, *files, unguarded], check=True, timeout=120)

    def formulas(path):
        return [
            cell.value
            for cell in openpyxl.load_workbook(tmp_path / f"{path.stem}.xlsx").active["A"]
            if cell.data_type == "f"
        ]

    assert list(map(formulas, [*files, unguarded])) == [[], [], ["=1+2"]]
    with files[0].open() as file:
        assert "'=1+2" in [row[0] for row in csv.reader(file)]


def test_what_is_lacking_is_said_with_its_mend(genomes, out):
    codon(genomes / "g0.ffn", out)
    text = text_of(out)
    for option in ("--abundance", "--trna", "--taxonomy", "--tree", "--traits"):
        assert option in text


def test_the_report_follows_the_results_and_is_not_written_twice(genomes, out):
    assert codon(genomes, out, report=False).report_path is None
    assert remove(out, "g3").report_path is None
    assert regnum("report", out).stdout == f"{out / 'report.html'}\n"
    (out / "figures" / "mine.svg").write_text("the user's own")
    before = files_under(out)
    write_report(out)
    assert files_under(out) == before

    (out / "figures" / "codon_rscu.svg").unlink()
    remove(out, "g2")
    assert not any("g2" in path.read_text() for path in (out / "figures").glob("*.csv"))
    assert (out / "figures" / "codon_rscu.svg").exists()
    remove(out, ["g0", "g1"])
    assert [path.name for path in (out / "figures").iterdir()] == ["mine.svg"]
    assert "The results are empty" in text_of(out)


def test_only_figures_whose_data_or_file_changed_are_drawn_again(genomes, out, tmp_path, monkeypatch):
    codon(genomes, out)
    everything, drawn, to_svg = figures_of(out), [], gallery.to_svg
    monkeypatch.setattr(gallery, "to_svg", lambda figure: drawn.append(figure.name) or to_svg(figure))
    (out / "report.html").unlink()
    (out / "figures" / "codon_rscu.svg").write_text("<svg><script>alert(1)</script></svg>")
    write_report(out)
    assert (drawn, figures_of(out)) == (["codon_rscu"], everything)
    assert "alert" not in (out / "report.html").read_text()

    remove(out, "g3")
    shutil.move(out / "figures", tmp_path / "updated")
    write_report(out)
    assert all(file.read_bytes() == (tmp_path / "updated" / file.name).read_bytes() for file in out.glob("figures/*"))


def test_figures_do_not_depend_on_the_users_style_or_change_it(genomes, tmp_path, out):
    codon(genomes, out)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        codon(genomes, tmp_path / "other")
        assert matplotlib.rcParams["font.size"] == 30
    for path in (out / "figures").iterdir():
        assert path.read_bytes() == (tmp_path / "other" / "figures" / path.name).read_bytes(), path.name


def test_genomes_that_allow_almost_nothing_still_get_a_report(tmp_path, out):
    (tmp_path / "empty.ffn").write_text("")
    with pytest.raises(RunError):
        codon(tmp_path / "empty.ffn", out)
    assert "1 genome failed: empty" in text_of(out)
    (tmp_path / "tiny.ffn").write_text(fasta({"a": "ATGGCTTAA", "b": "ATGTGGTAA"}))
    codon(tmp_path / "tiny.ffn", out)
    assert "No genome has genes enough for the distance D" in text_of(out)


def test_an_unfinished_run_is_reported_as_such(genomes, out, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("regnum.pipeline.engine.driver.run_across", interrupt)
    with pytest.raises(KeyboardInterrupt):
        codon(genomes, out)
    write_report(out)
    assert "The last run has not finished" in text_of(out)


def test_results_of_the_first_format_get_a_report(tmp_path, request):
    shutil.unpack_archive(request.config.rootpath / "tests/storage/results/format_1.tar.xz", tmp_path)
    write_report(tmp_path / "results")
    assert "--recompute adds what they need" in text_of(tmp_path / "results")


def test_a_figure_that_fails_costs_only_itself(genomes, out, monkeypatch, capsys):
    monkeypatch.setattr(metrics, "_draw_rscu", lambda *_: 1 / 0)
    codon(genomes, out)
    assert "codon_rscu met a fault" in capsys.readouterr().err
    assert ("codon_rscu" in figures_of(out), "codon_agreement" in figures_of(out)) == (False, True)


def test_many_genomes_are_summed_up_and_not_listed(tmp_path, out):
    random, n = np.random.default_rng(0), 90
    for seed in range(6):
        (tmp_path / f"s{seed}.ffn").write_bytes(genome_text(seed, 700))
    sheet = pd.DataFrame({"genome_id": [f"g{i}" for i in range(n)], "path": [f"s{i % 6}.ffn" for i in range(n)]})
    sheet = sheet.assign(kingdom=random.choice(list("ABCDEFGH"), n), phylum=random.choice(list("pqr"), n))
    sheet.assign(habitat=random.choice(["sea", "soil", "gut"], n), size=random.random(n)).to_csv(
        tmp_path / "sheet.csv", index=False
    )
    (tmp_path / "tree.nwk").write_text(format_newick(random_tree(n, random)))
    codon(samples=tmp_path / "sheet.csv", output=out, tree=tmp_path / "tree.nwk", report=False)
    compare(out, covariate="n_codons")
    assert "first 10 of 90 rows" in text_of(out)
    assert {"codon_d_by_offset", "codon_ambiguous_by_taxon", "codon_atypical", "codon_rscu"} < set(figures_of(out))
    assert not any(">g17<" in path.read_text() for path in (out / "figures").glob("*.svg"))
    assert "other groups" in (out / "figures" / "codon_distance.svg").read_text()


def test_a_benchmark_has_a_section(out):
    score_metrics(out, scenario="none", sequences=10, repeats=1, metric={"<$x^$>": lambda counts: counts[:, 0]})
    assert "The templates are simulated" in text_of(out)
    assert figures_of(out) == ["codon_benchmark_scores", "codon_benchmark_auc"]
    assert "&lt;$x^$&gt;" in (out / "figures" / "codon_benchmark_scores.svg").read_text()


def test_one_command_on_the_real_genomes_draws_all_that_they_allow(shared, tmp_path, out):
    data = shared / "data" / "codon"
    sheet = pd.read_csv(data / "samples.tsv", sep="\t", dtype=str)
    abundance = [data / f"{genome}_abundance.tsv" for genome in sheet.genome_id]
    sheet = sheet.assign(
        path=[data / path for path in sheet.path], abundance=[path if path.exists() else "" for path in abundance]
    )
    sheet.assign(trna=data / "trna_counts.tsv", reference_genes=data / "ribosomal_genes.tsv").to_csv(
        tmp_path / "s.csv", index=False
    )
    assert (
        regnum("codon", "--samples", tmp_path / "s.csv", "--tree", data / "bacteria_tree.nwk", "-o", out).returncode
        == 0
    )
    expected = (
        "distance d_by_group d_by_class d_by_offset residuals residual_density parameters ambiguous ambiguous_by_taxon "
        "simulated_1 simulated_2 atypical trna_lasso_1 nc_genomes nc_genes rscu agreement abundance delta_rg"
    )
    assert [name for name in figures_of(out) if name.startswith("codon")] == [
        f"codon_{name}" for name in expected.split()
    ]
    for title in ("goes with log10:doubling_hours", "goes with trna_copies", "d_ml by genes", "26 of the genomes"):
        assert title in text_of(out)
    fungi = open_results(out).table("codon_d_fits").query("group_name == 'Eukaryota' and source == 'real'").iloc[0]
    assert [fungi.resid_full, fungi.resid_binom] == pytest.approx([0.00034, 0.0016], rel=0.05)
