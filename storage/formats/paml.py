"""PAML's matrices: the lower triangle of 20 states' exchangeabilities, then their frequencies."""

import re
from itertools import islice
from typing import BinaryIO

import numpy as np

from regnum.kernels.phylo.models import Model
from regnum.kernels.substitution.coding import N_STATES
from regnum.storage.formats.lines import Lines

_TRIANGLE = np.tril_indices(N_STATES, -1)
_N_RATES = len(_TRIANGLE[0])
_N_NUMBERS = _N_RATES + N_STATES
_LAYOUT = f"A PAML matrix is {_N_RATES} exchangeabilities (the lower triangle) and then {N_STATES} frequencies"
_NUMBER = re.compile(r"\+?(?:\d{1,20}\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?")
_LEAST_RATE = 1e-4
_UNITS = 10**10  # ten decimals are written


def read_paml(path: str) -> Model:
    """What follows the numbers is ignored. Frequencies within 1% of a sum of 1 are scaled to it."""
    lines = Lines(path)
    words = ((number, word) for number, line in lines.filled for word in line.partition("#")[0].split())
    found = list(islice(words, _N_NUMBERS))
    for number, word in found:
        if not _NUMBER.fullmatch(word):
            mend = "Write decimals with a point, and part numbers with blanks" if "," in word else _LAYOUT
            raise lines.error(number, f"{word[:30]!r} is not a number of 0 or more. {mend}")
    if len(found) < _N_NUMBERS:
        raise lines.error(lines.filled[-1][0], f"the file ends after {len(found)} numbers. {_LAYOUT}")
    rates, frequencies = np.split(np.array([float(word) for _, word in found]), [_N_RATES])
    if abs(frequencies.sum() - 1) > 0.01:
        raise lines.error(found[_N_RATES][0], f"the frequencies sum to {frequencies.sum():.4g}, not 1. {_LAYOUT}")
    if not frequencies.all():
        raise lines.error(found[_N_RATES + frequencies.argmin()][0], "a frequency is 0. Make it small instead")
    if not rates.any():
        raise lines.error(found[0][0], f"every exchangeability is 0. {_LAYOUT}")
    lower = np.zeros((N_STATES, N_STATES))
    lower[_TRIANGLE] = rates
    return Model(lower + lower.T, frequencies / frequencies.sum())


def write_paml(model: Model, file: BinaryIO) -> None:
    """Scaled to one substitution per unit of length. Nothing is written as 0, and the frequencies sum to exactly 1."""
    if model.n_states != N_STATES:
        raise ValueError(f"a PAML matrix has {N_STATES} states")
    rates = np.maximum(model.rate_matrix / model.frequencies, _LEAST_RATE)
    units = np.maximum(np.rint(model.frequencies * _UNITS), 1)
    units[units.argmax()] += _UNITS - units.sum()
    for numbers in (*(rates[state, :state] for state in range(1, N_STATES)), np.empty(0), units / _UNITS):
        file.write(" ".join(f"{number:.10f}" for number in numbers).encode() + b"\n")
