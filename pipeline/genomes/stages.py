"""What every analysis of genomes begins with: the options, the reader, and the stages that record the reading."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from regnum.pipeline.engine.stages import GenomeStage
from regnum.pipeline.genomes.calling import CALLED_GENES
from regnum.pipeline.genomes.filters import FILTER_DEFAULTS
from regnum.pipeline.genomes.genome import Genome
from regnum.pipeline.genomes.quality import GenomeQuality
from regnum.pipeline.genomes.reading import GenomeReader
from regnum.pipeline.genomes.selection import Rules
from regnum.storage.results.schema import Rows

READING_DEFAULTS = asdict(Rules()) | FILTER_DEFAULTS


@dataclass(frozen=True)
class KeepCalledGenes(GenomeStage[Genome]):
    genetic_code: int | str

    name: ClassVar = "called_genes"
    version: ClassVar = 1
    outputs: ClassVar = (CALLED_GENES,)
    uses_reader_options: ClassVar = False

    def run(self, genome: Genome) -> Iterator[Rows]:
        if genome.called_genes:
            yield genome.called_genes


def reading(
    options: Mapping[str, Any], *, wants_dna: bool, takes_proteins: bool = False, takes_domains: bool = False
) -> tuple[GenomeReader, tuple[GenomeStage[Genome], ...]]:
    rules = Rules(**{name: options[name] for name in asdict(Rules())})
    reader = GenomeReader(rules, options["min_genes"], wants_dna, takes_proteins, takes_domains)
    return reader, (GenomeQuality(), KeepCalledGenes(rules.genetic_code))
