"""The codon analysis: its options and its stages."""

from collections.abc import Mapping
from typing import Any

from regnum.pipeline.analyses.codon.across_genomes import DistanceSummary, StackGenomes
from regnum.pipeline.analyses.codon.distance import CodonDistance
from regnum.pipeline.analyses.codon.genes import CodonCounts, GeneMetrics
from regnum.pipeline.engine.job import Analysis, Stages
from regnum.pipeline.genomes.genome import READING_DEFAULTS, Genome, GenomeReader
from regnum.pipeline.genomes.quality import GenomeQuality


def _stages(options: Mapping[str, Any]) -> Stages[Genome]:
    return Stages(
        reader=GenomeReader(**{name: options[name] for name in READING_DEFAULTS}),
        per_genome=(
            GenomeQuality(),
            CodonCounts(),
            GeneMetrics(options["keep_first_codon"]),
            CodonDistance(options["seed"], options["gene_bootstrap"]),
        ),
        across_genomes=(StackGenomes(), DistanceSummary()),
    )


ANALYSIS = Analysis("codon", READING_DEFAULTS | {"keep_first_codon": False, "seed": 0, "gene_bootstrap": 0}, _stages)
