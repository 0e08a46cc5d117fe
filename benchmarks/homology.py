"""Gene families and the search of DNA against BLAST and DIAMOND, with each one's agreement with BLAST.

Rows are whole commands on one thread, with the strict thresholds. The peers' times include making their databases,
but not turning their hits into families.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from benchmarks.timing import ONE_THREAD, Bench, Timing
from regnum.kernels.homology.thresholds import PRESETS, Thresholds

_COLUMNS = ["qseqid", "sseqid", "evalue", "qstart", "qend", "sstart", "send", "qlen", "slen"]
_DIAMOND_MODES = {"--fast": ["--fast"], "default": [], "--sensitive": ["--sensitive"]}
_STRICT = PRESETS["strict"]
_BLAST_SAMPLE, _DIAMOND_SAMPLE = 100, 6000  # queries, where all would take hours

# Given a clade's folder, a preset, and whether to search the DNA too.
_OURS = """import json, sys, time, numpy as np
from pathlib import Path
from regnum.kernels.codon.genetic_code import genetic_code
from regnum.kernels.homology.dna_search import DnaSearch
from regnum.kernels.homology.families import find_families
from regnum.kernels.homology.thresholds import PRESETS
from regnum.kernels.text.spans import Spans
def read(path):
    data = np.fromfile(path, np.uint8)
    ends = np.concatenate([at + np.flatnonzero(data[at : at + 2**24] == 10) for at in range(0, len(data), 2**24)])
    lines = Spans(data, np.append(0, ends[:-1] + 1), ends)
    return lines[np.arange(0, len(lines), 2)], lines[np.arange(1, len(lines), 2)]
