"""Of one genome's files, which are read, and as what."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from regnum.pipeline.engine.subjects import source_at
from regnum.pipeline.genomes.names import Name, uncompressed
from regnum.storage.errors import InputError
from regnum.storage.formats.sniff import Format, gff_has_cds, sniff, survey_gff

_ANNOTATION = (Format.GFF, Format.GENBANK, Format.EMBL, Format.GTF)
_NEEDS_DNA = (Format.GFF, Format.GTF)
_GENE_SOURCES = (*_ANNOTATION, Format.CDS, Format.UNREADABLE)  # best first
_OTHER_ROLES = {Format.DNA: "dna", Format.PROTEINS: "proteins"}
_FORMAT_OF_ROLE = {"genes": Format.CDS, "dna": Format.DNA, "proteins": Format.PROTEINS}

_ByFormat = Mapping[Format, list[str]]


@dataclass(frozen=True)
class Known:
    """What need not be found out by looking into a file. An unchanged one is what it was before."""

    fasta: Format | None = None  # what the user says that FASTA files without annotation hold
    stored: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # by path: its stamp and role

    def role(self, path: str) -> str:
        stamp, role = self.stored.get(path, ("", ""))
        return role.partition(".")[0] if stamp and stamp == source_at(path)["stamp"] else ""

    def format(self, path: str, name: Name, *, is_annotated: bool) -> Format | None:
        if self.fasta and not is_annotated:
            return self.fasta
        if (role := self.role(path)) == "genes" and is_annotated:
            return name.format  # a FASTA file is judged again, as the annotation may be new
        return _FORMAT_OF_ROLE.get(role)


@dataclass
class Files:
    """`by_role` has any of genes, dna (with dna.2 and on, if it is in pieces), proteins, organelles and domains."""

    source: Format  # where the genes come from
    by_role: dict[str, str]
    ignored: dict[str, str] = field(default_factory=dict)
    clash: list[str] = field(default_factory=list)  # files that cannot be the same genome
    problem: str = ""  # why the genome will fail, as far as is known without reading it
    wanting_dna: str = ""  # a GFF or GTF that has no FASTA, whether or not it is the source

    @property
    def lacks_dna(self) -> bool:
        return self.source in _NEEDS_DNA and "dna" not in self.by_role


def assign_roles(names: Mapping[str, Name], known: Known) -> Files:
    by_format, problems = _classify(names, known)
    _find_dna_that_looks_like_genes(by_format, names)
    source = _choose_source(by_format, names, known)

    files = Files(source, {})
    for found, paths in by_format.items():
        if len({os.path.dirname(path) for path in paths}) > 1:
            files.clash = paths
        if role := _OTHER_ROLES.get(found, "genes" if found is source else ""):
            best, *others = _best(paths, names)
            files.by_role[role] = best
            if names[best].is_piece:
                files.by_role |= {f"{role}.{number}": path for number, path in enumerate(others, start=2)}
            elif others and found in (source, Format.DNA):
                files.clash = files.clash or [best, *others]
    used = set(files.by_role.values())
    files.ignored = {path: "another file of its genome is read instead" for path in names if path not in used}
    files.problem = next((problems[path] for path in files.by_role.values() if path in problems), "")
    if Format.DNA not in by_format:
        files.wanting_dna = next((by_format[each][0] for each in _NEEDS_DNA if each in by_format), "")
    return files


def _classify(names: Mapping[str, Name], known: Known) -> tuple[dict[Format, list[str]], dict[str, str]]:
    """A broken file keeps its place, so that the genome fails with its reason and no other file stands in."""
    by_format: dict[Format, list[str]] = defaultdict(list)
    problems = {}
    is_annotated = any(name.format in _ANNOTATION for name in names.values())
    for path, name in names.items():
        try:
            if name.format and (name.is_imposed or len(names) > 1):
                found = name.format
            else:
                before = known.format(path, name, is_annotated=is_annotated)
                found = before or sniff(path, named_cds=name.format is Format.CDS)
        except InputError as error:
            found, problems[path] = name.format or (Format.DNA if is_annotated else Format.UNREADABLE), error.problem
        by_format[found].append(path)
    return dict(by_format), problems


def _find_dna_that_looks_like_genes(by_format: dict[Format, list[str]], names: Mapping[str, Name]) -> None:
    """A FASTA whose sequences the genome's GFF names is its DNA, even if they are short and in frame."""
    gff = next((by_format[each][0] for each in _NEEDS_DNA if each in by_format), None)
    fasta = by_format.get(Format.CDS, [])
    is_unsure = Format.DNA not in by_format and len(fasta) == 1 and names[fasta[0]].format is None
    if gff and is_unsure and survey_gff(gff, fasta[0]).names_fasta:
        by_format[Format.DNA] = by_format.pop(Format.CDS)


def _choose_source(by_format: _ByFormat, names: Mapping[str, Name], known: Known) -> Format:
    """A GFF or GTF gives way to a lesser source of genes if it has no DNA, or no CDS."""

    def is_usable(found: Format) -> bool:
        path = by_format[found][0]
        if found not in _NEEDS_DNA or (Format.DNA in by_format and known.role(path) == "genes"):
            return True
        return (Format.DNA in by_format or survey_gff(path).has_dna) and (names[path].is_imposed or gff_has_cds(path))

    if not (sources := [each for each in _GENE_SOURCES if each in by_format]):
        return Format.DNA if Format.DNA in by_format else Format.PROTEINS
    return next(filter(is_usable, sources[:-1]), sources[-1])


def _best(paths: list[str], names: Mapping[str, Name]) -> list[str]:
    """Those of the lowest rank. A file and its compressed copy are one."""
    if len(paths) == 1:
        return paths
    lowest = min(names[path].rank for path in paths)
    chosen: dict[str, str] = {}
    for path in sorted(path for path in paths if names[path].rank == lowest):
        chosen.setdefault(uncompressed(path), path)
    return list(chosen.values())
