"""`export_states`: a clade's states, in the form of the programs that make such tables."""

import os
from collections import defaultdict
from typing import get_args

from regnum.kernels.flux.states import StateTable
from regnum.pipeline.analyses.flux.choices import ExportFormat
from regnum.pipeline.analyses.flux.families import MEMBERS
from regnum.pipeline.analyses.flux.matrix import CATALOGUE, MATRIX, stored_states
from regnum.pipeline.options import refuse_other_than
from regnum.pipeline.results import Results, open_results
from regnum.pipeline.units import as_stored
from regnum.storage.errors import RefusedError
from regnum.storage.formats import pangenome_export as writing
from regnum.storage.outputs import replacing
from regnum.storage.paths import PathLike
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.wording import listing

_BY_SUFFIX = {".rtab": "rtab", ".csv": "panaroo"}


def export_states(
    results: PathLike | Results,
    output: PathLike,
    *,
    clade: str | None = None,
    format: ExportFormat | None = None,
    overwrite: bool = False,
) -> None:
    """Write a row per family and a column per genome. Of the formats, states and panaroo keep the fragments."""
    refuse_other_than(get_args(ExportFormat), format=format)
    chosen = format or _BY_SUFFIX.get(os.path.splitext(output)[1].lower(), "states")

    def write(snapshot: Snapshot) -> None:
        own = snapshot.narrowed([CATALOGUE, MATRIX, MEMBERS], unit=_clade(snapshot, clade))
        table = stored_states(own)
        with replacing(output, overwrite=overwrite) as file:
            if chosen in ("states", "rtab"):
                (writing.write_states if chosen == "states" else writing.write_rtab)(table, file)
            else:
                products = [each or "" for each in own.read(CATALOGUE.name, ["product"])["product"].to_pylist()]
                writer = writing.write_roary if chosen == "roary" else writing.write_panaroo
                writer(table, _Genes(own, table), products, file)

    (results if isinstance(results, Results) else open_results(results)).reading(write)


def _clade(snapshot: Snapshot, name: str | None) -> str:
    clades = [
        unit for unit in snapshot.state.units_of("flux") if snapshot.narrowed([MATRIX], unit=unit).has(MATRIX.name)
    ]
    if not clades:
        raise RefusedError(f"{snapshot.folder} holds no states. regnum flux makes them.")
    name = name and as_stored(name, "flux", snapshot.state)
    if name not in clades and (name or len(clades) > 1):
        raise RefusedError(f"say with --clade which of these is meant:{listing(clades)}")
    return name or clades[0]


class _Genes:
    """For a family, each genome's annotated members. A supplied table has none."""

    def __init__(self, own: Snapshot, table: StateTable) -> None:
        self._n_genomes, self._members = len(table.genomes), defaultdict(list)
        stored = own.by_genome(MEMBERS.name, ["family_id", "gene_id"], table.genomes)
        numbers = {family: number for number, family in enumerate(table.families)}
        for place, genome in enumerate(table.genomes):
            for row in stored[genome].to_pylist() if genome in stored else ():
                self._members[numbers[row["family_id"]]].append((place, row["gene_id"]))

    def __call__(self, family: int) -> list[list[str]]:
        genes: list[list[str]] = [[] for _ in range(self._n_genomes)]
        for place, gene in self._members[family]:
            genes[place].append(gene)
        return genes
