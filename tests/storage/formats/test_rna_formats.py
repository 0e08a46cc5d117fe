import gzip
import io
from decimal import Decimal

import numpy as np
import pytest
from Bio import AlignIO
from hypothesis import given
from hypothesis import strategies as st

from regnum.kernels.phylo.alignment import Alignment
from regnum.kernels.phylo.models import Model
from regnum.kernels.substitution.coding import recode
from regnum.storage.errors import InputError
from regnum.storage.formats.coded import read_coded, write_coded_fasta, write_coded_phylip
from regnum.storage.formats.paml import read_paml, write_paml
from regnum.storage.formats.phylip import write_distances
from regnum.storage.formats.rna import read_rna_fasta, read_structural_alignment
from regnum.storage.formats.row_names import original_name, safe_name
from regnum.storage.formats.stockholm import write_stockholm
from support import alignments

STOCKHOLM = """# STOCKHOLM 1.0
#=GF CC Müller
a/1-7          GCa
#=GR a/1-7 SS  <..
b|x:y          GC.
#=GC SS_cons   <<.
#=GC SS_cons2  ...
#=GC RF        xx.

a/1-7          AAGC
#=GR a/1-7 SS  ...>
b|x:y          U-GC
#=GC SS_cons   ..>>
#=GC SS_cons2  ....
#=GC RF        xxxx
//
"""
FASTA = ">a first\nGCAAGC\n>b\nGC-\nUGC\n"
PAML = "".join("1 " * n + "\n" for n in range(1, 20)) + "\n" + "0.05 " * 20 + "\n"


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return save


def written(write, *values):
    write(*values, file := io.BytesIO())
    return file.getvalue().decode()


def plain(alignment):
    rows = {label: row.tobytes().decode() for label, row in zip(alignment.labels, alignment.letters, strict=True)}
    return rows, alignment.structure.text, {label: own.text for label, own in alignment.row_structures.items()}


@pytest.mark.parametrize(
    "content",
    [
        STOCKHOLM,
        gzip.compress(STOCKHOLM.encode()),
        *(STOCKHOLM.encode(encoding) for encoding in ("cp1252", "utf-16", "utf-8-sig")),
        *(STOCKHOLM.replace("\n", end) for end in ("\r\n", "\r", " \n\t\n")),
        STOCKHOLM.replace("\n\n", "\n").replace("  ", "\t"),
    ],
    ids=range(9),
)
def test_stockholm_however_it_was_saved(saved, content):
    expected = {"a/1-7": "GCAAGC", "b|x:y": "GCU-GC"}, "<<..>>", {"a/1-7": "<....>"}
    assert plain(read_structural_alignment(saved(content))) == expected


def test_stockholm_keeps_inserts_on_request_and_reads_back(saved):
    alignment = read_structural_alignment(saved(STOCKHOLM), keep_inserts=True)
    text = written(write_stockholm, alignment)
    assert plain(read_structural_alignment(saved(text))) == plain(alignment)
    assert AlignIO.read(io.StringIO(text), "stockholm")[0].seq == "GCaAAGC"


def test_one_of_several_alignments_is_chosen_by_id(saved):
    path = saved(STOCKHOLM + "# STOCKHOLM 1.0\n#=GF ID other\nc GC\n#=GC SS_cons <>\n//\n")
    assert read_structural_alignment(path, alignment_id="other").labels == ("c",)
    with pytest.raises(InputError, match=r"2 alignments.*\n  1 \(line 1\)\n  other \(line 17\)"):
        read_structural_alignment(path)


def test_the_structure_of_aligned_fasta_comes_in_three_ways(saved):
    expected = {"a": "GCAAGC", "b": "GC-UGC"}, "<<..>>", {}
    assert plain(read_structural_alignment(saved(">SS_cons\n<<..\n>>\n" + FASTA))) == expected
    assert plain(read_structural_alignment(saved(FASTA), structure_path=saved("<<..\n>>", "ss"))) == expected
    vienna = saved(">b\nGCUGC\n<<.>> ( -1.20)\n", "ss")
    assert plain(read_structural_alignment(saved(FASTA), structure_path=vienna, reference="b")) == expected
    with pytest.raises(InputError, match=r"5 columns where 6 are due.*reference"):
        read_structural_alignment(saved(FASTA), structure_path=vienna)


