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
        # Most files come in one piece, which is then not copied. Sequences shrink about 3.5-fold.
        step = os.path.getsize(path) * (4 if path.lower().endswith(COMPRESSION_SUFFIXES) else 1) + 4096
        pieces: list[bytes] = []
        total = 0
        while not pieces or len(pieces[-1]) == step:
            step = min(max(step, total), MAX_BYTES + 1 - total)
            pieces.append(content.read(step))
            if (total := total + len(pieces[-1])) > MAX_BYTES:
                raise InputError(path, f"holds more than {MAX_BYTES >> 30} GiB, far more than any genome's genes.")
        return np.frombuffer(b"".join(pieces), np.uint8)


def checksum(content: Bytes) -> str:
    """Of the decompressed bytes, so that zipping or unzipping a file does not make it another."""
    return "xxh128:" + xxhash.xxh3_128_hexdigest(content.data)
