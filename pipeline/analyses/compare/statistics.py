"""The tests of a response against a trait, over all genomes and within each group."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from regnum.kernels.arrays import Floats, Ints, Mask, Vector
from regnum.kernels.stats.permutation import benjamini_hochberg
from regnum.kernels.stats.quantiles import FIVE_NUMBERS
from regnum.kernels.stats.ranks import kruskal_wallis, spearman_matrix
from regnum.kernels.stats.regression import Fit, UndefinedFitError, least_squares, pgls
from regnum.pipeline.analyses.compare.kinship import Kinship, Observations, distinct_groups
from regnum.pipeline.analyses.compare.tables import GROUP_TESTS, N_RESAMPLES, PGLS, REGRESSIONS
from regnum.pipeline.analyses.compare.variables import FEWEST_WITH_A_LABEL, Labels, Numbers
from regnum.pipeline.engine.stages import random_stream
from regnum.pipeline.genomes.groups import ALL
from regnum.storage.results.schema import Rows, Table

Record = dict[str, Any]


@dataclass
class Comparisons:
    groups: Mapping[str, Ints]
    kinship: Kinship
    covariates: Sequence[Numbers]
    seed: int
    # The responses that could not be tested over all genomes, by table, trait and reason.
    skipped: dict[tuple[Table, str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    _records: dict[Table, list[Record]] = field(default_factory=lambda: defaultdict(list))
    _observed: dict[bytes, list[tuple[str, Observations]]] = field(default_factory=dict)

    def add(self, response: Numbers, trait: Numbers | Labels) -> None:
        asked = {"response": response.name, "trait": trait.name}
        if isinstance(trait, Numbers):
            self._regress(asked, response.values, trait.values)
            return
        self._test_labels(asked, response.values, trait)
        labels = list(trait.has_label.items()) if self.kinship.trees or self.covariates else []
        if len(labels) == 2 and _are_opposites(*(mask[trait.is_known] for _, mask in labels)):
            del labels[0]
        for label, has_label in labels:
            self._regress(asked | {"label": label}, response.values, np.where(trait.is_known, has_label, np.nan))

    def rows(self) -> Iterator[Rows]:
        """Intercepts and covariates are no findings, so they get no q, and do not count among the tests."""
        for table, records in self._records.items():
            if tests := [each for each in records if each.get("term", "") in ("", each["trait"]) and each["p"] >= 0]:
                counted = [each for each in tests if "mirrors" not in each]
                rates = benjamini_hochberg(np.array([each["p"] for each in counted]))
                for record, q in zip(counted, rates, strict=True):
                    record["q"] = q
                for record in tests:
                    record["q"] = record.get("mirrors", record)["q"]
            yield table.records(records)

    def _test_labels(self, asked: Record, response: Floats, trait: Labels) -> None:
        has_value = ~np.isnan(response)
        for group, members in distinct_groups(self.groups, has_value & trait.is_known):
            genomes = members[has_value[members]]
            has_label = {label: mask[genomes] for label, mask in trait.has_label.items()}
            tests = _label_tests(response[genomes], has_label, is_known := trait.is_known[genomes])
            records = [asked | {"group_name": group} | record for record in tests]
            if len(records) == 2 and _are_opposites(*(has_label[each["label"]][is_known] for each in records)):
                records[0]["mirrors"] = records[1]
            self._records[GROUP_TESTS] += records
            if group == ALL and not records:
                reason = f"no label has {FEWEST_WITH_A_LABEL} genomes with it and as many without"
                self.skipped[GROUP_TESTS, asked["trait"], reason].append(asked["response"])

    def _regress(self, asked: Record, response: Floats, trait: Floats) -> None:
        covariates = [each for each in self.covariates if each.name not in (asked["trait"], asked["response"])]
        predictors = np.column_stack([trait, *(each.values for each in covariates)])
        terms = ["(intercept)", asked["trait"], *(each.name for each in covariates)]
        is_complete, is_label = ~np.isnan(response + predictors.sum(axis=1)), "label" in asked

        for group, members in distinct_groups(self.groups, is_complete):
            genomes = members[is_complete[members]]
            if is_label and not (covariates and _is_testable(trait[genomes] > 0)):
                continue  # without covariates, the test of ranks has said it
            more = {"group_name": group, "spearman": spearman_matrix(np.array([trait, response])[:, genomes])[0][0, 1]}
            fit_to = _rows_fitter(least_squares, predictors[genomes], response[genomes])
            self._fit(REGRESSIONS, asked | more | {"n_genomes": len(genomes)}, terms, len(genomes), fit_to)
        for group, tips in self._observations(is_complete):
            if is_label and not _is_testable(trait[tips.genomes] > 0):
                continue
            own, asked_here = tips.means(predictors), asked | {"group_name": group} | tips.facts
            if is_label and not _is_testable(own[:, 0] > 0.5):
                self._skip(PGLS, asked_here, f"a label needs {FEWEST_WITH_A_LABEL} with it and as many without")
                continue
            fit_to = _rows_fitter(partial(pgls, tips.tree), tips.nodes, own, tips.means(response))
            self._fit(PGLS, asked_here, terms, len(own), fit_to)

    def _observations(self, is_usable: Mask) -> list[tuple[str, Observations]]:
        """The last are kept, since one question after another has the same genomes."""
        if (key := is_usable.tobytes()) not in self._observed:
            self._observed = {key: list(self.kinship.observations(self.groups, is_usable))}
        return self._observed[key]

    def _skip(self, table: Table, asked: Record, reason: str) -> None:
        if asked.get("n_tips", asked["n_genomes"]) < asked["n_genomes"]:
            reason = (
                f"on the {asked['tree']}, {asked['n_genomes']:,} genomes are so alike that they count as "
                f"{asked['n_tips']:,}, and of those {reason}"
            )
        if asked["group_name"] == ALL:
            self.skipped[table, asked["trait"], reason].append(asked["response"])

    def _fit(self, table: Table, asked: Record, terms: Sequence[str], n: int, fit_to: Callable[[Ints], Fit]) -> None:
        try:
            fit = fit_to(np.arange(n))
        except UndefinedFitError as error:
            self._skip(table, asked, str(error))
            return
        whole = {"r2": fit.r2, "pagel_lambda": fit.pagel_lambda, "log_likelihood": fit.log_likelihood}
        random, resampled = random_stream(self.seed, asked["group_name"], asked["trait"]), []
        is_resampled = "label" not in asked and asked["group_name"] in self.groups  # there may be thousands of clades
        for _ in range(N_RESAMPLES * is_resampled):
            with suppress(UndefinedFitError):  # a tree cannot hold a genome twice, so no sample does
                resampled.append(fit_to(np.unique(random.choice(n, n))).r2)
        if len(resampled) > 1:
            whole |= {"r2_mean": float(np.mean(resampled)), "r2_se": float(np.std(resampled, ddof=1))}
        self._records[table] += [
            asked | whole | {"term": term, "estimate": estimate, "se": error, "p": p}
            for term, estimate, error, p in zip(terms, fit.estimates, fit.errors, fit.p, strict=True)
        ]


def _rows_fitter(fit: Callable[..., Fit], *columns: Vector) -> Callable[[Ints], Fit]:
    return lambda rows: fit(*(each[rows] for each in columns))


def _are_opposites(one: Mask, other: Mask) -> bool:
    """Then the tests of the two labels are one test."""
    return bool((one != other).all())


def _is_testable(has_label: Mask) -> bool:
    return FEWEST_WITH_A_LABEL <= int(has_label.sum()) <= len(has_label) - FEWEST_WITH_A_LABEL


def _label_tests(values: Floats, has_label: Mapping[str, Mask], is_known: Mask) -> Iterator[Record]:
    distinct, places = np.unique(values, return_inverse=True)

    def test(*groups: Mask) -> tuple[float, float]:
        return kruskal_wallis(np.array([np.bincount(places[group], minlength=len(distinct)) for group in groups]))

    def record(inside: Mask, rest: Mask, h: float, p: float) -> Record:
        numbers = np.quantile(values[inside], list(FIVE_NUMBERS.values()))
        return dict(zip(FIVE_NUMBERS, numbers, strict=True), n_genomes=inside.sum(), n_rest=rest.sum(), h=h, p=p)

    tested = {label: inside for label, inside in has_label.items() if _is_testable(inside[is_known])}
    for label, inside in tested.items():
        rest = is_known & ~inside
        _, p_vs_all = test(inside, np.ones_like(inside))
        own = {"label": label, "median_rest": np.median(values[rest]), "p_vs_all": p_vs_all}
        yield record(inside, rest, *test(inside, rest)) | own
    if len(tested) > 2 and (n_labels := np.sum(list(tested.values()), axis=0)).max() == 1:
        yield record(n_labels == 1, is_known & (n_labels == 0), *test(*tested.values()))
