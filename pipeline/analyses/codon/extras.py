"""The tables that a user may supply: reference genes, tRNA copies and codon weights."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from regnum.kernels.codon.genetic_code import CODON_INDEX
from regnum.pipeline.genomes.extras import ExtraTable, RowError
from regnum.storage.formats.sheet import Row, parse_number

_YES, _NO = ("1", "true", "yes", "y", "x", "*"), ("", "0", "false", "no", "n", "na")
_SPECIAL_TRNA = re.compile(r"(trna-)?(sec|sel|sup|pyl|stop|ter)", re.IGNORECASE)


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


def _trna(rows: Sequence[Row]) -> dict[str, dict[str, float]]:
    """Without a copies column, each row is one gene."""
    table: dict[str, dict[str, float]] = {"copies": defaultdict(float), "special": defaultdict(float)}
    has_copies = any("copies" in row.cells for row in rows)
    for row in rows:
        copies = parse_number(row.get("copies")) if has_copies else 1.0
        if not copies >= 0:
            raise RowError(row, f"{row.get('copies')!r} is not a number of copies")
        if row.get("anticodon").upper() not in ("NNN", "???"):  # a finder's mark for undetermined
            kind = "special" if _SPECIAL_TRNA.match(row.get("amino_acid")) else "copies"
            table[kind][_triplet(row, "anticodon")] += copies
    return {kind: dict(copies) for kind, copies in table.items()}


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
    ),
    ExtraTable(
        "codon_weights",
        {"codon": ("codon", "triplet"), "cai_w": ("cai_w", "weight", "w")},
        _codon_weights,
        may_serve_all=True,
    ),
)
