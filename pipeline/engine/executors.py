"""What runs tasks, and the one that does so in this process."""

from collections import deque
from collections.abc import Iterator
from typing import Protocol

from regnum.pipeline.engine import interrupts
from regnum.pipeline.engine.resources import Resources
from regnum.storage.results.log import Commit


class Task(Protocol):
    @property
    def label(self) -> str:
        """What the dashboard calls it."""

    def __call__(self) -> Commit: ...


class Executor(Protocol):
    @property
    def n_workers(self) -> int: ...

    @property
    def memory(self) -> float:
        """The bytes that one task may take."""

    def run[T: Task](self, queue: deque[T]) -> Iterator[list[tuple[T, Commit | None]]]:
        """Empty the queue, which the caller may add to. Yields finished tasks; None if the worker died."""


class InProcess:
    n_workers = 1

    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    @property
    def memory(self) -> float:
        return self._resources.local_memory()

    def run[T: Task](self, queue: deque[T]) -> Iterator[list[tuple[T, Commit | None]]]:
        while queue:
            interrupts.check()
            task = queue.popleft()
            yield [(task, task())]
        interrupts.check()


def alone(executor: Executor, task: Task) -> Commit | None:
    """None if it dies twice. Dask blames every task that a dead worker had, and a job may be pre-empted."""
    for _ in range(2):
        if receipts := [each for done in executor.run(deque([task])) for _, each in done if each is not None]:
            return receipts[0]
    return None
