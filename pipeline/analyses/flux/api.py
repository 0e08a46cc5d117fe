"""`flux`: from genomes or a table of states to a tree and rates of gain, truncation and loss."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from regnum.pipeline.analyses.flux.analysis import ANALYSIS
from regnum.pipeline.analyses.flux.choices import Preset
from regnum.pipeline.analyses.flux.clades import BY, Request, place_of
from regnum.pipeline.analyses.flux.grouping import Grouping
from regnum.pipeline.analyses.flux.matrix import CATALOGUE, MATRIX, stored_genomes
from regnum.pipeline.analyses.flux.options import STATE_DEFAULTS, CladeOptions, checked_choices
from regnum.pipeline.analyses.flux.supplied import TableOptions, read_supplied
from regnum.pipeline.engine.job import Amendment
from regnum.pipeline.engine.subjects import Subject
from regnum.pipeline.launch import Launch, launch_amendment
from regnum.pipeline.options import (
    ChoiceOptions,
    Paths,
    ReadingOptions,
    WorkOptions,
    as_column,
    as_paths,
    check_keywords,
    progress_of,
)
from regnum.pipeline.results import Results
from regnum.pipeline.shares import Share
from regnum.pipeline.units import as_stored, checked_name, name_of_file, origin_of
from regnum.storage.errors import RefusedError
from regnum.storage.memory import remembering
from regnum.storage.paths import PathLike
from regnum.storage.results.folder import Folder
from regnum.storage.results.log import State
from regnum.storage.results.schema import Rows
from regnum.storage.results.snapshot import Snapshot


class FluxOptions(ChoiceOptions, ReadingOptions, CladeOptions, TableOptions, WorkOptions, total=False):
    group_by: str | None
    min_genes: int | None
    replace: bool
    recompute: bool


class OptionsInRun(TypedDict, total=False):
    by: str | None
    preset: Preset | None


@remembering()
def flux(
    inputs: Paths = (),
    output: PathLike | None = None,
    *,
    table: PathLike | None = None,
    name: str | None = None,
    by: str | None = None,
    **options: Unpack[FluxOptions],
) -> Results:
    """Find gene families and their states, build a tree and fit rates, adding to the results in `output`.

    The genomes of `inputs` are one clade, called `name` or after their folder; with `by`, a clade for each value of
    that sheet column. `table` takes their place: Roary's, Panaroo's, PPanGGOLiN's or our own. With neither, stored
    clades get the options given. Every option of ``regnum flux`` is a keyword here.
    """
    check_keywords(options, FluxOptions)
    launch, paths = Launch(output, options), as_paths(inputs)
    folder, state, sources = launch.stored.folder, launch.stored.state, paths + as_paths(options.get("samples"))
    request = Request(state, checked_choices(options), options.get("recompute", False))
    name = as_stored(checked_name(name), "flux", state) if name is not None else None
    if name and by not in (None, "none"):
        raise RefusedError("give --name for one clade or --by for many, not both.")
    if table is not None and (sources or by):
        raise RefusedError("give genomes or a table, one run each; both can go into one folder. A table is one clade.")

    supplied = [unit for unit, clade in state.units_of("flux").items() if "genomes" not in clade]
    if table is not None:
        path = os.fspath(table)
        return _from_table(
            name or as_stored(name_of_file(path, "table"), "flux", state), path, request, folder, options
        )
    if not sources and not by and (name in supplied or (supplied and not name and not state.sources)):
        if not name and len(supplied) > 1:
            raise RefusedError(f"say which table is meant, with --name: {', '.join(supplied)}.")
        return _from_table(name or supplied[0], None, request, folder, options)
    _refuse_given(TableOptions.__annotations__, options, "a file given with --table")

    def clades(cells: Mapping[str, Mapping[str, str]], subjects: Sequence[Subject]) -> dict[str, Any]:
        column = by and ("" if by == "none" else as_column(by))
        settings = request.for_genomes(cells, [each.id for each in subjects], name, column, place_of(paths or sources))
        progress_of(options).say(*(f"{line}." for line in request.notes))
        return settings

    others = {option: value for option, value in options.items() if option not in CladeOptions.__annotations__}
    return launch.run_alone(Share(ANALYSIS, others, settings=clades), paths)


def share_of_run(options: Mapping[str, Any], stored: Snapshot) -> Share:
    by = options.get("by") or stored.state.settings.get(BY, "")
    choices = checked_choices({name: options.get(name) for name in ("preset", "seed")})
    grouping = Grouping("" if by == "none" else as_column(by), choices, options.get("recompute", False), stored.state)
    return Share(ANALYSIS, options, settings=grouping.settings, unfit=grouping.unfit, first_steps=grouping.steps)


def _from_table(unit: str, path: str | None, request: Request, folder: Folder, options: Mapping[str, Any]) -> Results:
    of_genomes = (*STATE_DEFAULTS, "preset", "robustness", "pair", *ChoiceOptions.__annotations__)
    _refuse_given((*of_genomes, *ReadingOptions.__annotations__), options, "genomes, not for a table")
    if request.given.get("tree") == "core":
        raise RefusedError("a table has no core genes to align. Give --tree FILE, or --tree content.")
    clade = request.state.named_units.get(unit, {"analysis": "flux", "choices": {"tree": "content"}, "reading": {}})
    if "genomes" in clade:
        raise RefusedError(f"the name {unit} is taken by a clade of genomes. Give the table another --name.")

    reading = {
        option: bool(options[option]) for option in TableOptions.__annotations__ if options.get(option) is not None
    }
    tables: list[Rows] = []
    if path or reading or not (genomes := _genomes_of_table(folder, request.state, unit)):
        path, reading = path or clade["path"], clade["reading"] | reading
        found = read_supplied(path, unit, reading)
        source = origin_of(path, found.tables, clade, f"a table named {unit}", may_replace=bool(options.get("replace")))
        clade, tables, genomes = clade | source | {"reading": reading}, found.tables, found.genomes
        request.notes += found.notes
    settings = request.with_choices({unit: clade}, {unit: genomes})
    progress_of(options).say(*(f"{line.rstrip('.')}." for line in request.notes))
    return launch_amendment(Amendment("flux", settings, tables, unit), folder, options)


def _genomes_of_table(folder: Folder, state: State, unit: str) -> list[str]:
    """Empty if a stored table has been deleted, so that its file must be read again."""
    own = Snapshot(folder, state).narrowed([CATALOGUE, MATRIX], unit=unit)
    is_whole = own.has(CATALOGUE.name) and own.has(MATRIX.name) and own.is_intact
    return stored_genomes(own) if is_whole else []


def _refuse_given(names: Collection[str], options: Mapping[str, Any], purpose: str) -> None:
    if given := [name for name in names if options.get(name)]:
        raise RefusedError(f"--{given[0].replace('_', '-')} is for {purpose}.")
