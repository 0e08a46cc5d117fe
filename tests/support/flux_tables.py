"""Tables of states and processes to test with, and the slow way to their likelihood."""

import functools
import gzip
from itertools import product

import numpy as np
from scipy.linalg import expm

from regnum.kernels.flux.processes import Processes
from regnum.kernels.flux.states import LETTERS, StateTable
from regnum.storage.formats.newick import read_tree


def table_of(genomes, patterns):
    """A family for each pattern, which has a letter for each genome."""
    states = np.array([[LETTERS.index(letter) for letter in pattern] for pattern in patterns], np.uint8)
    states = np.ascontiguousarray(states.reshape(len(patterns), len(genomes)).T)
    return StateTable(tuple(genomes), tuple(f"f{number}" for number in range(len(patterns))), states)


@functools.cache
def shared_table(shared, name):
    """One of the tables that other programs were run on, and its tree."""
    if name == "hpylori":
        table, tree = (shared / f"reference/flux/hpylori.{end}" for end in ("states.tsv", "core.nwk"))
    else:
        ending = "states.tsv.gz" if name.startswith("sim") else "Rtab"
        table, tree = (shared / f"data/flux/tables/{name}.{end}" for end in (ending, "nwk"))
    content = gzip.decompress(table.read_bytes()) if table.suffix == ".gz" else table.read_bytes()
    header, *lines = content.splitlines()
    families, cells = zip(*(line.split(b"\t", 1) for line in lines), strict=True)
    codes = b"".join(cells).translate(bytes.maketrans(b"afp01", bytes([0, 1, 2, 0, 2])), b"\t")
    states = np.ascontiguousarray(np.frombuffer(codes, np.uint8).reshape(len(lines), -1).T)
    genomes = tuple(header.decode().split("\t")[1:])
    return StateTable(genomes, tuple(map(bytes.decode, families)), states), read_tree(str(tree))


def process_of(flux, tree):
    model, groups = flux.model, np.zeros(len(tree.parents) - 1, np.int64)
    rates = flux.mu * np.maximum(model.rate_matrix, 0)
    return Processes(rates[None, None], model.frequencies[None], model.rates[None], groups)


def generator(rates):
    return rates - np.diag(rates.sum(axis=1))


def every_pattern(tree, process):
    """All patterns, shape (n_tips, n_patterns), and the chance of each, summed over the states of all inner nodes."""
    (rates,), (root,), (speeds,), groups = process
    histories = np.array(list(product(range(len(root)), repeat=len(tree.parents)))).T
    chances = np.tile(root[histories[0]], (len(speeds), 1))
    for node, (category, speed) in product(range(1, len(tree.parents)), enumerate(speeds)):
        matrix = expm(generator(rates[groups[node - 1]]) * speed * tree.lengths[node])
        chances[category] *= matrix[histories[tree.parents[node]], histories[node]]
    patterns, kinds = np.unique(histories[tree.tips], axis=1, return_inverse=True)
    return patterns.astype(np.uint8), np.bincount(kinds, chances.mean(axis=0))


def can_be_seen(patterns, n_states, unobservable):
    return {
        "no_present": (patterns == n_states - 1).sum(axis=0) >= unobservable.fewest,
        "all_absent": patterns.any(axis=0),
        "constant": np.ptp(patterns, axis=0) > 0,
        "none": np.ones(patterns.shape[1], bool),
    }[unobservable.kind]
