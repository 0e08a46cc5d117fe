"""The analyses, by name. Each is a folder of `analyses/`, and its stages are imported only for results that hold it."""

from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import click

    from regnum.pipeline.engine.job import Analysis, Stages, StagesOf, Step
    from regnum.pipeline.offers import Offer
    from regnum.pipeline.shares import Share
    from regnum.pipeline.terminal.options import Option
    from regnum.storage.results.log import State
    from regnum.storage.results.snapshot import Snapshot

# Those that read genomes, in the order of their steps and of the report: flux may take its clades from the rRNA tree.
# The name of each one's own stages begins with its name.
NAMES = ("codon", "rrna", "flux", "grammar")
_READING_NO_GENOME = ("compare", "scoring")


class Api(Protocol):
    """What `run` takes from an analysis's api.py. It also has an analysis.py, an offer.py and a section.py."""

    OptionsInRun: type

    def share_of_run(self, options: Mapping[str, Any], stored: "Snapshot") -> "Share": ...


class Commands(Protocol):
    """What the command line takes from an analysis's command.py, which loads no numerical library."""

    COMMANDS: "Sequence[click.Command]"  # its main one first
    OPTIONS_IN_RUN: "Sequence[Option]"


def part_of(analysis: str, module: str) -> Any:
    return import_module(f"regnum.pipeline.analyses.{analysis}.{module}")


def api_of(analysis: str) -> Api:
    api: Api = part_of(analysis, "api")
    return api


def commands_of(analysis: str) -> Commands:
    module: Commands = part_of(analysis, "command")
    return module


def commands() -> "list[click.Command]":
    """The main command of each, and then their lesser ones."""
    own = [commands_of(name).COMMANDS for name in (*NAMES, *_READING_NO_GENOME)]
    return [each[0] for each in own] + [command for each in own for command in each[1:]]


def present(state: "State") -> list[str]:
    stages = {*state.recipes, *(file["stage"] for file in state.files.values())}
    return [name for name in NAMES if any(stage.startswith(f"{name}_") for stage in stages)]


def analyses(state: "State") -> "list[Analysis]":
    return [part_of(name, "analysis").ANALYSIS for name in present(state)]


def stages(state: "State") -> "list[Stages[Any]]":
    """Of each analysis, under the stored settings."""
    return [analysis.stages({**analysis.defaults, **state.settings}) for analysis in analyses(state)]


def offers(state: "State") -> "list[Offer]":
    """The numbers and trees that each analysis has for `compare`."""
    return [part_of(name, "offer").offer(state) for name in present(state)]


def across_genomes(snapshot: "Snapshot", first_steps: Mapping[str, "StagesOf"] = {}) -> "Iterator[Step]":
    """Every stage that a change of genomes, sheet or tree can outdate. `compare` reads the others' tables."""
    for name, analysis in zip(present(snapshot.state), stages(snapshot.state), strict=True):
        yield from first_steps[name](snapshot) if name in first_steps else ()
        yield from analysis.across_genomes
        yield from analysis.by_unit(snapshot)
    yield from part_of("compare", "analysis").steps(snapshot)


def leading_sections(state: "State") -> list[Any]:
    """The modules whose section comes before all others."""
    return [import_module("regnum.pipeline.demo.section")] if "demo_study" in state.names("table") else []


def sections(state: "State") -> list[Any]:
    """The modules that may have a section of the report."""
    own = [part_of(name, "section") for name in present(state)]
    compared = [part_of("compare", module) for module in ("tree_section", "unusual_section", "section")]
    return [*own, *compared, part_of("scoring", "section")]
