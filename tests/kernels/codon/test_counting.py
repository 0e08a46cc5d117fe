from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regnum.kernels.codon.counting import NO_CODON, count_triplets, without_first
from regnum.kernels.codon.genetic_code import CODE_NUMBERS, CODON_INDEX, CODONS, genetic_code
from regnum.kernels.text.spans import Spans


@given(st.lists(st.tuples(st.text("ACGTUacgtuNR-", max_size=40), st.sampled_from([1, 1, 7, 700])), max_size=8))
def test_counts_match_the_definition(pieces):
    genes = [text * repeats for text, repeats in pieces]
    triplets = count_triplets(Spans.of(genes))
    for number, gene in enumerate(gene.upper().replace("U", "T") for gene in genes):
        codons = [CODON_INDEX.get(gene[i : i + 3], NO_CODON) for i in range(0, len(gene) - 2, 3)]
        seen = Counter(codons)
        assert triplets.counts[:, number].tolist() == [seen[codon] for codon in range(64)]
        assert triplets.n_ambiguous[number] == seen[NO_CODON]
        assert (triplets.first[number], triplets.last[number]) == (
            (codons or [NO_CODON])[0],
            (codons or [NO_CODON])[-1],
        )


def test_only_the_ten_letters_of_bases_are_bases():
    triplets = count_triplets(Spans.of([bytes([byte]) + b"AA" for byte in range(256)]))
    assert bytes(np.flatnonzero(triplets.n_ambiguous == 0).tolist()) == b"ACGTUacgtu"


def counted(gene, code, *, first=True):
    triplets = count_triplets(Spans.of([gene]))
    counts = triplets.sense_counts(genetic_code(code))
    counts = counts if first else without_first(counts, triplets.first)
    return {CODONS[codon]: n for codon, n in enumerate(counts[:, 0].tolist()) if n}


@pytest.mark.parametrize(
    ("code", "expected"),
    [(11, {"GTG": 1, "AGA": 1}), (4, {"GTG": 1, "AGA": 1, "TGA": 2}), (2, {"GTG": 1, "TGA": 2})],
)
def test_the_code_says_what_is_a_stop(code, expected):
    assert counted("GTGTGAAGATGA", code) == expected


def test_a_codon_that_is_both_sense_and_stop_is_a_stop_only_at_the_end():
    assert counted("ATGTAATAA", 28) == {"ATG": 1, "TAA": 1}


@pytest.mark.parametrize(("gene", "expected"), [("GTGGTG", {"GTG": 1}), ("NTGGTG", {"GTG": 1}), ("TAAGTG", {"GTG": 1})])
def test_dropping_the_first_codon_drops_no_other(gene, expected):
    assert counted(gene, 11, first=False) == expected


def test_the_codes_are_ncbis():
    assert (*range(1, 7), *range(9, 17), *range(21, 34)) == CODE_NUMBERS
    assert genetic_code(1).amino_acids == "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG"
    assert (genetic_code(12).amino_acids.count("L"), genetic_code(12).amino_acids.count("S")) == (5, 7)
    assert np.bincount(genetic_code(11).boxes.sizes).tolist() == [0, 2, 12, 1, 8]
    with pytest.raises(ValueError, match="7 is no NCBI genetic code"):
        genetic_code(7)
