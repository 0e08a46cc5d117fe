"""rRNA genes that evolve under the packaged 20-state models, from the consensus of their profiles."""

from dataclasses import replace

import numpy as np

from regnum.kernels.arrays import Bytes
from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.simulation import simulate_alignment
from regnum.kernels.phylo.tree import Tree
from regnum.kernels.substitution.coding import BASES, N_STATES, StructuralAlignment, decode, recode
from regnum.pipeline.analyses.rrna.default_models import default_model
from regnum.pipeline.analyses.rrna.profiles import MOLECULES, Profile

SHAPE = 0.7  # of the gamma distribution of rates
_SPACER = 200  # bases


def simulate_operons(tree: Tree, random: np.random.Generator) -> dict[str, Bytes]:
    """For each tip, the DNA of its SSU and LSU genes between spacers."""
    operons = dict.fromkeys(tree.tip_labels, _spacer(random))
    for molecule in MOLECULES:
        genes, spacer = _evolved(Profile(molecule, "bacteria"), tree, random), _spacer(random)
        for tip, letters in zip(genes.labels, genes.letters, strict=True):
            operons[tip] += letters.tobytes().replace(b"U", b"T").replace(b"-", b"") + spacer
    return {tip: np.frombuffer(dna, np.uint8) for tip, dna in operons.items()}


def _spacer(random: np.random.Generator) -> bytes:
    return random.choice(np.frombuffer(b"ACGT", np.uint8), _SPACER).tobytes()


def _evolved(profile: Profile, tree: Tree, random: np.random.Generator) -> StructuralAlignment:
    consensus = np.frombuffer(BASES.encode(), np.uint8)[profile.scores[:, : len(BASES)].argmax(axis=1)]
    (root,) = recode(StructuralAlignment(("root",), consensus[None], profile.structure)).rows
    model = replace(default_model(profile.name), shape=SHAPE)
    tips = simulate_alignment(tree, model, len(root), random, root)
    # The model lets a single base become a pair. Where the structure has no place for its partner, the 3' base stays.
    rows = np.where(profile.structure.sites.column5 < 0, tips.rows % len(BASES), tips.rows)
    return decode(Alignment(tips.labels, rows, N_STATES), profile.structure)
