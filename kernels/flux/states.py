"""What each genome has of each gene family, and which patterns of that could never have been seen."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from regnum.kernels.arrays import Bytes2

ABSENT, FRAGMENT, PRESENT, BROKEN = range(4)  # BROKEN: cut by the assembly, so either a fragment or present
LETTERS = "afp?"

# pfa has three states. The others have two: fragments taken as absent or as present, or a table that has none.
Coding = Literal["pfa", "f_as_a", "f_as_p", "pa"]


@dataclass(frozen=True, eq=False)
class StateTable:
    genomes: tuple[str, ...]
    families: tuple[str, ...]
    states: Bytes2  # shape (n_genomes, n_families)

    def __post_init__(self) -> None:
        if self.states.dtype != np.uint8 or self.states.shape != (len(self.genomes), len(self.families)):
            raise ValueError(
                "states must be a matrix of uint8, with a row for each genome and a column for each family"
            )
        if self.states.max(initial=0) > BROKEN:
            raise ValueError(f"state {self.states.max()} has no meaning")


@dataclass(frozen=True)
class Unobservable:
    """The patterns that the making of a table leaves out. The likelihood is conditioned on the others.

    Attributes
    ----------
    kind
        ``no_present``: fewer than `fewest` genomes have the whole gene. ``all_absent``: no genome has any of it.
        ``constant``: all genomes have one state. ``none``: every pattern can be seen.
    """

    kind: Literal["no_present", "all_absent", "constant", "none"] = "no_present"
    fewest: int = 1
