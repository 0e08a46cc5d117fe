"""The tree of concatenated core genes, under GTR with four gamma categories.

The topology starts as the most parsimonious one, and is then searched by likelihood if all patterns fit in the
budget. If they do not, a sample would lose the few changes that mark the short branches among close strains, which
is where parsimony and likelihood agree. So a sample is searched only where branches are long enough to mislead
parsimony, and its tree is kept only if all sites prefer it. Lengths always rest on all sites.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.fitting import Fit, Free
from regnum.kernels.phylo.lengths import fit_lengths
from regnum.kernels.phylo.models import Model, hky85
from regnum.kernels.phylo.moves import rearrange
from regnum.kernels.phylo.parsimony import parsimony_tree
from regnum.kernels.phylo.search import with_twins, without_twins
from regnum.kernels.phylo.splits import robinson_foulds
from regnum.kernels.phylo.tree import Tree
from regnum.kernels.phylo.working_tree import WorkingTree

# Budgets, in rows times columns.
_ALIGNED_CELLS = 800_000_000
_PARSIMONY_CELLS = 200_000_000
_SEARCHED_CELLS = 3_000_000

_MOST_SITES = 3_000_000
_FEWEST_SEARCHED = 2000  # patterns
_LONG = 0.1  # substitutions per site
_RADIUS = 6
_FREE = Free.SHAPE | Free.EXCHANGEABILITIES


class CoreTree(NamedTuple):
    tree: Tree  # unrooted, in substitutions per site
    model: Model
    log_likelihood: float
    method: str


def most_sites(n_rows: int) -> int:
    """How long an alignment of so many genomes may be, for the memory and time that `core_tree` should take."""
    return min(_MOST_SITES, _ALIGNED_CELLS // max(n_rows, 1))


def core_tree(alignment: Alignment) -> CoreTree:
    """Of rows of bases, constant sites included. Identical rows hang on branches of length zero."""
    if alignment.n_states != 4 or len(alignment.rows) < 2:
        raise ValueError("a core tree needs two or more rows of bases")
    distinct, kinds = without_twins(alignment.compressed())
    fit, method = _best_fit(distinct)
    return CoreTree(with_twins(fit.tree, alignment.labels, kinds), fit.model, fit.log_likelihood, method)


def _best_fit(patterns: Alignment) -> tuple[Fit, str]:
    n_rows = len(patterns.rows)
    tree = parsimony_tree(patterns, _PARSIMONY_CELLS // n_rows)
    sample = patterns.thinned(max(_SEARCHED_CELLS // n_rows, _FEWEST_SEARCHED))
    fit = fit_lengths(tree, sample, replace(hky85(4, patterns.frequencies), shape=0.5), _FREE)
    if sample is patterns:
        return _searched(fit, sample), "ML search"
    whole = fit_lengths(fit.tree, patterns, fit.model)
    if np.any(whole.tree.lengths > _LONG):
        searched = _searched(fit, sample)
        rival = whole if searched is fit else fit_lengths(searched.tree, patterns, searched.model)
        if rival.log_likelihood >= whole.log_likelihood:
            return rival, "ML search on a sample of sites, ML lengths"
    return whole, "parsimony search, ML lengths"


def _searched(fit: Fit, alignment: Alignment) -> Fit:
    """The same fit, if no move improves it."""
    if len(alignment.rows) < 4:
        return fit
    working = WorkingTree(fit.tree, alignment, fit.model)
    rearrange(working, _RADIUS)
    tree = working.to_tree()
    return fit_lengths(tree, alignment, fit.model, _FREE) if robinson_foulds(tree, fit.tree) else fit
