"""NCBI's catalogue of assemblies, assembly_summary.txt. It has millions of rows, so it is only ever streamed."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import TextIO

from regnum.storage.errors import InputError
from regnum.storage.formats.compressed import open_content

ACCESSION = "assembly_accession"
MAX_LINE_BYTES = 1 << 20

_MISSING = ("", "na")
_RENAMED = {"submitter": "asm_submitter"}
_MOST_LINES_ABOVE_HEADER = 100


def read_assembly_summary(
    path: str,
    *,
    where: tuple[str, Callable[[str], bool]] | None = None,
    on_bad_row: Callable[[str], None] | None = None,
) -> Iterator[dict[str, str]]:
    """Each row by today's column names, less the cells that are empty or ``na``.

    `where` is a column and a test of its cell: other rows are passed over, much faster than they could be yielded.
    A row with the wrong number of cells, as from a stray tab, is skipped and described to `on_bad_row`.
    """
    with closing(_lines(path)) as lines:
        columns = _header(path, lines)
        column, accepts = where or (ACCESSION, bool)
        if column not in columns:
            raise InputError(path, f"has no column {column}. Download the catalogue again.")
        tested = columns.index(column)
        for number, line in lines:
            if not line or line.startswith("#"):
                continue
            cells = line.split("\t")
            if len(cells) != len(columns):
                if on_bad_row:
                    on_bad_row(f"line {number:,} ({cells[0][:40]}) has {len(cells)} cells, not {len(columns)}")
            elif accepts(cells[tested]):
                yield {name: cell for name, cell in zip(columns, cells, strict=True) if cell not in _MISSING}


def read_columns(path: str) -> list[str]:
    with closing(_lines(path)) as lines:
        return _header(path, lines)


def write_assembly_summary(
    file: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, str]], comment: str
) -> None:
    file.write(f"## {comment}\n#" + "\t".join(columns) + "\n")
    file.writelines("\t".join(row.get(column, "na") for column in columns) + "\n" for row in rows)


def _lines(path: str) -> Generator[tuple[int, str]]:
    with open_content(path) as content:
        for number, line in enumerate(iter(lambda: content.readline(MAX_LINE_BYTES + 1), b""), 1):
            if len(line) > MAX_LINE_BYTES:
                raise InputError(
                    path, f"line {number:,} is over {MAX_LINE_BYTES >> 20} MiB long. Give NCBI's assembly_summary.txt."
                )
            yield number, line.decode(errors="replace").rstrip("\r\n")


def _header(path: str, lines: Iterator[tuple[int, str]]) -> list[str]:
    for _, line in islice(lines, _MOST_LINES_ABOVE_HEADER):
        names = [name.strip() for name in line.lstrip("\ufeff# ").split("\t")]
        if names[0] == ACCESSION:
            return [_RENAMED.get(name, name) for name in names]
    raise InputError(
        path, f"has no header line that starts with #{ACCESSION}. Keep that line when you filter NCBI's catalogue."
    )
