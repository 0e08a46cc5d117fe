"""assembly_data_report.jsonl, which NCBI Datasets puts in every download: a line of JSON per assembly."""

import json
from collections.abc import Iterator
from typing import Any

from regnum.storage.errors import InputError
from regnum.storage.formats.compressed import open_content

_PLACES = {
    "accession": ("accession",),
    "paired_accession": ("pairedaccession",),
    "taxid": ("organism", "taxid"),
    "organism": ("organism", "organismname"),
    "assembly_level": ("assemblyinfo", "assemblylevel"),
    "refseq_category": ("assemblyinfo", "refseqcategory"),
    "completeness": ("checkminfo", "completeness"),
    "contamination": ("checkminfo", "contamination"),
}


def read_datasets_report(path: str) -> Iterator[dict[str, str]]:
    """Each assembly's accession, and whichever other keys of `_PLACES` it has."""
    with open_content(path) as content:
        for number, line in enumerate(content, start=1):
            if not line.strip():
                continue
            try:
                report = json.loads(line.decode("utf-8-sig", errors="replace"))
            except ValueError, RecursionError:
                report = None
            assembly = {key: text for key, place in _PLACES.items() if (text := _text_at(report, place))}
            if "accession" not in assembly:
                problem = f"line {number} is not one whole JSON record with an accession"
                raise InputError(path, f"{problem}. Download the report again, or take it out of the inputs.")
            yield assembly


def _text_at(value: Any, place: tuple[str, ...]) -> str:
    """Downloads spell their keys in camelCase, and `datasets summary` in snake_case."""
    for step in place:
        if not isinstance(value, dict):
            return ""
        value = next((value[key] for key in value if key.replace("_", "").lower() == step), None)
    return str(value).strip() if isinstance(value, str | int | float) else ""
