"""What an analysis offers to `compare`: its main numbers for each genome, and its trees of the genomes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from regnum.kernels.phylo.tree import Tree
from regnum.storage.results.schema import Table
from regnum.storage.results.snapshot import Snapshot

NEGLIGIBLE_LENGTH = 2e-6


@dataclass(frozen=True)
class Headline:
    """A column of `profiles`, from a table with a `key`."""

    name: str
    words: str  # what a sentence calls it
    table: Table
    column: str = ""  # of that table, if it has another name there
    label: str = ""  # which of a genome's rows, if it has several
    # A clade is taken to vary by at least this much, however alike its genomes. None: no value is called unusual.
    least_spread: float | None = 0.0


@dataclass(frozen=True)
class MadeTree:
    """Its tips are genome ids."""

    name: str  # as in "the core-gene tree"
    tree: Tree
    root: str  # how that was chosen
    clade: str = ""  # empty if it is made of all genomes that can be placed
    # A branch no longer than this is no evidence for its split. The default covers what programs write for 0.
    shortest: float = NEGLIGIBLE_LENGTH
    # If it can stand for kinship in PGLS: genomes nearer than this are not told apart, and count as one.
    alike_within: float | None = None
    is_supplied: bool = False


@dataclass(frozen=True)
class TreeSource:
    tables: Sequence[Table]
    read: Callable[[Snapshot], Iterable[MadeTree]]  # runs on a worker, which sees those tables and no settings


@dataclass(frozen=True)
class Offer:
    headlines: Sequence[Headline]
    responses: Sequence[str] = ()  # what every run sets against the user's traits, as `compare` names them
    traits: Sequence[str] = ()  # those of its numbers that are worth setting the responses against
    clade: str = ""  # the headline that sorts genomes into clades, if the others only compare within one
    trees: TreeSource | None = None
