"""What `compare` takes from the domain grammar."""

from collections.abc import Iterator

from regnum.pipeline.analyses.grammar.distances import TREES
from regnum.pipeline.analyses.grammar.tables import ENTROPY
from regnum.pipeline.offers import Headline, MadeTree, Offer, TreeSource
from regnum.storage.formats.newick import parse_newick
from regnum.storage.results.log import State
from regnum.storage.results.snapshot import Snapshot

_HEADLINES = (
    Headline("n_domains", "number of domains", ENTROPY, least_spread=3),
    Headline("h_unigram", "entropy of single domains", ENTROPY),
    Headline("h_bigram", "entropy of a domain given the one before", ENTROPY),
    Headline("gain", "gain of the domain grammar", ENTROPY),
    Headline("gain_architecture", "gain from architecture", ENTROPY, least_spread=0.01),
    Headline("gain_combination", "gain from combination", ENTROPY, least_spread=0.01),
)


def offer(_: State) -> Offer:
    return Offer(_HEADLINES, ("gain",), trees=TreeSource((TREES,), _trees))


def _trees(inputs: Snapshot) -> Iterator[MadeTree]:
    for row in inputs.records(TREES.name):
        yield MadeTree("grammar", parse_newick(row["newick"]), row["root"])
