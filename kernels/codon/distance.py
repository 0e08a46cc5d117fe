"""The codon distance D of a set of genes, by both estimators, beside what the beanbag model alone would give."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from regnum.kernels.arrays import Counts, Counts3, Floats, ratio
from regnum.kernels.codon.fits import CellFits, PooledFit, fit_cells, fit_pooled
from regnum.kernels.codon.genetic_code import GeneticCode
from regnum.kernels.codon.occ import (
    beanbag_control,
    binomial_table,
    first_codon_shares,
    pearson_chi_square,
    tabulate,
)


@dataclass(frozen=True)
class Distance:
    """Vectors have a value per two-codon amino acid; NaN means undefined."""

    occ: Counts3
    shares: Floats
    pooled: PooledFit
    cells: CellFits
    beanbag: PooledFit  # fitted to the table that the beanbag model expects
    control_pooled: PooledFit  # these two are fitted to one table drawn from it
    control_cells: CellFits
    chi_square: Floats
    freedom: Floats


def measure_distance(counts: Counts, code: GeneticCode, random: np.random.Generator) -> Distance:
    """`counts` has shape (64, n_genes) and includes first codons. Only the control is random."""
    occ = tabulate(counts, code)
    shares = first_codon_shares(counts)
    control = beanbag_control(occ, shares, random)
    return Distance(
        occ,
        shares,
        fit_pooled(occ),
        fit_cells(occ),
        fit_pooled(occ.sum(axis=2, keepdims=True) * binomial_table(shares)),
        fit_pooled(control),
        fit_cells(control),
        *pearson_chi_square(occ),
    )


def paper_distances(cells: CellFits) -> Floats:
    """Per amino acid, the mean D of the cells that are kept."""
    kept = cells.kept
    return ratio(np.where(kept, cells.d, 0.0).sum(axis=1), kept.sum(axis=1))


def mean_present(values: Floats) -> float:
    """A genome's value: the mean over the amino acids that have one."""
    present = values[~np.isnan(values)]
    return float(present.sum()) / len(present) if len(present) else math.nan


def se_of_mean(errors: Floats) -> float:
    """The standard error of `mean_present`, taking amino acids as independent."""
    present = errors[~np.isnan(errors)]
    return math.hypot(*present) / len(present) if len(present) else math.nan


def dispersion_test(chi_square: Floats, freedom: Floats) -> tuple[Floats, Floats]:
    """The variance between genes over that of coin tossing, and the chance of so much under the beanbag."""
    return ratio(chi_square, freedom), chdtrc(np.where(freedom > 0, freedom, np.nan), chi_square)


def bootstrap_interval(
    counts: Counts, code: GeneticCode, replicates: int, random: np.random.Generator
) -> tuple[float, float]:
    """The central 95% of the pooled D over resamplings of the genes."""
    genes = np.arange(counts.shape[1])
    resampled = (counts.take(random.choice(genes, len(genes)), axis=1) for _ in range(replicates))
    estimates = [mean_present(fit_pooled(tabulate(sample, code)).d) for sample in resampled]
    if not (defined := [estimate for estimate in estimates if not math.isnan(estimate)]):
        return math.nan, math.nan
    low, high = np.quantile(defined, [0.025, 0.975])
    return float(low), float(high)
