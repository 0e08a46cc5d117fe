"""The commands that fetch data."""

from typing import TYPE_CHECKING, Any

import click

from regnum.pipeline.engine import interrupts
from regnum.pipeline.genomes.download import choices
from regnum.pipeline.terminal.options import QUIET, Option, with_options
from regnum.storage.wording import counted, listing, printable

if TYPE_CHECKING:
    from regnum.pipeline.genomes.download.genomes import Download

_OUTPUT = click.option("-o", "--output", required=True, metavar="FOLDER", help="Where the files go.")


def _transfer_options(base_url: str) -> Option:
    return with_options(
        click.option("--dry-run", is_flag=True, help="Say what would be fetched, and leave FOLDER alone."),
        click.option("--base-url", default=base_url, metavar="URL", help="The server, or a mirror of it."),
        click.option("--rate", default=choices.REQUESTS_PER_SECOND, metavar="N", help="Requests per second, at most."),
        click.option("--retries", default=choices.RETRIES, metavar="N", help="Further tries after a passing fault."),
        QUIET,
    )


@click.group(short_help="Fetch genomes, the NCBI taxonomy or Pfam.", context_settings={"show_default": True})
def download() -> None:
    """Fetch genomes, the NCBI taxonomy or Pfam, and verify them. The same command resumes a download.

    \b
      regnum download genomes --taxon Helicobacter --one-per-species -o helicobacter
      regnum download pfam -o pfam
    """


@download.command(short_help="Genomes from NCBI, by taxon or by accession.")
@click.argument("accessions", nargs=-1, metavar="[ACCESSION]...")
@_OUTPUT
@click.option("--taxon", "taxa", multiple=True, metavar="NAME|TAXID", help="With all below it. May be repeated.")
@click.option("--from-file", metavar="FILE", help="Accessions, one at the start of each line.")
@click.option("--source", type=click.Choice(list(choices.SOURCES)), default="refseq", help="Where to look for a taxon.")
@click.option(
    "--group",
    type=click.Choice(choices.GROUPS),
    metavar="GROUP",
    help=f"Search only this group's smaller catalogue: {', '.join(choices.GROUPS)}.",
)
@click.option(
    "--level",
    "levels",
    type=click.Choice(list(choices.LEVELS)),
    multiple=True,
    help="Only this assembly level. May be repeated.",
)
@click.option("--reference-only", is_flag=True, help="Only NCBI's reference and representative genomes.")
@click.option("--one-per-species", is_flag=True, help="Each species' reference, else its most complete assembly.")
@click.option(
    "--files",
    type=click.Choice(list(choices.FILES)),
    default="gff",
    help="GFF with the assembly's FASTA, CDS FASTA (the lightest), or GenBank flat files.",
)
@click.option("--taxdump", metavar="PATH", help="A taxonomy that you already have.")
@click.option("--cache", metavar="FOLDER", help="Where catalogues are kept for a day. [default: your cache folder]")
@click.option("--connections", default=choices.CONNECTIONS, metavar="N", help="Genomes fetched at a time.")
@click.option("--allow-failures", is_flag=True, help="Exit with 0, not 3, when some genomes fail.")
@_transfer_options(choices.NCBI_URL)
def genomes(*, allow_failures: bool, **arguments: Any) -> None:
    """Fetch genomes into a folder that every analysis reads as it is.

    An ACCESSION with no version means the newest. A genome with no annotation comes as its FASTA alone.

    \b
      regnum download genomes --taxon "Helicobacter pylori" --level complete -o hpylori --dry-run
      regnum download genomes GCF_000005845.2 GCF_000009045 --files cds -o references
    """
    with interrupts.deferred():  # while libraries load, Ctrl-C would turn into import errors
        from regnum.pipeline.genomes.download.genomes import download_genomes

    done = download_genomes(**arguments)
    if arguments["dry_run"]:
        _print_selection(done)
    else:
        _print_summary(done, quiet=arguments["quiet"])
    if done.failed and not allow_failures:
        click.get_current_context().exit(3)


@download.command(short_help="The NCBI taxonomy.")
@_OUTPUT
@_transfer_options(choices.NCBI_URL)
def taxonomy(**arguments: Any) -> None:
    """Fetch NCBI's taxdump.tar.gz, or bring it up to date.

    \b
      regnum download taxonomy -o taxonomy
    """
    with interrupts.deferred():
        from regnum.pipeline.genomes.download.databases import download_taxonomy

    download_taxonomy(**arguments)


@download.command(short_help="Pfam's profiles and clans.")
@_OUTPUT
@click.option("--release", default="current", metavar="NUMBER", help="Name one for results that can be repeated.")
@_transfer_options(choices.PFAM_URL)
def pfam(**arguments: Any) -> None:
    """Fetch Pfam-A.hmm.gz and Pfam-A.clans.tsv.gz of one release.

    \b
      regnum download pfam --release 37.0 -o pfam
    """
    with interrupts.deferred():
        from regnum.pipeline.genomes.download.databases import download_pfam

    download_pfam(**arguments)


def _print_selection(done: "Download") -> None:
    for assembly in done.selected:
        click.echo("\t".join(map(printable, (assembly.accession, assembly.level, assembly.organism))))
    if done.failed:
        click.echo(printable(f"Not found:{done.describe_failures()}"), err=True)


def _print_summary(done: "Download", *, quiet: bool) -> None:
    """The last line holds the counts, for whoever reads only the end of a log."""
    from regnum.pipeline.genomes.download.genomes import FAILURES

    lines = []
    if done.unannotated and not quiet:
        lines.append(f"FASTA alone for {counted(len(done.unannotated), 'genome')} with no annotation:")
        lines[-1] += listing(done.unannotated, 5)
    if done.failed:
        lines.append(f"Failed (all are in {done.path / FAILURES}):{done.describe_failures()}")
    if done.failed or not quiet:
        lines.append(
            f"{done.path}: {len(done.fetched):,} fetched, {len(done.unchanged):,} unchanged, "
            f"{len(done.failed):,} failed."
        )
    for line in lines:
        click.echo(printable(line), err=True)
