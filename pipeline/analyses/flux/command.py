"""The commands of the gene-flux analysis."""

from typing import Any

import click

from regnum.pipeline.analyses.flux.choices import Breaks, ExportFormat, Preset, Query, Seeds, Unseen
from regnum.pipeline.terminal.completion import one_of, stored
from regnum.pipeline.terminal.computing import Computing, finish
from regnum.pipeline.terminal.display import print_query, print_report_path
from regnum.pipeline.terminal.options import (
    GENE_OPTIONS,
    GROUP_BY,
    INPUT_OPTIONS,
    RUN_OPTIONS,
    WORK_OPTIONS,
    choice,
    switch,
    with_options,
)
from regnum.storage.errors import RunError
from regnum.storage.wording import listing

_NOTES_SHOWN = 20
_MODELS = ("M00", "M0", "M0+pi", "M0+G+pi", "external_internal", "irreversible", "group_rates", "group_matrices")
_HOW_TO_READ = (
    "mu is events per family and unit of tree length; among few genomes, gamma rates (+G) can inflate it. "
    "flux_rates has gain, truncation and loss with intervals, and flux_branches the events on each branch."
)
_MAIN_FITS = """
WITH fits AS (SELECT *, if(is_mu_known, printf('%.4g', mu), NULL) AS rate FROM flux_fits)
SELECT clade, n_genomes AS genomes, main.n_families AS families, printf('%.4g', tree_length) AS tree_length, coding,
    main.model, main.rate AS mu, arg_min(other.model, other.aic) AS best_model,
    arg_min_null(other.rate, other.aic) AS its_mu
FROM fits main JOIN fits other USING (clade, coding) JOIN flux_trees USING (clade)
WHERE main.is_main GROUP BY ALL ORDER BY 1
"""


_CLADE_OPTIONS = (
    click.option(
        "--table", metavar="FILE", help="In place of genomes: Roary's, Panaroo's, PPanGGOLiN's or our states."
    ),
    click.option(
        "--name", help="The clade that the genomes join, or the table's name. [default: the folder's or file's]"
    ),
    click.option("--by", metavar="COLUMN|none", help="Make a clade of each value of this rank or sheet column."),
    switch("merged-paralogs", "In Panaroo's table, ids joined by ; are paralogs, not pieces of one gene."),
    switch("length-outliers-are-fragments", "Take Panaroo's _len marks as fragments."),
)
_PRESET = choice(
    "preset", Preset, "For gene families: E 1e-20 and 85% of the length, or 1e-10 and 70%. [default: strict]"
)
OPTIONS_IN_RUN = (
    click.option("--by", metavar="COLUMN|none", help="The clades of gene flux. [default: the genus, else close rRNA]"),
    _PRESET,
)
_STATE_OPTIONS = (
    _PRESET,
    click.option("--evalue", type=float, metavar="E", help="In place of the preset's."),
    click.option("--coverage", type=float, metavar="SHARE", help="In place of the preset's."),
    choice("query", Query, "The member that the DNA is searched for. [default: median]"),
    choice("breaks", Breaks, "The state of a gene that a contig's end cuts. [default: unsure]"),
    switch("stops-truncate", "Call a full-length match with a stop codon a fragment."),
    choice("seeds", Seeds, "What alignments start from. [default: auto, by the divergence]"),
    switch("exact", "Compare every distinct protein, not one of each near-identical set."),
    click.option("--search-size", type=int, metavar="RESIDUES", help="For E-values. [default: the clade's]"),
)
_TREE_OPTIONS = (
    click.option("--tree", metavar="NEWICK|core|content", help="To fit on. [default: core; for a table, content]"),
    click.option(
        "--outgroup", metavar="ID|none", multiple=True, help="Root between these and the rest. [default: midpoint]"
    ),
    click.option("--min-branch-length", type=float, metavar="LENGTH", help="Raise shorter branches to this."),
    switch("content-tree", "Also build a tree from gene content. [default: up to 100 genomes]"),
)
_MODEL_OPTIONS = (
    click.option(
        "--models",
        metavar="LIST|all",
        shell_complete=one_of(*_MODELS),
        help=f"Of {','.join(_MODELS)}. [default: all]",
    ),
    click.option("--codings", metavar="LIST|all", help="Of pfa,f_as_a,f_as_p. [default: all]"),
    choice("unobservable", Unseen, "What the table cannot hold. [default: no_present]"),
    click.option("--min-genomes", type=int, metavar="N", help="The table holds only families whole in N genomes."),
    click.option("--gamma-categories", type=int, metavar="N", help="[default: 8]"),
    switch("gamma-medians", "Rate categories at their medians, as in markophylo, not their means."),
    click.option(
        "--branch-group",
        metavar="NAME=[clade:|crown:|stem:]ID,ID",
        multiple=True,
        help="Branches with their own rates: these tips', or those of their clade with, without or only its stem.",
    ),
    switch("free-root", "Give the irreversible model its own frequencies at the root."),
    click.option("--bootstrap", type=int, metavar="N", help="Take intervals from N resamplings of the families."),
    click.option("--main-model", metavar="NAME|best", help="For the history and the report's rates. [default: M0+pi]"),
    switch("history", "Ancestral states, events per branch and expected patterns. [default: history]"),
    switch("robustness", "Repeat under both presets and all three queries, and compare the closest pair."),
    click.option("--pair", metavar="ID,ID|none", help="Lengths and Ka/Ks of these genomes' reciprocal best hits."),
)


