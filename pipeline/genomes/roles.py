"""Of one genome's files, which are read, and as what."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from regnum.pipeline.genomes.names import Name
from regnum.storage.errors import InputError
from regnum.storage.formats.compressed import COMPRESSION_SUFFIXES, Stream, open_content
from regnum.storage.formats.sniff import Format, sniff

_ANNOTATION = (Format.GFF, Format.GENBANK, Format.EMBL, Format.GTF)
_NEEDS_DNA = (Format.GFF, Format.GTF)

# What the user, or an earlier run, has said that a FASTA file holds.
Known = Callable[[str], Format | None]


@dataclass
class Files:
    """`by_role` has any of genes, dna (with dna.2 and on, if it is in pieces), proteins and organelles."""

    source: Format | None  # where the genes come from; None if the file is of no known format
    by_role: dict[str, str]
    ignored: dict[str, str] = field(default_factory=dict)
    clash: list[str] = field(default_factory=list)  # files that cannot be the same genome
    problem: str = ""  # why the genome will fail, as far as is known without reading it

    @property
    def lacks_dna(self) -> bool:
        return self.source in _NEEDS_DNA and "dna" not in self.by_role


def assign_roles(names: Mapping[str, Name], known: Known) -> Files:
    """Genes come from the first of: GFF3, GenBank, EMBL, GTF, CDS FASTA, the assembly, proteins."""
    by_format: dict[Format | None, list[str]] = defaultdict(list)
    problems = {}
    found: Format | None
    is_annotated = any(name.format in _ANNOTATION for name in names.values())
    for path, name in names.items():
        try:
            found = _format_of(path, name, len(names) == 1, None if is_annotated else known)
        except InputError as error:
            # A broken file keeps its place, so that the genome fails with its reason and no other file stands in.
            found, problems[path] = name.format or (Format.DNA if is_annotated else None), error.problem
        by_format[found].append(path)

    source = _choose_source(by_format, names)
    files = Files(source, {})
    roles: dict[Format | None, str] = {Format.DNA: "dna", Format.PROTEINS: "proteins"}
    for found, paths in by_format.items():
        if len({os.path.dirname(path) for path in paths}) > 1 and found is not None:
            files.clash = paths
        if found is source or found in roles:
            role = roles.get(found, "genes")
            best, *others = _best(paths, names)
            if others and not names[best].is_piece and (found is source or found is Format.DNA):
                files.clash = files.clash or [best, *others]
            files.by_role[role] = best
            files.by_role |= {f"{role}.{n}": path for n, path in enumerate(others, start=2) if names[path].is_piece}
    used = set(files.by_role.values())
    files.ignored = {path: "another file of its genome is read instead" for path in names if path not in used}
    files.problem = problems.get(files.by_role.get("genes", ""), "") or problems.get(files.by_role.get("dna", ""), "")
    return files


def survey_gff(path: str, sequence: bytes = b"") -> tuple[bool, bool]:
    """Whether a GFF file holds DNA, and whether it names this sequence. A broken one claims both, and so gets read."""
    names_it = False
    try:
        sniff(path)
        for block in Stream(path).blocks():
            text = b"\n" + block.tobytes()
            names_it |= bool(sequence) and b"\n" + sequence + b"\t" in text
            if b"\n>" in text:
                return True, names_it
    except InputError:
        return True, True
    return False, names_it


def _format_of(path: str, name: Name, is_alone: bool, known: Known | None) -> Format:
    if name.format and (name.is_imposed or not is_alone):
        return name.format
    said = known(path) if known and name.format not in _ANNOTATION else None
    return said or sniff(path, named_cds=name.format is Format.CDS)


def _choose_source(by_format: dict[Format | None, list[str]], names: Mapping[str, Name]) -> Format | None:
    *better, last = [
        each for each in (*_ANNOTATION, Format.CDS, None, Format.DNA, Format.PROTEINS) if each in by_format
    ]
    for each in better:
        if each not in _NEEDS_DNA or Format.DNA in by_format or (last is Format.PROTEINS and each is better[-1]):
            return each
        unsure = next((path for path in by_format.get(Format.CDS, ()) if names[path].format is None), None)
        has_dna, names_it = survey_gff(by_format[each][0], _first_name(unsure) if unsure else b"")
        if names_it and unsure and not has_dna:  # short contigs that happen to look like genes
            by_format[Format.CDS].remove(unsure)
            by_format[Format.DNA] = [unsure]
            if not by_format[Format.CDS]:
                del by_format[Format.CDS]
        if has_dna or names_it:
            return each
    return last


def _first_name(path: str) -> bytes:
    with open_content(path) as content:
        header = re.search(rb">\s*(\S+)", content.read(4096))
    return header[1] if header else b""


def _best(paths: list[str], names: Mapping[str, Name]) -> list[str]:
    """Those of the lowest rank. A file and its compressed copy are one."""
    if len(paths) == 1:
        return paths
    lowest = min(names[path].rank for path in paths)
    chosen: dict[str, str] = {}
    for path in sorted(path for path in paths if names[path].rank == lowest):
        chosen.setdefault(path.rpartition(".")[0] if path.lower().endswith(COMPRESSION_SUFFIXES) else path, path)
    return list(chosen.values())
