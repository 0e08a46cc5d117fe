"""The folder that a download fills. Receipts tell regnum's files from the user's, which are never written over."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TextIO

import filelock

from regnum.pipeline.genomes.download.client import Client, TransferError
from regnum.pipeline.genomes.download.transfer import Listing, fetch_verified, md5_of
from regnum.storage.errors import InputError, RefusedError

STATE = ".regnum-download"  # hidden, so that no analysis looks into it

_FOREIGN = "regnum did not write this, or it has changed since. Move it away, or choose another folder."


class Receipt(NamedTuple):
    md5: str
    stamp: str


class Staged(NamedTuple):
    """A verified file, and where it waits: in its part, or already in its place."""

    name: str
    md5: str
    path: Path


class Target:
    """Any thread may `stage`. Only the one that opened the folder changes what the user sees."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._log = path / STATE / "receipts.tsv"
        self._receipts: dict[str, list[Receipt]] = {}
        with suppress(FileNotFoundError), self._log.open(encoding="utf-8", errors="replace") as log:
            for line in log:
                with suppress(ValueError):  # a line that a kill cut short
                    name, md5, stamp = line.rstrip("\n").split("\t")
                    self._receipts.setdefault(name, []).append(Receipt(md5, stamp))

    def is_untouched(self, name: str) -> bool:
        """Whether the file was verified and has kept its size and time since. It is not read."""
        path = self.path / name
        return path.is_file() and _stamp(path) in (receipt.stamp for receipt in self._receipts.get(name, ()))

    def check_free(self, name: str) -> None:
        if os.path.lexists(self.path / name) and not self._has_receipt(name, self._md5(name)):
            raise InputError(str(self.path / name), _FOREIGN)

    def stage(self, client: Client, listing: Listing, names: Sequence[str]) -> list[Staged]:
        """One try at bringing all of `names` to hand, so that they can be published together."""
        wanted = {name: listing.md5(name) for name in names}
        present = {name: self._md5(name) for name in names if os.path.lexists(self.path / name)}
        for name, md5 in present.items():
            if md5 != wanted[name] and not self._has_receipt(name, md5):
                raise TransferError(str(self.path / name), _FOREIGN)
        staged = []
        for name, md5 in wanted.items():
            if present.get(name) == md5:
                staged.append(Staged(name, md5, self.path / name))
            else:
                fetch_verified(client, listing, name, self._part(name))
                staged.append(Staged(name, md5, self._part(name)))
        return staged

    def publish(self, files: Sequence[Staged]) -> bool:
        """Put the files in place, and say whether any is new there."""
        for name, md5, path in files:
            # The receipt comes first, or a kill would leave a file of ours that looks like the user's.
            if (receipt := Receipt(md5, _stamp(path))) not in self._receipts.setdefault(name, []):
                with self._log.open("a", encoding="utf-8") as log:
                    log.write("\n" + "\t".join((name, *receipt)))
                self._receipts[name].append(receipt)
            path.replace(self.path / name)
        return any(file.path != self.path / file.name for file in files)

    def write(self, name: str, fill: Callable[[TextIO], object]) -> None:
        with self._part(name).open("w", encoding="utf-8", errors="replace", newline="") as file:
            fill(file)
        self.check_free(name)
        self.publish([Staged(name, md5_of(self._part(name)), self._part(name))])

    def remove(self, name: str) -> None:
        self.check_free(name)
        (self.path / name).unlink(missing_ok=True)

    def _part(self, name: str) -> Path:
        return self.path / STATE / f"{name}.part"

    def _md5(self, name: str) -> str:
        return md5_of(self.path / name) if (self.path / name).is_file() else ""

    def _has_receipt(self, name: str, md5: str) -> bool:
        return any(receipt.md5 == md5 for receipt in self._receipts.get(name, ()))


@contextmanager
def open_target(path: Path) -> Iterator[Target]:
    lock = filelock.FileLock(path / STATE / "lock")
    try:
        (path / STATE).mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise RefusedError(f"{path} is busy: another download is filling it. Wait for it to end.") from None
    except OSError as error:
        raise RefusedError(f"cannot write to {path} ({error.strerror}). Choose another folder.") from None
    try:
        yield Target(path)
    finally:
        lock.release()


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"
