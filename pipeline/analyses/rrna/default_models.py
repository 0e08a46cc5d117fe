"""Models for alignments that are too small to fit one. `make models` fits them to public alignments."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from regnum.kernels.arrays import Floats
from regnum.kernels.phylo.models import Model
from regnum.storage.formats.paml import read_paml

_FOLDER = Path(__file__).with_name("models")


def default_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.paml"))


@functools.cache
def default_model(name: str) -> Model:
    return read_paml(str(_FOLDER / f"{name}.paml"))


def nearest_default(frequencies: Floats) -> str:
    """The one under whose frequencies these are likeliest."""
    return max(default_names(), key=lambda name: float(frequencies @ np.log(default_model(name).frequencies)))


def named_model(choice: str | Mapping[str, Any]) -> Model:
    """A default by its name, or a user's file by the numbers that were stored from it."""
    return default_model(choice) if isinstance(choice, str) else Model(np.array(choice["r"]), np.array(choice["pi"]))
