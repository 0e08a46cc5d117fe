"""The commands that compute."""

from typing import TYPE_CHECKING, Any

import click

from regnum.pipeline.cli.display import print_query, print_summary
from regnum.pipeline.cli.options import INPUT_OPTIONS, RUN_OPTIONS, with_options

if TYPE_CHECKING:
    from regnum.pipeline.results import Results


def _finish(results: "Results", *, quiet: bool, allow_failures: bool) -> None:
    print_summary(results, quiet=quiet)
    if results.summary and results.summary.failed and not allow_failures:
        click.get_current_context().exit(3)


@click.command(short_help="Codon counts, per-gene bias metrics and the distance D.")
@with_options(*INPUT_OPTIONS, *RUN_OPTIONS)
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

    INPUT is files, folders, zips or patterns: GenBank, EMBL, GFF3 or GTF with DNA, CDS FASTA or bare assemblies,
    plain or compressed. Options that affect results are stored,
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
