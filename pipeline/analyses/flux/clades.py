"""Which genomes make up each clade, and which choices hold for it. Both are settings of the results."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from regnum.pipeline.analyses.flux.branch_groups import branches_by_group
from regnum.pipeline.analyses.flux.families import BY_CLADE, MOST_GENOMES
from regnum.pipeline.analyses.flux.options import NAMING_GENOMES, STATE_DEFAULTS, Rooting
from regnum.pipeline.analyses.flux.per_genome import KeepSequences
from regnum.pipeline.analyses.flux.trees import users_tree
from regnum.pipeline.engine.job import Regrouping
from regnum.pipeline.genomes import matching
from regnum.pipeline.genomes.groups import as_names_of_groups, columns_of, members, refuse_unknown_grouping
from regnum.pipeline.units import as_stored, name_from, name_of_file
from regnum.storage.errors import RefusedError
from regnum.storage.formats.newick import format_newick, parse_newick
from regnum.storage.paths import absolute, common_folder
from regnum.storage.results.log import State, in_unit
from regnum.storage.wording import counted, listing, with_examples

BY, _INHERITED = "flux_by", "flux_choices"  # the settings that a new clade of genomes starts from


def place_of(paths: Sequence[str]) -> str:
    """What a clade is named after: the folder that holds the inputs, or the one archive or sheet."""
    if len(paths) == 1 and paths[0].lower().endswith((".zip", ".txt", ".tsv", ".csv", ".xlsx")):
        return absolute(paths[0])
    return common_folder(paths)


class Group(NamedTuple):
    name: str
    genomes: Sequence[str]
    by: str  # what made it one


@dataclass
class Request:
    """What one run says about clades, set against those that are stored."""

    state: State
    given: Mapping[str, Any]  # checked choices
    recompute: bool
    notes: list[str] = field(default_factory=list)

    def for_genomes(
        self,
        cells: Mapping[str, Mapping[str, str]],
        named: Collection[str],
        name: str | None,
        by: str | None,
        place: str,
    ) -> dict[str, Any]:
        """The new settings. `cells` are the sheet's, of all genomes, and `named` are those that the run was given."""
        stored, settings = self.state.units_of("flux"), dict[str, Any]({} if by is None else {BY: by})
        everyone = sorted({*named, *self.state.keys_of(KeepSequences.name)})
        if by:
            refuse_unknown_grouping(by, columns_of(cells), "--by")
        elif by is None and not name and any(cells[genome].get(self.state.settings.get(BY, "")) for genome in named):
            by = self.state.settings[BY]

        if by:
            clades = self._split({genome: cells[genome].get(by, "") for genome in everyone}, by)
        elif name in stored and not named:
            clades = {name: stored[name]}
        elif named or not stored:
            clades = self._joined(name, place, named or everyone)
        elif name:
            raise RefusedError(f"no clade is named {name}. Give its genomes. The clades are:{listing(sorted(stored))}")
        else:
            clades = {name: clade for name, clade in stored.items() if "genomes" in clade}

        for each, clade in clades.items():
            if (size := len(clade["genomes"])) > MOST_GENOMES:
                raise RefusedError(
                    f"the clade {each} would hold {size:,} genomes, and the limit is {MOST_GENOMES:,}. {BY_CLADE}."
                )
        inherited = self.state.settings.get(_INHERITED, {})
        if not name:  # a named clade is how one tries other options on the side
            settings[_INHERITED] = inherited | {key: self.given[key] for key in self.given.keys() - NAMING_GENOMES}
        if clades.keys() - stored.keys() and (taken := sorted(inherited.keys() - self.given.keys())):
            options = ", ".join(f"--{key.replace('_', '-')} {inherited[key]}" for key in taken)
            self.notes.append(f"New clades inherit {options}")
        clades = {name: {"analysis": "flux", "choices": inherited} | clade for name, clade in clades.items()}
        unread = self.state.known_genomes - self.state.sources.keys()
        return settings | self.with_choices(
            clades, {key: set(each["genomes"]) - unread for key, each in clades.items()}
        )

    def made_by(self, ways: Collection[str]) -> dict[str, Any]:
        return {name: clade for name, clade in self.state.units_of("flux").items() if clade.get("by") in ways}

    def for_groups(self, groups: Iterable[Group], ways: Collection[str]) -> Regrouping:
        """These take the place of the clades that were made in the same `ways`. All others stay."""
        made = self.made_by(ways)
        spelled = {name.casefold(): name for name in made}
        taken = {name.casefold() for name in self.state.named_units.keys() - made.keys()}
        inherited, clades = self.state.settings.get(_INHERITED, {}) | dict(self.given), dict[str, Any]()
        for label, genomes, by in groups:
            stem = name_from(label, "unnamed")
            names = (f"{stem[:70]}_{number}" if number > 1 else stem for number in itertools.count(1))
            name = next(spelled.get(each.casefold(), each) for each in names if each.casefold() not in taken)
            taken.add(name.casefold())
            clades[name] = made.get(name, {"analysis": "flux", "choices": inherited}) | {"genomes": genomes, "by": by}
        settings = self.with_choices(clades, {name: clade["genomes"] for name, clade in clades.items()})
        return Regrouping(settings | {_INHERITED: inherited}, made.keys() - clades.keys())

    def with_choices(
        self, clades: Mapping[str, Mapping[str, Any]], genomes: Mapping[str, Collection[str]]
    ) -> dict[str, Any]:
        """The settings of these clades, with the choices that were given. Any that cannot work are refused."""
        has_tree = any({**clade["choices"], **self.given}.get("tree_file") for clade in clades.values())
        given, settings = self._with_ids({genome for each in genomes.values() for genome in each}, has_tree), {}
        for names in (given.get("pair", ()), *(tips for *_, tips in given.get("branch_group", ()))):
            if names and not any(set(names).issubset(each) for each in genomes.values()):
                raise RefusedError(f"{' and '.join(names)} are in different clades, so nothing can compare them.")
        for name, clade in clades.items():
            self._refuse_other_states(name, clade["choices"])
            own = given if len(clades) == 1 else _share_of(given, set(genomes[name]), genomes.values())
            choices = {**clade["choices"], **own}
            _refuse_idle_models(own, choices)
            if (rooting := Rooting.among(choices)).tree_file and len(genomes[name]) > 1:
                tree, _ = users_tree(rooting, genomes[name], self.notes if "tree" in own else [])
                branches_by_group(tree, choices.get("branch_group", ()))
            settings[in_unit("", name)] = {**clade, "choices": choices}
        return settings

    def _clade(self, name: str) -> tuple[str, dict[str, Any]]:
        name = as_stored(name, "flux", self.state)
        if "genomes" not in (clade := self.state.named_units.get(name, {"genomes": []})):
            raise RefusedError(f"the name {name} is taken by a supplied table. Give another --name, or remove that.")
        return name, clade

    def _joined(self, given: str | None, place: str, genomes: Collection[str]) -> dict[str, dict[str, Any]]:
        name, clade = self._clade(given or (name_of_file(place, "genomes") if place else "genomes"))
        new = set(genomes) - set(clade["genomes"])
        if not given and clade["genomes"] and len(new) == len(genomes) and clade.get("place", place) != place:
            raise RefusedError(
                f"the clade {name} is stored from {clade['place']}. Give --name {name} to add these genomes to it, or "
                "another --name for a clade of their own."
            )
        if new and clade["genomes"]:
            self.notes.append(
                f"The clade {name} has {counted(len(clade['genomes']), 'genome')}, and gains {len(new):,}"
            )
        elif new and self.state.units_of("flux") and not given:
            self.notes.append(f"These genomes make the new clade {name}. To add them to a stored one, give its --name")
        return {name: {"place": place} | clade | {"genomes": sorted({*clade["genomes"], *genomes})}}

    def _split(self, cells: Mapping[str, str], by: str) -> dict[str, dict[str, Any]]:
        """The clades of a column are made anew from all genomes, so that one whose cell has changed moves."""
        ids, labels, label_of = list(cells), as_names_of_groups(list(cells.values())), dict[str, str]()
        blank = [genome for genome, label in zip(ids, labels, strict=True) if not label]
        self.notes += with_examples(f"--by {by}", "genome", "in no clade, for lack of a value", blank)
        clades = {name: each | {"genomes": []} for name, each in self.state.named_units.items() if each.get("by") == by}
        for label, rows in members(labels).items():
            name, clade = self._clade(name_from(label, "unnamed"))
            if (other := label_of.setdefault(name.casefold(), label)) != label:
                raise RefusedError(f"--by {by}: {label!r} and {other!r} would both be the clade {name}. Rename one.")
            kept, own = clades.get(name, clade)["genomes"], [ids[row] for row in rows]
            clades[name] = clade | {"genomes": sorted({*kept, *own})} | ({} if kept else {"by": by})
        return clades

    def _with_ids(self, genomes: Collection[str], has_tree: bool) -> dict[str, Any]:
        """The choices, with every genome under its id."""

        def ids(option: str, names: Sequence[str], *, may_be_tips: bool = False) -> list[str]:
            matches = matching.match_labels(names, genomes)
            if matches.unmatched_labels and not may_be_tips:
                raise RefusedError(
                    f"--{option}: {matches.unmatched_labels[0]!r} is not among the genomes, whose ids are like "
                    f"{min(genomes, default='')!r}."
                )
            return [*matches.label_of, *matches.unmatched_labels]

        given = dict(self.given)
        if "outgroup" in given:
            given["outgroup"] = ids("outgroup", given["outgroup"], may_be_tips=has_tree)
        if "pair" in given:
            given["pair"] = ids("pair", given["pair"])
        if "branch_group" in given:
            given["branch_group"] = [
                [name, kind, ids("branch-group", tips)] for name, kind, tips in given["branch_group"]
            ]
        return given

    def _refuse_other_states(self, name: str, choices: Mapping[str, Any]) -> None:
        stored = STATE_DEFAULTS | dict(choices)
        differing = [
            f"--{option.replace('_', '-')}: stored {stored[option]}, given {self.given[option]}"
            for option in STATE_DEFAULTS
            if self.given.get(option, stored[option]) != stored[option]
        ]
        if differing and not self.recompute and self.state.results_of([name]):
            raise RefusedError(
                f"the states of {name} were made under other options:{listing(differing)}\n"
                "Leave these options out to inherit them, add --recompute to redo the clade, or give another --name."
            )


