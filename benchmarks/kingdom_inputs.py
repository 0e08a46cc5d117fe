"""A tree with inherited values, or many small genomes: ``python -m benchmarks.kingdom_inputs WHAT FOLDER N``."""

import gzip
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.codon import own_gene
from regnum.kernels.phylo.tree import Tree
from regnum.pipeline.analyses.codon.trna import ANTICODONS
from regnum.pipeline.demo import simulated_fasta
from regnum.storage.formats.newick import format_newick

_DISTINCT_GENOMES = 400
_TAXA = {"kingdom": 3, "phylum": 12, "class": 60, "order": 240, "family": 720, "genus": 2880}


def random_tree(n_tips: int, random: np.random.Generator) -> Tree:
    parents, labels, waiting = [], [], [(-1, 0, n_tips)]
    while waiting:
        parent, start, end = waiting.pop()
        if end - start > 1:
            middle = int(random.integers(start + 1, end))
            waiting += [(len(parents), middle, end), (len(parents), start, middle)]
        parents.append(parent)
        labels.append(f"g{start}" * (end - start == 1))
    return Tree(
        np.array(parents), random.uniform(0.01, 0.2, len(parents)), tuple(labels), np.full(len(parents), np.nan)
    )


def write_tree(folder: Path, n_tips: int, random: np.random.Generator) -> pd.DataFrame:
    """The tips, in the order in which they are written, with two values that are partly inherited."""
    parents = (tree := random_tree(n_tips, random)).parents
    (folder / "tree.nwk").write_text(format_newick(tree))
    steps = random.normal(0, np.sqrt(tree.lengths)[:, None], (len(parents), 2))
    for node in range(1, len(parents)):
        steps[node] += steps[parents[node]]
    x, error = steps[tree.tips].T + random.normal(0, 0.7, (2, n_tips))
    return pd.DataFrame({"tip": tree.tip_labels, "x": x, "y": 0.3 * x + error})


def write_genomes(folder: Path, tips: pd.DataFrame, random: np.random.Generator) -> None:
    """Rows of the sheet share files, since what works across genomes takes as long for copies."""
    (folder / "genomes").mkdir()
    for number, level in enumerate(np.linspace(0.9, 0.2, _DISTINCT_GENOMES)):
        xi, gamma = level + random.normal(0, 0.15, 2)
        (folder / "genomes" / f"{number}.ffn").write_bytes(simulated_fasta(f"S{number}", 900, xi, gamma, random))
    n, numbers = len(tips), (tips.y.rank(pct=True) * (_DISTINCT_GENOMES - 1)).astype(int)
    sheet = with_lineages(pd.DataFrame({"genome_id": tips.tip, "path": [f"genomes/{each}.ffn" for each in numbers]}))
    sheet["doubling_hours"], sheet["temperature"] = 10 ** (tips.x / 3), random.normal(30, 8, n)
    sheet["lifestyle"] = random.choice(["soil", "marine", "pathogen", "soil;pathogen", "symbiont", "gut", ""], n)
    sheet.to_csv(folder / "sheet.tsv", sep="\t", index=False)
    trna = pd.MultiIndex.from_product([tips.tip, ANTICODONS[16:]], names=["genome_id", "anticodon"])
    pd.Series(random.poisson(1.5, len(trna)), trna, name="copies").to_csv(folder / "trna.tsv", sep="\t")


def write_small_genomes(folder: Path, count: int, random: np.random.Generator) -> None:
    """A file for each, and sheets of a tenth of them, of all, and of a hundred more."""
    levels = np.linspace(0.9, 0.2, _DISTINCT_GENOMES)
    bodies = [gzip.compress(simulated_fasta("S", 299, level, level, random)) for level in levels]
    ids = [f"g{number}" for number in range(count + 100)]
    sheet = with_lineages(pd.DataFrame({"genome_id": ids, "path": [f"genomes/{each}.ffn.gz" for each in ids]}))
    sheet["temperature"] = random.normal(30, 8, len(ids))
    (folder / "genomes").mkdir()
    for number, path in enumerate(sheet.path):
        (folder / path).write_bytes(bodies[number * len(bodies) // len(ids)] + own_gene(number))
    for name, rows in {"tenth": sheet[:count:10], "all": sheet[:count], "more": sheet}.items():
        rows.to_csv(folder / f"{name}.tsv", sep="\t", index=False)


def with_lineages(sheet: pd.DataFrame) -> pd.DataFrame:
    places = np.arange(len(sheet))
    return sheet.assign(
        **{rank: [f"{rank.title()} {at + 1}" for at in places * n // len(sheet)] for rank, n in _TAXA.items()}
    )


if __name__ == "__main__":
    what, folder, random = sys.argv[1], Path(sys.argv[2]), np.random.default_rng(0)
    folder.mkdir()
    if what == "small":
        write_small_genomes(folder, int(sys.argv[3]), random)
    elif what == "tree":
        write_tree(folder, int(sys.argv[3]), random).to_csv(folder / "values.tsv", sep="\t", index=False)
    else:
        write_genomes(folder, write_tree(folder, int(sys.argv[3]), random), random)
