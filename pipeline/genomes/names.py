"""What a file's name says: whether it may hold a genome, which genome, and in what format."""

import os
import re
from typing import NamedTuple

from regnum.storage.formats.compressed import COMPRESSION_SUFFIXES
from regnum.storage.formats.sniff import Format

ACCESSION = re.compile(r"GC[AF]_\d{9}\.\d+")
UNIPROT = re.compile(r"UP\d{9}_(\d+)")
UNKNOWN_SUFFIX = "its suffix is not that of a genome file"


class Name(NamedTuple):
    genome_id: str
    format: Format | None = None  # None where only the content can tell
    is_imposed: bool = False  # by a database, so that the content need not be looked at
    rank: int = 0  # of two files of one format in one folder, the lower is read
    is_piece: bool = False  # one of several FASTA files that make up the DNA
    short_id: str = ""  # the id if other files bear it out
    ignored: str = ""  # why the file is never read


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
_NEVER_READ = re.compile(
    r"((^|_)rna(_from_genomic)?|\.(cdna|ncrna|abinitio|dna_rm)(\..*)?|\.hypotheticals|_wgsmaster|_additional|_DNA\.miss)$",
    re.IGNORECASE,
)
_NCBI = re.compile(r"(?:^|_)(cds_from_genomic|translated_cds|protein|genomic)$", re.IGNORECASE)
_NCBI_FASTA = {"cds_from_genomic": Format.CDS, "genomic": Format.DNA, "protein": Format.PROTEINS}
_ENSEMBL_FASTA = re.compile(
    r"\.(?:(cds|pep)\.all|dna(_sm)?\.(?:(toplevel|primary_assembly)|(?:chromosome|nonchromosomal|plasmid|primary_assembly)(?:\..+)?))$",
    re.IGNORECASE,
)
_ENSEMBL_RELEASE = re.compile(
    r"\.\d{1,3}(\.(chr|chr_patch_hapl_scaff|nonchromosomal|(chromosome|primary_assembly)\..+))?$"
)
_DATASETS_PIECE = re.compile(r"chr.+|.+\.scaf", re.IGNORECASE)
_DEFAULT_PREFIX = re.compile(r"|PROKKA_\d{8}|assembly|contigs|scaffolds|genomic|genome", re.IGNORECASE)


def parse_name(path: str) -> Name:
    """The id is the name less its compression and format suffixes, except where databases and tools impose one."""
    folder, _, name = os.fsencode(path).decode(errors="replace").rpartition("/")
    if name.lower().endswith(COMPRESSION_SUFFIXES):
        name = name.rpartition(".")[0]
    stem, dot, suffix = name.rpartition(".")
    if (suffix := dot + suffix.lower()) not in SUFFIXES:
        return Name(name, ignored=UNKNOWN_SUFFIX)
    stated = SUFFIXES[suffix]
    if _NEVER_READ.search(stem):
        return Name(stem, ignored="it holds transcripts, predictions or other side data")
    if stated in (None, Format.PROTEINS) and stem.lower().endswith((".cds", ".pep")):
        return Name(stem[:-4], SUFFIXES[stem[-4:].lower()])
    return (
        _ncbi_name(stem, stated, folder.rpartition("/")[2])
        or _ensembl_name(stem, stated)
        or _uniprot_name(stem, stated)
        or Name(stem, stated, rank=suffix in _SECOND_CHOICES or stem.lower() == "scaffolds")
    )


def is_default_prefix(genome_id: str) -> bool:
    """Whether a tool chose this name, so that only the folder tells its genomes apart."""
    return bool(_DEFAULT_PREFIX.fullmatch(genome_id))


def _ncbi_name(stem: str, stated: Format | None, folder: str) -> Name | None:
    in_datasets = ACCESSION.fullmatch(folder)
    if not (ending := _NCBI.search(stem)):
        is_piece = in_datasets and stated is None and _DATASETS_PIECE.fullmatch(stem)
        return Name(folder, Format.DNA, is_imposed=True, rank=1, is_piece=True) if is_piece else None
    kind, start = ending[1].lower(), stem[: ending.start()]
    rank = kind == "translated_cds"
    if accession := ACCESSION.match(start) or (not start and in_datasets):
        return Name(accession[0], stated or _NCBI_FASTA.get(kind, Format.PROTEINS), is_imposed=True, rank=rank)
    if kind == "cds_from_genomic":
        return Name(start, stated or Format.CDS)
    return Name(stem, stated, rank=rank, short_id=start) if start else Name("" if kind != "genomic" else stem, stated)


def _ensembl_name(stem: str, stated: Format | None) -> Name | None:
    if stated in (Format.GFF, Format.GTF):
        release = _ENSEMBL_RELEASE.search(stem)
        return release and Name(stem, stated, rank=bool(release[1]), short_id=stem[: release.start()])
    if stated or not (ending := _ENSEMBL_FASTA.search(stem)):
        return None
    kind, is_masked, whole = ending.groups()
    if kind:
        return Name(stem[: ending.start()], SUFFIXES[f".{kind.lower()}"], is_imposed=True)
    # The top level has every sequence that the annotation names.
    rank = bool(is_masked) + (4 if not whole else 0 if whole.lower() == "toplevel" else 2)
    return Name(stem[: ending.start()], Format.DNA, is_imposed=True, rank=rank, is_piece=not whole)


def _uniprot_name(stem: str, stated: Format | None) -> Name | None:
    proteome = stem.removesuffix("_DNA")
    if stated or not UNIPROT.fullmatch(proteome):
        return None
    return Name(proteome, Format.PROTEINS if proteome == stem else Format.CDS, is_imposed=True)
