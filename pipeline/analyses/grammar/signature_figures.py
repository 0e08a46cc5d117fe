"""The clade signatures in the report."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Ellipse
from scipy.special import chdtri

from regnum.kernels.arrays import Floats2
from regnum.pipeline.analyses.grammar.signature_tables import SIGNATURES, TERMS
from regnum.pipeline.report import drawing
from regnum.pipeline.report.blocks import Block, Figure, Heading, Listing
from regnum.pipeline.report.drawing import GREY, INK, PALETTE, ROW, label
from regnum.pipeline.report.source import Source
from regnum.storage.wording import counted

_MOST_DRAWN = {"nested": 4, "multiclass": 2}
_MOST_BARS, _MOST_TERMS = 15, 3
_COLOURS = (*PALETTE, INK, GREY, "#8c564b", "#bcbd22")
_ELLIPSE_RADIUS = np.sqrt(chdtri(2, 0.05))  # in standard deviations
_CLEAR, _FEW = 0.9, 5  # an AUROC, and the genomes of a class


def blocks(source: Source, findings: list[str]) -> list[Block]:
    notes = source.notes(SIGNATURES, TERMS)
    splits = source.frame(
        """WITH selected AS (SELECT split, count(DISTINCT (first, second)) AS n FROM grammar_signatures GROUP BY 1)
        SELECT split, design, sum(n_genomes)::INT AS genomes, min(n_genomes) AS smallest,
            n_components AS components, n AS bigrams, min(auroc_held_out) AS held_out,
            min(auroc_training) AS training, max(class_name) FILTER (is_separated) AS separated, split_number
        FROM grammar_splits JOIN selected USING (split) GROUP BY ALL ORDER BY split_number"""
    )
    if splits.empty:
        return [Heading("Signatures"), *notes] if notes else []
    findings.append(_finding(splits))
    caption = (
        "The AUROC is that of the class that is hardest to tell from the rest: 1 is perfect, and 0.5 is guessing. "
        "Trust the held-out one, from genomes that had no part in tuning or fitting, and trust it little where a class "
        f"has under {_FEW} genomes. Close relatives on both sides of a fold raise it too. Each multiclass round leaves "
        "out the class that the one before separated."
    )
    listed = splits.drop(columns=["design", "split_number"]).dropna(axis="columns", how="all")
    drawn = splits[splits.groupby("design").cumcount() < splits["design"].map(_MOST_DRAWN)]
    return [
        Heading("Signatures"),
        *notes,
        Listing("grammar_splits", "How well a few bigrams tell classes apart", caption, listed, len(listed)),
        *(_figure(source, split, number) for split, number in zip(drawn["split"], drawn["split_number"], strict=True)),
        *_terms(source),
    ]


def _finding(splits: pd.DataFrame) -> str:
    first, n_clear = splits.iloc[0], int((splits["held_out"] >= _CLEAR).sum())
    return (
        f"A signature of {counted(first['bigrams'], 'bigram')} for {first['split']} has a held-out AUROC of "
        f"{first['held_out']:.2f}"
        + f", but a class of only {first['smallest']} genomes" * int(first["smallest"] < _FEW)
        + f"; {n_clear} of {len(splits)} splits reach {_CLEAR}" * (len(splits) > 1)
        + "."
    )


def _figure(source: Source, split: str, number: int) -> Figure:
    # A class keeps its colour from one multiclass round to the next.
    classes = source.frame(
        """SELECT class_name, max(separating) FILTER (split = $1) AS separating FROM grammar_splits
        WHERE split = $1 OR (design = 'multiclass' AND design IN (SELECT design FROM grammar_splits WHERE split = $1))
        GROUP BY class_name ORDER BY max(n_genomes) DESC, class_name""",
        split,
    )
    classes = classes.assign(colour=_COLOURS[: len(classes)]).dropna()
    separating = int(classes["separating"].iloc[0])
    shown = (1, max(separating, 2))
    scores = source.frame(
        """SELECT genome_id, class_name,
            max(score) FILTER (component = $2) AS x, max(score) FILTER (component = $3) AS y
        FROM grammar_signature_scores WHERE split = $1 GROUP BY ALL ORDER BY genome_id""",
        *(split, *shown),
    )
    bars = source.frame(
        """SELECT first_name, second_name, class_name, loading FROM grammar_signatures
        WHERE split = $1 AND component = $2 ORDER BY round(abs(loading), 9) DESC, first, second""",
        *(split, separating),
    )
    return Figure(
        f"grammar_signature_{number}",
        f"The signature of {split}",
        "On the left each dot is a genome, and an ellipse holds 95% of its class if that is normal. The model was "
        "fitted to these genomes, so the gaps flatter; classes that only other components part lie on top of each "
        "other. On the right are the bigrams of the component that parts the classes best, each in the colour of the "
        "class that has most of it." + f" They are the first {_MOST_BARS} of {len(bars):,}." * (len(bars) > _MOST_BARS),
        pd.concat([scores, bars.head(_MOST_BARS)], ignore_index=True),
        partial(_draw, dict(zip(classes["class_name"], classes["colour"], strict=True)), shown, separating),
    )


def _draw(colours: dict[str, str], shown: tuple[int, int], separating: int, canvas: Canvas, data: pd.DataFrame) -> None:
    scores, bars = data[data["genome_id"].notna()], data[data["loading"].notna()]
    canvas.set_size_inches(drawing.WIDTH, ROW * _MOST_BARS + 0.8)
    plane, loadings = canvas.subplots(1, 2, width_ratios=(3, 2))
    drawing.points(plane, scores["x"], scores["y"].fillna(0), list(scores["class_name"].map(colours)))
    for name, own in scores.groupby("class_name"):
        _ellipse(plane, own[["x", "y"]].fillna(0).to_numpy(), colours[str(name)])
    has_second = scores["y"].notna().any()
    plane.set(xlabel=f"component {shown[0]}", ylabel=f"component {shown[1]}" if has_second else "no second component")

    loadings.barh(range(len(bars)), bars["loading"], 0.7, color=list(bars["class_name"].map(colours)))
    loadings.axvline(0, color=GREY, linewidth=0.8)
    pairs = zip(bars["first_name"], bars["second_name"], strict=True)
    drawing.name_rows(loadings, (f"{label(a, 20)} \N{RIGHTWARDS ARROW} {label(b, 20)}" for a, b in pairs))
    loadings.set(xlabel=f"loading on component {separating}", ylim=(max(len(bars), _MOST_BARS / 2) - 0.5, -0.5))
    loadings.spines["left"].set_visible(False)
    drawing.legend(canvas, colours)


def _ellipse(axes: Axes, points: Floats2, colour: str) -> None:
    if len(points) > 2:
        variances, directions = np.linalg.eigh(np.cov(points.T))
        width, height = 2 * _ELLIPSE_RADIUS * np.sqrt(variances.clip(0))
        angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
        axes.add_patch(Ellipse(tuple(points.mean(axis=0)), width, height, angle=angle, fill=False, color=colour))
        axes.autoscale_view()


def _terms(source: Source) -> Iterator[Listing]:
    terms = source.frame(
        """SELECT split, class_name AS class, term, term_name AS name, n_with_term AS proteins,
            n_proteins AS out_of, source
        FROM grammar_signature_terms JOIN grammar_splits USING (split, class_name) WHERE first IS NULL
        QUALIFY row_number() OVER (PARTITION BY split, class_name ORDER BY n_with_term DESC, term) <= $1
        ORDER BY split_number, n_genomes DESC, class_name, n_with_term DESC, term""",
        _MOST_TERMS,
    )
    yield Listing(
        "grammar_signature_terms",
        "What the proteins of a signature do",
        "The commonest GO terms among a class's proteins that have a bigram of its signature. They are counts, not a "
        "test of enrichment. grammar_signature_terms has ten for each class and each bigram.",
        terms,
        24,
    )
