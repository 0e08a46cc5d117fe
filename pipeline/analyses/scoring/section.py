"""The section of the report on the benchmark."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas

from regnum.kernels.codon.known_bias import LEVELS
from regnum.pipeline.analyses.scoring.stages import SCORES
from regnum.pipeline.analyses.scoring.templates import SIMULATED
from regnum.pipeline.report import drawing
from regnum.pipeline.report.blocks import Block, Figure, Listing, Note, Section
from regnum.pipeline.report.citations import LIU
from regnum.pipeline.report.drawing import ROW, label, panels
from regnum.pipeline.report.source import Source
from regnum.storage.wording import counted

_MOST_MAPS = 12


def section(source: Source) -> Section | None:
    if not source.has("codon_benchmark_scores"):
        return None
    scores, asked = source.frame("FROM codon_benchmark_scores"), source.settings["benchmark"]
    last = scores["scenario"].iloc[-1]
    ranked = scores[scores["scenario"] == last].dropna(subset="mean").sort_values("mean", ascending=False)
    finding = f"In the scenario {last}, the metrics rank " + ", ".join(
        f"{metric} ({mean:.3f})" for metric, mean in zip(ranked["metric"], ranked["mean"], strict=True)
    )
    blocks: list[Block] = [
        *source.notes(SCORES),
        Figure(
            "codon_benchmark_scores",
            "Scores by scenario",
            "1 means that a metric always tells two levels of bias apart, and 0 never. The scenarios take GC content, "
            "amino acids (aa) and length from a template's genes, alone and together; genome_* has whole genes, and "
            "combined pools the genomes.",
            scores,
            _draw_scores,
        ),
        Figure(
            "codon_benchmark_auc",
            f"Which levels each metric tells apart, in {last}",
            "Each square is a pair of levels, by the number of codons in use, and dark ones are told apart. "
            "The narrower the pale band along the diagonal, the finer the metric.",
            source.frame(
                """FROM codon_benchmark_auc WHERE scenario = $1 AND auc NOT NULL
                ORDER BY list_position($2, metric), level, other_level""",
                last,
                list(ranked["metric"]),
            ),
            _draw_auc,
        ),
        Listing(
            "codon_benchmark_nulls",
            "Undefined values",
            "Sequences that a metric is undefined for are left out of its score, which flatters it if they are the "
            "hard ones.",
            scores.loc[scores["null_share"] > 0.01, ["scenario", "metric", "null_share"]],
        ),
    ]
    if asked["templates"] == list(SIMULATED):
        blocks.insert(
            0,
            Note(
                "The templates are simulated. For scores that compare with the paper's, give real genomes with "
                "--template, E. coli first."
            ),
        )
    methods = (
        "Sequences of known bias use only 20 to 61 of the sense codons, and a metric's score is twice its mean AUC "
        "over all 861 pairs of those levels, less 1 (Liu et al. 2018). There were "
        f"{counted(asked['sequences'], 'sequence')} per level, or a template's every gene, and "
        f"{counted(asked['repeats'], 'repeat')}; the templates were {', '.join(asked['templates'])}. The codon "
        "probabilities, the most even that give a GC content, are our reconstruction."
    )
    return Section("Metric benchmark", [f"{finding}."], blocks, [methods], [LIU])


def _draw_scores(canvas: Canvas, data: pd.DataFrame) -> None:
    table = data.pivot(index="scenario", columns="metric", values="mean").loc[data["scenario"].unique()]
    table = table[table.iloc[-1].sort_values(ascending=False).index]
    (axes,) = panels(canvas, 1, 0.9 + 1.5 * ROW * len(table))
    drawing.heat_map(axes, table, "Blues", (0.5, 1), digits=3)
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    if table.shape[1] * max(map(len, table.columns)) > 85:
        axes.set_xticks(range(table.shape[1]), list(map(label, table.columns)), rotation=30, ha="left")


def _draw_auc(canvas: Canvas, data: pd.DataFrame) -> None:
    metrics, low, high = list(data.groupby("metric", sort=False))[:_MOST_MAPS], LEVELS[0] - 0.5, LEVELS[-1] + 0.5
    grid = panels(canvas, len(metrics), 2.2, 4, sharex=True, sharey=True)
    for axes, (metric, rows) in zip(grid, metrics, strict=True):
        auc = np.full((len(LEVELS), len(LEVELS)), np.nan)
        one, other = (rows[column].to_numpy() - LEVELS[0] for column in ("level", "other_level"))
        auc[one, other] = auc[other, one] = rows["auc"]
        image = axes.imshow(
            auc, "Blues", vmin=0.5, vmax=1, origin="lower", extent=(low, high, low, high), interpolation="nearest"
        )
        axes.set_title(label(metric, 22))
    canvas.supxlabel("codons in use", size=9)
    canvas.colorbar(image, ax=grid, label="AUC", shrink=0.5)
