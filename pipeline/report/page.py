"""Sections to HTML, with each figure's SVG and each table's CSV to go beside it."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import duckdb
import jinja2
import pandas as pd
from markupsafe import Markup

from regnum.pipeline import registry
from regnum.pipeline.engine.provenance import abridged, now, versions
from regnum.pipeline.report import overview
from regnum.pipeline.report.blocks import Block, Figure, Listing, Note, Section
from regnum.pipeline.report.gallery import Gallery
from regnum.pipeline.report.source import Source
from regnum.pipeline.report.wording import number_text
from regnum.storage.errors import RunError
from regnum.storage.results.delimited import delimited
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.results.sql import connect
from regnum.storage.wording import printable

_RUNS_SHOWN = 10
_LONGEST_CELL = 600


@dataclass
class Page:
    html: str = ""
    files: dict[str, bytes] = field(default_factory=dict)  # by name, for the folder of figures
    faults: list[str] = field(default_factory=list)


def render(snapshot: Snapshot, gallery: Gallery) -> Page:
    page, state = Page(), snapshot.state
    with connect(snapshot) as connection:
        source = Source(snapshot, connection)
        makers = [*registry.leading_sections(state), overview, *registry.sections(state)]
        sections: list[Section] = [section for maker in makers if (section := _section(maker, source, page))]
        shown = [
            [view for block in each.blocks if (view := _view(block, page, connection, gallery))] for each in sections
        ]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page.html = templates.get_template("page.html").render(
        name=snapshot.folder.location.rpartition("/")[2],
        written=now(),
        is_unfinished=state.is_unfinished,
        sections=list(zip(sections, shown, strict=True)),
        citations=sorted({citation for section in sections for citation in section.citations}),
        options=abridged(state.settings),
        runs=list(state.runs.values())[-_RUNS_SHOWN:],
        n_runs=len(state.runs),
        version=versions()["regnum"],
    )
    return page


def _fault(what: str, error: Exception, page: Page) -> str:
    """One figure or section must not cost the whole report."""
    page.faults.append(f"{what} met a fault in regnum itself ({type(error).__name__}: {error}). Please report it.")
    return page.faults[-1]


def _section(maker: ModuleType, source: Source, page: Page) -> Section | None:
    try:
        section: Section | None = maker.section(source)
    except OSError, RunError, duckdb.IOException:
        raise  # a run has replaced a file, and the report is begun again; or the storage is away
    except Exception as error:
        name = maker.__name__.removesuffix(".section").rpartition(".")[2]
        return Section(name, [_fault(f"The section {name}", error, page)], [])
    return section


def _view(block: Block, page: Page, connection: duckdb.DuckDBPyConnection, gallery: Gallery) -> dict[str, Any] | None:
    view = {"kind": type(block).__name__.lower(), **vars(block)}
    if not isinstance(block, Figure | Listing):
        return view
    if block.data.empty:
        return None
    page.files[f"{block.name}.csv"] = b"".join(delimited(connection.from_df(block.data), ","))
    if isinstance(block, Listing):
        first = block.data.head(block.most_rows)
        is_number = [pd.api.types.is_numeric_dtype(kind) for kind in first.dtypes]
        return view | {"is_number": is_number, "rows": list(map(_cells, first.itertuples(index=False)))}
    try:
        svg = gallery.svg(block)
    except Exception as error:
        return _view(Note(_fault(f"The figure {block.name}", error, page)), page, connection, gallery)
    page.files[f"{block.name}.svg"] = svg
    return view | {"svg": Markup(svg.decode())}


def _cells(row: Sequence[Any]) -> list[str]:
    def text(value: Any) -> str:
        if pd.isna(value):
            return ""
        if isinstance(value, numbers.Integral):
            return number_text(int(value))
        return number_text(value) if isinstance(value, float) else str(value)

    return [text(value)[:_LONGEST_CELL] for value in row]
