"""From what a user points at to the genomes that would be read, with all that is known of them. Nothing is computed."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from regnum.pipeline.genomes.domain_files import ROLE, DomainFiles, by_owner
from regnum.pipeline.genomes.filters import FILTER_DEFAULTS, leave_out, stored_twins
from regnum.pipeline.genomes.finding import find_genomes, nothing_found
from regnum.pipeline.genomes.matching import match_labels
from regnum.pipeline.genomes.names import UNIPROT, parse_name
from regnum.pipeline.genomes.roles import Files, Known
from regnum.pipeline.genomes.samples import FASTA_TYPES, Sample, open_sheet, read_samples
from regnum.pipeline.genomes.taxonomy import add_lineages, read_catalogue
from regnum.pipeline.genomes.walking import Walk
from regnum.storage.errors import InputError, RefusedError
from regnum.storage.formats.sheet import NoHeaderError, Sheet
from regnum.storage.formats.sniff import Format, holds_sequences
from regnum.storage.memory import remembering
from regnum.storage.paths import absolute, exists, look_up, real
from regnum.storage.results.log import State
from regnum.storage.wording import listing

_LIST_SUFFIXES = (".txt", ".list", ".lst", ".fofn", ".tsv", ".csv", ".xlsx")
_OR_HITS = "\nIf it is a table of domain hits, head its columns protein, pfam, start and end."


@dataclass
class Choice:
    samples: list[Sample] = field(default_factory=list)  # one without files is a stored genome, newly described
    left_out: dict[str, str] = field(default_factory=dict)  # why, by genome
    ignored: dict[str, str] = field(default_factory=dict)  # why, by file
    notes: list[str] = field(default_factory=list)


@remembering()
def choose_genomes(
    inputs: Sequence[str],
    *,
    samples: str | None,
    taxonomy: Sequence[str],
    fasta_type: str | None,
    filters: Mapping[str, Any],
    tables: Collection[str],
    stored: State,
    takes_domains: bool,
) -> Choice:
    known = _known_formats(fasta_type, stored)
    stored = State(
        sources=stored.sources, metadata={genome: stored.metadata.get(genome, {}) for genome in stored.sources}
    )
    walk, hits = Walk().add(inputs), DomainFiles(stored) if takes_domains else None
    sheets = _lists_among(walk, samples, hits, is_only_input=len(inputs) == 1)
    if samples:
        sheets.append(
            open_sheet(samples, must_have_paths=not inputs and not stored.sources, takes_domains=takes_domains)
        )
    sheets = _follow_plain_lists(sheets, walk)
    rows = [sample for sheet in sheets for sample in read_samples(sheet, tables, known, hits)]
    listed = [sample for sample in rows if sample.files]

    hit_paths = hits.take_from(walk) if hits else []
    found = find_genomes(walk, known)
    if walk.files + list(inputs) and not found.genomes and not listed and not hit_paths:
        raise nothing_found(inputs or [samples or ""], found.ignored, hits.advice if hits else "")
    choice = Choice(ignored=found.ignored, notes=[] if listed else _keep_stored_ids(found.genomes, stored))
    by_id = _merge(listed, [Sample(genome, files) for genome, files in found.genomes.items()])
    if hits:
        _add_hits(by_id, hit_paths, hits, stored)
        choice.ignored |= {path: f"it {why.problem}" for path, why in hits.near_misses.items() if path in found.ignored}
    for sample in by_id.values():
        choice.ignored |= sample.files.ignored if sample.files else {}
    if described := [sample for sample in rows if not sample.files]:
        choice.notes += _describe(by_id, described, stored, samples or "")
    if taxonomy and not by_id:
        by_id = {genome: Sample(genome, None) for genome in stored.sources}
    choice.notes += _add_what_is_known(by_id, found.catalogues, taxonomy, stored)

    choice.left_out = _left_out(by_id, {sample.id for sample in listed}, filters, stored)
    if twins := stored_twins(by_id.keys() - stored.sources.keys(), stored.sources.keys()):
        choice.notes.append(
            f"Stored, and twins of new GCF assemblies; regnum remove takes them out:{listing(twins, 3)}"
        )
    choice.samples = [sample for genome, sample in sorted(by_id.items()) if genome not in choice.left_out]
    return choice


def _known_formats(fasta_type: str | None, stored: State) -> Known:
    before = {each["path"]: (each["stamp"], role) for files in stored.sources.values() for role, each in files.items()}
    return Known(FASTA_TYPES.get(fasta_type or ""), before)


def _lists_among(walk: Walk, samples: str | None, hits: DomainFiles | None, *, is_only_input: bool) -> list[Sheet]:
    """A table of paths that is named as an input is a sample sheet, unless a pattern took it in with genome files."""
    tables = sorted(path for path in walk.named if path.lower().endswith(_LIST_SUFFIXES) and path in walk.files)
    if any(not parse_name(path).ignored for path in walk.named):
        return []
    if hits and any(hits.holds_hits(path, is_named=True) for path in walk.named):
        return []
    sheets = []
    for path in (path for path in tables if not samples or path != absolute(samples)):
        try:
            sheets.append(open_sheet(path, must_have_paths=True, takes_domains=hits is not None))
            walk.files.remove(path)
        except NoHeaderError as error:
            if is_only_input and not holds_sequences(path):
                raise NoHeaderError(error.path, error.problem + _OR_HITS * bool(hits)) from None
    return sheets


def _follow_plain_lists(sheets: list[Sheet], walk: Walk) -> list[Sheet]:
    """A list of nothing but paths stands for those inputs, so that a genome may have several. Returns the others."""
    for sheet in (each for each in sheets if list(each.columns) == ["path"]):
        paths = {row.number: sheet.resolve(row.get("path")) for row in sheet.rows}
        look_up(paths.values())
        sheet.refuse_if([f"row {n}: {path} does not exist" for n, path in paths.items() if not exists(path)])
        walk.add(list(paths.values()))
    return [sheet for sheet in sheets if list(sheet.columns) != ["path"] or not sheet.rows]


def _keep_stored_ids(found: dict[str, Files], stored: State) -> list[str]:
    """A file that is stored under one id must not be added again under another, as when its sheet is left out."""
    owners = {each["path"]: genome for genome, files in stored.sources.items() for each in files.values()}
    renamed = []
    for genome in sorted(found.keys() - stored.sources.keys()):
        before = {owners[path] for path in found[genome].by_role.values() if path in owners}
        if len(before) == 1 and min(before) not in found:
            found[min(before)] = found.pop(genome)
            renamed.append(f"{genome} as {min(before)}")
    return [f"Already stored under other ids, which they keep:{listing(renamed, 3)}"] if renamed else []


def _merge(listed: list[Sample], found: list[Sample]) -> dict[str, Sample]:
    """A file that a sheet lists is the sheet's genome, whatever else it was found as."""
    paths = {real(path) for sample in listed for path in sample.paths.values()} if found else set()
    unlisted = [each for each in found if not paths or paths.isdisjoint(map(real, each.paths.values()))]
    by_id: dict[str, Sample] = {}
    clashes = []
    for sample in (*listed, *unlisted):
        first = by_id.setdefault(sample.id, sample)
        if first is not sample and sample.files and list(first.paths) == [ROLE]:
            sample.files.by_role |= first.paths
            first.files = sample.files
        elif first is not sample:
            clashes.append(f"{sample.id}: {min(first.paths.values())} and {min(sample.paths.values())}")
    if clashes:
        raise RefusedError(f"the sheet and the inputs give one id to different files:{listing(clashes)}")
    return by_id


