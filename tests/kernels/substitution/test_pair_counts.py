from dataclasses import astuple
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regnum.kernels.substitution.coding import STATES, UNKNOWN, recode
from regnum.kernels.substitution.counting import count_between, count_within
from regnum.storage.formats.rna import read_structural_alignment
from support.coded import coded_rows, shared_and_different


def naive_counts(pairs, n_sites, min_shared_sites):
    tables, n_used, n_skipped = np.zeros((n_sites + 1, 21, 21), int), *np.zeros((2, n_sites + 1), int)
    for row, other in pairs:
        n_shared, n_different = shared_and_different(row, other)
        place = n_different * n_sites // n_shared if n_shared else 0
        if n_shared and n_shared >= min_shared_sites:
            n_used[place] += 1
            np.add.at(tables[place], (row, other), 1)
            np.add.at(tables[place], (other, row), 1)
        else:
            n_skipped[place] += 1
    return tables[:, :20, :20], n_used, n_skipped


@given(coded_rows(), st.integers(0, 30))
def test_counts_within_match_the_definition(rows, min_shared_sites):
    expected = naive_counts(combinations(rows, 2), rows.shape[1], min_shared_sites)
    np.testing.assert_equal(astuple(count_within(rows, min_shared_sites)), expected)


@given(coded_rows(), st.integers(0, 40), st.integers(0, 30))
def test_counts_between_match_the_definition(rows, cut, min_shared_sites):
    expected = naive_counts(product(rows[:cut], rows[cut:]), rows.shape[1], min_shared_sites)
    np.testing.assert_equal(astuple(count_between(rows[:cut], rows[cut:], min_shared_sites)), expected)


@pytest.mark.parametrize("n_blocks", [2, 3, 7])
def test_tiles_add_up_under_any_blocking(n_blocks):
    rng = np.random.default_rng(n_blocks)
    rows = rng.choice([0, 0, 0, 0, 0, 0, 13, 19, UNKNOWN], (100, 250)).astype(np.uint8)
    blocks = np.array_split(rng.permutation(rows), n_blocks)
    first, *tiles = [*map(count_within, blocks), *(count_between(*two) for two in combinations(blocks, 2))]
    whole = count_within(rows)
    assert whole.n_used.any()
    assert whole.n_skipped.any()
    np.testing.assert_equal(astuple(sum(tiles, first)), astuple(whole))


@pytest.mark.parametrize("n_sites", [1000, 2**16 - 1])
def test_one_cell_can_hold_more_than_16_bits(n_sites):
    counts = count_within(np.zeros((40, n_sites), np.uint8))
    assert counts.tables[0, 0, 0] == counts.tables.sum() == 40 * 39 * n_sites


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("reference/rrna/ssu30.sto", (899_328, 662_836, 10_001)),
        ("data/rrna/ssu_bacteria_3000.sto.gz", (8_847_175_416, 7_001_539_892, 74_133_695)),
    ],
)
def test_totals_of_real_alignments(shared, path, expected):
    table = count_within(recode(read_structural_alignment(str(shared / path))).rows).tables.sum(axis=0)
    assert (table.sum(), table.trace(), table[STATES.index("GC"), STATES.index("AU")]) == expected


@pytest.mark.parametrize(
    ("rows", "others", "message"),
    [
        (np.full((2, 5), 21, np.uint8), np.zeros((2, 5), np.uint8), "no symbol over 20"),
        (np.zeros((2, 5), np.uint8), np.zeros((2, 5), np.int64), "uint8"),
        (np.zeros((2, 0), np.uint8), np.zeros((2, 0), np.uint8), "one or more sites"),
        (np.zeros((2, 5), np.uint8), np.zeros((2, 6), np.uint8), "same number of sites"),
        (np.zeros((1, 2**16), np.uint8), np.zeros((1, 2**16), np.uint8), "up to 65535 sites"),
    ],
)
def test_bad_rows_are_refused(rows, others, message):
    with pytest.raises(ValueError, match=message):
        count_between(rows, others)
