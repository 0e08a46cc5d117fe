"""Its stages, and the defaults of its options."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from regnum.pipeline.engine.job import Analysis, Stages
from regnum.pipeline.engine.stages import GenomeStage
from regnum.pipeline.genomes.filters import FILTER_DEFAULTS
from regnum.pipeline.genomes.genome import Genome
from regnum.pipeline.genomes.stages import READING_DEFAULTS, reading
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table

LONG = Table("lengths_long", "A genome.", (GENOME_ID, Column("n_long", Kind.COUNT, "Long genes")), key=("genome_id",))


@dataclass(frozen=True)
class CountLong(GenomeStage[Genome]):
    min_codons: int

    name: ClassVar = "lengths_long"
    version: ClassVar = 1
    outputs: ClassVar = (LONG,)

    def run(self, genome: Genome) -> Iterator[Rows]:
        yield LONG.rows(n_long=(genome.codon_counts.sum(axis=0) >= self.min_codons).sum())


def _stages(options: Mapping[str, Any]) -> Stages[Genome]:
    reader, first = reading(options, wants_dna=False)
    return Stages(reader, (*first, CountLong(options["min_codons"])))


ANALYSIS = Analysis("lengths", READING_DEFAULTS | {"min_codons": 1000}, _stages, FILTER_DEFAULTS)
