"""A batch of genomes, on a worker or in process: read, compute, write to staging, and return a commit as receipt."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa

from regnum.pipeline.engine import interrupts
from regnum.pipeline.engine.fused import Fused
from regnum.pipeline.engine.plan import Assignment
from regnum.pipeline.engine.stages import GenomeStage
from regnum.pipeline.engine.subjects import LeftOutError, SharedRead, Subject
from regnum.pipeline.engine.watchdog import OverdueError, Patience, Watchdog
from regnum.storage.errors import InputError, RunError
from regnum.storage.paths import stop_if_of_the_machine
from regnum.storage.results.log import Commit, Failure
from regnum.storage.results.schema import Rows, Table
from regnum.storage.results.shards import RowWriter
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.wording import duration

DIED = "its worker crashed or ran out of memory, also with no other genome. Check the file, or give more --memory."
_Outputs = dict[str, tuple[GenomeStage[Any], list[Rows]]]  # by the stage's name


@dataclass(frozen=True)
class GenomeTask:
    label: str
    stages: Fused
    assignments: Sequence[Assignment]
    stored: Snapshot  # what the readers may recall
    staging: str
    patience: Patience

    def __call__(self) -> Commit:
        """A genome's own faults come back as data. One of the disk or the machine is raised, and stops the run."""
        receipt, writers = Commit(), dict[Table, RowWriter]()
        with ExitStack() as stack:
            watchdog = stack.enter_context(Watchdog(self.patience, self.stored.folder, self.staging))
            for assignment in self.assignments:
                if interrupts.requested():
                    break
                for stage, outputs in self._outputs(assignment, receipt, watchdog).values():
                    for table in stage.outputs:
                        if table not in writers:
                            writer = RowWriter(self.stored.folder, self.staging, table, stage.name, by_genome=True)
                            writers[table] = stack.enter_context(writer)
                        writers[table].add(assignment.subject.id, *(rows for rows in outputs if rows.table is table))
        receipt.put.files = {writer.path: writer.record for writer in writers.values()}
        return receipt

    def _outputs(self, assignment: Assignment, receipt: Commit, watchdog: Watchdog) -> _Outputs:
        subject, stages = assignment.subject, self.stages.among(assignment.analyses)
        visit = _Visit(assignment, stages, receipt, watchdog, self.patience.limit(assignment.seconds))
        try:
            return visit.run(SharedRead(partial(self._recall, subject.id)))
        except LeftOutError as reason:
            receipt.put.failures.pop(subject.id, None)
            receipt.put.left_out[subject.id] = str(reason)
            return {}

    def _recall(self, genome: str, table: Table) -> pa.Table | None:
        try:
            return self.stored.read(table.name, genomes=[genome]) if genome in self.stored.genomes(table.name) else None
        except FileNotFoundError:
            return None  # the driver has rewritten the shard since


@dataclass
class _Visit:
    """Of one genome by each analysis, which gives all of its stages or none. The first failure is recorded."""

    assignment: Assignment
    stages: Fused
    receipt: Commit
    watchdog: Watchdog
    limit: float  # seconds, for the reading and for each stage
    step: str = ""  # that is under way
    outputs: _Outputs = field(default_factory=dict)

    def run(self, reading: SharedRead) -> _Outputs:
        subject, genomes, checksums = self.assignment.subject, {}, dict[str, str]()
        for name, each in self.stages.analyses.items():
            with self._failing_alone(each.reader.step), self.watchdog.watching(self.limit, subject.id):
                genomes[name], own = each.reader.read(subject, reading)
                checksums |= own
        # A key depends on which files have been read, so the keys wait for all the readers.
        sources = {
            role: source | {"checksum": checksums.get(role) or source["checksum"] or ""}
            for role, source in subject.sources.items()
        }
        for name, genome in genomes.items():
            each = self.stages.analyses[name]
            with self._failing_alone(each.reader.step):
                keys = each.keys(subject.with_sources(sources))
                own_outputs = dict(self._stale_outputs(each.per_genome, keys, genome))
                self.outputs |= own_outputs
                self.receipt.put.keys |= {f"{stage}/{subject.id}": keys[stage] for stage in own_outputs}
                self.receipt.put.sources[subject.id] = sources
        return self.outputs

    def _stale_outputs(
        self, stages: Sequence[GenomeStage[Any]], keys: dict[str, str], genome: Any
    ) -> Iterator[tuple[str, tuple[GenomeStage[Any], list[Rows]]]]:
        for stage in stages:
            key, self.step = keys[stage.name], stage.name
            if self.assignment.stored_keys.get(stage.name, key) != key and stage.name not in self.outputs:
                with self.watchdog.watching(self.limit, self.assignment.subject.id, stage.name):
                    rows = list(stage.run(genome))
                yield stage.name, (stage, rows)

    @contextmanager
    def _failing_alone(self, step: str) -> Iterator[None]:
        self.step = step
        try:
            yield
        except LeftOutError, RunError:
            raise
        except Exception as error:
            self.receipt.put.failures.setdefault(self.assignment.subject.id, self._failure(error))

    def _failure(self, error: Exception) -> Failure:
        if isinstance(error, InputError):
            return Failure(stage=self.step, path=error.path, reason=error.problem)
        if isinstance(error, OverdueError):
            reason = (
                f"twice hung its worker for over {duration(self.limit)}. Check the file, or raise --genome-timeout."
            )
        elif isinstance(error, MemoryError):
            reason = DIED
        else:
            reason = (
                f"met a fault in regnum itself ({type(error).__name__}: {error}). Please report it, with this file."
            )
        failure = failure_of(self.assignment.subject, self.step, reason)
        stop_if_of_the_machine(failure["path"], error)
        return failure


def failure_of(subject: Subject, step: str, reason: str) -> Failure:
    return Failure(stage=step, path=next(iter(subject.sources.values()))["path"], reason=reason)
