"""The readers against Biopython, gffread and pyrodigal alone; `inspect` on many genomes; and one very large genome."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import REGNUM, Bench, measure

# Each takes its files as arguments, and starts once for all of them.
_OURS = """import sys
from regnum.pipeline import read_genome
for path in sys.argv[1:]:
    read_genome(path).codon_counts"""
_BIOPYTHON = """import sys
from Bio import SeqIO
for path in sys.argv[1:]:
    for record in SeqIO.parse(path, "genbank"):
        [feature.extract(record.seq) for feature in record.features if feature.type == "CDS"]"""
PYRODIGAL = """import sys, pyrodigal
for path in sys.argv[1:]:
    contigs = [b"".join(record.split(b"\\n")[1:]) for record in open(path, "rb").read().split(b">")[1:]]
    finder = pyrodigal.GeneFinder(mask=True)
    finder.train(*contigs)
    [finder.find_genes(contig) for contig in contigs]"""
_GFFREAD = 'for f in "$@"; do gffread -g "${f%.gff}.fna" -x /dev/null "$f" && rm "${f%.gff}.fna.fai" || exit; done'
_N_GENOMES = 200


def run(bench: Bench, real: str | None) -> None:
    inputs = bench.scratch / "reading"
    if not inputs.exists():
        subprocess.run([sys.executable, "-m", "benchmarks.annotated", inputs, *filter(None, [real])], check=True)

    def python(script: str, files: list[Path]) -> list[str | Path]:
        return [sys.executable, "-c", script, *files]

    def codon(folder: Path) -> list[str | Path]:
        return [REGNUM, "codon", folder, "-o", bench.results, "--workers", "1", "--no-report", "--no-find-trna"]

    bench.heading(f"From annotation to codon counts, {_N_GENOMES} genomes")
    folder = _multiplied(inputs / "genbank", ".gbk")
    files = sorted(folder.glob("*.gbk"))
    measure(python(_OURS, files[:1]))
    ours = bench.row("`read_genome`, GenBank", bench.median(python(_OURS, files)))
    bench.peer("Biopython, parse and extract", sys.executable, python(_BIOPYTHON, files), ours)
    bench.row("`regnum codon`, GenBank, the whole analysis", bench.median(codon(folder)))
    shutil.rmtree(folder)

    folder = _multiplied(inputs / "gff", ".gff", ".fna")
    files = sorted(folder.glob("*.gff"))
    measure(python(_OURS, files[:1]))
    ours = bench.row("`read_genome`, GFF3 with FASTA", bench.median(python(_OURS, files)))
    bench.peer("`gffread -x`", "gffread", ["sh", "-c", _GFFREAD, "sh", *files], ours)
    bench.row("`regnum codon`, GFF3 with FASTA, the whole analysis", bench.median(codon(folder)))
    shutil.rmtree(folder)

    files = sorted((inputs / "assemblies").iterdir())
    bench.heading(f"Gene calling, {len(files)} assemblies")
    ours = bench.row("`regnum codon`, the whole analysis", bench.median(codon(inputs / "assemblies")))
    bench.peer("pyrodigal alone", sys.executable, python(PYRODIGAL, files), ours)

    bench.heading("Many and large")
    bench.row("`regnum inspect`, 50,000 gzip files", bench.median([REGNUM, "inspect", inputs / "listed"]))
    bench.row("`regnum codon`, 3 Gb with 20,000 genes as GFF3", bench.median(codon(inputs / "large")))


def _multiplied(source: Path, *suffixes: str) -> Path:
    """Copies that differ in their locus tags."""
    target = source.with_name("copies")
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    originals = sorted(source.glob(f"*{suffixes[0]}"))
    for number in range(_N_GENOMES):
        for suffix in suffixes:
            text = originals[number % len(originals)].with_suffix(suffix).read_bytes()
            (target / f"c{number}{suffix}").write_bytes(re.sub(rb'locus_tag="?', rb"\g<0>%d" % number, text))
    return target
