"""What a file's name says: whether it may hold a genome, which genome, and in what format."""

import os
import re
from enum import Enum, auto
from typing import NamedTuple

from regnum.storage.formats.compressed import COMPRESSION_SUFFIXES
from regnum.storage.formats.sniff import Format

ACCESSION = re.compile(r"GC[AF]_\d{9}\.\d+")
UNIPROT = re.compile(r"UP\d{9}_(\d+)")
UNKNOWN_SUFFIX = "its suffix is not that of a genome file"

# None is any FASTA.
SUFFIXES: dict[str, Format | None] = {
    **dict.fromkeys((".fa", ".fas", ".fasta", ".fna", ".fsa")),
    **dict.fromkeys((".ffn", ".cds"), Format.CDS),
    **dict.fromkeys((".faa", ".pep"), Format.PROTEINS),
    **dict.fromkeys((".gb", ".gbk", ".gbf", ".gbff", ".genbank"), Format.GENBANK),
    **dict.fromkeys((".gff", ".gff3"), Format.GFF),
    ".embl": Format.EMBL,
    ".gtf": Format.GTF,
}
_SECOND_CHOICES = (".fsa", ".gbf")  # Prokka's copies for submission


class Drop(Enum):
    """When an ending is no part of the id."""

    ALWAYS = auto()
    IMPOSED = auto()  # always, and a database chose the name, so the content need not be looked at
    IN_COMPANY = auto()  # if another file bears the shorter id
    AS_RELEASE = auto()  # if the DNA that this annotation lacks bears the shorter id


class Name(NamedTuple):
    genome_id: str
    format: Format | None = None  # None where only the content can tell
    is_imposed: bool = False
    rank: int = 0  # of two files of one format in one folder, the lower is read
    is_piece: bool = False  # one of several FASTA files that make up the DNA
    short_id: str = ""  # the id if other files bear it out
    is_release: bool = False
    ignored: str = ""  # why the file is never read


class _Ending(NamedTuple):
    pattern: str
    drop: Drop
    fasta: Format | None = None  # what a FASTA file with this ending holds
    rank: int = 0
    is_piece: bool = False


_PER_SEQUENCE = r"(?:chromosome|nonchromosomal|plasmid|primary_assembly)(?:\..+)?"
# The first that fits decides. Ensembl's top level goes first among its DNA: it has every sequence that is annotated.
_ENDINGS = (
    _Ending(r"(?:^|_)cds_from_genomic", Drop.ALWAYS, Format.CDS),
    _Ending(r"(?:^|_)translated_cds", Drop.IN_COMPANY, Format.PROTEINS, rank=1),
    _Ending(r"(?:^|_)protein", Drop.IN_COMPANY),
    _Ending(r"(?:^|_)genomic", Drop.IN_COMPANY),
    _Ending(r"\.cds\.all", Drop.IMPOSED, Format.CDS),
    _Ending(r"\.pep\.all", Drop.IMPOSED, Format.PROTEINS),
    _Ending(r"\.dna\.toplevel", Drop.IMPOSED, Format.DNA),
    _Ending(r"\.dna_sm\.toplevel", Drop.IMPOSED, Format.DNA, rank=1),
    _Ending(r"\.dna\.primary_assembly", Drop.IMPOSED, Format.DNA, rank=2),
    _Ending(r"\.dna_sm\.primary_assembly", Drop.IMPOSED, Format.DNA, rank=3),
    _Ending(rf"\.dna\.{_PER_SEQUENCE}", Drop.IMPOSED, Format.DNA, rank=4, is_piece=True),
    _Ending(rf"\.dna_sm\.{_PER_SEQUENCE}", Drop.IMPOSED, Format.DNA, rank=5, is_piece=True),
    _Ending(r"\.cds", Drop.ALWAYS, Format.CDS),
    _Ending(r"\.pep", Drop.ALWAYS, Format.PROTEINS),
    _Ending(r"\.cds-transcripts", Drop.IN_COMPANY, Format.CDS),  # funannotate
    _Ending(r"\.(?:maker\.)?proteins", Drop.IN_COMPANY),
    _Ending(r"\.scaffolds", Drop.IN_COMPANY),
    _Ending(r"\.contigs", Drop.IN_COMPANY, rank=2),
    _Ending(r"\.\d{1,3}", Drop.AS_RELEASE),
    _Ending(rf"\.\d{{1,3}}\.(?:chr|chr_patch_hapl_scaff|{_PER_SEQUENCE})", Drop.AS_RELEASE, rank=1),
)
_ANY_ENDING = re.compile("|".join(f"({ending.pattern})$" for ending in _ENDINGS), re.IGNORECASE)
_NEVER_READ = re.compile(
    r"((^|_)rna(_from_genomic)?|\.(cdna|ncrna|abinitio|dna_rm)(\..*)?|_wgsmaster|_additional|_DNA\.miss"
    r"|\.hypotheticals|\.mrna-transcripts|\.maker\.(.+\.)?transcripts|\.maker\..+\.proteins"  # annotators
    r"|^(before_rr|final_contigs|first_pe_contigs|simplified_contigs|(genemark_)?hintsfile))$",  # working files
    re.IGNORECASE,
)
_DATASETS_PIECE = re.compile(r"chr.+|.+\.scaf", re.IGNORECASE)
_DEFAULT_PREFIX = re.compile(r"|PROKKA_\d{8}|assembly|contigs|scaffolds|genomic|genome", re.IGNORECASE)


