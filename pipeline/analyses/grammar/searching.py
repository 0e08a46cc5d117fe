"""Find the domains that `hmmsearch --cut_ga` reports."""

import functools
import string
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pyhmmer.easel import AA, DigitalSequence, DigitalSequenceBlock
from pyhmmer.plan7 import HMM, Pipeline

from regnum.kernels.arrays import Floats, Ints
from regnum.kernels.text.spans import Spans
from regnum.storage.errors import RunError
from regnum.storage.formats.compressed import Stream
from regnum.storage.formats.hmm_library import read_models

Mode = Literal["default", "exact", "fast"]

MAX_RESIDUES = 100_000  # of a protein: HMMER's limit
BLOCK_RESIDUES = 250_000
SECONDS_PER_RESIDUE_AND_NODE = 3e-11

_AMINO = AA()


@dataclass(frozen=True)
class Found:
    """A row for each domain, in order of protein, start, end and family."""

    protein: Ints  # its row among those searched
    family: Spans
    start: Ints  # of the alignment, from 1
    end: Ints  # inclusive
    score: Floats  # in bits


def search_domains(path: str, checksum: str, proteins: Spans, mode: Mode) -> Found:
    families, models = _load(path, checksum)
    letters, offsets = proteins.without(string.whitespace).pack()
    codes = _codes()[letters]
    block = DigitalSequenceBlock(
        _AMINO,
        (
            DigitalSequence(_AMINO, name=str(row), sequence=codes[offsets[row] : offsets[row + 1]])
            for row in range(len(proteins))
        ),
    )
    pipeline = Pipeline(_AMINO, bit_cutoffs="gathering")
    rows = sorted(
        (int(hit.name), domain.alignment.target_from, domain.alignment.target_to, family, domain.score)
        for family, model in zip(families, models, strict=True)
        for hit in pipeline.search_hmm(model, block).reported
        for domain in hit.domains.reported
    )
    protein, start, end = (np.array([row[column] for row in rows], np.int64) for column in range(3))
    return Found(protein, Spans.of(row[3] for row in rows), start, end, np.array([row[4] for row in rows], np.float64))


def _codes():
    codes = np.full(256, _AMINO.symbols.index("X"), np.uint8)
    for code, symbol in enumerate(_AMINO.symbols):
        codes[[ord(symbol), ord(symbol.lower())]] = code
    codes[[ord("."), ord("_")]] = codes[ord("-")]
    return codes


@functools.lru_cache(maxsize=1)
def _load(path: str, checksum: str) -> tuple[tuple[str, ...], tuple["HMM[AA]", ...]]:
    stream = Stream(path)
    families, models = zip(*read_models(stream), strict=True)
    if stream.checksum != checksum:
        raise RunError(f"{path} changed during the run. Run the command again.")
    return families, models
