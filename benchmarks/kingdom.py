"""What works across genomes: the metric benchmark, PGLS against nlme, and the summaries and report at scale."""

import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import REGNUM, Bench, measure

_PGLS = """
import sys, numpy as np
from regnum.kernels.stats.regression import pgls
from regnum.storage.formats.newick import read_tree
tree, values = read_tree(sys.argv[1]), np.loadtxt(sys.argv[2], skiprows=1, usecols=(1, 2))
fit = pgls(tree, tree.tips, values[:, :1], values[:, 1])
open(sys.argv[3], "w").write(f"{fit.pagel_lambda:.4f} {fit.estimates[1]:.4f}")
"""
_NLME = """
library(ape); library(nlme); paths <- commandArgs(TRUE)
tree <- read.tree(paths[1]); data <- read.delim(paths[2]); data$v <- diag(vcv(tree))[data$tip]
fit <- gls(y ~ x, data, corPagel(0.5, tree, form = ~tip), varFixed(~v), method = "ML")
cat(sprintf("%.4f %.4f", coef(fit$modelStruct$corStruct), coef(fit)[2]), file = paths[3])
"""


def run(bench: Bench, templates: list[str], count: int) -> None:
    bench.heading("The metric benchmark, in full")
    given = [word for template in templates for word in ("--template", template)]
    measure([REGNUM, "score-metrics", "-o", bench.results, "--repeats", "1", "--scenario", "none", "--no-report"])
    bench.row("`regnum score-metrics`", bench.median([REGNUM, "score-metrics", *given, "-o", bench.results]))
    _pgls(bench)
    _at_scale(bench, count)


def _make(what: str, folder: Path, count: int) -> Path:
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "benchmarks.kingdom_inputs", what, folder, str(count)], check=True)
    return folder


def _pgls(bench: Bench) -> None:
    bench.heading("PGLS with lambda by maximum likelihood, from Newick and a table")
    for n_tips in (2_000, 12_500, 50_000):
        folder = _make("tree", bench.scratch / f"pgls{n_tips}", n_tips)
        files = [folder / "tree.nwk", folder / "values.tsv"]
        ours = bench.median([sys.executable, "-c", _PGLS, *files, folder / "ours"])
        bench.row(f"regnum, {n_tips:,} tips", ours, f"lambda and slope {(folder / 'ours').read_text()}")
        if n_tips == 2_000:
            theirs = folder / "theirs"
            command = ["Rscript", "-e", _NLME, *files, theirs]
            bench.peer("nlme with ape, 2,000 tips", "Rscript", command, ours, lambda at=theirs: f"; {at.read_text()}")


def _at_scale(bench: Bench, count: int) -> None:
    folder = _make("genomes", bench.scratch / f"kingdom{count}", count)
    bench.heading(f"Summaries and report; {count:,} genomes with lineages, tRNA genes, three traits and a tree")
    bench.clear()
    tables = ["--samples", folder / "sheet.tsv", "--trna", folder / "trna.tsv", "--tree", folder / "tree.nwk"]
    bench.row("all of them", measure([REGNUM, "codon", *tables, "-o", bench.results]))
    shutil.copy(folder / "genomes" / "1.ffn", bench.scratch / "another.ffn")
    timing = measure([REGNUM, "codon", bench.scratch / "another.ffn", "-o", bench.results])
    size = (bench.results / "report.html").stat().st_size / 1e6
    bench.row("one more, which redoes every summary and the report", timing, f"report.html is {size:.1f} MB")
