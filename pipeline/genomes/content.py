"""Make sure that a FASTA file holds coding sequences, before anything is concluded from it."""

import string

import numpy as np

from regnum.kernels.arrays import Ints
from regnum.kernels.codon.counting import Triplets
from regnum.kernels.codon.genetic_code import CODON_INDEX, DEFAULT_CODE, genetic_code
from regnum.kernels.text.spans import Spans
from regnum.storage.errors import InputError
from regnum.storage.formats.cds_fasta import CodingSequences

_SEQUENCE_LETTERS = np.frombuffer((string.ascii_letters + "-.*?").encode(), np.uint8)
_NUCLEOTIDES = np.frombuffer(b"ACGTUNacgtun", np.uint8)
_GAPS = np.frombuffer(b"-.", np.uint8)
_STARTS = [CODON_INDEX[codon] for codon in ("ATG", "GTG", "TTG")]
_STOPS = np.flatnonzero(genetic_code(DEFAULT_CODE).is_stop)
_SAMPLE = 200
_LONGEST_USUAL_GENE = 10_000


def check_content(path: str, cds: CodingSequences, triplets: Triplets, *, named_cds: bool) -> None:
    if triplets.n_ambiguous.any():
        _check_letters(path, cds, triplets)
    if not (named_cds or cds.declares_cds or _look_like_genes(cds, triplets)):
        raise InputError(
            path,
            "holds contigs or transcripts, not coding sequences: most records are no whole reading frame. Give the "
            "genome's CDS FASTA (NCBI's _cds_from_genomic.fna, Ensembl's .cds.all.fa, Prokka's .ffn). If these "
            "are coding sequences, end the file's name in .ffn.",
        )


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


def _check_letters(path: str, cds: CodingSequences, triplets: Triplets) -> None:
    if strays := set(np.flatnonzero(_odd_record_letters(cds.sequences, triplets))) - set(_SEQUENCE_LETTERS):
        stray = ord(">") if ord(">") in strays else min(strays)
        letters, offsets = cds.sequences.pack()
        (record,) = cds.ids[np.searchsorted(offsets, [np.argmax(letters == stray)], "right") - 1].to_list()
        cause = "A line break is missing before a header" if stray == ord(">") else "Sequences may hold only letters"
        raise InputError(
            path, f"the sequence of {record!r} holds {chr(stray)!r}. {cause}: mend it, or download it again."
        )
    if is_protein(cds.sequences, triplets):
        raise InputError(
            path, "holds proteins, and codons cannot be read from those. Give the genome's nucleotide CDS FASTA."
        )


def _look_like_genes(cds: CodingSequences, triplets: Triplets) -> bool:
    """A third of contigs are in frame by chance, and closed genomes are often rotated to begin with ATG."""
    lengths = cds.sequences.lengths[:_SAMPLE]
    has_an_end = np.isin(triplets.first[:_SAMPLE], _STARTS) | np.isin(triplets.last[:_SAMPLE], _STOPS)
    is_open = triplets.n_inner(_STOPS)[:_SAMPLE] == 0
    return bool(np.mean((lengths % 3 == 0) & (is_open | (has_an_end & (lengths < _LONGEST_USUAL_GENE)))) >= 0.5)
