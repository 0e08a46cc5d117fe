"""HMMs, and proteomes that hold their domains: ``python -m benchmarks.domain_inputs HMM FOLDER``."""

import sys
from pathlib import Path

import numpy as np
from pyhmmer.easel import AA, TextSequence
from pyhmmer.plan7 import Background, Builder


def simulate_search(library: Path, folder: Path, n_genomes: int, n_proteins: int, seed: int) -> None:
    rng, background = np.random.default_rng(seed), Background(AA())
    frequencies = np.array(background.residue_frequencies, float)

    def residues(n: int) -> np.ndarray:
        return rng.choice(list(AA().symbols[:20]), n, p=frequencies / frequencies.sum())

    families = [residues(int(length)) for length in rng.lognormal(4.9, 0.6, 500)]
    with library.open("wb") as file:
        for number, consensus in enumerate(families):
            sequence = TextSequence(name=f"PF{number:05}", sequence="".join(consensus)).digitize(AA())
            model = Builder(AA()).build(sequence, background)[0]
            model.cutoffs.gathering = (25, 25)
            model.write(file)
    for genome in range(n_genomes):
        with open(folder / f"g{genome}.faa", "w") as file:
            for number in range(n_proteins):
                parts = [residues(rng.integers(30, 250))]
                for consensus in (families[i] for i in rng.integers(len(families), size=rng.poisson(0.8))):
                    is_changed = rng.random(len(consensus)) < rng.uniform(0.4, 0.8)
                    parts += [np.where(is_changed, residues(len(consensus)), consensus), residues(rng.integers(5, 80))]
                print(f">p{number}", "".join(np.concatenate(parts)), sep="\n", file=file)


if __name__ == "__main__":
    simulate_search(Path(sys.argv[1]), Path(sys.argv[2]), 4, 2500, seed=0)
