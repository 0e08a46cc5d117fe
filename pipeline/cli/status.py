"""What `regnum status` prints."""

import os
import textwrap
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from regnum.pipeline.terminal.display import failure_lines, print_table
from regnum.storage.wording import counted, listing, printable

if TYPE_CHECKING:
    from regnum.pipeline.results import Status

_AS_GIVEN = {"compare_columns": "column", "compare_traits": "trait", "compare_covariates": "covariate"}


def print_status(path: str, status: "Status") -> None:
    lines = [
        f"{path}: {counted(status.n_genomes, 'genome')}, "
        f"{len(status.failures):,} failed, {len(status.left_out):,} left out"
    ]
    if status.writer:
        lines.append(f"A run is at work: process {status.writer['pid']} on {status.writer['host']}.")
    elif status.runs and not status.runs[-1]["finished"]:
        lines.append("The last run did not finish. Run its command again to resume.")
    if status.failures:
        lines.append("Failed:" + failure_lines(status.failures))
    if units := [_unit(name[1:], value) for name, value in status.options.items() if name.startswith("@")]:
        lines.append("Clades, tables and alignments:" + listing(units, 20))
    if flags := list(_flags({name: value for name, value in status.options.items() if not name.startswith("@")})):
        lines.append("Later runs inherit (--json also has what is off, 0 or empty):" + _wrapped(" ".join(flags)))
    lines.append("Runs, the latest first:" + listing([_run(run) for run in reversed(status.runs)], 5))
    click.echo(printable("\n".join(lines)) + "\n")

    empty = [each for each in status.items if each.kind == "table" and not each.rows]
    rows = [(each.name, each.rows, f"{each.bytes / 1e6:6.2f}", each.path) for each in status.items if each not in empty]
    print_table(["name", "rows", "    MB", "path"], rows)
    if empty:
        click.echo(f"\nTables without rows:{_wrapped(', '.join(each.name for each in empty))}")


def _flags(options: Mapping[str, Any]) -> Iterator[str]:
    """The options that are set, as the command line spells them."""
    for name, value in options.items():
        flag = "--" + _AS_GIVEN.get(name, name).replace("_", "-")
        if not value:
            continue
        if name == "library":
            yield f"--pfam={value['path']}"
        elif isinstance(value, Mapping):
            yield from _flags(value)
        elif value is True:
            yield flag
        else:
            yield f"{flag}={','.join(map(str, value)) if isinstance(value, list) else value}"


def _unit(name: str, stored: Mapping[str, Any]) -> str:
    origin = (
        f"by {stored['by']}" if "by" in stored else f"from {stored.get('path') or stored.get('place') or 'genomes'}"
    )
    return " ".join([f"{name}: {stored['analysis']}, {origin}", *_flags(stored.get("choices", {}))])


def _run(run: Mapping[str, Any]) -> str:
    """The command of a run from Python is that of its script or notebook."""
    program, _, arguments = run["command"].partition(" ")
    words = arguments if os.path.basename(program) == "regnum" else f"{run['action']}, from Python"
    return f"{run['started']}  regnum {run['versions']['regnum']}  {textwrap.shorten(words, 200, placeholder=' ...')}"


def _wrapped(text: str) -> str:
    return "".join(f"\n  {line}" for line in textwrap.wrap(text, 100, break_on_hyphens=False, break_long_words=False))
