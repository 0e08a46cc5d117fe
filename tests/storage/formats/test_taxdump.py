import gzip
import subprocess
import sys
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regnum.storage.errors import InputError
from regnum.storage.formats.taxdump import MAX_DEPTH, read_taxdump

TAXA = [
    (1, 1, "no rank", "root"),
    (2, 1, "domain", "Bacteria"),
    (3, 2, "genus", "Bacillus"),
    (4, 3, "species", "Bacillus subtilis"),
    (5, 4, "strain", 'Bacillus subtilis "168"'),
    (6, 1, "superkingdom", "Eukaryota"),
    (7, 6, "genus", "Bacillus"),
]
SUBTILIS = {"domain": "Bacteria", "genus": "Bacillus", "species": "Bacillus subtilis"}


def write_dmp(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join("\t|\t".join(map(str, row)) + "\t|\n" for row in rows))
    return str(path)


def write_dump(folder, taxa=TAXA):
    write_dmp(folder / "nodes.dmp", [(*taxon[:3], "", 0, 1, 11, 1, 5 * (taxon[0] == 7), 1) for taxon in taxa])
    names = [(taxid, name, "", "scientific name") for taxid, _, _, name in taxa]
    write_dmp(folder / "names.dmp", [*names, (4, "Vibrio subtilis", "", "synonym"), (7, "Bacteria", "", "synonym")])
    write_dmp(folder / "merged.dmp", [(40, 4)])
    return str(folder)


def pack(folder):
    with tarfile.open(f"{folder}.tar.gz", "w:gz") as archive:
        archive.add(folder, "taxdump")
    return f"{folder}.tar.gz"


@pytest.mark.parametrize("form", [str, pack, "{}/nodes.dmp".format], ids=["folder", "archive", "member"])
def test_a_dump_answers_by_taxid_and_name(tmp_path, form):
    dump = read_taxdump(form(write_dump(tmp_path / "dump")))
    assert dump.lineage(5) == dump.lineage(40) == SUBTILIS
    assert dump.lineage(7) == {"domain": "Eukaryota", "genus": "Bacillus"}
    assert dump.descendants(3) == {3, 4, 5, 40}
    assert [dump.genetic_codes(taxid) for taxid in (4, 7, 99)] == [(11, None), (11, 5), (None, None)]
    assert (dump.lineage(99), dump.descendants(99), dump.find("99"), dump.find("Bacill")) == ({}, set(), [], [])
    assert dump.find("40") == dump.find("bacillus_subtilis") == dump.find("Vibrio subtilis") == [4]
    assert (dump.find("Bacillus"), dump.find("Bacteria")) == ([3, 7], [2])


def test_nodes_may_end_after_the_rank_and_nothing_need_be_merged(tmp_path):
    write_dump(tmp_path)
    write_dmp(tmp_path / "nodes.dmp", [taxon[:3] for taxon in TAXA])
    write_dmp(tmp_path / "merged.dmp", [])
    dump = read_taxdump(str(tmp_path))
    assert (dump.lineage(5), dump.genetic_codes(5)) == (SUBTILIS, (None, None))


@given(st.lists(st.integers(0, 99), max_size=30))
def test_descendants_are_those_whose_ancestors_include_the_taxon(tmp_path_factory, draws):
    parents = {1: 1} | {taxid: 1 + draw % (taxid - 1) for taxid, draw in enumerate(draws, start=2)}
    taxa = [(taxid, parent, "clade", f"t{taxid}") for taxid, parent in reversed(parents.items())]
    dump = read_taxdump(write_dump(tmp_path_factory.mktemp("dump"), taxa))
    ancestors = {1: set()}
    for taxid, parent in parents.items():
        ancestors[taxid] = ancestors[parent] | {taxid}
    for taxid in parents:
        assert dump.descendants(taxid) - {40} == {each for each in parents if taxid in ancestors[each]}


