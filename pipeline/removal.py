"""`remove`: the only way that anything leaves a results folder."""

from collections.abc import Iterable

from regnum.pipeline.engine.job import Amendment
from regnum.pipeline.launch import launch_amendment
from regnum.pipeline.options import as_names
from regnum.pipeline.results import Results, open_results
from regnum.storage.errors import RefusedError
from regnum.storage.paths import PathLike
from regnum.storage.results.log import State


def remove(results: PathLike, genomes: str | Iterable[str], *, quiet: bool = False) -> Results:
    """Take genomes out of every table, and bring summaries and any report up to date. Their files are not touched."""
    stored = open_results(results)
    names = stored.reading(lambda snapshot: _as_stored(as_names(genomes), snapshot.state))
    change = Amendment("remove", removed=names)
    return launch_amendment(change, stored.folder, {"quiet": quiet, "workers": 1, "report": bool(stored.report_path)})


def _as_stored(names: Iterable[str], state: State) -> list[str]:
    """Letter case tells genomes apart, so a near miss is only named. It does not tell clades or alignments apart."""
    genomes, found = state.known_genomes, []
    near_genomes = {genome.casefold(): genome for genome in sorted(genomes)}
    units = {unit.casefold(): unit for unit in state.named_units}
    for name in names:
        if name in genomes or name.removeprefix("@") in state.named_units:
            found.append(name)
        elif near := near_genomes.get(name.casefold()):
            raise RefusedError(f"nothing was removed: there is no genome {name}. Did you mean {near}?")
        else:
            unit = units.get(name.removeprefix("@").casefold())
            found.append(f"@{unit}" if unit else name)
    return found
