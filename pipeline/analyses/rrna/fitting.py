"""Fit an alignment's models, and choose the one that its trees use."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, ClassVar

import numpy as np

from regnum.kernels.phylo.alignment import Alignment, distinct_rows
from regnum.kernels.phylo.fitting import Free, fit_tree
from regnum.kernels.phylo.models import Model
from regnum.kernels.phylo.search import starting_tree
from regnum.kernels.substitution.coding import N_STATES, STATES, UNKNOWN
from regnum.kernels.substitution.composite import fit_all_pairs
from regnum.kernels.substitution.neighbours import fit_to_pairs, neighbouring_rows
from regnum.kernels.substitution.windows import WindowFit, fit_windows
from regnum.pipeline.analyses.rrna.alignments import (
    ALIGNMENTS,
    ROWS,
    stored_aligned,
    stored_coded,
    stored_names,
    stored_structure,
)
from regnum.pipeline.analyses.rrna.default_models import default_model, default_names, named_model, nearest_default
from regnum.pipeline.analyses.rrna.model_tables import RATES, SITES, SUMMARY, WINDOWS, rate_rows
from regnum.pipeline.analyses.rrna.options import FEW_ROWS, shared_sites
from regnum.pipeline.analyses.rrna.pairs import PARTIAL_COUNTS, PARTIAL_PAIRS, stored_counts
from regnum.pipeline.engine.notes import NOTES, note
from regnum.pipeline.engine.stages import AggregateStage, Part, Text
from regnum.storage.formats.coded import write_coded_fasta
from regnum.storage.formats.paml import write_paml
from regnum.storage.formats.stockholm import write_stockholm
from regnum.storage.results.arrays import Layout, Tile
from regnum.storage.results.schema import Array, Rows
from regnum.storage.results.snapshot import Snapshot

FEWEST_CHANGES = 5000  # about 25 for each rate; a hundred strains of one species have far fewer

CODED = Array("rrna_coded", "The state of each row at each site: 0-3 bases, 4-19 pairs, 20 unknown", "int8")
COUNTS = Array("rrna_counts", "States facing each other in all pairs of rows, both ways, by bin of divergence", "int64")
MUTABILITIES = Array("rrna_mutabilities", "The matrix M of the window that begins at each bin", "float64")
WINDOW_RATES = Array("rrna_window_rates", "Its rate matrix A, with any negative rates", "float64")


def written(path: str, write: Callable[[Any, BinaryIO], None], value: Any) -> Text:
    write(value, file := io.BytesIO())
    return Text(path, file.getvalue())


def with_gamma(
    alignment: Alignment, model: Model, gamma: float | str, n_categories: int, free: Free = Free.NOTHING
) -> Model:
    """A shape, and anything else that is `free`, is estimated on the neighbour-joining tree of up to 100 rows."""
    model = replace(
        model,
        shape=None if gamma == "none" else 0.5 if gamma == "estimate" else float(gamma),
        n_categories=n_categories,
    )
    free |= Free.SHAPE if gamma == "estimate" else Free.NOTHING
    distinct, _ = distinct_rows(alignment.rows)
    if not free or len(distinct) < 3:
        return model
    chosen = distinct[np.unique(np.linspace(0, len(distinct) - 1, FEW_ROWS).astype(int))]
    sample = replace(alignment, labels=tuple(map(str, chosen)), rows=alignment.rows[chosen])
    return fit_tree(starting_tree(sample, model), sample, model, free).model


@dataclass(frozen=True)
class FitModels(AggregateStage):
    model: str | Mapping[str, Any]
    estimator: str
    window: Any
    clip: bool
    gamma: float | str
    gamma_categories: int
    min_shared_sites: int

    name: ClassVar = "rrna_models"
    version: ClassVar = 1
    inputs: ClassVar = (ALIGNMENTS, ROWS, PARTIAL_COUNTS, PARTIAL_PAIRS)
    outputs: ClassVar = (SUMMARY, RATES, WINDOWS, SITES, NOTES, CODED, COUNTS, MUTABILITIES, WINDOW_RATES)

    def layouts(self, inputs: Snapshot) -> Mapping[Array, Layout]:
        n_sites = len(stored_structure(inputs).sites.column3)
        rows, tables = (inputs.n_rows(ROWS.name), n_sites), (n_sites + 1, N_STATES, N_STATES)
        by_bin = Layout({"bin": range(n_sites + 1), "from": STATES, "to": STATES}, tables, tables)
        coded = Layout({"name": stored_names(inputs), "site": range(1, n_sites + 1)}, rows, rows)
        return {CODED: coded, COUNTS: by_bin, MUTABILITIES: by_bin, WINDOW_RATES: by_bin}

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows | Tile | Text]:
        coded, counts, unit = stored_coded(inputs), stored_counts(inputs, self.unit), self.unit
        least = shared_sites(self.min_shared_sites, counts.n_sites)
        yield from _alignment_outputs(inputs, coded, unit)
        yield Tile(COUNTS, (0, 0, 0), counts.tables)
        windows = fit_windows(counts, self.window, clip=self.clip)
        yield from _window_outputs(windows, counts.n_sites, unit)

        models, failures = {}, {"windows": f"no window is valid: {windows.windows.why_none_is_valid}"}
        if windows.model:
            models["windows"] = windows.model
        else:
            yield note(WINDOWS, f"The paper's estimator gives {unit} no matrix, since {failures['windows']}.")
        firsts, seconds = neighbouring_rows(coded, least)
        n_changes = int(np.count_nonzero((firsts != seconds) & (np.maximum(firsts, seconds) != UNKNOWN)))
        is_worth_fitting = self.model == "fit" or not _is_meagre(coded, n_changes)
        estimators = {
            "neighbours": lambda: fit_to_pairs(firsts, seconds, coded.frequencies),
            "pairs": lambda: fit_all_pairs(counts),
        }
        for method in estimators.keys() & {"neighbours", self.estimator} if is_worth_fitting else ():
            try:
                models[method] = estimators[method]()
            except ValueError as error:
                failures[method] = str(error)

        method, model, reason = self._choose(inputs, coded, models, failures, n_changes)
        for caution in _cautions(coded, n_changes) if method in models else ():
            yield note(RATES, f"The model of {unit} {caution}.")
        for each, candidate in sorted((models | {method: model}).items()):
            yield rate_rows(unit, each, candidate, is_used=each == method)
            if each in models and is_worth_fitting:
                yield written(f"models/{unit}.{each}.paml", write_paml, candidate)
        yield written(f"models/{unit}.paml", write_paml, model)
        cubic = windows.windows.cubic
        yield SUMMARY.rows(
            alignment=unit,
            n_rows=len(coded.rows),
            n_sites=counts.n_sites,
            n_pairs_used=counts.n_used.sum(),
            n_pairs_skipped=counts.n_skipped.sum(),
            n_changes=n_changes,
            method=method,
            model=reason,
            alpha=with_gamma(coded, model, self.gamma, self.gamma_categories).shape,
            n_categories=self.gamma_categories,
            window_width=windows.windows.width,
            n_usable=windows.windows.is_usable.sum(),
            n_positive=np.count_nonzero(~np.isnan(windows.windows.derivatives)),
            n_valid=windows.windows.is_valid.sum(),
            c1=cubic and cubic.c1,
            c2=cubic and cubic.c2,
            residual_valid=windows.mean_residual,
            residual_usable=windows.mean_residual_of_usable,
        )

    def _choose(
        self,
        inputs: Snapshot,
        coded: Alignment,
        fitted: Mapping[str, Model],
        failures: Mapping[str, str],
        n_changes: int,
    ) -> tuple[str, Model, str]:
        """The method, its model, and why it was chosen."""
        if not isinstance(self.model, str):
            return "supplied", named_model(self.model), f"the file {self.model['file']}"
        if self.model not in ("auto", "fit"):
            return "default", default_model(self.model), f"regnum's {self.model}, as asked"
        if self.model == "auto" and _is_meagre(coded, n_changes):
            why = f"{len(coded.rows):,} rows with {n_changes:,} changes are too few to fit one"
        elif self.estimator in fitted:
            return self.estimator, fitted[self.estimator], f"fitted to these rows by the {self.estimator} estimator"
        else:
            why = f"the {self.estimator} estimator gave none ({failures[self.estimator]})"
        profile = inputs.read(ALIGNMENTS.name)["profile"][0].as_py()
        name = profile if profile in default_names() else nearest_default(coded.frequencies)
        return "default", default_model(name), f"regnum's {name}, since {why}"


def _is_meagre(coded: Alignment, n_changes: int) -> bool:
    return len(coded.rows) < FEW_ROWS or n_changes < FEWEST_CHANGES


def _cautions(coded: Alignment, n_changes: int) -> Sequence[str]:
    cautions = []
    if _is_meagre(coded, n_changes):
        cautions.append(
            f"rests on only {len(coded.rows):,} rows and {n_changes:,} changes, so its rare rates are noise"
        )
    if unseen := [state for number, state in enumerate(STATES) if number not in coded.rows]:
        cautions.append(f"has no data for {', '.join(unseen)}")
    return cautions


def _alignment_outputs(inputs: Snapshot, coded: Alignment, unit: str) -> Iterator[Rows | Tile | Text]:
    aligned = stored_aligned(inputs)
    sites = aligned.structure.sites
    yield SITES.rows(
        alignment=unit,
        site=np.arange(len(sites.column3)) + 1,
        column5=[column + 1 or None for column in sites.column5.tolist()],
        column3=sites.column3 + 1,
        is_pseudoknot=sites.is_pseudoknot,
    )
    yield Tile(CODED, (0, 0), coded.rows)
    yield written(f"alignments/{unit}.coded.fa", write_coded_fasta, coded)
    yield written(f"alignments/{unit}.sto", write_stockholm, aligned)


def _window_outputs(fit: WindowFit, n_sites: int, unit: str) -> Iterator[Rows | Tile]:
    windows = fit.windows
    for array, matrices in ((MUTABILITIES, windows.mutabilities), (WINDOW_RATES, windows.rate_matrices)):
        yield Tile(
            array,
            (0, 0, 0),
            np.pad(matrices, ((0, n_sites + 1 - len(matrices)), (0, 0), (0, 0)), constant_values=np.nan),
        )
    columns = {
        "low": windows.lows,
        "high": windows.highs,
        "n_pairs": windows.n_pairs,
        "observed": windows.observed,
        "min_eigenvalue": windows.least_eigenvalues,
        "derivative": windows.derivatives,
        "corrected": windows.corrected,
        "n_negative": windows.n_negative,
        "is_valid": windows.is_valid,
        "residual": fit.residuals,
    }
    yield WINDOWS.rows(alignment=unit, **{name: values[windows.n_pairs > 0] for name, values in columns.items()})
