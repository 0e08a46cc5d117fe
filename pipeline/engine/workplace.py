"""Give a run an executor once it has work: this process, a cluster of our own, or the user's."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING

import numpy as np

from regnum.pipeline.engine.clusters.openssl import portable_mend
from regnum.pipeline.engine.compiling import compile_kernels
from regnum.pipeline.engine.executors import Executor, InProcess
from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.engine.resources import Resources, Work
from regnum.storage.results.store import Store
from regnum.storage.wording import counted

if TYPE_CHECKING:
    from regnum.pipeline.engine.clusters.cluster import Cluster


class Workplace(ExitStack):
    """A cluster, once started, is kept until the block ends, and is sized to the work if it is ours."""

    def __init__(self, resources: Resources, store: Store, progress: Progress) -> None:
        super().__init__()
        self.resources, self._store, self._progress = resources, store, progress
        self.inputs: Iterable[str] = ()  # the files that workers elsewhere must see
        self._cluster: Cluster | None = None
        self._here: InProcess | None = None

    def start(self, work: Work) -> Executor:
        if self._cluster:
            self._cluster.size_for(work)
            return self._cluster
        n_workers = self.resources.local_workers(work) if self.resources.is_local else 0
        if self.resources.is_local and not n_workers:
            return self._in_process()
        self._cluster = cluster = self.enter_context(self._opened(n_workers))
        cluster.size_for(work)
        cluster.wait_for_workers()
        if not self.resources.is_local:
            from regnum.pipeline.engine.clusters.vetting import Expectation

            cluster.vet(Expectation.of(self._store.folder, self._store.staging, self.inputs))
        link = cluster.client.dashboard_link
        self._progress.say(f"Dask cluster with {counted(cluster.n_workers, 'worker')}; dashboard: {link}")
        return cluster

    def _opened(self, n_workers: int) -> "AbstractContextManager[Cluster]":
        portable_mend()()  # first, or a scheduler in this process may lose workers as they join
        if self.resources.jobqueue:
            from regnum.pipeline.engine.clusters.batch import batch_jobs

            return batch_jobs(self.resources, self._progress)
        if not self.resources.is_local:
            from regnum.pipeline.engine.clusters.existing import existing_cluster

            return existing_cluster(self.resources, self._progress)
        from regnum.pipeline.engine.clusters.local import local_workers

        compile_kernels(self._progress)  # here, or every worker would compile for itself
        return local_workers(n_workers, self.resources, self._progress)

    def _in_process(self) -> InProcess:
        if not self._here:
            import scipy.linalg  # noqa: F401  # only a BLAS that is loaded can be limited, and numba loads this one
            from threadpoolctl import threadpool_limits

            compile_kernels(self._progress)
            self.enter_context(threadpool_limits(1))  # on busy cores, threaded BLAS is many times slower
            _keep_freed_memory()
            self._here = InProcess(self.resources)
        return self._here


def _keep_freed_memory() -> None:
    """Or every genome faults its buffers in anew, which takes a tenth of its time.

    Once glibc has freed a block of up to 32 MiB, it takes smaller ones from the heap and keeps twice as much there.
    """
    np.empty(31 << 20, np.uint8)
