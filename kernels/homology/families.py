"""Group proteins into families by single linkage, and pair those of two genomes."""

from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Ints, Ints2, offsets_of
from regnum.kernels.homology.search import Search
from regnum.kernels.homology.seeds import Seeds, choose_seeds, measure_divergence, seeds_named
from regnum.kernels.homology.sequences import Sequences, summarise
from regnum.kernels.homology.significance import evalues
from regnum.kernels.homology.thresholds import Thresholds
from regnum.kernels.text.spans import Spans

_BATCH = 1 << 23  # residues
_GAPS = 0.1  # the most by which gaps make one side of an alignment shorter than the other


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
    roots = _link(proteins[distinct], own_scores, thresholds, n_residues, seeds_named(seeds), exact)

    # Copies of a protein too short to match even itself are not linked to each other.
    lengths = proteins[distinct].lengths
    is_linked = (evalues(own_scores, lengths, lengths, n_residues) <= thresholds.evalue) | (
        np.bincount(roots)[roots] > 1
    )
    rows = np.arange(len(proteins))
    firsts = np.full(len(distinct), len(proteins))
    np.minimum.at(firsts, roots, distinct)
    return Families(np.where(is_linked[ranks], firsts[roots][ranks], rows), seeds, divergence, n_residues)


def _link(
    proteins: Spans, own_scores: Ints, thresholds: Thresholds, n_residues: int, seeds: Seeds, exact: bool
) -> Ints:
    """A label for the component of each protein. They come shortest first, and are laid out a batch at a time."""
    lengths = proteins.lengths
    partners = np.searchsorted(lengths, lengths * thresholds.coverage * (1 - _GAPS))
    offsets = offsets_of(lengths)
    roots = np.arange(len(proteins))
    kept, done = roots[:0].copy(), 0
    while done < len(proteins):
        kept = kept[kept >= partners[done]]
        # A batch is no smaller than what is carried over, or indexing that again would take most of the time.
        end = min(int(np.searchsorted(offsets, offsets[done] + max(_BATCH, lengths[kept].sum()))), len(proteins))
        rows = np.append(kept, np.arange(done, end))
        labels, firsts, places = np.unique(roots[rows], return_index=True, return_inverse=True)
        parents = firsts[places]
        search = Search(Sequences.of(proteins[rows]), seeds, thresholds.evalue, n_residues, thresholds.coverage)
        is_spare = search.link(np.searchsorted(rows, partners[rows]), len(kept), parents, own_scores[rows], exact=exact)
        roots[labels] = roots[rows[parents[firsts]]]
        roots[:end] = roots[roots[:end]]
        kept, done = rows[~is_spare], end
    return roots


def inside_longer(queries: Spans, thresholds: Thresholds, seeds: str) -> Ints:
    """For each protein, the longer one that covers it with the best score; -1 if none does."""
    order = np.lexsort((summarise(queries)[0], queries.lengths))
    sequences = Sequences.of(queries[order])
    lengths = sequences.lengths
    search = Search(sequences, seeds_named(seeds), thresholds.evalue, lengths.sum(), thresholds.coverage)
    found = search.align(sequences, np.searchsorted(lengths, lengths))
    best = _best_of_each(found.protein, found.score, found.sequence)
    longer = np.full(len(queries), -1)
    longer[order[found.protein[best]]] = order[found.sequence[best]]
    return longer


def reciprocal_best_hits(one: Spans, other: Spans, evalue: float, seeds: str = "auto") -> Ints2:
    """Rows of `one` and `other` that score best with each other, however little of them aligns.

    Each must reach `evalue` as a query of the other genome. Of identical proteins the first is taken.
    """
    hashes, other_hashes = summarise(one)[0], summarise(other)[0]
    genomes = np.repeat([0, 1], [len(one), len(other)])
    divergence = measure_divergence(Spans.concatenate([one, other]), genomes, np.append(hashes, other_hashes))
    search = Search(Sequences.of(other), seeds_named(choose_seeds(seeds, divergence)), evalue, one.lengths.sum())
    found = search.align(Sequences.of(one))
    found = found.at(np.lexsort((found.protein, found.sequence)))
    best = np.intersect1d(
        _best_of_each(found.sequence, found.score, other_hashes[found.protein]),
        _best_of_each(found.protein, found.score, hashes[found.sequence]),
    )
    found = found.at(best)
    backwards = evalues(found.score, one.lengths[found.sequence], other.lengths[found.protein], other.lengths.sum())
    return np.column_stack([found.sequence, found.protein])[backwards <= evalue]


def _best_of_each(groups: Ints, scores: Ints, ties: Ints) -> Ints:
    order = np.lexsort((ties, -scores, groups))
    return order[np.unique(groups[order], return_index=True)[1]]
