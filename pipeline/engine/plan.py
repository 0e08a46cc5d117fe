"""Set a job against the store: what is refused, what is inherited, and which genomes have work to do."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from regnum.pipeline.engine import interrupts
from regnum.pipeline.engine.fused import Fused
from regnum.pipeline.engine.job import Job
from regnum.pipeline.engine.subjects import Reader, Subject, source_at
from regnum.storage.errors import InputError, RefusedError
from regnum.storage.results.log import Commit, Source, State
from regnum.storage.wording import listing


@dataclass(frozen=True)
class Assignment:
    subject: Subject
    analyses: Sequence[str]
    stored_keys: Mapping[str, str | None]  # by stage to be considered; the task skips those that still hold
    seconds: float  # a rough figure


@dataclass(frozen=True)
class Plan:
    """What a run is told reaches the store together with the results that depend on it, never ahead of them."""

    stages: Fused
    settings: Mapping[str, Any]
    assignments: list[Assignment]
    opening: Commit  # what no stored result depends on
    with_results: Mapping[str, Commit]  # by stored genome: its new sheet cells and extra tables
    switch: Commit  # new options for stored results; they wait until every genome has been redone

    @property
    def files(self) -> Iterator[str]:
        """Those that the workers may read."""
        yield from (source["path"] for each in self.assignments for source in each.subject.sources.values())
        yield from (
            path for each in self.stages.analyses.values() for stage in each.across_genomes for path in stage.files
        )


def make_plan(job: Job, state: State) -> Plan:
    settings = _settle_options(job, state)
    stages = Fused({each.name: each.stages(settings) for each in job.analyses})
    rules, is_switch = _settle_rules(job, state, settings, stages)
    facts = _settle_facts(job, state)
    subjects = _subjects(job, state, stages.readers, facts, rules.put.extras)
    assignments = _assign(job, stages, state, subjects)
    if job.replace:
        _refuse_stranded_results(job, state, subjects)
    if is_switch:
        _refuse_if_unreadable(assignments)

    opening = Commit() if is_switch else rules
    assigned = {each.subject.id for each in assignments}
    with_results = {genome: facts.pop(genome) for genome in assigned & facts.keys() & state.sources.keys()}
    for commit in facts.values():
        opening.absorb(commit)
    opening.put.left_out = changed(job.left_out, state.left_out)
    own_failures = stages.own_failures(state)
    for genome in {subject.id for subject in job.subjects} - assigned:
        if subjects[genome].sources != state.sources[genome]:
            opening.put.sources[genome] = dict(subjects[genome].sources)  # the same files, elsewhere
        if genome in own_failures:
            opening.dropping("failures").append(genome)  # it is back to the file that its results came from
    paths = {source["path"] for subject in job.subjects for source in subject.sources.values()}
    for genome in state.failures.keys() - subjects.keys():
        if state.failures[genome]["path"] in paths:
            opening.dropping("failures").append(genome)  # its file now belongs to a genome with another id
    return Plan(stages, settings, assignments, opening, with_results, rules if is_switch else Commit())


def changed(new: Mapping[str, Any], old: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in new.items() if name not in old or old[name] != value}


def _settle_options(job: Job, state: State) -> dict[str, Any]:
    # Options under which nothing was ever stored bind no later run.
    defaults = job.defaults
    stored = {name: value for name, value in state.settings.items() if name in defaults and state.sources}
    differing = [
        f"--{name.replace('_', '-')}: stored {_shown(stored[name])}, given {_shown(value)}"
        for name, value in job.options.items()
        if stored.get(name, value) != value and not job.is_free(name)
    ]
    # A table for every genome, under "table/", is an option too.
    differing += [
        f"--{name[:-1].replace('_', '-')}: another table is stored"
        for name, value in job.extras.items()
        if name.endswith("/") and state.sources and state.extras.get(name) != value
    ]
    if differing and not job.recompute:
        raise RefusedError(
            f"the stored results were made under other options:{listing(differing)}\n"
            "Leave these options out to inherit them, add --recompute to redo every genome, or use another folder."
        )
    return {**defaults, **stored, **job.options}


def _shown(value: Any) -> str:
    return ("on" if value else "off") if isinstance(value, bool) else str(value)


def _settle_rules(job: Job, state: State, settings: Mapping[str, Any], stages: Fused) -> tuple[Commit, bool]:
    """What changes for all genomes alike, and whether that outdates stored results."""
    rules = Commit()
    rules.put.settings = changed(settings, state.settings)
    rules.put.recipes = changed(stages.recipes, state.recipes)
    rules.put.extras = changed({name: value for name, value in job.extras.items() if name.endswith("/")}, state.extras)
    outdated = [stage for stage in rules.put.recipes if state.keys_of(stage)]
    if outdated and not job.recompute:
        raise RefusedError(
            f"this version of regnum computes {', '.join(outdated)} differently from the one that made the stored "
            "results. Add --recompute to redo them for every genome, or use another folder."
        )
    return rules, bool(outdated or (rules.put.extras and state.sources))


def _settle_facts(job: Job, state: State) -> dict[str, Commit]:
    """Each genome's new sheet cells and extra tables. For a stored genome, a blank cell keeps what is stored."""
    facts: dict[str, Commit] = defaultdict(Commit)
    differing = []
    for subject in job.subjects:
        stored, is_stored = state.metadata.get(subject.id, {}), subject.id in state.sources
        row = dict(subject.metadata) if subject.is_listed and not is_stored else {**stored, **subject.metadata}
        if row != stored:
            facts[subject.id].put.metadata[subject.id] = row
        differing += [
            f"{subject.id}, {column}: stored {value!r}, given {row[column]!r}"
            for column, value in stored.items()
            if is_stored and row[column] != value
        ]
    if differing and not job.recompute:
        raise RefusedError(
            f"the sheet or taxonomy differs from what is stored:{listing(differing)}\n"
            "Add --recompute to take the new values; only what depends on them is redone."
        )
    for name, value in changed(job.extras, state.extras).items():
        if genome := name.partition("/")[2]:
            facts[genome].put.extras[name] = value
    return dict(facts)


