"""The gene-flux models against IQ-TREE and phangorn, on 1,000 genomes and 5,000 families.

Rows are whole commands on one thread, reading included. The peers cannot condition on observable patterns, so for
their rows neither does regnum.
"""

import gzip
import re
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import Bench, Timing, measure

_ONE_THREAD = ["env", "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1"]

# Each script is given the stem of its files, and leaves there its log-likelihood and its seconds without start-up.
_OURS = """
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
for _ in range(int(open(stem + ".turns").read())):
    started = time.process_time()
    log_likelihoods = [fit(coding) for coding in codings.split()]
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


def run(bench: Bench, tables: Path) -> None:
    """`tables` is the folder with sim1000.states.tsv.gz and sim1000.nwk."""
    folder = bench.scratch / "flux_fit"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    stem = folder / "sim1000"
    _write_inputs(tables, stem)

    bench.heading("Three states, frequencies estimated")
    ours = _ours(bench, "`fit_models`, M0+pi", stem, "pfa", "M0+pi", "none")
    if shutil.which("Rscript") and not subprocess.run(_r("library(phangorn)"), capture_output=True).returncode:
        timing = bench.median([*_r(_PHANGORN), stem])
        _peer_row(bench, "phangorn `optim.pml`", timing, *_outcome(stem), *ours)
    else:
        bench.peer("phangorn `optim.pml`", "phangorn", [], ours[0])

    bench.heading("Two states, frequencies estimated, eight gamma categories")
    ours = _ours(bench, "`fit_models`, M0+G+pi", stem, "f_as_a", "M0+G+pi", "none")
    if shutil.which("iqtree2"):
        model = ["-st", "BIN", "-m", "GTR2+FO+G8", "-te", f"{stem}.nwk", "-blscale", "-keep-ident"]
        timing = bench.median(["iqtree2", "-s", f"{stem}.bin", *model, "-nt", "1", "-seed", "1", "-redo"])
        log_likelihood = float(re.findall(r"BEST SCORE FOUND : (\S+)", Path(f"{stem}.bin.log").read_text())[-1])
        _peer_row(bench, "`iqtree2 -blscale`", timing, log_likelihood, timing.cpu, *ours)
    else:
        bench.peer("`iqtree2 -blscale`", "iqtree2", [], ours[0])

    bench.heading("Conditioned on observable patterns")
    _ours(bench, "Three states, M0+G+pi", stem, "pfa", "M0+G+pi", "no_present")
    _ours(bench, "Every model in three codings, with intervals", stem, "pfa f_as_a f_as_p", "all", "no_present")
    shutil.rmtree(folder)


def _write_inputs(tables: Path, stem: Path) -> None:
    """Every program reads the table as FASTA."""
    shutil.copyfile(tables / "sim1000.nwk", f"{stem}.nwk")
    with gzip.open(tables / "sim1000.states.tsv.gz", "rt") as file:
        _, *columns = zip(*(line.split() for line in file), strict=True)
    rows = {name: "".join(cells) for name, *cells in columns}
    binary = str.maketrans("afp", "001")
    Path(f"{stem}.fa").write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    Path(f"{stem}.bin").write_text("".join(f">{name}\n{row.translate(binary)}\n" for name, row in rows.items()))


def _ours(bench: Bench, label: str, stem: Path, *arguments: str) -> tuple[Timing, float]:
    """The whole command, and the seconds of a second turn in one process, when nothing is left to load."""
    command: list[str | Path] = [*_ONE_THREAD, sys.executable, "-c", _OURS, stem, *arguments]
    stem.with_suffix(".turns").write_text("2")
    measure(command)
    log_likelihood, work = _outcome(stem)
    stem.with_suffix(".turns").write_text("1")
    return bench.row(label, bench.median(command), f"{work:.2f} s of work; lnL {log_likelihood:.2f}"), work


def _peer_row(
    bench: Bench, label: str, timing: Timing, log_likelihood: float, work: float, ours: Timing, our_work: float
) -> None:
    ratios = f"{timing.cpu / ours.cpu:.1f} x regnum's CPU, {work / our_work:.0f} x without start-up"
    bench.row(label, timing, f"{ratios}; lnL {log_likelihood:.2f}")


def _r(script: str) -> list[str]:
    return [*_ONE_THREAD, "Rscript", "-e", script]


def _outcome(stem: Path) -> tuple[float, float]:
    log_likelihood, seconds = map(float, stem.with_suffix(".out").read_text().split())
    return log_likelihood, seconds
