from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from Bio.Seq import reverse_complement

from regnum.kernels.flux import core_tree as module
from regnum.kernels.flux.core_tree import core_tree, most_sites
from regnum.kernels.homology.codons import align_codons
from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.fitting import Fit
from regnum.kernels.phylo.models import hky85
from regnum.kernels.phylo.simulation import simulate_alignment
from regnum.kernels.phylo.splits import robinson_foulds
from regnum.kernels.text.spans import Spans
from regnum.storage.formats.newick import read_tree
from support.alignments import AWKWARD_ROWS, dna
from support.proteins import read_fasta
from support.trees import path_lengths, random_tree, tree_of

MODEL = replace(hky85(5, [0.3, 0.2, 0.2, 0.3]), shape=0.5)


def test_five_h_pylori_genomes_give_the_tree_of_famsa_and_iqtree(shared):
    folder = shared / "reference/flux"
    proteins, genes = read_fasta(folder / "hpylori.proteins.faa.gz"), pd.read_table(folder / "hpylori.genes.tsv.gz")
    is_single = pd.crosstab(genes.family, genes.genome).eq(1).all(axis=1)
    core = genes[genes.family.isin(is_single.index[is_single])].sort_values("family")
    queries, rows = Spans.of(proteins[gene] for gene in core.gene[core.is_query == 1]), {}
    for genome, own in core.groupby("genome"):
        contigs = read_fasta(shared / f"data/flux/hpylori/{genome}.fasta.gz")
        cuts = [(contigs[gene.contig][gene.start - 1 : gene.end], gene.strand) for gene in own.itertuples()]
        sequences = Spans.of(cut if strand > 0 else reverse_complement(cut) for cut, strand in cuts)
        rows[genome] = align_codons(queries, Spans.of(proteins[gene] for gene in own.gene), sequences)

    found = core_tree(Alignment(tuple(rows), np.array(list(rows.values())), 4))
    expected = read_tree(str(folder / "hpylori.core.nwk"))
    assert (len(queries), found.method, robinson_foulds(found.tree, expected)) == (1004, "ML search", 0)
    np.testing.assert_allclose(path_lengths(found.tree, list(rows)), path_lengths(expected, list(rows)), rtol=0.03)


@pytest.mark.parametrize(("budget", "method"), [(10**6, "ML search"), (0, "parsimony search, ML lengths")])
def test_close_strains_with_missing_genes_in_any_order(monkeypatch, budget, method):
    monkeypatch.setattr(module, "_SEARCHED_CELLS", budget)
    monkeypatch.setattr(module, "_FEWEST_SEARCHED", 300)
    rng = np.random.default_rng(0)
    truth = random_tree(30, rng, 5e-4)
    truth = replace(truth, lengths=truth.lengths + 1e-4)
    alignment = simulate_alignment(truth, MODEL, 100_000, rng)
    is_missing = np.repeat(rng.random((30, 100)) < 0.03, 1000, axis=1)
    alignment = replace(alignment, rows=np.where(is_missing, 4, alignment.rows))
    found = core_tree(alignment)
    assert (found.method, robinson_foulds(found.tree, truth)) == (method, 0)
    assert found.tree.total_length == pytest.approx(truth.total_length, rel=0.04)  # two standard errors
    assert found.log_likelihood == pytest.approx(Fit.of(found.tree, alignment, found.model).log_likelihood, abs=0.01)

    again = core_tree(replace(alignment, labels=alignment.labels[::-1], rows=alignment.rows[::-1]))
    assert again.tree.labels == found.tree.labels
    np.testing.assert_equal(again.tree.lengths, found.tree.lengths)


@pytest.mark.parametrize(
    ("n_searched", "method"), [(2000, "ML search"), (200, "ML search on a sample of sites, ML lengths")]
)
def test_long_branches_that_mislead_parsimony_do_not_attract(monkeypatch, n_searched, method):
    monkeypatch.setattr(module, "_SEARCHED_CELLS", 0)
    monkeypatch.setattr(module, "_FEWEST_SEARCHED", n_searched)
    truth = tree_of([-1, 0, 0, 0, 3, 3], [np.nan, 0.7, 0.03, 0.03, 0.7, 0.03])
    alignment = simulate_alignment(truth, MODEL, 100_000, np.random.default_rng(0))
    assert robinson_foulds(module.parsimony_tree(alignment, 100_000), truth) == 2
    found = core_tree(alignment)
    assert (found.method, robinson_foulds(found.tree, truth)) == (method, 0)


@pytest.mark.parametrize("rows", AWKWARD_ROWS)
def test_few_identical_unknown_or_saturated_rows(rows):
    alignment = dna(*rows)
    found = core_tree(alignment)
    assert sorted(found.tree.tip_labels) == sorted(alignment.labels)
    assert np.log(0.24) * np.count_nonzero(alignment.rows < 4) - 1e-9 < found.log_likelihood < 1e-9
    np.testing.assert_equal(path_lengths(found.tree, alignment.labels) == 0, np.equal.outer(rows, rows))


def test_two_clones_are_as_far_apart_as_their_share_of_differences():
    row = "ACGT" * 50_000
    assert core_tree(dna(row, "GT" + row[2:])).tree.total_length == pytest.approx(1e-5, rel=0.02)


def test_one_row_makes_no_tree():
    with pytest.raises(ValueError, match="two or more"):
        core_tree(dna("ACGT"))


def test_more_genomes_get_fewer_sites_within_a_gigabyte():
    assert most_sites(2) == most_sites(100) > most_sites(1000) > most_sites(5000) > 100_000
    assert all(n_rows * most_sites(n_rows) < 1e9 for n_rows in (2, 300, 5000))
