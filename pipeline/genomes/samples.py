"""The sample sheet: a row per genome, with its files and whatever else is known of it."""

import math
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from regnum.kernels.codon.genetic_code import CODE_NUMBERS
from regnum.pipeline.engine.subjects import Subject, source_at
from regnum.pipeline.genomes.domain_files import ROLE, DomainFiles, id_of, may_hold_hits
from regnum.pipeline.genomes.finding import add_dna_from_beside, find_genomes
from regnum.pipeline.genomes.names import UNKNOWN_SUFFIX, Name, is_default_prefix, parse_name
from regnum.pipeline.genomes.roles import Files, Known, assign_roles
from regnum.pipeline.genomes.walking import Walk
from regnum.storage.errors import InputError, RefusedError, StorageError
from regnum.storage.formats.archive import is_zip_name
from regnum.storage.formats.gtdb import parse_lineage
from regnum.storage.formats.sheet import Row, Sheet, parse_number, read_sheet
from regnum.storage.formats.sniff import Format, holds_sequences
from regnum.storage.paths import absolute, exists, is_folder, is_url, look_up, real
from regnum.storage.remote.threads import map_requests

FASTA_TYPES = {"cds": Format.CDS, "assembly": Format.DNA, "proteins": Format.PROTEINS}
_ALIASES: dict[str, tuple[str, ...]] = {
    "genome_id": ("genome_id", "genome", "id", "sample", "sample_id", "name", "accession"),
    "path": ("path", "file", "fasta", "filename", "file_name", "file_path", "assembly"),
    "annotation": ("annotation", "gff", "gff3", "gtf"),
    "genetic_code": ("genetic_code", "translation_table", "transl_table"),
    "taxid": ("taxid", "tax_id", "taxon_id", "ncbi_taxid"),
    "taxonomy": ("taxonomy", "lineage", "gtdb_taxonomy", "classification"),
    "domain": ("domain", "superkingdom"),
}
_CHECKSUM_LINE = re.compile(r"[0-9a-f]{32,}\s")
_NOT_STATED = ("na", "n/a", "nan", "-", "auto")


@dataclass
class Sample:
    id: str
    files: Files | None  # None for a row that only describes a genome
    metadata: dict[str, str] = field(default_factory=dict)
    tables: dict[str, str] = field(default_factory=dict)  # the paths of this genome's own extra tables
    is_listed: bool = False

    @property
    def paths(self) -> dict[str, str]:
        return self.files.by_role if self.files else {}

    def subject(self) -> Subject:
        return Subject(
            self.id,
            {role: source_at(path) for role, path in self.paths.items()},
            self.metadata,
            is_listed=self.is_listed,
        )


def open_sheet(path: str, *, must_have_paths: bool, takes_domains: bool) -> Sheet:
    """A table with a header, or a bare list of paths, alone or with ids in either order."""
    path = absolute(path)

    def is_file(cell: str) -> bool:
        has_suffix = parse_name(cell).ignored != UNKNOWN_SUFFIX and not _CHECKSUM_LINE.match(cell)
        return has_suffix or (bool(cell) and exists(Sheet(path, [], []).resolve(cell)))

    def name_bare_columns(cells: Sequence[str]) -> list[str] | None:
        first, second, third = [*cells, "", ""][:3]
        if _CHECKSUM_LINE.match(f"{first} "):
            return None
        if is_file(second) and not (is_file(first) and "." in first):
            # PPanGGOLiN goes on with the names of circular contigs, so a number there may or may not be a code.
            return None if parse_number(third) in CODE_NUMBERS else ["genome_id", "path", "annotation" * is_file(third)]
        if is_file(first):
            return ["path", "annotation" if is_file(second) else "genome_id", "genetic_code"][: len(cells)]
        return None

    def holds_files(sheet: Sheet, column: str) -> bool:
        return any(is_file(row.get(column)) for row in sheet.rows[:20])

    headings = ["path", "annotation", *["genome_id"] * (not must_have_paths), *[ROLE] * takes_domains]
    sheet = read_sheet(path, _ALIASES, headings, name_bare_columns)
    # "genome" and "assembly" head a column of names in some sheets, and one of files in others.
    aliases = dict(_ALIASES)
    if "path" in sheet.columns and not must_have_paths and not holds_files(sheet, "path"):
        aliases["path"] = tuple(name for name in aliases["path"] if name != "assembly")
    elif "path" not in sheet.columns and "annotation" in sheet.columns and holds_files(sheet, "genome_id"):
        aliases = {"path": (*aliases.pop("path"), "genome"), **aliases}
    return sheet if aliases == _ALIASES else read_sheet(path, aliases, headings, name_bare_columns)


