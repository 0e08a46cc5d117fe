import openpyxl
import pytest

from regnum.storage.errors import InputError
from regnum.storage.formats.sheet import read_sheet

ALIASES = {"genome_id": ("genome_id", "genome", "name"), "path": ("path", "file")}
CLEAN = "genome_id,path,habitat\n001,a.fa,rivière\n1.10,b c.fa,\nNA,c.fa,soil\n"
EXPECTED = [
    {"genome_id": "001", "path": "a.fa", "habitat": "rivière"},
    {"genome_id": "1.10", "path": "b c.fa"},
    {"genome_id": "NA", "path": "c.fa", "habitat": "soil"},
]


def read(path):
    return [dict(row.cells) for row in read_sheet(str(path), ALIASES, ["path"]).rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("\n", "\r\n") + ";;\r\n;;\r\n",
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "My genomes, 2026\n\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("genome_id,path,habitat", "Genome ID, FILE ,Habitat"),
        "#" + CLEAN + "# a remark, with, several, commas\n",
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("b c.fa", '"b c.fa"').rstrip(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "sheet.txt").write_bytes(text.encode(encoding))
    assert read(tmp_path / "sheet.txt") == EXPECTED


def test_a_workbook_keeps_whole_numbers_whole(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for row in (["A title"], [], ["Genome", "Path"], [12, "a.fa"], ["001", "b.fa"]):
        (book["data"] if "data" in book else book.create_sheet("data")).append(row)
    book.save(tmp_path / "sheet.xlsx")
    assert read(tmp_path / "sheet.xlsx") == [{"genome_id": "12", "path": "a.fa"}, {"genome_id": "001", "path": "b.fa"}]


@pytest.mark.parametrize("name", ["é", "Ã", "±5µ", "é1é2é3"])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, name):
    (tmp_path / "s.csv").write_text(f"genome,path\n{name},a\n")
    assert read(tmp_path / "s.csv")[0]["genome_id"] == name


def test_the_best_alias_wins_and_the_others_keep_their_names(tmp_path):
    (tmp_path / "s.csv").write_text("name,genome,path\nE. coli,g1,a.fa\n")
    assert read(tmp_path / "s.csv") == [{"name": "E. coli", "genome_id": "g1", "path": "a.fa"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"genome,place\na,b\n", "needs a header row with path .* its first row has: genome, place"),
        (b"path,Path\na,b\n", "more than one column named path"),
        (b"genome,path\na,b\nc,d,e\n", "row 3: more cells than the header"),
        (b'genome,path\na,"b\nc,d\n', "row 2: a quotation mark"),
        (b"PK\x03\x04broken", "cannot be read as a table"),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "s.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "s.csv")
