"""What is chosen for one alignment's model and trees. It is stored with the alignment, and later runs inherit it."""

import math
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from regnum.pipeline.analyses.rrna.choices import DnaModel, Estimator
from regnum.pipeline.analyses.rrna.default_models import default_names
from regnum.pipeline.options import as_names, checked, refuse_other_than
from regnum.storage.errors import InputError, RefusedError
from regnum.storage.formats.newick import format_newick, read_tree
from regnum.storage.formats.paml import read_paml
from regnum.storage.paths import PathLike, exists

METHODS = ("nj", "ml", "dna_nj", "dna_ml", "otrna_nj")
MOST_ROWS = 40_000  # distances and their joining take 9 bytes for each of its square
FEW_ROWS, MOST_ROWS_FOR_ML = 100, 1000


class TreeOptions(TypedDict, total=False):
    """Each is the command line's option of that name. None is the same as leaving it out."""

    model: PathLike | None
    estimator: Estimator | None
    window: float | Literal["auto"] | None
    clip: bool | None
    gamma: float | Literal["estimate", "none"] | None
    gamma_categories: int | None
    min_shared_sites: int | None
    methods: str | Iterable[str] | None
    dna_model: DnaModel | None
    bootstrap: int | Literal["auto"] | None
    seed: int | None
    tree: PathLike | None
    fix_lengths: bool | None
    outgroup: str | Iterable[str] | None


@dataclass(frozen=True)
class Choices:
    model: str | Mapping[str, Any] = "auto"  # or fit, a default's name, or a file's name and numbers
    estimator: str = "neighbours"
    window: float | str = "auto"
    clip: bool = False
    gamma: float | str = "estimate"
    gamma_categories: int = 4
    min_shared_sites: int = 200
    methods: Collection[str] = ()
    dna_model: str = "f84"
    bootstrap: int | str = "auto"
    seed: int = 0
    tree: str = ""  # Newick
    fix_lengths: bool = False
    outgroup: Collection[str] = ()

    def methods_for(self, n_rows: int) -> list[str]:
        if self.tree:
            return [*(self.methods or ["nj"]), "fixed"]
        return list(
            self.methods or (METHODS if n_rows <= FEW_ROWS else ("nj", "ml") if n_rows <= MOST_ROWS_FOR_ML else ("nj",))
        )

    def replicates_for(self, n_rows: int) -> int:
        return 100 * (n_rows <= FEW_ROWS and not self.tree) if self.bootstrap == "auto" else int(self.bootstrap)


def shared_sites(wanted: int, n_sites: int) -> int:
    """The paper's 200 would leave a short RNA no pair at all."""
    return max(min(wanted, n_sites // 2), 1)


def settle(given: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """The stored choices with those that were given, checked, and with files replaced by what they hold."""
    given = {name: given[name] for name in TreeOptions.__annotations__ if given.get(name) not in (None, (), [])}
    new = checked(given, {"clip": False, "fix_lengths": False, "gamma_categories": 0, "min_shared_sites": 0, "seed": 0})
    new |= {name: given[name] for name in ("estimator", "dna_model") if name in given}
    if not 2 <= new.get("gamma_categories", 2) <= 16:
        raise RefusedError("gamma_categories must be from 2 to 16. For one rate, give --gamma none.")
    if "bootstrap" in given:
        if (count := str(given["bootstrap"]).lower()) != "auto" and not count.isdecimal():
            raise RefusedError(f"bootstrap must be auto or a whole number, 0 or more, not {given['bootstrap']!r}.")
        new["bootstrap"] = count if count == "auto" else int(count)
    if "gamma" in given:
        new["gamma"] = _word_or_number("gamma", given["gamma"], ("estimate", "none"), 0.02, 100)
    if "window" in given:
        new["window"] = _word_or_number("window", given["window"], ("auto",), 0.01, 1)
    if "methods" in given:
        asked = [name.strip().lower() for each in as_names(given["methods"]) for name in each.split(",")]
        for name in asked:
            refuse_other_than((*METHODS, "auto"), methods=name)
        new["methods"] = [name for name in METHODS if name in asked]
    if "outgroup" in given:
        new["outgroup"] = [] if (names := as_names(given["outgroup"])) == ["none"] else names
    if "model" in given or "estimator" in given:
        new["model"] = _model(os.fspath(given.get("model", "fit")))
    if "tree" in given:
        new["tree"] = "" if given["tree"] == "none" else _tree(os.fspath(given["tree"]), new.get("fix_lengths", False))
        new.setdefault("fix_lengths", False)
    elif new.get("fix_lengths"):
        raise RefusedError("--fix-lengths keeps the lengths of the tree that is given with it. Add --tree.")
    return {**stored, **new}


def _word_or_number(name: str, value: Any, words: Collection[str], least: float, most: float) -> str | float:
    if str(value).lower() in words:
        return str(value).lower()
    try:
        number = float(value)
    except TypeError, ValueError:
        number = math.nan
    if not least <= number <= most:
        raise RefusedError(f"{name} must be {', '.join(words)}, or a number from {least} to {most}; not {value!r}.")
    return number


def _model(text: str) -> str | dict[str, Any]:
    if text in (words := ("auto", "fit", *default_names())):
        return text
    if not exists(text):
        raise InputError(text, f"does not exist. --model takes a PAML file, or one of {', '.join(words)}.")
    model = read_paml(text)
    return {"file": os.path.basename(text), "r": model.exchangeabilities.tolist(), "pi": model.frequencies.tolist()}


def _tree(path: str, needs_lengths: bool) -> str:
    tree = read_tree(path)
    if needs_lengths and any(map(math.isnan, tree.lengths[1:])):
        raise InputError(path, "lacks branch lengths, and all of them are needed here. Give a tree that has them.")
    return format_newick(tree)
