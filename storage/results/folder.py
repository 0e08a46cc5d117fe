"""A results folder on any fsspec file system, with the few atomic steps that the store is built on."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import fsspec

from regnum.storage.errors import RefusedError


@dataclass(frozen=True)
class Folder:
    """Names are relative to the folder and use ``/``."""

    location: str  # an absolute path, or a URL

    @classmethod
    def at(cls, location: str | os.PathLike[str]) -> "Folder":
        text = os.fspath(location).removeprefix("file://")
        return cls(text.rstrip("/") if "://" in text else os.path.abspath(os.path.expanduser(text)))

    def __str__(self) -> str:
        return self.location

    def __reduce__(self) -> tuple[type["Folder"], tuple[str]]:
        return Folder, (self.location,)  # each worker makes its own connection

    @property
    def is_local(self) -> bool:
        return "://" not in self.location

    @cached_property
    def fs(self) -> fsspec.AbstractFileSystem:
        if self.is_local:
            return fsspec.filesystem("file", auto_mkdir=True)
        try:
            return fsspec.url_to_fs(self.location, use_listings_cache=False)[0]
        except (ValueError, ImportError) as error:
            raise RefusedError(f"cannot use {self.location}: {error}") from None

    def url(self, name: str) -> str:
        return f"{self.location}/{name}" if name else self.location

    def exists(self, name: str = "") -> bool:
        return bool(self.fs.exists(self.url(name)))

    def size(self, name: str) -> int:
        return int(self.fs.du(self.url(name)) if self.fs.isdir(self.url(name)) else self.fs.size(self.url(name)))

    def names(self, folder: str = "") -> list[str]:
        try:
            return sorted(path.rstrip("/").rpartition("/")[2] for path in self.fs.ls(self.url(folder), detail=False))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def read(self, name: str) -> bytes:
        return bytes(self.fs.cat_file(self.url(name)))

    def open(self, name: str) -> BinaryIO:
        file: BinaryIO = self.fs.open(self.url(name), "rb")
        return file

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        """A new file, which is on disk when the block ends."""
        with self.fs.open(self.url(name), "wb") as file:
            yield file
            if self.is_local:
                file.flush()
                os.fsync(file.fileno())

    @contextmanager
    def replacing(self, name: str) -> Iterator[BinaryIO]:
        """Make or replace a file; a reader sees all of it or none."""
        with self._aside(name) as aside:
            with self.writing(aside) as file:
                yield file
            self.move(aside, name)

    def write(self, name: str, data: bytes) -> None:
        with self.replacing(name) as file:
            file.write(data)

    def create(self, name: str, data: bytes) -> bool:
        """Make a file only if there is none of that name. False if someone else's is there."""
        try:
            if self.is_local:
                with self._aside(name) as aside:
                    with self.writing(aside) as file:
                        file.write(data)
                    _link(self.url(aside), self.url(name))
                self.sync(name.rpartition("/")[0])
            else:
                self.fs.pipe_file(self.url(name), data, mode="create")
        except OSError:
            if not self.exists(name):
                raise
            return self.read(name) == data  # NFS and S3 can report an error for a write that got through
        return True

    def move(self, source: str, target: str) -> None:
        if self.is_local:
            os.makedirs(os.path.dirname(self.url(target)), exist_ok=True)
            os.replace(self.url(source), self.url(target))
        else:
            self.fs.mv(self.url(source), self.url(target), recursive=self.fs.isdir(self.url(source)))

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.fs.rm(self.url(name), recursive=True)

    def sync(self, name: str, *, recursive: bool = False) -> None:
        """Flush a local folder's entries, and with `recursive` its files, so that they outlast a power cut."""
        if self.is_local:
            top = Path(self.url(name))
            for path in (top, *(top.rglob("*") if recursive else ())):
                descriptor = os.open(path, os.O_RDONLY)
                with suppress(OSError):  # some network file systems cannot flush a folder
                    os.fsync(descriptor)
                os.close(descriptor)

    @contextmanager
    def _aside(self, name: str) -> Iterator[str]:
        aside = f"{name}.{uuid.uuid4().hex}.tmp"
        try:
            yield aside
        finally:
            self.delete(aside)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS) or os.path.exists(target):
            raise
        os.rename(source, target)  # exFAT and SMB have no hard links; there the lease alone keeps runs apart
