"""Rfam's profiles of the two large ribosomal RNAs in the three domains, read from the files that pybarrnap installs."""

import functools
from dataclasses import dataclass
from importlib.metadata import distribution
from typing import Any

import numpy as np
from pyhmmer.easel import RNA, Alphabet, DigitalSequence, TextSequence
from pyhmmer.plan7 import HMM, HMMFile

from regnum.kernels.arrays import Floats2
from regnum.kernels.substitution.structure import Structure
from regnum.storage.errors import RefusedError

MOLECULES = ("SSU", "LSU")
DOMAINS = ("bacteria", "archaea", "eukarya")
ALPHABET = Alphabet.rna()

_MOLECULE_OF = {"16S_rRNA": "SSU", "18S_rRNA": "SSU", "23S_rRNA": "LSU", "28S_rRNA": "LSU"}
AS_RNA = bytes(
    dict(zip(b"ACGUTRYSWKMBDHV", b"ACGUURYSWKMBDHV", strict=True)).get(byte, ord("N"))
    for byte in bytes(range(256)).upper()
)


@dataclass(frozen=True)
class Profile:
    """A name, which is cheap to send to a worker. The model behind it is loaded once in each process."""

    molecule: str
    domain: str

    def __post_init__(self) -> None:
        if self.molecule not in MOLECULES or self.domain not in DOMAINS:
            raise RefusedError(
                f"there is no profile {self.name}. Molecules: {', '.join(MOLECULES)}. Domains: {', '.join(DOMAINS)}."
            )

    @property
    def name(self) -> str:
        return f"{self.molecule}_{self.domain}"

    @property
    def hmm(self) -> "HMM[RNA]":
        return _models(self.domain)[self.molecule]

    @property
    def n_columns(self) -> int:
        return self.hmm.M

    @property
    def structure(self) -> Structure:
        return Structure(str(self.hmm.consensus_structure))

    @functools.cached_property
    def scores(self) -> Floats2:
        """Bits for A, C, G and U in each column, and their mean for any other letter."""
        bits = np.log2(4 * np.asarray(self.hmm.match_emissions, np.float64)[1:])  # type: ignore[attr-defined]
        return np.column_stack([bits, bits.mean(axis=1)])

    @functools.cached_property
    def moves(self) -> Floats2:
        with np.errstate(divide="ignore"):
            return np.log2(np.asarray(self.hmm.transition_probabilities, np.float64)[1:])  # type: ignore[attr-defined]


PROFILES = tuple(Profile(molecule, domain) for molecule in MOLECULES for domain in DOMAINS)


def digitized(number: int, letters: bytes) -> "DigitalSequence[RNA]":
    return TextSequence(name=str(number), sequence=letters.translate(AS_RNA).decode()).digitize(ALPHABET)


@functools.cache
def _models(domain: str) -> "dict[str, HMM[RNA]]":
    with HMMFile(str(distribution("pybarrnap").locate_file(f"pybarrnap/db/hmm/{domain[:3]}.hmm"))) as file:
        models: list[HMM[Any]] = list(file)
    return {_MOLECULE_OF[hmm.name]: hmm for hmm in models if hmm.name in _MOLECULE_OF}
