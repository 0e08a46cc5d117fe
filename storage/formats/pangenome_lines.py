"""The lines and cells of a table that may be too large to hold as text."""

import csv
import itertools
from collections.abc import Iterable, Iterator

from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats.archive import size_and_stamp
from regnum.storage.formats.compressed import open_content, read_content
from regnum.storage.formats.sheet import WORKBOOK_MAGIC, worksheets
from regnum.storage.formats.text import decode

UNCLOSED_QUOTE = "a quotation mark opens a cell and is not closed. Close or delete it"
_BLOCK_BYTES = 1 << 20


class NumberedLines:
    """An iterator that knows where it is. `number` is that of the line where the current row began."""

    def __init__(self, path: str, lines: Iterable[str]) -> None:
        self.path, self.number = path, 0
        self._lines = enumerate(lines, start=1)

    def __iter__(self) -> Iterator[str]:
        for self.number, line in self._lines:  # noqa: B020
            yield line

    def cells(self, line: str, separator: str) -> list[str]:
        """Of the row that begins with this line, which takes in further lines while a quotation mark is open."""
        lines = (f"{each}\n" for each in itertools.chain([line], (line for _, line in self._lines)))
        theirs = csv.field_size_limit(limits.MAX_LINE_BYTES)  # a cell may list thousands of paralogs
        try:
            return list(map(str.strip, next(csv.reader(lines, delimiter=separator, skipinitialspace=True))))
        except csv.Error:
            raise self.error(UNCLOSED_QUOTE) from None
        finally:
            csv.field_size_limit(theirs)

    def error(self, problem: str) -> InputError:
        return InputError(self.path, f"line {self.number}: {problem}.")


def readings(path: str) -> Iterator[Iterator[str]]:
    """The lines of a text file, or of each worksheet of a workbook as if it were saved as TSV."""
    with open_content(path, only_start=True) as content:
        opening = content.read(1000)
    if opening.startswith(WORKBOOK_MAGIC):
        try:
            for rows in worksheets(read_content(path, limits.MAX_TABLE_BYTES).tobytes()):
                yield ("\t".join(quoted(cell.replace("\n", " "), "\t") for cell in row) for row in rows)
        except ValueError as error:
            raise InputError(path, f"cannot be read as a table ({error}). Save it as TSV, CSV or xlsx.") from None
    else:
        is_utf16 = b"\0" in opening  # which cannot be cut at the byte of a line feed
        blocks = [read_content(path, limits.MAX_TABLE_BYTES).tobytes()] if is_utf16 else _blocks(path)
        yield itertools.chain.from_iterable(_lines(block, path) for block in blocks)


def quoted(cell: str, separator: str) -> str:
    """In quotation marks only if it must be."""
    is_plain = not any(mark in cell for mark in (separator, '"', "\n", "\r"))
    return cell if is_plain else '"' + cell.replace('"', '""') + '"'


def _blocks(path: str) -> Iterator[bytes]:
    with open_content(path) as content:
        size, n_read = size_and_stamp(path)[0], 0
        while block := content.read(_BLOCK_BYTES):
            rest = content.readline(limits.MAX_LINE_BYTES)
            n_read += len(block) + len(rest)
            if max(size, n_read) > limits.MAX_PANGENOME_BYTES:
                raise InputError(
                    path,
                    f"holds over {limits.MAX_PANGENOME_BYTES >> 30} GiB, the limit. Give its Rtab, or fewer genomes.",
                )
            if len(rest) == limits.MAX_LINE_BYTES:
                raise InputError(path, f"has a line of over {len(rest) >> 20} MiB. It is damaged, or not a table.")
            yield block + rest


def _lines(block: bytes, path: str) -> list[str]:
    if (text := block.decode() if block.isascii() else decode(block)) is None or "\0" in text:
        raise InputError(path, "is not text. Give a TSV, CSV or xlsx table of gene families.")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removesuffix("\x1a").removesuffix("\n").split("\n")
