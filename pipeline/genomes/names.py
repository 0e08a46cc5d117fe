"""What a file's name says: which genome it belongs to, and how likely it is to hold that genome's CDS."""

import os
import re
from dataclasses import dataclass
from enum import IntEnum

from regnum.storage.formats.compressed import COMPRESSION_SUFFIXES


class Claim(IntEnum):
    """Of a genome's files, the one with the highest claim is read."""

    NONE = 0  # transcripts, RNA genes and the like: never a genome of their own
    OTHER = 1  # proteins, DNA or annotation
    FASTA = 2  # only the content can tell
    CDS = 3


@dataclass(frozen=True)
class Name:
    genome_id: str
    claim: Claim


_FORMATS = (
    dict.fromkeys((".fa", ".fas", ".fasta", ".fna", ".fsa"), Claim.FASTA)
    | dict.fromkeys((".ffn", ".cds"), Claim.CDS)
    | dict.fromkeys((".faa", ".pep", ".gb", ".gbk", ".gbf", ".gbff", ".genbank", ".embl"), Claim.OTHER)
    | dict.fromkeys((".gff", ".gff3", ".gtf"), Claim.OTHER)
)
# The endings that NCBI and Ensembl give a stem. The first that matches decides.
_ENDINGS = [
    (re.compile(pattern + "$", re.IGNORECASE), claim)
    for pattern, claim in (
        (r"(^|_)rna(_from_genomic)?|\.(cdna|ncrna|abinitio|dna_rm)(\..*)?|\.hypotheticals|_wgsmaster", Claim.NONE),
        (r"(^|_)cds_from_genomic|\.cds\.all", Claim.CDS),
        (r"(^|_)(protein|translated_cds)|\.pep\.all|\.dna(_sm)?\.(toplevel|primary_assembly)|_genomic", Claim.OTHER),
    )
]
_ACCESSION = re.compile(r"GC[AF]_\d{9}\.\d+")
_DEFAULT_PREFIX = re.compile(r"|PROKKA_\d{8}|assembly|contigs|scaffolds|genomic|genome", re.IGNORECASE)


def parse_name(path: str) -> Name:
    """The id is the name less its compression and format suffixes, except where databases and tools impose one."""
    folder, name = os.path.split(path)
    if name.lower().endswith(COMPRESSION_SUFFIXES):
        name = name.rpartition(".")[0]
    stem, suffix = os.path.splitext(name)
    claim = _FORMATS.get(suffix.lower())
    if claim is None:
        return Name(name, Claim.NONE)
    inner_stem, inner = os.path.splitext(stem)
    if claim is Claim.FASTA and inner.lower() in (".cds", ".pep"):
        stem, claim = inner_stem, _FORMATS[inner.lower()]

    for pattern, stated in _ENDINGS:
        if ending := pattern.search(stem):
            stem, claim = stem[: ending.start()], stated if claim is Claim.FASTA or stated is Claim.NONE else claim
            if accession := _ACCESSION.match(stem):
                stem = accession[0]
            break
    parent, folder_name = os.path.split(folder)
    if _ACCESSION.fullmatch(folder_name) and parent.endswith(os.path.join("ncbi_dataset", "data")):
        stem = folder_name
    return Name(os.fsencode(stem).decode(errors="replace"), claim)


def is_default_prefix(genome_id: str) -> bool:
    """Whether a tool chose this name, so that only the folder tells its genomes apart."""
    return bool(_DEFAULT_PREFIX.fullmatch(genome_id))
