"""Group files into genomes."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from regnum.pipeline.genomes.names import SUFFIXES, UNKNOWN_SUFFIX, Name, is_default_prefix, parse_name
from regnum.pipeline.genomes.roles import Files, Known, assign_roles, survey_gff
from regnum.pipeline.genomes.walking import Walk
from regnum.storage.errors import InputError, RefusedError
from regnum.storage.formats.sniff import Format, sniff
from regnum.storage.wording import listing

_CATALOGUE = re.compile(r"assembly_data_report\.jsonl|assembly_summary.*\.txt(\.gz)?")
_SEQUENCE_REPORT = "sequence_report.jsonl"
_FETCH_LIST = "ncbi_dataset/fetch.txt"


@dataclass
class Found:
    genomes: dict[str, Files] = field(default_factory=dict)
    catalogues: list[str] = field(default_factory=list)
    ignored: dict[str, str] = field(default_factory=dict)


def find_genomes(walk: Walk, known: Known) -> Found:
    found, candidates, reports = Found(ignored=dict(walk.ignored)), {}, {}
    for path in walk.files:
        name = parse_name(path)
        if name.ignored == UNKNOWN_SUFFIX and path in walk.named and not path.endswith(".part"):
            with suppress(InputError):  # a file that was asked for by name is judged by its content
                name = Name(os.path.splitext(name.genome_id)[0], sniff(path))
        if not name.ignored:
            candidates[path] = name
        elif _CATALOGUE.fullmatch(os.path.basename(path)):
            found.catalogues.append(path)
        elif os.path.basename(path) == _SEQUENCE_REPORT:
            reports[os.path.dirname(path)] = path
        else:
            found.ignored[path] = name.ignored
            if path.endswith(_FETCH_LIST):
                _refuse_if_dehydrated(path, walk.files)

    found.genomes = {genome: assign_roles(names, known) for genome, names in sorted(_by_genome(candidates).items())}
    if clashes := [f"{genome}: {' and '.join(files.clash)}" for genome, files in found.genomes.items() if files.clash]:
        raise RefusedError(
            f"different files would give the same genome id:{listing(clashes)}\n"
            "Leave one out, or give each its own id in a sample sheet (--samples)."
        )
    _pair_lone_files(found.genomes)
    for genome, files in list(found.genomes.items()):
        if files.lacks_dna and files.by_role["genes"] in walk.named:
            short_id = add_dna_from_beside(files)
            if short_id and short_id not in found.genomes:
                found.genomes[short_id] = found.genomes.pop(genome)
        if "genes" in files.by_role and (report := reports.pop(os.path.dirname(files.by_role["genes"]), None)):
            files.by_role["organelles"] = report
        found.ignored |= files.ignored
    found.ignored |= dict.fromkeys(reports.values(), "its genome has no annotation")
    return found


def nothing_found(inputs: Iterable[str], ignored: Iterable[str]) -> RefusedError:
    suffixes = Counter(os.path.splitext(path)[1] or "no suffix" for path in ignored)
    seen = ", ".join(f"{suffix} ({n})" for suffix, n in suffixes.most_common(10)) or "no files"
    return RefusedError(
        f"no genome found in {', '.join(list(inputs)[:5])}. Seen: {seen}. "
        f"regnum looks for {' '.join(SUFFIXES)}, plain, "
        "compressed or in a zip. Name other files one by one, or list them in a sheet (--samples)."
    )


def add_dna_from_beside(files: Files) -> str:
    """For a GFF that was named alone, as by ``*.gff``: the FASTA of the same name in its folder.

    Returns the genome's shorter id, if the FASTA bears that out.
    """
    path = files.by_role["genes"]
    name, folder = parse_name(path), os.path.dirname(path)
    beside = _fasta_files_in(folder, os.stat(folder).st_mtime_ns) if os.path.isdir(folder) else {}
    for genome in filter(None, (name.genome_id, name.short_id)):
        both = assign_roles({path: name, **beside[genome]}, lambda _: None) if genome in beside else files
        if "dna" in both.by_role and not both.clash:
            files.by_role |= {role: each for role, each in both.by_role.items() if role.startswith("dna")}
            return name.short_id * (genome == name.short_id)
    return ""


@lru_cache(maxsize=8)
def _fasta_files_in(folder: str, as_of: int) -> dict[str, dict[str, Name]]:
    by_genome: dict[str, dict[str, Name]] = defaultdict(dict)
    for path in (os.path.join(folder, each) for each in sorted(os.listdir(folder))):
        if not (name := parse_name(path)).ignored and name.format in (None, Format.DNA):
            by_genome[name.genome_id][path] = name
    return by_genome


def _by_genome(candidates: Mapping[str, Name]) -> dict[str, dict[str, Name]]:
    ids = _shortened(candidates)
    ids_in: dict[str, set[str]] = defaultdict(set)
    for path, genome in ids.items():
        ids_in[path.rpartition("/")[0]].add(genome)
    folder_names = {folder: _folder_name(folder) for folder in ids_in}
    holds_one = {f for f, found in ids_in.items() if all(is_default_prefix(g) or g == folder_names[f] for g in found)}

    genomes: dict[str, dict[str, Name]] = defaultdict(dict)
    for path, genome in ids.items():
        folder = path.rpartition("/")[0]
        genomes[folder_names[folder] if folder in holds_one or not genome else genome][path] = candidates[path]
    return genomes


def _folder_name(folder: str) -> str:
    return re.sub(r"\.zip$", "", os.fsencode(os.path.basename(folder)).decode(errors="replace"), flags=re.IGNORECASE)


def _shortened(candidates: Mapping[str, Name]) -> dict[str, str]:
    """Ensembl's release number, and NCBI's endings on a renamed file, go only if other files bear the shorter id."""
    certain = {name.genome_id for name in candidates.values() if not name.short_id}
    endings: dict[str, set[str]] = defaultdict(set)
    for name in candidates.values():
        if name.short_id and name.genome_id[len(name.short_id)] == "_":
            endings[name.short_id].add(name.genome_id)
    borne_out = certain | {short for short, full in endings.items() if len(full) > 1}
    return {
        path: name.short_id
        if name.short_id and name.short_id in borne_out and name.genome_id not in certain
        else name.genome_id
        for path, name in candidates.items()
    }


def _pair_lone_files(genomes: dict[str, Files]) -> None:
    """A folder with just one GFF or GTF that lacks DNA, and just one assembly, pairs them under the GFF's id."""
    lone: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for genome, files in genomes.items():
        if files.lacks_dna or files.source is Format.DNA:
            lone[os.path.dirname(files.by_role["genes" if files.lacks_dna else "dna"]), files.lacks_dna].append(genome)
    for (folder, lacks_dna), annotated in lone.items():
        if lacks_dna and len(annotated) == 1 == len(assemblies := lone.get((folder, False), [])):
            files = genomes[annotated[0]]
            if not survey_gff(files.by_role["genes"])[0]:
                assembly = genomes.pop(assemblies[0])
                files.ignored |= assembly.ignored | dict.fromkeys(assembly.by_role.values(), "its genome has another")
                files.by_role = assembly.by_role | files.by_role
                files.ignored = {path: why for path, why in files.ignored.items() if path not in files.by_role.values()}


def _refuse_if_dehydrated(fetch_list: str, files: Iterable[str]) -> None:
    from regnum.storage.formats.compressed import read_content

    package, present = os.path.dirname(fetch_list), set(files)
    wanted = [
        line.split()[-1]
        for line in read_content(fetch_list).tobytes().decode(errors="replace").splitlines()
        if line.split()
    ]
    if missing := [name for name in wanted if not {f"{package}/{name}", f"{package}/{name}.gz"} & present]:
        raise InputError(
            os.path.dirname(package),
            f"is a dehydrated NCBI Datasets package: {len(missing):,} of its {len(wanted):,} files are not there yet. "
            "Unzip it, run `datasets rehydrate --directory FOLDER`, and give that folder.",
        )
