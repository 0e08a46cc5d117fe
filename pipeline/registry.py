"""The analyses, by name. Each is a folder of `analyses/`, and is imported only when it is needed."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from regnum.pipeline.engine.job import Stages
    from regnum.pipeline.engine.stages import PartStage

NAMES = ("codon",)  # those that read genomes
SECTIONS = (*NAMES, "compare", "benchmark")  # those that have a place in the report, in its order


def part_of(analysis: str, module: str) -> Any:
    return import_module(f"regnum.pipeline.analyses.{analysis}.{module}")


def stages(settings: Mapping[str, Any]) -> list["Stages[Any]"]:
    """Of each analysis, under the stored settings."""
    analyses = (part_of(name, "analysis").ANALYSIS for name in NAMES)
    return [analysis.stages({**analysis.defaults, **settings}) for analysis in analyses]


def across_genomes(settings: Mapping[str, Any]) -> Iterator["PartStage"]:
    """Every stage that a change of genomes, sheet or tree can outdate. `compare` reads the others' tables."""
    for analysis in stages(settings):
        yield from analysis.across_genomes
    yield from part_of("compare", "analysis").stages(settings)
