"""Which regnum this is. Two checkouts can differ under one version number."""

import functools
import importlib.metadata
from pathlib import Path

import xxhash

from regnum import kernels, storage

_SUFFIXES = (".py", ".html", ".css", ".paml")


@functools.cache
def build() -> str:
    """The version, with a hash of the code."""
    code = xxhash.xxh3_64()
    for package in (kernels.__path__[0], storage.__path__[0], Path(__file__).parents[1]):
        for file in sorted(file for file in Path(package).rglob("*") if file.suffix in _SUFFIXES):
            code.update(file.read_bytes())
    return f"{importlib.metadata.version('regnum')} ({code.hexdigest()[:10]})"
