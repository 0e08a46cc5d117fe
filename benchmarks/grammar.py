"""`regnum grammar` at the paper's size, from hmmsearch's tables to the report. The inputs take 5 GB of disk."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import REGNUM, Bench, measure

_PAPERS_GENOMES = 4794


def run(bench: Bench, n_genomes: int = _PAPERS_GENOMES) -> None:
    bench.heading("`regnum grammar` on simulated annotations, with the tree, tuned signatures and the report")
    for count in (14, n_genomes):  # the small run also compiles the kernels
        folder = bench.scratch / f"grammar{count}"
        if not (folder / "truth.json").exists():
            subprocess.run([sys.executable, "-m", __name__, folder, str(count)], check=True)
        truth = json.loads((folder / "truth.json").read_text())
        tables = {"--samples": "samples.tsv", "--clans": "clans.tsv", "--pfam2go": "pfam2go.txt"}
        given = [word for option, name in tables.items() for word in (option, folder / name)]
        command = [REGNUM, "grammar", *given, "-o", bench.results]
        timing = bench.median(command)
        bench.row(f"{count:,} proteomes, {truth['n_domains']:,} domains", timing, _found(bench, truth["planted"]))
    bench.row("The same again", measure(command))


def _found(bench: Bench, planted: dict[str, list[list[str]]]) -> str:
    """Of the clades that a split has as a class."""

    def rows(sql: str) -> set[tuple[str, ...]]:
        text = subprocess.run([REGNUM, "query", bench.results, sql], check=True, capture_output=True, text=True).stdout
        return {tuple(line.split("\t")) for line in text.splitlines()[1:]}

    clades = planted.keys() & {name for (name,) in rows("SELECT class_name FROM grammar_splits")}
    wanted = {(clade, *pair) for clade in clades for pair in planted[clade]}
    found = wanted & rows("SELECT class_name, first, second FROM grammar_signatures")
    return f"found {len(found)} of the {len(wanted)} bigrams planted in the {len(clades)} clades compared"


def _simulate(folder: Path, n_genomes: int) -> None:
    from regnum.pipeline.analyses.grammar.simulation import simulate_annotations

    truth = simulate_annotations(folder, n_genomes)
    (folder / "truth.json").write_text(json.dumps({"n_domains": int(truth.n_domains.sum()), "planted": truth.planted}))


if __name__ == "__main__":
    _simulate(Path(sys.argv[1]), int(sys.argv[2]))
