"""Which classes of genomes are set against each other in the search for signatures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from regnum.kernels.arrays import Ints
from regnum.kernels.stats.splsda_tuning import SMALLEST_CLASS
from regnum.pipeline.analyses.grammar.tables import ENTROPY
from regnum.pipeline.genomes.groups import NEEDS_LINEAGES, Samples, members
from regnum.storage.formats.gtdb import RANKS
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.wording import counted

_MOST_NESTED, _MOST_OF_ONE_PARENT = 16, 4
_MOST_CLADES, _MOST_CLASSES = 6, 10  # in the multiclass design from the lineages, and in one from a column
_MOST_NAMED = 8  # in a note
# The paper's splits have two groups that no rank names.
_WIDER = {"prokaryotes": ("bacteria", "archaea"), "opisthokonts": ("fungi", "metazoa", "animalia")}


@dataclass(frozen=True, eq=False)
class Design:
    """Classes by name, each with the places of its genomes in the plan."""

    name: str
    kind: Literal["nested", "multiclass"]
    classes: dict[str, Ints]


@dataclass(frozen=True)
class Plan:
    """The genomes that are large enough, sorted; the designs over them; and what was left out."""

    genomes: list[str]
    designs: list[Design] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def plan_signatures(inputs: Snapshot, signature_by: str, min_proteins: int) -> Plan:
    samples = Samples(inputs, among=ENTROPY)
    labels: Sequence[Sequence[str]] = samples.taxa(signature_by) if signature_by else samples.lineages
    if not any(map(any, labels)):
        reason = f"No genome has a value in the column {signature_by}." if signature_by else NEEDS_LINEAGES
        return Plan([], notes=[f"There are no signatures. {reason}"])

    n_proteins, n_with_domains = inputs.grid(ENTROPY.name, ["n_proteins", "n_architectures"], genome_id=samples.ids)
    is_large = (np.fmax(n_proteins, n_with_domains) > min_proteins) & (n_with_domains > 0)
    large = np.flatnonzero(is_large).tolist()
    plan = Plan([samples.ids[genome] for genome in large])
    if n_small := len(is_large) - len(large):
        n_unknown = int((np.isnan(n_proteins) & (n_with_domains > 0) & ~is_large).sum())
        plan.notes.append(
            f"Signatures leave out {counted(n_small, 'genome')} with no domains, or with no more than "
            f"{counted(min_proteins, 'protein')} (--signature-proteins)."
            + f" For {n_unknown:,} of them only the proteins with a domain are known; give total_proteins in the sheet."
            * bool(n_unknown)
        )
    if signature_by:
        cells = samples.taxa(signature_by)
        _add_by_column(plan, signature_by, members(cells[genome] for genome in large))
    else:
        lineages = [samples.lineages[genome] for genome in large]
        _add_nested(plan, lineages)
        _add_main_clades(plan, lineages)
    if not plan.designs:
        what = f"values of {signature_by}" if signature_by else "clades"
        plan.notes.append(f"There are no signatures: they need two {what} with at least {SMALLEST_CLASS} genomes each.")
    return plan


def _add_by_column(plan: Plan, column: str, groups: dict[str, Ints]) -> None:
    usable = list(_usable(groups).items())
    _note_too_small(plan, list(groups)[len(usable) :])
    if left_out := [name for name, _ in usable[_MOST_CLASSES:]]:
        plan.notes.append(f"Signatures are for the {_MOST_CLASSES} largest classes, and not for {_named(left_out)}.")
    if len(usable) > 1:
        plan.designs.append(Design(column, "multiclass", dict(usable[:_MOST_CLASSES])))


def _add_nested(plan: Plan, lineages: Sequence[tuple[str, ...]]) -> None:
    """From the root down, rank by rank, and within a rank the largest parent first."""
    paths = [(_wider(domain), domain, _wider(kingdom), kingdom, *lower) for domain, kingdom, *lower in lineages]
    parents, designs, too_small, passed_over = [("genomes", np.arange(len(paths)))], list[Design](), [], []
    for names in zip(*paths, strict=True):
        below = []
        for parent, genomes in sorted(parents, key=lambda each: -len(each[1])):
            own = [names[genome] for genome in genomes]
            children = {name: genomes[places] for name, places in members(own).items()}
            if len(children) > 1:
                splits = list(_splits(parent, children))
                room = min(_MOST_OF_ONE_PARENT, _MOST_NESTED - len(designs))
                designs += splits[:room]
                passed_over += [next(iter(design.classes)) for design in splits[room:]]
                too_small += [name for name, child in children.items() if len(child) < SMALLEST_CLASS]
            below += [*children.items(), (parent, genomes[[not name for name in own]])]
        parents = [(name, genomes) for name, genomes in below if len(genomes) > 1]
        if len(designs) == _MOST_NESTED:
            passed_over += ["lower ranks"] * any(len({paths[g] for g in genomes}) > 1 for _, genomes in parents)
            break

    seen = Counter[str]()
    for design in designs:  # clades of different parents may share a name
        seen[design.name] += 1
        plan.designs.append(replace(design, name=design.name + f" ({seen[design.name]})" * (seen[design.name] > 1)))
    _note_too_small(plan, too_small)
    if passed_over:
        plan.notes.append(
            f"There are at most {_MOST_NESTED} nested splits, and {_MOST_OF_ONE_PARENT} within one clade, so none for "
            f"{_named(passed_over)}. Choose other classes with --signature-by."
        )


def _wider(name: str) -> str:
    return next((group for group, names in _WIDER.items() if name.casefold() in names), name)


def _splits(parent: str, children: dict[str, Ints]) -> Iterator[Design]:
    """Two children against each other, or each of more against all its siblings."""
    everyone = np.sort(np.concatenate(list(children.values())))
    for name, genomes in list(_usable(children).items())[: 1 if len(children) == 2 else None]:
        other = list(children)[1] if len(children) == 2 else f"other {parent}"
        if len(everyone) - len(genomes) >= SMALLEST_CLASS:
            other += " besides" * (other == name)
            yield Design(f"{name} / {other}", "nested", {name: genomes, other: np.setdiff1d(everyone, genomes)})


def _add_main_clades(plan: Plan, lineages: Sequence[tuple[str, ...]]) -> None:
    """As in the paper, kingdoms where there are any and phyla elsewhere. Failing that, the first rank with three."""
    mixed = [kingdom or phylum or domain for domain, kingdom, phylum, *_ in lineages]
    for labels in (mixed, *([lineage[rank] for lineage in lineages] for rank in range(len(RANKS)))):
        if len(clades := _usable(members(labels))) > 2:
            # The domains of life take turns, or the largest clades would all be bacterial.
            taken, turns = Counter[str](), {}
            for name, genomes in clades.items():
                taken[domain := lineages[genomes[0]][0]] += 1
                turns[name] = taken[domain]
            chosen = sorted(clades, key=turns.__getitem__)[:_MOST_CLADES]
            classes = {name: genomes for name, genomes in clades.items() if name in chosen}
            plan.designs.append(Design("main clades", "multiclass", classes))
            return


def _usable(groups: dict[str, Ints]) -> dict[str, Ints]:
    return {name: genomes for name, genomes in groups.items() if len(genomes) >= SMALLEST_CLASS}


def _note_too_small(plan: Plan, names: Sequence[str]) -> None:
    if names:
        plan.notes.append(f"A signature needs {SMALLEST_CLASS} genomes, so there is none for {_named(names)}.")


def _named(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
