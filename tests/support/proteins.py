"""Random proteins and their relatives, and Biopython's Smith-Waterman."""

import gzip

import numpy as np
from Bio import SeqIO
from Bio.Align import PairwiseAligner, substitution_matrices

AMINO_ACIDS = "ARNDCQEGHILKMFPSTWYV"
BLOSUM62 = substitution_matrices.load("BLOSUM62")
ALIGNER = PairwiseAligner(mode="local", substitution_matrix=BLOSUM62, open_gap_score=-12, extend_gap_score=-1)


def random_protein(rng, length, letters=AMINO_ACIDS):
    return "".join(rng.choice(list(letters), length))


def relative(rng, protein, changed, n_indels=0):
    letters = np.where(rng.random(len(protein)) < changed, rng.choice(list(AMINO_ACIDS), len(protein)), list(protein))
    protein = "".join(letters)
    for _ in range(n_indels):
        at, size = rng.integers(20, len(protein) - 20), rng.integers(1, 4)
        protein = protein[:at] + (
            protein[at + size :] if rng.random() < 0.5 else random_protein(rng, size) + protein[at:]
        )
    return protein


def read_fasta(path):
    with gzip.open(path, "rt") as file:
        return {record.id: str(record.seq) for record in SeqIO.parse(file, "fasta")}
