"""What the commands that compute have in common."""

from typing import TYPE_CHECKING, Any

import click

from regnum.pipeline.engine import interrupts
from regnum.pipeline.terminal.display import print_summary
from regnum.pipeline.terminal.options import ClusterOption

if TYPE_CHECKING:
    from regnum.pipeline.results import Results


class Computing(click.Command):
    """It can be interrupted and resumed, and its help lists the options for clusters apart."""

    def invoke(self, ctx: click.Context) -> Any:
        with interrupts.deferred():  # also while the libraries load, which would turn Ctrl-C into import errors
            return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, of_clusters in (("Options", False), ("On a cluster", True)):
            own = (each for each in self.get_params(ctx) if isinstance(each, ClusterOption) == of_clusters)
            if records := [record for each in own if (record := each.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(records)


def finish(results: "Results", *, quiet: bool, allow_failures: bool) -> None:
    print_summary(results, quiet=quiet)
    if results.summary and results.summary.failed and not allow_failures:
        click.get_current_context().exit(3)
