"""Set a job against the store: what is refused, what is inherited, and which genomes have work to do."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from regnum.pipeline.engine.job import Job, Stages, Subject, source_at
from regnum.storage.errors import InputError, RefusedError
from regnum.storage.results.log import Commit, Source, State
from regnum.storage.wording import listing


@dataclass(frozen=True)
class Assignment:
    subject: Subject
    stored_keys: Mapping[str, str | None]  # by stage to be considered; the task skips those that still hold


@dataclass(frozen=True)
class Plan:
    stages: Stages[Any]
    settings: Mapping[str, Any]
    opening: Commit  # what can be recorded before any work
    assignments: list[Assignment]
    switch: Commit  # new options for stored results: committed only together with all the results under them


def make_plan(job: Job, state: State) -> Plan:
    settings = _settle_options(job, state)
    stages = job.analysis.stages(settings)

    rules = Commit()
    rules.put.settings = _changed(settings, state.settings)
    rules.put.recipes = _changed(stages.recipes(), state.recipes)
    outdated = [stage for stage in rules.put.recipes if state.units(stage)]
    if outdated and not job.recompute:
        raise RefusedError(
            f"this version of regnum computes {', '.join(outdated)} differently from the one that made the stored "
            "results. Add --recompute to redo them for every genome, or use another folder."
        )

    opening = Commit() if outdated else rules
    opening.put.metadata = _settle_metadata(job, state)
    opening.put.extras = _changed(job.extras, state.extras)
    named = _settle_sources(job, state, stages, opening)
    assignments = _assign(stages, state, named, opening)
    if outdated:
        _refuse_if_unreadable(assignments, state)
    return Plan(stages, settings, opening, assignments, rules if outdated else Commit())


def wanted_keys(stages: Stages[Any], recipes: Mapping[str, str], subject: Subject) -> dict[str, str]:
    shared = stages.reader.inputs
    return {stage.name: subject.key(recipes[stage.name], shared + stage.inputs) for stage in stages.per_genome}


def _changed(new: Mapping[str, Any], old: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in new.items() if name not in old or old[name] != value}


def _settle_options(job: Job, state: State) -> dict[str, Any]:
    stored = {name: state.settings[name] for name in job.analysis.defaults if name in state.settings}
    differing = [
        f"--{name.replace('_', '-')}: stored {_shown(stored[name])}, given {_shown(value)}"
        for name, value in job.options.items()
        if stored.get(name, value) != value
    ]
    if differing and state.sources and not job.recompute:
        raise RefusedError(
            f"the stored results were made under other options:{listing(differing)}\n"
            "Leave these options out to inherit them, add --recompute to redo every genome, or use another folder."
        )
    # Options under which nothing was ever stored bind no later run.
    return {**job.analysis.defaults, **(stored if state.sources else {}), **job.options}


def _shown(value: Any) -> str:
    return ("on" if value else "off") if isinstance(value, bool) else str(value)


def _settle_metadata(job: Job, state: State) -> dict[str, dict[str, str]]:
    """New columns and cells are taken; a blank cell keeps what is stored."""
    rows, differing = {}, []
    for subject in job.subjects:
        stored = state.metadata.get(subject.id, {})
        if changes := _changed(subject.metadata, stored):
            rows[subject.id] = stored | changes
        if subject.id in state.sources:
            differing += [
                f"{subject.id}, {column}: stored {stored[column]!r}, given {value!r}"
                for column, value in changes.items()
                if column in stored
            ]
    if differing and not job.recompute:
        raise RefusedError(
            f"the sample sheet differs from what is stored:{listing(differing)}\n"
            "Add --recompute to take the new values; only what depends on them is redone."
        )
    return rows


def _settle_sources(job: Job, state: State, stages: Stages[Any], opening: Commit) -> dict[str, dict[str, Source]]:
    """Each named genome's files, with a checksum wherever it is known."""
    named, clashes = {}, []
    for subject in job.subjects:
        stored = state.sources.get(subject.id, {})
        sources, moved = dict(stored), {}
        for role, given in subject.sources.items():
            old, sources[role] = stored.get(role), given
            if old and old | {"checksum": ""} == given:
                sources[role] = old
            elif old and old["path"] != given["path"] and not job.replace:
                try:
                    is_same = stages.reader.checksum(given["path"]) == old["checksum"]
                except InputError:
                    is_same = False
                if is_same:
                    sources[role] = moved[role] = given | {"checksum": old["checksum"]}
                else:
                    clashes.append(f"{subject.id}: stored from {old['path']}, given {given['path']}")
        named[subject.id] = sources
        if moved:
            opening.put.sources[subject.id] = stored | moved
    if clashes:
        raise RefusedError(
            f"these genomes are already stored, from other files with other content:{listing(clashes)}\n"
            "Add --replace to replace them, or give the new ones other ids in a sample sheet."
        )
    return named


def _assign(
    stages: Stages[Any], state: State, named: Mapping[str, Mapping[str, Source]], opening: Commit
) -> list[Assignment]:
    """Named genomes get every stage. The others are only kept up to date, and their files are not looked at."""
    recipes = stages.recipes()
    extras = state.extras | opening.put.extras
    tables = {name.partition("/")[0] for name in extras}
    assignments = []
    for genome in sorted(named.keys() | state.sources.keys()):
        own = {table: extras.get(f"{table}/{genome}", extras.get(f"{table}/")) for table in tables}
        metadata = opening.put.metadata.get(genome) or state.metadata.get(genome, {})
        sources = named.get(genome) or state.sources[genome]
        stored = {name: state.keys.get(f"{name}/{genome}") for name in recipes}
        if genome not in named:
            stored = {name: key for name, key in stored.items() if key}
        subject = Subject(genome, sources, metadata, own)
        is_known = all(source["checksum"] for source in sources.values())
        if is_known and stored.items() <= wanted_keys(stages, recipes, subject).items():
            if genome in named and genome in state.failures:
                opening.dropping("failures").append(genome)  # it is back to the file that its results came from
            continue
        if genome not in named:
            subject = Subject(genome, {role: source_at(each["path"]) for role, each in sources.items()}, metadata, own)
        assignments.append(Assignment(subject, stored))
    return assignments


def _refuse_if_unreadable(assignments: list[Assignment], state: State) -> None:
    gone = [
        f"{each.subject.id}: {source['path']}"
        for each in assignments
        for source in each.subject.sources.values()
        if not source["stamp"] and each.subject.id in state.sources
    ]
    if gone:
        raise RefusedError(
            f"--recompute needs the files of every stored genome, and these are gone:{listing(gone)}\n"
            "Give their new place as an input, or take them out with regnum remove."
        )
