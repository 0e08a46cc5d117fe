"""A genome's tRNA genes: from a supplied table, else from its annotation, else found in its DNA by ARAGORN."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Floats
from regnum.kernels.codon.genetic_code import CODON_INDEX, CODONS, DEFAULT_CODE, GeneticCode
from regnum.pipeline.genomes.calling import MAX_BASES
from regnum.pipeline.genomes.genome import Genome
from regnum.storage.formats.annotation import TrnaGene
from regnum.storage.formats.dna import Dna
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table

TRNA = Table(
    "codon_trna",
    "An anticodon that a genome has tRNA genes for. codon_references says where they were taken from.",
    (GENOME_ID, Column("anticodon", Kind.LABEL, "As DNA, 5' to 3'"), Column("copies", Kind.FLOAT, "Genes")),
)

_COMPLEMENT = str.maketrans("ACGT", "TGCA")
ANTICODONS = tuple(codon[::-1].translate(_COMPLEMENT) for codon in CODONS)  # of each codon
FEWEST_ANTICODONS = 20  # fewer cannot read the code, so the set is part of a genome's
_SPECIAL = re.compile(r"(trna-)?(sec|sel|sup|pyl|stop|ter)", re.IGNORECASE)
_SHORTEST_GENE = 60

Counted = dict[str, dict[str, float]]  # "copies" and "special", each by anticodon


@dataclass(frozen=True)
class TrnaSet:
    origin: str
    copies: Floats  # by the codon that each anticodon matches
    is_prokaryotic: bool

    def rows(self) -> Rows:
        present = np.flatnonzero(self.copies)
        return TRNA.rows(anticodon=[ANTICODONS[codon] for codon in present.tolist()], copies=self.copies[present])


def choose_trna(genome: Genome, *, may_search: bool) -> TrnaSet | None:
    def of(origin: str, counted: Counted) -> TrnaSet:
        copies = trna_copies(counted["copies"], counted["special"], genome.code)
        return TrnaSet(origin, copies, is_prokaryote(genome.metadata.get("domain", ""), copies))

    if supplied := genome.extras.get("trna"):
        return of("supplied", supplied)
    organelles = set(genome.cds.contigs[genome.selection.is_organelle].to_list())
    annotated = [gene for gene in genome.trna_genes or () if gene.contig not in organelles]
    if annotated and sum(gene.anticodon in CODON_INDEX for gene in annotated) >= 0.9 * len(annotated):
        found = of("annotation", count_genes(annotated))
    elif may_search and (dna := genome.annotation.dna) and dna.n_bases <= MAX_BASES:
        found = of("aragorn", count_genes(_search(dna)))
        if not found.is_prokaryotic:
            return None  # pyaragorn looks for no introns, and whole families of a eukaryote's tRNA genes have one
    else:
        return None
    return found if np.count_nonzero(found.copies) >= FEWEST_ANTICODONS else None


def _search(dna: Dna) -> Iterator[TrnaGene]:
    import pyaragorn

    finder, contigs = pyaragorn.RNAFinder(DEFAULT_CODE, tmrna=False, linear=True), dna.sequences()
    for row in np.flatnonzero(contigs.lengths >= _SHORTEST_GENE).tolist():
        for gene in finder.find_rna(contigs.data[contigs.starts[row] : contigs.ends[row]].tobytes()):
            yield TrnaGene(dna.names.text(row), gene.amino_acid, gene.anticodon.upper())


def count_genes(genes: Iterable[TrnaGene]) -> Counted:
    return count_copies((gene.amino_acid, gene.anticodon, 1.0) for gene in genes)


def count_copies(entries: Iterable[tuple[str, str, float]]) -> Counted:
    """From amino acid, anticodon and copies. An anticodon that a finder could not determine counts for nothing."""
    table: Counted = {"copies": defaultdict(float), "special": defaultdict(float)}
    for amino_acid, anticodon, copies in entries:
        if anticodon in CODON_INDEX:
            table["special" if _SPECIAL.match(amino_acid) else "copies"][anticodon] += copies
    return {kind: dict(copies) for kind, copies in table.items()}


def trna_copies(ordinary: Mapping[str, float], special: Mapping[str, float], code: GeneticCode) -> Floats:
    """By the codon that each anticodon matches.

    `special` are those that a tRNA finder called selenocysteine or suppressor tRNAs. They count only where the
    code makes their codon a sense codon, as TGA is in Mycoplasma.
    """
    plain, labelled = (np.array([table.get(each, 0.0) for each in ANTICODONS]) for table in (ordinary, special))
    copies: Floats = plain + labelled * code.is_sense
    return copies


def is_prokaryote(domain: str, copies: Floats) -> bool:
    """With no domain stated the tRNAs tell: eukaryotes have 7 or 8 anticodons that begin with A, others 0 to 4."""
    if stated := re.search("bacteria|archaea|eukary", domain.lower()):
        return stated[0] != "eukary"
    return int(np.count_nonzero(copies[::4])) < 5
