"""What is chosen for a clade. It is stored with the clade, and later runs inherit it."""

import math
import numbers
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self, TypedDict, get_args

from regnum.kernels.flux.options import MODELS
from regnum.kernels.flux.states import Coding, Unobservable
from regnum.kernels.homology.thresholds import PRESETS, Thresholds
from regnum.pipeline.analyses.flux.choices import Breaks, Preset, Query, Seeds, Unseen
from regnum.pipeline.options import as_names, refuse_other_than
from regnum.storage.errors import RefusedError
from regnum.storage.formats.newick import format_newick, read_tree
from regnum.storage.paths import PathLike

CODINGS: tuple[Coding, ...] = get_args(Coding)
OWN_TREES = ("core", "content")
_GROUP = re.compile(r"(?:(?P<kind>clade|crown|stem|tips):)?(?P<tips>.+)", re.DOTALL)


class CladeOptions(TypedDict, total=False):
    """Each is the command line's option of that name. None is the same as leaving it out."""

    preset: Preset | None
    evalue: float | None
    coverage: float | None
    seeds: Seeds | None
    exact: bool | None
    search_size: int | None
    query: Query | None
    stops_truncate: bool | None
    breaks: Breaks | None
    tree: PathLike | None
    outgroup: str | Iterable[str] | None
    min_branch_length: float | None
    models: str | Iterable[str] | None
    codings: str | Iterable[str] | None
    unobservable: Unseen | None
    min_genomes: int | None
    gamma_categories: int | None
    gamma_medians: bool | None
    branch_group: Mapping[str, str] | Iterable[str] | str | None
    free_root: bool | None
    bootstrap: int | None
    seed: int | None
    main_model: str | None
    history: bool | None
    content_tree: bool | None
    robustness: bool | None
    pair: str | Sequence[str] | None


@dataclass(frozen=True)
class _Choices:
    @classmethod
    def among(cls, choices: Mapping[str, Any]) -> Self:
        return cls(**{field.name: choices[field.name] for field in fields(cls) if field.name in choices})


@dataclass(frozen=True)
class Linking(_Choices):
    """How families are made."""

    evalue: float = PRESETS["strict"].evalue
    coverage: float = PRESETS["strict"].coverage
    seeds: str = "auto"
    exact: bool = False
    search_size: int = 0  # the clade's residues
    query: str = "median"

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(self.evalue, self.coverage)


@dataclass(frozen=True)
class Calling(_Choices):
    """How a match in the DNA becomes a state."""

    stops_truncate: bool = False
    breaks: str = "unsure"


@dataclass(frozen=True)
class Observing(_Choices):
    unobservable: Any = "no_present"
    min_genomes: int = 1

    @property
    def condition(self) -> Unobservable:
        return Unobservable(self.unobservable, self.min_genomes)


@dataclass(frozen=True)
class Rooting(_Choices):
    tree: str = "core"  # or content, or Newick
    tree_file: str = ""
    outgroup: Sequence[str] = ()
    min_branch_length: float = 0.0

    @property
    def is_from_content(self) -> bool:
        """Roary's accessory_binary_genes.fa.newick is."""
        return self.tree == "content" or "accessory" in os.path.basename(self.tree_file).lower()


@dataclass(frozen=True)
class Fitting(_Choices):
    models: Sequence[str] = ()  # all that apply
    codings: Sequence[str] = ()
    gamma_categories: int = 8
    gamma_medians: bool = False
    branch_group: Sequence[Sequence[Any]] = ()  # each a name, a kind and tips
    free_root: bool = False
    bootstrap: int = 0
    seed: int = 0
    main_model: str = "M0+pi"  # or best. On few genomes, gamma rates often win by sending a few families to no end
    history: bool = True


STATE_DEFAULTS = vars(Linking()) | vars(Calling())  # the options that the states depend on
NAMING_GENOMES = ("tree", "tree_file", "outgroup", "branch_group", "pair")  # so no other clade inherits them

