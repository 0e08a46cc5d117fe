"""What `compare` takes from it."""

from regnum.pipeline.analyses.lengths.analysis import LONG
from regnum.pipeline.offers import Headline, Offer
from regnum.storage.results.log import State


def offer(_: State) -> Offer:
    return Offer([Headline("n_long", "number of long genes", LONG)])
