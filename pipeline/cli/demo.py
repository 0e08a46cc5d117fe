"""`regnum demo`."""

import click

from regnum.pipeline.terminal.computing import Computing, finish
from regnum.pipeline.terminal.display import print_table


@click.command(cls=Computing, short_help="Run every analysis on simulated genomes, and show the truth beside it.")
@click.argument("folder", default="demo")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Of the simulation. [default: 0]")
@click.option("--small", is_flag=True, help="Six tiny genomes: quicker, and too few genes for good estimates.")
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    default=2,
    metavar="N",
    help="Worker processes; 1 runs in this process, without the dashboard. [default: 2]",
)
def demo(folder: str, seed: int, small: bool, workers: int) -> None:
    """Simulate twenty annotated genomes into FOLDER (default: demo), and run every analysis on a local cluster.

    The table and the report show the recovered values beside the true ones.

    \b
      regnum demo other --seed 1
    """
    from regnum.pipeline.demo import FULL, SMALL
    from regnum.pipeline.demo.running import comparison, run_demo

    results = run_demo(folder, SMALL if small else FULL, seed=seed, workers=workers)
    print_table(["analysis", "quantity", "true", "recovered", "95% interval"], comparison(results), wrap=True)
    finish(results, quiet=False, allow_failures=False)
