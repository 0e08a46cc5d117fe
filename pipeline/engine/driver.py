"""A run from start to end: plan, per-genome stages, stages across genomes, ledger."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from regnum.pipeline.engine import interrupts
from regnum.pipeline.engine.across import run_across
from regnum.pipeline.engine.executors import Executor
from regnum.pipeline.engine.genome_phase import GenomePhase
from regnum.pipeline.engine.job import Amendment, Job, StagesOf
from regnum.pipeline.engine.ledger import stage_tables, update_ledger
from regnum.pipeline.engine.plan import Plan, changed, make_plan
from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.engine.provenance import describe_run, now
from regnum.pipeline.engine.resources import Resources
from regnum.pipeline.engine.stages import GenomeStage
from regnum.pipeline.engine.workplace import Workplace
from regnum.storage.errors import RefusedError, RunError, StorageError
from regnum.storage.results.folder import Folder
from regnum.storage.results.log import Failure, Log, in_unit
from regnum.storage.results.store import Store
from regnum.storage.wording import counted, listing


@dataclass(frozen=True)
class Summary:
    """What one run did."""

    computed: frozenset[str]
    is_changed: bool  # it may be, with no genome computed, by another option across genomes
    n_unchanged: int
    failed: Mapping[str, Failure]
    left_out: Mapping[str, str]  # why, by genome
    n_stored: int  # genomes in the results, from this run and earlier ones
    remarks: Sequence[str]  # what an analysis left out, and why
    seconds: float


def run_job(job: Job, folder: Folder, resources: Resources, progress: Progress, log: Log | None = None) -> Summary:
    """`log` spares reading it again, if the caller has."""
    started = time.monotonic()
    with _working(folder, resources, progress, log) as (store, place):
        plan = make_plan(job, store.state)
        genomes, place.inputs = GenomePhase(job.action, plan, store, place), plan.files
        if plan.assignments:  # a cluster that cannot be used is refused before anything is recorded
            _warn_of_costs(plan, genomes.start(), store, progress)
        run = describe_run(job.action, plan.settings, len(plan.assignments)) | {"remarks": job.remarks}
        with _recorded(store, run, plan.stages.per_genome):
            store.commit(stage_tables(store, job.supplied))  # first, as the settings that go with them follow at once
            genomes.run(progress)
            for other in job.others:
                try:
                    following = make_plan(Job(other.name, [other], (), {}, recompute=job.recompute), store.state)
                except StorageError:
                    raise
                except RefusedError as error:
                    progress.say(f"The results of regnum {other.name} stay as they are: {error}")
                    continue
                (phase := GenomePhase(other.name, following, store, place)).run(progress)
                genomes.failed |= phase.failed
            run["remarks"] = [*job.remarks, *run_across(job.across_genomes, store, place, progress)]

        named = {subject.id for subject in job.subjects}
        return Summary(
            computed=frozenset(genomes.computed),
            is_changed=store.run in store.state.runs,
            n_unchanged=len(named - genomes.computed - genomes.failed.keys() - genomes.left_out.keys()),
            failed=dict(sorted(genomes.failed.items())),
            left_out=dict(sorted({**job.left_out, **genomes.left_out}.items())),
            n_stored=len(store.state.sources),
            remarks=run["remarks"],
            seconds=time.monotonic() - started,
        )


def amend(change: Amendment, steps: StagesOf, folder: Folder, resources: Resources, progress: Progress) -> None:
    with _working(folder, resources, progress) as (store, place):
        genomes = store.state.known_genomes.intersection(change.removed)
        units = {name.removeprefix("@") for name in change.removed if name not in genomes}
        if unknown := sorted(units - store.state.named_units.keys()):
            lacking = counted(len(unknown), "genome") + " or clade or alignment" * bool(store.state.named_units)
            raise RefusedError(f"nothing was removed: {folder} lacks {lacking}:{listing(unknown)}")
        with _recorded(store, describe_run(change.action, change.settings, len(genomes))):
            store.remove(genomes, units)
            given = stage_tables(store, change.supplied, change.unit)
            if given and change.unit:  # new tables replace the whole unit, which may have begun from other ones
                kept = {f"{in_unit(rows.table.name, change.unit)}/" for rows in change.supplied}
                given.dropping("keys").extend(sorted(store.state.results_of([change.unit]) - kept))
            given.put.settings = changed(change.settings, store.state.settings)
            store.commit(given)
            run_across(steps, store, place, progress)


def _warn_of_costs(plan: Plan, executor: Executor, store: Store, progress: Progress) -> None:
    """Before hours are spent on the genomes, it is said if the steps over all pairs of them will not fit."""
    n_genomes = len({*store.state.sources, *(each.subject.id for each in plan.assignments)})
    for cost in (each.cost(n_genomes) for each in plan.stages.analyses.values() if each.cost):
        if cost.is_notable and (obstacle := cost.obstacle(executor.memory, store.folder)):
            progress.say(f"Each genome gets its results, but {obstacle}.")


@contextmanager
def _working(
    folder: Folder, resources: Resources, progress: Progress, log: Log | None = None
) -> Iterator[tuple[Store, Workplace]]:
    try:
        with interrupts.deferred(), Store(folder, log) as store, Workplace(resources, store, progress) as place:
            if store.lost:
                progress.say(
                    f"Files of {', '.join(store.lost)} have been deleted. Their analysis makes them again, from "
                    "the same files and options."
                )
            yield store, place
    except OSError as error:
        raise RunError(
            f"cannot go on with {folder}: {error}. What was finished is kept; mend this and run the same command again."
        ) from error


@contextmanager
def _recorded(store: Store, run: dict[str, Any], stages: Sequence[GenomeStage[Any]] = ()) -> Iterator[None]:
    """Whichever way the run ends, the ledger tables say what it did."""
    was_cut_short = store.state.is_unfinished
    store.announce(run)
    try:
        yield
    except KeyboardInterrupt, RunError:
        if store.is_settled:
            store.commit(update_ledger(store, stages))
        raise
    store.compact()
    closing = update_ledger(store, stages)
    if closing or was_cut_short or store.run in store.state.runs:
        closing.put.runs[store.run] = run | {"finished": now()}
    store.commit(closing)
