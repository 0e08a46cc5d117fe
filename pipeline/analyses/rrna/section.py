"""The rRNA section of the report."""

from collections.abc import Iterator, Mapping
from typing import Any

from regnum.kernels.phylo.agreement import Splits, resolved
from regnum.pipeline.analyses.rrna import figures
from regnum.pipeline.analyses.rrna.alignments import ROWS
from regnum.pipeline.analyses.rrna.model_tables import RATES, WINDOWS
from regnum.pipeline.analyses.rrna.options import FEW_ROWS, MOST_ROWS
from regnum.pipeline.analyses.rrna.trees import PREFERRED, TREES, shortest_branch
from regnum.pipeline.genomes.groups import telling_rank
from regnum.pipeline.report.blocks import Block, Heading, Listing, Note, Section
from regnum.pipeline.report.citations import NEIGHBOUR_JOINING, PYHMMER
from regnum.pipeline.report.source import Source
from regnum.pipeline.report.wording import in_words
from regnum.storage.formats.gtdb import RANKS
from regnum.storage.formats.newick import parse_newick
from regnum.storage.wording import counted

_MOST_ALIGNMENTS = 8
_METHODS = (
    "rRNA is recoded in 20 states, four for single bases and sixteen for pairs, and a rate matrix is estimated from "
    "pairs of sequences (Smith et al. 2004). That paper's estimator, of sliding windows, is always run; its formulas "
    "are our reconstruction. It often finds no valid window, so the default is an estimator of our own: the "
    "composite likelihood of neighbouring sequences, with a rate for each site. The default matrices are our fits to "
    "public alignments, not the paper's.",
    "Genes are found by seeds and Rfam's profiles, and aligned to those by sequence alone. Distances and trees are by "
    "maximum likelihood under the matrix; the search moves subtrees from a neighbour-joining start, and the "
    "bootstrap resamples coded sites, so that pairs stay whole. The details of OTRNA and the DNA models are our "
    "reconstruction.",
)
_CITATIONS = (
    "Smith AD, Lui TWH, Tillier ERM (2004). Empirical models for substitution in ribosomal RNA. Mol Biol Evol 21: 419.",
    NEIGHBOUR_JOINING,
    "Tillier ERM, Collins RA (1998). Genetics 148: 1993. [OTRNA]",
    PYHMMER,
)


def section(source: Source) -> Section:
    findings: list[str] = []
    blocks = list(_genes(source, findings))
    sizes = source.frame("SELECT alignment, count(*) AS n FROM rrna_rows GROUP BY 1 ORDER BY 1")
    units = sorted(sizes.to_dict("records"), key=lambda row: (row["alignment"] != "SSU", row["alignment"] != "LSU"))
    for row in units[:_MOST_ALIGNMENTS]:
        blocks += _alignment(source, row["alignment"], row["n"], findings)
    if len(units) > _MOST_ALIGNMENTS:
        blocks.append(
            Note(f"{_MOST_ALIGNMENTS} of {len(units):,} alignments are drawn. rrna_trees and trees/ have all.")
        )
    blocks.append(figures.correction_figure(source))
    if source.has("rrna_split_recovery"):
        blocks += _study(source, findings)
    return Section("rRNA", findings, blocks, _METHODS, _CITATIONS, list(_limits(source)))


def _limits(source: Source) -> Iterator[str]:
    best = source.frame(
        """SELECT alignment, n_rows, n_sites, newick FROM rrna_trees
        QUALIFY row_number() OVER (PARTITION BY alignment ORDER BY list_position($1, method)) = 1
        ORDER BY alignment != 'SSU', alignment != 'LSU', alignment LIMIT $2""",
        list(PREFERRED),
        _MOST_ALIGNMENTS,
    )
    too_few, too_alike = [], []
    for unit, n_rows, n_sites, newick in best.to_numpy():
        if n_rows < 4:
            too_few.append(unit)
        elif 2 * (n := len(Splits.of_tree(resolved(parse_newick(newick), shortest_branch(n_sites))))) < n_rows - 3:
            too_alike.append(f"{n:,} of {n_rows - 3:,} in {unit}")
    if too_few:
        yield f"With under 4 sequences, the tree of {in_words(too_few)} has no split to find."
    if too_alike:
        yield (
            f"The sequences are too alike for a tree. Inner branches that bear a change: {in_words(too_alike)}. The "
            "order of the others is arbitrary, and one misassembled gene makes a long branch. For strains, take the "
            "core-gene tree of regnum flux."
        )


