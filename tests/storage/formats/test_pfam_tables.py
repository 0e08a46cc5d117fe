import pytest

from regnum.storage.errors import InputError
from regnum.storage.formats.pfam_tables import read_clans, read_pfam2go
from support.domain_files import write_pfam2go

CLANS = {
    "family": ["PF00001", "PF00002"],
    "clan": ["CL0007", ""],
    "clan_name": ["Big", ""],
    "family_name": ["one", "two"],
    "description": ["Of clan AA", "Alone"],
}
ROWS = "PF00001\tCL0007\tBig\tone\tOf clan AA\nPF00002\t{0}\t{0}\ttwo\tAlone\n"
DAT = (
    "# STOCKHOLM 1.0\n#=GF ID   one\n#=GF AC   PF00001.3\n#=GF DE   Of clan AA\n#=GF ML   21\n#=GF CL   CL0007\n//\n"
    "# STOCKHOLM 1.0\n#=GF ID   two\n#=GF AC   PF00002.1\n#=GF DE   Alone\n//\n"
)


def written(tmp_path, text):
    (tmp_path / "table").write_text(text)
    return str(tmp_path / "table")


@pytest.mark.parametrize(
    "text",
    [
        *(ROWS.format(none) for none in ("", "\\N", "No_clan")),
        2 * ROWS.format("").replace("\n", "\r\n"),
        "pfamA_acc\tclan_acc\tclan_id\tpfamA_id\tdescription\n" + ROWS.format("NA"),
        "My clans\nDescription;Name;Clan name;Clan;Pfam\nOf clan AA;one;Big;CL0007;PF00001.3\nAlone;two;;;PF00002\n",
    ],
)
def test_clans_in_any_form(tmp_path, text):
    assert read_clans(written(tmp_path, text)) == CLANS


def test_clans_from_the_dat_file_and_from_two_columns(tmp_path):
    assert read_clans(written(tmp_path, DAT)) == CLANS | {"clan_name": ["", ""]}
    assert read_clans(written(tmp_path, "PF00001,CL0007\nPF00002,\n"))["clan"] == CLANS["clan"]


def test_a_quote_in_a_description_opens_nothing(tmp_path):
    assert read_clans(written(tmp_path, ROWS.format("").replace("Of", '"Of')))["family"] == CLANS["family"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROWS.format("") + "PF00002\tCL0001\n", "line 3: PF00002 is listed before, with another clan"),
        ("pfam,clan\nPF00001,\n,CL0001\n", "line 3: .* no family"),
        (DAT[:-3], "ends within a family"),
        ("HMMER3/f [3.3]\nNAME  one\n", "needs a header row with clan"),
        ("clan\tsize\nCL0001\t3\n", "needs a column of families"),
        ("pfam\tclan\n", "lists no families"),
    ],
)
def test_bad_clan_tables(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_clans(written(tmp_path, text))


def test_pfam2go(tmp_path):
    path = write_pfam2go(tmp_path / "pfam2go", {"PF00001": ["GO:0000001", "GO:0000002", "GO:0000001"], "PF00002": []})
    assert read_pfam2go(str(path)) == {
        "family": ["PF00001", "PF00001"],
        "term": ["GO:0000001", "GO:0000002"],
        "term_name": ["name of 0000001", "name of 0000002"],
    }
    with pytest.raises(InputError, match="line 6"):
        read_pfam2go(written(tmp_path, path.read_text() + "Pfam:PF00003 x > GO:cut sh"))
    with pytest.raises(InputError, match="is not pfam2go"):
        read_pfam2go(written(tmp_path, ROWS))


def test_the_real_tables(shared):
    folder = shared / "data/grammar/pfam"
    for release, n_families in ((31, 16_712), (35, 19_632)):
        clans = read_clans(str(folder / f"Pfam-A.clans.{release}.tsv.gz"))
        assert len(clans["family"]) == n_families
        assert clans["clan"][clans["family"].index("PF00069")] == "CL0016"
        assert {clan[:2] for clan in clans["clan"]} == {"CL", ""}
    assert len(read_pfam2go(str(folder / "pfam2go.txt.gz"))["term"]) == 10_616
