"""A simulated structural alignment of 1,071 sites: ``python -m benchmarks.rrna_inputs FILE ROWS``."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.kingdom_inputs import random_tree
from regnum.kernels.phylo.simulation import simulate_alignment
from regnum.kernels.substitution.coding import decode
from regnum.pipeline.analyses.rrna.default_models import default_model
from regnum.storage.formats.stockholm import write_stockholm


def write_alignment(path: Path, n_rows: int, seed: int) -> None:
    tree = random_tree(n_rows, rng := np.random.default_rng(seed))
    tree = replace(tree, lengths=rng.exponential(0.02, len(tree.lengths)))
    coded = simulate_alignment(tree, replace(default_model("SSU_bacteria"), shape=0.5), 1071, rng)
    with path.open("wb") as file:
        write_stockholm(decode(coded), file)


if __name__ == "__main__":
    write_alignment(Path(sys.argv[1]), int(sys.argv[2]), seed=int(sys.argv[2]))
