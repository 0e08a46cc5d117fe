"""`regnum codon` on 50,000 small genomes, and what each analysis takes for one more genome."""

import subprocess
import sys
from pathlib import Path

from benchmarks.timing import REGNUM, Bench, measure

_LOOK_UP = """
import sys, duckdb
query = f"SELECT * FROM '{sys.argv[1]}/tables/codon_genes/*.parquet' WHERE genome_id = ?"
assert duckdb.execute(query, [sys.argv[2]]).fetchall()
"""
_ADDED = 100


def run(bench: Bench, scaling: bool) -> None:
    count = 50_000 if scaling else 5_000
    folder = bench.scratch / f"small{count}"
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "benchmarks.kingdom_inputs", "small", folder, str(count)], check=True)
    bench.heading(f"{count:,} genomes of 300 genes, with lineages and a trait; two workers, and the report")

    def codon(sheet: str) -> list[str | Path]:
        return [REGNUM, "codon", "--samples", folder / f"{sheet}.tsv", "-o", bench.results, "--workers", "2"]

    for sheet, n_genomes in (("tenth", count // 10), ("all", count)):
        bench.clear()
        timing = measure(codon(sheet))
        n_files = sum(path.is_file() for path in bench.results.rglob("*"))
        each = (
            f"{1000 * timing.cpu / n_genomes:.2f} ms of CPU and {1000 * timing.wall / n_genomes:.2f} of wall a genome"
        )
        stored = f"{n_files:,} files, {_bytes_in(bench.results) / 1e6:,.0f} MB"
        bench.row(f"{n_genomes:,} genomes", timing, f"{each}; {stored}; the driver {timing.own_megabytes:.0f} MB")
    bench.row("The same again", bench.median(codon("all"), keep_results=True))
    look_up = [sys.executable, "-c", _LOOK_UP, bench.results, f"g{count // 2}"]
    bench.row("One genome's genes, by DuckDB alone", bench.median(look_up, keep_results=True))
    timing = measure(codon("more"))
    bench.row(f"With {_ADDED} more", timing, timing.last_line)


def per_genome(bench: Bench, assemblies: str | None, hmm: str | None) -> None:
    """What 20 more genomes cost, so that start-up does not count. Each command finds the genes of the first."""
    if not (assemblies and hmm):
        return
    folder = bench.scratch / "assemblies"
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "benchmarks.inputs", folder, "30", assemblies], check=True)
        for path in folder.glob("gzip/*"):
            path.rename(path.with_name(path.name.replace(".ffn", ".fna")))
    commands = {
        "gene calling and `codon`": ["codon"],
        "`rrna`, without the trees' search": ["rrna", "--methods", "nj", "--bootstrap", "0"],
        "`flux`, in clades of ten": ["run", "--skip", "codon,rrna,grammar", "--by", "genus"],
        "`grammar`": ["grammar", "--pfam", hmm, "--words", "family"],
    }
    files, costs = sorted(folder.glob("gzip/*")), dict[str, list[tuple[float, int]]]()
    for n_genomes in (10, 30):
        bench.clear()
        rows = (f"{path}\tGenus{number // 10}\n" for number, path in enumerate(files[:n_genomes]))
        (sheet := folder / "sheet.tsv").write_text("path\tgenus\n" + "".join(rows))
        for label, command in commands.items():
            before = _bytes_in(bench.results)
            cpu = measure([REGNUM, *command, "--samples", sheet, "-o", bench.results, "--workers=1", "--no-report"]).cpu
            costs.setdefault(label, []).append((cpu, _bytes_in(bench.results) - before))
    print("\n### Each further genome\n\n| Analysis | CPU s | MB of results |\n|---|--:|--:|")
    for label, (few, many) in costs.items():
        print(f"| {label} | {(many[0] - few[0]) / 20:.3f} | {(many[1] - few[1]) / 20e6:.3f} |")


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
