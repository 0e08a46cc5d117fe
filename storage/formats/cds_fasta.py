"""CDS FASTA, with what the headers of NCBI, Ensembl, Prodigal, Prokka and Bakta say about each record."""

import re
from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Bytes, Ints, Mask
from regnum.kernels.text.spans import Spans
from regnum.storage.formats.fasta import parse_fasta

_ORGANELLES = ("mt", "mito", "chrm", "chrmt", "pt", "pltd", "mitochondrion_genome")
_RNA_PRODUCT = re.compile(
    r"(tRNA-[\w?]+(\([\w?]*\))?|\d[\d.]*S ribosomal RNA|transfer-messenger RNA(, SsrA)?)( \((partial|pseudo).*\))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class CodingSequences:
    """Every CDS of a genome as its source states it, before any rule decides which of them count."""

    sequences: Spans
    ids: Spans
    locus_tags: Spans
    protein_ids: Spans
    products: Spans
    gene: Ints  # isoforms of one gene share a number
    phase: Ints  # bases before the first whole codon
    n_declared_stops: Ints  # selenocysteine and pyrrolysine
    is_rna: Mask
    is_pseudo: Mask
    is_organelle: Mask
    is_partial: Mask
    is_minor_transcript: Mask  # coding, but not the gene's protein, as in nonsense-mediated decay
    declares_cds: bool  # whether the headers say that these are coding sequences

    def __len__(self) -> int:
        return len(self.sequences)


def parse_cds_fasta(content: Bytes, path: str) -> CodingSequences:
    """Files may mix styles: each field is taken from whichever style a header has it in."""
    headers, sequences = parse_fasta(content, path)
    ids, description = headers.split_word()

    tagged = Spans(description.data, description.find("["), description.ends)
    is_ncbi = tagged.contains("=")
    tagged = _only(tagged, is_ncbi)
    location, exceptions = _tag(tagged, "location"), _tag(tagged, "transl_except")
    locus_tags = _tag(tagged, "locus_tag")
    phase = 1 * tagged.contains("[frame=2]") + 2 * tagged.contains("[frame=3]")

    molecule, words = description.split_word()
    is_ensembl = molecule.equals("cds")
    words = _only(words, is_ensembl)
    fields = words.before(" description:")
    ensembl_gene = fields.after(" gene:").first_word()
    biotype = fields.after(" transcript_biotype:").first_word()
    sequence_name = fields.first_word().after(":").after(":").before(":")
    sequence_name = sequence_name.otherwise(_only(ids, is_ncbi).after("lcl|").before("_cds_"))

    is_prodigal = molecule.equals("#")
    open_ends = _only(description, is_prodigal).after(";partial=").before(";")

    # A product may hold brackets, as in [protein=[2Fe-2S] ferredoxin], so it runs to the next tag.
    products = _up_to_next_tag(tagged.after("[protein=")).otherwise(words.after(" description:"))
    plain = _only(description, ~(is_ncbi | is_ensembl | is_prodigal))
    genes = locus_tags.otherwise(tagged.after("GeneID:").before("]").before(",")).otherwise(ensembl_gene)

    return CodingSequences(
        sequences=sequences,
        ids=ids,
        locus_tags=locus_tags.otherwise(ensembl_gene),
        protein_ids=_tag(tagged, "protein_id"),
        products=products.otherwise(plain),
        gene=_number_genes(genes, sequence_name, location),
        phase=phase,
        n_declared_stops=_count_declared_stops(exceptions),
        is_rna=_names_rna(plain),
        is_pseudo=tagged.contains("[pseudo=true]")
        | tagged.contains("[pseudogene=")
        | fields.after(" gene_biotype:").first_word().contains("pseudogene")
        | biotype.contains("pseudogene"),
        is_organelle=np.logical_or.reduce([sequence_name.equals(name) for name in _ORGANELLES]),
        is_partial=(phase > 0)
        | tagged.contains("[partial=")
        | location.contains("<")
        | location.contains(">")
        | exceptions.contains("aa:TERM")
        | open_ends.contains("1")
        | (is_ensembl & _starts_with_padding(sequences)),
        is_minor_transcript=(biotype.lengths > 0) & ~biotype.equals("protein_coding"),
        declares_cds=bool((is_ensembl | is_prodigal)[0] or ids[:1].contains("_cds_")[0]),
    )


def _only(strings: Spans, rows: Mask) -> Spans:
    """The other rows made empty, which also makes searching them free."""
    return Spans(strings.data, np.where(rows, strings.starts, strings.ends), strings.ends)


def _tag(tagged: Spans, name: str) -> Spans:
    return tagged.after(f"[{name}=").before("]")


def _up_to_next_tag(values: Spans) -> Spans:
    ends = values.find("] [")
    closes_header = (ends == values.ends) & (values.lengths > 0)
    return Spans(values.data, values.starts, ends - closes_header)


def _starts_with_padding(sequences: Spans) -> Mask:
    """Ensembl keeps the frame of a CDS that lacks its start by putting N's before it."""
    return Spans(sequences.data, sequences.starts, np.minimum(sequences.starts + 1, sequences.ends)).contains("N")


def _names_rna(products: Spans) -> Mask:
    """The whole product must match: a "16S ribosomal RNA methyltransferase" is a protein."""
    is_rna = products.contains("RNA")
    is_rna[is_rna] = [bool(_RNA_PRODUCT.fullmatch(product.strip())) for product in products[is_rna].to_list()]
    return is_rna


def _count_declared_stops(exceptions: Spans) -> Ints:
    declared = np.zeros(len(exceptions), np.int64)
    rows = np.flatnonzero(exceptions.lengths)
    declared[rows] = [text.count("aa:") - text.count("aa:TERM") for text in exceptions[rows].to_list()]
    return declared


def _number_genes(names: Spans, sequence_names: Spans, locations: Spans) -> Ints:
    """Records of one name are one gene, unless their stated locations do not overlap."""
    rows = np.arange(len(names))
    gene = np.where(names.lengths > 0, names.first_equal(), rows)
    shared = np.flatnonzero((np.bincount(gene)[gene] > 1) & (locations.lengths > 0))
    placed = []
    for row, sequence, location in zip(
        shared.tolist(), sequence_names[shared].to_list(), locations[shared].to_list(), strict=True
    ):
        positions = [int(number) for number in re.findall(r"(?<![\w])\d{1,18}(?![\w:])", location)] or [0]
        placed.append(((int(gene[row]), sequence), min(positions), max(positions), row))
    current, reach, leader = None, 0, 0
    for group, start, end, row in sorted(placed):
        if group != current or start > reach:
            current, reach, leader = group, end, row
        reach = max(reach, end)
        gene[row] = leader
    return gene
