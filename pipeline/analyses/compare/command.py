"""`regnum compare`."""

from typing import Any

import click

from regnum.pipeline.terminal.computing import Computing
from regnum.pipeline.terminal.display import print_query, print_report_path
from regnum.pipeline.terminal.options import (
    KINSHIP_OPTIONS,
    WORK_OPTIONS,
    with_options,
)


@click.command(cls=Computing, short_help="Any per-genome number against traits, with PGLS on a tree.")
@click.argument("results")
@click.option("--traits", metavar="TABLE", help="Traits by genome_id or species, besides those of the sample sheet.")
@click.option(
    "--column", metavar="NAME", multiple=True, help="A number to explain. [default: each analysis's main ones]"
)
@click.option(
    "--trait", metavar="NAME", multiple=True, help="What to set it against. [default: all of your own columns]"
)
@click.option("--covariate", metavar="NAME", multiple=True, help="A number that each regression allows for.")
@with_options(*KINSHIP_OPTIONS, *WORK_OPTIONS)
def compare(**arguments: Any) -> None:
    """Set per-genome numbers of RESULTS against traits: group tests for labels, regression for numbers, and PGLS.

    A NAME is a column of the sheet, of --traits, or of a table with a row per genome: d_ml, genomes.n_genes,
    delta_rg:nc_prime. log10:NAME takes its logarithm, and labels:NAME takes numbers as labels.

    \b
      regnum compare results --traits lifestyles.csv --tree species.nwk
      regnum compare results --column delta_rg --trait log10:doubling_hours
    """
    from regnum.pipeline.analyses.compare.api import compare

    results = compare(**arguments)
    if not arguments["quiet"]:
        from regnum.pipeline.analyses.compare.cautions import on_few_observations
        from regnum.pipeline.analyses.compare.tables import ALL_TESTS

        print_query(results, f"{ALL_TESTS} LIMIT 20")
        notes = results.notes("compare_groups", "compare_regression", "compare_pgls")
        notes += on_few_observations(results.query(ALL_TESTS))
        print_report_path(results, *notes, "All tests are in compare_groups, compare_regression and compare_pgls.")


COMMANDS = (compare,)
