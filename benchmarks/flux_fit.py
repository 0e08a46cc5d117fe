"""The gene-flux models against IQ-TREE and phangorn, on 1,000 genomes and 5,000 families.

Rows are whole commands on one thread, reading included. The peers cannot condition on observable patterns, so for
their rows neither does regnum.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.timing import ONE_THREAD, REGNUM, Bench, Timing, measure
from regnum.kernels.flux.genomes_evolution import random_tree
from regnum.kernels.flux.simulation import Flux, simulate_table
from regnum.kernels.flux.states import Unobservable
from regnum.pipeline.analyses.flux.matrix import as_text
from regnum.storage.formats.newick import format_newick, read_tree
from regnum.storage.formats.pangenome import read_pangenome
from regnum.storage.formats.pangenome_export import write_states

# Each script is given the stem of its files, and leaves there its log-likelihood and its seconds without start-up.
_FIT_ALONE = """
import sys, time, numpy as np
from regnum.kernels.flux.fitting import fit_models
from regnum.kernels.flux.observations import Observations
from regnum.kernels.flux.options import FitOptions, models_for
from regnum.kernels.flux.states import LETTERS, StateTable, Unobservable
from regnum.storage.formats.newick import read_tree
stem, codings, model, hidden = sys.argv[1:]
lines = open(stem + ".fa", "rb").read().split()
states = np.frombuffer(b"".join(lines[1::2]).translate(bytes.maketrans(LETTERS.encode(), bytes(range(4)))), np.uint8)
genomes = tuple(line[1:].decode() for line in lines[::2])
table = StateTable(genomes, tuple(map(str, range(len(lines[1])))), states.reshape(len(genomes), -1))
tree, options = read_tree(stem + ".nwk"), FitOptions(intervals=model == "all")
def fit(coding):
    names = models_for(coding, options) if model == "all" else [model]
    fits = fit_models(Observations(table, tree, coding, Unobservable(hidden)), names, options)
    return max(fit.log_likelihood for fit in fits.values())
for _ in range(2):
    started = time.process_time()
    log_likelihoods = [fit(coding) for coding in codings.split(",")]
print(log_likelihoods[0], time.process_time() - started, file=open(stem + ".out", "w"))
"""
_PHANGORN = """
stem <- commandArgs(TRUE)[1]
suppressMessages(library(phangorn))
lines <- readLines(paste0(stem, ".fa"))
cells <- do.call(rbind, strsplit(lines[c(FALSE, TRUE)], ""))
rownames(cells) <- substring(lines[c(TRUE, FALSE)], 2)
tree <- read.tree(paste0(stem, ".nwk"))
seconds <- system.time({
  start <- pml(tree, phyDat(cells, type = "USER", levels = c("a", "f", "p")))
  fit <- optim.pml(start, optEdge = FALSE, optBf = TRUE, optQ = TRUE, optRate = TRUE, control = pml.control(trace = 0))
})
writeLines(sprintf("%.4f %f", fit$logLik, seconds[1] + seconds[2]), paste0(stem, ".out"))
"""


def run(bench: Bench, table: str | None, tree: str | None) -> None:
    folder = bench.scratch / "flux_fit"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    stem = folder / "states"
    _write_inputs(table, tree, stem)

    bench.heading("Three states, frequencies estimated")
    ours = _ours(bench, "`regnum flux --table`, M0+pi", stem, "pfa", "M0+pi", "none")
    if shutil.which("Rscript") and not subprocess.run(_r("library(phangorn)"), capture_output=True).returncode:
        timing = bench.median([*_r(_PHANGORN), stem])
        _peer_row(bench, "phangorn `optim.pml`", timing, *_outcome(stem), *ours)
    else:
        bench.peer("phangorn `optim.pml`", "phangorn", [], ours[0])

    bench.heading("Two states, frequencies estimated, eight gamma categories")
    ours = _ours(bench, "`regnum flux --table`, M0+G+pi", stem, "f_as_a", "M0+G+pi", "none")
    if shutil.which("iqtree2"):
        model = ["-st", "BIN", "-m", "GTR2+FO+G8", "-te", f"{stem}.nwk", "-blscale", "-keep-ident"]
        timing = bench.median(["iqtree2", "-s", f"{stem}.bin", *model, "-nt", "1", "-seed", "1", "-redo"])
        log_likelihood = float(re.findall(r"BEST SCORE FOUND : (\S+)", Path(f"{stem}.bin.log").read_text())[-1])
        _peer_row(bench, "`iqtree2 -blscale`", timing, log_likelihood, timing.cpu, *ours)
    else:
        bench.peer("`iqtree2 -blscale`", "iqtree2", [], ours[0])

    bench.heading("Conditioned on observable patterns")
    _ours(bench, "Three states, M0+G+pi", stem, "pfa", "M0+G+pi", "no_present")
    _ours(bench, "Every model in three codings, with intervals", stem, "pfa,f_as_a,f_as_p", "all", "no_present")
    shutil.rmtree(folder)


def _write_inputs(path: str | None, tree_path: str | None, stem: Path) -> None:
    """The scripts and the peers read the table as FASTA."""
    if path and tree_path:
        table, tree = read_pangenome(path).table, read_tree(tree_path)
    else:
        tree = random_tree([f"genome{number}" for number in range(1000)], 0.3, rng := np.random.default_rng(0))
        table = simulate_table(tree, Flux(2.0, (0.6, 0.05, 0.35), 0.5, 2.0, 0.6), 5000, Unobservable(), rng)
    Path(f"{stem}.nwk").write_text(format_newick(tree))
    with open(f"{stem}.tsv", "wb") as file:
        write_states(table, file)
    rows = dict(zip(table.genomes, map(as_text, table.states), strict=True))
    binary = str.maketrans("afp", "001")
    Path(f"{stem}.fa").write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    Path(f"{stem}.bin").write_text("".join(f">{name}\n{row.translate(binary)}\n" for name, row in rows.items()))


def _ours(bench: Bench, label: str, stem: Path, coding: str, model: str, hidden: str) -> tuple[Timing, float]:
    """The whole command, and the seconds of the fit alone when nothing is left to load."""
    measure([*ONE_THREAD, sys.executable, "-c", _FIT_ALONE, stem, coding, model, hidden])
    log_likelihood, work = _outcome(stem)
    options = ["--models", model, "--codings", coding, "--unobservable", hidden, "--no-history", "--no-report"]
    command = [REGNUM, "flux", "--table", f"{stem}.tsv", "--tree", f"{stem}.nwk", *options, "-o", bench.results]
    return bench.row(label, bench.median(command), f"{work:.2f} s of work; lnL {log_likelihood:.2f}"), work


def _peer_row(
    bench: Bench, label: str, timing: Timing, log_likelihood: float, work: float, ours: Timing, our_work: float
) -> None:
    ratios = f"{timing.cpu / ours.cpu:.1f} x regnum's CPU, {work / our_work:.0f} x without start-up"
    bench.row(label, timing, f"{ratios}; lnL {log_likelihood:.2f}")


def _r(script: str) -> list[str]:
    return [*ONE_THREAD, "Rscript", "-e", script]


def _outcome(stem: Path) -> tuple[float, float]:
    log_likelihood, seconds = map(float, stem.with_suffix(".out").read_text().split())
    return log_likelihood, seconds
