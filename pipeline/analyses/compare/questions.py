"""The stage that sets every chosen number against every chosen trait, for all genomes and for each group."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from regnum.pipeline import registry
from regnum.pipeline.analyses.compare.kinship import Kinship
from regnum.pipeline.analyses.compare.statistics import Comparisons
from regnum.pipeline.analyses.compare.tables import GROUP_TESTS, PGLS, REGRESSIONS
from regnum.pipeline.analyses.compare.traits import TRAITS
from regnum.pipeline.analyses.compare.trees import tables_of, tree_sources
from regnum.pipeline.analyses.compare.variables import (
    Labels,
    Name,
    Numbers,
    VariableError,
    Variables,
    per_genome_tables,
)
from regnum.pipeline.engine.ledger import SAMPLES
from regnum.pipeline.engine.notes import NOTES, note
from regnum.pipeline.engine.stages import NOT_IN_KEY, AggregateStage, Part
from regnum.pipeline.genomes.groups import Samples
from regnum.pipeline.offers import TreeSource
from regnum.storage.results.log import State
from regnum.storage.results.schema import Rows, Table
from regnum.storage.results.snapshot import Snapshot

_MOST_LABELS_UNASKED = 30
_NOTABLE_GAP = 0.1


@dataclass(frozen=True)
class Compare(AggregateStage):
    responses: tuple[str, ...]
    traits: tuple[str, ...]
    adds_usual_traits: bool
    covariates: tuple[str, ...]
    group_by: str
    seed: int
    tables: Sequence[Table] = field(metadata=NOT_IN_KEY)  # that names are looked up in
    trees: Sequence[TreeSource] = field(metadata=NOT_IN_KEY)

    name: ClassVar = "compare"
    version: ClassVar = 4
    inputs: ClassVar = (SAMPLES,)
    outputs: ClassVar = (GROUP_TESTS, REGRESSIONS, PGLS, NOTES)

    @property
    def optional_inputs(self) -> Sequence[Table]:
        names = (Name.parse(text, self.tables) for text in (*self.responses, *self.traits, *self.covariates))
        named = {table: None for name in names for table in name.among(self.tables)[:1]}
        return (TRAITS, *tables_of(self.trees), *named)

    def load(
        self, variables: Variables, problems: list[str]
    ) -> tuple[list[Numbers], list[Numbers | Labels], list[Numbers]]:
        """The responses, traits and covariates. Those that cannot be used are left out, and added to `problems`."""

        def loaded[V](load: Callable[[str], Iterable[V]], names: Iterable[str]) -> list[V]:
            found: list[V] = []
            for name in names:
                try:
                    found += load(name)
                except VariableError as error:
                    problems.append(str(error))
            return found

        traits = loaded(variables.traits, self.traits)
        for trait in loaded(variables.traits, variables.usual_traits if self.adds_usual_traits else ()):
            if isinstance(trait, Numbers) or len(trait.has_label) <= _MOST_LABELS_UNASKED:
                traits += [trait] * all(trait.name != each.name for each in traits)
            else:
                problems.append(f"{trait.name} has {len(trait.has_label):,} labels, so it is tested only with --trait")
        return loaded(variables.numbers, self.responses), traits, loaded(variables.numbers, self.covariates)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        if not inputs.has(SAMPLES.name):
            return
        samples, problems = Samples(inputs, self.group_by), list[str]()
        responses, traits, covariates = self.load(Variables(inputs, samples, self.tables), problems)
        tests = Comparisons(samples.groups, Kinship(inputs, samples.ids, self.trees), covariates, self.seed)
        for trait in traits:
            if isinstance(trait, Numbers) and np.isnan(trait.values).all():
                problems += [f"no genome has a value of {trait.name}"] * (not self.adds_usual_traits)
                continue
            for response in (each for each in responses if each.name != trait.name):
                tests.add(response, trait)
        yield from tests.rows()
        yield from _on_gaps(responses, traits)
        for problem in dict.fromkeys(problems):
            yield note(GROUP_TESTS, f"Left out: {problem}.")
        for (table, trait_name, reason), names in tests.skipped.items():
            names = list(dict.fromkeys(names))
            which = "" if len(names) >= len(responses) else f" against {', '.join(names)}"
            if table is not PGLS or tests.skipped.get((REGRESSIONS, trait_name, reason)) != names:
                yield note(table, f"No {'PGLS' if table is PGLS else 'test'} of {trait_name}{which}: {reason}.")


def _on_gaps(responses: Sequence[Numbers], traits: Sequence[Numbers | Labels]) -> Iterator[Rows]:
    """A test's n does not show that most genomes with the trait took no part in it."""
    masks = [~np.isnan(each.values) if isinstance(each, Numbers) else each.is_known for each in traits]
    has_trait, names = np.any(masks, axis=0), defaultdict[int, list[str]](list)
    for response in responses if has_trait.any() else ():
        names[int(np.isnan(response.values[has_trait]).sum())].append(response.name)
    for n_lacking, lacked in names.items():
        if _NOTABLE_GAP * has_trait.sum() < n_lacking < has_trait.sum():
            lacking = f"{n_lacking:,} of the {has_trait.sum():,} genomes with a trait"
            yield note(GROUP_TESTS, f"Left out for lack of {', '.join(lacked)}: {lacking}.")


def stage_for(state: State) -> Compare:
    """With nothing asked for, each analysis's main numbers against the user's columns."""
    settings, offers = state.settings, registry.offers(state)
    traits = settings.get("compare_traits")
    return Compare(
        tuple(settings.get("compare_columns") or (name for each in offers for name in each.responses)),
        tuple(traits or (name for each in offers for name in each.traits)),
        not traits,
        tuple(settings.get("compare_covariates", ())),
        settings.get("group_by", ""),
        settings.get("seed", 0),
        per_genome_tables(state),
        tree_sources(state),
    )
