"""All pairs of some items, cut into square tiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from regnum.storage.results.arrays import Layout


@dataclass(frozen=True)
class Tiling:
    n_items: int

    side: ClassVar = 2048

    @property
    def n_pairs(self) -> int:
        return self.n_items * (self.n_items - 1) // 2

    @property
    def tiles(self) -> list[tuple[int, int]]:
        """The two blocks of each tile on or below the diagonal."""
        return [(one, other) for one in range(-(-self.n_items // self.side)) for other in range(one + 1)]

    def block(self, number: int) -> slice:
        return slice(number * self.side, (number + 1) * self.side)

    def layout(self, axis: str, labels: Sequence[str]) -> Layout:
        """Of the square matrix. A chunk is a strip of a tile, so that a few rows can be read without all."""
        side = min(self.side, self.n_items)
        strip = side // 8 if self.n_items > self.side else side
        return Layout({axis: labels, f"other_{axis}": labels}, (side, side), (strip, side))
