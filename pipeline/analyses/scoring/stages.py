"""A part for each scenario and repeat, and their summary."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from regnum.kernels.arrays import Counts, Floats
from regnum.kernels.codon.known_bias import CODE, LEVELS, SCENARIOS, Template, draw_genome, draw_scenario
from regnum.kernels.codon.metrics import BIAS_METRICS, Reference, gene_metrics
from regnum.kernels.codon.tally import Tally
from regnum.kernels.stats.ranks import pairwise_auc, separation
from regnum.pipeline.analyses.scoring.templates import TEMPLATES, stored_templates
from regnum.pipeline.analyses.scoring.user_metrics import Metric, MetricError, Named, apply_metric, loaded
from regnum.pipeline.engine.notes import NOTES, note
from regnum.pipeline.engine.stages import NOT_IN_KEY, AggregateStage, Part, PartStage, random_stream
from regnum.storage.results.schema import Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot

KINDS = (*SCENARIOS, "genome", "combined")

_SCENARIO = Column("scenario", Kind.LABEL, f"{', '.join(SCENARIOS)}, genome_<template> or combined")
_METRIC = Column("metric", Kind.LABEL, "Built in (nc is nc_impute of codon_genes), or the user's")
_NULL_SHARE = Column("null_share", Kind.FLOAT, "The share of sequences that it is undefined for; they are left out")
REPEATS = Table(
    "codon_benchmark_repeats",
    "A metric in one repeat of one scenario.",
    (
        _SCENARIO,
        _METRIC,
        Column("repeat", Kind.COUNT, "From 1"),
        Column("score", Kind.FLOAT, "2 x mean AUC - 1 over the 861 pairs of levels, each AUC folded to 0.5 or more"),
        _NULL_SHARE,
    ),
)
AUC = Table(
    "codon_benchmark_auc",
    "How well a metric tells two levels of bias apart, in the first repeat.",
    (
        _SCENARIO,
        _METRIC,
        Column("level", Kind.COUNT, "The number of codons in use"),
        Column("other_level", Kind.COUNT, "A higher one"),
        Column("auc", Kind.SCORE, "Folded: from 0.5 for not at all to 1 for always"),
    ),
)
SCORES = Table(
    "codon_benchmark_scores",
    "A metric in one scenario, over the repeats.",
    (
        _SCENARIO,
        _METRIC,
        Column("mean", Kind.FLOAT, "Of its score, from 0 to 1"),
        Column("sd", Kind.FLOAT, "Between repeats"),
        Column("rank", Kind.TOTAL, "1 for the best metric in the scenario"),
        _NULL_SHARE,
    ),
)


def draw(kind: str, templates: Mapping[str, Template], level: int, n: int, seed: int, repeat: int) -> Counts:
    """One level's sequences. They do not depend on which metrics, levels or other scenarios are asked for."""
    if kind in SCENARIOS:
        random = random_stream(seed, kind, str(repeat), str(level))
        return draw_scenario(SCENARIOS[kind], next(iter(templates.values())), level, n, random)
    genomes = (
        draw_genome(template, level, random_stream(seed, "genome", name, str(repeat), str(level)))
        for name, template in templates.items()
    )
    return np.hstack(list(genomes))


