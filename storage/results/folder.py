"""A results folder, local or behind a URL, with the few atomic steps that the store is built on."""

import errno
import os
import shutil
import uuid
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, ClassVar

from regnum.storage import paths
from regnum.storage.remote import objects
from regnum.storage.remote.threads import map_requests

ARRAY_METADATA = "zarr.json"  # an array is there when this is, so it comes last and goes first


@dataclass(frozen=True)
class Folder(ABC):
    """Names are relative to the folder and use ``/``. It holds no connection, so each worker makes its own."""

    location: str  # an absolute path, or a URL
    is_local: ClassVar[bool]

    @staticmethod
    def at(location: str | os.PathLike[str]) -> Folder:
        text = paths.absolute(os.path.expanduser(location))
        return RemoteFolder(text) if paths.is_url(text) else LocalFolder(text)

    def __str__(self) -> str:
        return self.location

    def url(self, name: str) -> str:
        return f"{self.location}/{name}" if name else self.location

    def each[T, R](self, step: Callable[[T], R], items: Collection[T]) -> list[R]:
        """Take steps that do not depend on one another."""
        return map_requests(step, items, is_remote=not self.is_local)

    def fetch_ahead(self, names: Collection[str]) -> None:
        """These are about to be opened, one after the other."""
        if not self.is_local:
            self.each(self.open, names)

    def write(self, name: str, data: bytes) -> None:
        with self.replacing(name) as file:
            file.write(data)

    def create(self, name: str, data: bytes) -> bool:
        """Make a file only if there is none of that name. False if someone else's is there."""
        return self._create(name, data) or self.read(name) == data  # NFS and S3 can deny a write that got through

    @abstractmethod
    def exists(self, name: str = "") -> bool: ...

    @abstractmethod
    def is_file(self) -> bool:
        """Whether a file has the place of the folder itself."""

    @abstractmethod
    def present(self, names: Collection[str]) -> set[str]:
        """Those that exist."""

    @abstractmethod
    def sizes(self, names: Collection[str]) -> dict[str, int]:
        """Of those that exist. A folder has the size of all its files."""

    @abstractmethod
    def names(self, folder: str = "") -> list[str]: ...

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    @abstractmethod
    def open(self, name: str) -> BinaryIO:
        """A file that never changes under its name."""

    @abstractmethod
    def writing(self, name: str) -> AbstractContextManager[BinaryIO]:
        """A new file, which is stored for good when the block ends."""

    @abstractmethod
    def replacing(self, name: str) -> AbstractContextManager[BinaryIO]:
        """Make or replace a file; a reader sees all of it or none."""

    @abstractmethod
    def move(self, source: str, target: str, *, is_array: bool = False) -> None: ...

    @abstractmethod
    def delete(self, name: str, *, is_folder: bool = False) -> None: ...

    @abstractmethod
    def sync(self, name: str, *, recursive: bool = False) -> None:
        """Flush a folder's entries, and with `recursive` its files, so that they outlast a power cut."""

    @abstractmethod
    def _create(self, name: str, data: bytes) -> bool: ...


