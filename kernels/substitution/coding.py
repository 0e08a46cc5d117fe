"""The 20-state code: four states for single bases, and sixteen for ordered pairs.

With A, C, G, U as 0 to 3, a single base is its own state, and a pair is 4 + 4 * (5' base) + (3' base).
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from regnum.kernels.arrays import Bytes2, Mask
from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.substitution.structure import Structure

BASES = "ACGU"
STATES = (*BASES, *(first + second for first in BASES for second in BASES))
N_STATES = UNKNOWN = len(STATES)
LETTERS = "ARNDCQEGHILKMFPSTWYVX"  # for each state and for unknown; PAML's order, so that protein programs can be used
GAPS = "-._~"

_OTHER, _GAP = 4, 5
_BASE_OF_LETTER = np.full(256, _OTHER, np.uint8)
_BASE_OF_LETTER[list(b"ACGUTacgut")] = [0, 1, 2, 3, 3] * 2
_BASE_OF_LETTER[list(GAPS.encode())] = _GAP

_STATE_OF_HALVES = np.full((_GAP + 1, _GAP + 1), UNKNOWN, np.uint8)
_STATE_OF_HALVES[:4, :4] = np.arange(4, N_STATES).reshape(4, 4)
_STATE_OF_HALVES[_GAP, :4] = _STATE_OF_HALVES[:4, _GAP] = np.arange(4)
_HALVES_OF_STATE = np.array([list(state.rjust(2, "-").encode()) for state in (*STATES, "NN")], np.uint8)


@dataclass(frozen=True, eq=False)
class StructuralAlignment:
    """Aligned RNA with its consensus structure.

    Attributes
    ----------
    letters : uint8, shape (n_rows, n_columns)
        ASCII in either case. T is U, any of `GAPS` is a gap, and any other letter is unknown.
    row_structures
        By label, for the rows that have a structure of their own.
    """

    labels: tuple[str, ...]
    letters: Bytes2
    structure: Structure
    row_structures: Mapping[str, Structure] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.letters.dtype != np.uint8 or self.letters.shape != (len(self.labels), len(self.structure)):
            raise ValueError("letters must be uint8, with a row for each label and a column for each mark")
        if any(len(own) != len(self.structure) for own in self.row_structures.values()):
            raise ValueError("a row's own structure must be as long as the consensus")

    def within(self, is_kept: Mask) -> StructuralAlignment:
        """These columns alone."""
        own = {label: structure.within(is_kept) for label, structure in self.row_structures.items()}
        return StructuralAlignment(self.labels, self.letters.compress(is_kept, 1), self.structure.within(is_kept), own)

    def without_pseudoknots(self) -> StructuralAlignment:
        return replace(self, structure=self.structure.without_pseudoknots())


def recode(alignment: StructuralAlignment, *, ends_are_missing: bool = True, per_row: bool = False) -> Alignment:
    """A state for each row at each of ``alignment.structure.sites``.

    A base opposite a gap is single. A gap alone, two gaps, and a pair with an unknown half are unknown.

    Parameters
    ----------
    ends_are_missing
        Gaps before a row's first residue and after its last are unknown bases, not deletions.
    per_row
        A pair that a row's own structure does not form is coded by its 3' base.
    """
    bases, sites = _BASE_OF_LETTER[alignment.letters], alignment.structure.sites
    if ends_are_missing:
        for from_end in (bases, bases[:, ::-1]):
            from_end[np.logical_and.accumulate(from_end == _GAP, axis=1)] = _OTHER
    five, three = bases.take(sites.column5, axis=1), bases.take(sites.column3, axis=1)
    five[:, sites.column5 < 0] = _GAP
    for row, label in enumerate(alignment.labels if per_row else ()):
        if own := alignment.row_structures.get(label):
            five[row, (own.partners[sites.column3] != sites.column5) & (three[row] != _GAP)] = _GAP
    return Alignment(alignment.labels, _STATE_OF_HALVES[five, three], N_STATES)


def decode(coded: Alignment, structure: Structure | None = None) -> StructuralAlignment:
    """The inverse of `recode`, but that a lone half of a pair always goes to the 3' side and unknown becomes N.

    Without a structure, every site is made a pair of columns. That suits simulated rows, which may hold any state
    at any site.
    """
    n_sites = coded.rows.shape[1]
    structure = structure or Structure("<>" * n_sites)
    sites = structure.sites
    if coded.n_states != N_STATES or coded.ambiguities or n_sites != len(sites.column3):
        raise ValueError(f"the rows must be in the 20-state code, with the structure's {len(sites.column3)} sites")
    is_paired = sites.column5 >= 0
    at_unpaired = coded.rows[:, ~is_paired]
    if np.any((at_unpaired >= len(BASES)) & (at_unpaired != UNKNOWN)):
        raise ValueError("a pair stands at a site that the structure leaves unpaired; decode without the structure")
    letters = np.empty((len(coded.rows), len(structure)), np.uint8)
    letters[:, sites.column5[is_paired]] = _HALVES_OF_STATE[coded.rows[:, is_paired], 0]
    letters[:, sites.column3] = _HALVES_OF_STATE[coded.rows, 1]
    return StructuralAlignment(coded.labels, letters, structure)


def single_bases(alignment: StructuralAlignment) -> Alignment:
    """Four states for the DNA models, a site for each column. Gaps are unknown."""
    return Alignment(alignment.labels, np.minimum(_BASE_OF_LETTER[alignment.letters], _OTHER), len(BASES))
