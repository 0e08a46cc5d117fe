"""The cells of a long table, a column at a time, with errors that name the line."""

import math

import numpy as np
import pyarrow as pa

from regnum.kernels.arrays import Bytes, Floats, Ints, Mask
from regnum.kernels.text.spans import Spans
from regnum.storage.errors import InputError
from regnum.storage.formats.sheet import is_missing, parse_number, parse_numbers

_LARGEST = 2**31 - 1


class Cells:
    """`lines` are rows in the order of their buffer. They are cut at tabs, or else at runs of blanks."""

    def __init__(self, path: str, lines: Spans, numbers: Ints, *, at_tabs: bool) -> None:
        self._path, self._lines, self._numbers, self._at_tabs = path, lines, numbers, at_tabs
        if at_tabs:
            self._cells = lines.split("\t")[0]
        else:
            is_blank = np.ones(len(lines.data) + 2, np.bool_)
            np.less_equal(lines.data, ord(" "), out=is_blank[1:-1])
            edges = np.flatnonzero(is_blank[1:] != is_blank[:-1])
            self._cells = Spans(lines.data, edges[::2], edges[1::2])
        self._first = np.searchsorted(self._cells.starts, lines.starts)
        self.counts = np.searchsorted(self._cells.starts, lines.ends, "right") - self._first

    def keep(self, rows: Mask) -> None:
        self._lines, self._numbers = self._lines[rows], self._numbers[rows]
        self._first, self.counts = self._first[rows], self.counts[rows]

    def text(self, column: int) -> Spans:
        """Empty where a row is too short."""
        is_there = self.counts > column
        cells = self._cells[self._first + column * is_there].only(is_there)
        return cells.strip(' "' if self._at_tabs else '"')

    def whole_numbers(self, column: int, what: str) -> Ints:
        cells = self.text(column)
        numbers = cells.numbers()
        if len(odd := np.flatnonzero(numbers < 0)):  # pandas writes 12.0 in a column that has gaps
            numbers[odd] = np.where(cells[odd].after(".").numbers() == 0, cells[odd].before(".").numbers(), -1)
        self.refuse((numbers < 0) | (numbers > _LARGEST), f"its {what} is not a whole number", cells)
        return numbers

    def floats(self, column: int, what: str) -> Floats:
        """NaN where one is missing."""
        cells = self.text(column)
        is_given = cells.byte_at(-1) - np.uint8(ord("0")) < 10
        values = np.full(len(cells), np.nan)
        try:
            data, offsets = cells[is_given].pack()
            texts = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))
            values[is_given] = texts.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            is_given[:] = False
        if (is_odd := ~is_given & cells.is_filled & ~cells.equals("-", "NA", "nan")).any():
            odd = cells[is_odd].to_list()
            is_bad = is_odd.copy()
            is_bad[is_odd] = [math.isnan(parse_number(cell)) and not is_missing(cell) for cell in odd]
            self.refuse(is_bad, f"its {what} is not a number", cells)
            try:
                values[is_odd] = parse_numbers(odd)
            except ValueError as error:
                raise InputError(self._path, f"among its {what}s, {error}.") from None
        return values

    def refuse(self, is_bad: Mask, problem: str, shown: Spans | None = None) -> None:
        if is_bad.any():
            row = int(np.argmax(is_bad))
            text = (shown or self._lines).text(row)[:60]
            raise InputError(self._path, f"line {self._numbers[row]}: {problem}: {text!r}. Mend or delete the line.")


def with_tabs(text: Bytes, separator: str) -> Bytes:
    """Tabs in place of the separators that are not within quotes. A quote never reaches beyond its line."""
    cuts, tabbed = np.flatnonzero(text == ord(separator)), text.copy()
    if len(quotes := np.flatnonzero(text == ord('"'))):
        lines = Spans.whole(text).split("\n")[0].starts
        before_line = np.searchsorted(quotes, lines)[np.searchsorted(lines, cuts, "right") - 1]
        cuts = cuts[(np.searchsorted(quotes, cuts) - before_line) % 2 == 0]
    tabbed[cuts] = ord("\t")
    return tabbed
