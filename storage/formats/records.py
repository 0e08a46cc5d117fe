"""What the formats of aligned and unaligned RNA share: named rows, their checks, and their structures."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from regnum.kernels.arrays import Bytes2
from regnum.kernels.substitution.coding import GAPS
from regnum.kernels.substitution.structure import Structure, StructureError
from regnum.storage.formats.lines import Lines, Record

CONSENSUS = "SS_cons"
NUCLEOTIDES = "ACGTURYSWKMBDHVNX?" + GAPS


def fasta_records(lines: Lines) -> list[Record]:
    """A record is named by the first word of its header."""
    records: list[Record] = []
    for number, line in lines.filled:
        # A line of a wrapped structure may begin with the bracket that elsewhere opens a header.
        if line[0] == ">" and not (records and records[-1].name == CONSENSUS and _goes_on(records[-1].text, line)):
            if line == ">":
                raise lines.error(number, "this record has no name. Write one after the >")
            records.append(Record(lines, line[1:].split()[0], number))
        elif line[0] not in ";#":
            if not records:
                raise lines.is_not("FASTA")
            records[-1].add(number, line)
    if not records:
        raise lines.is_not("FASTA")
    check_names_differ(records)
    return records


def _goes_on(structure: str, line: str) -> bool:
    return structure.count("<") > structure.count(">") and not re.search(r"[\d\s]", line)


def check_names_differ(records: Sequence[Record]) -> None:
    firsts: dict[str, Record] = {}
    for record in records:
        if (first := firsts.setdefault(record.name, record)) is not record:
            raise record.error(
                f"{record.name!r} is also the name on line {first.number}. A name ends at the first blank: "
                "give each row one of its own"
            )


def letters_of(record: Record, allowed: str, kind: str) -> bytes:
    """Either case is allowed."""
    text, both_cases = record.text, allowed + allowed.lower()
    if (letters := text.encode()).translate(None, both_cases.encode()):
        position = len(text) - len(text.lstrip(both_cases))
        mend = "Start a new line before the header" if text[position] == ">" else "Mend it, or check the file's kind"
        raise record.error(f"{record.name!r} holds {text[position]!r}, which is no {kind}. {mend}", position)
    return letters


def aligned_letters(records: Sequence[Record], allowed: str = NUCLEOTIDES, kind: str = "base or gap") -> Bytes2:
    rows = [letters_of(record, allowed, kind) for record in records]
    ((usual, _),) = Counter(map(len, rows)).most_common(1)
    if not any(rows):
        raise records[0].error(f"{records[0].name!r} has no sequence. Copy the file again")
    for record in records:
        check_length(record, usual)
    return np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), usual)


def check_length(record: Record, n_columns: int, mend: str = "Align the rows, or copy the file again") -> None:
    if len(record.text) != n_columns:
        raise record.error(f"{record.name!r} has {len(record.text):,} columns where {n_columns:,} are due. {mend}")


def structure_of(record: Record) -> Structure:
    try:
        return Structure(record.text)
    except StructureError as error:
        raise record.error(f"{error}. Mend it, or mark the column as unpaired with a dot", error.column) from None
