"""What a clade's main model says of its ancestors and branches, and how well it explains the patterns."""

from collections.abc import Iterator

import numpy as np

from regnum.kernels.flux.fitting import FluxFit
from regnum.kernels.flux.history import expected_counts, frequency_spectrum, reconstruct
from regnum.kernels.flux.observations import Observations
from regnum.kernels.flux.options import EVENTS, STATE_LETTERS
from regnum.kernels.flux.states import LETTERS, StateTable
from regnum.kernels.text.spans import Spans
from regnum.pipeline.analyses.flux.matrix import CLADE, FAMILY_ID
from regnum.storage.results.schema import Column, Kind, Rows, Table
from regnum.storage.results.strings import to_column

_MOST_PATTERNS, _SURELY_ABSENT = 250, 0.99
_NODE = Column("node", Kind.LABEL, "A genome, or an ancestor as trees/<clade>.nwk names it")
_COUNTS = (
    Column("observed", Kind.COUNT, "Families"),
    Column("expected", Kind.FLOAT, "Under the model of flux_branches"),
)

BRANCHES = Table(
    "flux_branches",
    "A node and the branch above it, under the clade's main model. Counts are expectations over the observed families.",
    (
        CLADE,
        Column("coding", Kind.LABEL, "As in flux_fits"),
        Column("model", Kind.LABEL, "As in flux_fits"),
        _NODE,
        Column("parent", Kind.LABEL, "Null for the root, as is all that concerns the branch"),
        Column("is_tip", Kind.FLAG, "It is a genome"),
        Column("length", Kind.FLOAT, "Of the branch"),
        Column("n_present", Kind.FLOAT, "Whole genes at the node"),
        Column("n_fragment", Kind.FLOAT, "Fragments at the node"),
        *(Column(name, Kind.FLOAT, f"Changes from {LETTERS[a]} to {LETTERS[b]}") for name, (a, b) in EVENTS[3].items()),
    ),
)
ANCESTORS = Table(
    "flux_ancestral_states",
    "A family in an ancestor, under the model of flux_branches. Without a row it was absent with over "
    f"{_SURELY_ABSENT:.0%}.",
    (
        CLADE,
        _NODE,
        FAMILY_ID,
        Column("present", Kind.SCORE, "The chance that it was whole"),
        Column("fragment", Kind.SCORE, "The chance that it was a fragment"),
    ),
)
PATTERNS = Table(
    "flux_patterns",
    f"One of a clade's {_MOST_PATTERNS} commonest patterns without a ?.",
    (CLADE, Column("pattern", Kind.TEXT, "A state for each genome, in the order of their ids"), *_COUNTS),
)
SPECTRUM = Table(
    "flux_spectrum",
    "The families that are whole in a given number of a clade's genomes.",
    (CLADE, Column("n_genomes", Kind.COUNT, "That number"), *_COUNTS),
)
TABLES = (BRANCHES, ANCESTORS, PATTERNS, SPECTRUM)


def rows(clade: str, table: StateTable, observations: Observations, fit: FluxFit) -> Iterator[Rows]:
    tree, n_states = observations.tree, observations.n_states
    posteriors, events = reconstruct(observations, fit)
    events[0], sizes = np.nan, posteriors.sum(axis=1, dtype=np.float64)
    is_tip = np.isin(np.arange(len(tree.parents)), tree.tips)
    yield BRANCHES.rows(
        clade=clade,
        coding=observations.coding,
        model=fit.model,
        node=tree.labels,
        parent=[None, *(tree.labels[parent] for parent in tree.parents[1:].tolist())],
        is_tip=is_tip,
        length=tree.lengths,
        n_present=sizes[:, -1],
        n_fragment=sizes[:, 1] if n_states == 3 else None,
        **dict.fromkeys(EVENTS[3]) | {name: events[:, a, b] for name, (a, b) in EVENTS[n_states].items()},
    )

    families = Spans.of(table.families)[observations.kept]
    for node in np.flatnonzero(~is_tip).tolist():
        chances = posteriors[node, listed := np.flatnonzero(posteriors[node, :, 0] <= _SURELY_ABSENT)]
        yield ANCESTORS.rows(
            clade=clade,
            node=tree.labels[node],
            family_id=to_column(families[listed]),
            present=chances[:, -1],
            fragment=chances[:, 1] if n_states == 3 else None,
        )

    patterns, observed = observations.commonest_patterns(_MOST_PATTERNS)
    letters = np.frombuffer(STATE_LETTERS[n_states].encode(), np.uint8)[patterns.T]
    expected = expected_counts(observations, fit, patterns)
    yield PATTERNS.rows(
        clade=clade, pattern=[row.tobytes().decode() for row in letters], observed=observed, expected=expected
    )
    spectrum = frequency_spectrum(observations, fit)
    yield SPECTRUM.rows(clade=clade, n_genomes=np.arange(len(spectrum.observed)), **spectrum._asdict())