def test_ranked_lineages_alone_are_enough(tmp_path):
    def row(taxid, name, species="", genus="", domain="Bacteria"):
        return taxid, name, species, genus, "", "", "", "", "", domain

    rows = [
        row(2, "Bacteria", domain=""),
        row(3, "Bacillus"),
        row(4, "Bacillus subtilis", genus="Bacillus"),
        row(5, "Bacillus subtilis 168", "Bacillus subtilis", "Bacillus"),
        row(8, "Bacillus cereus", genus="Bacillus"),
        row(9, "Bacillus cereus group", genus="Bacillus"),
        row(10, "Bacillus rossius", genus="Bacillus", domain="Eukaryota"),
    ]
    dump = read_taxdump(write_dmp(tmp_path / "rankedlineage.dmp", rows))
    assert dump.lineage(4) == dump.lineage(5) == SUBTILIS
    assert [dump.lineage(taxid).get("species") for taxid in (8, 9)] == ["Bacillus cereus", None]
    assert [dump.descendants(taxid) for taxid in (3, 4, 5, 8)] == [{3, 4, 5, 8, 9}, {4, 5}, {5}, {8}]
    assert (dump.find("Bacteria"), dump.genetic_codes(4)) == ([2], (None, None))
    with pytest.raises(InputError, match="what belongs to Bacillus cereus group"):
        dump.descendants(9)


def chain(depth):
    return [(taxid, max(taxid - 1, 1), "clade", "x") for taxid in range(1, depth + 2)]


def test_the_deepest_dump_allowed_is_searched_to_its_end(tmp_path):
    assert len(read_taxdump(write_dump(tmp_path, chain(MAX_DEPTH))).descendants(1)) == MAX_DEPTH + 1


@pytest.mark.parametrize(
    ("taxa", "problem"),
    [
        ([*TAXA, (8, 9, "clade", "a"), (9, 8, "clade", "b")], "taxid 8 lies in a cycle"),
        ([*TAXA, (8, 8, "clade", "a")], "taxid 8 lies in a cycle"),
        (chain(MAX_DEPTH + 1), f"more than {MAX_DEPTH} levels"),
        ([*TAXA, (8, 77, "clade", "a")], "taxid 8 has a parent that"),
        ([*TAXA, ("x", 1, "clade", "a")], "not in NCBI's format"),
        ([], "needs nodes.dmp"),
    ],
)
def test_a_broken_dump_is_refused(tmp_path, taxa, problem):
    with pytest.raises(InputError, match=problem):
        read_taxdump(write_dump(tmp_path, taxa))


def test_cut_files_are_refused(tmp_path):
    pack(write_dump(tmp_path / "dump"))
    archive, names = tmp_path / "dump.tar.gz", tmp_path / "dump" / "names.dmp"
    archive.write_bytes(gzip.compress(gzip.decompress(archive.read_bytes()))[:-6])
    names.write_bytes(names.read_bytes()[:-6])
    for path in (archive, names):
        with pytest.raises(InputError, match="cut short"):
            read_taxdump(str(path))


def test_reading_does_not_import_pandas(tmp_path):
    script = (
        "import sys; from regnum.storage.formats.taxdump import read_taxdump;"
        "dump = read_taxdump(sys.argv[1]); dump.lineage(*dump.find('Bacteria')); print('pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, write_dump(tmp_path)], text=True) == "False\n"


def test_real_dumps(shared):
    tables = shared / "data" / "layouts" / "tables"
    nodes = read_taxdump(str(tables / "taxdump_minimal.tar.gz"))
    assert nodes.lineage(1052684)["species"] == "Paenibacillus polymyxa"
    assert nodes.genetic_codes(1052684) == (11, None)
    assert 1052684 in nodes.descendants(*nodes.find("Bacteria"))
    ranked = read_taxdump(str(tables / "new_taxdump.tar.gz"))
    assert (ranked.lineage(54094)["kingdom"], ranked.lineage(54094)["species"]) == (
        "Fungi",
        "Sporopachydermia quercuum",
    )
