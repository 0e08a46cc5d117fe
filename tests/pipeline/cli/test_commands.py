import csv
import io
import json
import os
import pty
import re
import subprocess
import sys
from contextlib import chdir, suppress

import pandas as pd
import pytest
from click.testing import CliRunner

from regnum.pipeline import RefusedError, codon, flux, open_results, remove
from regnum.pipeline.cli import cli
from support.genomes import REGNUM, genome_text, regnum, write

AWKWARD_IDS = ["=1+1", "-x", 'a "b",\tc', "[bold]é", "001"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    (folder / "g.ffn").write_bytes(genome_text(0))
    pd.DataFrame({"genome_id": AWKWARD_IDS, "path": "g.ffn", "t": "-1.5"}).to_csv(folder / "s.csv", index=False)
    return codon(samples=folder / "s.csv", output=folder / "it's [a]*=b").path


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [REGNUM, *map(str, arguments)], stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode()


def modules_loaded_by(*arguments):
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from regnum.pipeline.cli import main; main()"
    )
    return set(subprocess.check_output([sys.executable, "-c", script, *map(str, arguments)], text=True).split())


def test_commands_load_only_what_they_need(genomes, out):
    assert not modules_loaded_by("codon", "--help") & {"numpy", "pyarrow"}
    assert not modules_loaded_by("codon", genomes, "-o", out, "--no-report") & {"pandas", "distributed", "duckdb"}
    assert "matplotlib" in modules_loaded_by("report", out)
    assert not modules_loaded_by("codon", genomes, "-o", out) & {"pandas", "matplotlib"}  # nothing has changed
    assert not modules_loaded_by("status", out) & {"pandas", "numba"}


def test_exit_codes(genomes, tmp_path, out):
    (tmp_path / "bad.fa").touch()
    runs = {
        "4 computed, 0 unchanged, 0 failed.": (0, [genomes, "-o", out]),
        "0 computed, 4 unchanged, 1 failed.": (3, [genomes, tmp_path / "bad.fa", "-o", out]),
        "1 failed.": (0, [genomes, tmp_path / "bad.fa", "-o", out, "--allow-failures"]),
        "bad.fa: is empty": (1, [tmp_path / "bad.fa", "-o", tmp_path / "other"]),
        "--recompute": (2, [genomes, "-o", out, "--all-genes"]),
        "does not exist": (2, [tmp_path / "gone", "-o", out]),
        "no NCBI genetic code": (2, [genomes, "-o", out, "--genetic-code", "7"]),
        "give some genomes": (2, ["-o", tmp_path / "none"]),
    }
    for last_line, (code, arguments) in runs.items():
        run = regnum("codon", *arguments, "--no-report")
        assert (run.returncode, run.stdout) == (code, "")
        assert last_line in run.stderr.splitlines()[-1]
    assert not (tmp_path / "none").exists()


def test_the_first_run_says_that_it_compiles(genomes, tmp_path):
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    runs = [regnum("codon", genomes, "-o", tmp_path / name, "--no-report", env=cold) for name in "ab"]
    assert ["Compiling" in run.stderr for run in runs] == [True, False]


def test_a_pipe_gets_tsv_that_reads_back_exactly(results):
    text = regnum("query", results, "SELECT genome_id, d_ml, note, d_ml AS d_ml FROM codon_distance ORDER BY 1").stdout
    header, *rows = csv.reader(io.StringIO(text), delimiter="\t")
    expected = open_results(results).table("codon_distance")
    assert header == ["genome_id", "d_ml", "note", "d_ml"]
    assert [(row[0], float(row[1]), row[2]) for row in rows] == [
        (row.genome_id, row.d_ml, "") for row in expected.itertuples()
    ]


def test_a_terminal_gets_a_table_and_a_bar(results, genomes, out):
    shown = on_a_terminal("query", results, "SELECT * FROM codon_genes WHERE genome_id LIKE '[%'")
    assert "[bold]é" in shown
    assert "tai" in shown
    assert "The first 100 rows" in shown
    assert "4 of 4 done" in on_a_terminal("codon", genomes, "-o", out)


def test_a_wrong_query_names_the_tables(results):
    run = regnum("query", results, "FROM genes")
    assert (run.returncode, "codon_counts, codon_d_ambiguous" in run.stderr, "Traceback" in run.stderr) == (
        2,
        True,
        False,
    )