def _genes(source: Source, findings: list[str]) -> Iterator[Block]:
    genomes = source.frame("""SELECT genome_id, status, n_ssu, n_lsu FROM rrna_genomes
        ORDER BY status = 'found', count(*) OVER (PARTITION BY n_ssu, n_lsu), 1""")
    if genomes.empty:
        return
    with_ssu = genomes["n_ssu"][genomes["n_ssu"].fillna(0) > 0]
    copies = " to ".join(map(str, sorted({with_ssu.min(), with_ssu.max()})))
    findings.append(
        f"The SSU gene was found in {len(with_ssu):,} of {counted(len(genomes), 'genome')}"
        + (f", in {copies} {'copy' if copies == '1' else 'copies'}." if len(with_ssu) else ".")
    )
    yield Listing(
        "rrna_genomes",
        "rRNA genes",
        "Drafts often merge the copies or lack them. Incomplete genomes come first, and then the rarest counts.",
        genomes,
        10,
    )
    if n_without := int((genomes["status"] == "no DNA").sum()):
        yield Note(
            f"Only genes or proteins were given for {counted(n_without, 'genome')}. Add the assembly, or a GenBank "
            "file."
        )


def _alignment(source: Source, unit: str, n_rows: int, findings: list[str]) -> Iterator[Block]:
    yield Heading(f"{unit}: {counted(n_rows, 'sequence')}")
    yield from source.notes(ROWS, unit=unit)
    summaries = source.frame("FROM rrna_model_summary WHERE alignment = $1", unit).to_dict("records")
    if not summaries:
        yield Note(
            f"There is no model or tree. They need 2 to {MOST_ROWS:,} sequences; of more, take one for each species."
        )
        return
    (summary,) = summaries
    found = source.frame(
        """SELECT method, n_rows AS tips, n_sites AS sites, round(log_likelihood, 2)::VARCHAR AS log_likelihood, alpha,
            tree_length, n_replicates AS replicates, mean_support
        FROM rrna_trees WHERE alignment = $1 ORDER BY list_position($2, method)""",
        unit,
        list(PREFERRED),
    )
    finding = (
        f"{unit}: {counted(n_rows, 'sequence')} of {summary['n_sites']:,} coded sites. The model is {summary['model']}."
    )
    if len(found) and found["replicates"].iloc[0]:
        finding += (
            f" The tree's branches have a mean bootstrap support of {found['mean_support'].fillna(0).iloc[0]:.0f}%."
        )
    findings.append(finding)

    yield from figures.tree_figures(source, unit, _taxa(source, unit))
    if len(found) and not found["replicates"].any() and n_rows > FEW_ROWS:
        yield Note(
            f"With over {FEW_ROWS} sequences, supports and the DNA trees are made only with --bootstrap N and "
            "--methods."
        )
    yield from source.notes(TREES, unit=unit)
    yield Listing(
        f"rrna_{unit}_trees",
        f"The trees of {unit}",
        "Likelihoods under different codings cannot be compared, since the data differ. Compare splits and supports.",
        found,
    )
    yield Listing(
        f"rrna_{unit}_splits",
        "How the trees differ",
        "The Robinson-Foulds distance counts the splits that only one of two trees has, even those without length, "
        "which among equal sequences are arbitrary.",
        source.frame("SELECT * EXCLUDE alignment FROM rrna_tree_distances WHERE alignment = $1", unit),
        4,
    )
    yield from figures.model_figures(source, unit, (summary["c1"], summary["c2"]))
    yield from source.notes(RATES, WINDOWS, unit=unit)
    yield Listing(
        f"rrna_{unit}_estimator",
        f"The paper's estimator on {unit}",
        "A window is usable if it holds all 20 states, and valid if its eigenvalues and rates are all positive. The "
        "paper's residuals were under 0.1.",
        source.frame(
            """SELECT n_pairs_used AS pairs, window_width AS width, n_usable AS usable, n_positive AS positive,
                n_valid AS valid, c1, c2, residual_valid AS residual
            FROM rrna_model_summary WHERE alignment = $1""",
            unit,
        ),
    )


def _taxa(source: Source, unit: str) -> Mapping[str, str]:
    if unit in source.snapshot.state.named_units:
        rows = source.frame("SELECT name, taxon FROM rrna_rows WHERE alignment = $1 AND taxon NOT NULL", unit)
        return dict(zip(rows["name"], rows["taxon"], strict=True))
    samples = source.samples
    column = source.settings.get("group_by") or telling_rank({rank: samples.taxa(rank) for rank in RANKS})
    return {genome: taxon for genome, taxon in zip(samples.ids, samples.taxa(column), strict=True) if taxon}


def _study(source: Source, findings: list[str]) -> Iterator[Block]:
    study: Mapping[str, Any] = source.settings["rrna_study"]
    shares = source.frame(
        "SELECT method, sum(count) / sum(n_replicates) FROM rrna_split_recovery GROUP BY 1 ORDER BY 2 DESC, 1"
    )
    findings.append(
        f"In {counted(study['replicates'], 'simulated alignment')} of {study['sites']:,} sites, the share of true "
        "splits found was " + ", ".join(f"{share:.1%} by {method}" for method, share in shares.to_numpy()) + "."
    )
    yield Heading("Simulation study")
    yield figures.study_figure(source)
