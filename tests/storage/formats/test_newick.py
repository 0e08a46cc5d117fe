import csv
import gzip
import io
import math

import numpy as np
import pytest
from Bio import Phylo
from hypothesis import given
from hypothesis import strategies as st

from regnum.kernels.phylo.tree import Tree
from regnum.storage.errors import InputError
from regnum.storage.formats.newick import format_newick, read_tree

NEXUS = """#nexus
[written by [some] program]
Begin trees;
  Translate 1 'it''s a', 2 b_c,
    3 d;
  tree one [&lnP=-1] = [&R] ((1[&r={1,2}]:1,2:[&r=2]2)[&posterior=0.9,h=1]:3,3:4);
  tree two = (1,(2,3));
End;
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("trees") / "tree.nwk"

    def read(content, *notify):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_tree(str(path), *notify)

    return read


@st.composite
def trees(draw, names):
    parents, path = [-1], [0]
    for node in range(1, draw(st.integers(1, 16))):
        path = [*path[: draw(st.integers(1, len(path)))], node]
        parents.append(path[-2])
    numbers = st.floats(-1e9, 1e9) | st.just(math.nan)
    labels = draw(st.lists(names, min_size=len(parents), max_size=len(parents), unique=True))
    supports = [draw(st.floats(0, 100)) if node in parents else math.nan for node in range(len(parents))]
    labels = ["" if node in parents and draw(st.booleans()) else label for node, label in enumerate(labels)]
    return Tree(np.array(parents), np.array([draw(numbers) for _ in parents]), tuple(labels), np.array(supports))


@given(trees(st.text("ab_ 01.e'\"()[],:;#<\n\té菌", min_size=1, max_size=6)))
def test_a_written_tree_reads_back(read, tree):
    again = read(format_newick(tree))
    for field in ("parents", "lengths", "labels", "supports"):
        np.testing.assert_equal(getattr(again, field), getattr(tree, field))


@given(trees(st.from_regex(r"x[a-c_ (),:;]{0,5}y", fullmatch=True)))
def test_biopython_reads_the_same_tips_and_lengths(tree):
    theirs = Phylo.read(io.StringIO(format_newick(tree)), "newick").get_terminals()
    assert [tip.name for tip in theirs] == tree.tip_labels
    np.testing.assert_equal(np.array([tip.branch_length for tip in theirs], float), tree.lengths[tree.tips])


@pytest.mark.parametrize(
    ("clade", "support"),
    [
        ("0.95:1", 0.95),
        ("95.2/100:1", 100),
        ("'98.0:p__X; c__Y':1", 98),
        (":1[70]", 70),
        (":1[&&NHX:S=x:B=60]", 60),
        ("Node1:1", math.nan),
    ],
)
def test_supports_as_programs_write_them(read, clade, support):
    tree = read(f"[&U] ((a:1e-06,b:0E0){clade},c:-2,d:NaN);")
    np.testing.assert_equal(tree.supports[1], support)
    np.testing.assert_equal(tree.lengths, [math.nan, 1, 1e-6, 0, -2, math.nan])


def test_labels_as_people_type_them(read):
    assert read('( E. coli K-12 :1 ,\n d\'Herelle, "a, b",001 ) ;').tip_labels == [
        "E. coli K-12",
        "d'Herelle",
        "a, b",
        "001",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_encodings(read, encoding, pack):
    assert read(pack("(Müller,\r\nb\r\n);\r\n".encode(encoding))).tip_labels == ["Müller", "b"]


def test_utf8_that_looks_odd_is_still_utf8(read):
    assert read("(('a''b':1,'c d':2)'9±:p__x':1,e);").labels[1] == "9±:p__x"


def test_nexus_is_translated(read):
    assert format_newick(read(NEXUS)) == "(('it''s a':1.0,b_c:2.0)0.9:3.0,d:4.0);\n"


@pytest.mark.parametrize(
    ("text", "n_notes"),
    [(NEXUS, 1), (NEXUS.replace("tree two", "title"), 0), ("(a,b);\n(c,d);", 1), ("(a,b);[(c)]", 0)],
)
def test_further_trees_are_noted(read, text, n_notes):
    notes = []
    read(text, notes.append)
    assert len(notes) == n_notes


def test_a_ladder_of_100000_tips(read):
    text = "(" * 99_999 + "t0:1.0" + "".join(f",t{tip}:1.0):1.0" for tip in range(1, 100_000)) + ";\n"
    tree = read(text)
    assert format_newick(tree) == text
    assert tree.pruned_to({"t0", "t99999"}).total_length == 100_000


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("(a,\r\n b,a);", "line 2, column 4: a second tip is named 'a'"),
        ("((a,b),c;", "line 1, column 1: this bracket is not closed"),
        ("(a,b));", "column 6: .* outside all brackets"),
        ("(a,,b);", "column 4: a tip has no name"),
        ("(a:1 b:2);", "'1 b' is not a branch length"),
        ("(a:1:2,b);", "':' does not belong"),
        ("(a(x),b);", "column 3: .* Quote a label"),
        ("(a:0,5,b:0,25);", "0,5 seems to have a decimal comma"),
        ("('a,b);", "column 2: this ' is never closed"),
        ("<phyloxml>(a);", "no Newick or NEXUS"),
        ("", "no Newick or NEXUS"),
        (NEXUS.replace("b_c", "b c"), "line 4, .* translate table"),
        (NEXUS.replace("3 d", "3 b_c"), "second tip is named 'b_c'"),
    ],
)
def test_errors_name_the_file_and_the_place(read, text, problem):
    with pytest.raises(InputError, match=rf"tree\.nwk: .*{problem}"):
        read(text)


@pytest.mark.parametrize("text", ["(('a;b':0.1,c:2)90:1[x],d);", NEXUS[: NEXUS.index("\n  tree two")]])
def test_a_file_cut_anywhere_is_refused(read, text):
    for length in range(len(text)):
        with pytest.raises(InputError):
            read(text[:length])


def test_real_trees_agree_with_dendropy(shared):
    with open(shared / "reference" / "layouts" / "trees.tsv") as file:
        expected = list(csv.DictReader(file, delimiter="\t"))
    assert expected
    for row in expected:
        tree = read_tree(str(shared / "data" / "layouts" / row["file"]))
        assert (len(tree.tips), np.sum(tree.parents == 0)) == (int(row["tips"]), int(row["root_children"]))
        assert tree.total_length == pytest.approx(float(row["total_length"]), abs=1e-6)
