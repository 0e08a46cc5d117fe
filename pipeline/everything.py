"""`run`: every analysis that the inputs allow, over one reading of each genome."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from regnum.pipeline import registry
from regnum.pipeline.engine.subjects import Subject, source_at
from regnum.pipeline.inputs import choose
from regnum.pipeline.launch import Intake, Launch
from regnum.pipeline.options import Paths, RunOptions, as_names, check_keywords, refuse_other_than
from regnum.pipeline.results import Results
from regnum.pipeline.shares import Roles, Share
from regnum.storage.errors import RefusedError
from regnum.storage.memory import remembering
from regnum.storage.paths import PathLike
from regnum.storage.results.log import State
from regnum.storage.wording import listing, some


@remembering()
def run(
    inputs: Paths = (), output: PathLike | None = None, *, skip: str | Iterable[str] = (), **options: Any
) -> Results:
    """Read each genome once, run every analysis that its files allow, and write one report.

    Every option of ``regnum run`` is a keyword here: those that all analyses share, such as ``samples`` and
    ``workers``; those of `codon` and `grammar`, such as ``abundance`` and ``pfam``; and ``by`` and ``preset`` for
    gene flux. `skip` names analyses to leave out. ``results.summary.remarks`` says what else was left out, and why.
    """
    skipped = [name.strip().lower() for each in as_names(skip) for name in each.split(",")]
    for name in skipped:
        refuse_other_than(registry.NAMES, skip=name)
    apis = {name: registry.api_of(name) for name in registry.NAMES}
    check_keywords(options, RunOptions, *(api.OptionsInRun for api in apis.values()))
    launch = Launch(output, options)
    if not (shares := [api.share_of_run(options, launch.stored) for name, api in apis.items() if name not in skipped]):
        raise RefusedError("--skip leaves no analysis to run.")
    state, tables = launch.stored.state, [table.name for share in shares for table in share.extras]
    intake = launch.take(choose(inputs, options, tables, state))
    shares, intake = _apportioned(shares, intake, state, may_replace=options.get("replace", False))
    is_rooting_theirs = not options.get("tree") and any(share.takes_outgroup for share in shares)
    return launch.run("run", shares, intake, {} if is_rooting_theirs else options)


def _apportioned(
    shares: Sequence[Share], intake: Intake, state: State, *, may_replace: bool
) -> tuple[list[Share], Intake]:
    """The analyses that can use any of the genomes; and the genomes, with what each analysis leaves out."""
    roles = {genome: set(own) for genome, own in state.sources.items()}
    for each in intake.subjects:
        roles[each.id] = {*each.sources, *(() if may_replace and each.sources else roles.get(each.id, ()))}
    unfit = {share.analysis.name: share.unfit(intake.cells, roles) for share in shares}
    remarks = [remark for name, why in unfit.items() for remark in _remarks(name, why, roles)]
    if not (shares := [share for share in shares if len(unfit[share.analysis.name]) < len(roles)]) and roles:
        raise RefusedError(f"no analysis can use these genomes:{listing(remarks)}")

    useless = {
        genome: "; ".join(f"{name}: {why[genome]}" for name, why in unfit.items())
        for genome in roles.keys() - state.sources.keys()
        if all(genome in why for why in unfit.values())
    }
    subjects = [each for each in intake.subjects if each.id not in useless]
    subjects += [
        Subject(genome, {}) for genome in sorted(_behind(shares, unfit, state) - {each.id for each in subjects})
    ]
    return shares, replace(
        intake, subjects=subjects, left_out={**intake.left_out, **useless}, unfit=unfit, remarks=remarks
    )


def _remarks(analysis: str, unfit: Mapping[str, str], roles: Roles) -> list[str]:
    sizes, examples = Counter(unfit.values()), {why: genome for genome, why in sorted(unfit.items(), reverse=True)}
    if sizes and max(sizes.values()) == len(roles):
        return [f"{analysis} is left out: {min(sizes)}."]
    return [f"{analysis} leaves out {some(n, 'genome', examples[why])}: {why}." for why, n in sorted(sizes.items())]


def _behind(shares: Sequence[Share], unfit: Mapping[str, Mapping[str, str]], state: State) -> set[str]:
    """Stored genomes that an analysis has not seen yet, and whose files are still there."""
    behind = set()
    for analysis in (share.analysis for share in shares):
        behind |= (
            state.sources.keys() - analysis.stages(analysis.defaults).genomes_in(state) - unfit[analysis.name].keys()
        )
    return {
        genome for genome in behind if all(source_at(each["path"])["stamp"] for each in state.sources[genome].values())
    }
