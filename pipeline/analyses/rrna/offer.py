"""What `compare` takes from the rRNA analysis."""

from collections.abc import Collection, Iterator
from functools import partial

from regnum.pipeline.analyses.rrna.per_genome import GENOMES
from regnum.pipeline.analyses.rrna.trees import PREFERRED, TREES, shortest_branch
from regnum.pipeline.offers import Headline, MadeTree, Offer, TreeSource
from regnum.storage.formats.newick import parse_newick
from regnum.storage.results.log import State
from regnum.storage.results.snapshot import Snapshot

ALIKE_WITHIN = 0.01  # about ten changes of the SSU gene, by which the copies in one genome can differ too
_HEADLINES = (
    Headline("n_ssu", "number of SSU rRNA genes", GENOMES, least_spread=0.5),
    Headline("n_lsu", "number of LSU rRNA genes", GENOMES, least_spread=0.5),
)


def offer(state: State) -> Offer:
    return Offer(_HEADLINES, ("n_ssu",), trees=TreeSource((TREES,), partial(_trees, set(state.named_units))))


def _trees(supplied: Collection[str], inputs: Snapshot) -> Iterator[MadeTree]:
    """The best of each of the genomes' alignments. Those of the SSU gene stand for kinship."""
    rows = inputs.records(TREES.name)
    worst_first = sorted(rows, key=lambda row: -PREFERRED.index(row["method"]))
    best = {row["alignment"]: row for row in worst_first if row["alignment"] not in supplied}
    for alignment in sorted(best, key=lambda name: (not name.startswith("SSU"), name)):
        row = best[alignment]
        yield MadeTree(
            "fixed " * (row["method"] == "fixed") + f"{alignment} rRNA",
            parse_newick(row["newick"]),
            row["root"],
            shortest=shortest_branch(row["n_sites"]),
            alike_within=ALIKE_WITHIN if alignment.startswith("SSU") else None,
        )
