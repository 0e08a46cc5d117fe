import csv
import gzip
import io

import numpy as np
import openpyxl
import pytest

from regnum.kernels.flux.states import FRAGMENT, LETTERS
from regnum.storage.errors import InputError
from regnum.storage.formats.pangenome import read_pangenome
from regnum.storage.formats.pangenome_header import ROARY_HEADINGS

STATES = "family\t073\t1.10\tÅs\ndnaA\tp\tp\t?\nF2\ta\tf\tp\nF3\tp\ta\ta\n"
RTAB = "Gene\t073\t1.10\tÅs\ndnaA\t1\t12\t1\nF2\t0\t0\t1\nF3\t2\t0\t0\n"
GENOMES = ("073", "1.10", "Ås")
PANAROO = "Gene,Non-unique Gene name,Annotation,A,B\n"


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="table.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_pangenome(str(tmp_path / name), **options)

    return write_and_read


def rows_of(pangenome):
    table = pangenome.table
    return {name: "".join(LETTERS[s] for s in row) for name, row in zip(table.families, table.states.T, strict=True)}


def roary(rows, headings=ROARY_HEADINGS, genomes=("A", "B")):
    text = io.StringIO()
    leading = ["", "kinase, putative", *["1"] * (len(headings) - 3)]
    table = [[*headings, *genomes], *([name, *leading, *cells] for name, *cells in rows)]
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(table)
    return text.getvalue()


def each_line(text, first, other):
    top, *lines = text.splitlines()
    return "\n".join([first.format(top), *(other.format(line, number) for number, line in enumerate(lines, start=1))])


