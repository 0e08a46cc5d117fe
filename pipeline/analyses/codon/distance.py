"""The distance D of one genome: its OCC table, and the fits per genome, amino acid and cell."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from regnum.kernels.arrays import Counts, Floats2, Vector
from regnum.kernels.codon import distance
from regnum.kernels.codon.distance import Distance, mean_present, paper_distances
from regnum.kernels.codon.fits import MAX_CELL_D, MAX_RESIDUAL, MIN_GENES, CellFits
from regnum.kernels.codon.genetic_code import GeneticCode
from regnum.kernels.codon.occ import AMINO_ACIDS, KS, LENGTHS, OCC_SHAPE, PAIRS, usable_pairs
from regnum.pipeline.engine.stages import GenomeStage, random_stream
from regnum.pipeline.genomes.genome import Genome
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table, packed_text, text_array

FEW_CELLS = 50
_NO_MAXIMUM = "the likelihood has no maximum, as when one codon never occurs"

AA = Column("aa", Kind.LABEL, "The amino acid: " + ", ".join(f"{aa} {one}/{two}" for aa, (one, two) in PAIRS.items()))
SOURCES = ("real", "control")
SOURCE = Column("source", Kind.LABEL, " or ".join(SOURCES))
_LENGTH = Column("length", Kind.COUNT, "L: how often a gene holds the amino acid, from 5 to 15")
_XI_GAMMA = (Column("xi", Kind.FLOAT, "The full model's xi"), Column("gamma", Kind.FLOAT, "The full model's gamma"))
MEASURES = (
    Column("d_ml", Kind.FLOAT, "D by maximum likelihood over all lengths; use this one to compare genomes"),
    Column("d_ml_se", Kind.FLOAT, "Its standard error, taking amino acids as independent"),
    Column("d_paper", Kind.FLOAT, "D by least squares per cell; use this one to compare with Deng et al. (2020)"),
    Column("cells_used", Kind.COUNT, "Cells that d_paper rests on"),
    Column("d_beanbag", Kind.FLOAT, "The d_ml that the genome's overall codon shares alone would give"),
    Column("d_excess", Kind.FLOAT, "d_ml - d_beanbag: the part that comes from differences between genes"),
    Column("d_ml_control", Kind.FLOAT, "d_ml of one control genome, drawn from the beanbag model"),
    Column("d_paper_control", Kind.FLOAT, "d_paper of that control"),
    Column("dispersion", Kind.FLOAT, "Variance between genes over that of coin tossing; 1 under the beanbag"),
    Column("sls_p", Kind.FLOAT, "The chance of so much dispersion without sequence-level selection"),
)
_NOTE = Column("note", Kind.LABEL, "Why d_ml is null")

OCC = Table(
    "codon_occ",
    "How many genes hold a two-codon amino acid `length` times, `k` of them as its first codon.",
    (
        GENOME_ID,
        AA,
        _LENGTH,
        Column("k", Kind.COUNT, "The count of the first codon"),
        Column("n_genes", Kind.COUNT, "Genes; 0 is listed too"),
    ),
)
CELLS = Table(
    "codon_d_cells",
    "Both models fitted by least squares to one amino acid and length, in the genome or in its control.",
    (
        GENOME_ID,
        SOURCE,
        AA,
        _LENGTH,
        Column("n_genes", Kind.COUNT, "Genes in the cell"),
        *_XI_GAMMA,
        Column("d", Kind.FLOAT, "The distance of (xi, gamma) from (1, 1)"),
        Column("resid_full", Kind.FLOAT, "Mean squared residual of the full model"),
        Column("q", Kind.FLOAT, "The binomial model's share of the first codon"),
        Column("resid_binom", Kind.FLOAT, "Mean squared residual of the binomial model"),
        Column("kept", Kind.FLAG, f"In d_paper: {MIN_GENES}+ genes, resid_full < {MAX_RESIDUAL}, d <= {MAX_CELL_D:g}"),
    ),
)
AMINO_ACID_DISTANCE = Table(
    "codon_d_amino_acid",
    "D of one two-codon amino acid in one genome.",
    (
        GENOME_ID,
        AA,
        Column("n_genes", Kind.COUNT, "Genes that hold it 5 to 15 times"),
        Column("q", Kind.FLOAT, "The share of its first codon over all genes"),
        *_XI_GAMMA,
        Column("se_xi", Kind.FLOAT, "Standard error of xi"),
        Column("se_gamma", Kind.FLOAT, "Standard error of gamma"),
        Column("cov", Kind.FLOAT, "Covariance of xi and gamma"),
        *MEASURES,
        _NOTE,
    ),
    key=("genome_id", "aa"),
)
DISTANCE = Table(
    "codon_distance",
    "D of one genome: the mean over its two-codon amino acids.",
    (
        GENOME_ID,
        Column("n_genes", Kind.COUNT, "Genes counted"),
        Column("aa_used", Kind.COUNT, "Amino acids that d_ml rests on, of 9"),
        *MEASURES,
        Column("few_cells", Kind.FLAG, f"d_paper rests on fewer than {FEW_CELLS} cells, and noise inflates it"),
        Column("d_ml_low", Kind.FLOAT, "With --gene-bootstrap, the lower end of a 95% interval for d_ml"),
        Column("d_ml_high", Kind.FLOAT, "Its upper end"),
        _NOTE,
    ),
    key=("genome_id",),
)

_LETTERS = np.frombuffer("".join(AMINO_ACIDS).encode(), np.uint8)
_IS_POSSIBLE = np.broadcast_to(LENGTHS[:, None] >= KS, OCC_SHAPE)


@dataclass(frozen=True)
class CodonDistance(GenomeStage[Genome]):
    seed: int
    gene_bootstrap: int

    name: ClassVar = "codon_distance"
    version: ClassVar = 1
    outputs: ClassVar = (OCC, CELLS, AMINO_ACID_DISTANCE, DISTANCE)

    @property
    def seconds_per_gigabyte(self) -> float:
        return 0.25 + 0.05 * self.gene_bootstrap

    def run(self, genome: Genome) -> Iterator[Rows]:
        return self.of_counts(genome.codon_counts, genome.code, genome.id)

    def of_counts(self, counts: Counts, code: GeneticCode, genome_id: str) -> Iterator[Rows]:
        random = random_stream(self.seed, genome_id)
        fit = distance.measure_distance(counts, code, random)
        aa, cell, k = bins = np.nonzero(_IS_POSSIBLE & usable_pairs(code)[:, None, None])
        yield OCC.rows(aa=_amino_acids(aa), length=LENGTHS[cell], k=k, n_genes=fit.occ[bins])
        yield _cell_rows(fit.cells, fit.control_cells, np.flatnonzero(usable_pairs(code)))

        by_amino_acid = _amino_acid_values(fit)
        yield AMINO_ACID_DISTANCE.rows(
            **{name: values[usable_pairs(code)] for name, values in by_amino_acid.items()},
        )
        interval = distance.bootstrap_interval(counts, code, self.gene_bootstrap, random)
        yield _genome_row(fit, by_amino_acid, counts.shape[1], interval)


def _amino_acids(numbers: Vector) -> pa.Array:
    return packed_text(_LETTERS[numbers], np.arange(len(numbers) + 1))


def _cell_rows(real: CellFits, control: CellFits, usable: Vector) -> Rows:
    def both(name: str) -> Floats2:
        return np.concatenate((getattr(real, name)[usable], getattr(control, name)[usable]), axis=None)

    n_cells = len(usable) * len(LENGTHS)
    return CELLS.rows(
        source=_sources(n_cells),
        aa=_amino_acids(np.concatenate((usable, usable)).repeat(len(LENGTHS))),
        length=np.resize(LENGTHS, 2 * n_cells),
        resid_full=both("residual_full"),
        resid_binom=both("residual_binomial"),
        **{name: both(name) for name in ("n_genes", "xi", "gamma", "d", "q", "kept")},
    )


@functools.cache
def _sources(n_cells: int) -> pa.Array:
    return text_array(np.repeat(SOURCES, n_cells))


def _amino_acid_values(fit: Distance) -> dict[str, Vector]:
    pooled, n_genes = fit.pooled, fit.occ.sum(axis=(1, 2))
    dispersion, sls_p = distance.dispersion_test(fit.chi_square, fit.freedom)
    unfitted = np.where(n_genes < MIN_GENES, f"fewer than {MIN_GENES} genes hold it 5 to 15 times", _NO_MAXIMUM)
    return {
        "aa": np.array(AMINO_ACIDS),
        "n_genes": n_genes,
        "q": fit.shares,
        "xi": pooled.xi,
        "gamma": pooled.gamma,
        "se_xi": np.sqrt(pooled.var_xi),
        "se_gamma": np.sqrt(pooled.var_gamma),
        "cov": pooled.covariance,
        "d_ml": pooled.d,
        "d_ml_se": pooled.d_se,
        "d_paper": paper_distances(fit.cells),
        "cells_used": fit.cells.kept.sum(axis=1),
        "d_beanbag": fit.beanbag.d,
        "d_excess": pooled.d - fit.beanbag.d,
        "d_ml_control": fit.control_pooled.d,
        "d_paper_control": paper_distances(fit.control_cells),
        "dispersion": dispersion,
        "sls_p": sls_p,
        "note": np.where(np.isnan(pooled.xi), unfitted, ""),
    }


def _genome_row(fit: Distance, values: dict[str, Vector], n_genes: int, interval: tuple[float, float]) -> Rows:
    is_fitted, cells_used = ~np.isnan(values["d_ml"]), values["cells_used"].sum()
    dispersion, sls_p = distance.dispersion_test(fit.chi_square.sum(keepdims=True), fit.freedom.sum(keepdims=True))
    return DISTANCE.rows(
        n_genes=n_genes,
        aa_used=np.count_nonzero(is_fitted),
        **{
            name: mean_present(values[name])
            for name in ("d_ml", "d_paper", "d_excess", "d_ml_control", "d_paper_control")
        },
        d_ml_se=distance.se_of_mean(values["d_ml_se"]),
        d_beanbag=mean_present(values["d_beanbag"][is_fitted]),  # over the same amino acids as d_ml
        cells_used=cells_used,
        few_cells=cells_used < FEW_CELLS,
        dispersion=dispersion,
        sls_p=sls_p,
        d_ml_low=interval[0],
        d_ml_high=interval[1],
        note=None if is_fitted.any() else "no amino acid could be fitted: too few genes, or only one codon in use",
    )
