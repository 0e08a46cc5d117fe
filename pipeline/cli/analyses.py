"""The commands that compute."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from regnum.pipeline.cli.display import print_query, print_summary

if TYPE_CHECKING:
    from regnum.pipeline.results import Results

Command = Callable[..., None]


def _code(_: click.Context, __: click.Parameter, value: str | None) -> int | str | None:
    return int(value) if value and value.isdecimal() else value


_RUN_OPTIONS = (
    click.argument("inputs", nargs=-1, metavar="[INPUT]..."),
    click.option(
        "-o", "--output", required=True, metavar="RESULTS", help="The results folder; a later run adds to it."
    ),
    click.option(
        "--samples",
        metavar="SHEET",
        help="A table with a path column, and any of genome_id, genetic_code, lineage and traits.",
    ),
    click.option(
        "--genetic-code",
        metavar="N|auto",
        callback=_code,
        help="NCBI table for genomes whose sheet row states none. [default: auto]",
    ),
    click.option("--seed", type=int, help="For everything that is drawn at random. [default: 0]"),
    click.option(
        "--workers",
        type=click.IntRange(min=1),
        metavar="N",
        help="Worker processes; 1 runs in this process. [default: by the size of the job]",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on an existing Dask cluster."),
    click.option("--replace", is_flag=True, help="Let another file take the place of a stored genome's."),
    click.option("--recompute", is_flag=True, help="Accept other options or sheet values, and redo what they affect."),
    click.option("--allow-failures", is_flag=True, help="Exit with 0, not 3, when some genomes fail."),
    click.option("--no-report", is_flag=True, expose_value=False, help="Write no report (no analysis has one yet)."),
    click.option("-q", "--quiet", is_flag=True, help="Print only failures and errors."),
)


def _run_options(command: Command) -> Command:
    for option in reversed(_RUN_OPTIONS):
        command = option(command)
    return command


def _finish(results: "Results", *, quiet: bool, allow_failures: bool) -> None:
    print_summary(results, quiet=quiet)
    if results.summary and results.summary.failed and not allow_failures:
        click.get_current_context().exit(3)


@click.command(short_help="Codon counts, per-gene bias metrics and the distance D.")
@_run_options
@click.option(
    "--all-genes/--no-all-genes",
    default=None,
    help="Count every record whose length is a multiple of 3, as Deng et al. did.",
)
@click.option(
    "--keep-first-codon/--drop-first-codon",
    default=None,
    help="Score the start codon too, as codonW does. [default: drop]",
)
@click.option(
    "--reference-genes",
    metavar="TABLE",
    help="Highly expressed genes, for CAI, Fop, CBI and MELP. [default: ribosomal proteins]",
)
@click.option("--codon-weights", metavar="TABLE", help="CAI weights and optimal codons: columns codon, cai_w, optimal.")
@click.option("--trna", metavar="TABLE", help="tRNA genes, for tAI: columns genome_id, anticodon, copies.")
@click.option(
    "--gene-bootstrap", type=click.IntRange(min=0), metavar="N", help="Resample genes N times for an interval around D."
)
def codon(*, allow_failures: bool, **arguments: Any) -> None:
    """Count codons, score every gene and measure the distance D.

    INPUT is CDS FASTA, plain or compressed: files, folders or patterns. Options that affect results are stored,
    and later runs into the same folder inherit them.

    \b
      regnum codon genomes/ -o results
      regnum codon --samples samples.tsv --trna trna.tsv -o results
    """
    from regnum.pipeline.engine import interrupts

    with interrupts.deferred():  # also while the libraries load, which would turn Ctrl-C into import errors
        from regnum.pipeline import codon

        results = codon(**arguments)
    _finish(results, quiet=arguments["quiet"], allow_failures=allow_failures)


@click.command(short_help="Simulate a small clade and analyse it.")
@click.argument("folder", default="demo")
def demo(folder: str) -> None:
    """Simulate eight genomes of known D into FOLDER (default: demo), and run the codon analysis on them."""
    from regnum.pipeline.demo import run_demo

    click.echo("These genomes are simulated from known parameters; they come from no organism.", err=True)
    results = run_demo(folder)
    print_query(
        results,
        "SELECT genome_id, true_d::DOUBLE AS true_d, round(d_ml, 3) AS d_ml, round(d_ml_se, 3) AS d_ml_se, "
        "round(d_excess, 3) AS d_excess FROM codon_distance JOIN samples USING (genome_id) ORDER BY genome_id",
    )
    _finish(results, quiet=False, allow_failures=False)
