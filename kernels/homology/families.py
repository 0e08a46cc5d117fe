"""Group proteins into families by single linkage, and pair those of two genomes."""

from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Ints, Ints2
from regnum.kernels.homology.linkage import link
from regnum.kernels.homology.search import align_all
from regnum.kernels.homology.seeds import choose_seeds, measure_divergence, seeds_named
from regnum.kernels.homology.sequences import Sequences, summarise
from regnum.kernels.homology.significance import evalues
from regnum.kernels.homology.thresholds import Thresholds
from regnum.kernels.text.spans import Spans


@dataclass(frozen=True, eq=False)
class Families:
    component: Ints  # for each protein, the row of the first one of its family
    seeds: str
    divergence: float  # see `measure_divergence`
    n_residues: int  # n of the E-values


def find_families(
    proteins: Spans,
    genomes: Ints,
    thresholds: Thresholds,
    *,
    n_residues: int | None = None,
    seeds: str = "auto",
    exact: bool = False,
) -> Families:
    """Link the proteins that one local alignment covers on both sides, with the shorter as query of its E-value.

    Unless `exact`, a protein that is nearly the same as another is linked to it and compared with no more.
    """
    if genomes.shape != (len(proteins),):
        raise ValueError("every protein needs the number of its genome")
    if n_residues is None:
        n_residues = int(proteins.lengths.sum())
    elif n_residues < 1:
        raise ValueError(f"the number of residues searched must be positive, not {n_residues}")
    twins = proteins.first_equal()
    distinct = np.flatnonzero(twins == np.arange(len(twins)))
    hashes, own_scores = summarise(proteins[distinct])
    order = np.lexsort((hashes, proteins.lengths[distinct]))
    distinct, hashes, own_scores = distinct[order], hashes[order], own_scores[order]
    ranks = np.empty_like(twins)
    ranks[distinct] = np.arange(len(distinct))
    ranks = ranks[twins]

    divergence = measure_divergence(proteins, genomes, hashes[ranks])
    seeds = choose_seeds(seeds, divergence)
    roots = link(proteins[distinct], own_scores, thresholds, n_residues, seeds_named(seeds), exact=exact)

    # Copies of a protein too short to match even itself are not linked to each other.
    lengths = proteins[distinct].lengths
    is_linked = (evalues(own_scores, lengths, lengths, n_residues) <= thresholds.evalue) | (
        np.bincount(roots)[roots] > 1
    )
    rows = np.arange(len(proteins))
    firsts = np.full(len(distinct), len(proteins))
    np.minimum.at(firsts, roots, distinct)
    return Families(np.where(is_linked[ranks], firsts[roots][ranks], rows), seeds, divergence, n_residues)


def inside_longer(queries: Spans, thresholds: Thresholds, seeds: str) -> Ints:
    """For each protein, the longer one that covers it with the best score; -1 if none does."""
    order = np.lexsort((summarise(queries)[0], queries.lengths))
    sequences = Sequences.of(queries[order])
    lengths = sequences.lengths
    filters, n_shorter = seeds_named(seeds).for_proteins, np.searchsorted(lengths, lengths)
    found = align_all(
        sequences,
        sequences,
        filters,
        thresholds.evalue,
        int(lengths.sum()),
        coverage=thresholds.coverage,
        n_proteins=n_shorter,
    )
    best = _best_of_each(found.protein, found.score, found.sequence)
    longer = np.full(len(queries), -1)
    longer[order[found.protein[best]]] = order[found.sequence[best]]
    return longer


def reciprocal_best_hits(one: Spans, other: Spans, evalue: float) -> Ints2:
    """Rows of `one` and `other` that score best with each other, however little of them aligns.

    Each must reach `evalue` as a query of the other genome. Of identical proteins the first is taken.
    """
    hashes, other_hashes = summarise(one)[0], summarise(other)[0]
    genomes = np.repeat([0, 1], [len(one), len(other)])
    divergence = measure_divergence(Spans.concatenate([one, other]), genomes, np.append(hashes, other_hashes))
    filters = seeds_named(choose_seeds("auto", divergence)).for_proteins
    found = align_all(Sequences.of(one), Sequences.of(other), filters, evalue, int(one.lengths.sum()))
    found = found.at(np.lexsort((found.protein, found.sequence)))
    best = np.intersect1d(
        _best_of_each(found.sequence, found.score, other_hashes[found.protein]),
        _best_of_each(found.protein, found.score, hashes[found.sequence]),
    )
    found = found.at(best)
    n_residues = int(other.lengths.sum())
    backwards = evalues(found.score, one.lengths[found.sequence], other.lengths[found.protein], n_residues)
    return np.column_stack([found.sequence, found.protein])[backwards <= evalue]


def _best_of_each(groups: Ints, scores: Ints, ties: Ints) -> Ints:
    order = np.lexsort((ties, -scores, groups))
    return order[np.unique(groups[order], return_index=True)[1]]
