"""What NCBI's catalogues and the user's taxonomy know of the genomes."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache

from regnum.pipeline.genomes.matching import match_labels_of, nine_digits
from regnum.storage.errors import InputError, RefusedError
from regnum.storage.formats.assembly_summary import ACCESSION, read_assembly_summary
from regnum.storage.formats.compressed import open_content
from regnum.storage.formats.datasets_report import read_datasets_report
from regnum.storage.formats.gtdb import RANKS, Classified, parse_lineage, read_gtdb
from regnum.storage.wording import listing, with_examples

_Rows = dict[str, dict[str, str]]  # by genome id
_Metadata = Mapping[str, Mapping[str, str]]

_SUMMARY_COLUMNS = {
    "accession": ACCESSION,
    "paired_accession": "gbrs_paired_asm",
    "taxid": "taxid",
    "species_taxid": "species_taxid",
    "organism": "organism_name",
    "assembly_level": "assembly_level",
    "refseq_category": "refseq_category",
}
_TAXON_COLUMNS = ("taxid", "species_taxid", "organism", "species")  # best first


def read_catalogue(path: str, genome_ids: Collection[str]) -> _Rows:
    """What an assembly_data_report.jsonl or an assembly summary says of the genomes that it lists."""
    wanted = {nine_digits(genome_id) for genome_id in genome_ids} - {""}
    if not wanted:
        return {}
    listed = {row["accession"]: row for row in _assemblies(path, lambda accession: nine_digits(accession) in wanted)}
    rows = {}
    for genome_id, accession in match_labels_of(path, listed, genome_ids).label_of.items():
        row = rows[genome_id] = listed[accession]
        del row["accession"]
        if accession[:4] not in genome_id:  # GCA_ for GCF_ or the reverse: this is the row of the genome's twin
            row["paired_accession"] = accession
    return rows


def add_lineages(metadata: _Metadata, paths: Sequence[str]) -> tuple[_Rows, list[str]]:
    """Each genome's row, completed from one NCBI taxdump or from GTDB tables, and notes for the user."""
    rows = {genome_id: dict(row) for genome_id, row in metadata.items()}
    if not paths:
        return rows, []
    from regnum.storage.formats.taxdump import locate_taxdump  # loads pyarrow

    locations = {path: locate_taxdump(path) for path in paths}
    taxdumps = sorted({location for location in locations.values() if location})
    tables = [path for path, location in locations.items() if not location]
    if len(taxdumps) + bool(tables) > 1:
        raise RefusedError(
            "ranks from different taxonomies cannot be mixed. "
            f"Give --taxonomy either one NCBI taxdump or GTDB tables, not all of:{listing(list(locations))}"
        )
    source = "gtdb" if tables else "ncbi"
    found, notes = _from_gtdb(tables, metadata.keys()) if tables else _from_ncbi(taxdumps[0], metadata)
    return rows, notes + _complete(rows, found, source)


def _assemblies(path: str, is_wanted: Callable[[str], bool]) -> Iterator[dict[str, str]]:
    with open_content(path) as content:
        is_report = content.read(1024).decode("utf-8-sig", errors="replace").lstrip().startswith("{")
    if is_report:
        return (row for row in read_datasets_report(path) if is_wanted(row["accession"]))
    return (
        {key: row[column] for key, column in _SUMMARY_COLUMNS.items() if column in row}
        for row in read_assembly_summary(path, where=(ACCESSION, is_wanted))
    )


def _from_gtdb(paths: Sequence[str], genome_ids: Collection[str]) -> tuple[_Rows, list[str]]:
    listed: dict[str, Classified] = {}
    for path in paths:
        for row in read_gtdb(path):
            listed[row.genome] = _merge(path, listed[row.genome], row) if row.genome in listed else row
    matches = match_labels_of(", ".join(paths), listed, genome_ids)
    found, unclassified = {}, []
    for genome_id, label in matches.label_of.items():
        row = listed[label]
        if not (lineage := parse_lineage(row.lineage)):
            unclassified.append(genome_id)
        found[genome_id] = lineage | {
            "taxon_genetic_code": row.genetic_code,
            "completeness": row.completeness,
            "contamination": row.contamination,
        }
    return found, matches.notes("GTDB taxonomy") + with_examples(
        "GTDB taxonomy", "genome", "unclassified", unclassified
    )


