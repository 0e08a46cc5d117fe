"""The command of the domain-grammar analysis."""

from typing import Any

import click

from regnum.pipeline.analyses.grammar.choices import Distance, Mode, NegativeBranches, Overlaps, Words
from regnum.pipeline.terminal.computing import Computing, finish
from regnum.pipeline.terminal.display import print_report_path
from regnum.pipeline.terminal.options import (
    GENE_OPTIONS,
    INPUT_OPTIONS,
    KINSHIP_OPTIONS,
    RUN_OPTIONS,
    WORK_OPTIONS,
    choice,
    with_options,
)

_TREE = "trees/grammar.nwk"
_GAINS = "SELECT count(*), count(gain), median(gain), min(gain), max(gain) FROM grammar_entropy"


OPTIONS_IN_RUN = (
    click.option(
        "--pfam", metavar="HMM", help="Pfam-A.hmm or its folder, to search proteins that come without domains."
    ),
    choice("search", Mode, "exact takes no shortcut; fast loses about 1 domain in 1,000. [default: default]"),
    click.option("--clans", metavar="TSV", help="Pfam-A.clans.tsv. [default: the one beside the HMMs]"),
    choice("words", Words, "A family's clan where it has one, as in the paper; or the family. [default: clan]"),
    click.option("--gene-map", metavar="TSV", help="Columns protein and gene, to keep one isoform of each gene."),
    choice("overlaps", Overlaps, "Which of two overlapping hits is kept. [default: score]"),
    click.option("--shuffles", type=int, metavar="N", help="Of each genome's domains. [default: 100]"),
    click.option(
        "--vocabulary", type=click.IntRange(min=0), metavar="V", help="Words, for smoothing. [default: all seen]"
    ),
    choice("distance", Distance, "How cross-entropy is set against a genome's own. [default: ratio]"),
    choice("negative-branches", NegativeBranches, "In the neighbour-joining tree. [default: keep]"),
    click.option("--signature-by", metavar="COLUMN|lineage", help="The classes of the signatures. [default: lineage]"),
    click.option(
        "--signature-proteins",
        type=click.IntRange(min=0),
        metavar="N",
        help="Signatures use genomes with more proteins. [default: 1000]",
    ),
    click.option("--pfam2go", metavar="FILE", help="GO terms by family, to describe the signatures."),
    click.option("--go-terms", metavar="TSV", help="GO terms by protein, which go before those."),
)


@click.command(cls=Computing, short_help="Entropies of protein-domain order, a tree from them, and clade signatures.")
@with_options(*INPUT_OPTIONS, *RUN_OPTIONS, *OPTIONS_IN_RUN, *GENE_OPTIONS, *KINSHIP_OPTIONS, *WORK_OPTIONS)
def grammar(*, allow_failures: bool, **arguments: Any) -> None:
    """Read each protein as a sentence of domains, and measure what one domain says of the next (Yu et al. 2019).

    INPUT is proteomes or genomes, or their domains from hmmsearch, hmmscan, pfam_scan, InterProScan, Pfam's proteome
    files or a plain table.

    \b
      regnum download pfam -o pfam
      regnum grammar genomes/ --pfam pfam -o results
      regnum grammar annotations/ --clans pfam/Pfam-A.clans.tsv.gz -o results
    """
    from regnum.pipeline.analyses.grammar.api import grammar

    results = grammar(**arguments)
    if not arguments["quiet"] and "grammar_entropy" in results.tables:
        ((n, n_with_domains, *gains),) = results.execute(_GAINS, lambda cursor: cursor.fetchall())
        lines = (
            ["The median gain is {:.2f} bits, and the range {:.2f} to {:.2f}.".format(*gains)] if n_with_domains else []
        )
        lines += [f"{n - n_with_domains:,} of the genomes have no domain; grammar_entropy.status says why."] * (
            n > n_with_domains
        )
        status = results.status()
        if n_without := status.n_genomes - n:
            lines.append(f"{n_without:,} stored genomes are not in the grammar. Give their files to add them.")
        lines += [f"Tree: {results.folder.url(_TREE)}" for each in status.items if each.path == _TREE]
        print_report_path(results, *lines, *results.notes("grammar_trees"), with_path=False)
    finish(results, quiet=arguments["quiet"], allow_failures=allow_failures)


COMMANDS = (grammar,)
