"""The ways from an alignment to a tree: under the rRNA model, and for comparison under DNA models and OTRNA."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regnum.kernels.arrays import Floats, Mask, Vector
from regnum.kernels.phylo import models
from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.distances import distance_matrix
from regnum.kernels.phylo.fitting import Fit, Free
from regnum.kernels.phylo.joining import neighbour_joining
from regnum.kernels.phylo.models import LONGEST, Model
from regnum.kernels.phylo.search import search_tree
from regnum.kernels.phylo.tree import Tree
from regnum.kernels.substitution.coding import single_bases
from regnum.kernels.substitution.otrna import Otrna, fit_otrna
from regnum.pipeline.analyses.rrna.alignments import stored_aligned, stored_coded
from regnum.pipeline.analyses.rrna.fitting import with_gamma
from regnum.pipeline.analyses.rrna.model_tables import stored_model
from regnum.storage.results.snapshot import Snapshot

_RATIO = 2.0  # of transitions to transversions, PHYLIP's default


@dataclass(frozen=True)
class Setting:
    """The data and the model of one method."""

    alignment: Alignment
    model: Model
    otrna: Otrna | None = None

    @classmethod
    def of(cls, method: str, inputs: Snapshot, gamma: float | str, dna_model: str) -> Self:
        model = stored_model(inputs)
        if method.startswith("dna"):
            bases = single_bases(stored_aligned(inputs))
            free = Free.EXCHANGEABILITIES if dna_model == "gtr" else Free.NOTHING
            return cls(
                bases, with_gamma(bases, _dna_model(dna_model, bases.frequencies), gamma, model.n_categories, free)
            )
        coded = stored_coded(inputs)
        if method.startswith("otrna"):
            return cls(coded, model, fit_otrna(coded, 1).with_gamma(model.shape, model.n_categories))
        return cls(coded, model)

    def among(self, is_kept: Mask) -> Self:
        labels = tuple(np.array(self.alignment.labels, object)[is_kept])
        return replace(self, alignment=replace(self.alignment, labels=labels, rows=self.alignment.rows[is_kept]))

    def distances(self, min_shared_sites: int) -> Vector:
        rows = self.alignment.rows
        if self.otrna:
            return self.otrna.distances_between(rows, rows, min_shared_sites)
        return distance_matrix(rows, self.model, min_shared_sites)

    def search(self, *, fits_shape: bool) -> Fit:
        return search_tree(self.alignment, self.model, Free.SHAPE if fits_shape else Free.NOTHING)

    def replicate(self, method: str, random: np.random.Generator) -> Tree:
        """The tree of resampled sites, under the model as it is. A pair is one site, so it stays whole."""
        resampled = replace(self, alignment=self.alignment.resampled(random))
        if method.endswith("nj"):
            return joined(np.nan_to_num(resampled.distances(1), copy=False, nan=LONGEST), self.alignment.labels)
        return search_tree(resampled.alignment, self.model, n_starts=1).tree


def _dna_model(name: str, frequencies: Floats) -> Model:
    if name in ("jc69", "k80"):
        return models.jc69() if name == "jc69" else models.k80(2 * _RATIO)
    return models.hky85(2 * _RATIO, frequencies) if name == "hky85" else models.f84(_RATIO, frequencies)


def joined(distances: Vector, labels: tuple[str, ...]) -> Tree:
    tree = neighbour_joining(distances, labels)
    return replace(tree, lengths=np.maximum(tree.lengths, 0))


def comparable_rows(distances: Vector) -> Mask:
    """Rows of which every two have a distance. The one that lacks most goes first."""
    lacking, is_kept = (
        np.array([np.count_nonzero(np.isnan(row)) for row in distances]),
        np.ones(len(distances), np.bool_),
    )
    while lacking[worst := lacking.argmax()] > 0:
        lacking -= np.isnan(distances[worst])
        is_kept[worst], lacking[worst] = False, 0
    return is_kept
