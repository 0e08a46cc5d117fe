"""Every file among the files, folders, patterns and zip archives that a user names. Each real file comes once."""

import os
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from regnum.storage import paths
from regnum.storage.errors import RefusedError
from regnum.storage.formats import archive
from regnum.storage.memory import Remembered
from regnum.storage.remote.threads import map_requests

_OF_RESULTS = "_log/00000001.json"


@dataclass
class Walk:
    """Dot files, ``__MACOSX`` and results folders are passed over without a word."""

    files: list[str] = field(default_factory=list)
    named: set[str] = field(default_factory=set)  # those that the user named one by one
    ignored: dict[str, str] = field(default_factory=dict)  # why, by path
    _seen: dict[str, str] = field(default_factory=dict)  # by real path

    def add(self, inputs: Sequence[str]) -> Walk:
        paths.look_up(map(paths.absolute, inputs))
        for given in inputs:
            if not (found := paths.matching(given)):
                raise RefusedError(f"{given} does not exist.")
            _look_into_archives(found)
            for path in found:
                if not paths.is_folder(path):
                    self.named.add(path)
                    self._add_file(path, paths.real(path))
                elif paths.is_url(path):
                    self._add_prefix(path)
                else:
                    self._add_folder(path)
        return self

    def _add_prefix(self, top: str) -> None:
        """In the order of a local folder: its files, then its folders."""
        names = sorted((name.split("/") for name in paths.objects_under(top)), key=lambda steps: (steps[:-1], steps))
        urls = ["/".join([top, *steps]) for steps in names if not any(map(_is_hidden, steps))]
        results = tuple(url.removesuffix(_OF_RESULTS) for url in urls if url.endswith(f"/{_OF_RESULTS}"))
        _look_into_archives(urls := [url for url in urls if not url.startswith(results)])
        for url in urls:
            self._add_file(url, url)

    def _add_folder(self, top: str) -> None:
        folders, links = [top], []
        while folders:
            folder = folders.pop()
            if (real := os.path.realpath(folder)) in self._seen or os.path.exists(f"{folder}/{_OF_RESULTS}"):
                continue
            self._seen[real] = folder
            subfolders = []
            for entry in _entries(folder):
                if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                    subfolders.append(entry.path)
                elif entry.is_symlink():
                    links.append(entry.path)
                elif entry.is_file():
                    self._add_file(entry.path, f"{real}/{entry.name}")
                else:
                    self.ignored[entry.path] = "it is a pipe or a device"
            folders += reversed(subfolders)
        for link in links:  # last, so that a file keeps its own name when both are there
            self._add_file(link, os.path.realpath(link))

    def _add_file(self, path: str, real: str) -> None:
        if real in self._seen:
            if self._seen[real] != path:
                self.ignored[path] = f"it is the same file as {self._seen[real]}"
            return
        self._seen[real] = path
        if archive.is_zip_name(path):
            self._add_archive(path)
        else:
            self.files.append(path)

    def _add_archive(self, path: str) -> None:
        if (members := _members(path)) is None:
            self.files.append(path)
            return
        for member in dict.fromkeys(members):
            steps = member.replace("\\", "/").split("/")
            if ".." in steps or not steps[0]:
                self.ignored[f"{path}/{member}"] = "its name points outside the archive"
            elif archive.is_zip_name(member):
                self.ignored[f"{path}/{member}"] = "an archive inside an archive is not opened"
            elif not any(_is_hidden(step) for step in steps if step != "."):
                self.files.append(f"{path}/{member}")


@Remembered
def _members(path: str) -> list[str] | None:
    """None if the archive cannot be opened."""
    try:
        return archive.members(path)
    except (OSError, zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        paths.stop_if_of_the_machine(path, error)
        return None


def _look_into_archives(found: Sequence[str]) -> None:
    map_requests(_members, [path for path in found if paths.is_url(path) and archive.is_zip_name(path)])


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return iter(
                sorted((entry for entry in entries if not _is_hidden(entry.name)), key=lambda entry: entry.name)
            )
    except OSError as error:
        paths.stop_if_of_the_machine(folder, error)
        raise RefusedError(f"cannot look into {folder} ({error.strerror}). Check its permissions.") from None
