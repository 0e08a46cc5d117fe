"""Compile the kernels before a run needs them, on several cores.

Helper processes fill the disk cache. They are fresh interpreters that run this module, so they never import the
user's script. Whatever they fail to do is done here in the end, where an error can be seen.
"""

import gc
import inspect
import os
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import BinaryIO

from regnum.pipeline.engine import interrupts
from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.engine.resources import available_cores

_MOST_PROCESSES = 4  # the slowest package takes a third of the time, so more would only wait for it
_POLL_SECONDS = 0.05


def compile_kernels(progress: Progress) -> None:
    """Those of the modules that have been imported."""
    with compiling(progress):
        pass


@contextmanager
def compiling(progress: Progress) -> Iterator[None]:
    """The helpers work while the block runs. After it this process joins in, until all kernels are ready."""
    from regnum.kernels.jit import cache_folder, uncompiled_kernels

    if not uncompiled_kernels():
        yield
        return
    if cache_folder() is None:  # nothing can be handed on, so each process compiles what it calls
        progress.say("No cache folder is writable, so every run compiles anew. Set NUMBA_CACHE_DIR to one that is.")
        yield
        return
    progress.say("Compiling for this processor. This takes up to half a minute, the first time that an analysis runs.")
    packages = _packages()
    with _queue_of(len(packages)) as queue, _helpers(queue, packages) as helpers:
        yield
        _work_through(queue, packages, interrupts.check)
        while uncompiled_kernels() and any(helper.poll() is None for helper in helpers):
            interrupts.check()
            time.sleep(_POLL_SECONDS)
    for kernel in uncompiled_kernels():
        interrupts.check()
        kernel.compile()


def _packages() -> list[list[str]]:
    """The modules with work, by package, that of the longest kernel first.

    A package goes to one process, as its kernels call the same functions, which each process would compile again.
    """
    from regnum.kernels.jit import uncompiled_kernels

    modules, sizes = defaultdict[str, set[str]](set), Counter[str]()
    for kernel in uncompiled_kernels():
        if (package := kernel.__module__.rpartition(".")[0]).startswith("regnum.kernels"):
            modules[package].add(kernel.__module__)
            sizes[package] = max(sizes[package], len(inspect.unwrap(kernel).__code__.co_code))
    return [sorted(modules[package]) for package, _ in sizes.most_common()]


def _queue_of(n_items: int) -> BinaryIO:
    """A pipe with a byte for each item. Whichever process reads one has claimed it."""
    reading, writing = os.pipe()
    os.write(writing, bytes(range(n_items)))
    os.close(writing)
    return open(reading, "rb", buffering=0)


@contextmanager
def _helpers(queue: BinaryIO, packages: Sequence[Sequence[str]]) -> Iterator[list[subprocess.Popen[bytes]]]:
    command = [sys.executable, "-P", "-m", __name__, str(os.getpid()), *map(",".join, packages)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    helpers = []
    with ExitStack() as stack:
        for _ in range(min(available_cores(), _MOST_PROCESSES, len(packages)) - 1):
            with suppress(OSError):
                helper = subprocess.Popen(
                    command, stdin=queue, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment
                )
                helpers.append(stack.enter_context(helper))
                stack.callback(helper.kill)  # numba moves only whole files into its cache
        yield helpers


def _work_through(queue: BinaryIO, packages: Sequence[Sequence[str]], stop_if_asked: Callable[[], None]) -> None:
    from regnum.kernels.jit import uncompiled_kernels

    while claimed := os.read(queue.fileno(), 1):
        modules = {import_module(name).__name__ for name in packages[claimed[0]]}
        for kernel in uncompiled_kernels():
            if kernel.__module__ in modules:
                stop_if_asked()
                kernel.compile()


def _help(parent: str, *packages: str) -> None:
    def stop_if_orphaned() -> None:
        if os.getppid() != int(parent):
            sys.exit()

    gc.disable()  # the compiler makes many objects, and this process soon ends
    _work_through(sys.stdin.buffer, [package.split(",") for package in packages], stop_if_orphaned)


if __name__ == "__main__":
    _help(*sys.argv[1:])
