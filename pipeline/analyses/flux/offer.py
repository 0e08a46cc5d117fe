"""What `compare` takes from gene flux. A supplied table's columns are not the stored genomes, so it gives nothing."""

from collections.abc import Collection, Iterator
from functools import partial

from regnum.pipeline.analyses.flux.headlines import HEADLINES, clades_of_genomes
from regnum.pipeline.analyses.flux.matrix import COUNTS, GENOMES
from regnum.pipeline.analyses.flux.trees import CONTENT_TREES, TREES
from regnum.pipeline.offers import NEGLIGIBLE_LENGTH, Headline, MadeTree, Offer, TreeSource
from regnum.storage.formats.newick import parse_newick
from regnum.storage.results.log import State
from regnum.storage.results.snapshot import Snapshot

_HEADLINES = (
    Headline("flux_clade", "clade", HEADLINES, "clade"),
    Headline("n_families_present", "number of gene families present", HEADLINES),
    Headline("n_families_unique", "number of gene families that no other has", HEADLINES, least_spread=2),
    Headline("n_truncated", "number of truncated genes", HEADLINES, least_spread=2),
    Headline("truncated_share", "share of truncated genes", HEADLINES, least_spread=0.002),
)


def offer(state: State) -> Offer:
    trees = TreeSource((TREES, CONTENT_TREES, GENOMES), partial(_trees, set(clades_of_genomes(state))))
    return Offer(_HEADLINES, ("truncated_share",), clade="flux_clade", trees=trees)


def _trees(clades: Collection[str], inputs: Snapshot) -> Iterator[MadeTree]:
    """A branch needs half a substitution, or half an event, to be evidence."""
    for row in inputs.records(TREES.name):
        if row["clade"] in clades and row["source"] != "content":
            is_core = row["source"] == "core"
            name, shortest = ("core-gene", 0.5 / row["n_sites"]) if is_core else ("supplied flux", NEGLIGIBLE_LENGTH)
            tree = parse_newick(row["newick"])
            yield MadeTree(name, tree, row["root"], row["clade"], shortest, alike_within=0, is_supplied=not is_core)
    if not inputs.has(CONTENT_TREES.name):
        return
    genomes = inputs.read(GENOMES.name).to_pylist()
    n_families = {row["clade"]: sum(row[column.name] for column in COUNTS) for row in genomes}
    for row in inputs.read(CONTENT_TREES.name).to_pylist():
        if (clade := row["clade"]) in clades:
            yield MadeTree("gene-content", parse_newick(row["newick"]), row["root"], clade, 0.5 / n_families[clade])
