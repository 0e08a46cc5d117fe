"""Which of the genomes found are left out. Filters decide what is added; they take nothing out of stored results."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, get_args

from regnum.pipeline.genomes.choices import Level
from regnum.pipeline.genomes.names import ACCESSION
from regnum.storage.errors import RefusedError
from regnum.storage.formats.sheet import parse_number

LEVELS = get_args(Level)
FILTER_DEFAULTS = {
    "min_genes": 0,
    "min_completeness": 0.0,
    "max_contamination": 100.0,
    "min_level": "contig",
    "one_per_species": False,
    "keep_twins": False,
}
_NOT_KNOWN = ("na", "n/a", "nan", "none", "-")

Metadata = Mapping[str, Mapping[str, str]]


def leave_out(new: Metadata, stored: Metadata, listed: Collection[str], filters: Mapping[str, Any]) -> dict[str, str]:
    """Why each of the `new` genomes is left out. `listed` are those that a sheet asks for by name."""
    reasons = {} if filters["keep_twins"] else _twins(new, stored, listed)
    limits = (
        ("completeness", "min_completeness", lambda cell: _percent(cell) < filters["min_completeness"]),
        ("contamination", "max_contamination", lambda cell: _percent(cell) > filters["max_contamination"]),
        ("assembly_level", "min_level", lambda cell: _level(cell) < LEVELS.index(filters["min_level"])),
    )
    for column, name, falls_short in limits:
        if new and filters[name] != FILTER_DEFAULTS[name]:
            _require(column, name, new, stored)
            for genome, row in new.items():
                is_known = row.get(column, "na").lower() not in _NOT_KNOWN
                if is_known and _is_unreadable(column, row[column]):
                    raise RefusedError(
                        f"the {column} of {genome} is {row[column]!r}. Mend that cell, or leave it blank."
                    )
                if not is_known or falls_short(row[column]):
                    reasons.setdefault(
                        genome, f"its {column} is {row.get(column, 'not known')}, and {name} is {filters[name]}"
                    )
    if new and filters["one_per_species"]:
        reasons |= _second_of_species({genome: row for genome, row in new.items() if genome not in reasons}, stored)
    return reasons


def _percent(cell: str) -> float:
    return parse_number(cell.rstrip("% "))


def _level(cell: str) -> float:
    return next((rank for rank, level in enumerate(LEVELS) if cell.lower().startswith(level)), math.nan)


def _is_unreadable(column: str, cell: str) -> bool:
    return math.isnan(_level(cell) if column == "assembly_level" else _percent(cell))


def _require(column: str, name: str, new: Metadata, stored: Metadata) -> None:
    if not any(column in row for rows in (new, stored) for row in rows.values()):
        raise RefusedError(
            f"--{name.replace('_', '-')} needs each genome's {column}. Give it in a sheet column of that name, with "
            "--taxonomy, or by keeping NCBI's assembly_data_report.jsonl or assembly_summary.txt beside the genomes."
        )


def _twins(new: Metadata, stored: Metadata, listed: Collection[str]) -> dict[str, str]:
    """NCBI holds most assemblies twice. RefSeq's copy is kept."""
    refseq = {
        genome[4:13]: genome for genome in (*stored, *new) if genome.startswith("GCF") and ACCESSION.fullmatch(genome)
    }
    reasons = {}
    for genome, row in new.items():
        if genome.startswith("GCA") and ACCESSION.fullmatch(genome) and genome not in listed:
            twin = row.get("paired_accession") or refseq.get(genome[4:13], "")
            if twin in new or twin in stored:
                reasons[genome] = f"duplicate of {twin}"
    return reasons


def stored_twins(new: Collection[str], stored: Collection[str]) -> list[str]:
    refseq = {genome[4:13] for genome in new if genome.startswith("GCF") and ACCESSION.fullmatch(genome)}
    return sorted(genome for genome in stored if genome.startswith("GCA") and genome[4:13] in refseq)


def _species(row: Mapping[str, str]) -> str:
    """An unnamed species ("Bacillus sp. X") is no evidence of kinship."""
    words = row.get("organism", "").removeprefix("Candidatus ").split()[:2]
    binomial = " ".join(words) if len(words) == 2 and words[1] not in ("sp.", "bacterium", "archaeon") else ""
    return row.get("species") or binomial or row.get("species_taxid", "")


def _second_of_species(new: Metadata, stored: Metadata) -> dict[str, str]:
    """A stored genome goes first; then NCBI's reference, the most complete, the best assembled, the lowest id."""
    if new and not any(map(_species, new.values())):
        _require("species", "one_per_species", new, stored)

    def merit(genome: str) -> tuple[bool, float, float]:
        row = new[genome]
        quality = _percent(row.get("completeness", "0")) - 5 * _percent(row.get("contamination", "0"))
        level = _level(row.get("assembly_level", "contig"))
        is_reference = row.get("refseq_category", "").startswith(("reference", "representative"))
        return is_reference, 0 if math.isnan(quality) else quality, 0 if math.isnan(level) else level

    members: dict[str, list[str]] = defaultdict(list)
    for genome in (*sorted(stored), *sorted(sorted(new), key=merit, reverse=True)):
        members[_species(stored.get(genome) or new.get(genome, {}))].append(genome)
    members.pop("", None)
    return {
        genome: f"{first} stands for its species, {species}"
        for species, (first, *others) in members.items()
        for genome in others
        if genome in new
    }