def _refuse_idle_models(given: Mapping[str, Any], choices: Mapping[str, Any]) -> None:
    asked = [*given.get("models", ()), given.get("main_model", "")]
    if not choices.get("branch_group") and (idle := [name for name in asked if name.startswith("group_")]):
        raise RefusedError(f"the model {idle[0]} needs a --branch-group in each clade that it is fitted to.")
    if (main := given.get("main_model", "best")) not in ("best", *(choices.get("models") or [main])):
        raise RefusedError(f"--main-model {main} is not among the --models, which are {','.join(choices['models'])}.")


def _share_of(given: Mapping[str, Any], own: set[str], clades: Collection[Collection[str]]) -> dict[str, Any]:
    """What concerns one of several clades. It stores only its part of a tree, which can be that of a kingdom."""
    share = dict(given)
    if outgroup := [name for name in share.pop("outgroup", ()) if name in own or not any(name in c for c in clades)]:
        share["outgroup"] = outgroup
    if not own.issuperset(share.get("pair", ())):
        del share["pair"]
    if groups := [group for group in share.pop("branch_group", ()) if own.issuperset(group[2])]:
        share["branch_group"] = groups
    share |= {option: [] for option in ("outgroup", "branch_group") if given.get(option) == []}
    if share.get("tree_file") and len(own) > 1:
        tree = parse_newick(share["tree"])
        tips = matching.match_labels_of(share["tree_file"], tree.tip_labels, {*own, *outgroup}).label_of.values()
        share["tree"] = format_newick(tree.pruned_to(tips) if tips else tree)
    return share
