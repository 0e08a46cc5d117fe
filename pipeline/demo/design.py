"""What is simulated: the genera with their true parameters, and the tree that joins their strains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from regnum.kernels.flux.genomes_evolution import random_tree
from regnum.kernels.flux.simulation import Flux
from regnum.kernels.phylo.tree import Tree

# Mean distances between two tips, in substitutions per site of core genes and of rRNA alike.
_BETWEEN_GENERA, _BETWEEN_STRAINS = 0.15, 0.03
_MU_BETWEEN_GENERA = 1.0
FLUX = Flux(1.0, (0.3, 0.05, 0.65), beta=0.5, gamma=2.0)


@dataclass(frozen=True)
class Genus:
    letter: str
    xi: float
    gamma: float
    mu: float
    n_contigs: int

    @property
    def name(self) -> str:
        return f"Simulated_{self.letter}"

    @property
    def d(self) -> float:
        return math.hypot(1 - self.xi, 1 - self.gamma)

    @property
    def flux(self) -> Flux:
        return replace(FLUX, mu=self.mu)


@dataclass(frozen=True)
class Design:
    """`n_families` is of genes in all the genera; a genome has about two thirds of them."""

    genera: tuple[Genus, ...]
    n_strains: int
    n_families: int
    n_domain_families: int

    @property
    def n_genomes(self) -> int:
        return len(self.genera) * self.n_strains

    def strains_of(self, genus: Genus) -> list[str]:
        return [f"sim{genus.letter}{number}" for number in range(1, self.n_strains + 1)]


# A gene family changes 0.3 to 0.8 times in a genus. Far fewer events would not show how many families are unseen.
_GENERA = (
    Genus("A", xi=0.9, gamma=0.75, mu=4.0, n_contigs=1),
    Genus("B", xi=0.6, gamma=0.1, mu=6.0, n_contigs=12),
    Genus("C", xi=0.6, gamma=0.7, mu=12.0, n_contigs=1),
    Genus("D", xi=0.45, gamma=0.5, mu=9.0, n_contigs=30),
)
FULL = Design(_GENERA, n_strains=5, n_families=1200, n_domain_families=120)
SMALL = Design(_GENERA[:2], n_strains=3, n_families=180, n_domain_families=12)


@dataclass(frozen=True, eq=False)
class Phylogeny:
    """The tips of the `backbone` are the genera's ancestors, and each is the root of one of the `clades`."""

    backbone: Tree
    clades: dict[Genus, Tree]

    @classmethod
    def drawn(cls, design: Design, random: np.random.Generator) -> Phylogeny:
        backbone = random_tree([genus.name for genus in design.genera], _BETWEEN_GENERA, random)
        clades = {genus: random_tree(design.strains_of(genus), _BETWEEN_STRAINS, random) for genus in design.genera}
        return cls(backbone, clades)

    @property
    def tree(self) -> Tree:
        """In substitutions per site."""
        return self._joined(1.0, [1.0] * len(self.clades))

    @property
    def tree_of_events(self) -> Tree:
        """In gains, truncations and losses per family."""
        return self._joined(_MU_BETWEEN_GENERA, [genus.mu for genus in self.clades])

    def _joined(self, backbone_scale: float, scales: Sequence[float]) -> Tree:
        parents, lengths = [0, *self.backbone.parents[1:]], [*self.backbone.lengths * backbone_scale]
        labels = [""] * len(parents)
        for (genus, clade), scale in zip(self.clades.items(), scales, strict=True):
            root, below_root = self.backbone.labels.index(genus.name), clade.parents[1:]
            parents += [*np.where(below_root == 0, root, below_root + len(parents) - 1)]
            lengths += [*clade.lengths[1:] * scale]
            labels += clade.labels[1:]
        return Tree.in_preorder(np.array(parents), np.array(lengths), labels, np.full(len(parents), np.nan))
