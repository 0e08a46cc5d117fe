"""The codon analysis: its options and its stages."""

from collections.abc import Mapping
from typing import Any

from regnum.pipeline.analyses.codon.across_genomes import DistanceSummary, StackGenomes
from regnum.pipeline.analyses.codon.distance import CodonDistance
from regnum.pipeline.analyses.codon.genes import CodonCounts, GeneMetrics
from regnum.pipeline.engine.job import Analysis, Stages
from regnum.pipeline.genomes.filters import FILTER_DEFAULTS
from regnum.pipeline.genomes.genome import Genome
from regnum.pipeline.genomes.stages import READING_DEFAULTS, reading

_DEFAULTS = READING_DEFAULTS | {"keep_first_codon": False, "seed": 0, "gene_bootstrap": 0}


def _stages(options: Mapping[str, Any]) -> Stages[Genome]:
    reader, first = reading(options)
    own = (
        CodonCounts(),
        GeneMetrics(options["keep_first_codon"]),
        CodonDistance(options["seed"], options["gene_bootstrap"]),
    )
    return Stages(reader, per_genome=first + own, across_genomes=(StackGenomes(), DistanceSummary()))


ANALYSIS = Analysis("codon", _DEFAULTS, _stages, filters=FILTER_DEFAULTS)
