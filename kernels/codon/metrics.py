"""Every per-gene metric of a set of genes."""

from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Floats, Ints, Mask, ratio
from regnum.kernels.codon import adaptation, composition, effective_number
from regnum.kernels.codon.hcub import hcub
from regnum.kernels.codon.icub import icub
from regnum.kernels.codon.tally import Tally

# The metrics that need no reference: the seven of Liu et al. (2018) and ours. The sign is that of a biased gene.
BIAS_METRICS = {"nc": -1, "nc_prime": -1, "nc_dagger": -1, "rcbs": 1, "cdc": 1, "scuo": 1, "icub": -1, "hcub": -1}

# The sums that the metrics share take about 1 kB a gene. Blocks keep them in the cache, and memory flat.
_BLOCK = 8192


@dataclass(frozen=True)
class Reference:
    """What a gene is compared with. A metric whose part is missing is NaN."""

    genome_counts: Ints  # MILC
    reference_counts: Ints | None = None  # MELP
    cai_weights: Floats | None = None
    optimal: Mask | None = None  # Fop, CBI
    tai_weights: Floats | None = None
    background: Floats | None = None  # Nc'; by default each gene's own bases


def gene_metrics(tally: Tally, reference: Reference) -> dict[str, Floats]:
    """A vector with a value per gene for each metric, and for `n_codons`."""
    if tally.n_genes <= _BLOCK:
        return _score(tally, reference)
    blocks = [
        _score(Tally(tally.counts[:, start : start + _BLOCK].copy(), tally.code), reference)
        for start in range(0, tally.n_genes, _BLOCK)
    ]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def gene_and_joined_metrics(tally: Tally, reference: Reference) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """The genes' metrics, and those of two more: all genes joined, and the reference genes joined."""
    counts = np.zeros((64, tally.n_genes + 2), np.int32)
    counts[:, :-2], counts[:, -2] = tally.counts, reference.genome_counts
    if reference.reference_counts is not None:
        counts[:, -1] = reference.reference_counts
    scores = gene_metrics(Tally(counts, tally.code), reference)
    return {name: each[:-2] for name, each in scores.items()}, {name: each[-2:] for name, each in scores.items()}


def _score(tally: Tally, reference: Reference) -> dict[str, Floats]:
    scores = {"n_codons": tally.n_codons, **composition.gc_content(tally)}
    scores["nc"], scores["nc_impute"] = effective_number.nc(tally)
    scores["nc_prime"] = effective_number.nc_prime(tally, reference.background)
    scores["nc_dagger"] = effective_number.nc_dagger(tally)
    scores["rcbs"] = composition.rcbs(tally)
    scores["cdc"] = composition.cdc(tally)
    scores["scuo"] = composition.scuo(tally)
    scores["icub"], odds = icub(tally)
    scores["hcub"] = hcub(tally, odds)
    scores["milc"] = adaptation.milc(tally, reference.genome_counts)

    scores |= dict.fromkeys(("melp", "cai", "fop", "cbi", "tai"), np.full(tally.n_genes, np.nan))
    if reference.reference_counts is not None:
        scores["melp"] = ratio(scores["milc"], adaptation.milc(tally, reference.reference_counts))
    if reference.cai_weights is not None:
        scores["cai"] = adaptation.cai(tally, reference.cai_weights)
    if reference.optimal is not None:
        scores["fop"], scores["cbi"] = adaptation.fop_and_cbi(tally, reference.optimal)
    if reference.tai_weights is not None:
        scores["tai"] = adaptation.geometric_mean(tally, reference.tai_weights)
    return scores
