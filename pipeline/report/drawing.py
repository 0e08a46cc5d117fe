"""The style of every figure, and the kinds of plot that several share."""

import functools
import io
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure as Canvas
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

from regnum.pipeline.report.blocks import Figure
from regnum.storage.wording import printable

BLUE, ORANGE, GREEN, PINK, SKY, RED = PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
GREY, INK = "#9aa0a6", "#24292f"
WIDTH, ROW = 9.0, 0.19  # inches: a figure, and a labelled row of one
MOST_VECTORS = 1000  # more points than this are drawn as an image

_POINTS_PER_INCH, _DOTS_PER_INCH = 72, 150  # of SVG, and of the images in it
_NO_METADATA: dict[str, Any] = dict.fromkeys(("Date", "Creator", "Format", "Type"))
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.parse_math": False,  # $x^$ is somebody's genome
    "svg.fonttype": "none",
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.hspace": 0.06,
    "figure.constrained_layout.wspace": 0.04,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # or the ticks are measured, to see if any is above
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": f"cycler(color={PALETTE})",
    "grid.color": "#e8eaed",
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), GREY),
}


class _Paper(FigureCanvasSVG):
    """matplotlib remembers the sizes of texts by renderer, so all figures are laid out with the same one."""

    @staticmethod
    @functools.cache
    def get_renderer() -> RendererSVG:
        return RendererSVG(1, 1, io.StringIO(), metadata=_NO_METADATA)  # type: ignore[no-untyped-call]


def to_svg(figure: Figure) -> str:
    """The same data give the same text, whatever the user's matplotlibrc. Its ids are its own, so it can be inlined."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")  # the browser draws text
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE | {"svg.hashsalt": figure.name})
        figure.draw(canvas := _Paper(Canvas(dpi=_POINTS_PER_INCH)).figure, figure.data)
        _lay_out(canvas)  # savefig would draw everything once more for this
        canvas.set_dpi(_DOTS_PER_INCH)
        _Paper(canvas).print_svg(text := io.StringIO(), metadata=_NO_METADATA)  # type: ignore[no-untyped-call]
    svg = text.getvalue()
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def _lay_out(canvas: Canvas) -> None:
    """matplotlib would make and measure the ticks again for each spine and each axis label, even an empty one."""
    for axes in canvas.axes:
        axes.spines[:].set_in_layout(False)
        for axis in (axes.xaxis, axes.yaxis):
            if not axis.get_label_text():
                axis.set_label_coords(0.5, 0.5)
    if layout := canvas.get_layout_engine():
        layout.execute(canvas)
    canvas.set_layout_engine("none")


def label(text: object, most: int = 44) -> str:
    """A user's text, fit for an axis. Long ids mostly differ at their ends."""
    shown = printable(str(text)).replace("\n", " ")
    return shown if len(shown) <= most else f"{shown[: most - 15]}\N{HORIZONTAL ELLIPSIS}{shown[-14:]}"


def with_counts(names: Iterable[object], counts: Iterable[int]) -> list[str]:
    return [f"{label(name, 34)} ({n:,})" for name, n in zip(names, counts, strict=True)]


def panels(canvas: Canvas, n: int, height: float, columns: int = 3, width: float = WIDTH, **sharing: Any) -> list[Axes]:
    """`n` axes in rows of this `height`."""
    n_rows, n_columns = -(-n // columns), min(n, columns)
    canvas.set_size_inches(width, height * n_rows)
    grid: list[Axes] = list(canvas.subplots(n_rows, n_columns, squeeze=False, **sharing).ravel())
    for unused in grid[n:]:
        unused.remove()
    return grid[:n]


def name_rows(axes: Axes, names: Iterable[object]) -> None:
    """Rows 0, 1, ... from the top down."""
    shown = list(map(label, names))
    axes.set_yticks(range(len(shown)), shown)
    axes.set_ylim(len(shown) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def legend(canvas: Canvas, colours: Mapping[str, str], **markers: Mapping[str, Any]) -> None:
    """Above the figure. `markers` gives the style of further entries."""
    styles = {name: {"color": colour, "marker": "o"} for name, colour in colours.items()} | markers
    if len(styles) > 1:
        handles = [Line2D([], [], **{"linestyle": "", **style}) for style in styles.values()]
        names = [label(name, 30) for name in styles]
        canvas.legend(
            handles, names, loc="outside upper left", ncols=4 if max(map(len, names)) > 14 else 8, handletextpad=0.3
        )


def points(axes: Axes, x: Any, y: Any, colours: Any = BLUE, **style: Any) -> None:
    """Smaller and fainter the more there are."""
    size, alpha = (28, 0.9) if len(x) <= 100 else (10, 0.6) if len(x) <= MOST_VECTORS else (3, 0.35)
    axes.scatter(
        x, y, **{"s": size, "c": colours, "alpha": alpha, "linewidths": 0, **style}, rasterized=len(x) > MOST_VECTORS
    )


def boxes(axes: Axes, rows: pd.DataFrame, names: Iterable[object], colours: str | Sequence[str] = BLUE) -> None:
    """From the columns min, q1, median, q3, max and n_genomes."""
    at = np.arange(len(rows))
    axes.hlines(at, rows["min"], rows["max"], colors=colours, linewidth=1)
    axes.barh(at, rows["q3"] - rows["q1"], 0.6, rows["q1"], color=colours, alpha=0.55)
    axes.vlines(rows["median"], at - 0.3, at + 0.3, colors=INK, linewidth=1.5)
    name_rows(axes, with_counts(names, rows["n_genomes"]))
    axes.use_sticky_edges = False
    axes.autoscale_view(scaley=False)
    axes.grid(axis="x")


def heat_map(axes: Axes, table: pd.DataFrame, colours: str, limits: tuple[float, float], digits: int = 0) -> AxesImage:
    """With `digits`, each cell shows its value. An empty cell is grey."""
    values = table.to_numpy(float)
    scale = matplotlib.colormaps[colours].with_extremes(bad="#d9dbde")
    image = axes.imshow(values, scale, vmin=limits[0], vmax=limits[1], aspect="auto", interpolation="nearest")
    name_rows(axes, table.index)
    axes.set_xticks(range(table.shape[1]), list(map(label, table.columns)))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for row, column in np.argwhere(~np.isnan(values)) if digits else ():
        is_dark = np.dot(scale(image.norm(values[row, column]))[:3], (0.3, 0.59, 0.11)) < 0.5
        text = f"{values[row, column]:.{digits}f}"
        axes.text(
            column, row, text, ha="center", va="center", size=8, color="white" if is_dark else INK, in_layout=False
        )
    return image


def colour_bar(canvas: Canvas, image: AxesImage, title: str, **style: Any) -> None:
    """Of about one size, however tall the figure."""
    canvas.colorbar(image, label=title, shrink=min(1.8 / canvas.get_figheight(), 1), aspect=12, pad=0.02, **style)
