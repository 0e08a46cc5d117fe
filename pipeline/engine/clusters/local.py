"""Workers on this machine, which listen on loopback alone and share the run's memory."""

import gc
import importlib.machinery
import logging
import multiprocessing.resource_tracker
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import dask
import psutil
from distributed import Client, LocalCluster

from regnum.pipeline.engine.clusters.cluster import Cluster
from regnum.pipeline.engine.clusters.keys import temporary_security
from regnum.pipeline.engine.clusters.openssl import portable_mend
from regnum.pipeline.engine.clusters.settings import (
    HTTP_ADDRESS,
    SCHEDULER_SETTINGS,
    WORKER_ENVIRONMENT,
    WORKER_SETTINGS,
)
from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.engine.resources import Resources, Work

_OBJECTS_PER_COLLECTION = 100_000  # loading the libraries makes many objects and no garbage
_WEIGHING_SECONDS, _FULL = 0.2, 0.95


class LocalWorkers(Cluster):
    @property
    def n_workers(self) -> int:
        return len(self._deployment.worker_spec)

    def size_for(self, work: Work) -> None:
        wanted = max(self._resources.local_workers(work), self.n_workers)
        if (wanted := min(wanted, self._resources.workers or self._resources.fitting_workers(work))) != self.n_workers:
            self._deployment.scale(wanted)

    def _why_no_workers(self) -> str:
        return "They die as they start. Check that memory is free, and that the temporary folder has room."


@contextmanager
def local_workers(n_workers: int, resources: Resources, progress: Progress) -> Iterator[Cluster]:
    memory = resources.local_memory()
    if resources.memory:  # what a notebook already holds is not this run's
        memory = min(memory + _own_bytes(psutil.Process()), Resources().local_memory())
    with local_client(n_workers, memory) as client:
        yield LocalWorkers(client, resources, progress)


@contextmanager
def local_client(n_workers: int, memory: int) -> Iterator[Client]:
    """Processes with one thread each: parsing holds the GIL, and a crash takes every thread's task with it."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(SCHEDULER_SETTINGS | WORKER_SETTINGS))
        stack.enter_context(_environment_of_workers())
        stack.enter_context(_main_module_hidden())
        with _sigint_blocked():
            cluster = LocalCluster(
                n_workers=n_workers,
                threads_per_worker=1,
                memory_limit=memory,
                processes=True,
                host="127.0.0.1",
                security=temporary_security(),
                dashboard_address=None,
                scheduler_kwargs={"dashboard": True, "dashboard_address": HTTP_ADDRESS},
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
            client = stack.enter_context(Client(cluster, set_as_default=False))
        client.run(portable_mend())
        client.run(gc.set_threshold, _OBJECTS_PER_COLLECTION)
        stack.enter_context(_sharing(memory, cluster))
        yield client


@contextmanager
def _sharing(memory: int, cluster: LocalCluster) -> Iterator[None]:
    """When the run as a whole nears its memory, the largest worker is killed.

    With Dask's equal shares, one large tree would be killed while the other workers sat idle on theirs.
    """
    is_over = threading.Event()

    def weigh() -> None:
        while not is_over.wait(_WEIGHING_SECONDS):
            with suppress(psutil.Error):  # one has just died
                workers = [psutil.Process(pid) for nanny in list(cluster.workers.values()) if (pid := nanny.pid)]
                sizes = {worker: _own_bytes(worker) for worker in workers}
                if sizes and _own_bytes(psutil.Process()) + sum(sizes.values()) > _FULL * memory:
                    max(sizes, key=sizes.__getitem__).kill()

    threading.Thread(target=weigh, name="regnum memory", daemon=True).start()
    try:
        yield
    finally:
        is_over.set()


def _own_bytes(process: psutil.Process) -> int:
    """Less the libraries, which all share, where the system tells them apart."""
    sizes = process.memory_info()
    return int(sizes.rss - getattr(sizes, "shared", 0))


@contextmanager
def _environment_of_workers() -> Iterator[None]:
    """A nanny hands variables on through this process's own environment, and would leave them there."""
    before = {name: os.environ.get(name) for name in (*WORKER_ENVIRONMENT, "PYTHONHASHSEED")}
    os.environ.update(WORKER_ENVIRONMENT)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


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
