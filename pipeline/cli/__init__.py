"""The command line. It only calls the Python API, and imports it inside each command so that --help is quick."""

import gc
import os
import signal
import sys

import click

from regnum.pipeline import registry
from regnum.pipeline.cli import demo, download, everything, inspection, results
from regnum.pipeline.terminal.completion import complete_as_in_help
from regnum.pipeline.terminal.computing import Computing
from regnum.storage.errors import RefusedError, RegnumError
from regnum.storage.wording import printable


class _InWorkflowOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except RegnumError as error:
            click.echo(f"regnum: {printable(str(error))}", err=True)
            ctx.exit(2 if isinstance(error, RefusedError) else 1)
        except KeyboardInterrupt:
            command = self.commands.get(ctx.invoked_subcommand or "")
            resumes = isinstance(command, Computing) or command is download.download
            hint = " Finished work is kept: run the same command again to resume." if resumes else ""
            click.echo(f"Interrupted.{hint}", err=True)
            ctx.exit(130)
        except BrokenPipeError:
            # As in `regnum query ... | head`. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except OSError as error:
            click.echo(f"regnum: {printable(str(error))}", err=True)
            ctx.exit(1)


@click.group(cls=_InWorkflowOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="regnum")
def cli() -> None:
    """Kingdom-wide comparative genomics, from a folder of genomes to tables that you can query.

    \b
      regnum run genomes/ -o results
      regnum query results "SELECT genome_id, d_ml FROM codon_distance"

    Exit codes: 0 done; 1 failed; 2 refused before any work; 3 finished, but some genomes failed; 130 interrupted.
    """


for _command in (
    download.download,
    inspection.inspect,
    everything.run,
    *registry.commands(),
    results.status,
    results.query,
    results.export,
    results.report,
    results.remove,
    demo.demo,
):
    cli.add_command(_command)
complete_as_in_help(cli)


def main() -> None:
    # Work is spread over processes. The BLAS threads that numpy and scipy start would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing the libraries makes many objects and no garbage; searching them, here and at exit, costs 0.2 s.
    gc.set_threshold(100_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch system's way to press Ctrl-C
    try:
        cli(prog_name="regnum")
    finally:
        gc.freeze()
