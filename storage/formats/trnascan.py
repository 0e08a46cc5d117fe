"""tRNAscan-SE's main table, of version 1 or 2, with its three header lines or without."""

import re

from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats.annotation import TrnaGene
from regnum.storage.formats.compressed import read_content
from regnum.storage.formats.text import decode

# The sequence, the gene's number, begin and end, its type and anticodon, its intron's bounds, its score, and notes.
_GENE = re.compile(r"(.+?) \d+ \d+ \d+ ([A-Za-z?][\w?]*) ([A-Za-z?]{3}) [\d ]*\d+ \d+ -?\d(.*)")
_NO_GENE = re.compile(r"|#.*|Sequence .*|Name .*|[- ]+", re.IGNORECASE)


def read_trnascan(path: str) -> list[TrnaGene] | None:
    """Without those that it marks as pseudogenes. None for any other kind of file."""
    text = decode(read_content(path, limits.MAX_TABLE_BYTES).tobytes()) or ""
    lines = text.splitlines()
    if not any(_GENE.fullmatch(_words(line)) for line in lines[:50]):
        return None
    genes: list[TrnaGene] = []
    has_begun = False
    for number, line in enumerate(map(_words, lines), start=1):
        if gene := _GENE.fullmatch(line):
            has_begun = True
            if "pseudo" not in (gene[2] + gene[4]).lower():
                genes.append(TrnaGene(gene[1], gene[2], gene[3].upper().replace("U", "T")))
        elif has_begun and not _NO_GENE.fullmatch(line):
            raise InputError(path, f"line {number} is not a row of tRNAscan-SE's table. Was the file cut short?")
    return genes


def _words(line: str) -> str:
    return " ".join(re.findall(r'[^\s,;"]+', line[:1000]))
