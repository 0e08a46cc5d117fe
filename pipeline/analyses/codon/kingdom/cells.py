"""All genomes' cells together: how well the two models fit, where the parameters lie, and which cells are ambiguous."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from regnum.kernels.arrays import Mask, Vector
from regnum.kernels.codon.ambiguity import CALL_BELOW, share_test
from regnum.kernels.codon.fits import MAX_CELL_D, MAX_RESIDUAL, MIN_GENES
from regnum.kernels.codon.occ import AMINO_ACIDS, LENGTHS
from regnum.pipeline.analyses.codon.distance import CELLS, DISTANCE, SOURCE, SOURCES
from regnum.pipeline.engine.ledger import SAMPLES
from regnum.pipeline.engine.notes import NOTES, note
from regnum.pipeline.engine.stages import AggregateStage, Part
from regnum.pipeline.genomes.groups import ALL, GROUP_NAME, Samples
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot

BIN = 0.1
RESIDUAL_RANGE, PARAMETER_RANGE = (-6.0, -1.0), (1 - MAX_CELL_D, 1 + MAX_CELL_D)
_FEWEST_GENOMES, _FEWEST_FOR_OWN_SHARE = 3, 10

_N_CELLS = Column("n_cells", Kind.COUNT, f"Cells with {MIN_GENES} genes or more and d <= {MAX_CELL_D:g}")
FITS = Table(
    "codon_d_fits",
    "The cells of a group of genomes, or of their controls.",
    (
        GROUP_NAME,
        SOURCE,
        _N_CELLS,
        Column("resid_full", Kind.FLOAT, "The median residual of the full model"),
        Column("resid_binom", Kind.FLOAT, "That of the binomial model"),
        Column("within_0_2", Kind.FLOAT, "The share of the kept cells with xi and gamma between 0 and 2"),
        Column("ambiguous", Kind.FLOAT, "The share with ln(resid_binom / resid_full) at most the threshold"),
        Column("threshold", Kind.FLOAT, "The median of that logarithm over the controls of all genomes"),
    ),
)
RESIDUAL_DENSITY = Table(
    "codon_d_residual_density",
    f"A bin, {BIN} wide, of the two models' residuals. The outermost bins take what lies beyond them.",
    (
        GROUP_NAME,
        SOURCE,
        Column("log10_binom", Kind.FLOAT, "The middle of the bin, in log10 of the binomial model's residual"),
        Column("log10_full", Kind.FLOAT, "The same for the full model"),
        _N_CELLS,
    ),
)
PARAMETER_DENSITY = Table(
    "codon_d_parameter_density",
    f"A bin, {BIN} wide, of the full model's parameters.",
    (
        GROUP_NAME,
        SOURCE,
        Column("xi", Kind.FLOAT, "The middle of the bin"),
        Column("gamma", Kind.FLOAT, "The middle of the bin"),
        Column("n_cells", Kind.COUNT, "Cells that d_paper keeps"),
    ),
)
AMBIGUOUS = Table(
    "codon_d_ambiguous",
    "Whether a genome has more or fewer ambiguous cells than its group. Those are fitted as well by the binomial "
    "model.",
    (
        GENOME_ID,
        Column("group_name", Kind.LABEL, f"Its group, or '{ALL}' if that has under {_FEWEST_FOR_OWN_SHARE} genomes"),
        _N_CELLS,
        Column("ambiguous", Kind.COUNT, "How many of them are ambiguous"),
        Column("expected", Kind.FLOAT, "How many would be at the group's share"),
        Column("log2_ratio", Kind.FLOAT, "Of ambiguous + 0.5 to expected + 0.5"),
        Column("p", Kind.FLOAT, "The smaller binomial tail"),
        Column(
            "call", Kind.LABEL, f"under (selection dominates) or over (weak, or too few genes), if p < {CALL_BELOW}"
        ),
    ),
    key=("genome_id",),
)


@dataclass(frozen=True)
class CompareModels(AggregateStage):
    group_by: str

    name: ClassVar = "codon_d_fits"
    version: ClassVar = 1
    inputs: ClassVar = (CELLS, DISTANCE, SAMPLES)
    outputs: ClassVar = (FITS, RESIDUAL_DENSITY, PARAMETER_DENSITY, AMBIGUOUS, NOTES)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        samples = Samples(inputs, self.group_by, among=DISTANCE)
        columns = ["n_genes", "d", "xi", "gamma", "resid_binom", "resid_full"]
        n_genes, d, xi, gamma, binomial, full = inputs.grid(
            CELLS.name, columns, "float32", source=SOURCES, genome_id=samples.ids, aa=AMINO_ACIDS, length=LENGTHS
        ).reshape(len(columns), len(SOURCES), len(samples.ids), -1)
        is_sound = (n_genes >= MIN_GENES) & (d <= MAX_CELL_D)
        if not is_sound.any(axis=(1, 2)).all():
            yield note(FITS, f"No genome has {MIN_GENES} genes in a cell. The two models need whole genomes.")
            return
        binomial, full = (np.log10(np.maximum(each, 1e-30)) for each in (binomial, full))
        advantage = (binomial - full) * np.float32(np.log(10))
        threshold = np.median(advantage[1][is_sound[1]])
        is_ambiguous, is_kept = is_sound & (advantage <= threshold), is_sound & (full < np.log10(MAX_RESIDUAL))
        is_within = is_kept & (np.maximum(np.abs(xi - 1), np.abs(gamma - 1)) < 1)

        for group, genomes in samples.groups.items():
            for number, source in enumerate(SOURCES):
                own, labels = (number, genomes), {"group_name": group, "source": source}
                if not (sound := is_sound[own]).any():
                    continue
                residuals, kept = (binomial[own][sound], full[own][sound]), is_kept[own]
                yield FITS.rows(
                    **labels,
                    n_cells=sound.sum(),
                    resid_binom=10 ** np.median(residuals[0]),
                    resid_full=10 ** np.median(residuals[1]),
                    within_0_2=is_within[own].sum() / kept.sum() if kept.any() else None,
                    ambiguous=is_ambiguous[own].sum() / sound.sum(),
                    threshold=threshold,
                )
                x, y, n = _density(*residuals, RESIDUAL_RANGE)
                yield RESIDUAL_DENSITY.rows(**labels, log10_binom=x, log10_full=y, n_cells=n)
                x, y, n = _density(xi[own][kept], gamma[own][kept], PARAMETER_RANGE)
                yield PARAMETER_DENSITY.rows(**labels, xi=x, gamma=y, n_cells=n)
        yield _ambiguous_rows(samples, is_ambiguous[0], is_sound[0])


def _density(x: Vector, y: Vector, limits: tuple[float, float]) -> tuple[Vector, Vector, Vector]:
    """The middles and counts of the bins that hold something."""
    n_bins = round((limits[1] - limits[0]) / BIN)
    column, row = (np.clip((each - limits[0]) / BIN, 0, n_bins - 1).astype(np.int32) for each in (x, y))
    counts = np.bincount(column * n_bins + row)
    filled, middles = np.flatnonzero(counts), (limits[0] + BIN * (np.arange(n_bins) + 0.5)).round(2)
    return middles[filled // n_bins], middles[filled % n_bins], counts[filled]


def _ambiguous_rows(samples: Samples, is_ambiguous: Mask, is_sound: Mask) -> Rows:
    n_ambiguous, n_cells = is_ambiguous.sum(axis=1), is_sound.sum(axis=1)
    if np.count_nonzero(n_cells) < _FEWEST_GENOMES:
        return note(
            AMBIGUOUS, f"The test of ambiguous cells sets each genome against the others, and needs {_FEWEST_GENOMES}."
        )
    share, peers = np.empty(len(n_cells)), np.empty(len(n_cells), object)
    for group, genomes in samples.groups.items():
        if group == ALL or np.count_nonzero(n_cells[genomes]) >= _FEWEST_FOR_OWN_SHARE:
            share[genomes], peers[genomes] = n_ambiguous[genomes].sum() / n_cells[genomes].sum(), group
    test = share_test(n_ambiguous, n_cells, share)
    return AMBIGUOUS.rows(
        genome_id=samples.ids,
        group_name=peers,
        n_cells=n_cells,
        ambiguous=n_ambiguous,
        expected=test.expected,
        log2_ratio=test.log2_ratio,
        p=test.p,
        call=np.array(["under", "", "over"])[test.direction + 1],
    )
