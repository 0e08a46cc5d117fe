"""Find the files that list domain hits, and the genome that each belongs to.

They join genomes whose ids are already settled, so that an id is the same with hits and without.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import compress

from regnum.pipeline.engine.subjects import source_at
from regnum.pipeline.genomes.ids import folder_name_of, same_id
from regnum.pipeline.genomes.names import ACCESSION, UNKNOWN_SUFFIX, is_default_prefix, parse_name, uncompressed
from regnum.pipeline.genomes.roles import Files
from regnum.pipeline.genomes.walking import Walk
from regnum.storage.errors import InputError
from regnum.storage.formats.archive import is_zip_name
from regnum.storage.formats.domain_layout import NotHitsError, OtherOutputError, sniff_domains
from regnum.storage.formats.sniff import Format
from regnum.storage.paths import is_url
from regnum.storage.remote.threads import map_requests
from regnum.storage.results.log import State

ROLE = "domains"
_HMMER_SUFFIXES = (".domtblout", ".domtbl", ".domtab")
_PROGRAMS = r"hmmsearch|hmmscan|hmmer3?|domtbl(?:out)?|interpro(?:scan)?\d?|iprscan\d?|ipr|ips|pfam_?scan"
_WORDS = r"pfam(?:[-_]?a)?(?:[-_.]?v?\d+(?:\.\d)?)?|table|domains?|hits|out(?:put)?|results?|tsv|txt|tbl(?:out)?"
_SUFFIX = re.compile(rf"\.(?:{_PROGRAMS}|{_WORDS}|tab|csv|xlsx|dat|dom|domtab|pfamout)$", re.IGNORECASE)
_ENDING = re.compile(rf"(?:^|[._-])(?:{_PROGRAMS}|{_WORDS})$", re.IGNORECASE)
_NAMES_A_PROGRAM = re.compile(rf"[._-](?:{_PROGRAMS}|pfam\d*)(?:\.\w+)?$", re.IGNORECASE)


class DomainFiles:
    """Judges each file once."""

    def __init__(self, stored: State) -> None:
        self._stamps = {own[ROLE]["path"]: own[ROLE]["stamp"] for own in stored.sources.values() if ROLE in own}
        self._errors: dict[str, InputError | None] = {}
        self.near_misses: dict[str, InputError] = {}

    def holds_hits(self, path: str, *, is_named: bool) -> bool:
        """A broken file does if its name says so, and so gets read and reported. A named one may have any suffix."""
        if parse_name(path).ignored != UNKNOWN_SUFFIX or is_zip_name(path) or not (is_named or may_hold_hits(path)):
            return False
        error = self._error(path)
        if error is None or uncompressed(path).lower().endswith(_HMMER_SUFFIXES):
            return True
        if isinstance(error, OtherOutputError):
            return is_named
        return not isinstance(error, NotHitsError) and _names_a_program(path)

    def take_from(self, walk: Walk) -> list[str]:
        """Those files leave the walk. Others that seem meant as hits stay in it, and are noted."""
        is_remote = any(map(is_url, walk.files))
        hold_hits = map_requests(
            lambda path: self.holds_hits(path, is_named=path in walk.named), walk.files, is_remote=is_remote
        )
        taken = list(compress(walk.files, hold_hits))
        gone = set(taken)
        walk.files = [path for path in walk.files if path not in gone]
        self.near_misses |= {
            path: error
            for path in walk.files
            if (error := self._errors.get(path)) and (isinstance(error, OtherOutputError) or _names_a_program(path))
        }
        return taken

    @property
    def advice(self) -> str:
        """For when nothing is found."""
        first = next((f" {error}" for error in self.near_misses.values()), "")
        return f" Domain hits are known by their content, in .domtblout .tsv .txt and the like.{first}"

    def add_to(self, genome: str, files: Files | None, paths: list[str]) -> Files:
        """A file and its compressed copy are one, and a search's other outputs give way to its hits."""
        files = files or Files(Format.DOMAINS, {})
        usable = [path for path in paths if not isinstance(self._error(path), OtherOutputError)] or paths[:1]
        if len({uncompressed(path) for path in usable}) > 1:
            raise same_id([f"{genome}: {' and '.join(usable)}"])
        best = files.by_role.setdefault(ROLE, min(usable))
        files.ignored |= {path: "another file of its genome is read instead" for path in paths if path != best}
        files.problem = files.problem or self._problem(best)
        return files

    def _problem(self, path: str) -> str:
        return error.problem if (error := self._error(path)) else ""

    def _error(self, path: str) -> InputError | None:
        if path not in self._errors:
            try:
                if path not in self._stamps or self._stamps[path] != source_at(path)["stamp"]:
                    sniff_domains(path)
                self._errors[path] = None
            except InputError as error:
                self._errors[path] = error
        return self._errors[path]


def may_hold_hits(path: str) -> bool:
    return bool(_SUFFIX.search(uncompressed(os.path.basename(path))))


def _names_a_program(path: str) -> bool:
    return may_hold_hits(path) and bool(_NAMES_A_PROGRAM.search(uncompressed(os.path.basename(path))))


def by_owner(paths: list[str], genomes: Mapping[str, Mapping[str, str]]) -> dict[str, list[str]]:
    """By genome. `genomes` has the other files of each by role, whether they are given or stored."""
    by_path, by_name, by_folder = {}, defaultdict(set), defaultdict(set)
    for genome, own in genomes.items() if paths else ():
        for role, path in own.items():
            by_path[path] = genome
            if role != ROLE:
                name = parse_name(path)
                by_folder[os.path.dirname(path)].add(genome)
                for each in (name.genome_id, name.short_id):
                    by_name[each].add(genome)

    def owner(path: str) -> str:
        ids = [each for each in _ids(path) if each]
        own = [each for each in ids if not _says_nothing(each)]
        beside = by_folder.get(os.path.dirname(path), set())
        fitting = (
            *({each} for each in ids if each in (genomes if each in own else beside)),
            *(by_name.get(each, set()) for each in own),
            *(() if id_of(path) in own else (beside,)),
        )
        return next((min(each) for each in fitting if len(each) == 1), id_of(path))

    owned = defaultdict(list)
    for path in paths:
        owned[by_path.get(path) or owner(path)].append(path)
    return owned


def id_of(path: str) -> str:
    """The id that the searched FASTA file has, if the hits are named after it."""
    genome = parse_name(_as_fasta(path, _stems(path)[-1])).genome_id
    return folder_name_of(os.path.dirname(path)) if _says_nothing(genome) else genome


def _ids(path: str) -> Iterator[str]:
    """Those that its genome may have, the longest first."""
    for stem in _stems(path):
        name = parse_name(_as_fasta(path, stem))
        yield from (name.genome_id, name.short_id)
    if accession := ACCESSION.match(os.path.basename(path)):
        yield accession[0]


def _stems(path: str) -> list[str]:
    """Its name less the suffix, then less one more word for a program or a format each time."""
    stems = [re.sub(r"\.[A-Za-z]\w*$", "", uncompressed(os.path.basename(path)))]
    while ending := _ENDING.search(stems[-1]):
        stems.append(stems[-1][: ending.start()])
    return stems


def _as_fasta(path: str, stem: str) -> str:
    named = os.path.join(os.path.dirname(path), stem)
    return f"{named}.faa" if parse_name(named).ignored == UNKNOWN_SUFFIX else named


def _says_nothing(genome: str) -> bool:
    return is_default_prefix(genome) or genome.lower() == "proteins"
