"""The command of the codon analysis."""

from typing import Any

import click

from regnum.pipeline.analyses.codon.choices import Centre, Estimator
from regnum.pipeline.terminal.computing import Computing, finish
from regnum.pipeline.terminal.options import (
    GENE_OPTIONS,
    INPUT_OPTIONS,
    KINSHIP_OPTIONS,
    RUN_OPTIONS,
    WORK_OPTIONS,
    choice,
    switch,
    with_options,
)
from regnum.storage.wording import counted

_NO_REFERENCE = "have no delta_rg, as their annotation names too few ribosomal proteins. Give --reference-genes."

OPTIONS_IN_RUN = (
    click.option(
        "--keep-first-codon/--drop-first-codon",
        default=None,
        help="Score the start codon too, as codonW does. [default: drop]",
    ),
    click.option(
        "--reference-genes",
        metavar="TABLE",
        help="Highly expressed genes, for CAI, Fop, CBI and MELP. [default: ribosomal proteins]",
    ),
    click.option(
        "--codon-weights", metavar="TABLE", help="CAI weights and optimal codons: columns codon, cai_w, optimal."
    ),
    click.option(
        "--trna", metavar="TABLE", help="tRNA genes: tRNAscan-SE's table, or columns genome_id, anticodon, copies."
    ),
    switch("find-trna", "Search a prokaryote's DNA for tRNA genes, if none are given or annotated. [default: find]"),
    click.option(
        "--abundance",
        metavar="TABLE",
        help="Protein abundance: PaxDb's table, or columns genome_id, gene_id, abundance.",
    ),
    choice("estimator", Estimator, "The D that genomes are compared by. [default: d_ml]"),
    choice("atypical-centre", Centre, "What an atypical amino acid strays from. [default: median]"),
    click.option(
        "--gene-bootstrap",
        type=click.IntRange(min=0),
        metavar="N",
        help="Resample genes N times for an interval around D.",
    ),
)


@click.command(cls=Computing, short_help="Codon counts, per-gene bias metrics and the distance D.")
@with_options(*INPUT_OPTIONS, *RUN_OPTIONS, *OPTIONS_IN_RUN, *GENE_OPTIONS, *KINSHIP_OPTIONS, *WORK_OPTIONS)
def codon(*, allow_failures: bool, **arguments: Any) -> None:
    """Count codons, score every gene, measure the distance D, and compare the genomes in a report.

    INPUT is files, folders, zips or patterns: GenBank, EMBL, GFF3 or GTF with DNA, CDS FASTA or bare assemblies,
    plain or compressed. Options that affect results are stored, and later runs into the same folder inherit them.

    \b
      regnum codon genomes/ -o results
      regnum codon --samples samples.tsv --tree species.nwk -o results
    """
    from regnum.pipeline.analyses.codon.api import codon

    results = codon(**arguments)
    if not arguments["quiet"] and results.summary and results.summary.computed and "codon_references" in results.tables:
        origins = results.reading(lambda snapshot: snapshot.read("codon_references", ["genes_origin"]).column(0))
        if n := origins.null_count:
            click.echo(f"{n:,} of {counted(len(origins), 'genome')} {_NO_REFERENCE}", err=True)
    finish(results, quiet=arguments["quiet"], allow_failures=allow_failures)


COMMANDS = (codon,)
