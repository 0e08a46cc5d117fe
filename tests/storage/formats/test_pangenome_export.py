import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from regnum.kernels.flux.states import ABSENT, BROKEN, FRAGMENT, PRESENT, StateTable
from regnum.storage.formats.pangenome import read_pangenome
from regnum.storage.formats.pangenome_export import write_panaroo, write_roary, write_rtab, write_states

AWKWARD = [
    "073",
    "0",
    "1",
    "p",
    "NA",
    "=1+1",
    "'=x",
    "-1",
    "@a",
    "#x",
    "# x",
    "a_stop",
    "a;b",
    "1_refound_2",
    "Gene",
    "QC",
]
# A line break beside a separator is left out: in a narrow table it looks like a row that a stray quote swallowed.
typed = st.text("ab01 ,;|\t\"'#=-é日", min_size=1, max_size=6).map(str.strip).filter(bool)
names = st.sampled_from([*AWKWARD, "two\nlines"]) | typed


@st.composite
def pangenomes(draw):
    genomes, families = (draw(st.lists(names, min_size=1, max_size=5, unique=True)) for _ in range(2))
    states = draw(arrays(np.uint8, (len(genomes), len(families)), elements=st.integers(ABSENT, BROKEN)))
    states[:, draw(st.integers(0, len(families) - 1))] = PRESENT
    genes = [[draw(st.lists(names, max_size=2)) if state == PRESENT else [] for state in row] for row in states.T]
    products = [draw(st.just("") | names) for _ in families]
    return StateTable(tuple(genomes), tuple(families), states), genes.__getitem__, products


@pytest.mark.parametrize(
    ("write", "kind", "reads_as"),
    [
        (write_states, "states", [ABSENT, FRAGMENT, PRESENT, BROKEN]),
        (write_rtab, "rtab", [ABSENT, ABSENT, PRESENT, PRESENT]),
        (write_roary, "roary", [ABSENT, ABSENT, PRESENT, PRESENT]),
        (write_panaroo, "panaroo", [ABSENT, FRAGMENT, PRESENT, PRESENT]),
    ],
)
@given(pangenome=pangenomes())
def test_what_is_written_reads_back(tmp_path_factory, write, kind, reads_as, pangenome):
    table, genes, products = pangenome
    path, has_genes = tmp_path_factory.getbasetemp() / "pangenome.txt", kind in ("roary", "panaroo")
    with path.open("wb") as file:
        write(table, *([genes, products] if has_genes else []), file)
    found = read_pangenome(str(path))
    assert (found.format, found.table.genomes, found.table.families) == (kind, table.genomes, table.families)
    assert found.table.states.tolist() == np.array(reads_as)[table.states].tolist()
    assert found.products == (products if has_genes else [""] * len(products))


def written(write):
    states = np.array([[PRESENT], [PRESENT], [FRAGMENT], [ABSENT]], np.uint8)
    file = io.BytesIO()
    write(StateTable(("A", "B", "=C", "-1"), ("@x",), states), lambda _: [["A_1", "A_2"], [], [], []], ["+1+1"], file)
    return list(csv.reader(io.StringIO(file.getvalue().decode())))


def test_each_program_gets_its_own_manner_and_no_cell_is_a_formula():
    header, row = written(write_roary)
    assert header[14:] == ["A", "B", "'=C", "-1"]
    assert row == ["'@x", "", "'+1+1", "2", "3", "1.5", *[""] * 8, "A_1\tA_2", "B_unannotated_1", "", ""]
    assert written(write_panaroo) == [
        ["Gene", "Non-unique Gene name", "Annotation", "A", "B", "'=C", "-1"],
        ["'@x", "", "'+1+1", "A_1", "1_refound_0", "2_refound_1_pseudo", ""],
    ]
