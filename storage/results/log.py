"""The commit log. The store holds what its log says, whatever other files lie about.

Entry N + 1 is created only if absent, so of two runs that read entry N only one can follow it.
"""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypedDict

from regnum.storage.errors import RefusedError, RunError
from regnum.storage.results.folder import Folder

FORMAT = 1
LOG = "_log"
CHECKPOINT_EVERY = 200


def in_unit(name: str, unit: str) -> str:
    """The name of a stage or an array within a named unit. That of "" is the setting with the unit's options."""
    return f"{name}@{unit}" if unit else name


def unit_of(stage: str) -> str:
    return stage.partition("@")[2]


class Source(TypedDict):
    path: str
    bytes: int
    stamp: str  # changes whenever the file does, so that an unchanged file need not be read again
    checksum: str | None  # None until the genome has been read; empty if that did not need this file


class Failure(TypedDict):
    stage: str
    path: str
    reason: str


class Needs(TypedDict):
    """What a result across genomes was made from. It is retired when any of that changes."""

    stages: list[str]
    genomes: list[str] | None  # None: all of them


class StoredFile(TypedDict):
    kind: Literal["table", "array", "text"]
    name: str
    stage: str
    by_genome: bool
    units: list[str]  # the genomes whose rows it holds, or else its one part
    rows: int
    bytes: int
    staged: str  # where it lies until it is published


@dataclass
class State:
    """What a store holds, or what one commit puts into it. A *result* is named ``stage/genome`` or ``stage/part``."""

    runs: dict[str, dict[str, Any]] = field(default_factory=dict)  # provenance, oldest first
    settings: dict[str, Any] = field(default_factory=dict)  # options that affect results
    recipes: dict[str, str] = field(default_factory=dict)  # stage -> hash of its version and parameters
    metadata: dict[str, dict[str, str]] = field(default_factory=dict)  # genome -> its row of the sheet
    extras: dict[str, Any] = field(default_factory=dict)  # "table/genome" -> its rows of a supplied table
    sources: dict[str, dict[str, Source]] = field(default_factory=dict)  # genome with results -> role -> file
    failures: dict[str, Failure] = field(default_factory=dict)  # by genome
    left_out: dict[str, str] = field(default_factory=dict)  # genome -> why
    keys: dict[str, str] = field(default_factory=dict)  # by result
    needs: dict[str, Needs] = field(default_factory=dict)  # by result
    files: dict[str, StoredFile] = field(default_factory=dict)  # by published name

    @property
    def known_genomes(self) -> set[str]:
        return {*self.sources, *self.failures, *self.left_out}

    @property
    def named_units(self) -> dict[str, Any]:
        """The options of each that the user has supplied, by its name."""
        return {name[1:]: value for name, value in self.settings.items() if name.startswith("@")}

    def units_of(self, analysis: str) -> dict[str, Any]:
        return {name: unit for name, unit in sorted(self.named_units.items()) if unit["analysis"] == analysis}

    @property
    def is_unfinished(self) -> bool:
        """Whether the last run is still at work, or was cut short."""
        return any(not run["finished"] for run in list(self.runs.values())[-1:])

    def results_of(self, named_units: Collection[str]) -> set[str]:
        return {name for name in self.needs if unit_of(name.partition("/")[0]) in named_units}

    def files_of(self, name: str, kind: str = "table") -> dict[str, StoredFile]:
        return {path: file for path, file in self.files.items() if (file["name"], file["kind"]) == (name, kind)}

    def names(self, kind: str) -> list[str]:
        return sorted({file["name"] for file in self.files.values() if file["kind"] == kind})

    def keys_of(self, stage: str) -> dict[str, str]:
        """The key of each of a stage's results, by its genome or part."""
        prefix = f"{stage}/"
        return {name.removeprefix(prefix): key for name, key in self.keys.items() if name.startswith(prefix)}

    def sections(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return iter(vars(self).items())


@dataclass
class Commit:
    put: State = field(default_factory=State)
    drop: dict[str, list[str]] = field(default_factory=dict)  # section of State -> its entries to delete

    def __bool__(self) -> bool:
        return any(entries for _, entries in self.put.sections()) or any(self.drop.values())

    def dropping(self, section: str) -> list[str]:
        return self.drop.setdefault(section, [])

    def absorb(self, other: Commit) -> None:
        for section, entries in other.put.sections():
            getattr(self.put, section).update(entries)
        for section, names in other.drop.items():
            self.dropping(section).extend(names)

    def apply_to(self, state: State) -> None:
        for section, names in self.drop.items():
            for name in names:
                getattr(state, section).pop(name, None)
        for section, entries in self.put.sections():
            getattr(state, section).update(entries)

    def encode(self, run: str) -> bytes:
        put = {section: entries for section, entries in self.put.sections() if entries}
        drop = {section: names for section, names in self.drop.items() if names}
        return json.dumps({"format": FORMAT, "run": run, "put": put, "drop": drop}, separators=(",", ":")).encode()

    @classmethod
    def read(cls, folder: Folder, name: str) -> Commit:
        try:
            entry = json.loads(folder.read(name))
            if entry["format"] > FORMAT:
                raise RefusedError(
                    f"{folder} was written by a newer regnum: its format is {entry['format']}, and this version "
                    f"reads formats up to {FORMAT}. Upgrade regnum to use it. Nothing was changed."
                )
            return cls(State(**entry["put"]), entry["drop"])
        except ValueError, KeyError, TypeError, FileNotFoundError:
            raise RefusedError(
                f"{folder.url(name)} is missing or damaged, so regnum cannot tell what the results hold. "
                "Restore that file from a backup, or run again into a new folder."
            ) from None


class Log:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.state = State()
        self.length = 0
        self.last = Commit()
        self.catch_up()

    def catch_up(self) -> None:
        """Apply the entries that have been written since the last call."""
        names = self.folder.names(LOG)
        newest = max((int(name[:8]) for name in names if re.fullmatch(r"\d{8}\.json", name)), default=0)
        checkpoints = [int(name[:8]) for name in names if re.fullmatch(r"\d{8}\.checkpoint\.json", name)]
        # The newest entry is always read itself: its files may still have to be published.
        start = max((number for number in checkpoints if number < newest), default=0)
        if start > self.length:
            self.state, self.length = Commit.read(self.folder, _checkpoint(start)).put, start
        entries = list(map(_entry, range(self.length + 1, newest + 1)))
        for commit in self.folder.each(partial(Commit.read, self.folder), entries):
            self._take(commit)

    def append(self, commit: Commit, run: str) -> None:
        if not self.folder.create(_entry(self.length + 1), commit.encode(run)):
            raise RunError(f"another run has taken over {self.folder}, so this one stops. No results were harmed.")
        self._take(commit)
        if self.length % CHECKPOINT_EVERY == 0:
            self.folder.write(_checkpoint(self.length), Commit(self.state).encode(run))
            # The one before stays, for a reader that has just listed it.
            self.folder.delete(_checkpoint(max(self.length - 2 * CHECKPOINT_EVERY, 0)))

    def _take(self, commit: Commit) -> None:
        commit.apply_to(self.state)
        self.length, self.last = self.length + 1, commit


def _entry(number: int) -> str:
    return f"{LOG}/{number:08}.json"


def _checkpoint(number: int) -> str:
    return f"{LOG}/{number:08}.checkpoint.json"
