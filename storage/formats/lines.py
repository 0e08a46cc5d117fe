"""Text files that are read line by line, so that a message can name the line."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import accumulate

from regnum.storage.errors import InputError
from regnum.storage.formats.compressed import read_content
from regnum.storage.formats.sniff import unrecognised
from regnum.storage.formats.text import decode

_INVISIBLE = "\ufeff\u200b\x1a"  # left by joining files, by pasting and by DOS


class Lines:
    """`filled` holds the lines that are not blank, stripped, each after its number."""

    def __init__(self, path: str) -> None:
        self.path = path
        if (text := decode(read_content(path).tobytes())) is None or "\0" in text:
            raise InputError(path, "is not text. Save it as plain text (UTF-8).")
        for mark in _INVISIBLE:
            text = text.replace(mark, "")
        lines = map(str.strip, re.sub(r"\r+\n?", "\n", text).split("\n"))
        self.filled = [(number, line) for number, line in enumerate(lines, start=1) if line]
        if not self.filled:
            raise unrecognised(path, b"", "text")

    @property
    def first(self) -> str:
        return self.filled[0][1]

    def error(self, number: int, problem: str) -> InputError:
        return InputError(self.path, f"line {number}: {problem}.")

    def is_not(self, expected: str) -> InputError:
        return unrecognised(self.path, self.first.encode(), expected)


@dataclass
class Record:
    """A named string that may be wrapped over many lines."""

    source: Lines
    name: str
    number: int  # of the line where it begins
    pieces: list[str] = field(default_factory=list)
    _numbers: list[int] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def add(self, number: int, piece: str) -> None:
        self.pieces.append("".join(piece.split()))
        self._numbers.append(number)

    def error(self, problem: str, position: int | None = None) -> InputError:
        """At the line that holds this position of `text`, or else at the first."""
        if position is None:
            return self.source.error(self.number, problem)
        return self.source.error(
            self._numbers[bisect_right(list(accumulate(map(len, self.pieces))), position)], problem
        )
