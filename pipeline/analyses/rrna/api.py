"""`rrna`: from genomes or a file of rRNA to models and trees. And the 20-state code on its own."""

import os
from collections.abc import Collection, Mapping
from typing import Any, TypedDict, Unpack

from regnum.kernels.substitution.coding import decode
from regnum.pipeline.analyses.rrna.analysis import ANALYSIS
from regnum.pipeline.analyses.rrna.options import TreeOptions, settle
from regnum.pipeline.analyses.rrna.supplied import (
    CodingOptions,
    holds_rrna_genes,
    read_recoded,
    read_supplied,
    reading_options,
    row_names,
)
from regnum.pipeline.analyses.rrna.trees import users_tree
from regnum.pipeline.engine.job import Amendment
from regnum.pipeline.launch import Launch, launch_amendment
from regnum.pipeline.options import (
    ChoiceOptions,
    Paths,
    WorkOptions,
    as_paths,
    check_keywords,
    progress_of,
    results_folder,
)
from regnum.pipeline.results import Results
from regnum.pipeline.shares import Share, without_genes
from regnum.pipeline.units import as_stored, checked_name, name_of_file, origin_of
from regnum.storage.errors import InputError, RefusedError
from regnum.storage.formats.coded import read_coded, write_coded_fasta, write_coded_phylip
from regnum.storage.formats.rna import read_structure
from regnum.storage.formats.stockholm import write_stockholm
from regnum.storage.memory import remembering
from regnum.storage.outputs import replacing
from regnum.storage.paths import PathLike
from regnum.storage.results.folder import Folder
from regnum.storage.results.log import Log, in_unit
from regnum.storage.results.snapshot import Snapshot


class RrnaOptions(ChoiceOptions, TreeOptions, CodingOptions, WorkOptions, total=False):
    group_by: str | None
    replace: bool
    recompute: bool


class OptionsInRun(TypedDict):
    """None: `run` takes the stored choices, or the defaults."""


@remembering()
def rrna(
    inputs: Paths = (),
    output: PathLike | None = None,
    *,
    alignment: PathLike | None = None,
    name: str | None = None,
    **options: Unpack[RrnaOptions],
) -> Results:
    """Fit 20-state substitution models to rRNA and build trees, adding to the results in `output`.

    The rRNA is found in the genomes of `inputs`, or is the file `alignment`: Stockholm, aligned FASTA with a
    structure, coded rows or unaligned genes. That is stored under `name`, by default its file's; `name` alone
    gives a stored one other options. Every option of ``regnum rrna`` is a keyword here.
    """
    check_keywords(options, RrnaOptions)
    folder, paths = results_folder(output), as_paths(inputs)
    if alignment is None and len(paths) == 1 and not options.get("fasta_type") and holds_rrna_genes(paths[0]):
        alignment = paths.pop()
    if alignment is not None or name is not None:
        if paths:
            raise RefusedError("give genomes or an alignment, one run each; both can go into one folder.")
        return _supplied(None if alignment is None else os.fspath(alignment), name, folder, options)
    if coding := [option for option in CodingOptions.__annotations__ if options.get(option)]:
        raise RefusedError(f"--{coding[0].replace('_', '-')} is for a file given with --alignment.")
    launch = Launch(output, options)
    others = {option: value for option, value in options.items() if option not in TreeOptions.__annotations__}
    return launch.run_alone(_share(others, options, launch.stored), paths)


def share_of_run(options: Mapping[str, Any], stored: Snapshot) -> Share:
    """An outgroup roots the rRNA tree, unless it comes with a tree of the user's."""
    outgroup = None if options.get("tree") else options.get("outgroup")
    return _share(options, {"seed": options.get("seed"), "outgroup": outgroup}, stored)


def _share(options: Mapping[str, Any], of_trees: Mapping[str, Any], stored: Snapshot) -> Share:
    choices = settle(of_trees, stored.state.settings.get("rrna", {}))

    def settings(genomes: Collection[str], _: object) -> dict[str, Any]:
        _check_names(choices, of_trees, genomes)
        return {"rrna": choices}

    return Share(ANALYSIS, options, settings=settings, takes_outgroup=True, unfit=without_genes)


def _supplied(path: str | None, name: str | None, folder: Folder, options: Mapping[str, Any]) -> Results:
    state = Log(folder).state
    unit = as_stored(name_of_file(path or "", "alignment") if name is None else checked_name(name), "rrna", state)
    may_replace = bool(options.get("replace"))
    if path is None and unit not in state.named_units:
        raise RefusedError(f"{folder} has no alignment named {unit}. Give its file with --alignment.")
    stored = state.named_units.get(unit, {"analysis": "rrna", "choices": {}, "reading": {}})
    choices, reading = settle(options, stored["choices"]), reading_options(options)
    names = None if path or reading else row_names(Snapshot(folder, state), unit)
    tables = []
    if names is None:
        path, reading = path or stored["path"], ({} if may_replace else stored["reading"]) | reading
        supplied = read_supplied(path, unit, reading)
        progress_of(options).say(*supplied.notes)
        source = origin_of(path, supplied.tables, stored, f"an alignment named {unit}", may_replace=may_replace)
        stored, tables, names = stored | source | {"reading": reading}, supplied.tables, supplied.names
    _check_names(choices, options, names)
    settings = {in_unit("", unit): stored | {"choices": choices}}
    return launch_amendment(Amendment("rrna", settings, tables, unit), folder, options)


def _check_names(choices: Mapping[str, Any], given: Mapping[str, Any], names: Collection[str]) -> None:
    if given.get("tree") and choices["tree"]:
        users_tree(choices["tree"], os.fspath(given["tree"]), names, [])
    if given.get("outgroup") and (unknown := set(choices["outgroup"]) - set(names)):
        raise RefusedError(f"the outgroup {min(unknown)!r} is not among the names, which are like {min(names)!r}.")


def recode(
    file: PathLike,
    output: PathLike,
    *,
    inverse: bool = False,
    overwrite: bool = False,
    **options: Unpack[CodingOptions],
) -> None:
    """Write a structural alignment in the 20-state code: as FASTA, or as PHYLIP if `output` ends in .phy.

    With `inverse`, turn coded rows back into Stockholm. `structure` is then the original alignment or a dot-bracket
    file; without it, every site becomes two columns.
    """
    check_keywords(options, CodingOptions)
    path = os.fspath(file)
    if not inverse:
        coded = read_recoded(path, options)[1]
        write = write_coded_phylip if os.fspath(output).lower().endswith(".phy") else write_coded_fasta
        with replacing(output, overwrite=overwrite) as out:
            write(coded, out)
        return
    structure = read_structure(os.fspath(given)) if (given := options.get("structure")) else None
    try:
        aligned = decode(read_coded(path), structure)
    except ValueError as error:
        raise InputError(path, f"does not fit that structure: {error}.") from None
    with replacing(output, overwrite=overwrite) as out:
        write_stockholm(aligned, out)
