"""The names of the models and how they nest, and the options of a fit. Quick to import."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from regnum.kernels.arrays import Ints
from regnum.kernels.flux.states import Coding

# Each model comes after those that it holds as special cases.
NESTED = {
    "M00": (),
    "M0": (),
    "M0+pi": ("M00", "M0"),
    "M0+G+pi": ("M0+pi",),
    "external_internal": ("M0+pi",),
    "irreversible": ("M0+pi",),
    "group_rates": ("M0+pi",),
    "group_matrices": ("M0+pi", "group_rates"),
}
MODELS = tuple(NESTED)
BACKGROUND = "background"

# By the number of states, the state that each event leaves and the one that it enters.
EVENTS = {
    2: {"gain": (0, 1), "loss": (1, 0)},
    3: {
        "gain": (0, 2),
        "loss": (2, 0),
        "truncation": (2, 1),
        "decay": (1, 0),
        "fragment_gain": (0, 1),
        "restoration": (1, 2),
    },
}
STATE_LETTERS = {2: "ap", 3: "afp"}


@dataclass(frozen=True)
class FitOptions:
    """
    Attributes
    ----------
    groups
        For each named group of branches, the node at the lower end of each. The rest are the group "background".
    free_root
        Whether the irreversible model estimates the root's frequencies. If not, they are the stationary ones.
    bootstrap
        With this many resamplings of the families, intervals are their percentiles.
    """

    gamma_categories: int = 8
    gamma_medians: bool = False
    groups: Mapping[str, Ints] = field(default_factory=dict)
    free_root: bool = False
    bootstrap: int = 0
    seed: int = 0
    intervals: bool = True

    def __post_init__(self) -> None:
        if self.gamma_categories < 2:
            raise ValueError("gamma rates need at least two categories")
        if self.bootstrap < 0 or self.bootstrap == 1:
            raise ValueError("a bootstrap needs at least two replicates")
        if BACKGROUND in self.groups:
            raise ValueError(f"the name {BACKGROUND!r} is kept for the branches that are in no group")


def models_for(coding: Coding, options: FitOptions) -> tuple[str, ...]:
    """The models that apply. With two states a matrix is fixed by its frequencies, and always reversible."""
    has_fragments = coding == "pfa"
    applies = {
        "M00": not has_fragments,
        "irreversible": has_fragments or options.free_root,
        "group_rates": bool(options.groups),
        "group_matrices": has_fragments and bool(options.groups),
    }
    return tuple(name for name in MODELS if applies.get(name, True))