def _merge(path: str, earlier: Classified, later: Classified) -> Classified:
    if earlier.lineage and later.lineage and earlier.lineage != later.lineage:
        lineages = listing([earlier.lineage, later.lineage])
        raise InputError(path, f"gives {later.genome} a second lineage. Use tables of one GTDB release:{lineages}")
    return Classified(*(first or second for first, second in zip(earlier, later, strict=True)))


def _from_ncbi(path: str, metadata: _Metadata) -> tuple[_Rows, list[str]]:
    from regnum.storage.formats.taxdump import read_taxdump

    taxdump = read_taxdump(path)
    find, lineage = cache(taxdump.find), cache(taxdump.lineage)
    found, loose, unknown, ambiguous, unnamed = {}, [], [], [], []
    for genome_id, row in sorted(metadata.items()):
        # A column of taxids with a gap in it comes out of pandas as 562.0.
        clues = [re.sub(r"^(\d+)[.,]0$", r"\1", row[column]) for column in _TAXON_COLUMNS if row.get(column)]
        if clue := next((clue for clue in clues if len(find(clue)) == 1), None):
            (taxid,) = find(clue)
            nuclear, mitochondrial = (str(code or "") for code in taxdump.genetic_codes(taxid))
            found[genome_id] = lineage(taxid) | {
                "taxon_genetic_code": nuclear,
                "taxon_mitochondrial_code": mitochondrial,
            }
            if clue != clues[0]:
                loose.append(f"{genome_id} = {clue}")
        elif clue := next(filter(find, clues), None):
            ambiguous.append(f"{genome_id}: {clue} is {' or '.join(map(str, find(clue)))}")
        elif clues:
            unknown.append(f"{genome_id}: {clues[0]}")
        else:
            unnamed.append(genome_id)
    return found, [
        *with_examples("NCBI taxonomy", "genome", "matched loosely", loose),
        *with_examples("NCBI taxonomy", "genome", "not found", unknown),
        *with_examples("NCBI taxonomy", "genome", "with a name of several taxa; give a taxid in the sheet", ambiguous),
        *with_examples("NCBI taxonomy", "genome", "with no taxid or organism; give one in the sheet", unnamed),
    ]


def _complete(rows: _Rows, found: _Metadata, source: str) -> list[str]:
    """Fill in what the rows lack. Ranks that contradict the taxonomy are from another, and get none of its ranks."""
    completed, contradicted = [], []
    for genome_id, values in found.items():
        row = rows[genome_id]
        lineage = {rank: values[rank] for rank in RANKS if rank in values}
        additions = {column: value for column, value in values.items() if value and column not in lineage}
        if lineage and (contradiction := _contradiction(row, lineage, source)):
            contradicted.append(f"{genome_id}: {contradiction}")
        elif lineage:
            additions |= lineage | {"lineage_source": source}
            if any(row.get(rank) for rank in RANKS):
                completed.append(genome_id)
        row.update({column: value for column, value in additions.items() if not row.get(column)})
    what = f"{source.upper()} taxonomy"
    return [
        *with_examples(what, "genome", "with some ranks from the sheet and the others from here", completed),
        *with_examples(what, "genome", "left with the sheet's ranks alone, which disagree", contradicted),
    ]


def _contradiction(row: Mapping[str, str], lineage: Mapping[str, str], source: str) -> str:
    if (stated := row.get("lineage_source") or source) != source:
        return f"they are from {stated}"
    # A name may stand at another rank, as Bacteria often does for the kingdom. Species have too many spellings to tell.
    names = {name.casefold() for name in lineage.values()}
    for rank, name in lineage.items():
        if rank != "species" and row.get(rank) and row[rank].casefold() not in names:
            return f"{row[rank]} is not {name}"
    return ""
