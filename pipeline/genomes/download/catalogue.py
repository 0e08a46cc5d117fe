"""Choose assemblies from NCBI's catalogues, and save the chosen rows.

Only a few cells of each chosen row are held in memory; saving the rows reads the catalogue a second time.
"""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TextIO

from regnum.pipeline.genomes.download.cache import Cache
from regnum.pipeline.genomes.download.choices import LEVELS, MAX_GENOMES, SOURCES
from regnum.storage.errors import RefusedError
from regnum.storage.formats.assembly_summary import (
    ACCESSION,
    read_assembly_summary,
    read_columns,
    write_assembly_summary,
)

_VERSIONED = re.compile(r"GC[AF]_[0-9]{9}\.[0-9]{1,4}")
_REFERENCE = ("reference genome", "representative genome")
_LEVEL_RANKS = {level: rank for rank, level in enumerate(LEVELS.values())}
_BAD_ROWS_SHOWN = 5


@dataclass(frozen=True, slots=True)
class ListedAssembly:
    accession: str
    organism: str
    species: str
    level: str
    is_reference: bool
    is_current: bool
    ftp_path: str

    @classmethod
    def from_row(cls, row: dict[str, str]) -> ListedAssembly:
        return cls(
            accession=row[ACCESSION],
            organism=row.get("organism_name", ""),
            species=row.get("species_taxid", row[ACCESSION]),
            level=row.get("assembly_level", ""),
            is_reference=row.get("refseq_category") in _REFERENCE,
            is_current=row.get("version_status", "latest") == "latest",
            ftp_path=row.get("ftp_path", ""),
        )

    @property
    def version(self) -> int:
        return int(self.accession.partition(".")[2])

    @property
    def rank(self) -> tuple[bool, bool, int, str]:
        """Of a species' assemblies, the least is the best."""
        return not self.is_reference, not self.is_current, _LEVEL_RANKS.get(self.level, len(LEVELS)), self.accession


@dataclass(frozen=True)
class Filters:
    levels: Collection[str]
    reference_only: bool
    one_per_species: bool

    def apply(self, assemblies: Iterable[ListedAssembly]) -> tuple[list[ListedAssembly], int]:
        """Those that pass, by accession, and the number that did not."""
        levels = {LEVELS[level] for level in self.levels}
        chosen: dict[str, ListedAssembly] = {}
        n_seen = 0
        for assembly in assemblies:
            n_seen += 1
            if (levels and assembly.level not in levels) or (self.reference_only and not assembly.is_reference):
                continue
            key = assembly.species if self.one_per_species else assembly.accession
            if key not in chosen or assembly.rank < chosen[key].rank:
                chosen[key] = assembly
            if len(chosen) > MAX_GENOMES:
                raise RefusedError(
                    f"more than {MAX_GENOMES:,} genomes match. Choose a smaller taxon, or --level or --one-per-species."
                )
        return sorted(chosen.values(), key=lambda assembly: assembly.accession), n_seen - len(chosen)


@dataclass
class Catalogues:
    """Fetches each catalogue when it is first needed."""

    cache: Cache
    group: str | None
    _paths: list[str] = field(default_factory=list)
    _n_bad_rows: int = 0

    def of_taxa(self, taxids: set[str], source: str) -> Iterator[ListedAssembly]:
        return self._search(source, "taxid", taxids.__contains__)

    def of_accessions(self, accessions: set[str]) -> tuple[set[ListedAssembly], list[str]]:
        """The assemblies, and the accessions that no catalogue has. One with no version means the newest."""
        found: dict[str, ListedAssembly] = {}
        for source, prefix in SOURCES.items():
            for historical in (False, True):
                if missing := {each for each in accessions if each.startswith(prefix) and each not in found}:
                    found |= self._look_up(missing, source, historical=historical)
        return set(found.values()), sorted(accessions - found.keys())

    def save(self, file: TextIO, accessions: set[str], earlier: Sequence[str]) -> None:
        """Write the rows of `accessions`, and those that the `earlier` summaries hold for other genomes."""
        unwritten = set(accessions)

        def rows() -> Iterator[dict[str, str]]:
            for path in earlier:
                yield from read_assembly_summary(path, where=(ACCESSION, lambda each: each not in accessions))
            for path in self._paths:
                for row in read_assembly_summary(path, where=(ACCESSION, unwritten.__contains__)):
                    unwritten.remove(row[ACCESSION])
                    yield row

        columns = dict.fromkeys(column for path in (*self._paths, *earlier) for column in read_columns(path))
        comment = f"Selected by regnum download on {time.strftime('%Y-%m-%d')} from {self.cache.client.base_url}"
        write_assembly_summary(file, list(columns), rows(), comment)

    def _look_up(self, accessions: set[str], source: str, *, historical: bool) -> dict[str, ListedAssembly]:
        def is_asked_for(accession: str) -> bool:
            return accession in accessions or accession.partition(".")[0] in accessions

        matches = defaultdict(list)
        for assembly in self._search(source, ACCESSION, is_asked_for, historical=historical):
            for asked in accessions & {assembly.accession, assembly.accession.partition(".")[0]}:
                matches[asked].append(assembly)
        return {asked: max(versions, key=lambda each: each.version) for asked, versions in matches.items()}

    def _search(
        self, source: str, column: str, accepts: Callable[[str], bool], *, historical: bool = False
    ) -> Iterator[ListedAssembly]:
        self._paths.append(path := self.cache.catalogue(source, self.group, historical=historical))
        for row in read_assembly_summary(path, where=(column, accepts), on_bad_row=self._report):
            if _VERSIONED.fullmatch(accession := row.get(ACCESSION, "")):
                yield ListedAssembly.from_row(row)
            else:
                self._report(f"{accession[:40]!r} is no accession")

    def _report(self, problem: str) -> None:
        self._n_bad_rows += 1
        if self._n_bad_rows <= _BAD_ROWS_SHOWN:
            self.cache.progress.say(f"Skipped a row of the catalogue: {problem}.")
        elif self._n_bad_rows == _BAD_ROWS_SHOWN + 1:
            self.cache.progress.say("Further bad rows are skipped without a line each.")
