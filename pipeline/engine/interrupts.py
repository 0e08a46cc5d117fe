"""Ctrl-C and SIGTERM ask a run to stop, and it stops where it can commit what is done.

An exception raised at any instant could strike inside a commit, or inside numba, which reports it as another
error that would then be blamed on a genome. A second signal does raise at once; the store survives that too.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_stop = threading.Event()


def requested() -> bool:
    """Always false on a worker of a cluster."""
    return _stop.is_set()


def check() -> None:
    if requested():
        raise KeyboardInterrupt


def _handle(*_: object) -> None:
    check()
    _stop.set()


@contextmanager
def deferred() -> Iterator[None]:
    """Within this block a signal only sets `requested`; leaving the block then raises KeyboardInterrupt."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) is _handle:
        yield
        return
    before = {number: signal.signal(number, _handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
        check()
    except Exception:
        check()
        raise
    finally:
        _stop.clear()
        for number, handler in before.items():
            signal.signal(number, handler)
