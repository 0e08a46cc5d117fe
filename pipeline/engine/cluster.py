"""Tasks on a Dask cluster.

Whoever reaches a Dask port can run code as its owner, and loopback does not keep out the other users of a
login node. So a cluster that regnum starts takes only its own temporary TLS key, and listens on loopback alone.
"""

import gc
import importlib.machinery
import logging
import multiprocessing.resource_tracker
import queue as queues
import signal
import sys
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask
from distributed import Client, Future, KilledWorker, LocalCluster

from regnum.pipeline.engine import interrupts
from regnum.pipeline.engine.executors import T
from regnum.pipeline.engine.job import Resources
from regnum.pipeline.engine.progress import Progress
from regnum.storage.errors import RefusedError, RunError
from regnum.storage.results.log import Commit
from regnum.storage.wording import counted

NO_WORKERS_SECONDS = 600.0
_CONNECT_ATTEMPTS, _CONNECT_SECONDS = 6, 5
_RECOUNT_SECONDS = 5.0
_QUEUED_PER_THREAD = 2
_OBJECTS_PER_COLLECTION = 100_000  # loading the libraries makes many objects and no garbage

_LOCAL_SETTINGS = {
    # TLS does not cover HTTP, so the pages that serve logs, task details or an API are left out.
    "distributed.scheduler.http.routes": ["distributed.http.statics"],
    "distributed.worker.http.routes": [],
    # A death comes straight back to the engine, which looks for the genome that caused it.
    "distributed.scheduler.allowed-failures": 0,
    "distributed.scheduler.worker-saturation": 1.0,
    # With the default, a worker that is restarting at the wrong moment is closed for good.
    "distributed.deploy.lost-worker-timeout": "1h",
    # Sampling stacks a hundred times a second takes the GIL from the one thread that works.
    "distributed.worker.profile.enabled": False,
    # On a machine with a worker on every core, each of these wake-ups takes time from one.
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.worker.memory.monitor-interval": "500ms",
    # Dask's default hands freed memory back at once, and every genome would fault its buffers in anew.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 128 << 20,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 32 << 20,
    "distributed.nanny.pre-spawn-environ.MALLOC_ARENA_MAX": 1,
}


class Cluster:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._n_threads, self._counted_at, self._last_seen = 0, -_RECOUNT_SECONDS, time.monotonic()

    @property
    def n_workers(self) -> int:
        now = time.monotonic()
        if now - self._counted_at >= _RECOUNT_SECONDS:
            self._n_threads, self._counted_at = sum(self._client.nthreads().values()), now
            if self._n_threads:
                self._last_seen = now
            elif now - self._last_seen > NO_WORKERS_SECONDS:
                raise RunError(
                    f"the cluster has had no worker for {NO_WORKERS_SECONDS:.0f} s. Start some and run again."
                )
        return max(self._n_threads, 1)

    def run(self, queue: deque[T]) -> Iterator[list[tuple[T, Commit | None]]]:
        running: dict[Future[Commit], T] = {}
        finished: queues.SimpleQueue[Future[Commit]] = queues.SimpleQueue()
        try:
            while queue or running:
                while queue and len(running) < _QUEUED_PER_THREAD * self.n_workers:
                    task = queue.popleft()
                    future = self._client.submit(task, key=f"{task.label}-{uuid.uuid4().hex}")
                    running[future] = task
                    future.add_done_callback(finished.put)
                ready = self._wait(finished)
                yield [(running.pop(future), _receipt(future)) for future in ready]
                interrupts.check()
        finally:
            if running and self._client.status == "running":
                self._client.cancel(list(running))

    def _wait(self, finished: "queues.SimpleQueue[Future[Commit]]") -> "list[Future[Commit]]":
        while self.n_workers:
            try:
                return [finished.get(timeout=0.1), *(finished.get() for _ in range(finished.qsize()))]
            except queues.Empty:
                interrupts.check()
        return []


def _receipt(future: "Future[Commit]") -> Commit | None:
    if future.cancelled():
        raise RunError("the cluster went away or cancelled the work. Run the same command again to resume.")
    try:
        receipt: Commit = future.result()
    except KilledWorker:
        return None
    return receipt


@contextmanager
def open_cluster(resources: Resources, n_workers: int, progress: Progress) -> Iterator[Cluster]:
    with ExitStack() as stack:
        if resources.client is not None:
            client = resources.client
        elif resources.scheduler is not None:
            client = stack.enter_context(_connected(resources.scheduler))
        else:
            client = stack.enter_context(local_client(n_workers))
        progress.say(
            f"Dask cluster with {counted(len(client.nthreads()), 'worker')}; dashboard: {client.dashboard_link}"
        )
        yield Cluster(client)


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    """In short attempts, so that Ctrl-C is heard."""
    with _dask_silenced():
        for attempts_left in reversed(range(_CONNECT_ATTEMPTS)):
            interrupts.check()
            try:
                client = Client(address, set_as_default=False, timeout=_CONNECT_SECONDS)
                break
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                if not attempts_left or not isinstance(error, OSError):
                    raise RefusedError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        with client:
            yield client


@contextmanager
def _dask_silenced() -> Iterator[None]:
    """When the scheduler goes away Dask logs tracebacks, and regnum says it in a line."""
    logger = logging.getLogger("distributed")
    before = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(before)


@contextmanager
def local_client(n_workers: int) -> Iterator[Client]:
    """Processes with one thread each: parsing holds the GIL, and a crash takes every thread's task with it."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
        stack.enter_context(_main_module_hidden())
        with _sigint_blocked():
            cluster = LocalCluster(
                n_workers=n_workers,
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                security=True,
                dashboard_address=None,
                scheduler_kwargs={"dashboard": True, "dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
            client = stack.enter_context(Client(cluster, set_as_default=False))
        client.run(gc.set_threshold, _OBJECTS_PER_COLLECTION)
        yield client


@contextmanager
def _sigint_blocked() -> Iterator[None]:
    """Workers inherit the block, so Ctrl-C, which the terminal sends to them too, reaches only the driver."""
    multiprocessing.resource_tracker.ensure_running()  # starting it would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _main_module_hidden() -> Iterator[None]:
    """A spawned process runs the user's script again, unless the main module is itself named ``__main__``.

    Without this, a script with no ``if __name__`` guard would work until its job grew big enough for a cluster.
    """
    main = sys.modules["__main__"]
    before, main.__spec__ = getattr(main, "__spec__", None), importlib.machinery.ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = before
