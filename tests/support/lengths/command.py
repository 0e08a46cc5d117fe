"""Its commands."""

from typing import Any

import click

from regnum.pipeline.terminal.computing import Computing, finish
from regnum.pipeline.terminal.options import GENE_OPTIONS, INPUT_OPTIONS, RUN_OPTIONS, WORK_OPTIONS, with_options

OPTIONS_IN_RUN = (click.option("--min-codons", type=int, metavar="N", help="Of a long gene. [default: 1000]"),)


@click.command(cls=Computing)
@with_options(*INPUT_OPTIONS, *RUN_OPTIONS, *OPTIONS_IN_RUN, *GENE_OPTIONS, *WORK_OPTIONS)
def lengths(*, allow_failures: bool, **arguments: Any) -> None:
    """Count the long genes."""
    from regnum.pipeline.analyses.lengths.api import lengths

    finish(lengths(**arguments), quiet=arguments["quiet"], allow_failures=allow_failures)


COMMANDS = (lengths,)
