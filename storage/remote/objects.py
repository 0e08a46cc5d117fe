"""List, read, write and delete objects. A name is never taken for a pattern, nor an outage for an absence."""

import io
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from typing import Any, BinaryIO, NamedTuple, cast

from regnum.storage.errors import RefusedError
from regnum.storage.remote.requests import RejectedError, bucket_of, is_s3, request

BLOCK_BYTES = 8 << 20
_SMALL_SHARD_BYTES = 256 << 10
_STAMPS = ("ETag", "etag", "mtime", "created")  # what the file systems call that which changes with the content


class Entry(NamedTuple):
    size: int = 0
    stamp: str = ""
    is_folder: bool = False

    @classmethod
    def of(cls, details: dict[str, Any]) -> Entry:
        if details["type"] == "directory":
            return FOLDER
        stamp = next(filter(None, map(details.get, _STAMPS)), None) or uuid.uuid4()
        return cls(details["size"] or 0, str(stamp).strip('"'))


FOLDER = Entry(is_folder=True)


def look_up(url: str) -> Entry | None:
    """None if there is neither an object nor a prefix of that name."""
    try:
        entry = Entry.of(request(url, lambda system: system.info(url)))
    except FileNotFoundError:
        return None
    # Consoles and some servers stand an empty object in for a folder.
    return FOLDER if not entry.size and not entry.is_folder and listing(url) else entry


def listing(url: str, *, is_deep: bool = False) -> dict[str, Entry]:
    """By name within `url`: its objects and prefixes, or with `is_deep` the objects at any depth."""

    def find(system: Any) -> dict[str, Entry]:
        top = system._strip_protocol(url).rstrip("/") + "/"
        depth = {} if is_deep else {"maxdepth": 1, "withdirs": True}
        if is_s3(url):  # asked in any other way, s3fs goes on to list the parent of a prefix that is empty
            found = system.find(bucket_of(url), prefix=top.partition("/")[2], detail=True, **depth)
        else:
            found = system.find(url, detail=True, **depth)
        inside = (name for name in found if name.startswith(top) and not name.endswith("/"))
        return {name.removeprefix(top): Entry.of(found[name]) for name in inside}

    return request(url, find)


def read(url: str, start: int | None = None, end: int | None = None) -> bytes:
    try:
        return bytes(request(url, lambda system: system.cat_file(url, start=start, end=end)))
    except RejectedError as error:
        if error.status != 416:  # a range beyond the end, as any is of an empty object
            raise
    return b""


def open_object(url: str, block_bytes: int = BLOCK_BYTES) -> BinaryIO:
    """One that fits in a block costs one request."""
    start = read(url, 0, block_bytes)
    return io.BufferedReader(_Large(url, start), block_bytes) if len(start) == block_bytes else io.BytesIO(start)


def open_shard(url: str) -> BinaryIO:
    """An object that never changes, and of which only some columns may be wanted. Small ones are kept."""
    start = _start_of_shard(url)
    return io.BufferedReader(_Large(url, start), 1 << 20) if len(start) == _SMALL_SHARD_BYTES else io.BytesIO(start)


@lru_cache(maxsize=256)
def _start_of_shard(url: str) -> bytes:
    return read(url, 0, _SMALL_SHARD_BYTES)


@contextmanager
def writing(url: str) -> Iterator[BinaryIO]:
    """Gathered in a temporary file, so that nothing is uploaded after an error, and the upload can be repeated."""
    suffix = os.path.splitext(url)[1]  # s3fs takes the content type from it
    with tempfile.NamedTemporaryFile(prefix="regnum-", suffix=suffix) as file:
        yield cast(BinaryIO, file.file)
        file.flush()
        request(url, lambda system: system.put_file(file.name, url))


def write(url: str, data: bytes) -> None:
    request(url, lambda system: system.pipe_file(url, data))


def create(url: str, data: bytes) -> bool:
    """Write only if there is no such object. False if there is, be it from a first try whose answer was lost."""
    try:
        request(url, lambda system: system.pipe_file(url, data, mode="create"))
    except RejectedError as error:
        if error.status == 501:
            raise without_conditional_writes(url) from None
        if error.status not in (409, 412):
            raise
        return False
    return True


def without_conditional_writes(url: str) -> RefusedError:
    return RefusedError(
        f"{url} is on storage that cannot refuse to create an object twice (If-None-Match), so two runs could damage "
        "the results. Use a server that has conditional writes, or a local folder."
    )


def copy(source: str, target: str) -> None:
    request(source, lambda system: system.cp_file(source, target))


def delete(url: str) -> None:
    with suppress(FileNotFoundError):
        request(url, lambda system: system.rm_file(url))


class _Large(io.RawIOBase):
    """An object of which only the start has been fetched. s3fs notices if it is replaced while the rest is."""

    def __init__(self, url: str, start: bytes) -> None:
        self._url, self._start, self._position = url, start, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (self._file.size if whence == io.SEEK_END else self._position * whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._start[self._position : self._position + len(buffer)] or self._fetch(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(BLOCK_BYTES), b""))

    @cached_property
    def _file(self) -> Any:
        return request(self._url, lambda system: system.open(self._url, "rb", cache_type="none"))

    def _fetch(self, size: int) -> bytes:
        file = self._file

        def fetch(_: object) -> bytes:
            file.seek(self._position)
            return bytes(file.read(size))

        return request(self._url, fetch)
