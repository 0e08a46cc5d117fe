"""`remove`: the only way that anything leaves a results folder."""

from collections.abc import Iterable

from regnum.pipeline import registry
from regnum.pipeline.engine.job import Amendment
from regnum.pipeline.inputs import as_names
from regnum.pipeline.launch import launch_amendment
from regnum.pipeline.results import PathLike, Results, open_results


def remove(results: PathLike, genomes: str | Iterable[str], *, quiet: bool = False) -> Results:
    """Take genomes out of every table, and bring summaries and any report up to date. Their files are not touched."""
    stored = open_results(results)
    change = Amendment("remove", registry.across_genomes, removed=as_names(genomes))
    return launch_amendment(change, stored.folder, {"quiet": quiet, "workers": 1, "report": bool(stored.report_path)})