class LocalFolder(Folder):
    is_local = True

    def exists(self, name: str = "") -> bool:
        try:
            os.stat(self.url(name))
        except FileNotFoundError, NotADirectoryError:  # any other error is no proof that a file is lost
            return False
        return True

    def is_file(self) -> bool:
        return os.path.isfile(self.location)

    def present(self, names: Collection[str]) -> set[str]:
        return set(filter(self.exists, names))

    def sizes(self, names: Collection[str]) -> dict[str, int]:
        def size(path: Path) -> int:
            return sum(map(size, path.iterdir())) if path.is_dir() else path.stat().st_size

        return {name: size(Path(self.url(name))) for name in self.present(names)}

    def names(self, folder: str = "") -> list[str]:
        try:
            return sorted(os.listdir(self.url(folder)))
        except FileNotFoundError, NotADirectoryError:
            return []

    def read(self, name: str) -> bytes:
        return Path(self.url(name)).read_bytes()

    def open(self, name: str) -> BinaryIO:
        return open(self.url(name), "rb")

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        with open(self._with_parents(name), "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())

    @contextmanager
    def replacing(self, name: str) -> Iterator[BinaryIO]:
        with self._aside(name) as aside:
            with self.writing(aside) as file:
                yield file
            self.move(aside, name)

    def move(self, source: str, target: str, *, is_array: bool = False) -> None:
        os.replace(self.url(source), self._with_parents(target))

    def delete(self, name: str, *, is_folder: bool = False) -> None:
        with suppress(FileNotFoundError):
            (shutil.rmtree if os.path.isdir(self.url(name)) else os.remove)(self.url(name))

    def sync(self, name: str, *, recursive: bool = False) -> None:
        top = Path(self.url(name))
        for path in (top, *(top.rglob("*") if recursive else ())):
            descriptor = os.open(path, os.O_RDONLY)
            with suppress(OSError):  # some network file systems cannot flush a folder
                os.fsync(descriptor)
            os.close(descriptor)

    def _create(self, name: str, data: bytes) -> bool:
        try:
            with self._aside(name) as aside:
                with self.writing(aside) as file:
                    file.write(data)
                _link(self.url(aside), self.url(name))
            self.sync(name.rpartition("/")[0])
        except OSError:
            if not self.exists(name):
                raise
            return False
        return True

    def _with_parents(self, name: str) -> str:
        os.makedirs(os.path.dirname(self.url(name)), exist_ok=True)
        return self.url(name)

    @contextmanager
    def _aside(self, name: str) -> Iterator[str]:
        aside = f"{name}.{uuid.uuid4().hex}.tmp"
        try:
            yield aside
        finally:
            self.delete(aside)


class RemoteFolder(Folder):
    """An object appears whole or not at all, but there is no renaming, and a folder is only a prefix."""

    is_local = False

    def exists(self, name: str = "") -> bool:
        return objects.look_up(self.url(name)) is not None

    def is_file(self) -> bool:
        return paths.is_file(self.location) and paths.size_and_stamp(self.location)[0] > 0  # else an emptied folder

    def present(self, names: Collection[str]) -> set[str]:
        return self._beside(names, is_deep=False).keys() & names

    def sizes(self, names: Collection[str]) -> dict[str, int]:
        found = self._beside(names, is_deep=True)
        return {name: found[name] for name in names if name in found}

    def names(self, folder: str = "") -> list[str]:
        return sorted(objects.listing(self.url(folder)))

    def read(self, name: str) -> bytes:
        return objects.read(self.url(name))

    def open(self, name: str) -> BinaryIO:
        return objects.open_shard(self.url(name))

    def writing(self, name: str) -> AbstractContextManager[BinaryIO]:
        return objects.writing(self.url(name))

    replacing = writing

    def move(self, source: str, target: str, *, is_array: bool = False) -> None:
        """Safe to repeat while the source, or an array's metadata, is still there."""

        def copy(tail: str) -> None:
            objects.copy(self.url(source + tail), self.url(target + tail))

        last = f"/{ARRAY_METADATA}" * is_array
        shards = {f"/{name}" for name in self._objects_in(source)} - {last} if is_array else set()
        self.each(copy, shards)
        copy(last)
        self.delete(source + last)
        self.each(self.delete, [source + tail for tail in shards])

    def delete(self, name: str, *, is_folder: bool = False) -> None:
        names = [f"{name}/{inner}" for inner in self._objects_in(name)] if is_folder else [name]
        self.each(objects.delete, list(map(self.url, names)))

    def sync(self, name: str, *, recursive: bool = False) -> None:
        """The server has done so before it answers."""

    def _create(self, name: str, data: bytes) -> bool:
        return objects.create(self.url(name), data)

    def _objects_in(self, folder: str) -> Collection[str]:
        return objects.listing(self.url(folder), is_deep=True)

    def _beside(self, names: Collection[str], *, is_deep: bool) -> Counter[str]:
        """The bytes of whatever shares a folder with these, from one listing of each such folder."""
        folders, sizes = list({os.path.dirname(name) for name in names}), Counter[str]()
        listings = self.each(lambda folder: objects.listing(self.url(folder), is_deep=is_deep), folders)
        for folder, listing in zip(folders, listings, strict=True):
            for name, entry in listing.items():
                sizes[os.path.join(folder, name.partition("/")[0])] += entry.size
        return sizes


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS) or os.path.exists(target):
            raise
        os.rename(source, target)  # exFAT and SMB have no hard links; there the lease alone keeps runs apart
