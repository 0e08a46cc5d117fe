"""A column of strings, held as slices of one buffer.

A genome has thousands of headers or rows, and each has a dozen fields. They are cut up here, a column at a
time, without making a Python string of any.
"""

import functools
import itertools
import string
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from regnum.kernels.arrays import Bytes, Ints, Mask, offsets_of
from regnum.kernels.simd.lanes import WINDOW
from regnum.kernels.text import scans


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
    def whole(cls, data: Bytes) -> Self:
        return cls.from_offsets(data, np.array([0, len(data)]))

    @classmethod
    def concatenate(cls, columns: Sequence[Spans]) -> Self:
        """Into a buffer of their own."""
        packed = [column.pack()[0] for column in columns]
        lengths = np.concatenate([column.lengths for column in columns])
        return cls.from_offsets(packed[0] if len(packed) == 1 else np.concatenate(packed), offsets_of(lengths))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Ints | Mask | slice) -> Spans:
        return Spans(self.data, self.starts[rows], self.ends[rows])

    @property
    def lengths(self) -> Ints:
        return self.ends - self.starts

    @property
    def is_filled(self) -> Mask:
        return self.ends > self.starts

    @functools.cached_property
    def _is_blank(self) -> bool:
        """Most fields are absent from most files."""
        return self.starts is self.ends or self.starts.tobytes() == self.ends.tobytes()

    def byte_at(self, position: int) -> Bytes:
        """Counted from the end if negative; 0 where the string is too short."""
        if not len(self.data):
            return np.zeros(len(self), np.uint8)
        at = (self.starts if position >= 0 else self.ends) + position
        found: Bytes = self.data.take(at, mode="clip") * ((at >= self.starts) & (at < self.ends))
        return found

    def find(self, text: str) -> Ints:
        """Where in `data` each string first holds `text`; the string's end if it does not."""
        if not text:
            raise ValueError("nothing to search for")
        if self._is_blank:
            return self.ends
        found = np.empty_like(self.starts)
        pattern = np.frombuffer(text.encode().lower(), np.uint8)
        scans.find(self.data, self.starts, self.ends, pattern, found)
        return found

    def contains(self, text: str) -> Mask:
        return self.find(text) < self.ends

    def equals(self, *texts: str) -> Mask:
        """Whether each string is one of these."""
        if self._is_blank:
            return np.zeros(len(self), np.bool_)
        lengths, is_equal = self.lengths, np.zeros(len(self), np.bool_)
        shortest, longest = lengths.min(), lengths.max()
        for text in texts:
            length = len(text.encode())
            if shortest <= length <= longest and len(rows := np.flatnonzero(lengths == length)):
                is_equal[rows] |= self[rows].contains(text)
        return is_equal

    def after(self, text: str) -> Spans:
        """What follows the first `text`; empty where there is none."""
        return Spans(self.data, np.minimum(self.find(text) + len(text.encode()), self.ends), self.ends)

    def fields(self, keys: tuple[str, ...], opener: str, sign: str) -> dict[str, Spans]:
        """For each key, what follows the first key and `sign` that come right after `opener` or at the start."""
        names, patterns, by_initial = _key_index(keys, sign)
        found = np.empty((len(names), len(self)), np.int64)
        scans.find_keys(self.data, self.starts, self.ends, *patterns.pack(), by_initial, ord(opener), found)
        return {name: Spans(self.data, starts, self.ends) for name, starts in zip(names, found, strict=True)}

    def before(self, text: str) -> Spans:
        """What precedes the first `text`; everything where there is none."""
        return Spans(self.data, self.starts, self.find(text))

    def skip(self, n: int | Ints) -> Spans:
        return Spans(self.data, np.minimum(self.starts + n, self.ends), self.ends)

    def head(self, n: int) -> Spans:
        return Spans(self.data, self.starts, np.minimum(self.starts + n, self.ends))

    def tail(self, n: int) -> Spans:
        return Spans(self.data, np.maximum(self.ends - n, self.starts), self.ends)

    def strip(self, characters: str = string.whitespace) -> Spans:
        starts, ends = self.starts.copy(), self.ends.copy()
        scans.strip(self.data, starts, ends, _among(characters))
        return Spans(self.data, starts, ends)

    def split_word(self) -> tuple[Spans, Spans]:
        """What precedes the first blank or tab, and what follows it."""
        blanks = np.empty_like(self.starts)
        scans.find_blanks(self.data, self.starts, self.ends, blanks)
        return Spans(self.data, self.starts, blanks), Spans(self.data, blanks, self.ends).skip(1)

    def first_word(self) -> Spans:
        return self.split_word()[0]

    def split(self, separator: str) -> tuple[Spans, Ints]:
        """All strings' pieces, as `str.split` gives them, and the row that each came from."""
        room = len(self) + int(self.lengths.sum()) // 24
        while True:
            pieces = np.empty((3, room), np.int64)
            if (n := scans.split(self.data, self.starts, self.ends, ord(separator), pieces)) <= room:
                return Spans(self.data, pieces[1, :n], pieces[2, :n]), pieces[0, :n]
            room = n

    def only(self, rows: Mask) -> Spans:
        """The other rows made empty, which also makes searching them free."""
        return Spans(self.data, np.where(rows, self.starts, self.ends), self.ends)

    def at(self, rows: Ints) -> Spans:
        """These rows, and an empty string for each -1."""
        return Spans(self.data, np.append(self.starts, 0)[rows], np.append(self.ends, 0)[rows])

    def otherwise(self, other: Spans) -> Spans:
        """These strings, with those of `other` in place of the empty ones."""
        is_filled = self.is_filled
        if other.data is not self.data:
            rows = np.arange(len(self))
            return Spans.concatenate([self, other.only(~is_filled)])[np.where(is_filled, rows, rows + len(self))]
        return Spans(
            self.data, np.where(is_filled, self.starts, other.starts), np.where(is_filled, self.ends, other.ends)
        )

    def edit(self, rows: Mask, change: Callable[[str], str]) -> Spans:
        """With a few rows changed in Python."""
        return self.put(rows, map(change, self[rows].to_list())) if rows.any() else self

    def put(self, rows: Mask, strings: Iterable[str]) -> Spans:
        places = np.where(rows, len(self) - 1 + np.cumsum(rows), np.arange(len(self)))
        return Spans.concatenate([self, Spans.of(strings)])[places]

    def without(self, characters: str) -> Spans:
        """Packed end to end, less these characters."""
        packed, offsets = np.empty(int(self.lengths.sum()) + 1, np.uint8), np.empty(len(self) + 1, np.int64)
        scans.gather_kept(self.data, self.starts, self.ends, ~_among(characters), packed, offsets)
        return Spans.from_offsets(packed[: offsets[-1]], offsets)

    def numbers(self) -> Ints:
        """Each string as a whole number; -1 unless it is 1 to 15 digits."""
        numbers = np.empty_like(self.starts)
        scans.parse_numbers(self.data, self.starts, self.ends, numbers)
        return numbers

    def pack(self) -> tuple[Bytes, Ints]:
        """The strings end to end in a buffer of their own, and their offsets."""
        offsets = offsets_of(self.lengths)
        packed = np.empty(offsets[-1] + WINDOW, np.uint8)
        scans.gather(self.data, self.starts, self.ends, packed)
        return packed[: offsets[-1]], offsets

    def to_list(self) -> list[str]:
        data, offsets = self.pack()
        raw = data.tobytes()
        return [raw[start:end].decode(errors="replace") for start, end in itertools.pairwise(offsets.tolist())]

    def text(self, row: int) -> str:
        return self.data[self.starts[row] : self.ends[row]].tobytes().decode(errors="replace")

    def first_equal(self) -> Ints:
        """For each string, the row where exactly that string first occurs."""
        slots = np.full(1 << (2 * len(self) + 1).bit_length(), -1, np.int64)
        first = np.empty_like(self.starts)
        scans.first_equal(self.data, self.starts, self.ends, slots, first)
        return first

    def rows_in(self, other: Spans) -> Ints:
        """For each string, the first row of `other` that is exactly it; -1 if there is none or it is empty."""
        first = Spans.concatenate([other, self]).first_equal()[len(other) :]
        return np.where((first < len(other)) & self.is_filled, first, -1)


@functools.cache
def _among(characters: str) -> Mask:
    return np.isin(np.arange(256), list(characters.encode()))


@functools.cache
def _key_index(keys: tuple[str, ...], sign: str) -> tuple[list[str], Spans, Ints]:
    names = sorted(keys, key=str.lower)
    patterns = Spans.of(f"{name.lower()}{sign}" for name in names)
    return names, patterns, np.searchsorted(patterns.byte_at(0), np.arange(257))