def _subjects(
    job: Job, state: State, readers: Sequence[Reader[Any]], facts: Mapping[str, Commit], for_all: Mapping[str, Any]
) -> dict[str, Subject]:
    """Every genome that is named or stored, as it will be after this run."""
    sources, clashes = dict(state.sources), []
    for subject in job.subjects:
        sources[subject.id], clashing = _settle_sources(
            subject, state.sources.get(subject.id, {}), readers, job.replace
        )
        clashes += clashing
    if clashes:
        raise RefusedError(
            f"these genomes are already stored, from other files with other content:{listing(clashes)}\n"
            "Add --replace to replace them, or give the new ones other ids in a sample sheet."
        )

    told = State(metadata=dict(state.metadata), extras=state.extras | dict(for_all))
    for commit in facts.values():
        commit.apply_to(told)
    tables = {name.partition("/")[0] for name in told.extras}
    return {
        genome: Subject(
            genome,
            own,
            told.metadata.get(genome, {}),
            {table: told.extras.get(f"{table}/{genome}", told.extras.get(f"{table}/")) for table in tables},
            is_new=genome not in state.sources,
        )
        for genome, own in sorted(sources.items())
    }


def _settle_sources(
    subject: Subject, stored: Mapping[str, Source], readers: Sequence[Reader[Any]], may_replace: bool
) -> tuple[dict[str, Source], list[str]]:
    """A genome's files by role, with the checksum of each that is known to be unchanged; and those that clash."""
    given_roles = {role.partition(".")[0] for role in subject.sources}
    given_paths = {source["path"] for source in subject.sources.values()}
    # With --replace, the given files are the whole genome: an old annotation must not outlive its assembly.
    sources = {
        role: old
        for role, old in stored.items()
        if role.partition(".")[0] not in given_roles
        and old["path"] not in given_paths
        and not (may_replace and given_roles.difference(*(each.side_roles for each in readers)))
    }
    clashes = []
    for role, given in subject.sources.items():
        old, sources[role] = stored.get(role), given
        if old and old | {"checksum": None} == given:
            sources[role] = old
        elif old and old["checksum"] == "":
            sources[role] = given | {"checksum": ""}  # it has never been read, so nothing depends on it
        elif old and old["path"] != given["path"] and not may_replace:
            if _checksum(readers[0], given["path"]) == old["checksum"]:
                sources[role] = given | {"checksum": old["checksum"]}
            else:
                clashes.append(f"{subject.id}: stored from {old['path']}, given {given['path']}")
    return sources, clashes


def _refuse_stranded_results(job: Job, state: State, subjects: Mapping[str, Subject]) -> None:
    """Results from a genome's old files must not outlive them, as they would if the new ones are of no use to them."""
    stranded = [
        f"{genome}: {analysis.name}"
        for analysis in (*job.analyses, *job.others)
        if (stages := analysis.stages({**analysis.defaults, **state.settings}))
        for genome in sorted(stages.genomes_in(state))
        if not stages.reader.takes(subjects[genome].sources)
    ]
    if stranded:
        raise RefusedError(
            f"these genomes have results that their new files cannot give:{listing(stranded)}\n"
            "Give their genes or DNA too, or take them out with regnum remove first."
        )


def _checksum(reader: Reader[Any], path: str) -> str | None:
    interrupts.check()
    try:
        return reader.checksum(path)
    except InputError:
        return None


def _assign(job: Job, stages: Fused, state: State, subjects: Mapping[str, Subject]) -> list[Assignment]:
    """Named genomes get every stage. The others are only kept up to date, and their files are not looked at."""
    assignments, named = [], {subject.id for subject in job.subjects}
    for genome, subject in subjects.items():
        analyses, stored = [], dict[str, str | None]()
        for name, each in stages.analyses.items():
            keys = {stage: state.keys.get(f"{stage}/{genome}") for stage in each.recipes}
            if genome not in named or genome in job.unfit.get(name, ()):
                # One that this reader cannot take is kept up to date by the analysis that stored it.
                keys = {stage: key for stage, key in keys.items() if key and each.reader.takes(subject.sources)}
            analyses += [name] * bool(keys)
            stored |= keys
        own, is_known = stages.among(analyses), all(each["checksum"] is not None for each in subject.sources.values())
        if analyses and not (is_known and stored.items() <= own.keys(subject).items()):
            subject = subject.with_sources(_looked_at(subject.sources))
            assignments.append(Assignment(subject, analyses, stored, own.seconds(subject)))
    return assignments


def _looked_at(sources: Mapping[str, Source]) -> dict[str, Source]:
    """A stored file is about to be read again, and may have changed since."""
    now = {role: each if each["checksum"] is None else source_at(each["path"]) for role, each in sources.items()}
    # What another analysis has learnt of a file still holds, even if this one does not read it.
    return {role: each if each | {"checksum": None} == now[role] else now[role] for role, each in sources.items()}


def _refuse_if_unreadable(assignments: list[Assignment]) -> None:
    gone = [
        f"{each.subject.id}: {source['path']}"
        for each in assignments
        for source in each.subject.sources.values()
        if not source["stamp"] and not each.subject.is_new
    ]
    if gone:
        raise RefusedError(
            f"--recompute needs the files of every stored genome, and these are gone:{listing(gone)}\n"
            "Give their new place as an input, or take them out with regnum remove."
        )
