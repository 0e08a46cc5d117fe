import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from regnum.kernels.codon import adaptation
from regnum.kernels.codon.genetic_code import CODE_NUMBERS, CODON_INDEX, CODONS, genetic_code
from regnum.kernels.codon.metrics import Reference, gene_metrics
from regnum.kernels.codon.tally import Tally
from regnum.pipeline import codon_metrics
from support.naive import Gene

OWN = ["gc", "gc1", "gc2", "gc3", "gc3s", "nc", "nc_impute", "nc_prime", "nc_dagger", "rcbs", "cdc", "scuo", "icub"]


def assert_matches_the_definitions(genes, code):
    scores = codon_metrics(
        ["".join(gene) + "NNN" for gene in genes], genetic_code=code, keep_first_codon=True, reference_genes=[0]
    )
    twins = [Gene(gene, code) for gene in genes]
    genome = sum((twin.x for twin in twins), Counter())
    for twin, (_, ours) in zip(twins, scores.iterrows(), strict=True):
        assert ours["n_codons"] == len(twin.codons)
        if not twin.codons:
            assert ours.drop("n_codons").isna().all()
            continue
        expected = {name: getattr(twin, name)() for name in OWN} | {
            "cai": twin.cai(twins[0].x),
            "milc": twin.milc(genome),
        }
        expected = {name: math.nan if value is None else value for name, value in expected.items()}
        assert ours[list(expected)].to_dict() == pytest.approx(expected, rel=1e-7, abs=1e-7, nan_ok=True)
        assert ours["hcub"] == pytest.approx(twin.hcub() or math.nan, abs=0.01, nan_ok=True)  # it is interpolated


@pytest.mark.parametrize("code", CODE_NUMBERS)
def test_every_code_matches_the_definitions(code):
    random = np.random.default_rng(code)
    genes = [
        random.choice(CODONS, n, p=random.dirichlet(np.full(64, bias))).tolist()
        for n in (15, 80, 600)
        for bias in (0.1, 2)
    ]
    assert_matches_the_definitions(genes, code)


@settings(max_examples=150)
@given(st.lists(st.lists(st.sampled_from(CODONS), max_size=12), min_size=1, max_size=3), st.sampled_from([1, 4, 12]))
def test_tiny_genes_match_the_definitions(genes, code):
    assert_matches_the_definitions(genes, code)


@pytest.mark.parametrize(
    "codons", [["GCA", "GCT", "AAA"], ["GCG", "GCC", "AAG"], ["ATG", "TGG"], ["CGC", "CGG", "CTG"]]
)
def test_genes_at_the_limit_of_gc_match_the_definitions(codons):
    assert_matches_the_definitions([codons * 5, codons * 300 + ["TTT", "TTC"]], 11)


def test_a_whole_genome_as_one_gene_overflows_nothing():
    code = genetic_code(11)
    counts = (np.random.default_rng(0).integers(1, 50, (64, 1)) * code.is_sense[:, None]).astype(np.int32)
    small, huge = (gene_metrics(Tally(counts * n, code), Reference(counts[:, 0])) for n in (1, 1_000_000))
    for name in ("gc3s", "rcbs", "cdc", "scuo", "icub"):
        assert huge[name] == pytest.approx(small[name], rel=1e-9)
    assert huge["nc"] == pytest.approx(small["nc"], rel=0.05)


def test_a_gene_scores_the_same_among_any_number_of_others():
    code = genetic_code(11)
    counts = (np.random.default_rng(1).poisson(3, (64, 20_000)) * code.is_sense[:, None]).astype(np.int32)
    reference = Reference(counts.sum(axis=1))
    together = gene_metrics(Tally(counts, code), reference)
    for gene in (0, 8191, 8192, 19_999):
        alone = gene_metrics(Tally(counts[:, [gene]].copy(), code), reference)
        assert {name: values[gene] for name, values in together.items()} == pytest.approx(
            {name: values[0] for name, values in alone.items()}, rel=1e-12, nan_ok=True
        )


def test_nc_prime_against_a_supplied_background():
    gene, background = np.random.default_rng(2).choice(CODONS, 400).tolist(), {"A": 0.4, "C": 0.1, "G": 0.2, "T": 0.3}
    ours = codon_metrics("".join(gene), keep_first_codon=True, background=background)
    assert ours["nc_prime"][0] == pytest.approx(Gene(gene, 11).nc_prime(background))


def test_optimal_codons_are_those_of_scipys_chi_square():
    code, random = genetic_code(11), np.random.default_rng(3)
    reference, others = random.integers(5, 60, 64) * code.is_sense, random.integers(200, 600, 64) * code.is_sense
    optimal = adaptation.optimal_codons(reference, others, code)
    assert 5 < optimal.sum() < 40
    for codon in np.flatnonzero(code.is_synonymous):
        family = code.synonyms[codon] == 1
        table = np.array([[counts[codon], counts[family].sum() - counts[codon]] for counts in (reference, others)])
        is_higher = table[0, 0] / table[0].sum() > table[1, 0] / table[1].sum()
        assert optimal[codon] == (is_higher and chi2_contingency(table, correction=False).pvalue < 0.01)
    assert not optimal[~code.is_synonymous].any()


def test_fop_and_cbi_leave_out_families_without_an_optimal_codon():
    (scores,) = codon_metrics("ATG" + "GAA" * 3 + "GAG" + "GCT" * 9, optimal_codons=["GAA"]).to_dict("records")
    assert (scores["fop"], scores["cbi"]) == (0.75, 0.5)


def test_only_prokaryotes_read_ata_without_a_trna_for_it():
    copies = np.zeros(64)
    copies[[CODON_INDEX["ATC"], CODON_INDEX["ATA"]]] = 1, 2
    ata = [adaptation.tai_weights(copies, genetic_code(11), prokaryote=p)[CODON_INDEX["ATA"]] for p in (True, False)]
    assert ata == [0.11, 1.0]
    assert np.isnan(adaptation.tai_weights(np.zeros(64), genetic_code(1), prokaryote=False)).all()
