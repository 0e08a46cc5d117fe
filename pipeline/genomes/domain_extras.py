"""What a user may say of a genome's proteins: their genes, and their GO terms.

Either is stored as one string, with a line for each protein: its id and then its values, divided by tabs.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from regnum.kernels.text.spans import Spans
from regnum.pipeline.genomes.extras import ExtraTable, RowError
from regnum.storage.formats.sheet import Row, is_missing

_PROTEIN = ("protein", "protein_id", "protein_accession", "protein_stable_id", "entry", "seq_id")
_TERM = re.compile(r"GO[:_](\d{7})(?!\d)", re.IGNORECASE)


class ProteinTable(ExtraTable):
    def columns_of(self, stored: str | None) -> tuple[Spans, Spans]:
        """The distinct pairs of a protein and a value of it. There are none if the genome has no such table."""
        cells, lines = Spans.of([stored or ""]).split("\n")[0].split("\t")
        firsts = np.searchsorted(lines, lines)
        is_value = firsts != np.arange(len(lines))
        return cells[firsts[is_value]], cells[is_value]


def _stored(values: Mapping[str, set[str]]) -> str:
    return "\n".join("\t".join([protein, *sorted(own)]) for protein, own in sorted(values.items()))


def _id(row: Row, column: str) -> str:
    return " ".join(row.get(column).split())


def _gene_map(rows: Sequence[Row]) -> str:
    gene_of: dict[str, str] = {}
    for row in rows:
        protein, gene = _id(row, "protein"), _id(row, "gene")
        if is_missing(protein) or is_missing(gene):  # BioMart lists the transcripts without a protein too
            continue
        if gene_of.setdefault(protein, gene) != gene:
            raise RowError(row, f"{protein} is given the gene {gene}, and before that {gene_of[protein]}")
    if not gene_of:
        raise ValueError("needs the columns protein and gene, and a row that fills both")
    return _stored({protein: {gene} for protein, gene in gene_of.items()})


def _go_terms(rows: Sequence[Row]) -> str:
    """The terms may stand in any other columns, divided in any way."""
    terms: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        cells = " ".join(cell for column, cell in row.cells.items() if column != "protein")
        if found := {f"GO:{digits}" for digits in _TERM.findall(cells)}:
            if not row.get("protein"):
                raise RowError(row, "it has GO terms and no protein")
            terms[_id(row, "protein")] |= found
    if not terms:
        raise ValueError("holds no GO id. Write them in full, as in GO:0005524")
    return _stored(terms)


GENE_MAP = ProteinTable(
    "gene_map", {"protein": _PROTEIN, "gene": ("gene", "gene_id", "gene_stable_id", "locus_tag", "locus")}, _gene_map
)
GO_TERMS = ProteinTable("go_terms", {"protein": _PROTEIN}, _go_terms)
