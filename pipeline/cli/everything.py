"""`regnum run`."""

from typing import Any

import click

from regnum.pipeline.registry import NAMES, commands_of
from regnum.pipeline.terminal.completion import one_of
from regnum.pipeline.terminal.computing import Computing, finish
from regnum.pipeline.terminal.options import (
    GENE_OPTIONS,
    INPUT_OPTIONS,
    KINSHIP_OPTIONS,
    RUN_OPTIONS,
    WORK_OPTIONS,
    with_options,
)


@click.command(cls=Computing, short_help="Every analysis that the inputs allow, and one report.")
@with_options(*INPUT_OPTIONS, *RUN_OPTIONS)
@click.option(
    "--skip",
    metavar="NAME",
    multiple=True,
    shell_complete=one_of(*NAMES),
    help=f"Leave out an analysis: {', '.join(NAMES)}.",
)
@with_options(*(option for name in NAMES for option in commands_of(name).OPTIONS_IN_RUN))
@with_options(*GENE_OPTIONS, *KINSHIP_OPTIONS, *WORK_OPTIONS)
def run(*, allow_failures: bool, **arguments: Any) -> None:
    """Read each genome once, run every analysis that its files allow, and say what was left out and why.

    INPUT is files, folders, zips, patterns or s3:// addresses. The domain grammar needs --pfam, or ready annotations.
    For the options of rRNA trees and flux models, run regnum rrna or regnum flux on the results afterwards.

    \b
      regnum run genomes/ --pfam pfam -o results
      regnum run --samples samples.tsv --skip flux -o results
    """
    from regnum.pipeline import run

    finish(run(**arguments), quiet=arguments["quiet"], allow_failures=allow_failures)
