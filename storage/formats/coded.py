"""Rows in the 20-state code, spelled as amino acids so that programs for proteins can read them."""

from typing import BinaryIO

import numpy as np

from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.substitution.coding import GAPS, LETTERS, N_STATES, UNKNOWN
from regnum.storage.errors import InputError
from regnum.storage.formats.fasta import write_fasta
from regnum.storage.formats.lines import Lines
from regnum.storage.formats.phylip import phylip_records, write_phylip
from regnum.storage.formats.records import aligned_letters, fasta_records
from regnum.storage.formats.row_names import original_name, safe_name

_LETTER_OF_STATE = np.frombuffer(LETTERS.encode(), np.uint8)
_STATE_OF_LETTER = np.full(256, UNKNOWN, np.uint8)
_STATE_OF_LETTER[_LETTER_OF_STATE] = _STATE_OF_LETTER[list(LETTERS.lower().encode())] = np.arange(len(LETTERS))


def read_coded(path: str) -> Alignment:
    """FASTA or relaxed PHYLIP. Gaps and ``?`` are unknown."""
    lines = Lines(path)
    records = fasta_records(lines) if lines.first[0] in ">;#" else phylip_records(lines)
    rows = _STATE_OF_LETTER[aligned_letters(records, LETTERS + GAPS + "?", "letter of the 20-state code")]
    is_like_dna = np.isin(rows, _STATE_OF_LETTER[list(b"ACGTNX")])
    if is_like_dna.all() and np.any(rows == LETTERS.index("T")):
        raise InputError(path, "holds plain DNA, not the 20-state code. Give it as an alignment with a structure.")
    return Alignment(tuple(original_name(record.name) for record in records), rows, N_STATES)


def write_coded_fasta(coded: Alignment, file: BinaryIO) -> None:
    write_fasta(_spelled(coded), file)


def write_coded_phylip(coded: Alignment, file: BinaryIO) -> None:
    write_phylip(_spelled(coded), file)


def _spelled(coded: Alignment) -> list[tuple[str, str]]:
    rows = zip(coded.labels, _LETTER_OF_STATE[coded.rows], strict=True)
    return [(safe_name(label), letters.tobytes().decode()) for label, letters in rows]
