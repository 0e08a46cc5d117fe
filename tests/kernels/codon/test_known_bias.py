import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare, spearmanr

from regnum.kernels.codon.genetic_code import CODON_N_GC, genetic_code
from regnum.kernels.codon.known_bias import (
    CODE,
    LEVELS,
    SCENARIOS,
    Template,
    condensed_tables,
    draw_genome,
    draw_scenario,
)
from regnum.kernels.codon.metrics import Reference, gene_metrics
from regnum.kernels.codon.tally import Tally

SIZES = CODE.families.sizes.tolist()


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def template():
    return Template.simulated(2000, 0.55, np.random.default_rng(1))


def per_family(tables):
    return np.add.reduceat(tables.astype(int), CODE.families.offsets[:-1], axis=1)


def test_every_table_has_its_level_and_every_amino_acid(random):
    for level in LEVELS:
        tables = condensed_tables(level, 200, random)
        assert (tables.sum(axis=1) == level).all()
        assert per_family(tables).min() >= 1
    with pytest.raises(ValueError, match="from 20 to 61"):
        condensed_tables(19, 1, random)


def test_tables_are_uniform_over_the_valid_ones(random):
    # At level 59 a table is the two codons that it lacks, and they can all be listed.
    family = np.arange(20).repeat(SIZES)
    pairs = itertools.combinations(range(61), 2)
    valid = [pair for pair in pairs if (np.bincount(family[list(pair)], minlength=20) < SIZES).all()]
    seen = Counter(tuple(np.flatnonzero(~table)) for table in condensed_tables(59, 60_000, random))
    assert set(seen) == set(valid)
    assert chisquare(list(seen.values())).pvalue > 0.001

    # At level 21 one family has two codons: in C(k, 2) ways, where it had k ways to have one.
    doubled = np.bincount(per_family(condensed_tables(21, 30_000, random)).argmax(axis=1), minlength=20)
    ways = np.array([math.comb(size, 2) / size for size in SIZES])
    assert chisquare(doubled[ways > 0], ways[ways > 0] / ways.sum() * 30_000).pvalue > 0.001


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_takes_only_its_features_from_the_template(name, random):
    scenario, protein = SCENARIOS[name], np.arange(10, 210, 10)[None] * 10
    counts = draw_scenario(scenario, Template(protein, np.array([0.45])), 55, 300, random)
    assert (counts.sum(axis=0) == (protein.sum() if scenario.length else 2000)).all()
    assert (counts > 0).sum(axis=0).max() == 55
    assert not counts[~CODE.is_sense].any()
    gc = CODON_N_GC @ counts / (3 * counts.sum(axis=0))
    assert (abs(gc.mean() - 0.45) < 0.002) == scenario.gc
    shares = CODE.families.membership @ counts.sum(axis=1) / counts.sum()
    assert np.allclose(shares, protein[0] / protein.sum(), atol=0.002) == scenario.amino_acids


def test_a_genome_keeps_each_protein_and_comes_as_near_to_its_gc_as_its_table_allows(template, random):
    for level in (20, 35, 61):
        counts = draw_genome(template, level, random)
        np.testing.assert_array_equal((CODE.families.membership @ counts).T, template.amino_acids)
        assert (counts > 0).sum(axis=0).max() <= level
    gc = CODON_N_GC @ counts / (3 * counts.sum(axis=0))
    assert abs(np.mean(gc - template.gc)) < 0.002
    assert np.corrcoef(gc, template.gc)[0, 1] > 0.9

    beyond_reach = draw_genome(Template(template.amino_acids[:50], np.full(50, 0.99)), 61, random)
    for family in CODE.families.members:
        assert not beyond_reach[family[CODON_N_GC[family] < CODON_N_GC[family].max()]].any()


def test_a_template_is_read_under_its_own_code():
    counts = np.zeros((64, 2), np.int32)
    counts[14, 0] = 3  # TGA, which is tryptophan in Mycoplasma
    template = Template.of_counts(counts, genetic_code(4))
    assert template.gc.tolist() == [1 / 3]
    assert draw_genome(template, 61, np.random.default_rng(0))[15].tolist() == [3]  # TGG


@pytest.mark.parametrize("gc", [0.35, 0.5, 0.68])
def test_hcub_of_unbiased_genes_is_61_at_any_length_and_icub_is_not(gc, random):
    tally = Tally(draw_genome(Template.simulated(4000, gc, random), 61, random), CODE)
    scores = gene_metrics(tally, Reference(tally.codon_totals))
    lengths = scores["n_codons"]
    for low, high in ((30, 100), (100, 300), (300, 3000)):
        assert scores["hcub"][(lengths >= low) & (lengths < high)].mean() == pytest.approx(61, abs=0.5)
    assert abs(spearmanr(lengths, scores["hcub"], nan_policy="omit")[0]) < 0.15
    assert spearmanr(lengths, scores["icub"], nan_policy="omit")[0] > 0.7
