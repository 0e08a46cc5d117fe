"""The names of clades, supplied tables and supplied alignments. They go into file names."""

import os
import re

from regnum.storage.errors import RefusedError
from regnum.storage.formats.compressed import COMPRESSION_SUFFIXES
from regnum.storage.results.log import State

_MOST_BYTES = 80
_OF_GENOMES_RRNA = re.compile("[SL]SU(_(archaea|bacteria|eukarya|mitochondria))?", re.IGNORECASE)


def checked_name(name: str) -> str:
    if name != name_from(name, ""):
        raise RefusedError(
            f"the name {name!r} cannot be used. Use up to 80 letters, digits, _ and -, and not SSU or LSU."
        )
    return name


def name_from(text: str, otherwise: str) -> str:
    name = re.sub(r"[^\w-]+", "_", text).encode()[:_MOST_BYTES].decode(errors="ignore").strip("_-") or otherwise
    return f"{name}_supplied" if _OF_GENOMES_RRNA.fullmatch(name) else name


def name_of_file(path: str, otherwise: str) -> str:
    stem = os.path.basename(os.path.abspath(path))
    if not os.path.isdir(path):
        stem = os.path.splitext(os.path.splitext(stem)[0] if stem.lower().endswith(COMPRESSION_SUFFIXES) else stem)[0]
    return name_from(stem.removesuffix(".states"), otherwise)


def as_stored(name: str, analysis: str, state: State) -> str:
    """Names that differ in case alone are one, as they are for files on many disks."""
    for stored, unit in state.named_units.items():
        if stored.casefold() == name.casefold():
            if unit["analysis"] != analysis:
                raise RefusedError(f"the name {stored} is taken by results of regnum {unit['analysis']}. Give --name.")
            return stored
    return name
