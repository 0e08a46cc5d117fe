"""What the user asks for: accessions, or taxa with all that lies below them."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence

from regnum.pipeline.genomes.download.choices import MAX_GENOMES
from regnum.storage.errors import InputError, RefusedError
from regnum.storage.formats.compressed import open_content
from regnum.storage.formats.taxdump import Taxdump
from regnum.storage.wording import listing

MAX_LINE_CHARACTERS = 1 << 20

_ACCESSION = re.compile(r"(?:RS_|GB_)?(GC[AF]_[0-9]{9}(?:\.[0-9]{1,4})?)", re.IGNORECASE)
_FIRST_CELL = re.compile(r"[\s\"]*([^\s,;\"]*)")
_EXAMPLE = "an assembly accession such as GCF_000005845.2"


def parse_accessions(words: Iterable[str]) -> Iterator[str]:
    for word in words:
        if not (match := _ACCESSION.fullmatch(word.strip())):
            raise RefusedError(f"{word[:80]} is not {_EXAMPLE}. Give a taxon with --taxon, a list with --from-file.")
        yield match[1].upper()


def read_accessions(path: str) -> set[str]:
    """The first cell of each line. Blank lines, comments and one header are passed over."""
    accessions: set[str] = set()
    may_be_header = True
    for number, line in enumerate(_lines(path), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        cell = _FIRST_CELL.findall(line)[0]
        if match := _ACCESSION.fullmatch(cell):
            accessions.add(match[1].upper())
        elif not may_be_header or any(map(str.isdigit, cell)):
            raise InputError(path, f"line {number:,} starts with {cell[:40]!r}. Start each line with {_EXAMPLE}.")
        may_be_header = False
        if len(accessions) > MAX_GENOMES:
            raise InputError(path, f"lists more than {MAX_GENOMES:,} accessions. Split it.")
    if not accessions:
        raise InputError(path, f"lists no accession. Start each line with {_EXAMPLE}.")
    return accessions


def taxids_below(taxa: Sequence[str], taxonomy: Taxdump) -> set[str]:
    """As text, which is how the catalogue holds them."""
    taxids: set[str] = set()
    for taxon in taxa:
        found = taxonomy.find(taxon)
        if not found:
            raise RefusedError(f"the NCBI taxonomy has no taxon {taxon}. Give its scientific name or its taxid.")
        if len(found) > 1:
            meanings = [f"{taxid}: {'; '.join(taxonomy.lineage(taxid).values())}" for taxid in found]
            raise RefusedError(f"{taxon} names {len(found)} taxa. Give one of these taxids:{listing(meanings, 50)}")
        taxids.update(map(str, taxonomy.descendants(found[0])))
    return taxids


def _lines(path: str) -> Iterator[str]:
    with open_content(path) as content:
        text = io.TextIOWrapper(content, "utf-8-sig", errors="replace")
        while line := text.readline(MAX_LINE_CHARACTERS + 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise InputError(path, "has a line of over a million characters. Give one accession per line.")
            yield line
