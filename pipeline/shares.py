"""What one analysis asks of a run, which it may share with others."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from regnum.pipeline.engine.job import Analysis, StagesOf
from regnum.pipeline.engine.subjects import Subject
from regnum.pipeline.genomes.extras import ExtraTable
from regnum.storage.paths import PathLike
from regnum.storage.results.schema import Rows

Cells = Mapping[str, Mapping[str, str]]  # the sheet's, by genome
Roles = Mapping[str, Collection[str]]  # those of each genome's files


@dataclass(frozen=True)
class Share:
    analysis: Analysis
    options: Mapping[str, Any]  # as given; those that the analysis has no default for are passed over
    extras: Mapping[ExtraTable, PathLike | None] = field(default_factory=dict)
    # Its further settings, from the cells of all genomes and those genomes that it is given.
    settings: Callable[[Cells, Sequence[Subject]], Mapping[str, Any]] = lambda *_: {}
    supplied: Sequence[Rows] = ()
    takes_domains: bool = False
    takes_outgroup: bool = False  # for a tree that it makes, if the user gives none
    # In `run`, the genomes that it is not for, each with why and what to do. Its own command would fail or refuse them.
    unfit: Callable[[Cells, Roles], Mapping[str, str]] = lambda *_: {}
    # Steps to take before its own, once the analyses before it are done.
    first_steps: StagesOf = lambda _: ()


def without_genes(_: Cells, roles: Roles) -> dict[str, str]:
    why = "it needs genes or DNA, not only proteins or domains"
    return {genome: why for genome, own in roles.items() if "genes" not in own and "dna" not in own}