def _add_hits(by_id: dict[str, Sample], paths: list[str], hits: DomainFiles, stored: State) -> None:
    listed = {real(sample.paths[ROLE]) for sample in by_id.values() if ROLE in sample.paths}
    paths = [path for path in paths if not listed or real(path) not in listed]
    genomes = {genome: {role: each["path"] for role, each in own.items()} for genome, own in stored.sources.items()}
    genomes |= {genome: genomes.get(genome, {}) | sample.paths for genome, sample in by_id.items()}
    for genome, own in by_owner(paths, genomes).items():
        sample = by_id.setdefault(genome, Sample(genome, None))
        sample.files = hits.add_to(genome, sample.files, own)


def spare_gene_calling(choice: Choice) -> None:
    """Genes that were called now would not be the proteins that a genome's hits name, so its assembly is left alone."""
    for files in (sample.files for sample in choice.samples if sample.files and ROLE in sample.paths):
        if files.source is Format.DNA:
            for role in [role for role in files.by_role if role.startswith("dna")]:
                choice.ignored[files.by_role.pop(role)] = "its genome's domain hits are read instead"
            files.source = Format.PROTEINS if "proteins" in files.by_role else Format.DOMAINS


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
    in_package: dict[str, list[str]] = defaultdict(list)  # so that a package per genome costs no more than one for all
    for genome, sample in by_id.items() if catalogues else ():
        in_package[min(sample.paths.values(), default="").rsplit("/", 2)[0]].append(genome)
    for path in catalogues:
        own = in_package.get(os.path.dirname(path)) if path.endswith(".jsonl") else None
        for genome, row in read_catalogue(path, own or by_id.keys()).items():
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


def _left_out(by_id: dict[str, Sample], listed: set[str], filters: Mapping[str, Any], stored: State) -> dict[str, str]:
    rows_of = {genome: stored.metadata.get(genome, {}) | sample.metadata for genome, sample in by_id.items()}
    new = {genome: row for genome, row in rows_of.items() if genome not in stored.sources}
    old = {genome: rows_of.get(genome) or stored.metadata.get(genome, {}) for genome in stored.sources}
    return leave_out(new, old, listed, FILTER_DEFAULTS | dict(filters))
