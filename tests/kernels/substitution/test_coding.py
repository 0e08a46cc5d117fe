from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.substitution.coding import LETTERS, STATES, StructuralAlignment, decode, recode, single_bases
from regnum.kernels.substitution.structure import Structure, StructureError

KNOTTED = Structure("<<.AA>>.aa")


def aligned(structure, *rows):
    letters = np.array([list(row.encode()) for row in rows], np.uint8)
    return StructuralAlignment(tuple(f"r{number}" for number in range(len(rows))), letters, structure)


def named(coded):
    return [[(*STATES, "?")[state] for state in row] for row in coded.rows]


def naive_states(row, ends_are_missing):
    row = row.upper().replace("T", "U").replace(".", "-")
    if ends_are_missing:
        row = row.lstrip("-").rjust(len(row), "N").rstrip("-").ljust(len(row), "N")
    sites = ["".join(row[column] for column in site) for site in [(2,), (1, 5), (0, 6), (7,), (4, 8), (3, 9)]]
    return [bases if bases in STATES else "?" for bases in (site.replace("-", "") for site in sites)]


@given(st.lists(st.text("ACGUtaN--.", min_size=10, max_size=10), min_size=1, max_size=5), st.booleans())
def test_recoding_matches_the_definition(rows, ends_are_missing):
    coded = recode(aligned(KNOTTED, *rows), ends_are_missing=ends_are_missing)
    assert named(coded) == [naive_states(row, ends_are_missing) for row in rows]


def test_a_row_spelled_as_a_protein():
    assert "".join(LETTERS[state] for state in recode(aligned(KNOTTED, "GCAGUG-NAC")).rows[0]) == "ALNXTF"


@given(st.lists(st.text("ACGUN-", min_size=10, max_size=10), min_size=1, max_size=5))
def test_decoded_rows_recode_to_themselves(rows):
    coded = recode(aligned(KNOTTED, *rows))
    assert named(recode(decode(coded, KNOTTED), ends_are_missing=False)) == named(coded)


def test_without_a_structure_any_state_may_stand_anywhere():
    coded = Alignment(("a",), np.array([[13, 0, 20, 19, 4, 4]], np.uint8), 20)
    assert decode(coded).letters.tobytes() == b"GC-ANNUUAAAA"
    with pytest.raises(ValueError, match="leaves unpaired"):
        decode(coded, KNOTTED)
    with pytest.raises(ValueError, match="1 sites"):
        decode(coded, Structure("<>"))


def test_a_pair_that_the_row_does_not_form_is_its_second_base():
    alignment = replace(aligned(Structure("<<.>>"), "GAACC", "GAACC"), row_structures={"r0": Structure("(...)")})
    assert named(recode(alignment, per_row=True)) == [["A", "C", "GC"], ["A", "AC", "GC"]]
    assert named(recode(alignment)) == [["A", "AC", "GC"]] * 2


def test_single_bases():
    assert single_bases(aligned(Structure("<....>"), "aCGt-R")).rows.tolist() == [[0, 1, 2, 3, 4, 4]]


def test_the_site_table():
    column5, column3, is_pseudoknot = KNOTTED.sites
    assert (column5.tolist(), column3.tolist()) == ([-1, 1, 0, -1, 4, 3], [2, 5, 6, 7, 8, 9])
    assert is_pseudoknot.tolist() == [False] * 4 + [True] * 2


@pytest.mark.parametrize(
    ("text", "nested"),
    [("<<.AA>>.aa", "<<...>>..."), ("[[(((]])))", "..(((..)))"), ("([)]", "(.)."), ("{[(<>)<>]}", "{[(<>)<>]}")],
)
def test_dropping_pseudoknots(text, nested):
    assert Structure(text).without_pseudoknots().text == nested


def test_a_column_that_loses_its_partner_is_unpaired():
    assert Structure("<<.>>").within(np.array([True, False, True, True, True])).text == "<..>"


@pytest.mark.parametrize(("text", "column"), [("<.>>", 4), (".((.)", 2), ("<.)", 3), ("..|", 3), ("A.b", 3)])
def test_a_broken_structure_names_its_column(text, column):
    with pytest.raises(StructureError, match=f"column {column} "):
        Structure(text)
