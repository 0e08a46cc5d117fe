"""`remove`: the only way that anything leaves a results folder."""

from collections.abc import Iterable

from regnum.pipeline import analyses
from regnum.pipeline.engine.driver import remove_genomes
from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.results import PathLike, Results
from regnum.storage.results.folder import Folder


def remove(results: PathLike, genomes: str | Iterable[str], *, quiet: bool = False) -> Results:
    """Take genomes out of every table, and bring the arrays and summaries up to date. Their files are not touched."""
    folder = Folder.at(results)
    ids = list(dict.fromkeys([genomes] if isinstance(genomes, str) else genomes))
    remove_genomes(folder, ids, [analyses.load(name) for name in analyses.NAMES], Progress(quiet=quiet))
    return Results(folder)
