"""What a file holds, from its first bytes. No kernel is loaded, so that listing many files stays quick."""

import codecs
import re
from enum import Enum
from typing import NamedTuple

from regnum.storage.errors import InputError
from regnum.storage.formats.compressed import Stream, open_content, read_no_further


class Format(Enum):
    GFF = "gff3"
    GENBANK = "genbank"
    EMBL = "embl"
    GTF = "gtf"
    CDS = "cds_fasta"
    DNA = "assembly"
    PROTEINS = "proteins"
    DOMAINS = "domains"
    UNREADABLE = "unreadable"


class GffSurvey(NamedTuple):
    has_dna: bool
    names_fasta: bool  # whether it has rows on the first sequence of a given FASTA file


_FLAT_FILE = re.compile(rb"^(?:(LOCUS)\s|ID   )", re.MULTILINE)
_GFF_ROW = re.compile(
    rb"^[^\t#>\n][^\t\n]*(?:\t[^\t\n]*){2}\t *\d+ *\t *\d+ *(?:\t[^\t\n]*){3}(\t *\w+ +[^= ])?", re.MULTILINE
)
_CDS_ROW = re.compile(rb"\t *CDS *\t", re.IGNORECASE)
_FASTA = re.compile(rb"(?:\s*;[^\n]*\n)*\s*>")
_CDS_HEADER = re.compile(rb"\S*_cds_|\S+ cds[ :]|\S+ # \d+ # \d+ # -?1 # ")
_IN_FRAME_STOP = re.compile(rb"(?:...)*?T(?:AA|AG|GA)...")
_LOOKALIKES = (
    (rb"\s*$", "is empty. Download or copy it again"),
    (rb"\xff\xfe|\xfe\xff", "is UTF-16 text. Save it again as plain text (UTF-8)"),
    (rb"\s*<(!doctype|html|\?xml|head)", "is a web page, left by a download that failed. Download it again"),
    (rb"\s*@", "is FASTQ (sequencing reads). Assemble the reads, then give the assembly"),
    (rb"PK\x03\x04", "is a zip archive that is cut short, or not named .zip. Download it again, or rename it"),
    (rb"DEFINITION  seqnum=", "is Prodigal's GenBank-like output, which has no DNA. Give its GFF or its CDS FASTA"),
    (rb"version https://git-lfs", "is a Git LFS pointer, not the file itself. Run git lfs pull"),
)
_AS_DNA = bytes(dict(zip(b"ACGTUNacgtun", b"ACGTTNACGTTN", strict=True)).get(byte, ord("?")) for byte in range(256))
_LOOKS = (6 << 10, 24 << 10, 192 << 10, 2 << 20)  # bytes; most files are clear at the first
_RECORDS_JUDGED, _LONGEST_USUAL_GENE = 200, 10_000


def sniff(path: str, *, named_cds: bool = False) -> Format:
    """`named_cds`: nucleotide FASTA is known to hold genes."""
    opening = b""
    with open_content(path, only_start=True) as content:
        for size in _LOOKS:
            opening += read_no_further(content, size - len(opening))
            if found := _judge(opening, len(opening) < size, named_cds, must_decide=size == _LOOKS[-1]):
                return found
    raise unrecognised(path, opening, "FASTA, GenBank, EMBL, GFF3 or GTF")


def holds_sequences(path: str) -> bool:
    try:
        return bool(sniff(path))
    except InputError:
        return False


def survey_gff(path: str, fasta: str | None = None) -> GffSurvey:
    """Reads the whole annotation. A broken file claims to have DNA, and so gets read and reported."""
    row_start, names_fasta = b"", False
    try:
        if sniff(path) in (Format.GENBANK, Format.EMBL):  # under a GFF's name
            return GffSurvey(has_dna=True, names_fasta=False)
        if fasta:
            with open_content(fasta, only_start=True) as content:
                header = re.search(rb">\s*(\S+)", read_no_further(content, 4096))
            row_start = b"\n%s\t" % header[1] if header else b""
        for block in Stream(path).blocks():
            text = b"\n" + block.tobytes()
            if b"\n>" in text:
                return GffSurvey(has_dna=True, names_fasta=False)
            names_fasta |= bool(row_start) and row_start in text
    except InputError:
        return GffSurvey(has_dna=True, names_fasta=False)
    return GffSurvey(has_dna=False, names_fasta=names_fasta)


