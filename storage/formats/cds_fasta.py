"""CDS FASTA, with what the headers of NCBI, Ensembl, Prodigal, Prokka and Bakta say about each record."""

import re

import numpy as np

from regnum.kernels.arrays import Bytes, Ints, Mask
from regnum.kernels.text.locations import unfold_locations
from regnum.kernels.text.spans import Spans
from regnum.storage.formats.annotation import CodingSequences, number_genes
from regnum.storage.formats.fasta import parse_fasta
from regnum.storage.formats.feature_table import place_parts

_NOT_CODING = re.compile(
    r"(tRNA-[\w?]+(\([\w?]*\))?|\d[\d.]*S ribosomal RNA|transfer-messenger RNA(, SsrA)?"
    r"|origin of (replication|transfer)|.{0,80} riboswitch)( \((partial|pseudo|[35]' trunc).{0,80}\))?",
    re.IGNORECASE,
)
_NCBI_TAGS = (
    *("locus_tag", "db_xref", "protein", "protein_id", "location"),
    *("frame", "partial", "pseudo", "pseudogene", "transl_except"),
)
_BAKTA_FEATURE_ID = re.compile(r"[A-Z]{10}_\d+")
_BACTERIAL_STARTS = ("ATG", "GTG", "TTG", "CTG", "ATT", "ATC", "ATA")


def parse_cds_fasta(content: Bytes, path: str) -> CodingSequences:
    """A file may mix styles: each record is read in its own."""
    headers, sequences = parse_fasta(content, path)
    ids, description = headers.split_word()
    first_word, words = description.split_word()
    tagged = Spans(description.data, description.find("["), description.ends)
    # Older Ensembl releases write "cds:known".
    is_ensembl, is_prodigal = first_word.before(":").equals("cds"), first_word.equals("#")
    is_ncbi = tagged.contains("=") & ~is_ensembl

    styles = (
        (is_ncbi, _ncbi, tagged),
        (is_ensembl, _ensembl, words),
        (is_prodigal, _prodigal, words),
        (~(is_ncbi | is_ensembl | is_prodigal), _plain, description),
    )
    tables, places = [], []
    for has_style, read, text in styles:
        if has_style.all():
            return read(sequences, ids, text)
        if len(rows := np.flatnonzero(has_style)):
            tables.append(read(sequences[rows], ids[rows], text[rows]))
            tables[-1].gene[:] = rows[tables[-1].gene]
            places.append(rows)
    return CodingSequences.concatenate(tables)[np.argsort(np.concatenate(places))]


def _ncbi(sequences: Spans, ids: Spans, tagged: Spans) -> CodingSequences:
    tags = tagged.fields(_NCBI_TAGS, "[", "=")

    def tag(name: str) -> Spans:
        return tags[name].before("]")

    location, exceptions, locus_tags, partial = tag("location"), tag("transl_except"), tag("locus_tag"), tag("partial")
    phase = np.clip(tag("frame").numbers() - 1, 0, 2)
    gene_ids = tags["db_xref"].only(~locus_tags.is_filled).after("GeneID:").before("]").before(",")
    contigs = ids.after("lcl|").before("_cds_")
    # A product may hold brackets, as in [protein=[2Fe-2S] ferredoxin], so it runs to the next tag.
    products = tags["protein"].strip()
    ends = products.find("] [")
    return CodingSequences.of(
        sequences,
        ids=ids,
        locus_tags=locus_tags,
        protein_ids=tag("protein_id"),
        products=Spans(products.data, products.starts, ends - ((ends == products.ends) & products.is_filled)),
        contigs=contigs,
        gene=_ncbi_genes(locus_tags.otherwise(gene_ids), contigs, location),
        phase=phase,
        n_declared_stops=_count_declared_stops(exceptions),
        is_pseudo=tag("pseudo").equals("true") | tag("pseudogene").is_filled,
        is_partial=(phase > 0)
        | partial.is_filled
        | location.contains("<")
        | location.contains(">")
        | exceptions.contains("aa:TERM"),
        lacks_start=(phase > 0) | partial.contains("5"),
    )


