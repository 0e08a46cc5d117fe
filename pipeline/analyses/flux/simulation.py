"""Write a clade of simulated genomes, whose tree, states and rates are known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from regnum.kernels.arrays import Mask2
from regnum.kernels.flux.genomes import SimulatedGenome, simulate_genomes
from regnum.kernels.flux.genomes_evolution import Genes, random_genes, random_tree
from regnum.kernels.flux.simulation import Flux, simulate_table
from regnum.kernels.flux.states import PRESENT, StateTable, Unobservable
from regnum.kernels.phylo.tree import Tree
from regnum.storage.paths import PathLike

_LINE = 60  # bases


@dataclass(frozen=True, eq=False)
class SimulatedClade:
    """The truth. Files and the rows of the masks are in the order of the table's genomes; columns are its families.

    Attributes
    ----------
    is_cut
        Present, but parted by a contig's end or a run of N.
    is_unannotated
        Present and uncut, but with no annotated copy.
    """

    tree: Tree
    table: StateTable
    files: tuple[Path, ...]
    is_cut: Mask2
    is_unannotated: Mask2


def simulate_clade(
    folder: PathLike,
    n_genomes: int,
    n_families: int = 300,
    *,
    mu: float = 2.0,
    beta: float = 0.5,
    gamma: float = 2.0,
    frequencies: Sequence[float] = (0.3, 0.05, 0.65),
    shape: float | None = None,
    divergence: float = 0.05,
    contigs: int = 1,
    seed: int = 0,
    prefix: str = "genome",
    genes: Sequence[str] | None = None,
) -> SimulatedClade:
    """Write a GFF3 file with its DNA for each genome. A gene's id is its genome and family: see `true_family`.

    Parameters
    ----------
    n_families
        Each is whole in at least one genome.
    mu, beta, gamma, frequencies, shape
        The model of gene flux. The frequencies are those of absent, fragment and present.
    divergence
        The mean distance between two genomes, in nucleotide substitutions per site of the core genes.
    contigs
        One is a circular chromosome. More are a draft, which has half as many runs of N too.
    genes
        Coding sequences of over 100 residues, the first of which become the families' ancestors. Without them the
        ancestors are random.
    """
    if n_families < 1 or (genes is not None and len(genes) < n_families):
        raise ValueError("a clade needs at least one family, and where genes are given, one for each family")
    random = np.random.default_rng(seed)
    genomes = _numbered(prefix, n_genomes)
    tree = random_tree(genomes, divergence, random)
    drawn = simulate_table(tree, Flux(mu, tuple(frequencies), beta, gamma, shape), n_families, Unobservable(), random)
    table = StateTable(genomes, _numbered("family", n_families), drawn.states[np.argsort(drawn.genomes)])
    ancestors = random_genes(n_families, random) if genes is None else Genes.of(genes[:n_families])

    Path(folder).mkdir(parents=True, exist_ok=True)
    files = tuple(Path(folder, f"{genome}.gff") for genome in table.genomes)
    products = [f"simulated protein {number}" for number in range(1, n_families + 1)]
    is_cut, is_annotated = np.zeros((2, n_genomes, n_families), np.bool_)
    for genome in simulate_genomes(tree, table, ancestors, contigs, random):
        is_cut[genome.row, genome.families[genome.is_cut]] = True
        is_annotated[genome.row, genome.families[genome.is_annotated]] = True
        with files[genome.row].open("wb") as file:
            file.writelines(gff_lines(genome, table.genomes[genome.row], table.families, products))
    return SimulatedClade(tree, table, files, is_cut, (table.states == PRESENT) & ~is_annotated & ~is_cut)


def true_family(gene_id: str) -> str:
    """Of a simulated gene: `genome3_family042` and its paralog `genome3_family042b` are of `family042`."""
    return gene_id.rpartition("_")[2].removesuffix("b")


def gene_ids(genome: SimulatedGenome, name: str, families: Sequence[str]) -> list[str]:
    """Of all its genes, annotated or not."""
    genes = zip(genome.families.tolist(), genome.is_paralog.tolist(), strict=True)
    return [f"{name}_{families[family]}{'b' * is_paralog}" for family, is_paralog in genes]


def _numbered(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1))


def gff_lines(genome: SimulatedGenome, name: str, families: Sequence[str], products: Sequence[str]) -> Iterator[bytes]:
    """GFF3 with its DNA. A lone contig is circular. `families` and `products` have a name for each family."""
    offsets = genome.contig_offsets
    contigs = _numbered(f"{name}_contig", len(offsets) - 1)
    lengths = dict(zip(contigs, np.diff(offsets).tolist(), strict=True))
    rows = ["##gff-version 3", *(f"##sequence-region {contig} 1 {length}" for contig, length in lengths.items())]
    if len(contigs) == 1:
        rows += [f"{contigs[0]}\tregnum\tregion\t1\t{offsets[1]}\t.\t+\t.\tID={contigs[0]};Is_circular=true"]
    on = np.searchsorted(offsets, genome.starts, "right") - 1
    places = (on, genome.starts - offsets[on] + 1, genome.ends - offsets[on], genome.is_reverse)
    columns = (
        column[genome.is_annotated].tolist()
        for column in (*places, genome.families, np.array(gene_ids(genome, name, families)), genome.is_fragment)
    )
    for contig, start, end, is_reverse, family, gene, is_fragment in zip(*columns, strict=True):
        rows.append(
            f"{contigs[contig]}\tregnum\tCDS\t{start}\t{end}\t.\t{'+-'[is_reverse]}\t0\t"
            f"ID={gene};locus_tag={gene};product={products[family]}{';pseudo=true' * is_fragment}"
        )
    yield "\n".join([*rows, "##FASTA\n"]).encode()
    for contig, (start, end) in zip(contigs, pairwise(offsets), strict=True):
        dna = genome.dna[start:end].tobytes()
        yield b"\n".join([f">{contig}".encode(), *(dna[at : at + _LINE] for at in range(0, len(dna), _LINE)), b""])
