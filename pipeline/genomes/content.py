"""Make sure that coding sequences are made of bases, before anything is concluded from it."""

import string

import numpy as np

from regnum.kernels.arrays import Ints
from regnum.kernels.codon.counting import Triplets
from regnum.kernels.text.spans import Spans
from regnum.pipeline.genomes.selection import Selection
from regnum.storage.errors import InputError
from regnum.storage.formats.annotation import CodingSequences
from regnum.storage.formats.dna import explain_stray

NO_CODONS = "holds proteins, and codons cannot be read from those. Give the genome's CDS, annotation or assembly."
ONLY_HITS = "holds domain hits, which only regnum grammar reads. Give the genome's annotation, CDS or assembly too."
_SEQUENCE_LETTERS = np.frombuffer((string.ascii_letters + "-.*?").encode(), np.uint8)
_NUCLEOTIDES = np.frombuffer(b"ACGTUNacgtun", np.uint8)
_GAPS = np.frombuffer(b"-.", np.uint8)
_FEWEST_BROKEN_TO_JUDGE = 50
_STATED = ("sheet", "option")


def is_protein(sequences: Spans, triplets: Triplets) -> bool:
    """Whether over a tenth of the letters, gaps aside, are not A, C, G, T, U or N."""
    seen = _odd_record_letters(sequences, triplets)
    n_gaps = seen[_GAPS].sum()
    return bool(seen.sum() - n_gaps - seen[_NUCLEOTIDES].sum() > 0.1 * (sequences.lengths.sum() - n_gaps))


def _odd_record_letters(sequences: Spans, triplets: Triplets) -> Ints:
    """How often each byte occurs in the records with an ambiguous codon. Only those can hold anything but bases."""
    letters, _ = sequences[triplets.n_ambiguous > 0].pack()
    seen = np.zeros(256, np.int64)
    for at in range(0, len(letters), 2**20):  # bincount widens its input eightfold
        seen += np.bincount(letters[at : at + 2**20], minlength=256)
    return seen


def check_letters(path: str, cds: CodingSequences, triplets: Triplets) -> None:
    if not triplets.n_ambiguous.any():
        return
    if strays := set(np.flatnonzero(_odd_record_letters(cds.sequences, triplets))) - set(_SEQUENCE_LETTERS):
        stray = ord(">") if ord(">") in strays else int(min(strays))
        letters, offsets = cds.sequences.pack()
        record = cds.ids.text(int(np.searchsorted(offsets, np.argmax(letters == stray), "right")) - 1)
        raise InputError(path, f"the sequence of {record!r} holds {explain_stray(stray)}")
    if is_protein(cds.sequences, triplets):
        raise InputError(path, NO_CODONS)


def check_frames(path: str, selection: Selection) -> None:
    """Where most CDS are no reading frames, the others are so by chance. A code that the user states is trusted."""
    skipped, n_cds = selection.tally(), len(selection.reasons)
    n_broken = skipped["bad_length"] + skipped["internal_stop"]
    if n_broken >= _FEWEST_BROKEN_TO_JUDGE and 2 * n_broken > n_cds and selection.code_origin not in _STATED:
        raise InputError(
            path,
            f"{n_broken:,} of its {n_cds:,} CDS hold stop codons or are not whole codons, under genetic code "
            f"{selection.code.number}. Check that they are CDS and not transcripts, and that annotation and DNA are of "
            "one assembly. If so, state its code in the sheet or with --genetic-code, and the others count.",
        )
