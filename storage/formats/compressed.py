"""Read a file whole, plain or compressed (gzip, bgzip, bzip2, xz, zstd), whatever its name says."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
import xxhash
from xopen import xopen

from regnum.kernels.arrays import Bytes
from regnum.storage.errors import InputError

MAX_BYTES = 2 << 30
COMPRESSION_SUFFIXES = (".gz", ".bgz", ".bz2", ".xz", ".zst")


@contextmanager
def open_content(path: str) -> Iterator[BinaryIO]:
    """The decompressed bytes of a file. Whatever goes wrong while reading them becomes an `InputError`."""
    try:
        # A file opened by its descriptor has no name, so xopen goes by the magic bytes.
        with open(os.open(path, os.O_RDONLY), "rb") as raw, xopen(raw, "rb", threads=0) as content:
            yield content
    except (InputError, MemoryError):
        raise
    except Exception as error:  # every codec has error classes of its own
        if isinstance(error, OSError) and error.errno:
            raise InputError(path, f"cannot be read ({error.strerror}). Check the path and its permissions.") from None
        fault = "is cut short" if isinstance(error, EOFError) else f"is corrupt ({error})"
        raise InputError(path, f"the compressed file {fault}. Download or copy it again.") from None


def read_content(path: str) -> Bytes:
    with open_content(path) as content:
        # Decompressing straight into one buffer saves copying it. Sequences shrink about 3.5-fold.
        expected = os.path.getsize(path) * (4 if path.lower().endswith(COMPRESSION_SUFFIXES) else 1)
        buffer, filled = np.empty(min(expected, MAX_BYTES) + 4096, np.uint8), 0
        while n_read := content.readinto(buffer[filled:].data):  # type: ignore[attr-defined]
            filled += n_read
            if filled > MAX_BYTES:
                raise InputError(path, f"holds more than {MAX_BYTES >> 30} GiB, far more than any genome's genes.")
            if filled == len(buffer):
                buffer.resize(min(2 * filled, MAX_BYTES + 1), refcheck=False)
        return buffer[:filled]


def checksum(content: Bytes) -> str:
    """Of the decompressed bytes, so that zipping or unzipping a file does not make it another."""
    return "xxh128:" + xxhash.xxh3_128_hexdigest(content.data)
