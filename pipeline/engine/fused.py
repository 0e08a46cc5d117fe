"""The per-genome stages of one or more analyses, which share a single reading of each genome."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from regnum.pipeline.engine.job import Stages
from regnum.pipeline.engine.stages import GenomeStage
from regnum.pipeline.engine.subjects import Reader, Subject
from regnum.storage.results.log import State
from regnum.storage.results.schema import Table

_SECONDS_PER_GENOME = 0.004


@dataclass(frozen=True)
class Fused:
    """A stage that several analyses list is run once."""

    analyses: Mapping[str, Stages[Any]]  # by name

    def among(self, names: Collection[str]) -> Fused:
        return self if len(names) == len(self.analyses) else Fused({name: self.analyses[name] for name in names})

    @cached_property
    def readers(self) -> list[Reader[Any]]:
        return [each.reader for each in self.analyses.values()]

    @cached_property
    def per_genome(self) -> list[GenomeStage[Any]]:
        return list({stage.name: stage for each in self.analyses.values() for stage in each.per_genome}.values())

    @property
    def recipes(self) -> dict[str, str]:
        return {stage: recipe for each in self.analyses.values() for stage, recipe in each.recipes.items()}

    @property
    def recalls(self) -> set[Table]:
        return {table for reader in self.readers for table in reader.recalls}

    def keys(self, subject: Subject) -> dict[str, str]:
        """By stage. The subject's sources must have their checksums."""
        return {stage: key for each in self.analyses.values() for stage, key in each.keys(subject).items()}

    def own_failures(self, state: State) -> set[str]:
        """The genomes that failed in these stages. Success here does not mend a failure in another analysis."""
        steps = {*self.recipes, *(step for reader in self.readers for step in (reader.name, reader.step))}
        return {genome for genome, failure in state.failures.items() if failure["stage"] in steps}

    def seconds(self, subject: Subject) -> float:
        """A rough figure for one genome."""
        rate = sum(stage.seconds_per_gigabyte for stage in self.per_genome)
        return _SECONDS_PER_GENOME + max(
            each.seconds(subject) + rate * each.gigabytes(subject) for each in self.readers
        )
