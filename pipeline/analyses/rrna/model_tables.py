"""The tables of an alignment's models, and the way back from them to the one that its trees use."""

import numpy as np

from regnum.kernels.phylo.models import Model
from regnum.kernels.substitution.coding import N_STATES, STATES
from regnum.pipeline.analyses.rrna.alignments import ALIGNMENT
from regnum.storage.results.schema import Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot

SUMMARY = Table(
    "rrna_model_summary",
    "An alignment, the model that its trees use, and what the paper's estimator made of it.",
    (
        ALIGNMENT,
        Column("n_rows", Kind.COUNT, "Rows"),
        Column("n_sites", Kind.COUNT, "Coded sites: unpaired columns and pairs of columns"),
        Column("n_pairs_used", Kind.TOTAL, "Pairs of rows that were counted"),
        Column("n_pairs_skipped", Kind.TOTAL, "Pairs with too few sites known in both rows"),
        Column("n_changes", Kind.TOTAL, "Differences between neighbouring rows: what a fit has to go on"),
        Column("method", Kind.LABEL, "What gave the model: neighbours, windows, pairs, default or supplied"),
        Column("model", Kind.TEXT, "The same in words, with the reason"),
        Column("alpha", Kind.FLOAT, "The gamma shape of the distances, as given or from up to 100 rows; null for none"),
        Column("n_categories", Kind.COUNT, "Of the gamma distribution"),
        Column("window_width", Kind.FLOAT, "In divergence"),
        Column("n_usable", Kind.COUNT, "Windows that hold every state"),
        Column("n_positive", Kind.COUNT, "Those of them whose eigenvalues are all positive"),
        Column("n_valid", Kind.COUNT, "Those of them whose rates are all positive too"),
        Column("c1", Kind.FLOAT, "Of the cubic P dD/dP = D (1 + c1 D + c2 D^2)"),
        Column("c2", Kind.FLOAT, "Of the same"),
        Column(
            "residual_valid", Kind.FLOAT, "The universal matrix's mean residual over the valid (or clipped) windows"
        ),
        Column("residual_usable", Kind.FLOAT, "The same over all usable windows"),
    ),
)
RATES = Table(
    "rrna_rates",
    "An entry of a rate matrix, scaled to one substitution per coded site.",
    (
        ALIGNMENT,
        Column("method", Kind.LABEL, "As in rrna_model_summary"),
        Column("is_used", Kind.FLAG, "Of the model that the trees use"),
        Column("from_state", Kind.LABEL, "A base, or a pair from its 5' side"),
        Column("to_state", Kind.LABEL, "The same"),
        Column("q", Kind.FLOAT, "The rate"),
        Column("r", Kind.FLOAT, "The exchangeability, q / pi_to; null on the diagonal"),
        Column("pi_to", Kind.FLOAT, "The frequency of to_state"),
    ),
)
WINDOWS = Table(
    "rrna_windows",
    "A window of divergence in the estimator of Smith et al. (2004). Windows overlap, so their number is no evidence.",
    (
        ALIGNMENT,
        Column("low", Kind.FLOAT, "The least share of differing sites in its pairs"),
        Column("high", Kind.FLOAT, "The share from which pairs are no longer in it"),
        Column("n_pairs", Kind.TOTAL, "Pairs of rows"),
        Column("observed", Kind.FLOAT, "The observed distance D"),
        Column("min_eigenvalue", Kind.FLOAT, "Of its mutability matrix"),
        Column("derivative", Kind.FLOAT, "P dD/dP"),
        Column("corrected", Kind.FLOAT, "The distance P, corrected for multiple hits"),
        Column("n_negative", Kind.FLOAT, "Negative rates in its rate matrix, of 190"),
        Column("is_valid", Kind.FLAG, "It has a rate matrix with none"),
        Column("residual", Kind.FLOAT, "How badly its rate matrix explains the valid windows, on average"),
    ),
)
SITES = Table(
    "rrna_sites",
    "A coded site of an alignment.",
    (
        ALIGNMENT,
        Column("site", Kind.COUNT, "From 1"),
        Column("column5", Kind.TOTAL, "The column of a pair's 5' base, from 1; null for a single base"),
        Column("column3", Kind.COUNT, "That of its 3' base, or of the single one"),
        Column("is_pseudoknot", Kind.FLAG, "A pair that crosses others"),
    ),
)


def rate_rows(unit: str, method: str, model: Model, *, is_used: bool) -> Rows:
    exchangeabilities = np.where(np.eye(N_STATES), np.nan, model.rate_matrix / model.frequencies)
    return RATES.rows(
        alignment=unit,
        method=method,
        is_used=is_used,
        from_state=np.repeat(STATES, N_STATES),
        to_state=np.tile(STATES, N_STATES),
        q=model.rate_matrix.ravel(),
        r=exchangeabilities.ravel(),
        pi_to=np.tile(model.frequencies, N_STATES),
    )


def stored_model(inputs: Snapshot) -> Model:
    (summary,) = inputs.read(SUMMARY.name).to_pylist()
    r, pi = inputs.grid(RATES.name, ["r", "pi_to"], method=[summary["method"]], from_state=STATES, to_state=STATES)[
        :, 0
    ]
    r = np.nan_to_num(r)
    return Model((r + r.T) / 2, pi[0], summary["alpha"], summary["n_categories"])
