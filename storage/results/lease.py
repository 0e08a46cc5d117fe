"""One writer at a time. The lease gives a second run a clear refusal; safety itself comes from the log."""

import json
import os
import socket
import threading
import time
from contextlib import suppress
from typing import TypedDict

from regnum.storage.errors import RefusedError, StorageError
from regnum.storage.remote.objects import without_conditional_writes
from regnum.storage.results.folder import Folder

LEASES = "_leases"
HEARTBEAT_SECONDS = 15
STALE_SECONDS = 120

_held_here: set[str] = set()  # by runs of this process, which may outlive one that could not delete its lease


class Holder(TypedDict):
    run: str
    host: str
    pid: int
    heartbeat: float


class Lease:
    """Leases are numbered, so that of two runs that find the same one stale only one makes the next."""

    def __init__(self, folder: Folder, run: str) -> None:
        self._folder, self._run = folder, run
        earlier = _numbers(folder)
        self._name = f"{LEASES}/{max(earlier, default=0) + 1}"
        if (holder := current_holder(folder)) or not self._claim():
            holder = holder or current_holder(folder)
            who = f" (process {holder['pid']} on {holder['host']})" if holder else ""
            raise RefusedError(
                f"{folder} is busy: another regnum run{who} is writing to it. Wait for it to end, or use another "
                f"folder. If it was killed on another machine, the folder is free after {STALE_SECONDS} s."
            )
        self.was_taken_over = bool(earlier)
        for number in earlier:
            folder.delete(f"{LEASES}/{number}")
        _held_here.add(run)
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, name="regnum lease", daemon=True)
        self._heart.start()

    def release(self) -> None:
        self._released.set()
        self._heart.join()
        _held_here.discard(self._run)
        with suppress(StorageError):  # the next run finds it stale
            self._folder.delete(self._name)

    def _claim(self) -> bool:
        """The log is safe only where a second create fails, so that is tried too."""
        if not self._folder.create(self._name, self._encode()):
            return False
        if self._folder.create(self._name, self._encode() + b"\n"):
            self._folder.delete(self._name)
            raise without_conditional_writes(self._folder.location)
        return True

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError, StorageError):  # a full or absent disk stops the run at its next commit
                self._folder.write(self._name, self._encode())

    def _encode(self) -> bytes:
        holder = Holder(run=self._run, host=socket.gethostname(), pid=os.getpid(), heartbeat=time.time())
        return json.dumps(holder).encode()


def current_holder(folder: Folder) -> Holder | None:
    """The run that is writing to the folder now, if any."""
    try:
        holder: Holder = json.loads(folder.read(f"{LEASES}/{max(_numbers(folder))}"))
    except ValueError, FileNotFoundError:
        return None
    if time.time() - holder["heartbeat"] > STALE_SECONDS:
        return None
    if holder["host"] != socket.gethostname():
        return holder
    is_at_work = holder["run"] in _held_here if holder["pid"] == os.getpid() else _is_alive(holder["pid"])
    return holder if is_at_work else None


def _numbers(folder: Folder) -> list[int]:
    return [int(name) for name in folder.names(LEASES) if name.isdigit()]


def _is_alive(pid: int) -> bool:
    import psutil

    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
