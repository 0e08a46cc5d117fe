"""The shapes of stage. A stage is a frozen dataclass of parameters with one pure `run`.

It never sees paths, futures or retries. Its fields, its version and its inputs make the key of each result,
and a result with that key is never computed twice.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar

import numpy as np
import xxhash

from regnum.pipeline.engine.costs import Cost
from regnum.storage.results.arrays import Layout, Tile
from regnum.storage.results.log import in_unit
from regnum.storage.results.schema import Array, Rows, Table
from regnum.storage.results.snapshot import Snapshot

NOT_IN_KEY = {"in_key": False}  # the metadata of a field that changes no result


def digest(*values: Any) -> str:
    """A hash of JSON values and dataclasses that is the same in every process and on every machine."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True, default=asdict).encode())


def random_stream(seed: int, *names: str) -> np.random.Generator:
    """Random numbers that depend on the seed and on what they are for, never on the worker or the order."""
    return np.random.default_rng(int(digest(seed, *names), 16))


@dataclass(frozen=True)
class Recipe:
    name: ClassVar[str]
    version: ClassVar[int]  # raise it when the same input would give other results

    @property
    def recipe(self) -> str:
        in_key = {each.name: getattr(self, each.name) for each in fields(self) if each.metadata.get("in_key", True)}
        return digest(self.name, self.version, in_key)


@dataclass(frozen=True)
class GenomeStage[G](Recipe, ABC):
    """Runs on one genome at a time. All such stages of a job share one reading of the genome."""

    inputs: ClassVar[tuple[str, ...]] = ()  # besides the reader's: "sheet:<column>" or "extra:<table>"
    outputs: ClassVar[tuple[Table, ...]]
    uses_reader_options: ClassVar[bool] = True

    @property
    def seconds_per_gigabyte(self) -> float:
        """Of decompressed input: a rough figure, for sizing batches."""
        return 0.25

    @abstractmethod
    def run(self, genome: G) -> Iterable[Rows]:
        """Any number of `Rows` per output table."""


@dataclass(frozen=True)
class Part:
    """A tile of a matrix, a clade, or a block of replicates."""

    label: str = ""
    genomes: tuple[str, ...] | None = None  # the genomes that it depends on; None for all
    index: tuple[int, ...] = ()
    seconds: float = 0.0  # a rough figure, for deciding whether a cluster is worth starting
    data: bytes = b""  # what it is to do, where an index would be too long; the label must follow from it


@dataclass(frozen=True)
class Text:
    """A file for other programs, such as a tree, under a name that stays the same. No stage reads it."""

    path: str  # within the results
    content: bytes


@dataclass(frozen=True)
class PartStage(Recipe, ABC):
    """Runs once per part, on what earlier stages have stored.

    Parts that write only tables are committed as they finish, and each is kept until its own genomes change.
    Parts that fill arrays are committed together.
    """

    inputs: ClassVar[tuple[Table | Array, ...]]  # it has no parts until all of these exist
    outputs: ClassVar[tuple[Table | Array, ...]]

    # A stage can run once for each named unit, such as an alignment. It then sees no other unit's rows, and its
    # arrays have the unit's name after their own.
    unit: str = field(default="", kw_only=True)

    @property
    def full_name(self) -> str:
        return in_unit(self.name, self.unit)

    @property
    def optional_inputs(self) -> Sequence[Table]:
        """Tables that it reads if they exist."""
        return ()

    @property
    def lookups(self) -> Sequence[Table]:
        """Tables of a `MemoStage` that it reads. Their growth changes no answer, so they are no part of its keys."""
        return ()

    @property
    def files(self) -> Sequence[str]:
        """Any of the user's that it reads, which every worker must see."""
        return ()

    @property
    def worker_bytes(self) -> float:
        """What each worker keeps in memory for it, if that is much."""
        return 0.0

    def cost(self, inputs: Snapshot) -> Cost | None:
        """For the first of some steps that grow with the square of the genomes: that of them all."""
        return None

    @abstractmethod
    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        """Called in the driver, so it should look at ids and small tables only."""

    def layouts(self, inputs: Snapshot) -> Mapping[Array, Layout]:
        """The shape and labels of each array among the outputs."""
        return {}

    @abstractmethod
    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterable[Rows | Tile | Text]:
        """`random` is seeded from the part's key."""


@dataclass(frozen=True)
class AggregateStage(PartStage):
    """Runs once, on a worker, over per-genome summaries. It should never need every gene."""

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        return [Part()]


@dataclass(frozen=True)
class MemoStage(PartStage):
    """Adds to a table of answers that depend on its recipe alone, and so outlive the genomes that asked for them.

    `parts` sees the answers so far among its inputs, and returns only the work that is left.
    """


@dataclass(frozen=True)
class StoredGenomeStage(PartStage):
    """Runs on one genome at a time, from stored rows, where a stage across genomes has to come first.

    Each of its parts is a genome, labelled with its id. Those that are out of date are run in batches.
    """

    @abstractmethod
    def run_batch(self, inputs: Snapshot, genomes: Sequence[str]) -> Iterable[tuple[str, Iterable[Rows]]]:
        """Each genome with its rows: one `Rows` for every output table."""

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterable[Rows]:
        for genome, outputs in self.run_batch(inputs, part.genomes or ()):
            yield from (rows.of_genome(genome) for rows in outputs)
