"""The HMMs, the clans and pfam2go: given with a run, or inherited. What a run would lack is refused before it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from regnum.pipeline.analyses.grammar.entropies import CUTOFFS
from regnum.pipeline.analyses.grammar.search import SEARCHED
from regnum.pipeline.analyses.grammar.tables import ENTROPY, FAMILY_TERMS, WORDS
from regnum.pipeline.engine.stages import digest
from regnum.pipeline.engine.subjects import Subject
from regnum.pipeline.options import progress_of
from regnum.storage.errors import InputError, RefusedError
from regnum.storage.formats.hmm_library import describe_library
from regnum.storage.formats.pfam_tables import read_clans, read_pfam2go
from regnum.storage.paths import absolute, exists, is_file, is_folder
from regnum.storage.results.schema import Rows, Table
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.wording import counted

_HMMS, _CLANS = "Pfam-A.hmm", "Pfam-A.clans.tsv"


class NoClansError(RefusedError):
    pass


class References:
    def __init__(self, stored: Snapshot, given: Mapping[str, Any]) -> None:
        self._stored, self._given = stored, given
        # As for the engine, options under which no genome is stored bind nothing.
        self._settings = stored.state.settings if stored.state.sources else {}
        self._library: dict[str, Any] = self._settings.get("library", {})
        self._is_checked = False

    def tables(self, pfam: str | None, clans: str | None, pfam2go: str | None) -> list[Rows]:
        """Those to store."""
        tables, before = [], self._library.get("checksum")
        if pfam is not None or (self._library and not self._is_whole(CUTOFFS)):
            tables.append(self._take_library(None if pfam is None else _file(pfam, _HMMS)))
        wants_clans = clans is None and (self._library.get("checksum") != before or not self._is_whole(WORDS))
        if wants_clans and self._library and (clans := _in_folder(os.path.dirname(self._library["path"]), _CLANS)):
            progress_of(self._given).say(f"Taking the clans from {clans}.")
        if clans is not None:
            tables.append(rows := WORDS.rows(**read_clans(_file(clans, _CLANS))))
            if self._stored.state.keys.get(f"{WORDS.name}/", "lost") not in ("lost", digest(rows.values)):
                self._refuse_change("--clans", "clans")
        elif not self._is_whole(WORDS):
            self._refuse_without_clans()
        return tables + ([] if pfam2go is None else [FAMILY_TERMS.rows(**read_pfam2go(pfam2go))])

    def library_for(self, subjects: Sequence[Subject]) -> dict[str, Any]:
        """The setting. An inherited library is looked at only if there may be something to search."""
        sources, may_replace = self._stored.state.sources, self._given.get("replace")
        without_hits = [
            each.id
            for each in subjects
            if "domains" not in {*each.sources, *(() if may_replace and each.sources else sources.get(each.id, ()))}
        ]
        if without_hits and not self._library:
            raise RefusedError(
                f"no domains were given for {counted(len(without_hits), 'genome')}, such as {without_hits[0]}. Give "
                "--pfam Pfam-A.hmm.gz to search for them (regnum download pfam -o pfam fetches it), or their "
                "annotation."
            )
        has_work = set(without_hits).difference(self._stored.genomes(ENTROPY.name)) or self._given.get("search")
        if self._library and not self._is_checked and (has_work or self._is_lost(SEARCHED)):
            self._take_library(None)
        return self._library

    def _take_library(self, given: str | None) -> Rows:
        if not exists(path := given or self._library["path"]) and not given:
            raise InputError(path, "held the HMMs of these results, and is gone. Give their new place with --pfam.")
        library = describe_library(path)
        if self._library.get("checksum", library.checksum) != library.checksum:
            if not given:
                raise InputError(path, "has changed. Give the old HMMs with --pfam, or these and --recompute.")
            self._refuse_change("--pfam", f"HMMs, from {self._library['path']}")
        self._library = {"path": absolute(path), "checksum": library.checksum, "n_nodes": library.n_nodes}
        self._is_checked = True
        return CUTOFFS.rows(family=list(library.cutoffs), cutoff=list(library.cutoffs.values()))

    def _refuse_without_clans(self) -> None:
        words, overlaps = (self._given.get(name) or self._settings.get(name) for name in ("words", "overlaps"))
        if words != "family":
            raise NoClansError(
                "the words are Pfam's clans, and there is no table of them. Give Pfam-A.clans.tsv.gz with --clans; "
                "regnum download pfam -o pfam fetches it. Or give --words family, which raises the gain by about a "
                "third, so that it cannot be compared with the paper's."
            )
        if overlaps == "same-clan":
            raise RefusedError("--overlaps same-clan needs the clans. Give Pfam-A.clans.tsv.gz with --clans.")

    def _refuse_change(self, option: str, what: str) -> None:
        if self._stored.has(ENTROPY.name) and not self._given.get("recompute"):
            raise RefusedError(
                f"{option}: the stored results were made with other {what}. Leave the option out to inherit them, add "
                "--recompute to redo every genome, or use another folder."
            )

    def _is_whole(self, table: Table) -> bool:
        return self._stored.has(table.name) and not self._is_lost(table)

    def _is_lost(self, table: Table) -> bool:
        shards = self._stored.paths(table.name) if self._stored.state.files_of(table.name) else {}
        return len(self._stored.folder.present(shards)) < len(shards)


def _file(given: str, name: str) -> str:
    if is_folder(given) and not _in_folder(given, name):
        raise InputError(given, f"is a folder without {name} or {name}.gz. Give the file itself.")
    return _in_folder(given, name) or given


def _in_folder(folder: str, name: str) -> str | None:
    """As regnum download leaves it, or unpacked."""
    paths = (os.path.join(folder, name + suffix) for suffix in ("", ".gz"))
    return next(filter(is_file, paths), None)
