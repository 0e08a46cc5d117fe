"""Finding rRNA genes against barrnap, on simulated assemblies or on a folder of real ones."""

import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import ONE_THREAD, Bench, measure

_N_GENOMES = 40

# Random DNA of 1 to 5 Mb with 1 to 7 operons. Each genome draws its genes from the profiles, and its copies differ.
_SIMULATE = """import sys, numpy as np
from regnum.pipeline.analyses.rrna.profiles import MOLECULES, Profile
for number in range(int(sys.argv[2])):
    rng = np.random.default_rng(number)
    bases = rng.integers(4, size=rng.integers(1_000_000, 5_000_000))
    bits = [Profile(molecule, "bacteria").scores[:, :4] for molecule in MOLECULES]
    small, large = ((each * np.log(2) + rng.gumbel(size=each.shape)).argmax(axis=1) for each in bits)
    for start in 10_000 * rng.choice(len(bases) // 10_000, rng.integers(1, 8), replace=False):
        operon = np.concatenate([small, rng.integers(4, size=400), large])
        operon[rng.integers(len(operon), size=10)] = rng.integers(4, size=10)
        bases[start : start + len(operon)] = operon if rng.random() < 0.5 else 3 - operon[::-1]
    text = np.frombuffer(b"ACGT", np.uint8)[bases].tobytes()
    lines = [b">contig", *(text[at : at + 80] for at in range(0, len(text), 80)), b""]
    open(f"{sys.argv[1]}/g{number}.fna", "wb").write(b"\\n".join(lines))"""
_OURS = """import sys
from regnum.pipeline.analyses.rrna.genes import find_genes
from regnum.storage.formats.compressed import Stream
from regnum.storage.formats.dna import Dna
from regnum.storage.formats.fasta import dna_chunks
with open(sys.argv[1], "w") as table:
    for path in sys.argv[2:]:
        for gene in find_genes(Dna(lambda: dna_chunks(Stream(path).blocks(), path))):
            print(path, gene.contig, gene.profile.molecule, gene.start, gene.end, file=table)"""
_BARRNAP = 'out=$1; shift; for f in "$@"; do echo "#file $f"; barrnap --quiet --threads 1 "$f" || exit; done > "$out"'

Found = list[tuple[tuple[str, ...], int, int]]


def run(bench: Bench, assemblies: str | None = None) -> None:
    """`assemblies` is a folder of bacterial FASTA files, not compressed."""
    folder = Path(assemblies) if assemblies else bench.scratch / "rrna_genes"
    if not folder.exists() and not assemblies:
        folder.mkdir()
        subprocess.run([sys.executable, "-c", _SIMULATE, folder, str(_N_GENOMES)], check=True)
    files = sorted(folder.iterdir())
    our_table, their_table = bench.scratch / "rrna_genes.txt", bench.scratch / "barrnap.gff"

    def regnum(paths: list[Path]) -> list[str | Path]:
        return [*ONE_THREAD, sys.executable, "-c", _OURS, our_table, *paths]

    bench.heading(f"Finding rRNA genes, {len(files)} assemblies")
    measure(regnum(files[:1]))
    ours = bench.row("`find_genes`, SSU and LSU", bench.median(regnum(files)))
    bench.peer("barrnap", "barrnap", ["sh", "-c", _BARRNAP, "sh", their_table, *files], ours)
    if shutil.which("barrnap"):
        _compare(_our_genes(our_table), _barrnaps_genes(their_table))


def _our_genes(table: Path) -> Found:
    rows = [line.rsplit(" ", 4) for line in table.read_text().splitlines()]
    return [(tuple(row[:3]), int(row[3]), int(row[4])) for row in rows]


def _barrnaps_genes(table: Path) -> Found:
    genes, path = [], ""
    for line in table.read_text().splitlines():
        if line.startswith("#file "):
            path = line.removeprefix("#file ")
        elif molecule := {"16S": "SSU", "23S": "LSU"}.get(line.partition("Name=")[2][:3]):
            contig, _, _, start, end, *_ = line.split("\t")
            genes.append(((path, contig, molecule), int(start), int(end)))
    return genes


def _compare(ours: Found, theirs: Found) -> None:
    """Debian's barrnap has no LSU profile, so each molecule is counted on its own."""
    for molecule in ("SSU", "LSU"):
        own, other = ([gene for gene in genes if gene[0][2] == molecule] for genes in (ours, theirs))
        shifts = [
            max(abs(start - low), abs(end - high))
            for where, start, end in other
            for there, low, high in own
            if where == there and start < high and low < end
        ]
        ends = f"; their ends differ by up to {max(shifts)} bases" if shifts else ""
        print(f"\n{molecule} genes: regnum {len(own)}, barrnap {len(other)}, both {len(shifts)}{ends}.", flush=True)
