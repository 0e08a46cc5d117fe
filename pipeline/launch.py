"""From what a user gives any analysis to a finished run and its report."""

import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from regnum.pipeline import registry
from regnum.pipeline.engine.across import UnfinishedError
from regnum.pipeline.engine.driver import amend, run_job
from regnum.pipeline.engine.job import Amendment, Job, StagesOf
from regnum.pipeline.engine.stages import PartStage
from regnum.pipeline.engine.subjects import Subject
from regnum.pipeline.genomes.choosing import Choice, spare_gene_calling
from regnum.pipeline.genomes.extras import read_extras
from regnum.pipeline.genomes.groups import columns_of, refuse_unknown_grouping
from regnum.pipeline.genomes.samples import Sample
from regnum.pipeline.genomes.trees import stored_tree, supplied_tree
from regnum.pipeline.inputs import choose
from regnum.pipeline.options import (
    Paths,
    as_names,
    checked,
    progress_of,
    resources_of,
    results_folder,
)
from regnum.pipeline.report.writing import write_report
from regnum.pipeline.results import Results
from regnum.pipeline.shares import Cells, Share
from regnum.storage.errors import RefusedError, RunError
from regnum.storage.paths import PathLike, absolute
from regnum.storage.results.folder import Folder
from regnum.storage.results.log import Log
from regnum.storage.results.schema import Rows
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.wording import counted, listing


@dataclass(frozen=True)
class Intake:
    """The genomes of a run."""

    samples: Sequence[Sample]  # that it was given
    subjects: Sequence[Subject]  # that it works on, which may be stored ones too
    cells: Cells  # of those, and of all that are stored
    left_out: Mapping[str, str]  # why, by genome
    unfit: Mapping[str, Collection[str]] = field(default_factory=dict)  # by analysis, the subjects that it is not for
    remarks: Sequence[str] = ()


