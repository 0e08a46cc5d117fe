"""The tables that a user may supply: reference genes, tRNA copies, codon weights and protein abundance."""

import re
from collections.abc import Sequence
from typing import Any

from regnum.kernels.codon.genetic_code import CODON_INDEX
from regnum.pipeline.analyses.codon.trna import Counted, count_copies, count_genes
from regnum.pipeline.genomes.extras import ExtraTable, RowError
from regnum.storage.formats.sheet import Row, parse_number, parse_numbers
from regnum.storage.formats.trnascan import read_trnascan

_YES, _NO = ("1", "true", "yes", "y", "x", "*"), ("", "0", "false", "no", "n", "na")
_UNDETERMINED = re.compile(r"(?=.*[N?])[ACGTUN?]{3}", re.IGNORECASE)  # an anticodon that a finder could not read
_GENE_COLUMNS = ("gene_id", "gene", "locus_tag", "locus", "protein_id", "protein", "orf", "id", "string_external_id")


def triplet(text: str) -> str:
    """A codon or anticodon as upper-case DNA."""
    if (dna := text.upper().replace("U", "T")) not in CODON_INDEX:
        raise ValueError(f"{text!r} is not three bases")
    return dna


def _triplet(row: Row, column: str) -> str:
    try:
        return triplet(row.get(column))
    except ValueError as error:
        raise RowError(row, f"the {column} {error}") from None


def _reference_genes(rows: Sequence[Row]) -> list[str]:
    return sorted({row.get("gene_id") for row in rows} - {""})


def _trna(rows: Sequence[Row]) -> Counted:
    """Without a copies column, each row is one gene."""
    has_copies, entries = any("copies" in row.cells for row in rows), []
    for row in rows:
        copies = parse_number(row.get("copies")) if has_copies else 1.0
        if not copies >= 0:
            raise RowError(row, f"{row.get('copies')!r} is not a number of copies")
        if not _UNDETERMINED.fullmatch(row.get("anticodon")):
            entries.append((row.get("amino_acid"), _triplet(row, "anticodon"), copies))
    return count_copies(entries)


def _trnascan(path: str) -> Counted | None:
    return None if (genes := read_trnascan(path)) is None else count_genes(genes)


def _abundance(rows: Sequence[Row]) -> dict[str, Any]:
    """The values above 0, and beside them each column that may hold the genes' ids."""
    values = parse_numbers([row.get("abundance") for row in rows])
    for row, value in zip(rows, values, strict=True):
        if value < 0:
            raise RowError(row, f"the abundance {row.get('abundance')} is negative. Give it without a logarithm")
    measured = [row for row, value in zip(rows, values, strict=True) if value > 0]
    if not (columns := [column for column in _GENE_COLUMNS if any(column in row.cells for row in rows)]):
        raise ValueError(f"needs a column of gene ids, named {', '.join(_GENE_COLUMNS[:-1])} or {_GENE_COLUMNS[-1]}")
    ids = [[row.get(column) for row in measured] for column in columns]
    if "string_external_id" in columns:  # PaxDb's, with a taxid in front
        ids[-1] = [name.partition(".")[2] for name in ids[-1]]
    return {"ids": ids, "values": [value for value in values if value > 0]}


def _codon_weights(rows: Sequence[Row]) -> dict[str, Any]:
    weights, optimal, seen = {}, [], set()
    for row in rows:
        if (codon := _triplet(row, "codon")) in seen:
            raise RowError(row, f"{codon} is listed twice")
        seen.add(codon)
        if row.get("cai_w").lower() not in ("", "na", "nan"):
            weights[codon] = parse_number(row.get("cai_w"))
            if not 0 <= weights[codon] <= 1:
                raise RowError(row, f"the weight {row.get('cai_w')!r} is not a number from 0 to 1")
        if (mark := re.sub(r"[.,]0+$", "", row.get("optimal").lower())) in _YES:
            optimal.append(codon)
        elif mark not in _NO:
            raise RowError(row, f"optimal is {row.get('optimal')!r}; write 1 or 0")
    return {name: value for name, value in (("cai_w", weights), ("optimal", sorted(optimal))) if value}


EXTRA_TABLES = (
    ExtraTable(
        "reference_genes",
        {"gene_id": ("gene_id", "gene", "locus_tag", "locus", "protein_id")},
        _reference_genes,
    ),
    ExtraTable(
        "trna",
        {
            "anticodon": ("anticodon", "anti_codon"),
            "copies": ("copies", "copy_number", "count", "trna_genes", "n"),
            "amino_acid": ("amino_acid", "aa", "isotype", "type"),
        },
        _trna,
        read_native=_trnascan,
    ),
    ExtraTable(
        "codon_weights",
        {"codon": ("codon", "triplet"), "cai_w": ("cai_w", "weight", "w")},
        _codon_weights,
        may_serve_all=True,
    ),
    ExtraTable(
        "abundance",
        {"abundance": ("abundance", "abundance_ppm", "protein_abundance", "ppm", "expression", "tpm", "value")},
        _abundance,
    ),
)