def gff_has_cds(path: str) -> bool:
    """Usually the first rows tell. A broken file claims to, and so gets read and reported."""
    try:
        sniff(path)
        with open_content(path, only_start=True) as content:
            if _CDS_ROW.search(read_no_further(content, _LOOKS[1])):
                return True
        return any(_CDS_ROW.search(block.data) for block in Stream(path).blocks())
    except InputError:
        return True


def unrecognised(path: str, opening: bytes, expected: str) -> InputError:
    opening = opening[:1000].removeprefix(codecs.BOM_UTF8)
    for pattern, problem in _LOOKALIKES:
        if re.match(pattern, opening, re.IGNORECASE):
            return InputError(path, f"{problem}.")
    shown = opening.strip().splitlines()[0][:20].decode(errors="replace")
    return InputError(path, f"is not {expected}: it begins with {shown!r}. Is it the right file?")


def _judge(opening: bytes, is_whole: bool, named_cds: bool, must_decide: bool) -> Format | None:
    text = opening.removeprefix(codecs.BOM_UTF8).replace(b"\r", b"\n")
    if start := _FASTA.match(text):
        return _judge_fasta(text[start.end() :], is_whole, named_cds, must_decide or is_whole)
    # NCBI's release files have a banner before the first LOCUS.
    if flat := _FLAT_FILE.search(text):
        return Format.GENBANK if flat[1] else Format.EMBL
    if row := _GFF_ROW.search(text):
        return Format.GTF if row[1] else Format.GFF
    return Format.GFF if text.lstrip().startswith(b"##gff") else None


def _judge_fasta(text: bytes, is_whole: bool, named_cds: bool, must_decide: bool) -> Format | None:
    records = text.split(b"\n>", _RECORDS_JUDGED)
    sequences = [record.partition(b"\n")[2].translate(_AS_DNA, b" \t\n-.") for record in records[:_RECORDS_JUDGED]]
    letters = b"".join(sequences)
    if not letters and not must_decide:
        return None
    if letters.count(b"?") > 0.1 * len(letters):
        return Format.PROTEINS
    if named_cds or _CDS_HEADER.match(text):
        return Format.CDS

    if not is_whole and len(records) <= _RECORDS_JUDGED:
        cut = sequences.pop()
        if (
            len(cut) > _LONGEST_USUAL_GENE // 2
            and len(_stops_in_frame(cut)) == 3
            and not any(map(_is_like_a_gene, sequences))
        ):
            return Format.DNA
        if not sequences:
            return Format.DNA if must_decide else None
    # A small circular genome, turned to begin at a gene, is no gene itself.
    if is_whole and len(sequences) == 1 and len(_stops_in_frame(sequences[0][:-3])) == 3:
        return Format.DNA
    share = sum(map(_is_like_a_gene, sequences)) / len(sequences)
    if (
        must_decide
        or len(records) > _RECORDS_JUDGED
        or (len(sequences) >= 3 and share == 1)
        or (len(sequences) >= 12 and not 0.1 < share < 0.75)
    ):
        return Format.CDS if share > 0.5 else Format.DNA
    return None


def _is_like_a_gene(sequence: bytes) -> bool:
    """By chance a third of contigs are whole codons, and a tenth of those begin or end as a gene does."""
    if len(sequence) % 3:
        return False
    has_an_end = sequence.startswith((b"ATG", b"GTG", b"TTG")) or sequence.endswith((b"TAA", b"TAG", b"TGA"))
    return (has_an_end and len(sequence) < _LONGEST_USUAL_GENE) or not _IN_FRAME_STOP.match(sequence)


def _stops_in_frame(sequence: bytes) -> list[bytes]:
    return [stop for stop in (b"TAA", b"TAG", b"TGA") if re.match(rb"(?:...)*?" + stop, sequence)]
