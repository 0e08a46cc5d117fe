"""A column of strings, held as slices of one buffer.

A genome has thousands of headers and each has a dozen fields. Cutting them up here takes a tenth of the time
that making one Python string per header would.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from regnum.kernels.arrays import ByteBuffer, Bytes, Ints, Mask, offsets_of
from regnum.kernels.jit import helper, kernel
from regnum.kernels.text.lanes import WINDOW, copy_window, first_lane, lanes_alike, lanes_at_most

_BLANK = ord(" ")


@dataclass(frozen=True)
class Spans:
    """String ``i`` is ``data[starts[i]:ends[i]]``. Searches ignore the case of ASCII letters."""

    data: Bytes
    starts: Ints
    ends: Ints

    def __post_init__(self) -> None:
        if self.starts.shape != self.ends.shape:
            raise ValueError("every span needs a start and an end")

    @classmethod
    def of(cls, strings: Iterable[str | bytes]) -> Self:
        pieces = [each.encode(errors="replace") if isinstance(each, str) else each for each in strings]
        offsets = offsets_of(np.fromiter(map(len, pieces), np.int64, len(pieces)))
        return cls.from_offsets(np.frombuffer(b"".join(pieces), np.uint8), offsets)

    @classmethod
    def from_offsets(cls, data: Bytes, offsets: Ints) -> Self:
        return cls(data, offsets[:-1], offsets[1:])

    @classmethod
    def concatenate(cls, columns: Sequence["Spans"]) -> Self:
        shifts = offsets_of(np.array([len(column.data) for column in columns], np.int64))
        return cls(
            np.concatenate([column.data for column in columns]),
            np.concatenate([column.starts + shift for column, shift in zip(columns, shifts, strict=False)]),
            np.concatenate([column.ends + shift for column, shift in zip(columns, shifts, strict=False)]),
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Ints | Mask | slice) -> "Spans":
        return Spans(self.data, self.starts[rows], self.ends[rows])

    @property
    def lengths(self) -> Ints:
        return self.ends - self.starts

    def find(self, text: str) -> Ints:
        """Where in `data` each string first holds `text`; the string's end if it does not."""
        if not text:
            raise ValueError("nothing to search for")
        found = np.empty_like(self.starts)
        _find(self.data, self.starts, self.ends, np.frombuffer(text.lower().encode(), np.uint8), found)
        return found

    def contains(self, text: str) -> Mask:
        return self.find(text) < self.ends

    def equals(self, text: str) -> Mask:
        same: Mask = self.lengths == len(text.encode())
        if same.any():
            same[same] = self[same].contains(text)
        return same

    def after(self, text: str) -> "Spans":
        """What follows the first `text`; empty where there is none."""
        return Spans(self.data, np.minimum(self.find(text) + len(text.encode()), self.ends), self.ends)

    def before(self, text: str) -> "Spans":
        """What precedes the first `text`; everything where there is none."""
        return Spans(self.data, self.starts, self.find(text))

    def split_word(self) -> tuple["Spans", "Spans"]:
        """What precedes the first blank or tab, and what follows it."""
        blanks = np.empty_like(self.starts)
        _find_blanks(self.data, self.starts, self.ends, blanks)
        rest = Spans(self.data, np.minimum(blanks + 1, self.ends), self.ends)
        return Spans(self.data, self.starts, blanks), rest

    def first_word(self) -> "Spans":
        return self.split_word()[0]

    def otherwise(self, other: "Spans") -> "Spans":
        """These strings, with those of `other` in place of the empty ones."""
        if other.data is not self.data:
            raise ValueError("both columns must be slices of one buffer")
        empty = self.starts == self.ends
        return Spans(self.data, np.where(empty, other.starts, self.starts), np.where(empty, other.ends, self.ends))

    def pack(self) -> tuple[Bytes, Ints]:
        """The strings end to end in a buffer of their own, and their offsets."""
        offsets = offsets_of(self.lengths)
        packed = np.empty(offsets[-1] + WINDOW, np.uint8)
        _gather(self.data, self.starts, self.ends, packed)
        return packed[: offsets[-1]], offsets

    def compact(self) -> "Spans":
        """A copy that does not keep the whole buffer alive."""
        return Spans.from_offsets(*self.pack())

    def to_list(self) -> list[str]:
        data, offsets = self.pack()
        raw, cuts = data.tobytes(), offsets.tolist()
        return [raw[start:end].decode(errors="replace") for start, end in itertools.pairwise(cuts)]

    def first_equal(self) -> Ints:
        """For each string, the row where exactly that string first occurs."""
        slots = np.full(1 << (2 * len(self) + 1).bit_length(), -1, np.int64)
        first = np.empty_like(self.starts)
        _first_equal(self.data, self.starts, self.ends, slots, first)
        return first


@helper
def _lower(byte: int) -> int:
    return byte | 0x20 if ord("A") <= byte <= ord("Z") else byte


@helper
def _find_between(data: Bytes, at: int, end: int, pattern: Bytes) -> int:
    last = len(pattern) - 1
    while at + last < end:
        if at + last + WINDOW <= len(data):
            skip = first_lane(lanes_alike(data, at, pattern[0]) & lanes_alike(data, at + last, pattern[last]))
            at += skip
            if skip == WINDOW or at + last >= end:
                continue
        matched = 0
        while matched <= last and _lower(data[at + matched]) == pattern[matched]:
            matched += 1
        if matched > last:
            return at
        at += 1
    return end


@helper
def next_at_most(data: Bytes, at: int, end: int, limit: int) -> int:
    """The first place from `at` that holds a byte no greater than `limit`, or `end`."""
    while at < end and at + WINDOW <= len(data):
        skip = first_lane(lanes_at_most(data, at, limit))
        at += skip
        if skip < WINDOW:
            return min(at, end)
    while at < end and data[at] > limit:
        at += 1
    return min(at, end)


@kernel
def _find(data: Bytes, starts: Ints, ends: Ints, pattern: Bytes, found: Ints) -> None:
    for row in range(len(starts)):
        found[row] = _find_between(data, starts[row], ends[row], pattern)


@kernel
def _find_blanks(data: Bytes, starts: Ints, ends: Ints, found: Ints) -> None:
    for row in range(len(starts)):
        found[row] = next_at_most(data, starts[row], ends[row], _BLANK)


@kernel
def _gather(data: Bytes, starts: Ints, ends: Ints, packed: ByteBuffer) -> None:
    to = 0
    for row in range(len(starts)):
        at, end = starts[row], ends[row]
        while at < end:
            if at + WINDOW <= len(data):
                copy_window(data, at, packed, to)
                step = min(WINDOW, end - at)
            else:
                packed[to] = data[at]
                step = 1
            at += step
            to += step


@helper
def _same(data: Bytes, one: int, other: int, length: int) -> bool:
    matched = 0
    while matched < length and data[one + matched] == data[other + matched]:
        matched += 1
    return matched == length


@kernel
def _first_equal(data: Bytes, starts: Ints, ends: Ints, slots: Ints, first: Ints) -> None:
    for row in range(len(starts)):
        start, length = starts[row], ends[row] - starts[row]
        code = 0
        for i in range(length):
            code = code * 257 + data[start + i]
        slot = (code * 0x2545F4914F6CDD1D >> 32) & (len(slots) - 1)
        while slots[slot] >= 0:
            other = slots[slot]
            if ends[other] - starts[other] == length and _same(data, start, starts[other], length):
                break
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = row
        first[row] = slots[slot]