folder, thresholds, searches_dna = Path(sys.argv[1]), PRESETS[sys.argv[2]], sys.argv[3] == "True"
names, proteins = read(folder / "proteins.faa")
genomes = names.skip(1).before("_").numbers()
find_families(proteins[:2], genomes[:2], thresholds)  # loads the kernels
started = time.process_time()
families = find_families(proteins, genomes, thresholds)
notes = {"work": time.process_time() - started, "seeds": families.seeds, "divergence": families.divergence}
np.save(folder / "component", families.component)
if searches_dna:
    order = np.lexsort((proteins.lengths, families.component))
    _, firsts, sizes = np.unique(families.component[order], return_index=True, return_counts=True)
    queries = order[firsts + (sizes - 1) // 2][proteins.lengths[order[firsts + sizes - 1]] > 100]
    search, notes["calls"], notes["dna"] = DnaSearch(proteins[queries], thresholds, families.seeds), {}, 0
    for path in folder.glob("*.fna"):
        wanted = ~np.isin(families.component[queries], families.component[genomes == int(path.stem)])
        contigs, started = read(path)[1], time.process_time()
        hits = search.search(contigs, np.zeros(len(contigs), bool), genetic_code(11), wanted)
        notes["dna"] += time.process_time() - started
        coverage = np.zeros(len(queries))
        coverage[hits.query] = hits.coverage
        notes["calls"][path.stem] = queries[wanted].tolist(), coverage[wanted].tolist()
(folder / "notes.json").write_text(json.dumps(notes))
"""
# A child's peak memory is at least that of its parent, and this process grows large.
_LAUNCHER = """import json, pathlib, sys
from benchmarks.timing import Bench
print(json.dumps(vars(Bench(pathlib.Path(), int(sys.argv[1])).median(sys.argv[2:], keep_results=True))))
"""


class _Clade(NamedTuple):
    folder: Path
    proteins: "pd.Series[str]"  # by name

    @classmethod
    def read(cls, folder: Path) -> _Clade:
        lines = (folder / "proteins.faa").read_text().replace(">", "").split()
        return cls(folder, pd.Series(lines[1::2], lines[::2]))

    def write(self, name: str, proteins: "pd.Series[str]") -> Path:
        (path := self.folder / name).write_text("".join(f">{key}\n{protein}\n" for key, protein in proteins.items()))
        return path

    def links(self, hits: pd.DataFrame, thresholds: Thresholds) -> Any:
        """Two rows of proteins."""
        is_link = (hits.evalue <= thresholds.evalue) & (hits[["query", "subject"]].min(axis=1) >= thresholds.coverage)
        return np.array([self.proteins.index.get_indexer(hits[side][is_link]) for side in ("qseqid", "sseqid")])

    def families(self, component: Any) -> set[frozenset[int]]:
        is_long = (self.proteins.str.len() > 100).to_numpy()
        groups = pd.Series(component).groupby(component).indices.values()
        return {frozenset(rows.tolist()) for rows in groups if is_long[rows].any()}

    def families_of_hits(self, hits: pd.DataFrame, thresholds: Thresholds) -> set[frozenset[int]]:
        links, n = self.links(hits, thresholds), len(self.proteins)
        return self.families(connected_components(coo_matrix((np.ones(links.shape[1]), links), (n, n)))[1])


def run(bench: Bench, species: str | None = None, genera: str | None = None, ancestors: str | None = None) -> None:
    """`species` and `genera` are folders of a few genomes each. `ancestors` is a CDS file to simulate clades from."""
    if missing := [each for each in ("blastp", "tblastn", "makeblastdb", "diamond") if not shutil.which(each)]:
        print(f"\nThe homology benchmark needs {' and '.join(missing)}.")
        return
    folder = bench.scratch / "homology"

    def make(*arguments: object) -> Path:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        subprocess.run([sys.executable, "-m", "benchmarks.homology_inputs", folder, *map(str, arguments)], check=True)
        return folder

    bench.heading("Families of simulated genomes of one species")
    for n_genomes in (1000, 100):
        timing, notes = _ours(bench, make(n_genomes, 0.05, ancestors or ""), "strict", searches_dna=False)
        bench.row(f"`find_families`, {n_genomes:,} genomes", timing, f"{notes['work']:.1f} s of work")
    _many(bench, _Clade.read(folder), timing)
    for title, source, divergence in (("one species", species, 0.05), ("several genera", genera, 1.0)):
        clade = _Clade.read(make(source) if source else make(5, divergence, ancestors or ""))
        bench.heading(f"{len(clade.proteins):,} {'' if source else 'simulated '}proteins of {title}")
        _few(bench, clade)
    shutil.rmtree(folder)


def _few(bench: Bench, clade: _Clade) -> None:
    everything = clade.folder / "proteins.faa"
    blast, hits = _blast("blastp", everything, everything)
    truth = {name: clade.families_of_hits(hits, thresholds) for name, thresholds in PRESETS.items()}

    def agreement(found: dict[str, set[frozenset[int]]]) -> str:
        shares = (f"{len(found[name] & truth[name]) / len(truth[name]):.1%} {name}" for name in PRESETS)
        return f"families as BLAST's: {', '.join(shares)}"

    found = {}
    for name in ("relaxed", "strict"):
        ours, notes = _ours(bench, clade.folder, name, searches_dna=False)
        found[name] = clade.families(np.load(clade.folder / "component.npy"))
    chosen = f"{notes['seeds']} seeds for a divergence of {notes['divergence']:.3f}"
    bench.row("`find_families`", ours, f"{notes['work']:.2f} s of work; {chosen}; {agreement(found)}")
    bench.row("`blastp`", blast, _ratios(blast.cpu, ours.cpu, notes["work"]))
    for label, mode in _DIAMOND_MODES.items():
        timing, hits = _diamond(everything, everything, mode)
        found = {name: clade.families_of_hits(hits, thresholds) for name, thresholds in PRESETS.items()}
        bench.row(f"`diamond` {label}", timing, f"{_ratios(timing.cpu, ours.cpu, notes['work'])}; {agreement(found)}")

    ours, notes = _ours(bench, clade.folder, "strict", searches_dna=True)
    timing, share = _tblastn(clade, notes["calls"])
    _, unfiltered_share = _tblastn(clade, notes["calls"], "-seg", "no", "-comp_based_stats", "0")
    work = notes["work"] + notes["dna"]
    bench.row(
        "Families and states",
        ours,
        f"{work:.2f} s of work; calls as tblastn's: {share:.1%}, unfiltered {unfiltered_share:.1%}",
    )
    both = _sum([blast, timing])
    bench.row("`blastp` and `tblastn`", both, _ratios(both.cpu, ours.cpu, work))


def _many(bench: Bench, clade: _Clade, ours: Timing) -> None:
    """The peers get each distinct protein once. Their times are worked out from samples of the queries."""
    distinct = clade.proteins.drop_duplicates()
    subjects, shuffled = clade.write("distinct.faa", distinct), distinct.sample(frac=1, random_state=0)
    component, n_genomes = np.load(clade.folder / "component.npy"), int(clade.proteins.index[-1].split("_")[0]) + 1
    with_dna, notes = _ours(bench, clade.folder, "strict", searches_dna=True)
    scale = n_genomes / len(notes["calls"])

    def extrapolated(search: Callable[[Path], tuple[Timing, pd.DataFrame]], size: int) -> tuple[Timing, Any]:
        """Along the line through two sizes of sample, which leaves out what is paid only once."""
        (few, _), (more, hits) = (search(clade.write("sample.faa", shuffled[:n])) for n in (size // 3, size))
        cpu = more.cpu + (more.cpu - few.cpu) * (len(distinct) - size) / (size - size // 3)
        return Timing(cpu, cpu * more.wall / more.cpu, more.megabytes), clade.links(hits, _STRICT)

    blast, links = extrapolated(partial(_blast, "blastp", subjects=subjects), _BLAST_SAMPLE)
    inside = f"{np.mean(component[links[0]] == component[links[1]]):.2%} of its links lie inside regnum's families"
    bench.row(
        f"`blastp`, from {_BLAST_SAMPLE} queries", blast, f"{_ratios(blast.cpu, ours.cpu, notes['work'])}; {inside}"
    )
    truth = set(zip(*links.tolist(), strict=True))
    for label in ("--fast", "default"):
        timing, links = extrapolated(partial(_diamond, subjects=subjects, mode=_DIAMOND_MODES[label]), _DIAMOND_SAMPLE)
        share = len(truth.intersection(zip(*links.tolist(), strict=True))) / len(truth)
        outcome = f"{_ratios(timing.cpu, ours.cpu, notes['work'])}; finds {share:.2%} of BLAST's links"
        bench.row(f"`diamond` {label}, from {_DIAMOND_SAMPLE:,} queries", timing, outcome)

    timing, share = _tblastn(clade, notes["calls"])
    rest = (scale - 1) * notes["dna"]
    ours = Timing(with_dna.cpu + rest, with_dna.wall + rest, with_dna.megabytes)
    bench.row(f"Families and states, from the DNA of {len(notes['calls'])}", ours, f"calls as tblastn's: {share:.1%}")
    both = Timing(blast.cpu + scale * timing.cpu, blast.wall + scale * timing.wall, blast.megabytes)
    bench.row(
        "`blastp` and `tblastn`, likewise", both, _ratios(both.cpu, ours.cpu, notes["work"] + scale * notes["dna"])
    )


def _measure(command: Sequence[str | Path], repeats: int = 1) -> Timing:
    return Timing(**json.loads(subprocess.check_output([sys.executable, "-c", _LAUNCHER, str(repeats), *command])))


def _ours(bench: Bench, folder: Path, preset: str, *, searches_dna: bool) -> tuple[Timing, dict[str, Any]]:
    command = [*ONE_THREAD, sys.executable, "-c", _OURS, str(folder), preset, str(searches_dna)]
    timing = _measure(command, bench.repeats)
    return timing, json.loads((folder / "notes.json").read_text())


def _ratios(theirs: float, ours: float, our_work: float) -> str:
    return f"{theirs / ours:,.1f} x regnum's CPU, {theirs / our_work:,.1f} x without its start-up"


def _sum(timings: Sequence[Timing]) -> Timing:
    cpu, wall = sum(each.cpu for each in timings), sum(each.wall for each in timings)
    return Timing(cpu, wall, max(each.megabytes for each in timings))


def _hits(path: Path) -> pd.DataFrame:
    hits = pd.read_csv(path, sep="\t", names=_COLUMNS, dtype={"qseqid": str, "sseqid": str})
    return hits.assign(
        query=(hits.qend - hits.qstart + 1) / hits.qlen, subject=(hits.send - hits.sstart + 1) / hits.slen
    )


def _blast(program: str, queries: Path, subjects: Path, *options: str) -> tuple[Timing, pd.DataFrame]:
    database, out = queries.with_name("blast"), queries.with_name("hits.tsv")
    making = _measure(
        ["makeblastdb", "-in", subjects, "-dbtype", "prot" if program == "blastp" else "nucl", "-out", database]
    )
    options = ("-evalue", "1e-10", "-max_target_seqs", "5000", "-outfmt", " ".join(["6", *_COLUMNS]), *options)
    searching = _measure([program, "-query", queries, "-db", database, "-out", out, *options])
    return _sum([making, searching]), _hits(out)


def _diamond(queries: Path, subjects: Path, mode: list[str]) -> tuple[Timing, pd.DataFrame]:
    database, out = queries.with_name("diamond"), queries.with_name("hits.tsv")
    making = _measure(["diamond", "makedb", "--in", subjects, "-d", database, "-p", "1"])
    options = ["-p", "1", "-e", "1e-10", "-k", "0", *mode, "--outfmt", "6", *_COLUMNS]
    searching = _measure(["diamond", "blastp", "-q", queries, "-d", database, "-o", out, *options])
    return _sum([making, searching]), _hits(out)


def _tblastn(clade: _Clade, calls: dict[str, tuple[list[int], list[float]]], *options: str) -> tuple[Timing, float]:
    """The time for regnum's queries in each genome, and the share of them that get the same state."""
    timings, is_same = [], []
    for genome, (rows, ours) in calls.items():
        queries = clade.proteins.iloc[rows]
        path = clade.write("queries.faa", queries)
        timing, hits = _blast("tblastn", path, clade.folder / f"{genome}.fna", "-db_gencode", "11", *options)
        theirs = (
            hits[hits.evalue <= _STRICT.evalue].groupby("qseqid")["query"].max().reindex(queries.index, fill_value=0)
        )
        states = np.digitize([ours, theirs.tolist()], [1e-9, _STRICT.coverage])
        timings.append(timing)
        is_same += (states[0] == states[1]).tolist()
    return _sum(timings), float(np.mean(is_same))
