import math

import numpy as np
import pytest
from Bio.Align import Alignment
from Bio.Align.analysis import calculate_dn_ds
from Bio.Data.CodonTable import unambiguous_dna_by_id
from Bio.Seq import translate

from regnum.kernels.codon.genetic_code import genetic_code
from regnum.kernels.homology.selection import ka_ks
from regnum.kernels.text.spans import Spans
from support.orthologs import mutated, random_gene

FLANK = random_gene(30, np.random.default_rng(0))


def compare(genes, others, code=11):
    proteins, other_proteins = (Spans.of(translate(gene, code) for gene in each) for each in (genes, others))
    return ka_ks(proteins, Spans.of(genes), other_proteins, Spans.of(others), genetic_code(code))


def biopython(gene, other, code=11):
    return calculate_dn_ds(Alignment([gene, other]), method="NG86", codon_table=unambiguous_dna_by_id[code])


@pytest.mark.parametrize("code", [11, 4])
@pytest.mark.parametrize("share", [0.01, 0.1, 0.2])
def test_rates_are_biopythons(share, code):
    rng = np.random.default_rng(0)
    middle = random_gene(400, rng)
    pairs = zip(
        *([gene[at : at + 3] for at in range(0, 1200, 3)] for gene in (middle, mutated(middle, share, rng))),
        strict=True,
    )
    # Biopython also counts the ways through a stop, so the codons that could have one are left out.
    pairs = [
        (one, other)
        for one, other in pairs
        if "T" not in one[0] + other[0] or sum(map(str.__ne__, one, other, strict=True)) < 2
    ]
    gene, other = (FLANK + "".join(codons) + FLANK for codons in zip(*pairs, strict=True))
    found = compare([gene, other], [other, gene], code)
    assert found.n_codons.tolist() == [len(gene) // 3] * 2
    assert found.identity == pytest.approx(np.mean(np.array([*translate(gene, code)]) == [*translate(other, code)]))
    np.testing.assert_allclose(np.transpose([found.ka, found.ks]), [biopython(gene, other, code)] * 2, rtol=1e-9)


def test_a_way_through_a_stop_does_not_count():
    # TGG goes to CGA by CGG, with one silent change, or by the stop TGA.
    found = compare([FLANK + "TGG" + FLANK, FLANK + "CGG" + FLANK], [FLANK + "CGA" + FLANK] * 2)
    assert found.ks[0] == pytest.approx(found.ks[1], rel=0.02)  # but for the sites of that one codon


def test_a_truncated_gene_is_compared_where_it_remains():
    rng = np.random.default_rng(1)
    gene = random_gene(900, rng)
    piece = gene[1200:1230] + mutated(gene[1230:1500], 0.03, rng) + gene[1500:1530]
    found = compare([gene, piece], [piece, gene])
    assert found.n_codons.tolist() == [102, 102]  # less four at each ragged end
    np.testing.assert_allclose(np.transpose([found.ka, found.ks]), [biopython(gene[1212:1518], piece[12:-12])] * 2)


def test_rates_that_are_zero_saturated_or_undefined():
    found = compare(
        ["ATGAAA", "GGTGGTGGT", "ATGTGG", "", "AAANNNTAAAAA"], ["ATGAAA", "GGAGGAGGA", "ATGTGG", "ATG", "AAA" * 4]
    )
    np.testing.assert_equal(found.n_codons, [2, 3, 2, 0, 2])
    np.testing.assert_equal(found.ka, [0, 0, 0, math.nan, 0])
    np.testing.assert_equal(found.ks, [0, math.nan, math.nan, math.nan, 0])
    assert not len(compare([], []).ka)
