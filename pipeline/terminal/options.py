"""The options that several commands share. One that is not given is None, so that a stored value is inherited."""

from collections.abc import Callable
from typing import Any, get_args

import click

from regnum.pipeline.engine.resources import BATCH_SYSTEMS
from regnum.pipeline.genomes.choices import FastaType, Level

Command = Callable[..., None]
Option = Callable[[Command], Command]

_PERCENT, _POSITIVE = click.FloatRange(0, 100), click.IntRange(min=1)
_SECONDS: dict[str, Any] = {"type": float, "metavar": "SECONDS"}


class ClusterOption(click.Option):
    """--help lists these apart."""


def _on_clusters(name: str, text: str, **attributes: Any) -> Option:
    return click.option(name, cls=ClusterOption, help=text, **attributes)


def switch(name: str, text: str) -> Option:
    return click.option(f"--{name}/--no-{name}", default=None, help=text)


def choice(name: str, words: object, text: str) -> Option:
    """`words` is the `Literal` that the keyword has in Python."""
    return click.option(f"--{name}", type=click.Choice(get_args(words), case_sensitive=False), help=text)


INPUT_OPTIONS = (
    click.argument("inputs", nargs=-1, metavar="[INPUT]..."),
    click.option(
        "--samples", metavar="SHEET", help="A table of genomes: path, genome_id, genetic_code, lineage, traits."
    ),
    click.option(
        "--taxonomy", metavar="PATH", multiple=True, help="Lineages from NCBI's taxdump, or from GTDB's tables."
    ),
    choice("fasta-type", FastaType, "What FASTA files without annotation hold. [default: by content]"),
    click.option("--min-completeness", type=_PERCENT, metavar="PERCENT", help="Leave out less complete genomes."),
    click.option("--max-contamination", type=_PERCENT, metavar="PERCENT", help="Leave out more contaminated genomes."),
    choice("min-level", Level, "Leave out genomes that are less assembled."),
    click.option(
        "--one-per-species/--all-per-species", default=None, help="Keep only the best genome of each species."
    ),
    switch("keep-twins", "Keep a GCA assembly beside its GCF twin."),
)
GENE_OPTIONS = (
    click.option("--min-genes", type=click.IntRange(min=0), metavar="N", help="Leave out genomes with fewer genes."),
    click.option(
        "--genetic-code", metavar="N|auto", help="NCBI table for genomes whose sheet row states none. [default: auto]"
    ),
    switch("all-genes", "Count every CDS whose length is a multiple of 3, as Deng et al. did."),
    click.option(
        "--all-isoforms/--longest-isoform", default=None, help="Count each isoform of a gene. [default: longest]"
    ),
)
RUN_OPTIONS = (
    click.option(
        "-o", "--output", required=True, metavar="RESULTS", help="The results folder; a later run adds to it."
    ),
    click.option(
        "--seed", type=click.IntRange(min=0), metavar="N", help="For all that is drawn at random. [default: 0]"
    ),
    click.option("--replace", is_flag=True, help="Let other files take the place of a stored genome's."),
    click.option("--recompute", is_flag=True, help="Accept other options or sheet values, and redo what they affect."),
    click.option("--allow-failures", is_flag=True, help="Exit with 0, not 3, when some genomes fail."),
)
GROUP_BY = click.option("--group-by", metavar="COLUMN", help="A rank or sheet column. [default: kingdom, else domain]")
KINSHIP_OPTIONS = (
    GROUP_BY,
    click.option(
        "--tree", metavar="NEWICK", help="For PGLS, with branch lengths. [default: the results' rRNA or core-gene tree]"
    ),
    click.option("--outgroup", metavar="ID", multiple=True, help="Root the tree between these tips and the rest."),
    click.option("--midpoint", is_flag=True, help="Root the tree at its midpoint, as an unrooted one is by default."),
)
QUIET = click.option("-q", "--quiet", is_flag=True, help="Print only failures and errors.")
WORK_OPTIONS = (
    click.option(
        "--workers",
        type=click.IntRange(min=1),
        metavar="N",
        help="Worker processes; 1 runs in this process. [default: by the size of the job]",
    ),
    click.option("--report/--no-report", default=True, help="Write report.html and figures/. [default: report]"),
    QUIET,
    _on_clusters("--slurm", "Run in SLURM jobs, and replace those that end.", is_flag=True),
    _on_clusters("--jobqueue", "The same, for any of these.", type=click.Choice(BATCH_SYSTEMS)),
    _on_clusters("--queue", "The jobs' queue or partition.", metavar="NAME"),
    _on_clusters("--account", "The account or project that they are charged to.", metavar="NAME"),
    _on_clusters("--jobs", "How many at a time. [default: by the work, up to 16]", type=_POSITIVE, metavar="N"),
    _on_clusters("--cores", "Of each job; every core is a worker. [default: 4]", type=_POSITIVE, metavar="N"),
    _on_clusters("--memory", "Of each job [default: 4GB a core], or of a whole local run.", metavar="SIZE"),
    _on_clusters("--walltime", "Of each job. [default: 02:00:00]", metavar="HH:MM:SS"),
    _on_clusters("--scheduler", "Run on an existing Dask cluster.", metavar="ADDRESS"),
    _on_clusters("--tls-ca-file", "For that: the certificate of its authority,", metavar="PEM"),
    _on_clusters("--tls-cert", "your certificate,", metavar="PEM"),
    _on_clusters("--tls-key", "and your key.", metavar="PEM"),
    _on_clusters("--worker-wait", "Stop after so long without a worker. [default: 600; for jobs 3600]", **_SECONDS),
    _on_clusters("--genome-timeout", "Fail a genome that takes longer. [default: 1200 or more, by size]", **_SECONDS),
)


def with_options(*options: Option) -> Option:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate
