"""Annotated genomes for the readers' benchmarks: ``python -m benchmarks.annotated FOLDER [GENBANK_FOLDER]``."""

import gzip
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from Bio import SeqIO
from Bio.Seq import Seq
from Bio.SeqFeature import SeqFeature, SimpleLocation
from Bio.SeqRecord import SeqRecord

from regnum.pipeline.demo import simulated_fasta

N_LISTED = 50_000


def simulated_record(seed: int, n_genes: int) -> SeqRecord:
    """A bacterium with the features and qualifiers that RefSeq gives one."""
    random = np.random.default_rng(seed)
    genes = simulated_fasta("S", n_genes, 0.7, 0.4, random).decode().split(">")[1:]
    pieces, features, at = [], [], 0
    for number, gene in enumerate(Seq("".join(each.splitlines()[1:])) for each in genes):
        strand, spacer = int(random.choice([1, -1])), "".join(random.choice(list("AATTCG"), 100)) + "AGGAGGTAAATA"
        pieces.append(str(spacer + gene if strand > 0 else (spacer + gene).reverse_complement()))
        start = at + len(spacer) * (strand > 0)
        place, tag = SimpleLocation(start, start + len(gene), strand), {"locus_tag": [f"S_{number:05}"]}
        stated = {
            "inference": [f"COORDINATES: similar to AA sequence:RefSeq:WP_{number:09}.1"],
            "note": ["Derived by automated computational analysis using gene prediction method: Protein Homology."],
            "codon_start": ["1"],
            "transl_table": ["11"],
            "product": ["hypothetical protein"],
            "protein_id": [f"WP_{number:09}.1"],
            "translation": [str(gene[:-3].translate())],
        }
        features += [SeqFeature(place, "gene", qualifiers=tag), SeqFeature(place, "CDS", qualifiers=tag | stated)]
        at += len(pieces[-1])
    return SeqRecord(
        Seq("".join(pieces)), f"S{seed}.1", f"S{seed}", features=features, annotations={"molecule_type": "DNA"}
    )


def gff_rows(record: SeqRecord) -> Iterator[str]:
    for feature in (each for each in record.features if each.type in ("gene", "CDS")):
        tag = feature.qualifiers["locus_tag"][0]
        links = f"ID=gene-{tag}" if feature.type == "gene" else f"ID=cds-{tag};Parent=gene-{tag}"
        stated = "".join(
            f";{key}={''.join(values[:1]).replace(';', '%3B') or 'true'}"
            for key, values in feature.qualifiers.items()
            if key != "translation"
        )
        for part in feature.location.parts:
            place = f"{part.start + 1:d}\t{part.end:d}\t.\t{'+' if part.strand > 0 else '-'}"
            yield f"{record.id}\tx\t{feature.type}\t{place}\t{'0' if feature.type == 'CDS' else '.'}\t{links}{stated}\n"


def write_bacteria(folder: Path, real: str | None) -> None:
    if real:
        genomes = [list(SeqIO.parse(gzip.open(path, "rt"), "genbank")) for path in sorted(Path(real).glob("*.gb*.gz"))]  # noqa: SIM115
    else:
        genomes = [[simulated_record(seed, 1000 + 250 * seed)] for seed in range(20)]
    for kind in ("genbank", "gff", "assemblies"):
        (folder / kind).mkdir(parents=True)
    for number, records in enumerate(genomes):
        SeqIO.write(records, folder / "genbank" / f"g{number}.gbk", "genbank")
        SeqIO.write(records, folder / "gff" / f"g{number}.fna", "fasta")
        (folder / "gff" / f"g{number}.gff").write_text("".join(row for record in records for row in gff_rows(record)))
        SeqIO.write(records, folder / "assemblies" / f"g{number}.fna", "fasta")


def write_listed(folder: Path) -> None:
    """Small compressed genomes under names that say nothing, so that each must be looked into."""
    folder.mkdir()
    genes = gzip.compress(simulated_fasta("S", 30, 0.7, 0.4, np.random.default_rng(0)).replace(b"_cds_", b"_"))
    for number in range(N_LISTED):
        (folder / f"g{number}.fa.gz").write_bytes(genes + gzip.compress(b">own%d\nATGTAA\n" % number))


def write_large(folder: Path, n_chromosomes: int, bases_each: int, genes_each: int, seed: int) -> None:
    """Genes of eight exons, which take up half of the DNA with their introns."""
    folder.mkdir(exist_ok=True)
    random, spacing = np.random.default_rng(seed), bases_each // genes_each
    with open(folder / "large.fa", "wb") as fasta, open(folder / "large.gff3", "w") as gff:
        for chromosome in range(n_chromosomes):
            # Without T there is no stop codon on the forward strand.
            lines = np.frombuffer(b"ACGC", np.uint8)[random.integers(4, size=(bases_each // 60, 61), dtype=np.uint8)]
            lines[:, -1] = ord("\n")
            fasta.write(b">chr%d\n" % chromosome + lines.tobytes())
            for start in range(1, bases_each, spacing):
                exons = range(start, start + spacing, spacing // 16)[:8]
                gff.writelines(
                    f"chr{chromosome}\tx\tCDS\t{at}\t{at + 179}\t.\t+\t0\tParent=t{chromosome}.{start}\n"
                    for at in exons
                )


if __name__ == "__main__":
    target = Path(sys.argv[1])
    write_bacteria(target, sys.argv[2] if len(sys.argv) > 2 else None)
    write_listed(target / "listed")
    write_large(target / "large", 20, 150_000_000, 1000, seed=0)
