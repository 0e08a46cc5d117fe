"""What a step that grows with the square of the genomes will take. It is said, and checked, before the step starts."""

import shutil
from dataclasses import dataclass

from regnum.storage.results.folder import Folder
from regnum.storage.wording import counted, duration

BY_SPECIES_OR_CLADE = "Take one genome of each species (--one-per-species), or run each clade into a folder of its own"
_SECONDS_WORTH_SAYING, _BYTES_WORTH_SAYING = 10.0, 500e6
_BYTES_OF_AN_IDLE_WORKER = 300e6  # the libraries alone


@dataclass(frozen=True)
class Cost:
    what: str  # such as "the tree of 12,000 genomes"
    seconds: float  # of one core
    memory: float  # bytes, in one worker
    disk: float
    way_out: str = BY_SPECIES_OR_CLADE
    limit: str = ""  # if it is past what the step is made for, on any machine: such as "20,000 genomes"

    @classmethod
    def of_pairs(cls, what: str, n: int, noun: str, seconds: float, memory: float, disk: float, most: int) -> Cost:
        """From what each pair takes."""
        n_pairs, limit = n * (n - 1) / 2, counted(most, noun) * (n > most)
        memory = memory * n_pairs + _BYTES_OF_AN_IDLE_WORKER
        return cls(f"{what} of {counted(n, noun)}", seconds * n_pairs, memory, disk * n_pairs, limit=limit)

    @property
    def is_notable(self) -> bool:
        return bool(self.limit) or self.seconds > _SECONDS_WORTH_SAYING or self.memory > _BYTES_WORTH_SAYING

    def __str__(self) -> str:
        return (
            f"For {self.what}, expect about {duration(self.seconds)} of one core, {_size(self.memory)} in one worker, "
            f"and {_size(self.disk)} of results."
        )

    def obstacle(self, memory: float, folder: Folder) -> str:
        """Why it cannot be done with so much memory in a worker, and what to do. Empty if it can."""
        if self.limit:
            return f"{self.what} is past the limit of {self.limit}. {self.way_out}"
        if self.memory > memory:
            return (
                f"{self.what} needs {_size(self.memory)} in one worker, which has {_size(memory)}. {self.way_out}; "
                "or give more --memory for each core"
            )
        if folder.is_local and self.disk > (free := shutil.disk_usage(folder.location).free):
            return f"{self.what} needs {_size(self.disk)} of disk, and {_size(free)} are free. {self.way_out}"
        return ""


def _size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{max(n_bytes / 1e6, 1):.0f} MB"
