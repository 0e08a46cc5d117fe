"""From what a user gives any analysis to a finished run."""

import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any

from regnum.kernels.codon.genetic_code import genetic_code
from regnum.pipeline.engine.driver import run_job
from regnum.pipeline.engine.job import Analysis, Job, Resources
from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.genomes.extras import ExtraTable, read_extras
from regnum.pipeline.genomes.samples import gather_samples
from regnum.pipeline.results import PathLike, Results
from regnum.storage.errors import RefusedError, RunError
from regnum.storage.results.folder import Folder
from regnum.storage.results.log import Log
from regnum.storage.wording import counted, listing


def launch(
    analysis: Analysis,
    inputs: PathLike | Iterable[PathLike],
    output: PathLike | None,
    *,
    samples: PathLike | None,
    options: Mapping[str, Any],
    extras: Mapping[ExtraTable, PathLike | None],
    replace: bool,
    recompute: bool,
    resources: Resources,
    quiet: bool,
) -> Results:
    """Everything that can be refused without the store is checked before the results folder is made."""
    if output is None or not os.fspath(output):
        raise RefusedError("give a folder for the results.")
    folder = Folder.at(output)
    given = _checked({name: value for name, value in options.items() if value is not None}, analysis)
    paths = [os.fspath(each) for each in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    found = gather_samples(
        paths, (samples and os.fspath(samples)) or None, [table.name for table in extras], folder.location
    )

    supplied = {table.name: os.path.abspath(path) for table, path in extras.items() if path}
    stored = Log(folder).state.sources if supplied or not found else {}
    if not found and not stored:
        raise RefusedError("give some genomes: files, folders, or a sample sheet (--samples).")
    subjects = [sample.subject() for sample in found]
    job = Job(analysis, subjects, given, read_extras(list(extras), supplied, found, stored), replace, recompute)

    summary = run_job(job, folder, resources, Progress(quiet=quiet))
    if subjects and all(subject.id in summary.failed for subject in subjects):
        reasons = [f"{genome}: {each['path']}: {each['reason']}" for genome, each in summary.failed.items()]
        raise RunError(f"no genome could be read; {counted(len(reasons), 'genome')} failed:{listing(reasons)}")
    return Results(folder, summary)


def _checked(options: dict[str, Any], analysis: Analysis) -> dict[str, Any]:
    """Options go into keys and the log, so numpy's numbers become plain ones."""
    for name, value in options.items():
        if isinstance(analysis.defaults[name], bool):
            options[name] = bool(value)
        elif isinstance(value, numbers.Integral):
            options[name] = int(value)
        elif isinstance(analysis.defaults[name], int):
            raise RefusedError(f"{name} must be a whole number, not {value!r}.")
    if options.get("genetic_code", "auto") != "auto":
        try:
            genetic_code(options["genetic_code"])
        except ValueError as error:
            raise RefusedError(f"{error}.") from None
    return options
