"""The per-gene metrics: codon use against GC content, agreement, protein abundance and the ribosomal genes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from regnum.kernels.codon.genetic_code import CODONS, genetic_code
from regnum.kernels.codon.metrics import BIAS_METRICS
from regnum.pipeline.analyses.codon.summaries import EXPRESSION_SIGNS, MIN_CODONS
from regnum.pipeline.report import drawing
from regnum.pipeline.report.blocks import Figure
from regnum.pipeline.report.drawing import BLUE, GREY, INK, PALETTE, RED, ROW, label, panels
from regnum.pipeline.report.source import FEW, Source

_EXAMPLES, _MOST_GENES, _GC_BANDS = 6, 10_000, 30
_CURVE = "The curve is the Nc of a gene whose only bias is its GC content; below it, codons are chosen more narrowly."


def usage_figures(source: Source) -> Iterator[Figure]:
    genomes = source.frame(
        """SELECT genome_id, group_name, legend,
            max(median) FILTER (metric = 'gc3s') AS gc3s, max(median) FILTER (metric = 'nc') AS nc
        FROM codon_genome_metrics JOIN genome_groups USING (genome_id)
        GROUP BY ALL HAVING nc NOT NULL ORDER BY gc3s, genome_id"""
    )
    if len(genomes) > _EXAMPLES:
        caption = f"Each dot is a genome's median gene. {_CURVE}"
        yield Figure(
            "codon_nc_genomes", "Nc against GC3s, by genome", caption, genomes, partial(_draw_genomes, source.colours)
        )
    if len(genomes):
        examples = genomes["genome_id"].iloc[np.unique(np.linspace(0, len(genomes) - 1, _EXAMPLES).round().astype(int))]
        which = f" These {_EXAMPLES} genomes span the range of GC3s." * (len(genomes) > _EXAMPLES)
        yield Figure(
            "codon_nc_genes",
            "Nc against GC3s, by gene",
            f"Each dot is a gene of {MIN_CODONS} codons or more; red ones are the reference genes. {_CURVE}{which}",
            source.frame(
                f"""SELECT genome_id, gene_id, gc3s, nc, is_reference FROM codon_genes
                WHERE genome_id IN ({", ".join("?" * len(examples))}) AND n_codons >= {MIN_CODONS} AND nc NOT NULL
                ORDER BY genome_id, record""",
                *examples,
            ),
            partial(_draw_genes, list(examples)),
        )
    is_few = source.n_genomes <= FEW
    row = "genome_id" if is_few else f"ntile({_GC_BANDS}) OVER (ORDER BY coding_gc, genome_id)"
    name = (
        "genome_id"
        if is_few
        else "printf('GC %.1f-%.1f%%', 100 * min(coding_gc) OVER band, 100 * max(coding_gc) OVER band)"
    )
    yield Figure(
        "codon_rscu",
        "Relative synonymous codon usage",
        "Red codons are used more than their synonyms and blue ones less; 1 is even use. "
        + (
            "Genomes are in order of GC content."
            if is_few
            else "Each row is the mean of an equal share of the genomes, by GC content."
        ),
        source.frame(
            f"""WITH banded AS (SELECT genome_id, coding_gc, {row} AS number FROM genomes),
                named AS (SELECT *, {name} AS genomes FROM banded WINDOW band AS (PARTITION BY number))
            SELECT genomes, codon, round(avg(rscu), 4) AS rscu FROM codon_usage JOIN named USING (genome_id)
            GROUP BY genomes, codon ORDER BY min(coding_gc), genomes, codon"""
        ),
        _draw_rscu,
    )


def _nc_axes(axes: Axes) -> None:
    s = np.linspace(0, 1, 60)
    axes.plot(s, 2 + s + 29 / (s**2 + (1 - s) ** 2), color=INK, linewidth=1)
    axes.set(xlabel="GC3s", ylabel="Nc", xlim=(0, 1), ylim=(19, 62))


def _draw_genomes(colours: dict[str, str], canvas: Canvas, data: pd.DataFrame) -> None:
    (axes,), mixed = panels(canvas, 1, 3.8, width=6.5), data.sample(frac=1, random_state=0)
    drawing.points(axes, mixed["gc3s"], mixed["nc"], list(mixed["legend"].map(colours)))
    _nc_axes(axes)
    drawing.legend(canvas, colours)


def _draw_genes(genomes: list[str], canvas: Canvas, data: pd.DataFrame) -> None:
    grid = panels(canvas, len(genomes), 2.6, width=min(1 + 3 * len(genomes), drawing.WIDTH), sharey=True)
    for axes, genome in zip(grid, genomes, strict=True):
        genes = data[data["genome_id"] == genome]
        reference = genes[genes["is_reference"].to_numpy(bool)]
        drawing.points(axes, genes["gc3s"], genes["nc"], BLUE)
        drawing.points(axes, reference["gc3s"], reference["nc"], RED, s=7)
        _nc_axes(axes)
        axes.set_title(label(genome, 28))
        axes.set_ylabel("Nc" if axes in grid[::3] else "")


def _draw_rscu(canvas: Canvas, data: pd.DataFrame) -> None:
    code = genetic_code(1)
    families = sorted((code.amino_acids[each[0]], each) for each in code.families.members if len(each) > 1)
    codons = [CODONS[codon] for _, family in families for codon in family]
    table = data.pivot(index="genomes", columns="codon", values="rscu").reindex(
        index=data["genomes"].unique(), columns=codons
    )
    (axes,) = panels(canvas, 1, 1.3 + ROW * len(table))
    image = drawing.heat_map(axes, table, "RdBu_r", (0, 2))
    axes.tick_params(axis="x", labelrotation=90, labelsize=7, labelfontfamily="monospace")
    ends = np.cumsum([len(family) for _, family in families]) - 0.5
    axes.vlines(ends[:-1], -0.5, len(table) - 0.5, colors=INK, linewidth=1)
    for (aa, family), end in zip(families, ends, strict=True):
        axes.annotate(
            aa, (end - len(family) / 2, -0.5), (0, 3), textcoords="offset points", ha="center", annotation_clip=False
        )
    drawing.colour_bar(canvas, image, "RSCU", extend="max")


def agreement_figure(source: Source) -> Figure:
    return Figure(
        "codon_agreement",
        "Agreement between metrics",
        f"Spearman's correlation over a genome's genes of {MIN_CODONS} codons or more, as the median of the genomes. "
        "Signs are turned so that 1 means that two metrics rank the genes alike.",
        source.frame(
            """SELECT metric, other, count(*) AS n_genomes, median(spearman) AS spearman
            FROM codon_metric_correlation WHERE spearman NOT NULL GROUP BY ALL ORDER BY ALL"""
        ),
        _draw_agreement,
    )


def _draw_agreement(canvas: Canvas, data: pd.DataFrame) -> None:
    alike = data["spearman"] * data["metric"].map(BIAS_METRICS) * data["other"].map(BIAS_METRICS)
    names = list(BIAS_METRICS)
    table = data.assign(alike=alike).pivot(index="other", columns="metric", values="alike")
    (axes,) = panels(canvas, 1, 3, width=6.5)
    image = drawing.heat_map(axes, table.reindex(index=names[1:], columns=names[:-1]), "Blues", (0, 1), digits=2)
    image.set_cmap(image.cmap.with_extremes(bad="white"))


def abundance_figure(source: Source) -> Figure:
    return Figure(
        "codon_abundance",
        "Metrics against protein abundance",
        f"Spearman's correlation over genes of {MIN_CODONS} codons or more, with its sign turned where low means "
        "biased: further right is better. Each dot is a genome, and the mark is their median. The metrics above the "
        "dotted line need no reference.",
        source.frame("FROM codon_abundance_correlation WHERE spearman NOT NULL ORDER BY genome_id, metric"),
        _draw_abundance,
    )


def _draw_abundance(canvas: Canvas, data: pd.DataFrame) -> None:
    metrics, genomes = [name for name in EXPRESSION_SIGNS if name in set(data["metric"])], data["genome_id"].unique()
    colours = dict(zip(genomes, PALETTE, strict=False)) if len(genomes) <= len(PALETTE) else {}
    axes = _strips(
        canvas, metrics, data["metric"], data["oriented"], [colours.get(each, BLUE) for each in data["genome_id"]]
    )
    axes.axhline(len(BIAS_METRICS.keys() & metrics) - 0.5, color=GREY, linestyle=":", linewidth=1)
    axes.set_xlabel("rank correlation with abundance")
    drawing.legend(canvas, colours)


def ribosomal_figure(source: Source) -> Figure:
    return Figure(
        "codon_delta_rg",
        "Ribosomal genes against the genome (delta_rg)",
        "How much more biased a genome's reference genes are than all its genes, relative to the latter; signs are "
        "turned so that selection moves a dot to the right. Each dot is a genome, and the mark is their median. "
        "Scales differ, since the metrics' own do.",
        source.frame(
            """PIVOT (SELECT genome_id, legend, metric, round(delta_rg, 4) AS delta_rg
                FROM codon_genome_metrics JOIN genome_groups USING (genome_id) WHERE delta_rg NOT NULL)
            ON metric IN """
            f"{tuple(BIAS_METRICS)} USING first(delta_rg) ORDER BY genome_id"
        ),
        partial(_draw_delta_rg, source.colours),
    )


def _draw_delta_rg(colours: dict[str, str], canvas: Canvas, data: pd.DataFrame) -> None:
    grid, mixed = panels(canvas, len(BIAS_METRICS), 1.35, 4), data.sample(min(len(data), _MOST_GENES), random_state=0)
    heights = np.random.default_rng(0).uniform(-1, 1, len(mixed)) * (len(mixed) > 1)
    for axes, (metric, sign) in zip(grid, BIAS_METRICS.items(), strict=True):
        drawing.points(axes, -sign * mixed[metric], heights, list(mixed["legend"].map(colours)))
        axes.plot([-sign * data[metric].median()] * 2, (-1.2, 1.2), color=INK)
        axes.axvline(0, color=GREY, linestyle=":", linewidth=1)
        axes.set(title=metric, yticks=[], ylim=(-1.3, 1.3))
        axes.locator_params("x", nbins=4)
        axes.spines["left"].set_visible(False)
    drawing.legend(canvas, colours)


def _strips(
    canvas: Canvas, names: list[str], rows: "pd.Series[str]", values: "pd.Series[float]", colours: list[str]
) -> Axes:
    (axes,), at = panels(canvas, 1, 0.9 + 1.2 * ROW * len(names), width=7), np.arange(len(names))
    drawing.points(axes, values, rows.map(names.index), colours)
    axes.vlines(values.groupby(rows).median()[names], at - 0.35, at + 0.35, colors=INK)
    axes.axvline(0, color=GREY, linewidth=1)
    drawing.name_rows(axes, names)
    axes.grid()
    return axes
