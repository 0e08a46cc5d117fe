"""Stages over all genomes: their tables stacked into arrays, and the spread of D."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regnum.kernels.arrays import Vector
from regnum.kernels.codon.genetic_code import CODONS
from regnum.kernels.codon.occ import AMINO_ACIDS, KS, LENGTHS, MIN_LENGTH, OCC_SHAPE
from regnum.pipeline.analyses.codon.distance import DISTANCE, OCC
from regnum.pipeline.analyses.codon.genes import USAGE
from regnum.pipeline.engine.stages import AggregateStage, Part, PartStage
from regnum.storage.results.arrays import Layout, Tile
from regnum.storage.results.schema import Array, Column, Kind, Rows, Table, text_array, to_numpy
from regnum.storage.results.snapshot import Snapshot

OCC_ARRAY = Array("codon_occ", "Genes per genome, two-codon amino acid, length and count of the first codon", "int32")
USAGE_ARRAY = Array("codon_usage", "Count of each codon in each genome; 0 for its stop codons", "int64")

_QUANTILES = {"min": 0.0, "q1": 0.25, "median": 0.5, "q3": 0.75, "max": 1.0}
SUMMARY = Table(
    "codon_summary",
    "The spread of one column of codon_distance over all genomes.",
    (
        Column("measure", Kind.LABEL, "The column"),
        Column("n_genomes", Kind.COUNT, "Genomes that have a value"),
        *(Column(name, Kind.FLOAT, f"The {share:.0%} quantile") for name, share in _QUANTILES.items()),
    ),
)


@dataclass(frozen=True)
class StackGenomes(PartStage):
    genomes_per_tile: int = 4096

    name: ClassVar = "codon_arrays"
    version: ClassVar = 1
    inputs: ClassVar = (OCC, USAGE)
    outputs: ClassVar = (OCC_ARRAY, USAGE_ARRAY)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        genomes, size = inputs.genomes(OCC.name), self.genomes_per_tile
        starts = range(0, len(genomes), size)
        return [Part(str(tile), tuple(genomes[at : at + size]), (tile,)) for tile, at in enumerate(starts)]

    def layouts(self, inputs: Snapshot) -> Mapping[Array, Layout]:
        rows, size = {"genome_id": inputs.genomes(OCC.name)}, self.genomes_per_tile
        cells: dict[str, Sequence[str | int]] = {"aa": AMINO_ACIDS, "length": LENGTHS.tolist(), "k": KS.tolist()}
        return {
            OCC_ARRAY: Layout(rows | cells, (size, *OCC_SHAPE), (min(size, 256), *OCC_SHAPE)),
            USAGE_ARRAY: Layout(rows | {"codon": CODONS}, (size, 64), (size, 64)),
        }

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Tile]:
        genomes = part.genomes or ()
        occ = np.zeros((len(genomes), *OCC_SHAPE), np.int32)
        for rows in inputs.row_groups(OCC.name, genomes=genomes):
            cell = (_places(rows["aa"], AMINO_ACIDS), to_numpy(rows["length"]) - MIN_LENGTH, to_numpy(rows["k"]))
            occ[_places(rows["genome_id"], genomes), *cell] = to_numpy(rows["n_genes"])
        yield Tile(OCC_ARRAY, (*part.index, 0, 0, 0), occ)

        usage = np.zeros((len(genomes), 64), np.int64)
        for rows in inputs.row_groups(USAGE.name, ["genome_id", "codon", "count"], genomes):
            usage[_places(rows["genome_id"], genomes), _places(rows["codon"], CODONS)] = to_numpy(rows["count"])
        yield Tile(USAGE_ARRAY, (*part.index, 0), usage)


def _places(column: pa.ChunkedArray, labels: Sequence[str]) -> Vector:
    return to_numpy(pc.index_in(column, text_array(labels)))


@dataclass(frozen=True)
class DistanceSummary(AggregateStage):
    name: ClassVar = "codon_summary"
    version: ClassVar = 1
    inputs: ClassVar = (DISTANCE,)
    outputs: ClassVar = (SUMMARY,)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        measures = ["d_ml", "d_paper", "d_beanbag", "d_excess", "dispersion"]
        present = [to_numpy(column.drop_null()) for column in inputs.read(DISTANCE.name, measures).columns]
        quantiles = np.array([np.quantile(v if len(v) else [np.nan], list(_QUANTILES.values())) for v in present])
        yield SUMMARY.rows(
            measure=measures, n_genomes=list(map(len, present)), **dict(zip(_QUANTILES, quantiles.T, strict=True))
        )
