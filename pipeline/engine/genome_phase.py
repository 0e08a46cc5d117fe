"""Run the per-genome stages, and commit their results as they come."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from regnum.pipeline.engine.batches import make_batches
from regnum.pipeline.engine.executors import Executor
from regnum.pipeline.engine.plan import Assignment, Plan, wanted_keys
from regnum.pipeline.engine.progress import Advance
from regnum.pipeline.engine.tasks import GenomeTask, describe_failure
from regnum.storage.errors import RunError
from regnum.storage.results.log import Commit, Failure
from regnum.storage.results.store import Store
from regnum.storage.wording import listing


@dataclass
class GenomePhase:
    """Under new options for stored results, receipts are held back and committed all at once."""

    label: str
    plan: Plan
    store: Store
    seconds: dict[str, float]  # estimated, by genome
    computed: set[str] = field(default_factory=set)
    failed: dict[str, Failure] = field(default_factory=dict)
    _n_done: int = 0
    _work_done: float = 0.0

    def run(self, executor: Executor, advance: Advance) -> None:
        assignments = self._not_yet_held()
        batches = make_batches(assignments, [self.seconds[each.subject.id] for each in assignments], executor.n_workers)
        suspects = self._drain(executor, deque(map(self._task, batches)), advance)
        # Dask blames every task that a dead worker had, so a genome is at fault only if it dies running alone.
        for suspect in suspects:
            if self._drain(executor, deque([self._task([suspect])]), advance):
                receipt = Commit()
                receipt.put.failures[suspect.subject.id] = describe_failure(suspect, self.label, MemoryError())
                self._take([receipt])
        if self.plan.switch:
            self._switch()

    def _task(self, batch: Sequence[Assignment]) -> GenomeTask:
        return GenomeTask(self.label, self.plan.stages, batch, self.store.folder, self.store.staging)

    def _drain(self, executor: Executor, queue: deque[GenomeTask], advance: Advance) -> list[Assignment]:
        """Returns the genomes that were a whole task when their worker died."""
        suspects: list[Assignment] = []
        for finished in executor.run(queue):
            self._take([receipt for _, receipt in finished if receipt is not None])
            for batch in (task.assignments for task, receipt in finished if receipt is None):
                if len(batch) == 1:
                    suspects += batch
                else:
                    queue.extend(map(self._task, (batch[: len(batch) // 2], batch[len(batch) // 2 :])))
            advance(self._n_done, len(self.failed), self._work_done)
        return suspects

    def _take(self, receipts: Sequence[Commit]) -> None:
        state, commit = self.store.state, Commit()
        for receipt in receipts:
            failures, receipt.put.failures = receipt.put.failures, {}
            self.failed |= failures
            self._count(receipt)
            self._work_done += sum(self.seconds[genome] for genome in failures)
            commit.put.failures |= {
                genome: each for genome, each in failures.items() if state.failures.get(genome) != each
            }
            receipt.dropping("failures").extend(receipt.put.sources.keys() & state.failures.keys())
            if not self.plan.switch:
                commit.absorb(receipt)
            elif receipt:
                self.store.hold(receipt)
        self.store.commit(commit)

    def _count(self, receipt: Commit) -> None:
        self.computed |= {name.partition("/")[2] for name in receipt.put.keys}
        self._n_done += len(receipt.put.sources)
        self._work_done += sum(self.seconds[genome] for genome in receipt.put.sources)

    def _not_yet_held(self) -> list[Assignment]:
        """Take over what an interrupted switch to the same options had finished, and drop anything else."""
        waiting = {each.subject.id: each for each in self.plan.assignments}
        for name, receipt in self.store.held().items():
            if self.plan.switch and self._still_answers(receipt, waiting):
                self._count(receipt)
                for genome in receipt.put.sources:
                    del waiting[genome]
            else:
                self.store.forget_held([name])
        return list(waiting.values())

    def _still_answers(self, receipt: Commit, waiting: dict[str, Assignment]) -> bool:
        recipes = self.plan.stages.recipes()
        expected: dict[str, str] = {}
        for genome, sources in receipt.put.sources.items():
            if genome not in waiting:
                return False
            subject, stored = waiting[genome].subject, waiting[genome].stored_keys
            then, now = (
                {role: each | {"checksum": ""} for role, each in files.items()} for files in (sources, subject.sources)
            )
            if then != now:
                return False
            keys = wanted_keys(self.plan.stages, recipes, replace(subject, sources=sources))
            expected |= {f"{stage}/{genome}": keys[stage] for stage in stored if stored[stage] != keys[stage]}
        return expected == receipt.put.keys

    def _switch(self) -> None:
        if stuck := [
            f"{genome}: {each['reason']}" for genome, each in self.failed.items() if genome in self.store.state.sources
        ]:
            raise RunError(
                f"the stored results keep their earlier options, because these genomes fail under the new ones:"
                f"{listing(stuck)}\nMend them or take them out with regnum remove, then run the same command again. "
                "The work on the others is kept."
            )
        for receipt in self.store.held().values():
            self.plan.switch.absorb(receipt)
        self.store.commit(self.plan.switch)
        self.store.forget_held()
