"""`score_metrics`, `score_values` and `simulate`."""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from typing import Unpack

import numpy as np

from regnum.kernels.codon.known_bias import LEVELS
from regnum.kernels.codon.metrics import BIAS_METRICS
from regnum.kernels.codon.simulate import spell_genes
from regnum.kernels.stats.ranks import pairwise_auc, separation
from regnum.pipeline.analyses.scoring.stages import KINDS, SCORES, RankScores, ScoreMetrics, draw
from regnum.pipeline.analyses.scoring.templates import read_templates, template_rows
from regnum.pipeline.analyses.scoring.user_metrics import Metric, MetricError, Named, apply_metric, loaded
from regnum.pipeline.engine.job import Amendment
from regnum.pipeline.engine.stages import random_stream
from regnum.pipeline.launch import launch_amendment
from regnum.pipeline.options import (
    Paths,
    WorkOptions,
    as_names,
    as_paths,
    check_keywords,
    checked,
    progress_of,
    refuse_other_than,
    results_folder,
)
from regnum.pipeline.results import Results
from regnum.storage.errors import InputError, RefusedError, RunError
from regnum.storage.formats.sheet import parse_numbers, read_sheet
from regnum.storage.paths import PathLike
from regnum.storage.wording import listing

MOST_SEQUENCES = 100_000  # per level; a task holds a value of every metric for 42 times as many
_MOST_LEVELS = 1000
_SIMULATED = "No template was given, so genes are modelled on simulated ones. For the paper's scores, give E. coli."


def score_metrics(
    output: PathLike,
    *,
    template: Paths = (),
    metric: str | Metric | Iterable[str | Metric] | Mapping[str, str | Metric] = (),
    scenario: str | Iterable[str] = (),
    sequences: int = 1000,
    repeats: int = 10,
    seed: int = 0,
    **options: Unpack[WorkOptions],
) -> Results:
    """Rank the built-in metrics, and each `metric` given, in the table ``codon_benchmark_scores``.

    A metric is a function, or ``"module:function"``; a mapping names them. It takes an int64 array with a row per
    sequence and a column for each of `CODONS`, and returns a number for each row, or NaN. The first `template`
    genome serves every scenario; `genome` and `combined` use all. A benchmark replaces the one that `output` holds.
    """
    check_keywords(options, WorkOptions)
    folder, sizes = results_folder(output), _sizes(sequences=sequences, repeats=repeats, seed=seed)
    for kind in (asked := as_names(scenario)):
        refuse_other_than(KINDS, scenario=kind)
    templates = read_templates(template)
    if not as_paths(template):
        progress_of(options).say(_SIMULATED)
    if len(templates) == 1 and "combined" in asked:
        raise RefusedError("the scenario combined pools several genomes. Give --template more than once.")
    kinds = tuple(kind for kind in KINDS if kind in (asked or KINDS) and (kind != "combined" or len(templates) > 1))
    try:
        own = _by_name(metric)
        for name, each in own.items():
            apply_metric(name, loaded(each), draw("length", templates, 40, 50, 0, 0))
    except MetricError as error:
        raise RefusedError(f"{error}.") from error
    stage = ScoreMetrics(
        kinds, sizes["sequences"], sizes["repeats"], sizes["seed"], uuid.uuid4().hex if own else "", own
    )
    described = {**sizes, "templates": list(templates), "own_metrics": list(own)}
    change = Amendment("score-metrics", {"benchmark": described}, [template_rows(templates)])
    results = launch_amendment(change, folder, options, only=(stage, RankScores()))
    if faults := results.notes(SCORES.name):
        raise RunError(f"the other metrics' scores are in {results.path}, but:{listing(faults)}")
    return results


def _sizes(**sizes: int) -> dict[str, int]:
    sizes = checked(sizes, dict.fromkeys(sizes, 0))
    if not (1 <= sizes["sequences"] <= MOST_SEQUENCES and sizes.get("repeats", 1) >= 1):
        raise RefusedError(f"give 1 to {MOST_SEQUENCES:,} sequences per level, and at least one repeat.")
    return sizes


def _by_name(given: str | Metric | Iterable[str | Metric] | Mapping[str, str | Metric]) -> dict[str, Metric | Named]:
    if isinstance(given, Mapping):
        pairs = [(str(name), metric) for name, metric in given.items()]
    else:
        metrics = [given] if isinstance(given, str) or callable(given) else given
        pairs = [
            (each.rpartition(":")[2] if isinstance(each, str) else getattr(each, "__name__", "own"), each)
            for each in metrics
        ]
    own: dict[str, Metric | Named] = {}
    for name, metric in pairs:
        name = f"own_{name}" if name in BIAS_METRICS else name
        if name in own:
            raise MetricError(f"two metrics are named {name}. Rename one")
        own[name] = Named.parse(metric) if isinstance(metric, str) else metric
    return own


def score_values(table: PathLike) -> float:
    """The benchmark's score of values from any program: a table with the columns `level` and `value`."""
    aliases = {"level": ("level", "cub", "k"), "value": ("value", "calc_cub", "score")}
    sheet = read_sheet(path := os.fspath(table), aliases, ["level"])
    if "value" not in sheet.columns:
        raise InputError(path, "needs a column named value, beside level.")
    try:
        levels, values = (np.array(parse_numbers([row.get(column) for row in sheet.rows])) for column in aliases)
    except ValueError as error:
        raise InputError(path, f"{error}.") from None
    sheet.refuse_if([f"row {sheet.rows[row].number}: no level" for row in np.flatnonzero(np.isnan(levels)).tolist()])
    distinct, classes = np.unique(levels[~np.isnan(values)], return_inverse=True)
    if not 2 <= len(distinct) <= _MOST_LEVELS:
        raise InputError(path, f"has values at {len(distinct):,} levels, and needs 2 to {_MOST_LEVELS:,}.")
    return separation(pairwise_auc(values[~np.isnan(values)], classes, len(distinct)))


def simulate(
    *,
    scenario: str = "none",
    level: int | Iterable[int] = (),
    sequences: int = 1000,
    template: Paths = (),
    seed: int = 0,
) -> Iterator[tuple[str, str]]:
    """The sequences of the benchmark's first repeat, as ids and DNA, at each `level` or at all 42.

    Each is its codons in random order between ATG and TAA. An id is like ``none_K25_17``, for the 17th of level 25.
    """
    refuse_other_than(KINDS, scenario=scenario)
    levels, sizes = list(level) if isinstance(level, Iterable) else [level], _sizes(sequences=sequences, seed=seed)
    if not set(levels) <= set(LEVELS):
        raise RefusedError(f"a level is the number of codons in use, from {LEVELS[0]} to {LEVELS[-1]}.")
    templates = read_templates(template)
    if (scenario, min(len(as_paths(template)), 2)) in (("genome", 2), ("combined", 1)):
        raise RefusedError("the scenario genome takes one template, and combined takes several.")
    if scenario == "genome":
        templates = dict([next(iter(templates.items()))])

    def records() -> Iterator[tuple[str, str]]:
        for each in dict.fromkeys(map(int, levels or LEVELS)):
            counts = draw(scenario, templates, each, sizes["sequences"], sizes["seed"], repeat=1)
            genes = spell_genes(counts, random_stream(sizes["seed"], "order", str(each)))
            yield from ((f"{scenario}_K{each}_{number}", gene) for number, gene in enumerate(genes, start=1))

    return records()
