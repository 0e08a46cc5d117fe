"""The likelihood of a fixed tree under any transition matrices, by Felsenstein's pruning in double precision.

Nothing here needs a model to be reversible or the same on all branches, or a tree to be binary. Sites that agree
on all tips below a node share one row of that node's partial likelihoods (Kobert, Stamatakis & Flouri 2017).
"""

from typing import NamedTuple

import numpy as np

from regnum.kernels.arrays import Floats, Floats2, Floats3, Floats4, Ints, offsets_of, ratio
from regnum.kernels.jit import kernel
from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.models import Model
from regnum.kernels.phylo.tree import Tree

_RESCALE_BELOW = 1e-60


def site_log_likelihoods(tree: Tree, alignment: Alignment, model: Model) -> Floats:
    """The log-likelihood of each site; minus infinity where lengths of zero make it impossible."""
    transitions = model.transitions(tree.lengths[1:])
    return Likelihood(Pruning(tree, alignment), transitions, model.frequencies).site_log_likelihoods


class _Layout(NamedTuple):
    """Node n owns the rows from row_starts[n]. From link_starts[n], links has n's row for each row of its parent."""

    parents: Ints
    row_starts: Ints
    link_starts: Ints
    links: Ints


class Pruning:
    """A tree and an alignment, laid out once to be evaluated under many models."""

    def __init__(self, tree: Tree, alignment: Alignment) -> None:
        self.tree, self.alignment = tree, alignment
        symbols, _, patterns_of_sites = alignment.patterns
        rows_of_patterns = {tip: symbols[row].astype(np.int64) for tip, row in alignment.rows_of_tips(tree).items()}
        n_rows = np.full(len(tree.parents), len(alignment.meanings))  # a tip has a row for each symbol
        links = [np.empty(0, np.int64)] * len(tree.parents)
        for node in np.unique(tree.parents[1:])[::-1].tolist():
            below = [rows_of_patterns.pop(child) for child in tree.children[node]]
            examples, rows_of_patterns[node] = _distinct_combinations(below)
            n_rows[node] = len(examples)
            for child, rows in zip(tree.children[node], below, strict=True):
                links[child] = rows[examples]

        link_starts = offsets_of(np.array([len(link) for link in links]))
        self.layout = _Layout(tree.parents.copy(), offsets_of(n_rows), link_starts, np.concatenate(links))
        self.root_rows_of_sites = rows_of_patterns[0][patterns_of_sites]


def _distinct_combinations(numberings: list[Ints]) -> tuple[Ints, Ints]:
    """A place at which each combination of numbers is found, and which combination each place has."""
    kinds = numberings[0]
    for numbers in numberings[1:] or numberings:
        _, examples, kinds = np.unique(kinds << 32 | numbers, return_index=True, return_inverse=True)
    return examples, kinds


