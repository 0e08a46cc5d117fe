"""The options that commands share, as Python takes them, and the checks that turn them into plain values."""

import numbers
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields
from types import NoneType
from typing import TYPE_CHECKING, Any, Literal, TypedDict, get_args, get_origin

from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.engine.resources import Resources
from regnum.pipeline.genomes.choices import FastaType, Level
from regnum.storage.errors import RefusedError
from regnum.storage.formats.sheet import column_name
from regnum.storage.paths import PathLike
from regnum.storage.results.folder import Folder

if TYPE_CHECKING:
    from distributed import Client

Paths = PathLike | Iterable[PathLike]


class ChoiceOptions(TypedDict, total=False):
    """Each is the command line's option of that name. None is the same as leaving it out."""

    samples: PathLike | None
    taxonomy: Paths | None
    fasta_type: FastaType | None
    min_completeness: float | None
    max_contamination: float | None
    min_level: Level | None
    one_per_species: bool | None
    keep_twins: bool | None


class ReadingOptions(TypedDict, total=False):
    all_genes: bool | None
    all_isoforms: bool | None
    genetic_code: int | Literal["auto"] | None


class WorkOptions(TypedDict, total=False):
    """What every command that computes takes."""

    workers: int | None
    memory: str | None
    scheduler: str | None
    tls_ca_file: PathLike | None
    tls_cert: PathLike | None
    tls_key: PathLike | None
    client: "Client | None"
    slurm: bool
    jobqueue: Literal["slurm", "pbs", "sge", "lsf"] | None
    queue: str | None
    account: str | None
    cores: int | None
    walltime: str | None
    jobs: int | None
    worker_wait: float | None
    genome_timeout: float | None
    report: bool
    quiet: bool


class KinshipOptions(TypedDict, total=False):
    group_by: str | None
    tree: PathLike | None
    outgroup: str | Collection[str] | None
    midpoint: bool


class RunOptions(ChoiceOptions, ReadingOptions, KinshipOptions, WorkOptions, total=False):
    """What every analysis of genomes takes."""

    min_genes: int | None
    seed: int | None
    replace: bool
    recompute: bool


def as_paths(paths: Paths | None) -> list[str]:
    return [os.fspath(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths or ())]


def as_names(names: str | Iterable[str] | None) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str) else names or ()))


def as_column(heading: str) -> str:
    return column_name(heading).replace("superkingdom", "domain")


def checked(options: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the options that were given and have a default. They go into keys and the log, so as plain values."""
    given = {name: options[name] for name in defaults if options.get(name) is not None}
    for name, value in given.items():
        kind = type(defaults[name])
        if name == "genetic_code" and str(value).removesuffix(".0").isdecimal():
            value = int(float(value))  # as it comes out of a pandas column
        if kind is bool or (kind is float and isinstance(value, numbers.Real)):
            given[name] = kind(value)
        elif isinstance(value, numbers.Integral) and int(value) >= 0:
            given[name] = int(value)
        elif kind not in (str, dict):
            raise RefusedError(f"{name} must be a {'whole ' * (kind is int)}number, 0 or more, not {value!r}.")
    if "group_by" in given:
        given["group_by"] = as_column(str(given["group_by"]))
    if given.get("genetic_code", "auto") != "auto":
        from regnum.kernels.codon.genetic_code import genetic_code

        try:
            genetic_code(given["genetic_code"])
        except ValueError as error:
            raise RefusedError(f"{error}.") from None
    return given


def refuse_other_than(choices: Collection[str], **options: str | None) -> None:
    for name, value in options.items():
        if value is not None and value not in choices:
            raise RefusedError(f"{name} must be one of {', '.join(choices)}; not {value!r}.")


def check_keywords(options: Mapping[str, Any], *kinds: Any) -> None:
    """Each must be in one of these `TypedDict`s, and where that allows only some words, be one of them."""
    types = {name: kind for each in kinds for name, kind in each.__annotations__.items()}
    if unknown := options.keys() - types.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    for name, value in options.items():
        allowed = [each for each in get_args(types[name]) if each is not NoneType]
        if len(allowed) == 1 and get_origin(allowed[0]) is Literal:
            refuse_other_than(get_args(allowed[0]), **{name: value})


def results_folder(output: PathLike | None) -> Folder:
    if output is None or not os.fspath(output):
        raise RefusedError("give a folder for the results.")
    return Folder.at(output)


def progress_of(options: Mapping[str, Any]) -> Progress:
    return Progress(quiet=options.get("quiet", False))


def resources_of(options: Mapping[str, Any]) -> Resources:
    given: dict[str, Any] = {each.name: options.get(each.name) for each in fields(Resources)}
    if options.get("slurm") and given["jobqueue"] not in (None, "slurm"):
        raise RefusedError("give --slurm or --jobqueue, not both.")
    given["jobqueue"] = "slurm" if options.get("slurm") else given["jobqueue"]
    return Resources(**given)
