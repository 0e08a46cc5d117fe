"""`regnum flux` as a whole: a few bare assemblies, one large species, and many small clades."""

import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from benchmarks.timing import REGNUM, Bench, measure

_N_CLADES, _N_REPLICATES = 100, 200


def run(bench: Bench, assemblies: str | None, scaling: bool) -> None:
    bench.heading("`regnum flux`, with every model and the report")
    folder, command = bench.scratch / "flux", [REGNUM, "flux", "-o", bench.results]
    if assemblies:
        bench.row(f"{len(list(Path(assemblies).iterdir()))} bare assemblies", bench.median([*command, assemblies]))
    for n_genomes in (5, 100, 1000)[: 2 + scaling]:
        subprocess.run([sys.executable, "-m", __name__, folder, "1", str(n_genomes)], check=True)
        timing = bench.median([*command, folder / "clade0"])
        size = sum(path.stat().st_size for path in bench.results.rglob("*")) / 1e6
        outcome = f"{timing.cpu / n_genomes:.2f} s a genome; {size:,.0f} MB of results"
        bench.row(f"{n_genomes:,} simulated, annotated genomes", timing, outcome)
        shutil.rmtree(folder)
    if scaling:
        subprocess.run([sys.executable, "-m", __name__, folder, str(_N_CLADES), "5"], check=True)
        command += ["--samples", folder / "samples.tsv", "--by", "genus"]
        timing = bench.median(command)
        bench.row(f"{_N_CLADES} clades of 5", timing, f"{timing.cpu / _N_CLADES:.2f} s a clade")
        bench.row("The same again", measure(command))
        shutil.rmtree(folder)
        _coverage(folder)


def _coverage(folder: Path) -> None:
    """From genomes to rates, so that errors in the states and the tree count too."""
    from regnum.pipeline import flux
    from regnum.pipeline.analyses.flux.simulation import simulate_clade

    truth, covered = {"mu": 4.0, "beta": 0.5, "gamma": 2.0, "pi_a": 0.3, "pi_f": 0.05}, Counter()
    for seed in range(_N_REPLICATES):
        simulate_clade(folder / "clade", 8, 500, mu=truth["mu"], seed=seed)
        options = {"models": "M0+pi", "codings": "pfa", "history": False, "content_tree": False}
        results = flux(folder / "clade", folder / "results", report=False, quiet=True, **options)
        found = results.table("flux_parameters").set_index("parameter")
        covered.update(name for name, true in truth.items() if not (true < found.low[name] or true > found.high[name]))
        shutil.rmtree(folder)
    shares = ", ".join(f"{name} {covered[name] / _N_REPLICATES:.1%}" for name in truth)
    print(
        f"\nIn {_N_REPLICATES} simulated clades of 8 genomes, the 95% intervals held the truth: {shares}.", flush=True
    )


def _simulate(folder: Path, n_clades: int, n_genomes: int) -> None:
    """About 2,500 genes in a genome. The pangenome is open: it grows with the genomes, as a real one does."""
    from regnum.pipeline.analyses.flux.simulation import simulate_clade

    n_families, rows = int(2200 * n_genomes**0.15), ["path\tgenus\n"]
    present = n_genomes**-0.3
    for number in range(n_clades):
        clade = simulate_clade(
            folder / f"clade{number}",
            n_genomes,
            n_families,
            frequencies=(0.97 - 0.9 * present, 0.03, 0.9 * present),
            shape=0.2,
            divergence=0.02,
            seed=number,
            prefix=f"c{number}_",
        )
        rows += [f"{file}\tclade{number}\n" for file in clade.files]
    (folder / "samples.tsv").write_text("".join(rows))


if __name__ == "__main__":
    _simulate(Path(sys.argv[1]), *map(int, sys.argv[2:]))
