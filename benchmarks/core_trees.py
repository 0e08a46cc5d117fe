"""Core-gene trees of simulated species, against the true tree and IQ-TREE."""

import re
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.core_inputs import coalescent, evolve
from benchmarks.timing import ONE_THREAD, Bench
from regnum.kernels.flux.core_tree import core_tree, most_sites
from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.splits import robinson_foulds
from regnum.storage.formats.newick import format_newick, read_tree

# The divergence on the coalescent, what each tip's branch has besides, and the share of genes taken from other tips.
_SPECIES = {"clonal": (0.001, 0.0, 0.0), "diverse": (0.04, 0.0, 0.0), "recombining": (0.01, 0.015, 0.3)}
_SITES_FOR_IQTREE = 200_000
_IQTREE_OPTIONS = ("-m", "GTR+G4", "-fast", "-nt", "1", "-seed", "1", "-keep-ident", "-redo")


def run(bench: Bench) -> None:
    stem = bench.scratch / "core"
    for species in _SPECIES:
        bench.heading(f"Core-gene tree, {species} species")
        for n_rows, n_sites in (100, _SITES_FOR_IQTREE), (100, most_sites(100)), (1000, most_sites(1000)):
            module = [sys.executable, "-m", __name__]
            subprocess.run([*module, stem, species, str(n_rows), str(n_sites)], check=True)
            ours = bench.median([*ONE_THREAD, *module, stem])
            bench.row(f"{n_rows:,} genomes, {n_sites:,} sites", ours, _outcome(stem, ".ours.nwk", ".txt"))
            if n_sites == _SITES_FOR_IQTREE:
                command = ["iqtree2", "-s", f"{stem}.fa", *_IQTREE_OPTIONS]
                bench.peer("`iqtree2 -fast`", "iqtree2", command, ours, lambda: _iqtrees_outcome(stem))
    for path in bench.scratch.glob("core.*"):
        path.unlink()


def _outcome(stem: Path, tree_ending: str, notes_ending: str) -> str:
    truth, tree = read_tree(f"{stem}.true.nwk"), read_tree(f"{stem}{tree_ending}")
    notes = re.findall(r"(?:BEST SCORE FOUND :|lnL) (.*)", Path(f"{stem}{notes_ending}").read_text())[-1]
    length = f"{tree.total_length / truth.total_length:.3f} x the true length"
    return f"{robinson_foulds(tree, truth) // 2} splits missed; {length}; lnL {notes}"


def _iqtrees_outcome(stem: Path) -> str:
    return "; " + _outcome(stem, ".fa.treefile", ".fa.log")


def _simulate(stem: str, species: str, n_rows: int, n_sites: int) -> None:
    (divergence, private, imported), rng = _SPECIES[species], np.random.default_rng(n_rows)
    tree = coalescent(n_rows, divergence, rng)
    tree = replace(tree, lengths=tree.lengths + private * np.isin(np.arange(len(tree.parents)), tree.tips))
    alignment = evolve(tree, n_sites, rng, imported)
    np.savez(stem, labels=alignment.labels, rows=alignment.rows)
    Path(f"{stem}.true.nwk").write_text(format_newick(tree))
    if n_sites == _SITES_FOR_IQTREE:
        letters = np.frombuffer(b"ACGT-", np.uint8)[alignment.rows]
        records = (
            f">{label}\n{row.tobytes().decode()}\n" for label, row in zip(alignment.labels, letters, strict=True)
        )
        Path(f"{stem}.fa").write_text("".join(records))


def _build(stem: str) -> None:
    given = np.load(f"{stem}.npz")
    alignment, started = Alignment(tuple(given["labels"].tolist()), given["rows"], 4), time.process_time()
    found = core_tree(alignment)
    work = time.process_time() - started
    Path(f"{stem}.txt").write_text(f"lnL {found.log_likelihood:.1f}; {work:.1f} s of work; {found.method}")
    Path(f"{stem}.ours.nwk").write_text(format_newick(found.tree))


if __name__ == "__main__":
    if len(sys.argv) > 2:
        _simulate(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:]))
    else:
        _build(sys.argv[1])
