"""The one place that sets numba's options and its disk cache.

numba's own cache goes stale when a helper in another file is edited, fails at import when nothing is
writable, and can be corrupted by processes that save different signatures at once. So the cache folder is
named by a hash of all kernel sources, and each kernel has one signature, read from its annotations.
"""

import functools
import hashlib
import inspect
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import llvmlite.binding
import numba
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# numpy's error model leaves out the test for division by zero, which would stop loops from vectorising.
# No kernel is called from C, and the wrapper for that would add a twelfth to the time of compiling.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SCALARS = {int: "int64", float: "float64", bool: "boolean"}


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        # numba reads this setting only here; the user's own functions keep theirs.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = theirs

    def load_overload(self, signature: str, context: Any) -> Any:
        """numba would first load its whole compiler, a fifth of a short run. Compiled code needs only the runtime."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class Kernel[**P, R]:
    """A function that is compiled, or loaded from the cache, when it is first called."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self._compiled: Callable[P, R] | None = None
        functools.update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return (self._compiled or self.compile())(*args, **kwargs)

    def compile(self) -> Callable[P, R]:
        if self._compiled is None:
            dispatcher: Any = numba.njit(**_OPTIONS)(self._function)
            if folder := cache_folder():
                dispatcher._cache = _Cache(self._function, folder)
            dispatcher.compile(self._signature())
            dispatcher.disable_compile()
            self._compiled = cast(Callable[P, R], dispatcher)
            if marker := self._marker():
                marker.touch()
        return self._compiled

    @property
    def is_ready(self) -> bool:
        """Whether a call would start without the seconds that compiling takes."""
        marker = self._marker()
        return self._compiled is not None or (marker is not None and marker.exists())

    def _marker(self) -> Path | None:
        folder = cache_folder()
        return folder and folder / f"{self._function.__module__}.{self._function.__name__}.ready"

    def _signature(self) -> str:
        annotations = (p.annotation for p in inspect.signature(self._function).parameters.values())
        return "(" + "".join(f"{_SCALARS.get(a) or a.__metadata__[0]}, " for a in annotations) + ")"


_KERNELS: list[Kernel[..., Any]] = []


def kernel[**P, R](function: Callable[P, R]) -> Kernel[P, R]:
    """Compile a function that Python calls. numba checks no bounds, so its caller must."""
    _KERNELS.append(compiled := Kernel(function))
    return compiled


def helper[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call."""
    return cast(Callable[P, R], numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def uncompiled_kernels() -> list[Kernel[..., Any]]:
    """The kernels of the modules imported so far that neither this process nor the cache holds."""
    return [each for each in _KERNELS if not each.is_ready]


@functools.cache
def cache_folder() -> Path | None:
    """The user's cache folder, else a private temporary one, else None."""
    fingerprint = hashlib.sha256()
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        fingerprint.update(source.read_bytes())
    context = (
        __file__,
        sys.implementation.cache_tag,
        numba.__version__,
        numba.config.BOUNDSCHECK,
        numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name(),
    )
    fingerprint.update(repr(context).encode())

    preferred = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("regnum"))
    temporary = Path(tempfile.gettempdir(), f"regnum-{os.getuid()}")
    for base in (preferred, temporary):
        folder = base / f"kernels-{fingerprint.hexdigest()[:16]}"
        try:
            base.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Cached kernels are run, so a folder that another user made in a shared place is not trusted.
            if base is temporary and base.lstat().st_uid != os.getuid():
                continue
            folder.mkdir(exist_ok=True)
        except OSError:
            continue
        if os.access(folder, os.W_OK):
            return folder
    return None
