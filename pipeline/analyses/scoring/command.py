"""The commands around sequences of known codon bias."""

import sys
from typing import Any

import click

from regnum.pipeline.terminal.computing import Computing
from regnum.pipeline.terminal.display import print_report_path, print_table
from regnum.pipeline.terminal.options import WORK_OPTIONS, with_options

_SCENARIO = click.Choice(["none", "gc", "aa", "length", "aa_gc", "aa_length", "gc_length", "genome", "combined"])
_SEQUENCE_OPTIONS = (
    click.option(
        "--template",
        metavar="GENOME",
        multiple=True,
        help="Lends its genes' lengths, proteins and GC; combined pools several. [default: three simulated ones]",
    ),
    click.option(
        "-n", "--sequences", default=1000, show_default=True, help="Per level; genome and combined have every gene."
    ),
    click.option("--seed", default=0, show_default=True, help="For all that is drawn at random."),
)


@click.command(cls=Computing, short_help="Rank codon-bias metrics on sequences of known bias.")
@click.option("-o", "--output", metavar="RESULTS", help="The results folder, new or with other results.")
@click.option(
    "--metric", metavar="MODULE:FUNCTION", multiple=True, help="A metric of your own; MODULE may be a .py file."
)
@click.option("--scenario", type=_SCENARIO, multiple=True, help="[default: all]")
@click.option("--repeats", default=10, show_default=True, help="Of everything, for a mean and its spread.")
@click.option("--values", metavar="TABLE", help="Only print the score of a table with the columns level and value.")
@with_options(*_SEQUENCE_OPTIONS, *WORK_OPTIONS)
def score_metrics(*, values: str | None, **arguments: Any) -> None:
    """Score how well each metric tells 42 known levels of bias apart, from 0 to 1 (Liu et al. 2018).

    Your function gets an array of counts, with a row per sequence and the codons TTT, TTC, TTA, TTG, TCT, ... GGG as
    columns, and returns a number for each row.

    \b
      regnum score-metrics --template e_coli.ffn --scenario length -o benchmark
      regnum score-metrics --scenario gc --metric mine.py:evenness -o benchmark
    """
    from regnum.pipeline.analyses.scoring.api import score_metrics, score_values

    if values:
        if arguments["output"] or arguments["metric"]:
            raise click.UsageError("--values only prints a score. Leave out -o and --metric.")
        click.echo(f"{score_values(values):.6f}")
        return
    if not arguments["output"]:
        raise click.UsageError("Give a folder for the results with -o.")
    results = score_metrics(**arguments)
    if not arguments["quiet"]:
        scores = results.table("codon_benchmark_scores")
        table = scores.pivot(index="metric", columns="scenario", values="mean")[scores["scenario"].unique()]
        table = table.sort_values(table.columns[-1], ascending=False)
        print_table(["metric", *table.columns], [[metric, *row] for metric, row in table.round(3).iterrows()])
        print_report_path(results, f"The scores are in the table codon_benchmark_scores of {results.path}")


@click.command(short_help="Write sequences of known codon bias as FASTA.")
@click.option("-o", "--output", metavar="FILE", help="A new file; .gz compresses it. [default: standard output]")
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
@click.option("--scenario", type=_SCENARIO, default="none", show_default=True)
@click.option("--level", type=click.IntRange(20, 61), multiple=True, help="The number of codons in use. [default: all]")
@with_options(*_SEQUENCE_OPTIONS)
def simulate(*, output: str | None, overwrite: bool, **arguments: Any) -> None:
    """Write the sequences of the benchmark's first repeat. Each id holds the scenario and level: gc_K25_17.

    \b
      regnum simulate --scenario gc_length --level 25 --level 50 --template e_coli.ffn -o biased.ffn
    """
    from regnum.pipeline.analyses.scoring.api import simulate
    from regnum.storage.formats.fasta import write_fasta
    from regnum.storage.paths import exists

    if output and exists(output) and not overwrite:
        raise click.UsageError(f"{output} exists. Add --overwrite to replace it.")
    records = simulate(**arguments)
    if not output:
        write_fasta(records, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    from xopen import xopen

    from regnum.storage.outputs import file_at

    with file_at(output) as file:
        if output.lower().endswith(".gz"):
            with xopen(file, "wb", format="gz", threads=0) as packed:
                write_fasta(records, packed)
        else:
            write_fasta(records, file)


COMMANDS = (score_metrics, simulate)
