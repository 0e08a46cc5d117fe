"""Alignments and models to test with: read from the reference files, or made up."""

from dataclasses import replace

import numpy as np

from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.models import Model, symmetric

PAML_LETTERS = "ARNDCQEGHILKMFPSTWYVX"


def read_coded(path, letters=PAML_LETTERS):
    """A FASTA file with a letter for each state, and a last letter for what is unknown."""
    records = [record.split() for record in path.read_text().split(">")[1:]]
    rows = [[letters.index(letter) for letter in "".join(lines)] for _, *lines in records]
    return Alignment(tuple(label for label, *_ in records), np.array(rows, np.uint8), len(letters) - 1)


def read_paml(path):
    numbers = np.array(path.read_text().split()[:210], float)
    lower = np.zeros((20, 20))
    lower[np.tril_indices(20, -1)] = numbers[:190]
    return Model(lower + lower.T, numbers[190:] / numbers[190:].sum())


def random_model(n_states, rng, shape=None):
    exchangeabilities = symmetric(rng.gamma(2, size=n_states * (n_states - 1) // 2), n_states)
    return Model(exchangeabilities, rng.dirichlet(np.full(n_states, 5)), shape)


def dna(*rows):
    """Rows r0, r1, ... of A, C, G, T and N."""
    symbols = np.array([["ACGTN".index(letter) for letter in row] for row in rows], np.uint8)
    return Alignment(tuple(f"r{number}" for number in range(len(rows))), symbols, 4)


def with_unknowns(alignment, rng, share=0.1):
    unknown = rng.random(alignment.rows.shape) < share
    return replace(alignment, rows=np.where(unknown, alignment.n_states, alignment.rows))


# Few, identical, unknown or saturated rows.
AWKWARD_ROWS = [
    ["NN", "NN"],
    ["ACGT"] * 5,
    ["ACGT", "ACGA"],
    ["ACGT", "ACGA", "ACGA"],
    ["ACGT", "ACGA", "CCGA"],
    ["AAAA", "CCCC", "GGGG", "TTTT"],
    ["ACNN", "NNGT", "NNNN", "ACGT", "ACGA", "ACGT"],
    ["A", "C", "G", "T", "N"],
]
