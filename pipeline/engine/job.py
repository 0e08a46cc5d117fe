"""What the engine is asked to do, in terms that hold no biology."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic

from regnum.pipeline.engine.stages import G, GenomeStage, PartStage, Recipe, digest
from regnum.storage.results.log import Source

if TYPE_CHECKING:
    from distributed import Client


def source_at(path: str) -> Source:
    """A file as it is now, not yet read. If it cannot be reached, reading it will say why."""
    try:
        status = os.stat(path)
    except OSError:
        return Source(path=path, bytes=0, stamp="", checksum="")
    # cp -p and rsync -t keep the modification time of other content; they cannot keep the change time.
    return Source(path=path, bytes=status.st_size, stamp=f"{status.st_mtime_ns}:{status.st_ctime_ns}", checksum="")


@dataclass(frozen=True)
class Subject:
    """One genome before it is read."""

    id: str
    sources: Mapping[str, Source]  # by role
    metadata: Mapping[str, str] = field(default_factory=dict)
    extras: Mapping[str, Any] = field(default_factory=dict)

    def key(self, recipe: str, inputs: Sequence[str]) -> str:
        """The key of a stage's result. The sources must have their checksums."""
        checksums = {role: source["checksum"] for role, source in self.sources.items()}
        known: dict[str, Mapping[str, Any]] = {"source": checksums, "sheet": self.metadata, "extra": self.extras}
        values = [known[kind].get(name) for kind, _, name in (each.partition(":") for each in inputs)]
        return digest(recipe, self.id, values)


@dataclass(frozen=True)
class Reader(Recipe, ABC, Generic[G]):
    """Turns a subject into the value that per-genome stages take. Its recipe is part of each of their keys."""

    inputs: ClassVar[tuple[str, ...]]  # "source:<role>" or "sheet:<column>"

    @abstractmethod
    def read(self, subject: Subject) -> tuple[G, Mapping[str, str]]:
        """The genome, and the checksum of each role's file. A bad file raises `InputError`."""

    @abstractmethod
    def checksum(self, path: str) -> str: ...

    @abstractmethod
    def gigabytes(self, subject: Subject) -> float:
        """About how much there is to read, decompressed."""


@dataclass(frozen=True)
class Stages(Generic[G]):
    reader: Reader[G]
    per_genome: Sequence[GenomeStage[G]]
    across_genomes: Sequence[PartStage] = ()  # in the order in which they must run

    def recipes(self) -> dict[str, str]:
        """By stage. Results made under two recipes are never mixed."""
        return {stage.name: digest(self.reader.recipe, stage.recipe) for stage in self.per_genome}


@dataclass(frozen=True)
class Analysis:
    """A function from options to stages."""

    name: str
    defaults: Mapping[str, Any]  # of the options that affect results
    stages: Callable[[Mapping[str, Any]], Stages[Any]]


@dataclass(frozen=True)
class Job:
    analysis: Analysis
    subjects: Sequence[Subject]
    options: Mapping[str, Any]  # only those that the user gave; the rest are inherited, else the defaults
    extras: Mapping[str, Any] = field(default_factory=dict)  # "table/genome", or "table/" for every genome
    replace: bool = False
    recompute: bool = False


@dataclass(frozen=True)
class Resources:
    """Where the work runs. With none of these set, its size decides."""

    workers: int | None = None
    scheduler: str | None = None
    client: "Client | None" = None
