"""From what a user gives any analysis to a finished run."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from regnum.pipeline.engine.driver import run_job
from regnum.pipeline.engine.job import Analysis, Job, Resources
from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.genomes.extras import ExtraTable, read_extras
from regnum.pipeline.inputs import ChoiceOptions, PathLike, Paths, ReadingOptions, checked, choose
from regnum.pipeline.results import Results
from regnum.storage.errors import RefusedError, RunError
from regnum.storage.results.folder import Folder
from regnum.storage.results.log import Log
from regnum.storage.wording import counted, listing

if TYPE_CHECKING:
    from distributed import Client


class RunOptions(ChoiceOptions, ReadingOptions, total=False):
    """What every analysis takes."""

    min_genes: int | None
    seed: int | None
    replace: bool
    recompute: bool
    workers: int | None
    scheduler: str | None
    client: "Client | None"
    quiet: bool


def launch(
    analysis: Analysis,
    inputs: Paths,
    output: PathLike | None,
    options: Mapping[str, Any],
    extras: Mapping[ExtraTable, PathLike | None],
) -> Results:
    """Everything that can be refused without writing is checked before the results folder is made."""
    if output is None or not os.fspath(output):
        raise RefusedError("give a folder for the results.")
    folder, progress = Folder.at(output), Progress(quiet=options.get("quiet", False))
    given, log = checked(options, analysis.defaults), Log(folder)
    choice = choose(inputs, options, [table.name for table in extras], log.state)
    for note in choice.notes:
        progress.say(note)
    if choice.ignored:
        progress.say(f"{counted(len(choice.ignored), 'file')} not read; regnum inspect lists them, and why.")

    supplied = {table.name: os.path.abspath(path) for table, path in extras.items() if path}
    job = Job(
        analysis,
        [sample.subject() for sample in choice.samples],
        given,
        read_extras(list(extras), supplied, choice.samples, log.state.sources),
        choice.left_out,
        replace=options.get("replace", False),
        recompute=options.get("recompute", False),
    )
    resources = Resources(options.get("workers"), options.get("scheduler"), options.get("client"))
    summary = run_job(job, folder, resources, progress, log)

    tried = [subject.id for subject in job.subjects if subject.id not in summary.left_out]
    if tried and all(genome in summary.failed for genome in tried):
        reasons = [f"{genome}: {each['path']}: {each['reason']}" for genome, each in summary.failed.items()]
        raise RunError(f"no genome could be read; {counted(len(reasons), 'genome')} failed:{listing(reasons)}")
    if not summary.n_stored:
        reasons = [f"{genome}: {reason}" for genome, reason in summary.left_out.items()]
        raise RunError(f"the filters left out every genome:{listing(reasons)}")
    return Results(folder, summary)
