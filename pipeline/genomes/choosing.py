"""From what a user points at to the genomes that would be read, with all that is known of them. Nothing is computed."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from regnum.pipeline.engine.job import source_at
from regnum.pipeline.genomes.filters import FILTER_DEFAULTS, leave_out
from regnum.pipeline.genomes.finding import find_genomes, nothing_found
from regnum.pipeline.genomes.matching import match_labels
from regnum.pipeline.genomes.names import UNIPROT
from regnum.pipeline.genomes.roles import Known
from regnum.pipeline.genomes.samples import FASTA_TYPES, Sample, open_sheet, read_samples
from regnum.pipeline.genomes.taxonomy import add_lineages, read_catalogue
from regnum.pipeline.genomes.walking import Walk
from regnum.storage.errors import InputError, RefusedError
from regnum.storage.formats.sheet import Sheet
from regnum.storage.formats.sniff import Format
from regnum.storage.results.log import State
from regnum.storage.wording import listing

_LIST_SUFFIXES = (".txt", ".list", ".lst", ".fofn", ".tsv", ".csv", ".xlsx")
_FORMAT_OF_ROLE = {"genes": Format.CDS, "dna": Format.DNA, "proteins": Format.PROTEINS}


@dataclass
class Choice:
    samples: list[Sample] = field(default_factory=list)  # one without files is a stored genome, newly described
    left_out: dict[str, str] = field(default_factory=dict)  # why, by genome
    ignored: dict[str, str] = field(default_factory=dict)  # why, by file
    notes: list[str] = field(default_factory=list)


def choose_genomes(
    inputs: Sequence[str],
    *,
    samples: str | None,
    taxonomy: Sequence[str],
    fasta_type: str | None,
    filters: Mapping[str, Any],
    tables: Collection[str],
    stored: State,
) -> Choice:
    known = _known_formats(fasta_type, stored)
    stored = State(
        sources=stored.sources, metadata={genome: stored.metadata.get(genome, {}) for genome in stored.sources}
    )
    walk = Walk().add(inputs)
    sheets = _lists_among(walk, samples)
    if samples:
        sheets.append(open_sheet(samples, must_have_paths=not inputs and not stored.sources))
    rows = [sample for sheet in sheets for sample in read_samples(sheet, tables, known)]
    listed = [sample for sample in rows if sample.files]

    found = find_genomes(walk, known)
    if inputs and not found.genomes and not listed:
        raise nothing_found(inputs, found.ignored)
    choice = Choice(ignored=found.ignored)
    by_id = _merge(listed, [Sample(genome, files) for genome, files in found.genomes.items()])
    for sample in listed:
        choice.ignored |= sample.files.ignored if sample.files else {}
    if described := [sample for sample in rows if not sample.files]:
        choice.notes += _describe(by_id, described, stored, samples or "")
    if taxonomy and not by_id:
        by_id = {genome: Sample(genome, None) for genome in stored.sources}
    choice.notes += _add_what_is_known(by_id, found.catalogues, taxonomy, stored)

    rows_of = {genome: stored.metadata.get(genome, {}) | sample.metadata for genome, sample in by_id.items()}
    choice.left_out = leave_out(
        {genome: row for genome, row in rows_of.items() if genome not in stored.sources},
        {genome: rows_of.get(genome) or stored.metadata.get(genome, {}) for genome in stored.sources},
        {sample.id for sample in listed},
        FILTER_DEFAULTS | dict(filters),
    )
    choice.samples = [sample for genome, sample in sorted(by_id.items()) if genome not in choice.left_out]
    return choice


def _known_formats(fasta_type: str | None, stored: State) -> Known:
    """An unchanged file is what it was before, which also spares looking into it."""
    if fasta_type:
        if fasta_type not in FASTA_TYPES:
            raise RefusedError(f"fasta_type is {fasta_type!r}; give {' or '.join(FASTA_TYPES)}.")
        return lambda _: FASTA_TYPES[fasta_type]
    before = {each["path"]: (each["stamp"], role) for files in stored.sources.values() for role, each in files.items()}

    def known(path: str) -> Format | None:
        stamp, role = before.get(path, ("", ""))
        return _FORMAT_OF_ROLE.get(role) if stamp and stamp == source_at(path)["stamp"] else None

    return known


def _lists_among(walk: Walk, samples: str | None) -> list[Sheet]:
    """A table of paths that is named as an input is a sample sheet."""
    sheets = []
    for path in sorted(path for path in walk.named if path.lower().endswith(_LIST_SUFFIXES) and path in walk.files):
        try:
            if not samples or path != os.path.abspath(samples):
                sheets.append(open_sheet(path, must_have_paths=True))
            walk.files.remove(path)
        except InputError:
            continue  # some other text, which a pattern took in with the genomes
    return sheets


def _merge(listed: list[Sample], found: list[Sample]) -> dict[str, Sample]:
    """A file that a sheet lists is the sheet's genome, whatever else it was found as."""
    paths = {os.path.realpath(path) for sample in listed for path in sample.paths.values()} if found else set()
    unlisted = [each for each in found if not paths or paths.isdisjoint(map(os.path.realpath, each.paths.values()))]
    by_id: dict[str, Sample] = {}
    clashes = []
    for sample in (*listed, *unlisted):
        if (first := by_id.setdefault(sample.id, sample)) is not sample:
            clashes.append(f"{sample.id}: {min(first.paths.values())} and {min(sample.paths.values())}")
    if clashes:
        raise RefusedError(f"the sheet and the inputs give one id to different files:{listing(clashes)}")
    return by_id


def _describe(by_id: dict[str, Sample], described: list[Sample], stored: State, sheet: str) -> list[str]:
    """Rows without a path describe genomes that are found, or stored."""
    rows = {sample.id: sample for sample in described}
    matches = match_labels(rows, by_id.keys() or stored.sources.keys())
    if not matches.label_of:
        ours = min(by_id or stored.sources, default="")
        raise InputError(sheet, f"has no path column and names none of the genomes: {min(rows)!r} against {ours!r}.")
    for genome, label in matches.label_of.items():
        sample = by_id.setdefault(genome, Sample(genome, None))
        sample.metadata |= rows[label].metadata
        sample.tables |= rows[label].tables
        sample.is_listed = True
    return matches.notes("the sheet")


def _add_what_is_known(
    by_id: dict[str, Sample], catalogues: Sequence[str], taxonomy: Sequence[str], stored: State
) -> list[str]:
    """The sheet goes before a catalogue, and what is stored before either a catalogue or a name."""
    facts: dict[str, dict[str, str]] = {genome: {"taxid": m[1]} for genome in by_id if (m := UNIPROT.fullmatch(genome))}
    for path in catalogues:
        for genome, row in read_catalogue(path, by_id.keys()).items():
            facts[genome] = row | facts.get(genome, {})
    for genome, row in facts.items():
        by_id[genome].metadata = row | stored.metadata.get(genome, {}) | by_id[genome].metadata
    if not taxonomy:
        return []
    completed, notes = add_lineages(
        {g: _without_lineage(stored.metadata.get(g, {})) | s.metadata for g, s in by_id.items()}, taxonomy
    )
    for genome, row in completed.items():
        by_id[genome].metadata = row
    return notes


def _without_lineage(row: dict[str, str]) -> dict[str, str]:
    """A lineage that a taxonomy gave is looked up afresh; a sheet's stands."""
    kept = ("taxid", "organism", "species_taxid")
    return {column: row[column] for column in kept if column in row} if "lineage_source" in row else row
