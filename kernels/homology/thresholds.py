"""What counts as a match, and the names of the ways to look for one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    """The largest E-value of a match, and the least share of a protein that it spans."""

    evalue: float
    coverage: float

    def __post_init__(self) -> None:
        if not 0 < self.evalue < float("inf"):
            raise ValueError(f"an E-value must be a number above 0, not {self.evalue}")
        if not 0 < self.coverage <= 1:
            raise ValueError(f"a coverage must be above 0 and at most 1, not {self.coverage}")


PRESETS = {"strict": Thresholds(1e-20, 0.85), "relaxed": Thresholds(1e-10, 0.70)}
SEEDS = ("fast", "medium", "sensitive")