@dataclass(frozen=True)
class ScoreMetrics(PartStage):
    kinds: tuple[str, ...]
    n_sequences: int
    n_repeats: int
    seed: int
    occasion: str  # new for each run with a user's metric, since nothing tells whether its code has changed
    own_metrics: Mapping[str, Metric | Named] = field(metadata=NOT_IN_KEY)

    name: ClassVar = "codon_benchmark"
    version: ClassVar = 1
    inputs: ClassVar = (TEMPLATES,)
    outputs: ClassVar = (REPEATS, AUC, NOTES)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        """`combined` pools the sequences of `genome`, so one part scores both."""
        kinds = dict.fromkeys(kind if kind in SCENARIOS else "genome" for kind in reversed(self.kinds))
        repeats = range(1, self.n_repeats + 1)
        return [
            Part(
                f"{kind} {repeat:03}",
                None,
                (KINDS.index(kind), repeat),
                2.0 if kind == "genome" else self.n_sequences / 3000,
            )
            for kind in kinds
            for repeat in repeats
        ]

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        templates, kind, repeat = stored_templates(inputs), KINDS[part.index[0]], part.index[1]
        faults: dict[str, str] = {}
        own = {name: _guarded(name, metric, faults) for name, metric in self.own_metrics.items()}
        levels = [_measure(draw(kind, templates, k, self.n_sequences, self.seed, repeat), own) for k in LEVELS]
        yield from (note(SCORES, f"In the scenario {kind}, {fault}.") for fault in faults.values())
        values = {metric: np.array([each[metric] for each in levels]) for metric in levels[0]}
        one, other = np.triu_indices(len(LEVELS), 1)
        for scenario, sequences in self._scenarios(kind, templates).items():
            for metric, by_level in values.items():
                own_values = by_level[:, sequences]
                classes = np.arange(len(LEVELS)).repeat(own_values.shape[1])
                auc, labels = (
                    pairwise_auc(own_values.ravel(), classes, len(LEVELS)),
                    {"scenario": scenario, "metric": metric},
                )
                yield REPEATS.rows(
                    **labels, repeat=repeat, score=separation(auc), null_share=np.isnan(own_values).mean()
                )
                if repeat == 1:
                    folded = np.maximum(auc, auc.T)[one, other]
                    yield AUC.rows(**labels, level=one + LEVELS[0], other_level=other + LEVELS[0], auc=folded)

    def _scenarios(self, kind: str, templates: Mapping[str, Template]) -> dict[str, slice]:
        if kind in SCENARIOS:
            return {kind: slice(None)}
        scenarios, start = {}, 0
        for name, template in templates.items() if "genome" in self.kinds else ():
            scenarios[f"genome_{name}"] = slice(start, start := start + len(template.gc))
        return scenarios | ({"combined": slice(None)} if "combined" in self.kinds else {})


def _guarded(name: str, metric: Metric | Named, faults: dict[str, str]) -> Callable[[Counts], Floats]:
    """A user's function that fails has no score, and costs the other metrics nothing."""
    function = functools.cache(lambda: loaded(metric))

    def measure(counts: Counts) -> Floats:
        try:
            return apply_metric(name, function(), counts)
        except MetricError as error:
            faults.setdefault(name, str(error))
            return np.full(counts.shape[1], np.nan)

    return measure


def _measure(counts: Counts, own: Mapping[str, Callable[[Counts], Floats]]) -> dict[str, Floats]:
    tally = Tally(counts, CODE)
    scores = gene_metrics(tally, Reference(tally.codon_totals))
    built_in = {name: scores["nc_impute" if name == "nc" else name] for name in BIAS_METRICS}
    return built_in | {name: measure(counts) for name, measure in own.items()}


@dataclass(frozen=True)
class RankScores(AggregateStage):
    name: ClassVar = "codon_benchmark_scores"
    version: ClassVar = 1
    inputs: ClassVar = (REPEATS,)
    outputs: ClassVar = (SCORES,)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        rows = inputs.read(REPEATS.name).to_pydict()
        scenarios, metrics, repeats = (list(dict.fromkeys(rows[axis])) for axis in ("scenario", "metric", "repeat"))
        scenarios.sort(key=lambda name: KINDS.index(name if name in KINDS else "genome"))
        grid = inputs.grid(REPEATS.name, ["score", "null_share"], scenario=scenarios, metric=metrics, repeat=repeats)
        for scenario, scores, null_shares in zip(scenarios, *grid, strict=True):
            means = scores.mean(axis=1)
            yield SCORES.rows(
                scenario=scenario,
                metric=metrics,
                mean=means,
                sd=scores.std(axis=1, ddof=1) if len(repeats) > 1 else None,
                rank=[None if np.isnan(mean) else 1 + np.count_nonzero(means > mean) for mean in means],
                null_share=null_shares.mean(axis=1),
            )
