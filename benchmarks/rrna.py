"""`regnum rrna` as a whole command: against IQ-TREE, and at the size of the paper's largest alignment."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import REGNUM, Bench, measure

_SEARCH_ROWS, _LARGEST_ROWS = (30, 200, 1000), 12_107


def run(bench: Bench) -> None:
    bench.heading("`regnum rrna` on simulated alignments of 1,071 sites")
    for n_rows in _SEARCH_ROWS:
        options = ["--model", "SSU_bacteria", "--methods", "ml", "--bootstrap", "0", "--no-report", "--workers", "1"]
        command = [
            REGNUM,
            "rrna",
            "--alignment",
            _simulated(bench, n_rows),
            "--name",
            "a",
            "-o",
            bench.results,
            *options,
        ]
        if n_rows == _SEARCH_ROWS[0]:
            shutil.rmtree(cold_cache := bench.scratch / "cold", ignore_errors=True)
            bench.row("first run (compiles)", measure(command, {"NUMBA_CACHE_DIR": str(cold_cache)}))
            bench.clear()
            measure(command)
        timing = bench.median(command)
        query = [REGNUM, "query", bench.results, "SELECT log_likelihood FROM rrna_trees"]
        ours = bench.row(
            f"ML tree, {n_rows:,} rows", timing, f"lnL {float(subprocess.check_output(query).split()[1]):.2f}"
        )
        files = ["-s", bench.results / "alignments" / "a.coded.fa", "-m", f"{bench.results / 'models' / 'a.paml'}+G4"]
        fixed = [
            "-st",
            "AA",
            "-fast",
            "-nt",
            "1",
            "-seed",
            "1",
            "-keep-ident",
            "-redo",
            "-pre",
            bench.scratch / "iqtree",
        ]
        bench.peer("`iqtree2 -fast`", "iqtree2", ["iqtree2", *files, *fixed], ours, lambda: _likelihood(bench))
    command = [REGNUM, "rrna", "--alignment", _simulated(bench, _LARGEST_ROWS), "-o", bench.results]
    bench.row(f"model, distances, NJ tree and report, {_LARGEST_ROWS:,} rows", bench.median(command))


def _simulated(bench: Bench, n_rows: int) -> Path:
    if not (path := bench.scratch / f"rows{n_rows}.sto").exists():
        subprocess.run([sys.executable, "-m", "benchmarks.rrna_inputs", path, str(n_rows)], check=True)
    return path


def _likelihood(bench: Bench) -> str:
    found = re.findall(r"BEST SCORE FOUND : (\S+)", (bench.scratch / "iqtree.log").read_text())
    return f"; lnL {float(found[-1]):.2f}"
