"""Read a file, plain or compressed (gzip, bgzip, bzip2, xz, zstd) whatever its name says, whole or in blocks."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import xxhash
from xopen import xopen

from regnum.kernels.arrays import Bytes
from regnum.storage import limits
from regnum.storage.errors import InputError, RegnumError
from regnum.storage.formats.archive import open_raw, size_and_stamp
from regnum.storage.paths import stop_if_of_the_machine

COMPRESSION_SUFFIXES = (".gz", ".bgz", ".bz2", ".xz", ".zst")
BLOCK_BYTES = 16 << 20


class _SmallReads(io.BufferedReader):
    """A decompressor asks for half a megabyte at once, which is most of the cost of looking at a file's start."""

    def readinto(self, buffer: Any) -> int:
        return self.readinto1(memoryview(buffer)[:4096])


@contextmanager
def open_content(path: str, *, only_start: bool = False) -> Iterator[BinaryIO]:
    """The decompressed bytes of a file. Whatever goes wrong while reading them becomes an `InputError`."""
    with _open_both(path, only_start) as (_, content):
        yield content


@contextmanager
def _open_both(path: str, only_start: bool = False) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    try:
        with (
            open_raw(path, only_start=only_start) as raw,
            xopen(_SmallReads(raw, 4096) if only_start else raw, "rb", compresslevel=None, threads=0) as content,
        ):
            yield raw, content
    except RegnumError, MemoryError:
        raise
    except Exception as error:  # every codec has error classes of its own
        stop_if_of_the_machine(path, error)
        if isinstance(error, OSError) and error.errno:
            problem = f"cannot be read ({error.strerror}). Check the path and its permissions."
        else:
            fault = "is cut short" if isinstance(error, EOFError) else f"is corrupt ({error})"
            problem = f"the compressed file {fault}. Download or copy it again."
        raise InputError(path, problem) from None


def read_no_further(content: Any, n_bytes: int) -> bytes:
    """So many bytes, unless the file ends. `read` would unpack 128 kB to fill its buffer."""
    start = b""
    while len(start) < n_bytes and (more := content.read1(n_bytes - len(start))):
        start += more
    return start


def read_content(path: str, limit: int | None = None) -> Bytes:
    return Stream(path).whole(limit)


class Stream:
    """A file that can be read again and again. Reading it to its end sets `checksum`."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.checksum = ""  # of the decompressed bytes, so that zipping or unzipping a file does not make it another

    def whole(self, limit: int | None = None) -> Bytes:
        return np.frombuffer(b"".join(self.pieces(limit or limits.MAX_LOADED_BYTES)), np.uint8)

    def pieces(self, limit: int) -> Iterator[bytes]:
        digest, total = xxhash.xxh3_128(), 0
        with _open_both(self.path) as (raw, content):
            size, _ = size_and_stamp(self.path)
            # Most files come in one piece, which is then never copied.
            step = min(size * (8 if self.path.lower().endswith(COMPRESSION_SUFFIXES) else 1) + 4096, BLOCK_BYTES)
            while True:
                piece = content.read(step)
                total += len(piece)
                self._check_size(max(total, size), limit)
                if len(piece) == step:
                    self._check_expansion(piece, total, raw.tell())
                digest.update(piece)
                if len(piece) < step:
                    self.checksum = "xxh128:" + digest.hexdigest()
                    yield piece
                    return
                yield piece
                step = BLOCK_BYTES

    def blocks(self) -> Iterator[Bytes]:
        """Whole lines that end in LF or CRLF, without a BOM. Only a very long line of sequence is ever cut."""
        rest, self.checksum = b"", ""
        for number, piece in enumerate(self.pieces(limits.MAX_STREAMED_BYTES)):
            block = rest + piece if number else piece.removeprefix(codecs.BOM_UTF8)
            if b"\n" not in block:
                block = block.replace(b"\r", b"\n")
            if len(block) > 1 << 20 and block.count(b"\n", -(1 << 16)) > 1 << 14:
                raise InputError(self.path, "has megabytes of lines that hold next to nothing. It is damaged.")
            end = len(block) if self.checksum else block.rfind(b"\n") + 1
            if len(block) - end > limits.MAX_LINE_BYTES:
                if not block[end : end + 1000].isalpha():
                    raise InputError(
                        self.path, f"has a line of over {limits.MAX_LINE_BYTES >> 20} MiB. It is damaged, or not text."
                    )
                end = len(block)
            rest = block[end:]
            yield np.frombuffer(block, np.uint8, end)

    def _check_size(self, size: int, limit: int) -> None:
        if size > limit:
            raise InputError(
                self.path, f"holds more than {limit >> 20:,} MiB, the limit for its kind. Is it the right file?"
            )

    def _check_expansion(self, piece: bytes, n_out: int, n_in: int) -> None:
        """Masked DNA can shrink without bound, so it is given the longest benefit of the doubt."""
        if n_out > max(limits.TEXT_EXPANSION_FROM, limits.MAX_EXPANSION * n_in):
            sample = piece[-4096:]
            is_dna = len(sample.translate(None, b"ACGTNacgtn")) < 0.3 * len(sample)
            if not is_dna or n_out > limits.DNA_EXPANSION_FROM:
                raise InputError(
                    self.path, f"unpacks to over {limits.MAX_EXPANSION} times its size, which no genome does."
                )