_FLAGS = ("exact", "stops_truncate", "gamma_medians", "free_root", "history", "content_tree", "robustness")
_WORDS = ("seeds", "query", "breaks", "unobservable", "main_model")
_RANGES: dict[str, tuple[float, float]] = {
    "evalue": (1e-300, 1e-3),
    "coverage": (0.3, 1.0),
    "min_branch_length": (0.0, 1.0),
    "search_size": (0, 10**15),
    "min_genomes": (1, 100),
    "gamma_categories": (2, 32),
    "bootstrap": (0, 10_000),
    "seed": (0, 2**63),
}


def checked_choices(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that were given, as plain values, with a tree in place of its file."""
    given = {name: options[name] for name in CladeOptions.__annotations__ if options.get(name) is not None}
    refuse_other_than((*MODELS, "best"), main_model=given.get("main_model"))
    new: dict[str, Any] = dict(vars(PRESETS[given["preset"]])) if "preset" in given else {}
    new |= {name: bool(given[name]) for name in _FLAGS if name in given}
    new |= {name: given[name] for name in _WORDS if name in given}
    new |= {name: _within(name, given[name], *_RANGES[name]) for name in given.keys() & _RANGES.keys()}
    for name, known in (("models", MODELS), ("codings", CODINGS)):
        if asked := as_names(given.get(name)):
            new[name] = _listed(name, asked, known)
    if isinstance(pair := given.get("pair"), str):
        given["pair"] = [name.strip() for name in pair.split(",")]
    for name in ("outgroup", "pair"):
        if names := as_names(given.get(name)):
            new[name] = [] if names == ["none"] else names
    if new.get("bootstrap") == 1:
        raise RefusedError("bootstrap takes 2 or more replicates, or 0 for none.")
    if len(new.get("pair") or "ab") != 2:
        raise RefusedError("pair takes the ids of two different genomes.")
    if groups := given.get("branch_group"):
        new["branch_group"] = _branch_groups(groups)
    if path := os.fspath(given.get("tree", "")):
        is_own = path in OWN_TREES and isinstance(given["tree"], str)
        new |= {"tree": path if is_own else format_newick(read_tree(path)), "tree_file": "" if is_own else path}
    return new


def _within(name: str, value: Any, least: float, most: float) -> float:
    is_whole = isinstance(least, int)
    number = value if isinstance(value, numbers.Integral if is_whole else numbers.Real) else math.nan
    if not least <= float(number) <= most:
        kind = "a whole number" if is_whole else "a number"
        raise RefusedError(f"{name} must be {kind} from {least:g} to {most:g}, not {value!r}.")
    return int(value) if is_whole else float(value)


def _listed(option: str, asked: Iterable[str], known: Sequence[str]) -> list[str]:
    spelled = {name.lower(): name for name in (*known, "all")}
    names = [spelled.get(name.strip().lower(), name) for each in asked for name in each.split(",") if name.strip()]
    for name in names:
        refuse_other_than(spelled.values(), **{option: name})
    return [] if "all" in names else [name for name in known if name in names]


def _branch_groups(given: Mapping[str, str] | Iterable[str] | str) -> list[list[Any]]:
    texts = [f"{name}={tips}" for name, tips in given.items()] if isinstance(given, Mapping) else as_names(given)
    groups: dict[str, list[Any]] = {}
    for text in [] if texts == ["none"] else texts:
        name, _, rest = text.partition("=")
        found = _GROUP.fullmatch(rest)
        if not found or not re.fullmatch(r"[A-Za-z]\w{0,29}", name, re.ASCII):
            raise RefusedError(
                f"a branch group is like host=clade:A,B, with a name of letters and digits; not {text!r}."
            )
        if name in groups or name in ("all", "background", "external", "internal"):
            raise RefusedError(f"the name {name!r} is taken. Give the branch group another.")
        groups[name] = [name, found["kind"] or "tips", [tip.strip() for tip in found["tips"].split(",")]]
    return list(groups.values())
