"""A path to read from, which is local or a URL. `os.path.basename`, `dirname` and `join` serve both as they are."""

import errno
import glob
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from regnum.storage.errors import OF_THE_MACHINE, RefusedError, StorageError
from regnum.storage.memory import Remembered
from regnum.storage.remote import objects
from regnum.storage.remote.objects import BLOCK_BYTES, FOLDER, Entry
from regnum.storage.remote.requests import DeniedError, RejectedError, bucket_of
from regnum.storage.remote.secrets import refuse_secret
from regnum.storage.remote.threads import map_requests

PathLike = str | os.PathLike[str]

_WORTH_A_LISTING = 50  # objects under one prefix


def is_url(path: str) -> bool:
    return "://" in path and not path.startswith("/")


def absolute(path: PathLike) -> str:
    """The form in which a path is shown and stored."""
    text = os.fspath(path).removeprefix("file://")
    if text.startswith("s3:") and not re.match("s3://[^/]", text):
        raise RefusedError("an S3 URL is s3://BUCKET/PREFIX. In Python give it as a str, since a Path drops a slash.")
    return _normal(text) if is_url(text) else os.path.abspath(text)


def local(path: PathLike) -> Path:
    """For the few commands that write only to a disk."""
    if is_url(place := absolute(path)):
        raise RefusedError(f"{place}: this command writes to a local folder. Give one, and upload it afterwards.")
    return Path(path)


def real(path: str) -> str:
    return path if is_url(path) else os.path.realpath(path)


def exists(path: str) -> bool:
    return _entry(_normal(path)) is not None if is_url(path) else os.path.exists(path)


def is_folder(path: str) -> bool:
    return _entry(_normal(path)) == FOLDER if is_url(path) else os.path.isdir(path)


def is_file(path: str) -> bool:
    return _entry(_normal(path)) not in (None, FOLDER) if is_url(path) else os.path.isfile(path)


def common_folder(paths: Iterable[str]) -> str:
    """The deepest that holds all these files, folders and patterns. Empty if they lie on different storage."""
    places = list(map(absolute, paths))
    if len(buckets := {bucket_of(place) * is_url(place) for place in places}) != 1:
        return ""
    bucket = buckets.pop()
    folder = absolute(bucket + os.path.commonpath([place.removeprefix(bucket) or "/" for place in places]))
    while not is_folder(folder):
        folder = os.path.dirname(folder)
    return folder


def names_in(folder: str) -> list[str]:
    if is_url(folder):
        return sorted(_listed(folder))
    return sorted(os.listdir(folder)) if os.path.isdir(folder) else []


def objects_under(url: str) -> list[str]:
    """At any depth, by name within it."""
    return list(_listed(url, is_deep=True))


def matching(given: str) -> list[str]:
    """What is named so, or else what the pattern matches, as absolute paths."""
    if is_url(given := given.removeprefix("file://")):
        return [url] if exists(url := absolute(given)) else _matching_objects(url)
    found = [given] if os.path.lexists(given) else sorted(glob.glob(os.path.expanduser(given), recursive=True))
    return list(map(os.path.abspath, found))


def look_up(paths: Iterable[str]) -> None:
    """Learn of many URLs at once what would otherwise cost a request each, one after the other."""
    by_folder = defaultdict(list)
    for url in {path for path in paths if is_url(path) and not _entry.knows(path)}:
        by_folder[os.path.dirname(url)].append(url)
    map_requests(_listed, [folder for folder, urls in by_folder.items() if len(urls) >= _WORTH_A_LISTING])
    map_requests(_entry, [url for urls in by_folder.values() for url in urls if not _entry.knows(url)])


def size_and_stamp(path: str) -> tuple[int, str]:
    """The stamp changes whenever the content does."""
    if not is_url(path):
        try:
            status = os.stat(path)
        except OSError as error:
            stop_if_of_the_machine(path, error)
            raise
        # cp -p and rsync -t keep the modification time of other content; they cannot keep the change time.
        return status.st_size, f"{status.st_mtime_ns}:{status.st_ctime_ns}"
    if (entry := _entry(_normal(path))) is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    return entry.size, entry.stamp


def open_file(path: str, block_bytes: int = BLOCK_BYTES) -> BinaryIO:
    """It has no `name`. An object is fetched in blocks of the given size."""
    if not is_url(path):
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # a pipe that nobody writes to would never open
        os.set_blocking(descriptor, True)
        return open(descriptor, "rb", buffering=8192)  # most files are first only looked into
    with _denied_alone(path):
        return objects.open_object(_normal(path), block_bytes)


def stop_if_of_the_machine(path: str, error: BaseException) -> None:
    """Such an error says nothing of the file, and must not be held against its genome."""
    if isinstance(error, OSError) and error.errno in OF_THE_MACHINE:
        raise StorageError(
            f"{path} cannot be read just now ({error.strerror}). Mend the disk or the machine's limits, then run the "
            "same command again; what was finished is kept."
        ) from None


def _normal(url: str) -> str:
    refuse_secret(url)
    bucket = bucket_of(url)
    return bucket + posixpath.normpath("/" + url.removeprefix(bucket).lstrip("/")).rstrip("/")


@Remembered
def _entry(url: str) -> Entry | None:
    if url == bucket_of(url):
        return FOLDER  # listing it will say if it is not there
    try:
        return objects.look_up(url)
    except DeniedError, RejectedError:
        # A refused HEAD gives no reason. A listing does, or else shows that only this object is forbidden.
        return FOLDER if _listed(url) else _listed(os.path.dirname(url)).get(os.path.basename(url))


def _listed(url: str, *, is_deep: bool = False) -> dict[str, Entry]:
    found = objects.listing(url, is_deep=is_deep)
    _entry.learn({f"{url}/{name}": entry for name, entry in found.items()})
    return found


@contextmanager
def _denied_alone(url: str) -> Iterator[None]:
    """One forbidden object is like a file without permission. If its prefix is forbidden too, the fault is wider."""
    try:
        yield
    except DeniedError:
        objects.listing(url)
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), url) from None


def _matching_objects(pattern: str) -> list[str]:
    from fsspec.utils import glob_translate

    if not (magic := re.search(r"[^/]*[*?[]", pattern[len(bucket_of(pattern)) :])):
        return []
    cut = len(bucket_of(pattern)) + magic.start()
    top, rest = pattern[: cut - 1], pattern[cut:]
    names = set(_listed(top, is_deep="/" in rest or "**" in rest))
    folders = {name[: slash.start()] for name in names for slash in re.finditer("/", name)}
    _entry.learn({f"{top}/{name}": FOLDER for name in folders})
    fits = re.compile(glob_translate(re.sub(r"(?<=[^/*])\*\*+|\*\*+(?=[^/*])", "*", rest))).match
    return sorted(f"{top}/{name}" for name in names | folders if fits(name) and "/." not in f"/{name}")
