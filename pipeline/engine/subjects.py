"""A genome before it is read, and what the engine asks of whoever reads it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import pyarrow as pa

from regnum.pipeline.engine.stages import Recipe
from regnum.storage.formats.archive import size_and_stamp
from regnum.storage.results.log import Source
from regnum.storage.results.schema import Table

Recall = Callable[[Table], pa.Table | None]  # the genome's stored rows of a table, if they can be had


class LeftOutError(Exception):
    """A reader's way to say that a genome is sound but not wanted. The message is the reason."""


def source_at(path: str) -> Source:
    """A file as it is now, not yet read. If it cannot be reached, reading it will say why."""
    try:
        size, stamp = size_and_stamp(path)
    except OSError:
        size, stamp = 0, ""
    return Source(path=path, bytes=size, stamp=stamp, checksum=None)


@dataclass(frozen=True)
class Subject:
    """One genome before it is read."""

    id: str
    sources: Mapping[str, Source]  # by role; a role in several files goes on as role.2, role.3
    metadata: Mapping[str, str] = field(default_factory=dict)
    extras: Mapping[str, Any] = field(default_factory=dict)
    is_listed: bool = False  # `metadata` is a whole row of a sheet
    is_new: bool = True  # the store has no results for it

    def with_sources(self, sources: Mapping[str, Source]) -> Subject:
        return replace(self, sources=sources)

    def value(self, declared: str) -> Any:
        """Of an input that a stage declares."""
        kind, _, name = declared.partition(":")
        if kind == "source":
            return [
                s["checksum"] for role, s in self.sources.items() if role.partition(".")[0] == name and s["checksum"]
            ]
        return (self.metadata if kind == "sheet" else self.extras).get(name)


@dataclass(frozen=True)
class SharedRead:
    """What the readers of one genome share."""

    recall: Recall
    parsed: dict[object, Any] = field(default_factory=dict)  # what one has made of the files, for the next


@dataclass(frozen=True)
class Reader[G](Recipe, ABC):
    """Turns a subject into the value that per-genome stages take. Its recipe is part of their keys."""

    inputs: ClassVar[tuple[str, ...]]  # "source:<role>" or "sheet:<column>"
    recalls: ClassVar[tuple[Table, ...]] = ()  # where an earlier run may have stored slow work of reading
    side_roles: ClassVar[tuple[str, ...]] = ()  # files about a genome, which can be replaced without its others

    @abstractmethod
    def read(self, subject: Subject, reading: SharedRead) -> tuple[G, Mapping[str, str]]:
        """The genome, and by role the checksum of each file that was read. A bad file raises `InputError`."""

    @abstractmethod
    def checksum(self, path: str) -> str: ...

    @abstractmethod
    def gigabytes(self, subject: Subject) -> float:
        """About how much there is to read, decompressed."""

    @property
    def step(self) -> str:
        """What its failures are filed under. One that reads further files has its own, which no other clears."""
        return self.name

    def inputs_of(self, subject: Subject) -> Sequence[str]:
        """What the reading of this genome depends on."""
        return self.inputs

    def takes(self, roles: Collection[str]) -> bool:
        """Whether a genome with such files is of use."""
        return True

    def seconds(self, subject: Subject) -> float:
        """About how long any slow work of reading takes."""
        return 0.0
