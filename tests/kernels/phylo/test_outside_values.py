"""Likelihoods, estimates and distances from IQ-TREE and phangorn."""

from dataclasses import replace

import numpy as np
import pytest

from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.distances import distance_matrix
from regnum.kernels.phylo.fitting import Free, fit_tree
from regnum.kernels.phylo.models import Model, symmetric
from regnum.kernels.phylo.pruning import site_log_likelihoods
from regnum.kernels.phylo.search import search_tree
from regnum.storage.formats.newick import read_tree
from support.alignments import read_coded, read_paml

RATES = {"flat": {}, "g4a05": {"shape": 0.5}, "g2a1": {"shape": 1.0, "n_categories": 2}}


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "reference" / "rrna"


@pytest.fixture(scope="module")
def ssu30(folder):
    tree = read_tree(str(folder / "fixed.nwk"))
    return tree, read_coded(folder / "ssu30.coded.fa"), read_paml(folder / "ssu_bacteria.paml")


@pytest.mark.parametrize(("rates", "expected"), [("flat", -24924.5733), ("g4a05", -22567.4374), ("g2a1", -22967.9282)])
def test_likelihoods_on_a_fixed_tree(folder, ssu30, rates, expected):
    tree, alignment, model = ssu30
    by_site = site_log_likelihoods(tree, alignment, replace(model, **RATES[rates]))
    assert by_site.sum() == pytest.approx(expected, abs=0.001)
    assert by_site == pytest.approx(
        np.array((folder / f"sitelh_{rates}.txt").read_text().split()[3:], float), abs=0.001
    )


@pytest.mark.parametrize("rates", RATES)
def test_distances(folder, ssu30, rates):
    _, alignment, model = ssu30
    expected = np.loadtxt(folder / f"dist_{rates}.phy", skiprows=1, usecols=range(1, 31))
    assert distance_matrix(alignment.rows, replace(model, **RATES[rates])) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(
    ("start", "free", "expected"),
    [(None, Free.NOTHING, (-24766.7866, 5.5665, None)), (1.0, Free.SHAPE, (-22567.3726, 7.0216, 0.5075))],
)
def test_fitted_lengths_and_shape(ssu30, start, free, expected):
    tree, alignment, model = ssu30
    fit = fit_tree(replace(tree, lengths=tree.lengths * np.nan), alignment, replace(model, shape=start), free)
    assert (fit.log_likelihood, fit.tree.total_length, fit.model.shape) == pytest.approx(expected, abs=0.05)


def test_the_likelihood_of_the_full_searchs_tree(folder, ssu30):
    _, alignment, model = ssu30
    fit = fit_tree(read_tree(str(folder / "best.nwk")), alignment, replace(model, shape=1.0), Free.SHAPE)
    expected = (-22565.6139, 6.8074, 0.5017)
    assert (fit.log_likelihood, fit.tree.total_length, fit.model.shape) == pytest.approx(expected, abs=0.05)


def test_the_search_does_as_well_as_the_quick_search(ssu30):
    _, alignment, model = ssu30
    assert search_tree(alignment, replace(model, shape=1.0), Free.SHAPE).log_likelihood > -22567.3727 - 0.5


@pytest.mark.parametrize(
    ("shape", "expected", "without_p"), [(None, -916811.840024, -20.6573894952), (0.6, -826833.97569, -2.66712154453)]
)
def test_gene_states_on_a_thousand_tips(shared, shape, expected, without_p):
    tables = shared / "data" / "flux" / "tables"
    header, *families = np.loadtxt(tables / "sim1000.states.tsv.gz", "U8")[:, 1:]
    rows = np.searchsorted(["a", "f", "p"], families).T.astype(np.uint8)
    a_or_f = np.full((len(rows), 1), 4, np.uint8)
    alignment = Alignment(tuple(header), np.hstack([rows, a_or_f]), 3, ambiguities=[(0, 1)])
    tree = read_tree(str(tables / "sim1000.nwk"))
    model = Model(symmetric([1, 0.5, 2], 3), np.array([0.6, 0.05, 0.35]), shape, n_categories=8)
    by_site = site_log_likelihoods(replace(tree, lengths=2 * tree.lengths), alignment, model)
    assert (by_site[:-1].sum(), by_site[-1]) == pytest.approx((expected, without_p), abs=1e-5)
