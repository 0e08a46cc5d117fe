"""Clades for the homology benchmark: a folder with `proteins.faa`, and the DNA of some genomes as `<number>.fna`.

A protein's name is its genome's number, an underscore and its own. Run as a module, so that the benchmark stays small.
"""

import gzip
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyrodigal
from Bio.Seq import reverse_complement, translate

from regnum.pipeline.analyses.flux.simulation import simulate_clade

N_SEARCHED = 5  # genomes whose DNA is kept
_N_FAMILIES = 2500

Genome = tuple[list[str], list[str]]  # proteins and contigs


def _sequences(text: str) -> list[str]:
    return ["".join(record.split("\n")[1:]).upper() for record in text.split(">")[1:]]


def _read(path: Path) -> list[str]:
    raw = path.read_bytes()
    text = (gzip.decompress(raw) if path.suffix == ".gz" else raw).decode()
    return _sequences("\n".join(">" if line.startswith(">") else line for line in text.splitlines()))


def _protein(gene: str) -> str:
    return str(translate(gene[: len(gene) // 3 * 3], 11)).removesuffix("*")


def _real(path: Path) -> Genome:
    """An assembly has its genes called. The genes of a file named *.cds.* also stand for its DNA."""
    sequences = _read(path)
    if ".cds." in path.name:
        return [each for each in map(_protein, sequences) if each and "*" not in each], ["".join(sequences)]
    finder = pyrodigal.GeneFinder()
    finder.train(*sequences)
    return [gene.translate(include_stop=False) for each in sequences for gene in finder.find_genes(each)], sequences


def _simulated(n_genomes: int, divergence: float, ancestors: str) -> Iterator[Genome]:
    """Real ancestors bring real families of distant paralogs, which random ones lack."""
    genes = None
    if ancestors:
        whole = [each for each in _read(Path(ancestors)) if len(each) > 330 and len(each) % 3 == 0]
        genes = [
            each
            for each in whole
            if set(each) <= set("ACGT") and len(_protein(each).split("*")[0]) == len(each) // 3 - 1
        ]
    with tempfile.TemporaryDirectory() as folder:
        n_families = len(genes) if genes else _N_FAMILIES
        for path in simulate_clade(folder, n_genomes, n_families, divergence=divergence, genes=genes).files:
            table, fasta = path.read_text().split("##FASTA")
            (dna,) = _sequences(fasta)
            rows = [line.split("\t") for line in table.splitlines() if "\tCDS\t" in line and "pseudo" not in line]
            pieces = [(dna[int(row[3]) - 1 : int(row[4])], row[6]) for row in rows]
            yield [_protein(gene if strand == "+" else reverse_complement(gene)) for gene, strand in pieces], [dna]


def _write(folder: Path, genomes: Iterator[Genome]) -> None:
    with (folder / "proteins.faa").open("w") as file:
        for genome, (proteins, contigs) in enumerate(genomes):
            file.writelines(f">{genome}_{number}\n{protein}\n" for number, protein in enumerate(proteins))
            if genome < N_SEARCHED:
                (folder / f"{genome}.fna").write_text("".join(f">c{n}\n{dna}\n" for n, dna in enumerate(contigs)))


if __name__ == "__main__":
    match sys.argv[1:]:
        case [target, source]:
            _write(Path(target), map(_real, sorted(Path(source).iterdir())))
        case [target, count, divergence, ancestors]:
            _write(Path(target), _simulated(int(count), float(divergence), ancestors))
