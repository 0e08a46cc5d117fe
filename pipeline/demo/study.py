"""Write the study as the files that a user would have, and keep what is true of them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from regnum.kernels.arrays import Bytes
from regnum.kernels.flux.genomes import SimulatedGenome
from regnum.pipeline.analyses.flux.simulation import gene_ids, gff_lines
from regnum.pipeline.demo.design import FULL, Design, Phylogeny
from regnum.pipeline.demo.domains import DomainFamilies, library_text
from regnum.pipeline.demo.genes import GenePool
from regnum.pipeline.demo.ribosomes import simulate_operons
from regnum.storage.errors import RefusedError
from regnum.storage.formats.newick import format_newick
from regnum.storage.paths import PathLike

_MARKER = "SIMULATED.txt"
_HOURS_WITHOUT_BIAS, _HALVINGS_PER_D, _SCATTER = 8.0, 4.0, 0.15  # of the doubling time


@dataclass(frozen=True, eq=False)
class Study:
    """The paths of the files, and the truth.

    Attributes
    ----------
    samples
        The sheet, with each genome's path, lineage and doubling time.
    annotated
        By genome and gene, the family of each whole gene that is annotated.
    """

    samples: Path
    genomes: Path
    pfam: Path
    clans: Path
    tree: Path
    phylogeny: Phylogeny
    domains: DomainFamilies
    pool: GenePool
    annotated: dict[str, dict[str, int]]


def simulate_study(folder: PathLike, design: Design = FULL, *, seed: int = 0) -> Study:
    """Write annotated genomes, their sheet and tree, and HMMs for their domains. The seed decides every byte.

    `folder` must be new, empty, or hold this very simulation. The design `SMALL` is about the least that gives
    every analysis something to do.
    """
    root, random = Path(folder), np.random.default_rng(seed)
    claim_folder(root, design, seed)
    phylogeny, domains = Phylogeny.drawn(design, random), DomainFamilies.drawn(design.n_domain_families, random)
    pool = GenePool.drawn(design.n_families, phylogeny, domains, random)
    operons = simulate_operons(phylogeny.tree, random)

    paths = (root / name for name in ("samples.tsv", "genomes", "domains.hmm", "clans.tsv", "true_tree.nwk"))
    samples, genomes, pfam, clans, tree = paths
    genomes.mkdir(exist_ok=True)
    annotated = {}
    for name, genome in pool.genomes(phylogeny, random):
        annotated[name] = _whole_genes(genome, name, pool)
        lines = gff_lines(_ending_in(operons[name], genome), name, pool.table.families, pool.products)
        _write(genomes / f"{name}.gff", b"".join(lines))
    _write(samples, "".join(_sheet_rows(design, random)).encode())
    _write(pfam, library_text(domains.models(random)))
    _write(clans, "".join(domains.clan_rows()).encode())
    _write(tree, format_newick(phylogeny.tree).encode())
    return Study(samples, genomes, pfam, clans, tree, phylogeny, domains, pool, annotated)


def claim_folder(folder: Path, design: Design, seed: int) -> None:
    """Mark it as holding this simulation, unless it holds anything else."""
    description = f"regnum simulated these genomes. They come from no organism.\n\nSeed {seed}\n{design}\n"
    marker = folder / _MARKER
    if marker.is_file():
        if marker.read_bytes() != description.encode():
            raise RefusedError(f"{folder} holds another simulation. Delete it, or give a new or empty folder.")
    elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RefusedError(f"{folder} is not empty, and the demo did not make it. Give a new or empty folder.")
    else:
        folder.mkdir(parents=True, exist_ok=True)
        marker.write_bytes(description.encode())


def _write(path: Path, content: bytes) -> None:
    """A file that is already right keeps its date, so that a second run need not read it."""
    if not path.exists() or path.read_bytes() != content:
        path.write_bytes(content)


def _whole_genes(genome: SimulatedGenome, name: str, pool: GenePool) -> dict[str, int]:
    families = zip(gene_ids(genome, name, pool.table.families), genome.families.tolist(), strict=True)
    return dict(compress(families, genome.is_annotated & ~genome.is_fragment))


def _ending_in(operon: Bytes, genome: SimulatedGenome) -> SimulatedGenome:
    """The operon is not annotated, so it has to be found."""
    dna = np.concatenate([genome.dna, operon])
    return replace(genome, dna=dna, contig_offsets=np.append(genome.contig_offsets[:-1], len(dna)))


def _sheet_rows(design: Design, random: np.random.Generator) -> Iterator[str]:
    yield "genome_id\tpath\tdomain\tgenus\tdoubling_hours\n"
    for genus in design.genera:
        for strain in design.strains_of(genus):
            hours = _HOURS_WITHOUT_BIAS * math.exp2(-_HALVINGS_PER_D * genus.d) * random.lognormal(0, _SCATTER)
            yield f"{strain}\tgenomes/{strain}.gff\tBacteria\t{genus.name}\t{hours:.2f}\n"