class Likelihood:
    """One pass from the tips to the root.

    Parameters
    ----------
    transitions : shape (n_nodes - 1, n_categories, n_states, n_states)
        For the branch above each node but the root, and each of the equally likely categories of sites, the chance
        of going from a state at the upper end to a state at the lower end.
    root_frequencies : shape (n_states,)
    """

    def __init__(self, pruning: Pruning, transitions: Floats4, root_frequencies: Floats) -> None:
        layout, meanings = pruning.layout, pruning.alignment.meanings
        n_states, n_categories = meanings.shape[1], transitions.shape[1]
        if transitions.shape != (len(layout.parents) - 1, n_categories, n_states, n_states) or not n_categories:
            raise ValueError("each branch needs a matrix for each category, with a row and column for each state")
        if root_frequencies.shape != (n_states,):
            raise ValueError("the root needs a frequency for each state")
        self._pruning, self._transitions = pruning, np.ascontiguousarray(transitions, float)
        self._root_frequencies = root_frequencies
        self._partials = np.ones((n_categories, layout.row_starts[-1], n_states))
        self._partials[:, layout.row_starts[pruning.tree.tips, None] + np.arange(len(meanings))] = meanings
        log_scales = np.zeros(self._partials.shape[:2])
        _prune(*layout, self._transitions, self._partials, log_scales)

        at_root = slice(layout.row_starts[1])
        likelihoods = self._partials[:, at_root] @ root_frequencies
        log_scales = np.where(likelihoods > 0, log_scales[:, at_root], np.finfo(float).min)
        largest = log_scales.max(axis=0)
        self._category_scales = np.exp(log_scales - largest) / n_categories
        self._scaled_likelihoods = (likelihoods * self._category_scales).sum(axis=0)
        with np.errstate(divide="ignore"):
            self.site_log_likelihoods: Floats = (np.log(self._scaled_likelihoods) + largest)[pruning.root_rows_of_sites]

    def gradient(self, site_weights: Floats) -> tuple[Floats4, Floats]:
        """The derivatives of the weighted sum of the sites' log-likelihoods by the transitions and root frequencies.

        Times the transitions, they are the expected number of sites with each two states at the ends of a branch.
        A site that is impossible adds nothing, and the derivative by a chance of zero can be too small.
        """
        weights = np.bincount(self._pruning.root_rows_of_sites, site_weights, len(self._scaled_likelihoods)).astype(
            float
        )
        by_root = self._root_derivatives(weights)
        by_transitions = np.empty_like(self._transitions)
        posteriors = self._partials.copy()
        posteriors[:, : len(weights)] = by_root * self._root_frequencies
        _descend(*self._pruning.layout, self._transitions, posteriors, by_transitions)
        return by_transitions, by_root.sum(axis=(0, 1))

    def ancestral_states(self) -> Floats3:
        """The chance of each state at each node given the site's tips, shape (n_nodes, n_sites, n_states)."""
        parents, row_starts, link_starts, links = self._pruning.layout
        rows = np.tile(self._pruning.root_rows_of_sites, (len(parents), 1))
        for node in range(1, len(parents)):
            rows[node] = links[link_starts[node] + rows[parents[node]]]
        # Sites that share a row of partials differ in their posteriors, so on the way down each has its own.
        starts = np.arange(len(parents) + 1) * rows.shape[1]
        unshared = _Layout(parents, starts, starts, np.arange(rows.size) % rows.shape[1])
        at_root = self._root_derivatives(np.ones(row_starts[1])) * self._root_frequencies
        states = np.zeros((*rows.shape, len(self._root_frequencies)))
        for category, partials in enumerate(self._partials):
            posteriors, transitions = partials[row_starts[:-1, None] + rows], self._transitions.take([category], axis=1)
            posteriors[0] = at_root[category, rows[0]]
            _descend(*unshared, transitions, posteriors.reshape(1, rows.size, -1), np.empty_like(transitions))
            states += posteriors
        return states

    def _root_derivatives(self, weights: Floats) -> Floats3:
        """Of the weighted log-likelihood by the root's frequencies, for each category and row of the root."""
        shares: Floats2 = np.nan_to_num(ratio(weights, self._scaled_likelihoods)) * self._category_scales
        return self._partials[:, : len(weights)] * shares[:, :, None]


@kernel
def _prune(
    parents: Ints,
    row_starts: Ints,
    link_starts: Ints,
    links: Ints,
    transitions: Floats4,
    partials: Floats3,
    log_scales: Floats2,
) -> None:
    for category in range(len(partials)):
        rows, scales = partials[category], log_scales[category]
        for node in range(len(parents) - 1, 0, -1):
            own, above = row_starts[node], row_starts[parents[node]]
            messages = np.dot(rows[own : row_starts[node + 1]], transitions[node - 1, category].T)
            for row, link in enumerate(links[link_starts[node] : link_starts[node + 1]], above):
                row_sum = 0.0
                for state in range(rows.shape[1]):
                    rows[row, state] *= messages[link, state]
                    row_sum += rows[row, state]
                scales[row] += scales[own + link]
                if 0 < row_sum < _RESCALE_BELOW:
                    for state in range(rows.shape[1]):
                        rows[row, state] /= row_sum
                    scales[row] += np.log(row_sum)


@kernel
def _descend(
    parents: Ints,
    row_starts: Ints,
    link_starts: Ints,
    links: Ints,
    transitions: Floats4,
    partials: Floats3,
    derivatives: Floats4,
) -> None:
    """From the root down, turn each row of partials into the posterior of its states, summed over its sites."""
    for category in range(len(partials)):
        rows = partials[category]
        for node in range(1, len(parents)):
            below, matrix = rows[row_starts[node] : row_starts[node + 1]], transitions[node - 1, category]
            messages = np.dot(below, matrix.T)
            shares = np.zeros(below.shape)
            for row, link in enumerate(links[link_starts[node] : link_starts[node + 1]], row_starts[parents[node]]):
                for state in range(rows.shape[1]):
                    shares[link, state] += rows[row, state]
            for row in range(len(below)):
                for state in range(rows.shape[1]):
                    shares[row, state] = shares[row, state] / messages[row, state] if messages[row, state] else 0
            np.dot(shares.T, below, derivatives[node - 1, category])
            np.dot(shares, matrix, messages)
            for row in range(len(below)):
                for state in range(rows.shape[1]):
                    below[row, state] *= messages[row, state]
