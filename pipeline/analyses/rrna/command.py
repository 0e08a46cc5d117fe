"""The commands of the rRNA analysis."""

from typing import Any

import click

from regnum.pipeline.analyses.rrna.choices import DnaModel, Estimator
from regnum.pipeline.terminal.computing import Computing, finish
from regnum.pipeline.terminal.display import print_query, print_report_path
from regnum.pipeline.terminal.options import (
    GROUP_BY,
    INPUT_OPTIONS,
    RUN_OPTIONS,
    WORK_OPTIONS,
    choice,
    switch,
    with_options,
)

OPTIONS_IN_RUN = ()
_CODING_OPTIONS = (
    click.option("--structure", metavar="FILE", help="Dot-bracket, for aligned FASTA without a record SS_cons."),
    click.option("--reference", metavar="NAME", help="The row whose ungapped sequence the structure describes."),
    click.option("--alignment-id", metavar="ID", help="Which of a Stockholm file's alignments."),
    click.option("--keep-inserts", is_flag=True, help="Keep the columns in which Stockholm's RF line has a gap."),
    click.option("--drop-pseudoknots", is_flag=True, help="Take their bases as unpaired."),
    click.option("--row-structures", is_flag=True, help="Unpair what a row's own #=GR SS line leaves unpaired."),
    click.option("--ends-are-gaps", is_flag=True, help="Take gaps at a row's ends as deletions, not as missing data."),
)
_STATUSES = "SELECT status, count(*) FROM rrna_genomes GROUP BY 1 ORDER BY 2 DESC, 1"
_NO_TREE = (
    "There is no tree: it takes two genomes or rows with the same gene. A file counts as one genome; if it holds "
    "the rRNA of many, give it with --alignment."
)
_TREES = """
SELECT alignment, t.method, t.n_rows AS tips, s.method AS model, round(log_likelihood, 2)::VARCHAR AS log_likelihood,
    round(t.alpha, 3) AS alpha, round(mean_support) AS support,
    'trees/' || alignment || '.' || t.method || '.nwk' AS file
FROM rrna_trees t JOIN rrna_model_summary s USING (alignment) WHERE t.method IN ('fixed', 'ml', 'nj') ORDER BY 1, 2
"""


@click.command(cls=Computing, short_help="rRNA substitution models, and trees with support.")
@with_options(*INPUT_OPTIONS, *RUN_OPTIONS, GROUP_BY)
@click.option(
    "--alignment", metavar="FILE", help="In place of genomes: Stockholm, aligned or unaligned FASTA, or coded rows."
)
@click.option(
    "--name", help="What that is stored as; alone, it gives a stored one other options. [default: the file's name]"
)
@with_options(*_CODING_OPTIONS)
@click.option(
    "--model",
    metavar="PAML|NAME|fit|auto",
    help="A file, a default such as SSU_bacteria, or fit. [default: auto, which fits if the data suffice]",
)
@choice("estimator", Estimator, "Fit by this; windows is the paper's. [default: neighbours]")
@click.option("--window", metavar="WIDTH|auto", help="Of the paper's windows, in divergence. [default: auto]")
@switch("clip", "Set a window's negative rates to 0, so that it can be used.")
@click.option("--min-shared-sites", type=int, metavar="N", help="For a pair of rows to count. [default: 200]")
@click.option("--gamma", metavar="ALPHA|estimate|none", help="The shape of the rates across sites. [default: estimate]")
@click.option("--gamma-categories", type=int, metavar="N", help="[default: 4]")
@click.option(
    "--methods",
    metavar="LIST|auto",
    help="Of nj,ml,dna_nj,dna_ml,otrna_nj. [default: all up to 100 rows; nj,ml up to 1,000; then nj]",
)
@choice("dna-model", DnaModel, "For the DNA methods. [default: f84]")
@click.option("--bootstrap", metavar="N|auto", help="Replicates. [default: 100 up to 100 rows, else 0]")
@click.option("--tree", metavar="NEWICK|none", help="Fit this tree's lengths, and search for no other.")
@click.option("--fix-lengths", is_flag=True, default=None, help="Keep its lengths too.")
@click.option(
    "--outgroup",
    metavar="ID|none",
    multiple=True,
    help="Root the trees between these and the rest. [default: the midpoint]",
)
@with_options(*WORK_OPTIONS)
def rrna(*, allow_failures: bool, **arguments: Any) -> None:
    """Find rRNA genes, fit a substitution model of bases and base pairs (Smith et al. 2004), and build trees.

    INPUT is genomes with their DNA, annotated or bare. Trees go to RESULTS/trees and models to RESULTS/models.

    \b
      regnum rrna genomes/ -o results
      regnum rrna --alignment ssu.sto --bootstrap 100 -o results
    """
    from regnum.pipeline.analyses.rrna.api import rrna

    results = rrna(**arguments)
    if not arguments["quiet"]:
        notes = results.notes("rrna_rows", "rrna_rates", "rrna_trees")
        if results.summary and "rrna_genomes" in results.tables:
            counts = results.execute(_STATUSES, lambda cursor: cursor.fetchall())
            notes.insert(0, f"Genomes by their rRNA: {', '.join(f'{n:,} {status}' for status, n in counts)}.")
        if "rrna_trees" in results.tables:
            print_query(results, _TREES)
        else:
            notes.append(_NO_TREE)
        print_report_path(results, *notes, with_path=results.summary is None)
    finish(results, quiet=arguments["quiet"], allow_failures=allow_failures)


@click.command(cls=Computing, short_help="Simulate rRNA on a known tree, and see which methods find it.")
@click.option("-o", "--output", required=True, metavar="RESULTS", help="The results folder, new or with other results.")
@click.option("--tree", metavar="NEWICK", help="The true tree. [default: one of 20 taxa, with easy and hard branches]")
@click.option("--model", metavar="PAML|NAME", default="SSU_bacteria", show_default=True)
@click.option("--gamma", metavar="ALPHA|none", default="none", show_default=True)
@click.option("--sites", default=1071, show_default=True)
@click.option("--replicates", default=100, show_default=True)
@click.option("--seed", default=0, show_default=True)
@with_options(*WORK_OPTIONS)
def rrna_study(**arguments: Any) -> None:
    """Evolve rRNA along a tree, and count the true splits that the rRNA, OTRNA and DNA methods find.

    \b
      regnum rrna-study -o study
    """
    from regnum.pipeline.analyses.rrna.study import rrna_study

    results = rrna_study(**arguments)
    if not arguments["quiet"]:
        shares = "round(sum(count) / sum(n_replicates), 3) AS splits_found"
        print_query(results, f"SELECT method, {shares} FROM rrna_split_recovery GROUP BY 1 ORDER BY 2 DESC, 1")
        print_report_path(results)


@click.command(short_help="Turn a structural alignment into the 20-state code, or back.")
@click.argument("file")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE",
    help="FASTA, or PHYLIP if it ends in .phy; with --inverse, Stockholm.",
)
@click.option("--inverse", is_flag=True, help="From coded rows to bases; --structure may be the original alignment.")
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
@with_options(*_CODING_OPTIONS)
def recode(**arguments: Any) -> None:
    """Write each unpaired base and each base pair of FILE as one of 20 letters, which protein programs can read.

    \b
      regnum recode ssu.sto -o coded.fa
      regnum recode coded.fa --inverse --structure ssu.sto -o again.sto
    """
    from regnum.pipeline.analyses.rrna.api import recode

    recode(**arguments)


COMMANDS = (rrna, rrna_study, recode)
