"""A run from start to end: plan, per-genome stages, stages across genomes, ledger."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from regnum.pipeline.engine import interrupts
from regnum.pipeline.engine.executors import Executor, check_resources, open_executor
from regnum.pipeline.engine.genome_phase import GenomePhase
from regnum.pipeline.engine.job import Amendment, Job, Resources
from regnum.pipeline.engine.ledger import stage_tables, update_ledger
from regnum.pipeline.engine.part_phase import PartPhase
from regnum.pipeline.engine.plan import changed, make_plan
from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.engine.provenance import describe_run, now
from regnum.pipeline.engine.stages import GenomeStage, PartStage
from regnum.storage.errors import RefusedError, RunError
from regnum.storage.results.folder import Folder
from regnum.storage.results.log import Commit, Failure, Log, State
from regnum.storage.results.schema import Rows
from regnum.storage.results.store import Store
from regnum.storage.wording import counted, listing

_Start = Callable[[float, int], Executor]


@dataclass(frozen=True)
class Summary:
    """What one run did."""

    computed: frozenset[str]
    n_unchanged: int
    failed: Mapping[str, Failure]
    left_out: Mapping[str, str]  # why, by genome
    n_stored: int  # genomes in the results, from this run and earlier ones
    seconds: float


def run_job(job: Job, folder: Folder, resources: Resources, progress: Progress, log: Log | None = None) -> Summary:
    """`log` spares reading it again, if the caller has."""
    started = time.monotonic()
    with _working(folder, resources, progress, log) as (store, start):
        plan = make_plan(job, store.state)
        genomes = GenomePhase(f"{job.analysis.name}_genomes", plan, store)
        n_genomes, seconds = len(plan.assignments), sum(genomes.seconds.values())
        if n_genomes:
            start(seconds, n_genomes)  # a scheduler that cannot be reached is refused before anything is recorded
        with _recorded(store, describe_run(job.analysis.name, plan.settings, n_genomes), plan.stages.per_genome):
            store.commit(plan.opening)
            if n_genomes or plan.switch:
                with progress.track(job.analysis.name, n_genomes, seconds) as advance:
                    genomes.run(start(seconds, n_genomes), advance)
            stages = job.across_genomes(store.state.settings) if job.across_genomes else plan.stages.across_genomes
            _run_across(stages, job.supplied, store, start, progress)

        named = {subject.id for subject in job.subjects}
        return Summary(
            computed=frozenset(genomes.computed),
            n_unchanged=len(named - genomes.computed - genomes.failed.keys() - genomes.left_out.keys()),
            failed=dict(sorted(genomes.failed.items())),
            left_out=dict(sorted({**job.left_out, **genomes.left_out}.items())),
            n_stored=len(store.state.sources),
            seconds=time.monotonic() - started,
        )


def amend(change: Amendment, folder: Folder, resources: Resources, progress: Progress) -> None:
    with _working(folder, resources, progress) as (store, start):
        if unknown := sorted(set(change.removed) - store.state.known_genomes):
            raise RefusedError(
                f"nothing was removed: {folder} lacks {counted(len(unknown), 'genome')}:{listing(unknown)}"
            )
        with _recorded(store, describe_run(change.action, change.settings, len(change.removed))):
            store.remove(change.removed)
            store.commit(Commit(State(settings=changed(change.settings, store.state.settings))))
            _run_across(change.stages(store.state.settings), change.supplied, store, start, progress)


def _run_across(
    stages: Iterable[PartStage], supplied: Sequence[Rows], store: Store, start: _Start, progress: Progress
) -> None:
    store.commit(update_ledger(store))  # these stages may read the sheet
    store.commit(stage_tables(store, supplied))
    for stage in stages:
        if not (phase := PartPhase(stage, store)).is_current:
            phase.run(start(phase.n_parts * stage.seconds_per_part, phase.n_parts), progress)


@contextmanager
def _working(
    folder: Folder, resources: Resources, progress: Progress, log: Log | None = None
) -> Iterator[tuple[Store, _Start]]:
    """The store, and a way to start the executor once there is work. The first work decides its size."""
    check_resources(resources)
    started: list[Executor] = []

    def start(seconds: float, n_items: int) -> Executor:
        if not started:
            started.append(stack.enter_context(open_executor(resources, seconds, n_items, progress)))
        return started[0]

    try:
        with interrupts.deferred(), Store(folder, log) as store, ExitStack() as stack:
            if store.lost:
                progress.say(
                    f"Files of {', '.join(store.lost)} have been deleted; a run of their analysis makes them again."
                )
            yield store, start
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
    except (KeyboardInterrupt, RunError):
        if store.is_settled:
            store.commit(update_ledger(store, stages))
        raise
    store.compact()
    closing = update_ledger(store, stages)
    if closing or was_cut_short or store.run in store.state.runs:
        closing.put.runs[store.run] = run | {"finished": now()}
    store.commit(closing)
