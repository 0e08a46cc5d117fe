"""Whether a worker on another machine has the driver's regnum, and sees the driver's files."""

import os
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from regnum.pipeline.engine.clusters.openssl import portable_mend
from regnum.pipeline.engine.subjects import source_at
from regnum.pipeline.engine.version import build
from regnum.storage.errors import RegnumError
from regnum.storage.results.folder import Folder

_MOST_INPUTS = 64


@dataclass(frozen=True)
class Expectation:
    build: str
    folder: Folder
    token: str  # a file that the driver has put into the results
    inputs: tuple[str, ...]

    @classmethod
    def of(cls, folder: Folder, staging: str, paths: Iterable[str]) -> Expectation:
        """A file from each of up to 64 folders stands for the inputs. Any that the driver cannot see is passed over."""
        one_each = sorted({os.path.dirname(path): path for path in paths}.values())
        sample = map(source_at, one_each[:: len(one_each) // _MOST_INPUTS + 1])
        folder.write(token := f"{staging}/driver", b"")
        return cls(build(), folder, token, tuple(each["path"] for each in sample if each["stamp"]))

    def shortcoming(self) -> str:
        """Empty if the worker that asks is fit."""
        if self in _met:
            return ""
        if build() != self.build:
            return f"it has regnum {build()}, and this machine {self.build}. Install the same one everywhere."
        try:
            for path in self.inputs:
                if not source_at(path)["stamp"]:
                    return f"it does not see {path}. Keep inputs on a shared disk, under the same path, or in a bucket."
            if not self.folder.exists(self.token):
                return f"it does not see {self.folder}. Keep results on a shared disk, or in a bucket."
            self.folder.write(f"{self.token}.{uuid.uuid4().hex}", b"")
        except (OSError, RegnumError) as error:
            return f"it cannot use the inputs or results: {error}"
        _met.add(self)
        return ""


_met: set[Expectation] = set()  # by this worker, which then need not look again


def portable_runner() -> Callable[[bytes | None, bytes | None], Any]:
    """A function that vets its worker and then runs a task; a text in place of the receipt says why it did not.

    It is nested so that it travels by value, and takes pickles, so that it can answer where regnum is missing or
    too different to load them. The scheduler then needs no regnum either.
    """

    mend_openssl = portable_mend()

    def run(expectation: bytes | None, task: bytes | None) -> Any:
        import pickle

        mend_openssl()
        try:
            shortcoming = expectation and pickle.loads(expectation).shortcoming()
        except (ImportError, AttributeError) as error:
            shortcoming = f"it has no regnum, or another version ({error}). Install the same one everywhere."
        return shortcoming or (task and pickle.loads(task)())

    return run
