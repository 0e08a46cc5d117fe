"""Members of zip archives, read in place under the path ``archive.zip/member``. Nothing is ever unpacked."""

import functools
import re
import zipfile
from typing import Any

from regnum.storage import paths
from regnum.storage.memory import remembering
from regnum.storage.remote.objects import BLOCK_BYTES

_ARCHIVE_ENDS = re.compile(r"\.zip/", re.IGNORECASE)
_START_BYTES = 64 << 10  # fetched at once where only a file's start is wanted, or one member of many


def is_zip_name(path: str) -> bool:
    return path.lower().endswith(".zip")


def members(archive: str) -> list[str]:
    return sorted(info.filename for info in _opened(archive).infolist() if not info.is_dir())


def open_raw(path: str, *, only_start: bool = False) -> Any:
    """A file or a member. It has no `name`, so that a decompressor goes by the magic bytes."""
    if not (member := _member(path)):
        return paths.open_file(path, _START_BYTES if only_start else BLOCK_BYTES)
    archive, info = member
    file = archive.open(info)
    del file.name
    return file


def size_and_stamp(path: str) -> tuple[int, str]:
    """Of a file or a member."""
    if not (member := _member(path)):
        return paths.size_and_stamp(path)
    _, info = member
    return info.file_size, f"crc32:{info.CRC}"


def _member(path: str) -> tuple[zipfile.ZipFile, zipfile.ZipInfo] | None:
    for suffix in _ARCHIVE_ENDS.finditer(path):
        try:
            with remembering():
                if paths.is_file(place := path[: suffix.end() - 1]):
                    archive = _opened(place)
                    return archive, archive.getinfo(path[suffix.end() :])
        except KeyError, zipfile.BadZipFile:
            raise FileNotFoundError(2, "No such file or directory", path) from None
    return None


def _opened(archive: str) -> zipfile.ZipFile:
    return _opened_as_of(archive, paths.size_and_stamp(archive))


@functools.lru_cache(maxsize=4)
def _opened_as_of(archive: str, _: tuple[int, str]) -> zipfile.ZipFile:
    """Kept open, because listing an archive of thousands of genomes costs more than reading one of them."""
    return zipfile.ZipFile(paths.open_file(archive, _START_BYTES) if paths.is_url(archive) else archive)
