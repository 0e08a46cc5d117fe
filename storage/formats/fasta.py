"""FASTA: genes or proteins read whole, and DNA a block at a time."""

import codecs
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np

from regnum.kernels.arrays import Bytes
from regnum.kernels.text.records import TooManyRecordsError, split_records
from regnum.kernels.text.spans import Spans
from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats.dna import Chunk
from regnum.storage.formats.sniff import unrecognised


def parse_fasta(content: Bytes, path: str) -> tuple[Spans, Spans]:
    """The headers, without ``>``, and the sequences, without white space."""
    if content[:3].tobytes() == codecs.BOM_UTF8:
        content = content[3:]
    try:
        headers, sequences, before_first = split_records(content, limits.MAX_GENES)
    except TooManyRecordsError:
        raise InputError(path, f"holds over {limits.MAX_GENES:,} records, more than any genome has genes.") from None
    if len(before_first) or not len(headers):
        raise unrecognised(path, content[:1000].tobytes(), "FASTA")
    return headers, sequences


def dna_chunks(blocks: Iterable[Bytes], path: str) -> Iterator[Chunk]:
    has_begun = False
    for block in blocks:
        headers, sequences, before_first = split_records(block)
        if len(before_first) and not has_begun:
            raise unrecognised(path, block[:1000].tobytes(), "FASTA")
        has_begun |= len(headers) > 0
        yield Chunk(path, sequences.data, headers.first_word(), np.array(sequences.starts))
    if not has_begun:
        raise unrecognised(path, b"", "FASTA")


def write_fasta(records: Iterable[tuple[str, str]], file: BinaryIO) -> None:
    """From headers and sequences; a sequence is one line."""
    file.writelines(f">{header}\n{sequence}\n".encode() for header, sequence in records)