def test_a_closed_pipe_is_no_error(results):
    run = subprocess.run(
        ["sh", "-c", '"$0" export "$1" codon_genes | head -1', REGNUM, results], capture_output=True, text=True
    )
    assert (run.stdout[:9], run.stderr) == ("genome_id", "")


def test_csv_keeps_formulas_as_text_and_tsv_keeps_ids(results, tmp_path):
    assert regnum("export", results, "samples", "-o", tmp_path / "s.csv").returncode == 0
    assert regnum("export", results, "-o", tmp_path / "all").returncode == 0
    guarded = pd.read_csv(tmp_path / "s.csv", dtype=str)
    assert guarded.genome_id.tolist() == ["'-x", "001", "'=1+1", "[bold]é", 'a "b",\tc']
    assert set(guarded.t) == {"-1.5"}
    genes = pd.read_csv(tmp_path / "all" / "codon_counts.tsv", sep="\t", dtype={"genome_id": str})
    pd.testing.assert_frame_equal(genes, open_results(results).table("codon_counts"), check_dtype=False)


def test_an_export_writes_over_nothing_unasked(results, tmp_path):
    (tmp_path / "samples.tsv").write_text("mine")
    assert regnum("export", results, "-o", tmp_path).returncode == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert regnum("export", results, "samples", "-o", tmp_path, "--overwrite").returncode == 0


def test_status_and_remove(genomes, out):
    codon(genomes, out)
    assert "hold 3 genomes" in regnum("remove", out, "g1").stderr
    assert "3 genomes, 0 failed" in regnum("status", out).stdout
    status = json.loads(regnum("status", out, "--json").stdout)
    assert [run["action"] for run in status["runs"]] == ["codon", "remove"]
    assert all((out / item["path"]).exists() for item in status["items"])
    assert regnum("status", genomes).returncode == 2


def test_status_spells_options_as_they_are_given(genomes, out):
    codon(genomes, out, gene_bootstrap=2, all_genes=True)
    head, table, empty = CliRunner().invoke(cli, ["status", str(out)]).output.split("\n\n")
    assert {"--all-genes", "--gene-bootstrap=2", "--estimator=d_ml"} <= set(head.split())
    assert not {"--keep-twins", "--group-by="} & set(head.split())
    assert head.endswith("codon, from Python")
    assert ("codon_genes" in table, "failures" in table, "failures" in empty) == (True, False, True)


def test_remove_takes_a_clade_in_any_case_but_a_genome_only_in_its_own(genomes, tmp_path, out):
    (tmp_path / "Strains.Rtab").write_text("Gene\ta\tb\nx\t1\t1\ny\t1\t0\n")
    codon(genomes, out)
    flux(output=out, table=tmp_path / "Strains.Rtab")
    with pytest.raises(RefusedError, match="Did you mean g1"):
        remove(out, ["Strains", "G1"])
    status = remove(out, "strains").status()
    assert (status.n_genomes, "@Strains" in status.options) == (4, False)


def test_a_test_on_few_genomes_says_so_and_why(tmp_path, out):
    bare = {n: re.sub(" .*", "", genome_text(n).decode()) for n in range(6)}
    listed = [f"g{n},{gene}" for n in range(4) for gene in re.findall(">(.*)", bare[n])[:10]]
    files = {
        **{f"genomes/g{n}.ffn": text for n, text in bare.items()},
        "genes.csv": "\n".join(["genome_id,gene", *listed]),
        "traits.csv": "genome_id,hours\n" + "".join(f"g{n},{n * n}\n" for n in range(6)),
        "tree.nwk": "((g0:1,g1:1):1,(g2:1,g3:1):1,(g4:1,g5:1):1);",
    }
    write(tmp_path, files)
    with chdir(tmp_path):
        first = CliRunner().invoke(cli, f"codon genomes --reference-genes genes.csv -o {out.name}")
        second = CliRunner().invoke(cli, f"compare {out.name} --traits traits.csv --tree tree.nwk --column delta_rg:nc")
    assert "2 of 6 genomes have no delta_rg" in first.stderr
    assert "lack of delta_rg:nc: 2 of the 6 genomes with a trait" in second.stderr
    assert "only 4 genomes or tips" in second.stderr
    assert "p can be too small" in second.stderr
