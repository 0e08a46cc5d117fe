"""`regnum codon` against codonW and seqkit, and its scaling."""

import gzip
import math
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import REGNUM, Bench, Timing, measure

_CODONW = (
    'for f in "$1"/*; do codonw "$f" "$2/out" "$2/blk" -nomenu -silent -nowarn -machine -all_indices || exit; done'
)
_FROM_PYTHON = "import sys; from regnum.pipeline import codon; codon(sys.argv[1], sys.argv[2], report=False)"
_SCALING_SECONDS = 70


def run(bench: Bench, count: int, templates: str | None, scaling: bool) -> None:
    genomes = bench.scratch / "codon"
    if not genomes.exists():
        subprocess.run(
            [sys.executable, "-m", "benchmarks.inputs", genomes, str(count), *filter(None, [templates])], check=True
        )
    plain, packed = genomes / "plain", genomes / "gzip"
    files = sorted(packed.iterdir())
    # tAI is computed only where tRNA genes are given.
    trna = bench.scratch / "trna.tsv"
    anticodons = [first + second + third for first in "GTC" for second in "ACGT" for third in "ACGT"]
    rows = (f"{file.name.partition('.')[0]}\t{anticodon}\t2\n" for file in files for anticodon in anticodons)
    trna.write_text("genome_id\tanticodon\tcopies\n" + "".join(rows))

    def codon(*arguments: str | Path, report: bool = False) -> list[str | Path]:
        return [REGNUM, "codon", *arguments, "-o", bench.results, *([] if report else ["--no-report"])]

    measure(codon(files[0]))  # compiles
    gigabytes = sum(file.stat().st_size for file in plain.iterdir()) / 1e9
    bench.heading(f"{len(files)} genomes, {gigabytes:.2f} GB of CDS")
    ours = bench.row("`regnum codon`, plain", bench.median(codon(plain, "--trna", trna)))
    bench.peer("`codonw -all_indices`, plain", "codonw", ["sh", "-c", _CODONW, "sh", plain, bench.scratch], ours)
    bench.row("`regnum codon`, plain, with the report", bench.median(codon(plain, "--trna", trna, report=True)))
    ours = bench.row("`regnum codon`, gzip", bench.median(codon(packed, "--trna", trna)))
    bench.peer("`seqkit stats`, gzip", "seqkit", ["seqkit", "stats", *files], ours)
    bench.peer("`seqkit stats -j 1`, gzip", "seqkit", ["seqkit", "stats", "-j", "1", *files], ours)
    bench.row("`regnum codon`, gzip, again", bench.median(codon(packed), keep_results=True))
    bench.row("`codon()` from Python, gzip", bench.median([sys.executable, "-c", _FROM_PYTHON, packed, bench.results]))
    bench.row("`regnum codon --workers 2`, gzip", bench.median(codon(packed, "--trna", trna, "--workers", "2")))
    if scaling:
        _scaling(bench, files, ours)


def own_gene(number: int) -> bytes:
    """A further gzip member, which makes each copy of a genome differ."""
    return gzip.compress(f">own\nATG{f'{number:b}'.replace('0', 'GCT').replace('1', 'GCC')}TAA\n".encode())


def _scaling(bench: Bench, files: list[Path], once: Timing) -> None:
    many = bench.scratch / "many"
    many.mkdir(exist_ok=True)
    n_genomes = len(files) * math.ceil(_SCALING_SECONDS / max(once.cpu - 1.2, 0.1))
    for number in range(n_genomes):
        (many / f"m{number:06}.ffn.gz").write_bytes(files[number % len(files)].read_bytes() + own_gene(number))
    bench.heading(f"{n_genomes:,} genomes, gzip")
    timings = []
    for workers in ("1", "2"):
        bench.clear()
        subprocess.run(["sync"], check=True)
        timings.append(measure([REGNUM, "codon", many, "-o", bench.results, "--workers", workers, "--no-report"]))
        ratio = f"{timings[0].wall / timings[1].wall:.2f} x the throughput of one" if workers == "2" else ""
        bench.row(f"`regnum codon --workers {workers}`", timings[-1], ratio)
    shutil.rmtree(many)