class Launch:
    """A run of genomes. Everything that can be refused without writing is checked before the results folder is made."""

    def __init__(self, output: PathLike | None, options: Mapping[str, Any]) -> None:
        self._started, self._options, self._resources = time.monotonic(), options, resources_of(options)
        self._log, self._progress = Log(results_folder(output)), progress_of(options)
        self.stored = Snapshot(self._log.folder, self._log.state)

    def take(self, choice: Choice) -> Intake:
        self._progress.say(*choice.notes)
        if choice.ignored:
            self._progress.say(f"{counted(len(choice.ignored), 'file')} not read; regnum inspect lists them, and why.")
        cells = {genome: self.stored.state.metadata.get(genome, {}) for genome in self.stored.state.sources}
        cells |= {sample.id: {**cells.get(sample.id, {}), **sample.metadata} for sample in choice.samples}
        return Intake(choice.samples, [sample.subject() for sample in choice.samples], cells, choice.left_out)

    def run_alone(self, share: Share, inputs: Paths) -> Results:
        """An analysis's own command. With no genomes given, its first run takes those that another has stored."""
        analysis, state, tables = share.analysis, self.stored.state, [table.name for table in share.extras]
        choice = choose(inputs, self._options, tables, state, takes_domains=share.takes_domains)
        spare_gene_calling(choice)
        intake, stages = self.take(choice), analysis.stages(analysis.defaults)
        if not intake.subjects and stages.per_genome[-1].name not in state.recipes:
            subjects = [Subject(genome, {}) for genome, own in state.sources.items() if stages.reader.takes(own)]
            if state.sources and not subjects:
                raise RefusedError(
                    f"the stored genomes have only proteins or domains, and {analysis.name} needs their genes."
                )
            intake = replace(intake, subjects=subjects)
        return self.run(analysis.name, [share], intake, share.options)

    def run(self, action: str, shares: Sequence[Share], intake: Intake, kinship: Mapping[str, Any]) -> Results:
        """`kinship` holds the options of the tree for PGLS."""
        folder, job = self.stored.folder, self._job(action, shares, intake, kinship)
        self._progress.say(*intake.remarks)
        with _reported_if_unfinished(folder, self._options):
            summary = run_job(job, folder, self._resources, self._progress, self._log)
        results = _reported(folder, self._options, self._log)

        tried = {subject.id for subject in intake.subjects} - summary.left_out.keys()
        has_some = len(shares) > 1 and not tried.isdisjoint(self._log.state.sources)  # from another analysis
        if tried and tried <= summary.failed.keys() and not has_some:
            reasons = [f"{genome}: {each['path']}: {each['reason']}" for genome, each in summary.failed.items()]
            raise RunError(f"no genome could be read; {counted(len(reasons), 'genome')} failed:{listing(reasons)}")
        if not summary.n_stored:
            reasons = [f"{genome}: {reason}" for genome, reason in summary.left_out.items()]
            raise RunError(f"the filters left out every genome:{listing(reasons)}")
        results.summary = replace(summary, seconds=time.monotonic() - self._started)
        return results

    def _job(self, action: str, shares: Sequence[Share], intake: Intake, kinship: Mapping[str, Any]) -> Job:
        state, given, by_name = self.stored.state, dict[str, Any](), {share.analysis.name: share for share in shares}
        for share in shares:
            given |= checked(share.options, share.analysis.defaults)
        refuse_unknown_grouping(given.get("group_by", ""), columns_of(intake.cells))
        for name, share in by_name.items():
            unfit = intake.unfit.get(name, ())
            given |= share.settings(intake.cells, [each for each in intake.subjects if each.id not in unfit])
        extras = {table: path for share in shares for table, path in share.extras.items()}
        paths = {table.name: absolute(path) for table, path in extras.items() if path}
        first_steps = {name: share.first_steps for name, share in by_name.items()}
        return Job(
            action,
            [share.analysis for share in shares],
            intake.subjects,
            given,
            extras=read_extras(list(extras), paths, intake.samples, state.sources),
            left_out=intake.left_out,
            supplied=[
                *given_tree(kinship, intake.cells, self.stored),
                *(rows for each in shares for rows in each.supplied),
            ],
            across_genomes=partial(registry.across_genomes, first_steps=first_steps),
            others=[other for other in registry.analyses(state) if other.name not in by_name],
            unfit=intake.unfit,
            remarks=intake.remarks,
            replace=self._options.get("replace", False),
            recompute=self._options.get("recompute", False),
        )


def launch_amendment(
    change: Amendment, folder: Folder, options: Mapping[str, Any], *, only: Sequence[PartStage] | None = None
) -> Results:
    """Every analysis then follows the change, unless it concerns `only` some stages."""
    steps: StagesOf = registry.across_genomes if only is None else lambda _: only
    with _reported_if_unfinished(folder, options):
        amend(change, steps, folder, resources_of(options), progress_of(options))
    return _reported(folder, options)


def given_tree(options: Mapping[str, Any], genome_ids: Collection[str], stored: Snapshot) -> list[Rows]:
    outgroup, at_midpoint = as_names(options.get("outgroup")), options.get("midpoint", False)
    if outgroup and at_midpoint:
        raise RefusedError("give --outgroup or --midpoint, not both.")
    if not options.get("tree"):
        if outgroup or at_midpoint:
            raise RefusedError("--outgroup and --midpoint root the tree that is given with them. Add --tree.")
        stored_tree(stored, list(genome_ids))  # refused now, if new genomes make one of its tips ambiguous
        return []
    rows, notes = supplied_tree(os.fspath(options["tree"]), genome_ids, outgroup, at_midpoint=at_midpoint)
    progress_of(options).say(*notes)
    return [rows]


@contextmanager
def _reported_if_unfinished(folder: Folder, options: Mapping[str, Any]) -> Iterator[None]:
    """A stage that fails must not cost the others their report."""
    try:
        yield
    except UnfinishedError as error:
        if not (results := _reported(folder, options)).is_reported:
            raise
        raise RunError(f"{error} They are in {results.report_path}") from None


def _reported(folder: Folder, options: Mapping[str, Any], log: Log | None = None) -> Results:
    results = Results(folder, log)
    if options.get("report", True):
        write_report(results, quiet=options.get("quiet", False))
        results.is_reported = True
    return results
