"""Every file among the files, folders, patterns and zip archives that a user names. Each real file comes once."""

import glob
import os
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from regnum.storage.errors import RefusedError
from regnum.storage.formats import archive


@dataclass
class Walk:
    """Dot files, ``__MACOSX`` and results folders are passed over without a word."""

    files: list[str] = field(default_factory=list)
    named: set[str] = field(default_factory=set)  # those that the user named one by one
    ignored: dict[str, str] = field(default_factory=dict)  # why, by path
    _seen: dict[str, str] = field(default_factory=dict)  # by real path

    def add(self, inputs: Sequence[str]) -> "Walk":
        for given in inputs:
            paths = [given] if os.path.lexists(given) else sorted(glob.glob(os.path.expanduser(given), recursive=True))
            if not paths:
                raise RefusedError(f"{given} does not exist.")
            for path in map(os.path.abspath, paths):
                if os.path.isdir(path):
                    self._add_folder(path)
                else:
                    self.named.add(path)
                    self._add_file(path, os.path.realpath(path))
        return self

    def _add_folder(self, top: str) -> None:
        folders, links = [top], []
        while folders:
            folder = folders.pop()
            if (real := os.path.realpath(folder)) in self._seen or os.path.exists(f"{folder}/_log/00000001.json"):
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
        try:
            members = archive.members(path)
        except (OSError, zipfile.BadZipFile, NotImplementedError, ValueError):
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


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return iter(
                sorted((entry for entry in entries if not _is_hidden(entry.name)), key=lambda entry: entry.name)
            )
    except OSError as error:
        raise RefusedError(f"cannot look into {folder} ({error.strerror}). Check its permissions.") from None
