"""What the commands print. Ids and paths are users' text: none of it is read as markup or terminal codes."""

import shlex
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from regnum.storage.wording import counted, duration, listing, printable

if TYPE_CHECKING:
    from regnum.pipeline.results import Results
    from regnum.storage.results.log import Failure

_ROWS_ON_A_TERMINAL = 100
_WARNINGS_SHOWN = 5


def print_summary(results: "Results", *, quiet: bool) -> None:
    """The last line holds the counts, for whoever reads only the end of a log."""
    if (summary := results.summary) is None:
        return
    lines = []
    if not quiet and summary.computed and (warnings := results.warnings(summary.computed)):
        lines.append("Worth a look:" + listing([f"{genome}: {text}" for genome, text in warnings], _WARNINGS_SHOWN))
    if not quiet and summary.left_out:
        lines.append(f"{counted(len(summary.left_out), 'genome')} left out; the table left_out says why.")
    if summary.failed:
        lines.append("Failed (all are in the table failures):" + failure_lines(summary.failed))
    if not quiet:
        lines.append(f"Results for {counted(summary.n_stored, 'genome')}: {results.path}")
        lines.append(f"See them with: regnum status {shlex.quote(results.path)}")
        lines += [f"Report: {results.report_path}"] * results.is_reported
    if not quiet or summary.failed:
        lines.append(
            f"{'Done' if summary.is_changed or summary.failed else 'Up to date'} in {duration(summary.seconds)}: "
            f"{len(summary.computed):,} computed, {summary.n_unchanged:,} unchanged, {len(summary.failed):,} failed."
        )
    for line in lines:
        click.echo(printable(line), err=True)


def print_report_path(results: "Results", *lines: str, with_path: bool = True) -> None:
    for line in (*lines, *[f"Report: {results.report_path}"] * (results.is_reported and with_path)):
        click.echo(printable(line), err=True)


def print_query(results: "Results", sql: str) -> None:
    if not sys.stdout.isatty():
        results.write_query(sql, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    rows, columns = results.execute(sql, lambda cursor: (cursor.fetchmany(_ROWS_ON_A_TERMINAL + 1), cursor.description))
    print_table([column[0] for column in columns], rows[:_ROWS_ON_A_TERMINAL])
    if len(rows) > _ROWS_ON_A_TERMINAL:
        click.echo(f"The first {_ROWS_ON_A_TERMINAL} rows. A pipe or a file gets all of them.", err=True)


def failure_lines(failures: "Mapping[str, Failure]") -> str:
    return listing([f"{genome}: {each['path']}: {each['reason']}" for genome, each in failures.items()])


def print_table(names: Sequence[str], rows: Sequence[Sequence[Any]], *, wrap: bool = False) -> None:
    """Columns that do not fit the terminal wrap, or go on in a further block behind the first column again."""
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def text(value: object) -> str:
        return "" if value is None else f"{value:.6g}" if isinstance(value, float) else printable(str(value))

    console = Console(width=None if sys.stdout.isatty() else 10_000)
    cells = [[text(value) for value in row] for row in (names, *rows)]
    widths = [max(map(cell_len, column)) + 2 for column in zip(*cells, strict=True)]
    blocks = [[0]]
    for column in range(1, len(names)):
        if not wrap and len(blocks[-1]) > 1 and sum(widths[each] for each in (*blocks[-1], column)) > console.width:
            blocks.append([0])
        blocks[-1].append(column)
    for block in blocks:
        table = Table(box=None, pad_edge=False)
        for column in block:
            is_number = any(isinstance(row[column], int | float) for row in rows)
            table.add_column(Text(cells[0][column]), justify="right" if is_number else "left", overflow="fold")
        for row in cells[1:]:
            table.add_row(*(Text(row[column]) for column in block))
        console.print(*([] if block is blocks[0] else [""]), table)
