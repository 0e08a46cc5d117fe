"""The domain search against `hmmsearch --cut_ga`, as whole commands on one thread, with the domains that each finds."""

import gzip
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from benchmarks.timing import ONE_THREAD, REGNUM, Bench, measure

_PFAM_NODES = 3_300_000
_HMMSEARCH = """tables=$0 hmm=$1; shift
for file; do
    table=$tables/$(basename "$file" .faa)
    hmmsearch --cpu 0 --cut_ga --noali --domtblout "$table" "$hmm" "$file" || exit
done"""
# Few of Pfam's families occur in any one genome. A model read backwards is as costly to search, and matches next to
# nothing, so only one copy of the library in six is left as it is.
_ENLARGE = """import sys, numpy as np
from pyhmmer.plan7 import HMMFile
models = list(HMMFile(sys.argv[1]))
with open(sys.argv[2], "wb") as file:
    for copy in range(max(1, round(int(sys.argv[3]) / sum(model.M for model in models)))):
        for number, model in enumerate(each.copy() for each in models):
            model.name = model.accession = f"copy{copy}_{number}"
            if copy % 6 != 5:
                matches = np.asarray(model.match_emissions)[1:]
                matches[:] = matches[::-1].copy()
            model.write(file)
"""
_OUR_DOMAINS = """import sys, duckdb
proteins, searched = (f"'{sys.argv[1]}/tables/grammar_{name}/*.parquet'" for name in ("proteins", "searched"))
query = f'''SELECT genome_id, protein_id, family, start, "end" FROM {proteins} JOIN {searched} USING (sequence_key)
    WHERE family IS NOT NULL'''
for row in duckdb.sql(query).fetchall():
    print(*row, sep="\\t")
"""

Domains = Counter[tuple[str, ...]]  # of (genome, protein, family, start, end)


def run(bench: Bench, proteomes_folder: str | None = None, hmm: str | None = None) -> None:
    """`proteomes_folder` holds .faa or .faa.gz files. Unless both are given, both are simulated."""
    folder = bench.scratch / "domain_search"
    shutil.rmtree(folder, ignore_errors=True)
    (proteomes := folder / "proteomes").mkdir(parents=True)
    library, enlarged = folder / "library.hmm", folder / "enlarged.hmm"
    if proteomes_folder and hmm:
        _unpack(Path(hmm), library)
        for path in Path(proteomes_folder).glob("*.faa*"):
            _unpack(path, proteomes / path.name.removesuffix(".gz"))
    else:
        measure([sys.executable, "-m", "benchmarks.domain_inputs", library, proteomes])
    files = sorted(proteomes.iterdir())
    smallest = min(files, key=lambda path: path.stat().st_size)
    bench.clear()
    measure(_regnum(bench, [smallest], library, "default"))  # compiles

    bench.heading(f"Domain search, {len(files)} proteomes")
    _compare(bench, files, library, ("default", "fast", "exact"))
    measure([sys.executable, "-c", _ENLARGE, library, enlarged, str(_PFAM_NODES)])
    bench.heading(f"Domain search, {smallest.stem} against a library of Pfam's size, mostly of reversed models")
    _compare(bench, [smallest], enlarged, ("default", "fast"))
    shutil.rmtree(folder)


def _compare(bench: Bench, files: list[Path], library: Path, modes: tuple[str, ...]) -> None:
    theirs, expected = None, Domains()
    if shutil.which("hmmsearch"):
        (tables := library.with_suffix("")).mkdir()
        theirs = measure(["sh", "-c", _HMMSEARCH, tables, library, *files])
        expected = _hmmsearchs_domains(tables)
        bench.row("`hmmsearch --cut_ga`", theirs, f"{expected.total():,} domains")
    for mode in modes:
        ours = bench.median(_regnum(bench, files, library, mode))
        found = _our_domains(bench.results)
        outcome = f"{found.total():,} domains; hmmsearch is not installed"
        if theirs:
            recall = 1 - (expected - found).total() / max(expected.total(), 1)
            differences = f"{(expected - found).total()} lost, {(found - expected).total()} added"
            outcome = f"{theirs.cpu / ours.cpu:.2f} x as fast; recall {recall:.2%}, {differences}"
        bench.row(f"`regnum grammar`, {mode} search", ours, outcome)


def _regnum(bench: Bench, files: list[Path], library: Path, mode: str) -> list[str | Path]:
    options = ["--words", "family", "--no-report", "--workers", "1", *(["--search", mode] if mode != "default" else [])]
    return [*ONE_THREAD, REGNUM, "grammar", *files, "--pfam", library, *options, "-o", bench.results]


def _unpack(source: Path, target: Path) -> None:
    with gzip.open(source) if source.suffix == ".gz" else source.open("rb") as content, target.open("wb") as file:
        shutil.copyfileobj(content, file)


def _our_domains(results: Path) -> Domains:
    listing = subprocess.run([sys.executable, "-c", _OUR_DOMAINS, results], check=True, capture_output=True, text=True)
    return Counter(tuple(line.split("\t")) for line in listing.stdout.splitlines())


def _hmmsearchs_domains(tables: Path) -> Domains:
    return Counter(
        (table.name, row[0], row[3] if row[4] == "-" else row[4].split(".")[0], row[17], row[18])
        for table in tables.iterdir()
        for row in map(str.split, table.read_text().splitlines())
        if not row[0].startswith("#")
    )
