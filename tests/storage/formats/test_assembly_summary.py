import gzip

import pytest

from regnum.storage.errors import InputError
from regnum.storage.formats.assembly_summary import (
    MAX_LINE_BYTES,
    read_assembly_summary,
    read_columns,
    write_assembly_summary,
)

BODY = 'GCF_000000001.1\t7\t"Genès lab\nGCF_000000002.1\tna\t\n'
NEW = "##  A comment\n#assembly_accession\ttaxid\tasm_submitter\n" + BODY
OLD = "# assembly_accession\ttaxid\tsubmitter\n" + BODY
ROWS = [
    {"assembly_accession": "GCF_000000001.1", "taxid": "7", "asm_submitter": '"Genès lab'},
    {"assembly_accession": "GCF_000000002.1"},
]


@pytest.fixture
def summary(tmp_path):
    def write(content):
        (tmp_path / "assembly_summary.txt").write_bytes(content)
        return str(tmp_path / "assembly_summary.txt")

    return write


@pytest.mark.parametrize(
    "content",
    [NEW.encode(), OLD.encode(), gzip.compress(NEW.encode()), (OLD + "\n").replace("\n", "\r\n").encode("utf-8-sig")],
    ids=["new", "old", "gzip", "windows"],
)
def test_every_form_gives_the_same_rows(summary, content):
    assert list(read_assembly_summary(summary(content))) == ROWS


def test_a_row_with_a_stray_tab_is_reported_and_the_rest_are_read(summary):
    path, reported = summary(NEW.replace("Genès ", "Genès\t").encode()), []
    assert list(read_assembly_summary(path, on_bad_row=reported.append)) == ROWS[1:]
    assert reported == ["line 3 (GCF_000000001.1) has 4 cells, not 3"]


def test_rows_are_chosen_by_a_column(summary):
    path = summary(NEW.encode())
    assert list(read_assembly_summary(path, where=("taxid", {"7"}.__contains__))) == ROWS[:1]
    with pytest.raises(InputError, match="no column group"):
        list(read_assembly_summary(path, where=("group", bool)))


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "no header"),
        (b"<html>Busy</html>", "no header"),
        (NEW.encode() + b"x" * (MAX_LINE_BYTES + 1), "line 5 is over 1 MiB"),
        (gzip.compress(NEW.encode())[:-12], "cut short"),
    ],
    ids=["empty", "page", "long line", "cut"],
)
def test_other_content_is_refused_by_name(summary, content, problem):
    with pytest.raises(InputError, match=f"assembly_summary.txt: .*{problem}"):
        list(read_assembly_summary(summary(content)))


def test_written_rows_are_read_back(summary):
    path = summary(OLD.encode())
    columns = read_columns(path)
    with open(path, "w", encoding="utf-8") as file:
        write_assembly_summary(file, columns, ROWS, "Chosen today")
    assert list(read_assembly_summary(path)) == ROWS


@pytest.mark.parametrize(("name", "n_rows"), [("refseq", 20), ("genbank_fungi", 20), ("old_nonascii", 29)])
def test_real_catalogues_are_read_whole(shared, name, n_rows):
    rows = list(read_assembly_summary(str(shared / f"data/layouts/tables/assembly_summary_{name}.txt")))
    assert len(rows) == n_rows
    assert all(row["taxid"].isdecimal() and row["assembly_accession"] in row["ftp_path"] for row in rows)
