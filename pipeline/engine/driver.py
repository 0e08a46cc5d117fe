"""A run from start to end: plan, per-genome stages, stages across genomes, ledger."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from regnum.pipeline.engine import interrupts
from regnum.pipeline.engine.executors import Executor, InProcess, check_resources, open_executor
from regnum.pipeline.engine.genome_phase import GenomePhase
from regnum.pipeline.engine.job import Analysis, Job, Resources
from regnum.pipeline.engine.ledger import update_ledger
from regnum.pipeline.engine.part_phase import PartPhase
from regnum.pipeline.engine.plan import make_plan
from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.engine.provenance import describe_run, now
from regnum.pipeline.engine.stages import GenomeStage
from regnum.storage.errors import RefusedError, RunError
from regnum.storage.results.folder import Folder
from regnum.storage.results.log import Failure, Log
from regnum.storage.results.store import Store, open_log
from regnum.storage.wording import counted, listing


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
    check_resources(resources)
    with _writing(folder, progress, log) as store, ExitStack() as stack:
        plan = make_plan(job, store.state)
        genomes = GenomePhase(f"{job.analysis.name}_genomes", plan, store)
        n_genomes, seconds = len(plan.assignments), sum(genomes.seconds.values())

        @cache
        def executor() -> Executor:
            """Started only once there is work."""
            return stack.enter_context(open_executor(resources, seconds, n_genomes, progress))

        if n_genomes:
            executor()  # a scheduler that cannot be reached is refused before anything is recorded
        with _recorded(store, describe_run(job.analysis.name, plan.settings, n_genomes), plan.stages.per_genome):
            store.commit(plan.opening)
            if n_genomes or plan.switch:
                with progress.track(job.analysis.name, n_genomes, seconds) as advance:
                    genomes.run(executor(), advance)
            for stage in plan.stages.across_genomes:
                if not (phase := PartPhase(stage, store)).is_current:
                    phase.run(executor(), progress)

        named = {subject.id for subject in job.subjects}
        return Summary(
            computed=frozenset(genomes.computed),
            n_unchanged=len(named - genomes.computed - genomes.failed.keys() - genomes.left_out.keys()),
            failed=dict(sorted(genomes.failed.items())),
            left_out=dict(sorted({**job.left_out, **genomes.left_out}.items())),
            n_stored=len(store.state.sources),
            seconds=time.monotonic() - started,
        )


def remove_genomes(folder: Folder, genomes: Sequence[str], analyses: Sequence[Analysis], progress: Progress) -> None:
    """Take genomes out, and bring what is made across genomes up to date."""
    with _writing(folder, progress, open_log(folder)) as store:
        state = store.state
        if unknown := sorted(set(genomes) - {*state.sources, *state.failures, *state.left_out}):
            raise RefusedError(
                f"nothing was removed: {folder} lacks {counted(len(unknown), 'genome')}:{listing(unknown)}"
            )
        with _recorded(store, describe_run("remove", {}, len(genomes))):
            store.remove(genomes)
            for analysis in analyses:
                for stage in analysis.stages({**analysis.defaults, **state.settings}).across_genomes:
                    PartPhase(stage, store).run(InProcess(), progress)


@contextmanager
def _writing(folder: Folder, progress: Progress, log: Log | None) -> Iterator[Store]:
    try:
        with interrupts.deferred(), Store(folder, log) as store:
            if store.lost:
                progress.say(
                    f"Files of {', '.join(store.lost)} have been deleted; a run of their analysis makes them again."
                )
            yield store
    except OSError as error:
        raise RunError(
            f"cannot go on with {folder}: {error}. What was finished is kept; mend this and run the same command again."
        ) from error


@contextmanager
def _recorded(store: Store, run: dict[str, Any], stages: Sequence[GenomeStage[Any]] = ()) -> Iterator[None]:
    """Whichever way the run ends, the ledger tables say what it did."""
    was_cut_short = any(not earlier["finished"] for earlier in list(store.state.runs.values())[-1:])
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
