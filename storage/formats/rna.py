"""RNA as users bring it: Stockholm, aligned FASTA with a dot-bracket structure, or unaligned FASTA."""

import re
from enum import Enum, auto

import numpy as np

from regnum.kernels.substitution.coding import GAPS, StructuralAlignment
from regnum.kernels.substitution.structure import Structure
from regnum.storage.errors import InputError
from regnum.storage.formats.lines import Lines, Record
from regnum.storage.formats.records import (
    CONSENSUS,
    NUCLEOTIDES,
    aligned_letters,
    check_length,
    fasta_records,
    letters_of,
    structure_of,
)
from regnum.storage.formats.stockholm import is_stockholm, parse_stockholm

_ENERGY = re.compile(r"\s+\(\s*-?\d.*")  # RNAfold and RNAalifold write it after the structure
_SEQUENCE = re.compile(r"[-_]*[A-Za-z][A-Za-z_-]*")


class Holding(Enum):
    ALIGNED = auto()  # with a structure
    CODED = auto()
    UNALIGNED = auto()  # or aligned without a structure, which is of no more use


def what_rna_file_holds(path: str) -> Holding:
    lines = Lines(path)
    if lines.first[0] != ">" and is_stockholm(lines):
        return Holding.ALIGNED
    if lines.first[0].isdigit():
        return Holding.CODED  # PHYLIP
    if any(line[1:].split()[:1] == [CONSENSUS] for _, line in lines.filled if line[0] == ">"):
        return Holding.ALIGNED
    letters = re.sub("[^A-WYZ]", "", "".join(line for _, line in lines.filled[:500] if line[0] not in ">;#").upper())
    return Holding.CODED if sum(map(letters.count, "ACGTUN")) < 0.8 * len(letters) else Holding.UNALIGNED


def read_structure(path: str) -> Structure:
    """A dot-bracket file's, or an alignment's."""
    lines = Lines(path)
    if is_stockholm(lines) or any(line.startswith(f">{CONSENSUS}") for _, line in lines.filled[1:]):
        return read_structural_alignment(path).structure
    return structure_of(_dot_bracket(lines))


def read_structural_alignment(
    path: str,
    *,
    structure_path: str | None = None,
    reference: str | None = None,
    alignment_id: str | None = None,
    keep_inserts: bool = False,
) -> StructuralAlignment:
    """Stockholm or aligned FASTA, told apart by content.

    Parameters
    ----------
    structure_path
        For FASTA: a dot-bracket file, used in place of a record named ``SS_cons``.
    reference
        For FASTA: the row whose ungapped sequence the structure describes.
    alignment_id, keep_inserts
        For Stockholm: which of several alignments, and whether to keep the columns where RF has a gap.
    """
    lines = Lines(path)
    if lines.first[0] != ">" and is_stockholm(lines):
        if structure_path or reference:
            raise InputError(path, "is Stockholm, which holds its own structure. Give no other, and no reference row.")
        return parse_stockholm(lines, alignment_id, keep_inserts=keep_inserts)
    if lines.first[0] not in ">;#":
        raise lines.is_not("Stockholm or aligned FASTA")
    rows = {record.name: record for record in fasta_records(lines)}
    marks = rows.pop(CONSENSUS, None)
    if not rows:
        raise InputError(path, "holds a structure but no sequences. Add the aligned rows.")
    labels, letters = tuple(rows), aligned_letters(list(rows.values()))
    if not (marks := _dot_bracket(Lines(structure_path)) if structure_path else marks):
        raise InputError(path, f"has no structure. Add a record named {CONSENSUS}, or give a dot-bracket file.")
    if reference is None:
        check_length(
            marks, letters.shape[1], "If it describes one row without its gaps, name that row as the reference"
        )
        return StructuralAlignment(labels, letters, structure_of(marks))
    if reference not in rows:
        raise InputError(path, f"has no row {reference!r} to be the reference; its names are like {labels[0]!r}.")
    is_residue = ~np.isin(letters[labels.index(reference)], list(GAPS.encode()))
    check_length(marks, int(is_residue.sum()), f"Give it a mark for each base of {reference!r}")
    return StructuralAlignment(labels, letters, structure_of(marks).spread_over(is_residue))


def _dot_bracket(lines: Lines) -> Record:
    """The marks alone, or after a header and a sequence as the Vienna package writes them."""
    marks = Record(lines, "structure", lines.filled[0][0])
    for number, line in lines.filled:
        if line[0] != "#" and (marks.pieces or not (line[0] == ">" or _SEQUENCE.fullmatch(line))):
            marks.add(number, _ENERGY.sub("", line))
    return marks


def read_rna_fasta(path: str) -> dict[str, bytes]:
    """Each record's bases by its name, in upper case and with T for U. Gaps and a structure are dropped."""
    return {
        record.name: letters_of(record, NUCLEOTIDES, "base")
        .upper()
        .translate(bytes.maketrans(b"U?", b"TN"), GAPS.encode())
        for record in fasta_records(Lines(path))
        if record.name != CONSENSUS
    }
