"""D against F_opt: a genome's proteome with its codons redrawn under three models, beside the real one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from regnum.kernels.arrays import ratio
from regnum.kernels.codon.adaptation import fop_and_cbi
from regnum.kernels.codon.distance import paper_distances
from regnum.kernels.codon.fits import fit_cells, fit_pooled
from regnum.kernels.codon.occ import AMINO_ACIDS, PAIR_CODONS, tabulate, usable_pairs
from regnum.kernels.codon.selection_models import MODELS, simulate_models
from regnum.kernels.codon.tally import Tally
from regnum.pipeline.analyses.codon.distance import AA
from regnum.pipeline.analyses.codon.summaries import gene_abundance
from regnum.pipeline.engine.stages import GenomeStage, random_stream
from regnum.pipeline.genomes.genome import Genome
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table

FEWEST_ABUNDANCES = 200  # so that the top 1% is more than a gene
_EDGES = np.linspace(0, 1, 41)

_MODEL = Column("model", Kind.LABEL, "even (synonyms alike), beanbag, expression (by protein abundance), or real")
MODEL_DISTANCE = Table(
    "codon_d_simulated",
    "A two-codon amino acid in a genome with abundances, real or with its codons redrawn under a model.",
    (
        GENOME_ID,
        _MODEL,
        AA,
        Column("fop", Kind.FLOAT, "The share of its optimal codon, over all genes"),
        Column("d_ml", Kind.FLOAT, "As in codon_d_amino_acid"),
        Column("d_paper", Kind.FLOAT, "As in codon_d_amino_acid"),
    ),
)
MODEL_FOP = Table(
    "codon_fop_simulated",
    "A bin of the histogram of F_opt over the genes of those genomes.",
    (
        GENOME_ID,
        _MODEL,
        Column("fop", Kind.FLOAT, f"The middle of the bin, which is {_EDGES[1]} wide"),
        Column("n_genes", Kind.COUNT, "Genes in it"),
    ),
)


@dataclass(frozen=True)
class SelectionModels(GenomeStage[Genome]):
    seed: int

    name: ClassVar = "codon_simulated"
    version: ClassVar = 1
    inputs: ClassVar = ("extra:abundance",)
    outputs: ClassVar = (MODEL_DISTANCE, MODEL_FOP)

    @property
    def seconds_per_gigabyte(self) -> float:
        return 0.0  # few genomes have abundances

    def run(self, genome: Genome) -> Iterator[Rows]:
        matched = gene_abundance(genome)
        if not matched or np.count_nonzero(matched[0] > 0) < FEWEST_ABUNDANCES:
            return
        code, random = genome.code, random_stream(self.seed, self.name, genome.id)
        counts, optimal = simulate_models(genome.codon_counts, code, matched[0], random)
        usable = np.flatnonzero(usable_pairs(code))
        for model in MODELS:
            occ, totals = tabulate(counts[model], code), counts[model][PAIR_CODONS].sum(axis=2)
            yield MODEL_DISTANCE.rows(
                model=model,
                aa=[AMINO_ACIDS[each] for each in usable],
                fop=ratio((totals * optimal[PAIR_CODONS]).sum(axis=1), totals.sum(axis=1))[usable],
                d_ml=fit_pooled(occ).d[usable],
                d_paper=paper_distances(fit_cells(occ))[usable],
            )
            fop, _ = fop_and_cbi(Tally(counts[model], code), optimal)
            yield MODEL_FOP.rows(model=model, fop=_EDGES[1:] - _EDGES[1] / 2, n_genes=np.histogram(fop, _EDGES)[0])
