"""Distances and tree search against IQ-TREE; neighbour joining against piqtree, scikit-bio and quicktree.

Rows are whole commands on one thread. A command that is a Python script also times its own work, without start-up.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.timing import ONE_THREAD, Bench, Timing, measure

_SEARCH_ROWS = (30, 200, 1000)
_JOINING_ROWS = 5000

# Each script starts with this, and is given the stem of its files.
_PREAMBLE = """import json, sys, time, numpy as np
stem, notes = sys.argv[1], {}
def timed(function, *arguments, **options):
    started = time.process_time()
    result = function(*arguments, **options)
    notes[function.__name__] = time.process_time() - started
    return result
"""
_ENDING = "\nopen(stem + '.json', 'w').write(json.dumps(notes))"
_SIMULATE = """
from regnum.kernels.phylo.models import Model, symmetric
from regnum.kernels.phylo.simulation import simulate_alignment
from regnum.kernels.phylo.tree import Tree
n_states, n_rows = map(int, sys.argv[2:])
rng = np.random.default_rng([n_states, n_rows])
pairs = rng.lognormal(size=n_states * (n_states - 1) // 2)
model = Model(symmetric(pairs, n_states), rng.dirichlet(np.full(n_states, 50 / n_states)), shape=0.5)
parents, tips = [-1], [0]
while len(tips) < n_rows:
    parents += [tips.pop(rng.integers(len(tips)))] * 2
    tips += [len(parents) - 2, len(parents) - 1]
lengths = rng.exponential(0.02, len(parents))
tree = Tree(np.array(parents), lengths, tuple(map(str, range(len(parents)))), lengths * np.nan)
rows = simulate_alignment(tree, model, 1071 if n_states == 20 else 1533, rng).rows
np.savez(stem, rows=rows, exchangeabilities=model.exchangeabilities, frequencies=model.frequencies)

letters = np.array(list("ARNDCQEGHILKMFPSTWYV" if n_states == 20 else "ACGT"))
open(stem + ".fa", "w").writelines(f">t{number}\\n{''.join(letters[row])}\\n" for number, row in enumerate(rows))
listed = lambda numbers, separator: separator.join(f"{number:.12f}" for number in numbers)
if n_states == 20:
    lines = [row[:state] for state, row in enumerate(model.exchangeabilities)][1:] + [[], model.frequencies]
    open(stem + ".paml", "w").writelines(listed(line, " ") + "\\n" for line in lines)
    notes["iqtree"] = ["-st", "AA", "-m", stem + ".paml+G4"]
else:
    notes["iqtree"] = ["-m", "GTR{%s}+F{%s}+G4" % (listed(pairs / pairs[-1], ","), listed(model.frequencies, ","))]
"""
_LOAD = """
from regnum.kernels.phylo.distances import distance_matrix
from regnum.kernels.phylo.joining import neighbour_joining
from regnum.kernels.phylo.models import Model
given = np.load(stem + ".npz")
rows, model = given["rows"], Model(given["exchangeabilities"], given["frequencies"], shape=1.0)
labels = tuple(f"t{number}" for number in range(len(rows)))
distance_matrix(rows[:1], model)  # numba starts up with the first kernel
"""
_SEARCH = """
from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.fitting import Free
from regnum.kernels.phylo.search import search_tree
notes["log_likelihood"] = timed(search_tree, Alignment(labels, rows, model.n_states), model, Free.SHAPE).log_likelihood
"""
_DISTANCES = "distances = timed(distance_matrix, rows, model)\n"
_SAVE_DISTANCES = """
distances = distance_matrix(rows, model).round(10)
np.save(stem, distances)
with open(stem + ".phy", "w") as file:
    print(len(labels), file=file)
    for label, row in zip(labels, distances):
        print(label, *row.tolist(), file=file)
"""
_LOAD_DISTANCES = """
distances = np.load(stem + ".npy")
labels = [f"t{number}" for number in range(len(distances))]
"""
_OUR_JOINING = """
from regnum.kernels.phylo.joining import neighbour_joining
from regnum.storage.formats.newick import format_newick
neighbour_joining(distances[:3, :3], labels[:3])
open(stem + ".ours.nwk", "w").write(format_newick(timed(neighbour_joining, distances, labels)))
"""
_PEER_JOINING = {
    "piqtree": """
from cogent3.evolve.fast_distance import DistanceMatrix
from piqtree import nj_tree
tree = timed(nj_tree, DistanceMatrix.from_array_names(distances, labels), allow_negative=True)
open(stem + ".nwk", "w").write(tree.get_newick(with_distances=True, semicolon=True))
""",
    "skbio": """
import skbio
timed(skbio.tree.nj, skbio.DistanceMatrix(distances, labels), neg_as_zero=False).write(stem + ".nwk")
""",
}
_COMPARE = """
from regnum.kernels.phylo.splits import robinson_foulds
from regnum.storage.formats.newick import read_tree
notes["n_unshared"] = robinson_foulds(read_tree(stem + ".nwk"), read_tree(stem + ".ours.nwk"))
"""


def run(bench: Bench, peers_python: str = sys.executable) -> None:
    """`peers_python` is an interpreter that has piqtree and scikit-bio."""
    folder = bench.scratch / "phylo"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    stem, _ = _simulate(folder, 20, 30)
    bench.heading("Tree search, first run")
    search = _python(_LOAD + _SEARCH, stem)
    bench.row("30 rows (compiles)", measure(search, {"NUMBA_CACHE_DIR": str(folder / "cold")}))
    measure(search)
    for n_states in (20, 4):
        for n_rows in _SEARCH_ROWS:
            _search(bench, folder, n_states, n_rows)
    _joining(bench, folder, peers_python)
    shutil.rmtree(folder)


def _search(bench: Bench, folder: Path, n_states: int, n_rows: int) -> None:
    bench.heading(f"{n_rows:,} rows of {n_states} states, a fixed matrix, the gamma shape estimated")
    stem, model_options = _simulate(folder, n_states, n_rows)
    ours, notes = _timed_script(bench, _LOAD + _SEARCH, stem)
    bench.row("`search_tree`", ours, f"{notes['search_tree']:.2f} s of work; lnL {notes['log_likelihood']:.2f}")
    timing, distance_notes = _timed_script(bench, _LOAD + _DISTANCES, stem)
    our_distances = distance_notes["distance_matrix"]
    if not shutil.which("iqtree2"):
        bench.peer("`iqtree2 -fast`", "iqtree2", [], ours)
        return
    options = ["-fast", "-nt", "1", "-seed", "1", "-keep-ident", "-redo", *model_options]
    theirs = bench.median(["iqtree2", "-s", f"{stem}.fa", *options])
    log = Path(f"{stem}.fa.log").read_text()
    log_likelihood = float(re.findall(r"BEST SCORE FOUND : (\S+)", log)[-1])
    bench.row("`iqtree2 -fast`", theirs, f"{_ratios(theirs, ours, notes['search_tree'])}; lnL {log_likelihood:.2f}")
    their_distances = float(re.findall(r"Computing ML distances.* (\S+) sec", log)[0])
    step = f"{our_distances:.4f} s of work; IQ-TREE's step takes {their_distances} s"
    bench.row("`distance_matrix`", timing, f"{step}, {their_distances / our_distances:.0f} x")


def _joining(bench: Bench, folder: Path, peers_python: str) -> None:
    bench.heading(f"Neighbour joining, {_JOINING_ROWS:,} taxa")
    stem, _ = _simulate(folder, 20, _JOINING_ROWS)
    measure(_python(_LOAD + _SAVE_DISTANCES, stem))
    ours, notes = _timed_script(bench, _LOAD_DISTANCES + _OUR_JOINING, stem)
    our_work = notes["neighbour_joining"]
    bench.row("`neighbour_joining`", ours, f"{our_work:.2f} s of work")

    def splits() -> str:
        measure(_python(_COMPARE, stem))
        return f"{_notes(stem)['n_unshared']} splits differ"

    for module, script in _PEER_JOINING.items():
        if subprocess.run([peers_python, "-c", f"import {module}"], capture_output=True).returncode:
            bench.peer(module, module, [], ours)
            continue
        theirs, notes = _timed_script(bench, _LOAD_DISTANCES + script, stem, peers_python)
        (work,) = notes.values()
        ratios = f"{theirs.cpu / ours.cpu:.2f} x regnum's CPU; {work:.2f} s of work, {work / our_work:.1f} x"
        bench.row(module, theirs, f"{ratios}; {splits()}")
    if not shutil.which("quicktree"):
        bench.peer("quicktree", "quicktree", [], ours)
        return
    theirs = bench.median(["sh", "-c", 'quicktree -in m "$0.phy" > "$0.nwk"', stem])
    bench.row("quicktree, which reads text", theirs, f"{_ratios(theirs, ours, our_work)}; {splits()}")


def _ratios(theirs: Timing, ours: Timing, our_work: float) -> str:
    return f"{theirs.cpu / ours.cpu:.2f} x regnum's CPU, {theirs.cpu / our_work:.1f} x its work"


def _simulate(folder: Path, n_states: int, n_rows: int) -> tuple[Path, list[str]]:
    """The stem of the files, and the options that give IQ-TREE the model."""
    stem = folder / f"states{n_states}_rows{n_rows}"
    measure([*_python(_SIMULATE, stem), str(n_states), str(n_rows)])
    return stem, _notes(stem)["iqtree"]


def _python(script: str, stem: Path, python: str = sys.executable) -> list[str | Path]:
    return [*ONE_THREAD, python, "-c", _PREAMBLE + script + _ENDING, stem]


def _timed_script(bench: Bench, script: str, stem: Path, python: str = sys.executable) -> tuple[Timing, Any]:
    return bench.median(_python(script, stem, python)), _notes(stem)


def _notes(stem: Path) -> Any:
    return json.loads(stem.with_suffix(".json").read_text())