def _ncbi_genes(names: Spans, contigs: Spans, locations: Spans) -> Ints:
    rows = np.arange(len(names))
    if not (names.is_filled & (names.first_equal() != rows)).any():
        return rows
    texts, features, is_reverse, _ = unfold_locations(locations)
    low, high = place_parts(texts, features, is_reverse, np.zeros(len(texts), np.int64)).extents(len(rows))
    return number_genes(names, contigs.first_equal(), low, np.maximum(high, low + 1))  # without locations, all overlap


def _count_declared_stops(exceptions: Spans) -> Ints:
    declared = np.zeros(len(exceptions), np.int64)
    rows = np.flatnonzero(exceptions.is_filled)
    declared[rows] = [len(re.findall("aa:(?!TERM|Met)", text)) for text in exceptions[rows].to_list()]
    return declared


def _ensembl(sequences: Spans, ids: Spans, words: Spans) -> CodingSequences:
    fields = words.fields(("gene", "gene_biotype", "transcript_biotype", "description"), " ", ":")
    genes = fields["gene"].first_word()
    biotype = fields["transcript_biotype"].first_word()
    # Ensembl keeps the frame of a CDS that lacks its start by putting N's before it.
    is_padded = sequences.byte_at(0) | 0x20 == ord("n")
    return CodingSequences.of(
        sequences,
        ids=ids,
        locus_tags=genes,
        products=fields["description"],
        contigs=words.first_word().after(":").after(":").before(":"),
        gene=np.where(genes.is_filled, genes.first_equal(), np.arange(len(ids))),
        is_pseudo=fields["gene_biotype"].first_word().contains("pseudogene") | biotype.contains("pseudogene"),
        is_partial=is_padded,
        lacks_start=is_padded,
        is_minor_transcript=biotype.is_filled & ~biotype.equals("protein_coding"),
    )


def _prodigal(sequences: Spans, ids: Spans, words: Spans) -> CodingSequences:
    """``partial=10`` means that the left end is open, whatever the strand."""
    open_ends = words.after("partial=").before(";")
    at_start = np.where(words.contains(" # -1 # "), open_ends.byte_at(1), open_ends.byte_at(0))
    return CodingSequences.of(sequences, ids=ids, is_partial=open_ends.contains("1"), lacks_start=at_start == ord("1"))


def _plain(sequences: Spans, ids: Spans, products: Spans) -> CodingSequences:
    """Prokka and Bakta put RNA genes among the CDS. A "16S ribosomal RNA methyltransferase" is a protein."""
    products = products.strip()
    is_rna = products.contains("RNA") | products.contains("origin of") | products.contains("riboswitch")
    is_rna[is_rna] = [bool(_NOT_CODING.fullmatch(product)) for product in products[is_rna].to_list()]
    is_partial = products.contains("' truncated)") | products.contains("(partial)")
    if is_rna.any() or _has_bakta_ids(ids):
        is_rna |= ~is_partial & _lacks_both_ends(sequences)  # Bakta's other RNAs and regulatory regions
    return CodingSequences.of(sequences, ids=ids, products=products, is_rna=is_rna, is_partial=is_partial)


def _has_bakta_ids(ids: Spans) -> bool:
    """Bakta numbers the features that are no genes under a ten-letter prefix of their own."""
    candidates = ids[ids.byte_at(10) == ord("_")]
    return len(candidates) < len(ids) and any(map(_BAKTA_FEATURE_ID.fullmatch, candidates[:100].to_list()))


def _lacks_both_ends(sequences: Spans) -> Mask:
    return ~sequences.head(3).equals(*_BACTERIAL_STARTS) & ~sequences.tail(3).equals("TAA", "TAG", "TGA")
