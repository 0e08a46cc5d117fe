"""More records than memory should hold, dealt into buckets that are read back one at a time."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from regnum.kernels.arrays import Ints, offsets_of

Records = np.ndarray[Any, Any]  # of a structured type

AT_ONCE = 1 << 20  # records that wait in memory, and a good size for a bucket


class Buckets:
    def __init__(self, file: IO[bytes], dtype: np.dtype[Any], n_buckets: int) -> None:
        self._file, self._dtype, self.n_buckets = file, dtype, n_buckets
        self._waiting: list[tuple[Records, Ints]] = []
        self._n_waiting = 0
        self._runs: list[Ints] = []  # for each write, where every bucket begins in the file and the last one ends

    def add(self, records: Records, buckets: Ints) -> None:
        self._waiting.append((records, buckets))
        self._n_waiting += len(records)
        if self._n_waiting >= AT_ONCE:
            self._write()

    def __iter__(self) -> Iterator[Records]:
        """Each bucket that has any records, from the first. Nothing may be added from here on."""
        self._write()
        for bucket in range(self.n_buckets):
            if content := b"".join(self._read(*run[bucket : bucket + 2].tolist()) for run in self._runs):
                yield np.frombuffer(content, self._dtype)

    def _write(self) -> None:
        if self._waiting:
            records, buckets = map(np.concatenate, zip(*self._waiting, strict=True))
            sizes = np.bincount(buckets, minlength=self.n_buckets) * self._dtype.itemsize
            self._runs.append(self._file.tell() + offsets_of(sizes))
            self._file.write(records.take(np.argsort(buckets)).tobytes())
        self._waiting, self._n_waiting = [], 0

    def _read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(end - start)


@contextmanager
def buckets_for(n_records: int, dtype: np.dtype[Any]) -> Iterator[Buckets]:
    """A few stay in memory. More go to a temporary file without a name, so that a kill leaves nothing behind."""
    with tempfile.SpooledTemporaryFile(AT_ONCE * dtype.itemsize) as file:
        yield Buckets(file, dtype, n_records // AT_ONCE + 1)
