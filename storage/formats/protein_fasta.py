"""Protein FASTA, with the genes that the headers of Ensembl and NCBI name."""

from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Bytes
from regnum.kernels.text.spans import Spans
from regnum.storage.errors import InputError
from regnum.storage.formats.fasta import parse_fasta


@dataclass(frozen=True)
class Proteins:
    ids: Spans
    sequences: Spans
    genes: Spans  # empty where a header names none, and for proteins that were translated from genes
    as_written: Spans  # with any closing *, which HMMER counts as a residue, so that it can tip a weak hit


def parse_protein_fasta(content: Bytes, path: str) -> Proteins:
    """Without closing stops, empty records, or records that repeat both the id and the sequence of another."""
    headers, written = parse_fasta(content, path)
    ids, descriptions = headers.split_word()
    stripped = written.strip("*")
    sequences = Spans(written.data, written.starts, stripped.ends)
    if not len(rows := np.flatnonzero(stripped.is_filled)):
        raise InputError(path, "has headers and no sequences. Download or copy it again.")
    if ((same_id := ids[rows].first_equal()) != np.arange(len(rows))).any():
        rows = rows[np.sort(np.unique(same_id * len(rows) + sequences[rows].first_equal(), return_index=True)[1])]
    return Proteins(ids[rows], sequences[rows], _genes(descriptions[rows]), written[rows])


def refuse_shared_ids(proteins: Proteins, path: str) -> None:
    """Hits name their protein by its id, so those of two such proteins would be mixed."""
    if len(rows := np.flatnonzero(proteins.ids.first_equal() != np.arange(len(proteins.ids)))):
        raise InputError(
            path,
            f"has different sequences under the id {proteins.ids.text(int(rows[0]))!r}. "
            "An id ends at the first blank: give each protein one of its own.",
        )


def _genes(descriptions: Spans) -> Spans:
    tags = descriptions.fields(("locus_tag", "db_xref"), "[", "=")
    gene_ids = tags["db_xref"].before("]").after("GeneID:").before(",")
    ensembl = descriptions.fields(("gene",), " ", ":")["gene"].first_word()
    return tags["locus_tag"].before("]").otherwise(gene_ids).otherwise(ensembl)
