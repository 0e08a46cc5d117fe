"""What the engine is asked to do, in terms that hold no biology."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from regnum.pipeline.engine.costs import Cost
from regnum.pipeline.engine.stages import GenomeStage, PartStage, digest
from regnum.pipeline.engine.subjects import Reader, Subject
from regnum.storage.results.log import State
from regnum.storage.results.schema import Rows
from regnum.storage.results.snapshot import Snapshot


@dataclass(frozen=True)
class Regrouping:
    """Named units that follow from results of this very run, such as clades from a tree."""

    settings: Mapping[str, Any]
    dropped: Collection[str] = ()  # the units that these take the place of
    remarks: Sequence[str] = ()  # what is in none, and why


Step = PartStage | Sequence[PartStage] | Regrouping  # stages in a sequence can run side by side
StagesOf = Callable[[Snapshot], Iterable[Step]]  # each step is run before the next is asked for


def _no_stages(_: Snapshot) -> Iterable[PartStage]:
    return ()


@dataclass(frozen=True)
class Stages[G]:
    reader: Reader[G]
    per_genome: Sequence[GenomeStage[G]]
    across_genomes: Sequence[PartStage] = ()  # in the order in which they must run
    by_unit: StagesOf = _no_stages  # after those, the stages of each named unit
    cost: Callable[[int], Cost] | None = None  # of its steps over all pairs, if it has so many genomes

    @cached_property
    def recipes(self) -> dict[str, str]:
        """By stage. Results made under two recipes are never mixed."""
        reader = self.reader.recipe
        return {stage.name: digest(stage.uses_reader_options and reader, stage.recipe) for stage in self.per_genome}

    def genomes_in(self, state: State) -> set[str]:
        """Those that have been through these stages. The first ones may be shared with other analyses."""
        return set(state.keys_of(self.per_genome[-1].name))

    def keys(self, subject: Subject) -> dict[str, str]:
        """By stage. The subject's sources must have their checksums."""
        read = digest(subject.id, list(map(subject.value, self.reader.inputs_of(subject))))
        return {
            stage.name: digest(self.recipes[stage.name], read, list(map(subject.value, stage.inputs)))
            for stage in self.per_genome
        }


@dataclass(frozen=True)
class Analysis:
    """A function from options to stages."""

    name: str
    defaults: Mapping[str, Any]  # of the options that are stored and inherited
    stages: Callable[[Mapping[str, Any]], Stages[Any]]
    free_options: Collection[str] = ()  # those that no per-genome result depends on, and so may change freely


@dataclass(frozen=True)
class Job:
    action: str
    analyses: Sequence[Analysis]
    subjects: Sequence[Subject]
    options: Mapping[str, Any]  # only those that the user gave; the rest are inherited, else the defaults
    extras: Mapping[str, Any] = field(default_factory=dict)  # "table/genome", or "table/" for every genome
    left_out: Mapping[str, str] = field(default_factory=dict)  # why, by genome
    supplied: Sequence[Rows] = ()  # whole tables for the stages across genomes; each replaces the stored one
    across_genomes: StagesOf = _no_stages
    others: Sequence[Analysis] = ()  # stored analyses, whose results must follow a change of a genome's files
    unfit: Mapping[str, Collection[str]] = field(default_factory=dict)  # by analysis, the subjects it is not for
    remarks: Sequence[str] = ()  # what an analysis leaves out, and why
    replace: bool = False
    recompute: bool = False

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: value for each in self.analyses for name, value in each.defaults.items()}

    def is_free(self, option: str) -> bool:
        return all(option in each.free_options for each in self.analyses if option in each.defaults)


@dataclass(frozen=True)
class Amendment:
    """Work on a results folder that reads no genome."""

    action: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    supplied: Sequence[Rows] = ()
    unit: str = ""  # that the supplied tables belong to
    removed: Sequence[str] = ()  # genomes and named units
