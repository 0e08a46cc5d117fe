"""Members of zip archives, read in place under the path ``archive.zip/member``. Nothing is ever unpacked."""

import functools
import os
import re
import zipfile
from typing import Any


def is_zip_name(path: str) -> bool:
    return path.lower().endswith(".zip")


def members(archive: str) -> list[str]:
    return sorted(info.filename for info in _opened(archive).infolist() if not info.is_dir())


def open_raw(path: str) -> Any:
    """A file or a member. It has no `name`, so that a decompressor goes by the magic bytes."""
    try:
        return open(os.open(path, os.O_RDONLY), "rb")
    except NotADirectoryError:
        archive, info = _member(path)
        file = archive.open(info)
        del file.name
        return file


def size_and_stamp(path: str) -> tuple[int, str]:
    """The stamp changes whenever the content does."""
    try:
        status = os.stat(path)
    except NotADirectoryError:
        _, info = _member(path)
        return info.file_size, f"crc32:{info.CRC}"
    # cp -p and rsync -t keep the modification time of other content; they cannot keep the change time.
    return status.st_size, f"{status.st_mtime_ns}:{status.st_ctime_ns}"


def _member(path: str) -> tuple[zipfile.ZipFile, zipfile.ZipInfo]:
    for suffix in re.finditer(r"\.zip/", path, re.IGNORECASE):
        if os.path.isfile(archive := path[: suffix.end() - 1]):
            try:
                return _opened(archive), _opened(archive).getinfo(path[suffix.end() :])
            except (KeyError, zipfile.BadZipFile):
                break
    raise FileNotFoundError(2, "No such file or directory", path)


def _opened(archive: str) -> zipfile.ZipFile:
    return _opened_as_of(archive, size_and_stamp(archive))


@functools.lru_cache(maxsize=4)
def _opened_as_of(archive: str, _: tuple[int, str]) -> zipfile.ZipFile:
    """Kept open, because listing an archive of thousands of genomes costs more than reading one of them."""
    return zipfile.ZipFile(archive)