def test_unaligned_fasta_loses_gaps_and_case(saved):
    assert read_rna_fasta(saved(">a x\r\nac-g u\r\n\r\n>b\r\n>c\r\nNT.")) == {"a": b"ACGT", "b": b"", "c": b"NT"}


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_structural_alignment, STOCKHOLM[:-3], "line 15: the file ends without the closing //"),
        (read_structural_alignment, STOCKHOLM.replace("U-GC", "U-G"), "line 5: .* 6 columns where 7"),
        (read_structural_alignment, STOCKHOLM.replace("U-GC", "U-GC\nb|x:y AAAA"), "line 13: .* name of its own"),
        (read_structural_alignment, STOCKHOLM.replace("..>>", ".>>>"), "line 13: column 7 of the structure"),
        (read_structural_alignment, STOCKHOLM.replace("SS_cons ", "other "), "line 1: .* no structure"),
        (read_structural_alignment, FASTA, "has no structure"),
        (read_structural_alignment, "CLUSTAL W\n", "is not Stockholm or aligned FASTA"),
        (read_structural_alignment, " \n", "is empty"),
        (read_rna_fasta, FASTA + ">a second\nA\n", "line 6: 'a' is also the name on line 1"),
        (read_rna_fasta, FASTA + "MEL\n", "line 6: 'b' holds 'E'"),
        (read_rna_fasta, ">a\nAC>b\nAC\n", "line 2: .* Start a new line"),
        (read_coded, ">a\nACGT\n", "plain DNA"),
        (read_coded, "3 2\na AR\nb AR\n", "line 1: 3 rows are declared"),
        (read_coded, "2 2\na AR\nb A\n", "line 3: 'b' has 1 columns"),
        (read_paml, PAML.replace(".", ","), "line 21: .* with a point"),
        (read_paml, PAML[:-7], "ends after 209 numbers"),
        (read_paml, PAML.replace("0.05", "0.06"), "line 21: the frequencies sum to 1.2"),
        (read_paml, "-" + PAML, "line 1: '-1' is not a number of 0 or more"),
    ],
    ids=lambda value: getattr(value, "__name__", "-"),
)
def test_a_fault_is_named_with_its_line(saved, read, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


@given(st.lists(st.sampled_from(["_", "x", "3A", "_x3A_", ":", " ", "é", "a", "😀"])).map("".join))
def test_safe_names_are_plain_and_reversible(name):
    assert all(letter.isascii() and (letter.isalnum() or letter == "_") for letter in safe_name(name))
    assert original_name(safe_name(name)) == name


@pytest.mark.parametrize(("write", "kind"), [(write_coded_fasta, "fasta"), (write_coded_phylip, "phylip-relaxed")])
def test_coded_rows_read_back(saved, write, kind):
    coded = Alignment(("E. coli (K-12)", "b"), np.array([range(21), range(20, -1, -1)], np.uint8), 20)
    text = written(write, coded)
    assert AlignIO.read(io.StringIO(text), kind)[0].seq == alignments.PAML_LETTERS
    again = read_coded(saved(text))
    assert (again.labels, again.rows.tolist()) == (coded.labels, coded.rows.tolist())


def test_interleaved_phylip(saved):
    assert read_coded(saved(" 2 4\nA AR\nb n-\n\nND\nA R\n")).rows.tolist() == [[0, 1, 2, 3], [2, 20, 0, 1]]


def test_distances():
    text = written(write_distances, ["a:b", "c"], np.array([[0, 0.25], [0.25, 0]]))
    assert text == "2\na_x3A_b    0.0000000 0.2500000\nc          0.2500000 0.0000000\n"


def test_a_matrix_reads_back_with_no_zero_and_frequencies_that_sum_to_one(saved):
    model = alignments.random_model(20, np.random.default_rng(0))
    model.exchangeabilities[0, 1] = model.exchangeabilities[1, 0] = 0
    text = written(write_paml, model)
    assert [len(line.split()) for line in text.splitlines()] == [*range(1, 20), 0, 20]
    assert (text.split()[0], sum(map(Decimal, text.split()[190:]))) == ("0.0001000000", 1)
    assert read_paml(saved(text + "\nA R N D, 2004")).rate_matrix == pytest.approx(model.rate_matrix, abs=1e-5)
    with pytest.raises(ValueError, match="20 states"):
        written(write_paml, Model(np.ones((2, 2)), np.full(2, 0.5)))


def test_the_reference_files(shared):
    folder = shared / "reference" / "rrna"
    expected = alignments.read_coded(folder / "ssu30.coded.fa")
    for coded in (
        recode(read_structural_alignment(str(folder / "ssu30.sto"))),
        read_coded(str(folder / "ssu30.coded.fa")),
    ):
        assert (coded.labels, coded.rows.tolist()) == (expected.labels, expected.rows.tolist())
    matrix = folder / "ssu_bacteria.paml"
    assert read_paml(str(matrix)).rate_matrix == pytest.approx(alignments.read_paml(matrix).rate_matrix)


@pytest.mark.parametrize(("name", "expected"), [("PK-HAV.sto", (2, 17, 7)), ("rnaseP-eubact.sto.gz", (340, 453, 16))])
def test_rows_pairs_and_pseudoknots_of_real_files(shared, name, expected):
    alignment = read_structural_alignment(str(shared / "data/rrna/pseudoknot" / name), keep_inserts=True)
    sites = alignment.structure.sites
    assert (len(alignment.labels), (sites.column5 >= 0).sum(), sites.is_pseudoknot.sum()) == expected
