"""The commands that work on a results folder."""

import sys
from typing import Literal

import click

from regnum.pipeline.cli.status import print_status
from regnum.pipeline.terminal.completion import stored
from regnum.pipeline.terminal.display import print_query
from regnum.storage.wording import counted, printable

_RESULTS = click.argument("results")


@click.command(short_help="What a results folder holds, and whether a run is at work.")
@_RESULTS
@click.option("--json", "as_json", is_flag=True, help="Everything, with each run's command and versions, as JSON.")
def status(results: str, *, as_json: bool) -> None:
    """Show the genomes, failures, options, tables and runs of RESULTS.

    \b
      regnum status results
      regnum status results --json > status.json
    """
    import dataclasses
    import json

    from regnum.pipeline import open_results

    found = open_results(results)
    if as_json:
        click.echo(json.dumps(dataclasses.asdict(found.status()), indent=2))
    else:
        print_status(found.path, found.status())


@click.command(short_help="Run SQL on the tables.")
@_RESULTS
@click.argument("sql")
def query(results: str, sql: str) -> None:
    """Run DuckDB's SQL on RESULTS, with every table by its name. A terminal gets a table, a pipe gets TSV.

    \b
      regnum query results "SELECT genome_id, d_ml FROM codon_distance ORDER BY d_ml"
      regnum query results "DESCRIBE codon_genes"
    """
    from regnum.pipeline import open_results

    print_query(open_results(results), sql)


@click.command(short_help="Write tables as TSV or CSV.")
@_RESULTS
@click.argument("tables", nargs=-1, metavar="[TABLE]...", shell_complete=stored(lambda state: state.names("table")))
@click.option(
    "-o",
    "--output",
    metavar="FOLDER|FILE",
    help="A folder, or for one table a .tsv or .csv file. [default: standard output]",
)
@click.option(
    "--format", type=click.Choice(["tsv", "csv"], case_sensitive=False), help="[default: by the file's name, else tsv]"
)
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
def export(
    results: str, tables: tuple[str, ...], output: str | None, format: Literal["tsv", "csv"] | None, *, overwrite: bool
) -> None:
    """Write each TABLE of RESULTS, or all of them, sorted by genome.

    \b
      regnum export results codon_distance > distance.tsv
      regnum export results profiles codon_genes -o tables/ --format csv
    """
    from regnum.pipeline import open_results

    found = open_results(results)
    if output:
        files = found.export(output, tables, format, overwrite=overwrite)
        click.echo(f"Wrote {counted(len(files), 'table')} to {output}", err=True)
    elif len(tables) == 1:
        found.write_table(tables[0], sys.stdout.buffer, format or "tsv")
    else:
        raise click.UsageError(f"Name one table, or give a folder with -o. The tables are: {', '.join(found.tables)}.")


@click.command(short_help="Write the report again.")
@_RESULTS
def report(results: str) -> None:
    """Bring RESULTS/report.html and RESULTS/figures/ up to date, as a run does at its end, and print its path.

    \b
      regnum rrna genomes/ --no-report -o later
      regnum report later
    """
    from regnum.pipeline import write_report

    click.echo(printable(write_report(results)))


@click.command(short_help="Take genomes out of the results.")
@_RESULTS
@click.argument(
    "genomes",
    nargs=-1,
    required=True,
    metavar="ID...",
    shell_complete=stored(lambda state: {*state.known_genomes, *state.named_units}),
)
def remove(results: str, genomes: tuple[str, ...]) -> None:
    """Take genomes, clades or supplied tables and alignments out of RESULTS, and bring the rest up to date.

    \b
      regnum remove results genome5
      regnum remove results strains
    """
    from regnum.pipeline import remove

    left = remove(results, genomes).status().n_genomes
    click.echo(f"Removed {len(set(genomes)):,}; the results hold {counted(left, 'genome')}.", err=True)
