"""Stages over all genomes: their tables stacked into arrays, the spread of D, and the best metric."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from regnum.kernels.codon.genetic_code import CODONS
from regnum.kernels.codon.metrics import BIAS_METRICS
from regnum.kernels.codon.occ import AMINO_ACIDS, KS, LENGTHS, OCC_SHAPE
from regnum.kernels.stats.permutation import benjamini_hochberg
from regnum.kernels.stats.quantiles import FIVE_NUMBERS, five_numbers
from regnum.pipeline.analyses.codon.distance import DISTANCE, OCC
from regnum.pipeline.analyses.codon.genes import USAGE
from regnum.pipeline.analyses.codon.summaries import ABUNDANCE
from regnum.pipeline.engine.notes import NOTES, note
from regnum.pipeline.engine.stages import AggregateStage, Part, PartStage
from regnum.pipeline.genomes.groups import FIVE_NUMBER_COLUMNS
from regnum.storage.results.arrays import Layout, Tile
from regnum.storage.results.schema import Array, Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot

OCC_ARRAY = Array("codon_occ", "Genes per genome, two-codon amino acid, length and count of the first codon", "int32")
USAGE_ARRAY = Array("codon_usage", "Count of each codon in each genome; 0 for its stop codons", "int64")

_FEWEST_FOR_WILCOXON = 6  # with fewer, p cannot fall below 0.05

SUMMARY = Table(
    "codon_summary",
    "The spread of one column of codon_distance over all genomes.",
    (
        Column("measure", Kind.LABEL, "The column"),
        Column("n_genomes", Kind.COUNT, "Genomes that have a value"),
        *FIVE_NUMBER_COLUMNS,
    ),
)
ABUNDANCE_TESTS = Table(
    "codon_abundance_tests",
    "Whether one metric tracks protein abundance better than another, over the genomes that have it.",
    (
        Column("metric", Kind.LABEL, "One metric"),
        Column("other", Kind.LABEL, "The other"),
        Column("n_genomes", Kind.COUNT, "Genomes"),
        Column("median_gain", Kind.FLOAT, "The median of the metric's oriented correlation less the other's"),
        Column("p", Kind.FLOAT, "Wilcoxon's signed-rank test, two-sided"),
        Column("q", Kind.FLOAT, "p adjusted for all pairs (Benjamini-Hochberg)"),
    ),
)


@dataclass(frozen=True)
class StackGenomes(PartStage):
    genomes_per_tile: int = 4096

    name: ClassVar = "codon_arrays"
    version: ClassVar = 1
    inputs: ClassVar = (OCC, USAGE)
    outputs: ClassVar = (OCC_ARRAY, USAGE_ARRAY)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        genomes, size = inputs.genomes(OCC.name), self.genomes_per_tile
        starts = range(0, len(genomes), size)
        return [Part(str(tile), tuple(genomes[at : at + size]), (tile,)) for tile, at in enumerate(starts)]

    def layouts(self, inputs: Snapshot) -> Mapping[Array, Layout]:
        rows, size = {"genome_id": inputs.genomes(OCC.name)}, self.genomes_per_tile
        cells: dict[str, Sequence[str | int]] = {"aa": AMINO_ACIDS, "length": LENGTHS.tolist(), "k": KS.tolist()}
        return {
            OCC_ARRAY: Layout(rows | cells, (size, *OCC_SHAPE), (min(size, 256), *OCC_SHAPE)),
            USAGE_ARRAY: Layout(rows | {"codon": CODONS}, (size, 64), (size, 64)),
        }

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Tile]:
        genomes = part.genomes or ()
        (occ,) = inputs.grid(OCC.name, ["n_genes"], "int32", genome_id=genomes, aa=AMINO_ACIDS, length=LENGTHS, k=KS)
        yield Tile(OCC_ARRAY, (*part.index, 0, 0, 0), occ)
        (usage,) = inputs.grid(USAGE.name, ["count"], "int64", genome_id=genomes, codon=CODONS)
        yield Tile(USAGE_ARRAY, (*part.index, 0), usage)


@dataclass(frozen=True)
class DistanceSummary(AggregateStage):
    name: ClassVar = "codon_summary"
    version: ClassVar = 1
    inputs: ClassVar = (DISTANCE,)
    outputs: ClassVar = (SUMMARY,)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        measures = ["d_ml", "d_paper", "d_beanbag", "d_excess", "dispersion"]
        values = inputs.grid(DISTANCE.name, measures, genome_id=inputs.genomes(DISTANCE.name))
        sizes, numbers = five_numbers(values.ravel(), np.arange(len(values)).repeat(values.shape[1]), len(values))
        yield SUMMARY.rows(measure=measures, n_genomes=sizes, **dict(zip(FIVE_NUMBERS, numbers, strict=True)))


@dataclass(frozen=True)
class RankMetrics(AggregateStage):
    name: ClassVar = "codon_abundance_tests"
    version: ClassVar = 1
    inputs: ClassVar = (ABUNDANCE,)
    outputs: ClassVar = (ABUNDANCE_TESTS, NOTES)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        if not inputs.has(ABUNDANCE.name):
            return
        genomes = inputs.genomes(ABUNDANCE.name)
        (oriented,) = inputs.grid(ABUNDANCE.name, ["oriented"], metric=list(BIAS_METRICS), genome_id=genomes)
        oriented = oriented[:, ~np.isnan(oriented).any(axis=0)]
        if (n_genomes := oriented.shape[1]) < _FEWEST_FOR_WILCOXON:
            reason = f"needs abundances for {_FEWEST_FOR_WILCOXON} genomes, and has {n_genomes}"
            yield note(ABUNDANCE_TESTS, f"Testing which metric tracks abundance best {reason}.")
            return
        from scipy.stats import wilcoxon

        names, (one, other) = np.array(list(BIAS_METRICS)), np.triu_indices(len(BIAS_METRICS), 1)
        gains = oriented[one] - oriented[other]
        p = [wilcoxon(each).pvalue if each.any() else 1.0 for each in gains]
        yield ABUNDANCE_TESTS.rows(
            metric=names[one],
            other=names[other],
            n_genomes=n_genomes,
            median_gain=np.median(gains, axis=1),
            p=p,
            q=benjamini_hochberg(np.array(p)),
        )
