"""FASTA: headers and sequences, or the reason why a file is not one."""

import codecs
import re

from regnum.kernels.arrays import Bytes
from regnum.kernels.text.records import split_records
from regnum.kernels.text.spans import Spans
from regnum.storage.errors import InputError

_LOOKALIKES = (
    (rb"\xff\xfe|\xfe\xff", "is UTF-16 text. Save it again as plain text (UTF-8)"),
    (rb"\s*<(!doctype|html|\?xml|head)", "is a web page, left by a download that failed. Download it again"),
    (rb"\s*@", "is FASTQ (sequencing reads). Assemble and annotate the reads, then give the CDS FASTA"),
    (rb"\s*(LOCUS|ID   )", "is a GenBank or EMBL file. Give the genome's CDS FASTA"),
    (rb"\s*##gff", "is a GFF file. Give the genome's CDS FASTA"),
    (rb"PK\x03\x04", "is a zip archive. Unpack it and give the folder"),
)


def parse_fasta(content: Bytes, path: str) -> tuple[Spans, Spans]:
    """The headers, without ``>``, and the sequences, without white space."""
    if content[:3].tobytes() == codecs.BOM_UTF8:
        content = content[3:]
    headers, sequences, before_first = split_records(content)
    if len(before_first):
        opening = content[:200].tobytes()
        for pattern, problem in _LOOKALIKES:
            if re.match(pattern, opening, re.IGNORECASE):
                raise InputError(path, f"is not FASTA: it {problem}.")
        shown = opening.strip().splitlines()[0][:40].decode(errors="replace") if opening.strip() else ""
        raise InputError(path, f"is not FASTA: it begins with {shown!r}, where a header line with '>' should be.")
    if not len(headers):
        raise InputError(path, "is empty. Download or copy it again.")
    return headers, sequences