@click.command(cls=Computing, short_help="Gene families, truncated genes, and rates of gain and loss.")
@with_options(*INPUT_OPTIONS, *RUN_OPTIONS, *_CLADE_OPTIONS, *_STATE_OPTIONS, *_TREE_OPTIONS, *_MODEL_OPTIONS)
@with_options(*GENE_OPTIONS, GROUP_BY, *WORK_OPTIONS)
def flux(*, allow_failures: bool, **arguments: Any) -> None:
    """Call each gene family present, fragment or absent in each genome, and fit rates on a tree (Hao & Golding 2010).

    INPUT is related prokaryotes with their DNA, annotated or bare: strains of a species, or up to an order.

    \b
      regnum flux strains/ -o results
      regnum flux --samples samples.tsv --by genus -o results
      regnum flux --table gene_presence_absence.csv --tree core.nwk -o results
    """
    from regnum.pipeline.analyses.flux.api import flux

    results = flux(**arguments)
    if not arguments["quiet"]:
        if {"flux_fits", "flux_trees"} <= set(results.tables):
            print_query(results, _MAIN_FITS)
            click.echo(_HOW_TO_READ, err=True)
        notes = results.notes("flux_families", "flux_trees", "flux_fits")
        notes[_NOTES_SHOWN:] = ["The table notes has more."] * (len(notes) > _NOTES_SHOWN)
        print_report_path(results, *notes, with_path=results.summary is None)
    finish(results, quiet=arguments["quiet"], allow_failures=allow_failures)
    if "flux_states" not in results.tables:
        reasons = results.notes("flux_families") if arguments["quiet"] else []
        raise RunError(f"no clade has states.{listing(reasons)}")


@click.command(short_help="Write a clade's states as Roary or Panaroo would.")
@click.argument("results")
@click.option("-o", "--output", required=True, metavar="FILE", help="The file to write.")
@click.option(
    "--clade",
    metavar="NAME",
    shell_complete=stored(lambda state: state.units_of("flux")),
    help="Needed if there are several.",
)
@choice("format", ExportFormat, "[default: rtab for a .Rtab file, panaroo for .csv, else states]")
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
def export_states(**arguments: Any) -> None:
    """Write the states of a clade of RESULTS as a table with a row per family and a column per genome.

    \b
      regnum export-states results --clade strains -o strains.states.tsv
      regnum export-states results --clade strains --format roary -o roary.csv
    """
    from regnum.pipeline.analyses.flux.export import export_states

    export_states(**arguments)


COMMANDS = (flux, export_states)