SAVED = {
    "clean": lambda text: text,
    "commas": lambda text: text.replace("\t", ","),
    "semicolons": lambda text: "sep=;\r\n" + text.replace("\t", ";").replace("\n", ";;\r\n") + ";;;;;\r\n",
    "aligned": lambda text: text.replace("\t", "   "),
    "padded": lambda text: text.replace("\t", " \t "),
    "old mac": lambda text: text.replace("\n", "\r"),
    "title": lambda text: "My genes, 2026\n\n" + text.replace("\n", "\n\n"),
    "wide title": lambda text: "My genes, 2026, by me\n" + text.replace("\t", ","),
    "remarks": lambda text: f"# one\ttwo\tthree\tfour\n#{text}# the end\n",
    "indented": lambda text: each_line(text, "\t{}", "\t{}"),
    "quoted": lambda text: each_line(text.replace("\t", '" "'), '"{}"', '"{}"'),
    "R's row names": lambda text: text.split("\t", 1)[1],
    "R's row numbers": lambda text: each_line(text, "{}", "{1}\t{0}"),
    "pandas' index": lambda text: each_line(text, "\t{}", "{1}\t{0}"),
    "no first heading": lambda text: "\t" + text.split("\t", 1)[1],
    "a column of notes": lambda text: each_line(text, "{}\tNotes", "{}\tseen"),
    "a row of sums": lambda text: text + "Total\t2\t1\t2\n",
    "other spellings": lambda text: text.replace("\tp", "\tP").replace("\t0\n", "\t0.0\n").replace("\t12", "\tTRUE"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", SAVED)
def test_a_matrix_reads_the_same_however_it_was_saved(read, form, encoding):
    for text, kind, expected in [(STATES, "states", ["pp?", "afp", "paa"]), (RTAB, "rtab", ["ppp", "aap", "paa"])]:
        found = read(SAVED[form](text).encode(encoding))
        assert (found.format, found.table.genomes, found.products) == (kind, GENOMES, [""] * 3)
        assert rows_of(found) == dict(zip(["dnaA", "F2", "F3"], expected, strict=True))


def test_compressed_files_and_workbooks_read_like_text(read, tmp_path):
    assert rows_of(read(gzip.compress(STATES.encode()))) == rows_of(read(STATES))
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("genes")
    for row in (["A title"], [], ["Gene", "073", 1637], ["dnaA", 1, 2.0], ["F2", False, True]):
        sheet.append(row)
    book.save(tmp_path / "table.xlsx")
    found = read_pangenome(str(tmp_path / "table.xlsx"))
    assert (found.table.genomes, rows_of(found)) == (("073", "1637"), {"dnaA": "pp", "F2": "ap"})


def test_genomes_may_be_numbers_and_differ_only_in_case(read):
    assert read("Title\nid\t1\t2\t3\nx\t1\t1\t1\ny\t0\t1\t1\n").table.genomes == ("1", "2", "3")
    assert read("Gene\tab\tAB\nx\t1\t1\ny\t0\t1\n").table.genomes == ("ab", "AB")


def test_a_last_column_named_total_is_a_genome_unless_it_holds_sums(read):
    assert read("Orthogroup\tA\tB\tTotal\nx\t1\t2\t3\ny\t0\t1\t1\n").table.genomes == ("A", "B")
    assert read("Gene\tA\tB\tTotal\nx\t1\t1\t1\ny\t0\t1\t1\n").table.genomes == ("A", "B", "Total")


def test_repeated_names_lose_no_row(read):
    found = read("Gene\tA\tB\nx\t1\t0\nx\t0\t1\nx_2\t1\t1\nx\t1\t0\n")
    assert rows_of(found) == {"x": "pa", "x_3": "ap", "x_2": "pp", "x_4": "pa"}
    assert "in 2 rows" in found.notes[0]


@pytest.mark.parametrize("n_headings", [6, 11, 14])
def test_roary_of_any_age_has_paralogs_and_no_fragments(read, n_headings):
    headings = [heading.capitalize() for heading in ROARY_HEADINGS[:n_headings]]
    many = "\t".join(f"A_{number:05}" for number in range(30_000))
    found = read(roary([["x", many, "B_1", "Prodigal"], ["y", "", "B_2", ""]], headings, ("A", "B", "Inference")))
    assert (found.format, found.table.genomes, rows_of(found)) == ("roary", ("A", "B"), {"x": "pp", "y": "ap"})
    assert found.products == ["kinase, putative"] * 2
    assert csv.field_size_limit() < len(many)


def test_counts_may_stand_under_roarys_header(read):
    assert rows_of(read(roary([["x", "1", "0"], ["y", "0.0", "2"]]))) == {"x": "pa", "y": "ap"}


@pytest.mark.parametrize(
    ("cell", "plain", "merged", "outliers"),
    [
        ("", *"aaa"),
        ("B_00001", *"ppp"),
        ("1_refound_7", *"ppp"),
        ("B_stop_lenient_pseudomonas_1", *"ppp"),
        ("1_refound_7_pseudo", *"fff"),
        ("1_refound_7_stop", *"fff"),
        ("B_1_len", *"ppf"),
        ("B_1_len_stop", *"fff"),
        ("B_1;B_2", *"fpf"),
        ("B_1_pseudo;B_2", *"fpf"),
        ("B_1_pseudo;B_2_stop", *"fff"),
    ],
)
def test_panaroos_marks(read, cell, plain, merged, outliers):
    text = f"{PANAROO}x,,a;b,A_1,B_0\ny,,,A_2,{cell}\n"
    options = [{}, {"merged_paralogs": True}, {"length_outliers_are_fragments": True}]
    assert [rows_of(read(text, **each))["y"][1] for each in options] == [plain, merged, outliers]


def test_panaroo_is_known_under_roarys_header(read):
    found = read(roary([["x", "A_1", "B_1"], ["y", "A_2;A_3", "1_refound_0"]]))
    assert (found.format, rows_of(found)) == ("panaroo", {"x": "pp", "y": "fp"})


@pytest.mark.parametrize("local_id", ["", "\t", "\ttag"])
@pytest.mark.parametrize("given", ["", "matrix.csv", "gene_families.tsv"])
def test_ppanggolins_fragments_come_from_the_file_beside_its_matrix(read, tmp_path, given, local_id):
    headings = [*ROARY_HEADINGS[:6], ROARY_HEADINGS[8], *ROARY_HEADINGS[6:8], *ROARY_HEADINGS[9:]]
    matrix = roary([["x", "a1", "b1|b2"], ["y", "a2|a3", "b3"], ["z", "a4", ""]], headings).replace("|", '" "')
    alone = read(matrix, "matrix.csv")
    assert (alone.format, rows_of(alone)) == ("ppanggolin", {"x": "pp", "y": "pp", "z": "pa"})
    assert "No gene_families.tsv" in alone.notes[0]

    genes = ["x a1 ", "x b1 F", "x b2 ", "y a2 F", "y a3 F", "y b3 ", "z a4 F", "z c1 F"]
    lines = (f"{family}\t{gene}{local_id}\t{mark}\n" for family, gene, mark in (row.split(" ") for row in genes))
    (tmp_path / "gene_families.tsv").write_text("".join(lines))
    (tmp_path / "gene_presence_absence.Rtab").write_text(RTAB)
    found = read_pangenome(str(tmp_path / given))
    assert rows_of(found) == {"x": "pp", "y": "fp", "z": "fa"}
    assert found.files == [str(tmp_path / "matrix.csv"), str(tmp_path / "gene_families.tsv")]
    assert "marks 1 fragment that" in found.notes[0]

    (tmp_path / "gene_families.tsv").write_text(f"z\tc1{local_id}\tF\n")
    with pytest.raises(InputError, match="none of its fragments"):
        read_pangenome(str(tmp_path / given))


def test_a_folder_gives_its_fullest_table(tmp_path):
    with pytest.raises(InputError, match="is a folder with no gene_presence_absence"):
        read_pangenome(str(tmp_path))
    (tmp_path / "gene_presence_absence.Rtab").write_text(RTAB)
    assert read_pangenome(str(tmp_path)).format == "rtab"
    (tmp_path / "gene_presence_absence.csv.gz").write_bytes(gzip.compress(f"{PANAROO}x,,,A_1,B_1".encode()))
    assert read_pangenome(str(tmp_path)).format == "panaroo"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n\n", "is empty"),
        ("Gene\tA\tB\n", "has no rows of gene families"),
        (PANAROO, "has a header and no gene families"),
        (">gene\nACGT\n", "has no rows of gene families: it begins with '>gene"),
        (b"\x89HDF\r\n\x1a\n\0\0\0\xff\x81", "is not text"),
        (b"PK\x03\x04broken", "cannot be read as a table"),
        (gzip.compress(RTAB.encode())[:-12], "is cut short"),
        (RTAB.replace("1.10", "073"), "line 1: more than one column is named '073'"),
        (RTAB.replace("12", "0"), "line 1 names genomes that have no genes.*\n  1.10"),
        (RTAB[:-3], "line 4: has 3 cells, not 4"),
        (RTAB.replace("\t12", ""), "line 2: has 3 cells, not 4"),
        (RTAB.replace("F2", "F2\t1"), "line 3: has a cell under no heading"),
        (RTAB.replace("\tÅs", ""), "line 2: has a cell under no heading"),
        (RTAB.replace("1.10", ""), "line 2: has a cell under no heading"),
        (RTAB.replace("12", "NA"), "line 2: 'NA' does not say whether 1.10 has the gene"),
        (RTAB.replace("12", "0.5"), "line 2: '0.5' does not say"),
        (RTAB.replace("12", "-1"), "line 2: '-1' does not say"),
        (RTAB.replace("12", ""), "line 2: an empty cell does not say"),
        (STATES.replace("?", "é"), "line 2: 'é' does not say"),
        (RTAB.replace("F2", ""), "line 3: names no gene family"),
        (STATES.split("\n", 1)[1].replace("?", "p"), "line 1: holds states, so the header is missing"),
        (RTAB.replace("Gene", "Strain"), "line 1: the rows seem to be genomes"),
        (",".join(f"group_{n}" for n in range(41)) + f"\nA{',1' * 40}\n", "the rows seem to be genomes"),
        ("Gene,x,y\nNon-unique Gene name,,\nAnnotation,,\nA,A_1,A_2\n", "the rows seem to be genomes"),
        (f"{PANAROO}x,,,A_1,NA\n", "line 2: 'NA' does not say whether B has the gene"),
        (f'{PANAROO}x,,"one,A_1,B_1\ny,,two",A_2,B_2\n', "line 2: a quotation mark opens a cell"),
        (f'{PANAROO}x,,,A_1,"B_1\ny,,,A_2,B_2\n', "line 2: a quotation mark opens a cell"),
        (f'{PANAROO}x,,"two\nlines",A_1,B_1\ny,,,A_2\n', "line 4: has 4 cells, not 5"),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=f"table.txt: .*{message}"):
        read(content)


def test_a_table_beyond_the_limits_is_refused(read, tmp_path, monkeypatch):
    with (tmp_path / "huge.Rtab").open("w") as file:
        file.write(RTAB * 50_000)
        file.truncate(3 << 30)
    with pytest.raises(InputError, match="over 2 GiB"):
        read_pangenome(str(tmp_path / "huge.Rtab"))
    monkeypatch.setattr("regnum.storage.limits.MAX_PANGENOME_CELLS", 8)
    with pytest.raises(InputError, match="over 8 cells"):
        read(RTAB)


def test_roarys_two_tables_agree(shared):
    full, counts = (read_pangenome(f"{shared}/data/flux/tables/roary_22.{kind}.gz") for kind in ("csv", "Rtab"))
    assert (full.table.genomes, rows_of(full)) == (counts.table.genomes, rows_of(counts))


def test_panaroos_real_table_matches_a_plain_reading(shared):
    path = shared / "data/flux/tables/panaroo_gene_presence_absence.csv.gz"
    with gzip.open(path, "rt") as file:
        _, *rows = csv.reader(file)
    expected = {
        row[0]: "".join("f" if ";" in cell or cell.endswith("_stop") else "p" if cell else "a" for cell in row[3:])
        for row in rows
    }
    found = read_pangenome(str(path))
    assert rows_of(found) == expected
    assert np.count_nonzero(found.table.states == FRAGMENT) > 1000
