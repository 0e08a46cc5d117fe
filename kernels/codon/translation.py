"""Proteins from coding sequences."""

import numpy as np

from regnum.kernels.arrays import ByteBuffer, Bytes, Mask
from regnum.kernels.codon.counting import NO_CODON, code_triplets
from regnum.kernels.codon.genetic_code import CODON_INDEX, GeneticCode
from regnum.kernels.jit import kernel
from regnum.kernels.text.spans import Spans

_RECODED = {"TGA": "U", "TAG": "O"}  # selenocysteine and pyrrolysine


def translate(genes: Spans, code: GeneticCode, has_start: Mask, is_recoded: Mask) -> Spans:
    """A start codon is M, an ambiguous codon X, a stop inside a gene * (U or O if `is_recoded`); a last stop goes."""
    letters, offsets = Spans(genes.data, genes.starts, genes.ends - genes.lengths % 3).pack()
    codons = np.full(len(letters) // 3 + 1, NO_CODON, np.uint8)
    _code_all(letters, codons)
    starts, ends = offsets[:-1] // 3, offsets[1:] // 3

    residues = np.frombuffer(f"{code.amino_acids}X".encode(), np.uint8)[codons]
    for triplet, residue in _RECODED.items():
        if not code.is_sense[codon := CODON_INDEX[triplet]]:
            places = np.flatnonzero(codons == codon)
            residues[places[is_recoded[np.searchsorted(ends, places, "right")]]] = ord(residue)
    residues[starts[has_start & (ends > starts) & np.append(code.is_start, False)[codons[starts]]]] = ord("M")
    ends_in_stop = (ends > starts) & np.append(code.is_stop, False)[codons[ends - 1]]
    return Spans(residues, starts, ends - ends_in_stop)


@kernel
def _code_all(letters: Bytes, codons: ByteBuffer) -> None:
    code_triplets(letters, len(letters) // 3, codons)
