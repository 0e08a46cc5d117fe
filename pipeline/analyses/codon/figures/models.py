"""The two models of codon choice: how they fit, where they are alike, and what D sees that F_opt does not."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from scipy.ndimage import gaussian_filter

from regnum.kernels.arrays import Floats
from regnum.kernels.codon.ambiguity import CALL_BELOW
from regnum.kernels.codon.occ import AMINO_ACIDS
from regnum.kernels.codon.selection_models import MODELS
from regnum.pipeline.analyses.codon.figures.taxa import MOST_TAXA
from regnum.pipeline.analyses.codon.kingdom.cells import BIN, PARAMETER_RANGE, RESIDUAL_RANGE
from regnum.pipeline.report import drawing
from regnum.pipeline.report.blocks import Figure
from regnum.pipeline.report.drawing import BLUE, GREEN, GREY, INK, ORANGE, RED, ROW, label, panels
from regnum.pipeline.report.source import Source

_CALLS = {"under": BLUE, "neither": GREY, "over": RED}
_MOST_SIMULATED = 3


def fit_figures(source: Source) -> Iterator[Figure]:
    def density(table: str) -> pd.DataFrame:
        sql = f"FROM {table} WHERE list_contains($1, group_name) ORDER BY list_position($1, group_name), 2, 3, 4"
        return source.frame(sql, source.panels)

    residuals = density("codon_d_residual_density")
    yield Figure(
        "codon_residuals",
        "How well each model fits",
        "A cell is the genes of a genome that hold one amino acid a given number of times, and a smaller residual is "
        "a better fit. Where genes differ in codon choice, the binomial model falls behind in the real genomes, but "
        "not in their controls, whose codons were redrawn at random.",
        residuals,
        _draw_residuals,
    )
    yield Figure(
        "codon_residual_density",
        "One model against the other",
        "Shading counts the real cells, and the contours hold half and nine tenths of the control cells. Below the "
        "diagonal the full model fits better; cells near it are ambiguous.",
        residuals,
        _draw_residual_density,
    )
    yield Figure(
        "codon_parameters",
        "The full model's parameters",
        "The cross marks a fair coin, and D is the distance from it. An overall preference for one codon moves cells "
        "off the diagonal, real (shading) and control (contours) alike; differences between genes move only the real "
        "ones toward the lower left.",
        density("codon_d_parameter_density"),
        _draw_parameters,
    )


def _draw_residuals(canvas: Canvas, data: pd.DataFrame) -> None:
    groups = list(data.groupby("group_name", sort=False))
    grid = panels(canvas, 2 * len(groups), 1.9 if len(groups) > 1 else 2.6, 2, sharex=True, sharey="row")
    edges, colours = np.arange(RESIDUAL_RANGE[0], RESIDUAL_RANGE[1] + BIN / 2, BIN), {"binom": ORANGE, "full": BLUE}
    for number, axes in enumerate(grid):
        (group, rows), kind = groups[number // 2], ("real", "control")[number % 2]
        rows = rows[rows["source"] == kind]
        for model, colour in colours.items():
            counts, _ = np.histogram(rows[f"log10_{model}"], edges, weights=rows["n_cells"])
            axes.stairs(counts, edges, fill=True, alpha=0.55, color=colour)
        axes.set(title=f"{label(group)}, {kind}", xlabel="log10 of the mean squared residual", ylabel="cells")
        axes.label_outer()
    drawing.legend(canvas, {"binomial model": ORANGE, "full model": BLUE})


def _draw_residual_density(canvas: Canvas, data: pd.DataFrame) -> None:
    for axes in _density_panels(canvas, data, "log10_binom", "log10_full", RESIDUAL_RANGE):
        axes.set(xlabel="log10 residual, binomial model", ylabel="log10 residual, full model")
        axes.label_outer()


def _draw_parameters(canvas: Canvas, data: pd.DataFrame) -> None:
    for axes in _density_panels(canvas, data, "xi", "gamma", PARAMETER_RANGE):
        axes.plot(1, 1, "+", color=INK, markersize=10)
        axes.set(xlabel="xi", ylabel="gamma")
        axes.label_outer()


def _density_panels(canvas: Canvas, data: pd.DataFrame, x: str, y: str, limits: tuple[float, float]) -> list[Axes]:
    groups, edges = list(data.groupby("group_name", sort=False)), np.arange(limits[0], limits[1] + BIN / 2, BIN)
    grid = panels(canvas, len(groups), 3.3, width=min(0.8 + 3.2 * len(groups), drawing.WIDTH), sharex=True, sharey=True)
    low, high = np.quantile(
        data[[x, y]].T, [0.002, 0.998], weights=np.array([data["n_cells"]] * 2), method="inverted_cdf"
    )
    for axes, (group, rows) in zip(grid, groups, strict=True):
        real, control = (
            np.histogram2d(each[y], each[x], [edges, edges], weights=each["n_cells"])[0]
            for each in (rows[rows["source"] == kind] for kind in ("real", "control"))
        )
        axes.imshow(np.sqrt(real), "Blues", origin="lower", extent=(*limits, *limits), interpolation="nearest")
        if control.any():
            smooth = gaussian_filter(control, 1.5 if control.sum() < 2000 else 0.8)
            axes.contour(edges[1:] - BIN / 2, edges[1:] - BIN / 2, smooth, _levels(smooth), colors=RED, linewidths=1)
        axes.plot(limits, limits, ":", color=GREY, linewidth=1)
        shown = (max(low - 0.4, limits[0]), min(high + 0.4, limits[1]))
        axes.set(title=label(group, 30), xlim=shown, ylim=shown)
    return grid


def _levels(density: Floats) -> Floats:
    """The heights above which nine tenths and half of the whole lie."""
    ascending = np.sort(density, axis=None)
    levels: Floats = np.unique(ascending[np.searchsorted(ascending.cumsum(), ascending.sum() * np.array([0.1, 0.5]))])
    return levels


def ambiguity_figures(source: Source) -> Iterator[Figure]:
    yield Figure(
        "codon_ambiguous",
        "Genomes with too many or too few ambiguous cells",
        f"Above the line (p = {CALL_BELOW}), a genome on the left has fewer ambiguous cells than its group, so "
        "selection on whole genes dominates. One on the right has more: that selection is weak, or the genome too "
        "small to show it. A cross marks a genome in which the test of dispersion finds none either (sls_p over "
        "0.05).",
        source.frame(
            """SELECT genome_id, group_name, n_cells, ambiguous, expected, log2_ratio, p, sls_p,
                coalesce(call, 'neither') AS call
            FROM codon_d_ambiguous JOIN codon_distance USING (genome_id) WHERE p NOT NULL ORDER BY p, genome_id"""
        ),
        _draw_volcano,
    )
    if rank := source.rank:
        yield Figure(
            "codon_ambiguous_by_taxon",
            f"Those calls by {rank}",
            f"Each bar is the genomes of one {rank}, with their number in brackets; calls that cluster in a taxon "
            f"point to a shared cause. At most the {MOST_TAXA} largest are drawn.",
            source.frame(
                """SELECT taxon, count(*) AS n_genomes,
                    count(*) FILTER (call = 'under') / count(*) AS under, avg((call IS NULL)::INT) AS neither,
                    count(*) FILTER (call = 'over') / count(*) AS "over"
                FROM codon_d_ambiguous JOIN genome_groups USING (genome_id) WHERE p NOT NULL AND taxon != ''
                GROUP BY 1 ORDER BY 2 DESC, 1"""
            ),
            _draw_calls,
        )


def _draw_volcano(canvas: Canvas, data: pd.DataFrame) -> None:
    (axes,) = panels(canvas, 1, 3.8, width=7)
    data = data.assign(height=-np.log10(data["p"].clip(lower=1e-300)), colour=data["call"].map(_CALLS))
    is_flat = ~(data["sls_p"] <= 0.05)
    for rows, style in ((data[~is_flat], {}), (data[is_flat], {"marker": "x", "linewidths": 1})):
        drawing.points(axes, rows["log2_ratio"], rows["height"], list(rows["colour"]), **style)
    axes.axhline(-np.log10(CALL_BELOW), color=GREY, linestyle="--", linewidth=1)
    named = data if len(data) <= 10 else data[data["call"] != "neither"]
    for is_left, rows in named.groupby(named["log2_ratio"] < 0):
        shift, side, last = (6 if is_left else -6, 0), "left" if is_left else "right", np.inf
        for row in rows.head(5).to_dict("records"):
            if last - row["height"] > axes.get_ylim()[1] / 16:  # else it would cover the name above it
                name, place, last = label(row["genome_id"], 30), (row["log2_ratio"], row["height"]), row["height"]
                axes.annotate(name, place, shift, textcoords="offset points", ha=side, va="center", size=8)
    axes.set(xlabel="log2 of ambiguous cells over those expected", ylabel="-log10 p")
    drawing.legend(canvas, _CALLS)


def _draw_calls(canvas: Canvas, data: pd.DataFrame) -> None:
    data = data.head(MOST_TAXA)
    data = data.iloc[np.argsort(data["over"] - data["under"], kind="stable")]
    (axes,), start = panels(canvas, 1, 1 + ROW * len(data), width=7), np.zeros(len(data))
    for call, colour in _CALLS.items():
        axes.barh(range(len(data)), 100 * data[call], 0.7, start, color=colour, alpha=0.4 if call == "neither" else 1)
        start = start + 100 * data[call].to_numpy()
    drawing.name_rows(axes, drawing.with_counts(data["taxon"], data["n_genomes"]))
    axes.set(xlabel="% of genomes", xlim=(0, 100))
    drawing.legend(canvas, _CALLS)


def simulation_figures(source: Source, estimator: str) -> Iterator[Figure]:
    genomes = source.frame("SELECT DISTINCT genome_id FROM codon_d_simulated ORDER BY 1").get("genome_id", ())
    for number, genome in enumerate(list(genomes)[:_MOST_SIMULATED], start=1):
        others = f" The table codon_d_simulated has all {len(genomes):,} genomes." * (len(genomes) > _MOST_SIMULATED)
        yield Figure(
            f"codon_simulated_{number}",
            f"D against F_opt in {genome}",
            "Its proteins, with codons drawn evenly, from the genome's shares (beanbag), from shares that follow each "
            "protein's abundance, and as they are. F_opt, the share of optimal codons, cannot tell the last three "
            f"apart if their means are alike, and D can.{others}",
            source.frame(
                f"""SELECT model, aa, fop, {estimator} AS d, NULL AS n_genes FROM codon_d_simulated WHERE genome_id = $1
                UNION ALL SELECT model, NULL, fop, NULL, n_genes FROM codon_fop_simulated WHERE genome_id = $1
                ORDER BY ALL""",
                genome,
            ),
            _draw_simulation,
        )


def _draw_simulation(canvas: Canvas, data: pd.DataFrame) -> None:
    grid = panels(canvas, 3 * len(MODELS), 1.7, len(MODELS), sharey="row")
    for column, model in enumerate(MODELS):
        rows, (genes, shares, distances) = data[data["model"] == model], grid[column :: len(MODELS)]
        bins, by_aa = rows[rows["aa"].isna()], rows.dropna(subset="aa").set_index("aa").reindex(AMINO_ACIDS)
        genes.stairs(bins["n_genes"].to_numpy(float), np.linspace(0, 1, len(bins) + 1), fill=True, color=GREY)
        genes.set(title=model, xlabel="F_opt of a gene", ylabel="" if column else "genes")
        for axes, name, title, colour in ((shares, "fop", "F_opt", GREEN), (distances, "d", "D", BLUE)):
            axes.bar(AMINO_ACIDS, by_aa[name], color=colour)
            axes.set_ylabel("" if column else title)
            axes.set_title(f"mean {by_aa[name].mean():.2f}", size=8, loc="right")
