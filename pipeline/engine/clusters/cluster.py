"""Tasks on any Dask cluster, whose workers may come and go."""

import math
import queue as queues
import time
import uuid
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, ClassVar

import cloudpickle
from distributed import Client, Future, KilledWorker

from regnum.pipeline.engine import interrupts
from regnum.pipeline.engine.clusters.openssl import portable_mend
from regnum.pipeline.engine.clusters.vetting import Expectation, portable_runner
from regnum.pipeline.engine.executors import Task
from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.engine.resources import Resources, Work
from regnum.storage.errors import RefusedError, RunError
from regnum.storage.results.log import Commit
from regnum.storage.wording import counted, duration, listing

_RECOUNT_SECONDS, _ANSWER_SECONDS, _PAUSE_SECONDS = 2.0, 10.0, 0.1
_QUEUED_PER_THREAD = 2
_GONE = "the cluster went away or cancelled the work. Run the same command again to resume."


class Cluster:
    usual_wait: ClassVar = 600.0  # seconds without any worker, after which a run stops

    def __init__(self, client: Client, resources: Resources, progress: Progress) -> None:
        self.client, self._resources, self._progress = client, resources, progress
        self._scheduler: Any = client.scheduler
        self._deployment: Any = client.cluster  # None for one that is reached by its address
        self._workers: Mapping[str, Mapping[str, Any]] = {}  # what the scheduler says of each, by address
        self._counted_at, self._last_seen = -math.inf, time.monotonic()
        self._expectation: Expectation | None = None
        if client.scheduler and str(client.scheduler.address).startswith("tls://"):
            client.run_on_scheduler(portable_mend())

    @property
    def n_workers(self) -> int:
        return max(sum(worker["nthreads"] for worker in self._workers.values()), 1)

    @property
    def memory(self) -> float:
        return min((worker["memory_limit"] or math.inf for worker in self._workers.values()), default=math.inf)

    def size_for(self, work: Work) -> None:
        """A cluster that is the user's keeps its size."""

    def wait_for_workers(self) -> None:
        self._look_after_workers()
        if not self._workers:
            self._progress.say(f"Waiting for a worker, for up to {duration(self._wait_seconds)}.")
        while not self._workers:
            time.sleep(_PAUSE_SECONDS)
            self._look_after_workers()

    def vet(self, expectation: Expectation) -> None:
        """The workers that are there now. One that joins later is vetted by its first task."""
        self._expectation = expectation
        answers = self.client.run(portable_runner(), cloudpickle.dumps(expectation), None, on_error="return")
        if unfit := [f"{worker}: {why}" for worker, why in sorted(answers.items()) if isinstance(why, str)]:
            raise RefusedError(
                f"{counted(len(unfit), 'worker')} of {len(answers):,} cannot do this run:{listing(unfit, 3)}"
            )

    def run[T: Task](self, queue: deque[T]) -> Iterator[list[tuple[T, Commit | None]]]:
        running: dict[Future[Commit | str], T] = {}
        finished: queues.SimpleQueue[Future[Commit | str]] = queues.SimpleQueue()
        runner, expectation = portable_runner(), self._expectation and cloudpickle.dumps(self._expectation)
        self._last_seen = time.monotonic()
        try:
            while queue or running:
                self._look_after_workers()
                while queue and len(running) < _QUEUED_PER_THREAD * self.n_workers:
                    task = queue.popleft()
                    key = f"{task.label}-{uuid.uuid4().hex}"
                    running[future := self.client.submit(runner, expectation, cloudpickle.dumps(task), key=key)] = task
                    future.add_done_callback(finished.put)
                with suppress(queues.Empty):
                    ready = [finished.get(timeout=_PAUSE_SECONDS), *(finished.get() for _ in range(finished.qsize()))]
                    yield [(running.pop(future), self._receipt(future)) for future in ready]
            interrupts.check()
        finally:
            for future in running:
                future.release()  # unlike cancelling, this does not wait for the scheduler

    def _receipt(self, future: Future[Commit | str]) -> Commit | None:
        """If its worker is lost before the receipt is fetched, Dask runs the task again."""
        while not future.cancelled():
            try:
                receipt: Commit | str = future.result(timeout=_ANSWER_SECONDS)
            except KilledWorker:
                return None
            except BaseException as error:
                if future.status == "error" or not (isinstance(error, OSError) or future.cancelled()):
                    raise
                self._look_after_workers()
                continue
            if isinstance(receipt, str):
                self._turn_away(future, receipt)
                return None
            return receipt
        raise RunError(_GONE)

    def _look_after_workers(self) -> None:
        interrupts.check()
        if self.client.status != "running":
            raise RunError(_GONE)
        if time.monotonic() - self._counted_at < _RECOUNT_SECONDS / (1 if self._workers else 10):
            return
        try:
            identity = self.client.sync(self._scheduler.identity, n_workers=-1, callback_timeout=_ANSWER_SECONDS)
        except OSError:  # a scheduler that does not answer is as good as one without workers
            identity = None
        self._workers = (
            {at: each for at, each in identity["workers"].items() if each["status"] != "paused"} if identity else {}
        )
        self._counted_at = time.monotonic()
        if self._workers:
            self._last_seen = self._counted_at
        elif self._counted_at - self._last_seen > self._wait_seconds:
            raise RunError(
                f"the cluster has had no worker for {duration(self._wait_seconds)}. {self._why_no_workers()}\n"
                "Finished work is kept: run the same command again, perhaps with a longer --worker-wait."
            )
        if identity:
            self._replace_lost()

    @property
    def _wait_seconds(self) -> float:
        return self._resources.worker_wait or self.usual_wait

    def _turn_away(self, future: Future[Commit | str], why: str) -> None:
        """The worker of this future is unfit. If this returns, the task is given to another."""
        raise RunError(f"a worker that joined later cannot do this run: {why}")

    def _replace_lost(self) -> None:
        """Dask's nanny restarts a worker that dies."""

    def _why_no_workers(self) -> str:
        return "Start some; or check that its scheduler answers, and that they have not paused for lack of memory."
