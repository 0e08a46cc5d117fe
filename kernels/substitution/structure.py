"""Secondary structures in WUSS or dot-bracket notation, and the sites that they divide an alignment into."""

import string
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Ints, Mask

_BRACKETS = "(<[{"
_OPENER_OF = dict(zip(")>]}" + string.ascii_lowercase, _BRACKETS + string.ascii_uppercase, strict=True))
_OPENERS, _UNPAIRED = frozenset(_OPENER_OF.values()), frozenset(".,:_-~")


class StructureError(ValueError):
    def __init__(self, column: int, problem: str) -> None:
        super().__init__(column, problem)
        self.column, self.problem = column, problem

    def __str__(self) -> str:
        return f"column {self.column + 1} of the structure {self.problem}"


class Sites(NamedTuple):
    """A site is an unpaired column, or a pair, which stands at its 3' column. Columns count from 0."""

    column5: Ints  # -1 where unpaired
    column3: Ints
    is_pseudoknot: Mask


@dataclass(frozen=True)
class Structure:
    """A mark for each column. Each kind of bracket nests on its own, and so does each letter: ``A`` opens, ``a`` shuts.

    >>> Structure("<.A>a").partners.tolist()
    [3, -1, 4, 0, 2]
    """

    text: str
    partners: Ints = field(init=False, repr=False, compare=False)  # -1 where unpaired

    def __post_init__(self) -> None:
        object.__setattr__(self, "partners", _partners(self.text))

    def __len__(self) -> int:
        return len(self.text)

    @cached_property
    def is_pseudoknot(self) -> Mask:
        """For each column. Letters always are; where kinds of brackets cross, the rarer kind is."""
        is_knot = (self.partners >= 0) & ~np.isin(self._marks, list((_BRACKETS + ")>]}").encode()))
        nested = np.empty(0, np.int64)
        for bracket in sorted(_BRACKETS, key=self.text.count, reverse=True):
            opening = np.flatnonzero(self._marks == ord(bracket))
            left, right = opening[:, None], self.partners[opening, None]
            holds_one_end, holds_other = ((left < end) & (end < right) for end in (nested, self.partners[nested]))
            crosses = (holds_one_end != holds_other).any(axis=1)
            is_knot[opening] = is_knot[self.partners[opening]] = crosses
            nested = np.append(nested, opening[~crosses])
        return is_knot

    @cached_property
    def sites(self) -> Sites:
        columns = np.flatnonzero(self.partners < np.arange(len(self)))
        return Sites(self.partners[columns], columns, self.is_pseudoknot[columns])

    def without_pseudoknots(self) -> Structure:
        return _of_marks(np.where(self.is_pseudoknot, ord("."), self._marks))

    def within(self, is_kept: Mask) -> Structure:
        """Of these columns alone. One whose partner is left out becomes unpaired."""
        is_widowed = (self.partners >= 0) & ~is_kept[self.partners]
        return _of_marks(np.where(is_widowed, ord("."), self._marks)[is_kept])

    def spread_over(self, is_own: Mask) -> Structure:
        """A sequence's structure in an alignment where it fills these columns. The others are unpaired."""
        marks = np.full(len(is_own), ord("."))
        marks[is_own] = self._marks
        return _of_marks(marks)

    @property
    def _marks(self) -> Ints:
        return np.frombuffer(self.text.encode(), np.uint8).astype(np.int64)


def _of_marks(marks: Ints) -> Structure:
    return Structure(marks.astype(np.uint8).tobytes().decode())


def _partners(text: str) -> Ints:
    partners = [-1] * len(text)
    waiting: dict[str, list[int]] = defaultdict(list)
    for column, mark in enumerate(text):
        if mark in _OPENERS:
            waiting[mark].append(column)
        elif mark in _OPENER_OF:
            if not (opened := waiting[_OPENER_OF[mark]]):
                raise StructureError(column, f"has a {mark!r} that closes no {_OPENER_OF[mark]!r}")
            partners[column] = opened.pop()
            partners[partners[column]] = column
        elif mark not in _UNPAIRED:
            raise StructureError(column, f"has {mark!r}, which is no mark of WUSS or dot-bracket notation")
    if unclosed := [opened[0] for opened in waiting.values() if opened]:
        raise StructureError(min(unclosed), f"has a {text[min(unclosed)]!r} that is never closed")
    return np.array(partners, np.int64)
