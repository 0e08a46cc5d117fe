"""Tables of states to test with."""

import functools
import gzip

import numpy as np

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
