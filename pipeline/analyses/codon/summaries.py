"""A genome's genes summed up: each metric's level, how well the metrics agree, and how they track abundance."""

import itertools
from collections.abc import Mapping

import numpy as np

from regnum.kernels.arrays import Floats, Ints, ratio
from regnum.kernels.codon.metrics import BIAS_METRICS
from regnum.kernels.stats.ranks import spearman_matrix
from regnum.kernels.text.spans import Spans
from regnum.pipeline.genomes.genome import Genome
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table

MIN_CODONS = 100  # shorter genes look biased by chance
FEWEST_GENES = 10

_METRIC = Column("metric", Kind.LABEL, "A column of codon_genes")
_N_GENES = Column("n_genes", Kind.COUNT, f"The genes of {MIN_CODONS} codons or more that it rests on")
GENOME_METRICS = Table(
    "codon_genome_metrics",
    "One metric over a whole genome.",
    (
        GENOME_ID,
        _METRIC,
        Column("median", Kind.FLOAT, f"Over its genes of {MIN_CODONS} codons or more"),
        Column("all_genes", Kind.FLOAT, "Of all its genes joined"),
        Column("ribosomal", Kind.FLOAT, f"Of its reference genes joined, if there are {FEWEST_GENES} or more"),
        Column(
            "delta_rg", Kind.FLOAT, "(all_genes - ribosomal) / all_genes; selection makes it positive if low is biased"
        ),
    ),
    key=("genome_id", "metric"),
)
AGREEMENT = Table(
    "codon_metric_correlation",
    "Two metrics over the genes of one genome.",
    (
        GENOME_ID,
        _METRIC,
        Column("other", Kind.LABEL, "The other one"),
        _N_GENES,
        Column("spearman", Kind.FLOAT, "Their rank correlation"),
    ),
)
ABUNDANCE = Table(
    "codon_abundance_correlation",
    "A metric against protein abundance, in a genome for which that was supplied.",
    (
        GENOME_ID,
        _METRIC,
        _N_GENES,
        Column("spearman", Kind.FLOAT, "Their rank correlation"),
        Column("oriented", Kind.FLOAT, "The same, with its sign turned where low is biased: higher is better"),
    ),
    key=("genome_id", "metric"),
)

_LEVELS = [*BIAS_METRICS, "gc3s"]
_PAIRS = list(zip(*itertools.combinations(BIAS_METRICS, 2), strict=True))
_ABOVE_DIAGONAL = np.triu_indices(len(BIAS_METRICS), 1)
EXPRESSION_SIGNS = BIAS_METRICS | dict.fromkeys(("milc", "melp", "cai", "fop", "cbi", "tai"), 1)


def genome_rows(genes: Mapping[str, Floats], joined: Mapping[str, Floats], n_reference_genes: int) -> list[Rows]:
    """`joined` scores two long genes: all of them end to end, and the reference genes."""
    scores = np.array([genes[name] for name in _LEVELS]).compress(genes["n_codons"] >= MIN_CODONS, axis=1)
    ascending = np.sort(scores, axis=1)
    n_defined = np.count_nonzero(~np.isnan(scores), axis=1).tolist()
    medians = [
        (row[(n - 1) // 2] + row[n // 2]) / 2 if n else None for row, n in zip(ascending, n_defined, strict=True)
    ]
    whole, ribosomal = np.array([joined[name] for name in _LEVELS]).T
    ribosomal = np.where(n_reference_genes >= FEWEST_GENES, ribosomal, np.nan)
    levels = GENOME_METRICS.rows(
        metric=_LEVELS, median=medians, all_genes=whole, ribosomal=ribosomal, delta_rg=ratio(whole - ribosomal, whole)
    )
    spearman, n_genes = spearman_matrix(scores[: len(BIAS_METRICS)], FEWEST_GENES)
    return [
        levels,
        AGREEMENT.rows(metric=_PAIRS[0], other=_PAIRS[1], n_genes=n_genes, spearman=spearman[_ABOVE_DIAGONAL]),
    ]


def abundance_rows(genes: Mapping[str, Floats], abundance: Floats) -> Rows:
    is_long = genes["n_codons"] >= MIN_CODONS
    fits = [spearman_matrix(np.array([genes[name], abundance])[:, is_long], FEWEST_GENES) for name in EXPRESSION_SIGNS]
    spearman = np.array([matrix[0, 1] for matrix, _ in fits])
    return ABUNDANCE.rows(
        metric=list(EXPRESSION_SIGNS),
        n_genes=[n for _, n in fits],
        spearman=spearman,
        oriented=spearman * list(EXPRESSION_SIGNS.values()),
    )


def gene_abundance(genome: Genome) -> tuple[Floats, int, int] | None:
    """Each gene's abundance or NaN; how many of the table's rows matched a gene; and how many it has.

    Of a table's columns of ids, the one that names the most genes is used. Rows of one id are averaged.
    """
    if not (table := genome.extras.get("abundance")):
        return None
    columns = [Spans.of(ids) for ids in table["ids"]]
    matches: list[Ints] = [genome.rows_among(ids).max(axis=0) for ids in columns]
    best = max(range(len(columns)), key=lambda column: np.count_nonzero(matches[column] >= 0))
    first, n_rows = columns[best].first_equal(), len(table["values"])
    sums = np.bincount(first, table["values"], n_rows + 1).astype(np.float64)  # the last is for -1
    means = ratio(sums, np.bincount(first, minlength=n_rows + 1))
    return means[matches[best]], int(np.isin(first, matches[best]).sum()), n_rows
