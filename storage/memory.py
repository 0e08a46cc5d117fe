"""What one command has learnt of its inputs, so that it asks once. The next command asks afresh."""

import functools
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_memory: ContextVar[dict[object, dict[str, Any]] | None] = ContextVar("memory", default=None)


@contextmanager
def remembering() -> Iterator[None]:
    token = _memory.set({} if (outer := _memory.get()) is None else outer)
    try:
        yield
    finally:
        _memory.reset(token)


class Remembered[T]:
    """A function of a path that is called once for each within `remembering`, also among threads."""

    def __init__(self, function: Callable[[str], T]) -> None:
        self._function = function
        functools.update_wrapper(self, function)

    def __call__(self, path: str) -> T:
        answers: dict[str, T] = _section(self)
        if path not in answers:
            with _section((self, "locks")).setdefault(path, threading.Lock()):
                if path not in answers:
                    answers[path] = self._function(path)
        return answers[path]

    def knows(self, path: str) -> bool:
        return path in _section(self)

    def learn(self, answers: Mapping[str, T]) -> None:
        _section(self).update(answers)


def _section(owner: object) -> dict[str, Any]:
    return {} if (memory := _memory.get()) is None else memory.setdefault(owner, {})