def read_samples(sheet: Sheet, tables: Collection[str], known: Known, hits: DomainFiles | None) -> list[Sample]:
    """`tables` are the columns whose cells name a file of that extra table. All bad rows are reported at once."""

    def attempt(row: Row) -> Sample | RefusedError:
        try:
            return _sample(sheet, row, tables, known, hits)
        except StorageError:
            raise
        except RefusedError as error:
            return error

    cells = (cell for row in sheet.rows for cell in _path_cells(row, tables, hits).values())
    look_up(urls := [sheet.resolve(cell) for cell in cells if is_url(cell) or is_url(sheet.path)])
    samples, problems = [], []
    first_row: dict[str, int] = {}
    for row, sample in zip(sheet.rows, map_requests(attempt, sheet.rows, is_remote=bool(urls)), strict=True):
        if isinstance(sample, RefusedError):
            problems.append(f"row {row.number}: {sample}")
            continue
        if first_row.setdefault(sample.id, row.number) != row.number:
            problems.append(f"row {row.number}: the id {sample.id!r} is also in row {first_row[sample.id]}")
        problems += [f"row {row.number}: {fault}" for fault in _tidy(sample.metadata)]
        samples.append(sample)
    sheet.refuse_if(problems)
    if not samples:
        raise InputError(sheet.path, "lists no genomes.")
    return samples


def _path_cells(row: Row, tables: Collection[str], hits: DomainFiles | None) -> dict[str, str]:
    """A number is no file but a trait: a genome's own abundance, or its number of tRNA genes."""
    optional = [column for column in ((*tables, ROLE) if hits else tables) if math.isnan(parse_number(row.get(column)))]
    return {column: row.cells[column] for column in ("path", "annotation", *optional) if column in row.cells}


def _sample(sheet: Sheet, row: Row, tables: Collection[str], known: Known, hits: DomainFiles | None) -> Sample:
    cells = dict(row.cells)
    genome_id, paths = cells.pop("genome_id", ""), {}
    for column, cell in _path_cells(row, tables, hits).items():
        del cells[column]
        if cell and cell.lower() not in _NOT_STATED:
            paths[column] = sheet.resolve(cell)
            if not exists(paths[column]):
                raise RefusedError(f"{paths[column]} does not exist")
    own = [paths.pop(column) for column in ("annotation", "path") if column in paths]
    own_hits = [paths.pop(ROLE)] if ROLE in paths else []
    if not own + own_hits and (not genome_id or {"path", "annotation"} & set(sheet.columns)):
        raise RefusedError("no path" if genome_id else "no id and no path")
    if not own + own_hits:
        return Sample(genome_id, None, cells, paths)
    stated = cells.get("fasta_type", "").lower()
    if stated and stated not in FASTA_TYPES:
        raise RefusedError(f"fasta_type is {stated!r}; write {' or '.join(FASTA_TYPES)}")
    known = replace(known, fasta=FASTA_TYPES[stated]) if stated else known
    found_id, files = _files_with_hits(own, own_hits, known, hits) if hits else _files(own, known)
    return Sample(genome_id or found_id, files, cells, paths, is_listed=True)


def _files_with_hits(paths: list[str], stated: list[str], known: Known, hits: DomainFiles) -> tuple[str, Files]:
    """`stated` is the file that the row gives as its hits, if any."""
    if any(map(_holds_files, paths)):
        found = hits.take_from(walk := Walk().add(paths))
        genomes = find_genomes(walk, known).genomes
    else:
        found = [p for p in paths if hits.holds_hits(p, is_named=True) or (may_hold_hits(p) and not holds_sequences(p))]
        genomes = dict([_files(others, known)]) if (others := [path for path in paths if path not in found]) else {}
    if not (own := stated or found):
        return _only(genomes, paths)
    genome_id, files = _only(genomes, paths) if genomes else (id_of(own[0]), None)
    return genome_id, hits.add_to(genome_id, files, own)


def _holds_files(path: str) -> bool:
    return is_folder(path) or is_zip_name(path)


def _only(genomes: dict[str, Files], paths: list[str]) -> tuple[str, Files]:
    if len(genomes) != 1:
        raise RefusedError(f"{paths[0]} holds {len(genomes)} genomes, and a row stands for one")
    return genomes.popitem()


def _files(paths: list[str], known: Known) -> tuple[str, Files]:
    if any(map(_holds_files, paths)):
        return _only(find_genomes(Walk().add(paths), known).genomes, paths)
    names = {path: parse_name(path) for path in paths}
    files = assign_roles({path: Name(n.genome_id) if n.ignored else n for path, n in names.items()}, known)
    if files.clash and real(paths[0]) != real(paths[-1]):
        raise RefusedError(f"{' and '.join(files.clash)} hold the same kind of data")
    genome_id = (files.lacks_dna and add_dna_from_beside(files, known)) or names[paths[0]].genome_id
    return os.path.basename(os.path.dirname(paths[0])) if is_default_prefix(genome_id) else genome_id, files


def _tidy(cells: dict[str, str]) -> list[str]:
    """Put the cells that regnum acts on into one form, and say what is wrong with any."""
    for rank, taxon in parse_lineage(cells.get("taxonomy", "")).items():
        cells.setdefault(rank, taxon)
    if cells.get("genetic_code", "").lower() in _NOT_STATED:
        del cells["genetic_code"]
    if "genetic_code" in cells:
        if (number := parse_number(cells["genetic_code"])) not in CODE_NUMBERS:
            return [f"{cells['genetic_code']!r} is no NCBI genetic code; give its number, such as 11"]
        cells["genetic_code"] = str(int(number))
    return []
