"""Stockholm alignments with a consensus structure, in one block or interleaved."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from regnum.kernels.substitution.coding import GAPS, StructuralAlignment
from regnum.storage.errors import InputError
from regnum.storage.formats.lines import Lines, Record
from regnum.storage.formats.records import CONSENSUS, aligned_letters, check_length, structure_of
from regnum.storage.formats.row_names import safe_name
from regnum.storage.wording import listing


@dataclass
class _Entry:
    """One of a file's alignments."""

    lines: Lines
    number: int
    id: str = ""
    rows: dict[str, Record] = field(default_factory=dict)
    row_structures: dict[str, Record] = field(default_factory=dict)
    column_marks: dict[str, Record] = field(default_factory=dict)

    def read(self, number: int, line: str) -> None:
        match line.split():
            case ["#=GF", "ID", name, *_]:
                self.id = name
            case ["#=GC", tag, *text] if tag in (CONSENSUS, "RF"):
                self._add(self.column_marks, tag, number, text)
            case ["#=GR", name, "SS", *text]:
                self._add(self.row_structures, name, number, text)
            case [name, *text] if not name.startswith("#"):
                if not text:
                    raise self.lines.error(number, "a row needs a name, a blank and its sequence. Was it wrapped?")
                self._add(self.rows, name, number, text)

    def _add(self, records: dict[str, Record], name: str, number: int, text: list[str]) -> None:
        if name not in records:
            records[name] = Record(self.lines, name, number)
        records[name].add(number, "".join(text))

    def alignment(self, keep_inserts: bool) -> StructuralAlignment:
        rows = list(self.rows.values())
        if not rows:
            raise self.lines.error(self.number, "the alignment that begins here has no rows. Copy the file again")
        # Blocks are told by counting, since editors add and drop the blank lines between them.
        n_blocks = min(len(row.pieces) for row in rows)
        if repeated := [row for row in rows if len(row.pieces) > n_blocks]:
            if 2 * len(repeated) <= len(rows):
                problem = f"{repeated[0].name!r} has more lines than the other rows. Give each row a name of its own"
                raise repeated[0].error(problem, len(repeated[0].text) - 1)
            short = next(row for row in rows if len(row.pieces) == n_blocks)
            raise short.error(f"{short.name!r} is missing from a block. Mend its name, or copy the file again")
        letters = aligned_letters(rows)
        if CONSENSUS not in self.column_marks:
            raise self.lines.error(
                self.number,
                f"the alignment that begins here has no structure. Add a line '#=GC {CONSENSUS}', or give the "
                "sequences as unaligned FASTA",
            )
        for record in (*self.column_marks.values(), *self.row_structures.values()):
            check_length(record, letters.shape[1], "Give it a mark for each column")
        own = {name: structure_of(record) for name, record in self.row_structures.items() if name in self.rows}
        whole = StructuralAlignment(tuple(self.rows), letters, structure_of(self.column_marks[CONSENSUS]), own)
        if keep_inserts or not (reference := self.column_marks.get("RF")):
            return whole
        if not reference.text.strip(GAPS):
            raise reference.error("RF marks every column as an insert. Delete the line")
        return whole.within(np.array([mark not in GAPS for mark in reference.text]))


def is_stockholm(lines: Lines) -> bool:
    return any(line.lstrip("# ").upper().startswith(("STOCKHOLM", "=G")) for _, line in lines.filled if line[0] == "#")


def parse_stockholm(
    lines: Lines, alignment_id: str | None = None, *, keep_inserts: bool = False
) -> StructuralAlignment:
    """An alignment without an ID goes by its number, from 1. Inserts are the columns where an RF line has a gap."""
    entries = list(_entries(lines))
    ids = [entry.id or str(number) for number, entry in enumerate(entries, start=1)]
    chosen = [entry for entry, name in zip(entries, ids, strict=True) if alignment_id in (None, name)]
    if len(chosen) != 1:
        named = "" if alignment_id is None else f" named {alignment_id!r}"
        places = [f"{name} (line {entry.number})" for entry, name in zip(entries, ids, strict=True)]
        raise InputError(lines.path, f"holds {len(chosen)} alignments{named}. Choose one by its ID:{listing(places)}")
    return chosen[0].alignment(keep_inserts)


def _entries(lines: Lines) -> Iterator[_Entry]:
    entry = None
    for number, line in lines.filled:
        entry = entry or _Entry(lines, number)
        if line == "//":
            yield entry
            entry = None
        else:
            entry.read(number, line)
    if entry and (entry.rows or entry.number == lines.filled[0][0]):
        raise lines.error(
            lines.filled[-1][0], "the file ends without the closing //. If it was cut short, copy it again"
        )


def write_stockholm(alignment: StructuralAlignment, file: BinaryIO) -> None:
    """In one block. A name is changed only if it could not be read back."""
    lines = []
    for label, letters in zip(alignment.labels, alignment.letters, strict=True):
        name = label if label.split() == [label] and not label.startswith(("#", "//")) else safe_name(label)
        lines.append((name, letters.tobytes().decode()))
        if own := alignment.row_structures.get(label):
            lines.append((f"#=GR {name} SS", own.text))
    lines.append((f"#=GC {CONSENSUS}", alignment.structure.text))
    width = max(len(name) for name, _ in lines)
    file.write(b"# STOCKHOLM 1.0\n")
    file.writelines(f"{name:{width}} {text}\n".encode() for name, text in lines)
    file.write(b"//\n")
