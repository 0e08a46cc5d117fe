import numpy as np
import pytest
from Bio.Seq import translate
from hypothesis import given
from hypothesis import strategies as st

from regnum.kernels.homology.codons import align_codons
from regnum.kernels.text.spans import Spans
from support.orthologs import mutated, random_gene
from support.proteins import ALIGNER

GENE = random_gene(300, np.random.default_rng(0))
OTHER = random_gene(300, np.random.default_rng(1))


def protein_of(gene):
    return translate(gene[: len(gene) // 3 * 3]).removesuffix("*")


def aligned(query_gene, gene):
    bases = align_codons(Spans.of([protein_of(query_gene)]), Spans.of([protein_of(gene)]), Spans.of([gene]))
    return "".join("ACGT-"[base] for base in bases)


def test_rows_lie_end_to_end_without_stops_stray_bases_or_unknowns():
    queries, proteins = Spans.of(["MKW", "MF", "", "mwk"]), Spans.of(["MKW", "", "M", "MWX"])
    genes = Spans.of(["atgAAAuggTAAc", "", "ATG", "ATGTGGARN"])
    assert "".join("ACGT-"[base] for base in align_codons(queries, proteins, genes)) == "ATGAAATGG------ATGTGGA--"
    assert not len(align_codons(*[Spans.of([])] * 3))


@pytest.mark.parametrize("n_bases", [3, 30, 150, 600])
def test_other_starts_and_ends(n_bases):
    gap, unsure = "-" * (n_bases + 12), "-" * 12
    assert aligned(GENE, GENE[n_bases:]) == gap + GENE[n_bases + 12 :]
    assert aligned(GENE, GENE[:-n_bases]) == GENE[: -n_bases - 12] + gap
    assert aligned(GENE, OTHER[:n_bases] + GENE) == unsure + GENE[12:]
    assert aligned(GENE, GENE + OTHER[:n_bases]) == GENE[:-12] + unsure
    assert aligned(GENE, GENE[n_bases:] + OTHER[:n_bases]) == gap + GENE[n_bases + 12 : -12] + unsure


@pytest.mark.parametrize("n_bases", [3, 21, 120])
def test_an_insertion_and_a_deletion_that_leave_the_length_as_it_is(n_bases):
    found = aligned(GENE, GENE[:210] + OTHER[:n_bases] + GENE[210:510] + GENE[510 + n_bases :])
    assert found.count("-") == n_bases
    assert sum(base not in (own, "-") for base, own in zip(found, GENE, strict=True)) <= 2


@pytest.mark.parametrize("shifted", [lambda at: GENE[:at] + GENE[at + 1 :], lambda at: GENE[:at] + "A" + GENE[at:]])
def test_a_frameshifted_tail_adds_next_to_no_differences(shifted):
    n_differences = 0
    for at in range(600, 900, 3):
        gene = shifted(at)
        found = aligned(GENE, gene[: 3 * len(protein_of(gene).split("*")[0])])
        assert found[: at - 12] == GENE[: at - 12]
        # A short tail that ends just where the query does cannot be told from substitutions.
        if len(protein_of(gene).split("*")[0]) != 300 or at < 855:
            n_differences += sum(base not in (own, "-") for base, own in zip(found, GENE, strict=True))
    assert n_differences < 10  # in a hundred genes, from tails that match by chance


def test_a_stretch_between_two_frameshifts_is_left_out():
    found = aligned(GENE, GENE[:300] + GENE[301:360] + "A" + GENE[360:])
    assert found[:300] + found[360:] == GENE[:300] + GENE[360:]
    assert found[306:354] == "-" * 48


def test_substitutions_stay_even_in_the_first_and_last_codons():
    gene = "TGG" + mutated(GENE, 0.02, np.random.default_rng(0))[3:-3] + "TGG"
    assert aligned(GENE, gene) == gene


@pytest.mark.parametrize("divergence", [0.1, 0.3])
def test_distant_genes_are_paired_as_by_biopython_without_a_band(divergence):
    rng, n_same, n_ours, n_theirs = np.random.default_rng(0), 0, 0, 0
    for _ in range(40):
        query = random_gene(rng.integers(100, 500), rng)
        gene = mutated(query, divergence, rng, n_gaps=4)
        expected = ["---"] * (len(query) // 3)
        for places, partners in zip(*ALIGNER.align(protein_of(query), protein_of(gene))[0].aligned, strict=True):
            expected[slice(*places)] = [gene[3 * at : 3 * at + 3] for at in range(*partners)]
        found = aligned(query, gene)
        n_same += sum(codon == found[3 * at : 3 * at + 3] != "---" for at, codon in enumerate(expected))
        n_ours, n_theirs = n_ours + len(found.replace("-", "")) // 3, n_theirs + len(expected) - expected.count("---")
    assert n_same > 0.995 * n_ours
    assert n_ours > 0.99 * n_theirs - 40 * 8  # each may have two ragged ends


@given(*[st.lists(st.sampled_from(["TGG", "AAA", "TGT", "NNN", "TAA"]), max_size=60).map("".join)] * 2)
def test_any_two_genes_give_codons_of_the_second_in_their_order(query, gene):
    found, codons = aligned(query, gene), iter(gene[at : at + 3] for at in range(0, len(gene), 3))
    assert len(found) == 3 * len(protein_of(query))
    assert all(found[at : at + 3] in codons for at in range(0, len(found), 3) if found[at] != "-")


def test_rows_must_belong_together():
    with pytest.raises(ValueError, match="each query"):
        align_codons(Spans.of(["M"]), Spans.of([]), Spans.of([]))
    with pytest.raises(ValueError, match="a codon for each"):
        align_codons(Spans.of(["MK"]), Spans.of(["MK"]), Spans.of(["ATGAA"]))