def parse_name(path: str) -> Name:
    """The id is the name less its compression and format suffixes, except where databases and tools impose one.

    It is empty for a name that only says what the file holds, as protein.faa does.
    """
    folder, _, name = os.fsencode(path).decode(errors="replace").rpartition("/")
    name = uncompressed(name)
    stem, dot, suffix = name.rpartition(".")
    if (suffix := dot + suffix.lower()) not in SUFFIXES:
        return Name(name, ignored=UNKNOWN_SUFFIX)
    if _NEVER_READ.search(stem):
        return Name(stem, ignored="it holds transcripts, predictions or other side data")
    found = _interpret(stem, SUFFIXES[suffix], folder.rpartition("/")[2])
    return found._replace(rank=found.rank + 1) if suffix in _SECOND_CHOICES else found


def uncompressed(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(COMPRESSION_SUFFIXES) else name


def is_default_prefix(genome_id: str) -> bool:
    """Whether a tool chose this name, so that only the folder tells its genomes apart."""
    return bool(_DEFAULT_PREFIX.fullmatch(genome_id))


def _interpret(stem: str, stated: Format | None, folder: str) -> Name:
    in_datasets = ACCESSION.fullmatch(folder)
    if stated is None and UNIPROT.fullmatch(proteome := stem.removesuffix("_DNA")):
        return Name(proteome, Format.PROTEINS if proteome == stem else Format.CDS, is_imposed=True)
    if stated is None and in_datasets and _DATASETS_PIECE.fullmatch(stem):
        return Name(folder, Format.DNA, is_imposed=True, rank=2, is_piece=True)
    if not (match := _ANY_ENDING.search(stem)):
        return Name(stem, stated, rank=2 * (stem.lower() == "scaffolds"))

    ending, start = _ENDINGS[(match.lastindex or 1) - 1], stem[: match.start()]
    holds = stated or ending.fasta
    if ending.drop is Drop.AS_RELEASE:
        is_annotation = stated in (Format.GFF, Format.GTF)
        return (
            Name(stem, stated, rank=ending.rank, short_id=start, is_release=True)
            if is_annotation
            else Name(stem, stated)
        )
    if not match[0].startswith(".") and (accession := ACCESSION.match(start) or (not start and in_datasets)):
        # GTDB keeps genes in _protein.fna, so only _genomic says what a plain FASTA holds.
        holds = holds or (Format.DNA if match[0].lower().endswith("genomic") else None)
        return Name(accession[0], holds, is_imposed=holds is not None, rank=ending.rank)
    if ending.drop is Drop.IN_COMPANY and start:
        return Name(stem, holds, rank=ending.rank, short_id=start)
    return Name(start, holds, ending.drop is Drop.IMPOSED, ending.rank, ending.is_piece)
