"""Write report.html and figures/, unless they already show the results as they are."""

import json
import os
from pathlib import Path

import xxhash

from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.engine.stages import digest
from regnum.pipeline.results import REPORT, Results, open_results
from regnum.storage.errors import RunError, StorageError
from regnum.storage.paths import PathLike
from regnum.storage.results.folder import Folder
from regnum.storage.results.snapshot import Snapshot

FIGURES = "figures"
_RECORD = "_report.json"  # what the report shows, which files in figures/ are its own, and their seals


def write_report(results: PathLike | Results, *, quiet: bool = False) -> str:
    """Bring the report of a results folder up to date, and return its path."""
    stored = results if isinstance(results, Results) else open_results(results)
    try:
        Progress(quiet=quiet).say(*stored.reading(_write))
    except StorageError as error:
        raise StorageError(f"the results are complete, but the report cannot be written: {error}") from None
    except OSError as error:
        raise RunError(
            f"the results are complete, but the report cannot be written: {error}. Mend this, and run regnum report."
        ) from error
    return stored.folder.url(REPORT)


def _write(snapshot: Snapshot) -> list[str]:
    folder, state = snapshot.folder, snapshot.state
    key = digest(sorted(state.files), state.runs, state.settings, code := _code())
    before_key, before, seals = _recorded(folder)
    present = set(folder.names(FIGURES))
    if before_key == key and before <= present and folder.exists(REPORT):
        return []
    from regnum.pipeline.report.gallery import Gallery
    from regnum.pipeline.report.page import render

    page = render(snapshot, gallery := Gallery(folder, FIGURES, code, seals))
    # Until the page is written, both its files and the old ones are on record, so that none is ever orphaned.
    folder.write(_RECORD, json.dumps(["", sorted({*before, *page.files})]).encode())
    folder.each(lambda name: folder.write(f"{FIGURES}/{name}", page.files[name]), page.files)
    folder.write(REPORT, page.html.encode())
    for name in (before & present) - page.files.keys():
        folder.delete(f"{FIGURES}/{name}")
    folder.write(_RECORD, json.dumps([key, sorted(page.files), *gallery.seals]).encode())
    return page.faults


def _recorded(folder: Folder) -> tuple[str, set[str], set[str]]:
    try:
        key, names, *seals = json.loads(folder.read(_RECORD))
    except FileNotFoundError, ValueError:
        return "", set(), set()
    return key, set(names), set(seals)


def _code() -> str:
    """Another version of regnum may draw the same results differently."""
    files = (Path(top, name) for top, _, names in os.walk(Path(__file__).parents[1]) for name in names)
    return xxhash.xxh3_64_hexdigest(b"".join(file.read_bytes() for file in sorted(files) if file.suffix != ".pyc"))
