"""The grid's inputs: ``python -m benchmarks.grid.inputs KIND FOLDER SIZE SEED``. What is read goes into `in`."""

import gzip
import hashlib
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.annotated import write_large
from benchmarks.domain_inputs import simulate_search
from benchmarks.inputs import mutated
from benchmarks.kingdom_inputs import with_lineages
from benchmarks.rrna_inputs import write_alignment
from regnum.kernels.flux.genomes_evolution import random_tree
from regnum.kernels.flux.simulation import Flux, simulate_table
from regnum.kernels.flux.states import Unobservable
from regnum.pipeline.analyses.flux.simulation import simulate_clade
from regnum.pipeline.analyses.grammar.simulation import simulate_annotations
from regnum.pipeline.demo import simulated_fasta
from regnum.pipeline.demo.design import FULL, SMALL
from regnum.pipeline.demo.study import simulate_study
from regnum.storage.formats.newick import format_newick
from regnum.storage.formats.pangenome_export import write_states

_TEMPLATES = 25


def bacteria(folder: Path, n_genomes: int, seed: int, genes: tuple[int, int] = (1500, 5500), ending: str = "") -> None:
    rng = np.random.default_rng(seed)
    sizes = rng.integers(*genes, min(n_genomes, _TEMPLATES))
    templates = [simulated_fasta("S", size, *rng.uniform(0.2, 0.9, 2), rng) for size in sizes]
    for number in range(n_genomes):
        fasta = mutated(templates[number % len(templates)], number)
        (folder / "in" / f"g{number}.ffn{ending}").write_bytes(gzip.compress(fasta, 1) if ending else fasta)


def small_genomes(folder: Path, n_genomes: int, seed: int) -> None:
    bacteria(folder, n_genomes, seed, (150, 450), ".gz")
    ids, rng = [f"g{number}" for number in range(n_genomes)], np.random.default_rng(seed)
    sheet = with_lineages(pd.DataFrame({"genome_id": ids, "path": [f"in/{each}.ffn.gz" for each in ids]}))
    sheet.assign(temperature=rng.normal(30, 8, n_genomes)).to_csv(folder / "samples.tsv", sep="\t", index=False)
    (folder / "tree.nwk").write_text(format_newick(random_tree(ids, 0.5, rng)))


def genes(folder: Path, n_genes: int, seed: int) -> None:
    bacteria(folder, 1, seed, (n_genes, n_genes + 1))


def chromosomes(folder: Path, megabases: int, seed: int) -> None:
    write_large(folder / "in", 10, megabases * 100_000, megabases * 2, seed)


def drafts(folder: Path, n_genomes: int, seed: int) -> None:
    simulate_clade(folder / "in", n_genomes, 3000, shape=0.5, divergence=0.03, contigs=150, seed=seed)


def bare_drafts(folder: Path, n_genomes: int, seed: int) -> None:
    for gff in simulate_clade(folder / "in", n_genomes + 1, 2000, contigs=300, seed=seed).files[:n_genomes]:
        gff.with_suffix(".fna").write_bytes(gff.read_bytes().partition(b"##FASTA\n")[2])
    for gff in folder.glob("in/*.gff"):
        gff.unlink()


def study(folder: Path, n_genomes: int, seed: int) -> None:
    design = SMALL if n_genomes == SMALL.n_genomes else replace(FULL, n_strains=n_genomes // len(FULL.genera))
    simulate_study(folder / "in", design, seed=seed)


def alignment(folder: Path, n_rows: int, seed: int) -> None:
    write_alignment(folder / "in" / "a.sto", n_rows, seed)


def states(folder: Path, n_genomes: int, seed: int) -> None:
    tree = random_tree([f"genome{number}" for number in range(n_genomes)], 0.3, rng := np.random.default_rng(seed))
    table = simulate_table(tree, Flux(3.0, (0.5, 0.05, 0.45), 0.5, 2.0, 0.8), 6000, Unobservable(), rng)
    (folder / "in" / "tree.nwk").write_text(format_newick(tree))
    with open(folder / "in" / "states.tsv", "wb") as file:
        write_states(table, file)


def annotations(folder: Path, n_genomes: int, seed: int) -> None:
    simulate_annotations(folder / "in", n_genomes, seed=seed)


def proteins(folder: Path, n_proteins: int, seed: int) -> None:
    simulate_search(folder / "library.hmm", folder / "in", 1, n_proteins, seed)


def values(folder: Path, n_rows: int, seed: int) -> None:
    levels = (rng := np.random.default_rng(seed)).integers(20, 62, n_rows)
    rows = (f"{level}\t{value}\n" for level, value in zip(levels, rng.normal(levels, 3), strict=True))
    (folder / "in" / "values.tsv").write_text("level\tvalue\n" + "".join(rows))


def mirror(folder: Path, n_genomes: int, seed: int) -> None:
    """NCBI's and Pfam's folders, of random bytes: 1 MB for each genome, and as much again in each database."""
    rng = np.random.default_rng(seed)

    def offer(place: str, listing: str, sizes: dict[str, int]) -> None:
        (target := folder / "in" / place).mkdir(parents=True)
        files = {name: rng.bytes(size) for name, size in sizes.items()}
        for name, content in files.items():
            (target / name).write_bytes(content)
        sums = (f"{hashlib.md5(content).hexdigest()}  ./{name}\n" for name, content in files.items())
        (target / listing).write_text("".join(sums))

    rows = ["#assembly_accession\ttaxid\tspecies_taxid\torganism_name\tassembly_level\tversion_status\tftp_path\n"]
    for number in range(n_genomes):
        name = f"GCF_000000{number:03}.1"
        place = f"genomes/all/GCF/000/000/{number:03}/{name}_a"
        offer(place, "md5checksums.txt", {f"{name}_a_genomic.{kind}.gz": 500_000 for kind in ("gff", "fna")})
        rows.append(f"{name}\t2\t2\tBacterium\tContig\tlatest\thttp://127.0.0.1/{place}\n")
    (folder / "accessions.txt").write_text("".join(row.split()[0] + "\n" for row in rows[1:]))
    (folder / "in/genomes/refseq").mkdir()
    (folder / "in/genomes/refseq/assembly_summary_refseq.txt").write_text("".join(rows))
    for table, row in (
        ("nodes", "{0}\t|\t1\t|\tspecies" + "\t|\t" * 4 + "11"),
        ("names", "{0}\t|\tT{0}\t|\t\t|\tscientific name"),
    ):
        (folder / f"{table}.dmp").write_text("".join(row.format(taxid) + "\t|\n" for taxid in (1, 2)))
    offer("pub/taxonomy", "taxdump.tar.gz.md5", {"taxdump.tar.gz": n_genomes * 10**6})
    offer("current_release", "md5_checksums", {"Pfam-A.hmm.gz": n_genomes * 10**6, "Pfam-A.clans.tsv.gz": 1000})


def nothing(folder: Path, size: int, seed: int) -> None:
    """For commands that simulate their own."""


if __name__ == "__main__":
    kind, place, size, seed = sys.argv[1:]
    Path(place, "in").mkdir(parents=True)
    globals()[kind](Path(place), int(size), int(seed))
