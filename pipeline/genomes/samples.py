"""The sample sheet: a row per genome, with its file and whatever else is known of it."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from regnum.kernels.codon.genetic_code import CODE_NUMBERS
from regnum.pipeline.engine.job import Subject, source_at
from regnum.pipeline.genomes.finding import find_genomes
from regnum.pipeline.genomes.names import parse_name
from regnum.storage.errors import InputError, RefusedError
from regnum.storage.formats.sheet import parse_number, read_sheet
from regnum.storage.wording import listing

GENOME_ALIASES = ("genome_id", "genome", "id", "sample", "sample_id", "name")
_ALIASES = {
    "genome_id": GENOME_ALIASES,
    "path": ("path", "file", "fasta", "assembly", "filename", "file_name", "file_path"),
    "genetic_code": ("genetic_code", "translation_table", "transl_table"),
    "domain": ("domain", "superkingdom"),
}


@dataclass(frozen=True)
class Sample:
    id: str
    path: str
    metadata: Mapping[str, str] = field(default_factory=dict)
    tables: Mapping[str, str] = field(default_factory=dict)  # the paths of this genome's own extra tables

    def subject(self) -> Subject:
        return Subject(self.id, {"genes": source_at(self.path)}, self.metadata)


def gather_samples(inputs: Sequence[str], sheet: str | None, tables: Collection[str], skip: str) -> list[Sample]:
    """The genomes of the sheet, and those among the inputs whose files it does not list."""
    listed = read_samples(sheet, tables) if sheet else []
    paths, ids = {os.path.realpath(each.path) for each in listed}, {each.id: each.path for each in listed}
    found = [Sample(*each) for each in find_genomes(inputs, skip).items() if os.path.realpath(each[1]) not in paths]
    if clashes := [f"{each.id}: {ids[each.id]} and {each.path}" for each in found if each.id in ids]:
        raise RefusedError(f"the sheet and the inputs give one id to different files:{listing(clashes)}")
    return listed + found


def read_samples(path: str, tables: Collection[str]) -> list[Sample]:
    """`tables` are the columns whose cells name a file of that extra table."""
    sheet = read_sheet(path, _ALIASES, required=["path"])
    samples, problems = [], []
    first_row: dict[str, int] = {}
    for row in sheet.rows:
        cells = dict(row.cells)
        files = {column: sheet.resolve(cells.pop(column)) for column in ("path", *tables) if column in cells}
        faults = [f"{file} is not a file" for file in files.values() if not os.path.isfile(file)]
        file = files.pop("path", "")
        genome_id = cells.pop("genome_id", "") or parse_name(file).genome_id
        if not file:
            faults.append("no path")
        elif first_row.setdefault(genome_id, row.number) != row.number:
            faults.append(f"the id {genome_id!r} is also in row {first_row[genome_id]}")
        if cells.get("genetic_code", "").lower() in ("na", "n/a", "nan", "-", "auto"):
            del cells["genetic_code"]
        if "genetic_code" in cells:
            if (number := parse_number(cells["genetic_code"])) in CODE_NUMBERS:
                cells["genetic_code"] = str(int(number))
            else:
                faults.append(f"{cells['genetic_code']!r} is no NCBI genetic code; give its number, such as 11")
        problems += [f"row {row.number}: {fault}" for fault in faults]
        samples.append(Sample(genome_id, file, cells, files))
    sheet.refuse_if(problems)
    if not samples:
        raise InputError(sheet.path, "lists no genomes.")
    return samples
