"""Relaxed PHYLIP, in which a name ends at the first blank: alignments and square matrices of distances."""

import re
from collections.abc import Iterable, Sequence
from typing import BinaryIO

from regnum.kernels.arrays import Vector
from regnum.storage.formats.lines import Lines, Record
from regnum.storage.formats.records import check_length, check_names_differ
from regnum.storage.formats.row_names import safe_name

_SIZES = re.compile(r"([1-9]\d{0,8})\s+([1-9]\d{0,8})")
_NAME_WIDTH = 10  # with names no longer than this, PHYLIP's own programs read the file too


def phylip_records(lines: Lines) -> list[Record]:
    """Each row on one line, or interleaved."""
    (first, header), *body = lines.filled
    if not (sizes := _SIZES.fullmatch(header)):
        raise lines.is_not("FASTA or PHYLIP")
    n_rows, n_columns = map(int, sizes.groups())
    if not body or len(body) % n_rows:
        raise lines.error(first, f"{n_rows:,} rows are declared, but {len(body):,} lines follow. Mend the number")
    records = [Record(lines, line.split()[0], number) for number, line in body[:n_rows]]
    for index, (number, line) in enumerate(body):
        record = records[index % n_rows]
        record.add(number, line.removeprefix(record.name) if index < n_rows else line)
    check_names_differ(records)
    for record in records:
        check_length(record, n_columns, f"Mend the row, or the numbers on line {first}")
    return records


def write_phylip(rows: Sequence[tuple[str, str]], file: BinaryIO) -> None:
    """From safe names and aligned sequences."""
    file.write(f"{len(rows)} {len(rows[0][1])}\n".encode())
    file.writelines(f"{name:{_NAME_WIDTH}} {text}\n".encode() for name, text in rows)


def write_distances(labels: Sequence[str], rows: Iterable[Vector], file: BinaryIO) -> None:
    """The rows of the square matrix may come one at a time."""
    file.write(f"{len(labels)}\n".encode())
    numbers = " %.7f" * len(labels)
    for label, row in zip(labels, rows, strict=True):
        file.write(f"{safe_name(label):{_NAME_WIDTH}}{numbers % tuple(row.tolist())}\n".encode())
