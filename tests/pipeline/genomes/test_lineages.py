import json

import pytest

from regnum.pipeline.genomes.taxonomy import add_lineages, read_catalogue
from regnum.storage.errors import InputError, RefusedError
from regnum.storage.formats.gtdb import parse_lineage

GCF, GCA = "GCF_000000012.1", "GCA_000000012.1"
LINEAGE = "d__Bacteria;p__Bacillota_A;c__Clostridia;o__;f__;g__;s__"
RANKS = {"domain": "Bacteria", "phylum": "Bacillota_A", "class": "Clostridia"}
FROM_GTDB = RANKS | {"lineage_source": "gtdb"}


@pytest.fixture
def write(tmp_path):
    def write(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return str(tmp_path / name)

    return write


@pytest.fixture
def taxdump(write):
    taxa = [(1, 1, "no rank", "root"), (2, 1, "domain", "Eukaryota"), (3, 2, "species", "Candida albicans")]
    taxa += [(4, 2, "genus", "Morus"), (5, 2, "genus", "Morus")]
    write("names.dmp", "".join(f"{taxid}\t|\t{name}\t|\t\t|\tscientific name\t|\n" for taxid, _, _, name in taxa))
    nodes = ["\t|\t".join(map(str, (*taxon[:3], "", 4, 1, 12, 1, 4))) + "\t|\n" for taxon in taxa]
    return write("nodes.dmp", "".join(nodes))


def test_only_gtdb_style_text_is_a_lineage():
    assert parse_lineage("d__Bacteria;s__Bacillus\u00a0cereus")["species"] == "Bacillus cereus"
    assert parse_lineage(LINEAGE) == parse_lineage(LINEAGE.replace(";", "; ") + ";") == RANKS
    assert [parse_lineage(text) for text in ("", "Bacteria;Bacillota", "Unclassified", "d__A;B", "d__")] == [{}] * 5


def test_without_a_taxonomy_rows_stay_as_they_are():
    assert add_lineages({"a": {"taxid": "3"}}, []) == ({"a": {"taxid": "3"}}, [])


def test_gtdb_tables_complete_each_other(write):
    taxonomy = write("one", f"RS_{GCF}\t{LINEAGE}\r\nb\td__Archaea\r\n", "utf-8-sig")
    header = "accession\tcheckm_completeness\tcheckm2_completeness\tgtdb_taxonomy\tncbi_translation_table\n"
    metadata = write("two", f"{header}RS_{GCF}\t80\t99.5\t{LINEAGE}\tnone\n")
    rows, notes = add_lineages({GCF: {}, "b": {}, "c": {}}, [taxonomy, metadata])
    assert rows[GCF] == FROM_GTDB | {"completeness": "99.5"}
    assert (rows["b"]["domain"], rows["c"]) == ("Archaea", {})
    assert notes == [
        f"GTDB taxonomy: 1 genome matched loosely ({GCF} = RS_{GCF})",
        "GTDB taxonomy: 1 genome not found (c)",
    ]


@pytest.mark.parametrize(("separator", "encoding"), [("\t", "utf-8"), ("\t", "utf-16"), (";", "cp1252")])
def test_a_gtdbtk_summary_may_have_been_through_a_spreadsheet(write, separator, encoding):
    text = f'user_genome|classification|translation_table\na|"{LINEAGE}"|4\nb|Unclassified Bacteria|N/A\n'
    rows, notes = add_lineages({"a": {}, "b": {}}, [write("summary", text.replace("|", separator), encoding)])
    assert rows == {"a": FROM_GTDB | {"taxon_genetic_code": "4"}, "b": {}}
    assert notes == ["GTDB taxonomy: 1 genome unclassified (b)"]


def test_the_sheets_ranks_are_completed_only_if_they_agree(write):
    sheet = {"a": {"kingdom": "Bacteria", "phylum": "Bacillota_A"}, "b": {"phylum": "Firmicutes"}}
    sheet["c"] = {"domain": "Bacteria", "lineage_source": "ncbi"}
    rows, notes = add_lineages(sheet, [write("t.tsv", "".join(f"{each}\t{LINEAGE}\n" for each in sheet))])
    assert rows == sheet | {"a": FROM_GTDB | {"kingdom": "Bacteria"}}
    assert notes[0].endswith("(a)")
    assert notes[1].endswith("(b: Firmicutes is not Bacillota_A, c: they are from ncbi)")


def test_ncbi_finds_genomes_by_taxid_and_then_by_name(taxdump):
    sheet = {
        "a": {"taxid": "3.0"},
        "b": {"taxid": "99", "organism": "Candida albicans"},
        "c": {"taxid": "99"},
        "d": {"organism": "Morus"},
        "e": {},
    }
    known = {"domain": "Eukaryota", "species": "Candida albicans", "lineage_source": "ncbi"}
    known |= {"taxon_genetic_code": "12", "taxon_mitochondrial_code": "4"}
    rows, notes = add_lineages(sheet, [taxdump])
    assert rows == sheet | {each: sheet[each] | known for each in "ab"}
    assert [note.partition("(")[2] for note in notes] == [
        "b = Candida albicans)",
        "c: 99)",
        "d: Morus is 4 or 5)",
        "e)",
    ]


def test_taxonomies_are_not_mixed(write, taxdump):
    with pytest.raises(RefusedError, match="cannot be mixed"):
        add_lineages({"a": {}}, [taxdump, write("t.tsv", f"a\t{LINEAGE}\n")])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f"a\t{LINEAGE}\na\td__Archaea\n", "gives a a second lineage"),
        (f"a\t{LINEAGE}\nRS_GC", "row 2 needs two cells"),
        (f"a\t{LINEAGE}\nb\tBacteria\n", "row 2: 'Bacteria' is not a lineage"),
        (f"accession\tgtdb_taxonomy\tgc\na\t{LINEAGE}", "row 2 has 2 cells"),
        ("<html>\n", "needs a header row"),
        ("genome\tcompleteness\na\t99\n", "needs a header row with lineage"),
        (f"bin\tlineage\na\t{LINEAGE}\n", "row 2 names no genome"),
    ],
)
def test_a_broken_gtdb_table_is_refused(write, text, problem):
    with pytest.raises(InputError, match=problem):
        add_lineages({"a": {}}, [write("t.tsv", text)])


@pytest.mark.parametrize(
    "record",
    [
        {"pairedAccession": GCA, "organism": {"taxId": 3}, "checkmInfo": {"contamination": 0}},
        {
            "paired_accession": GCA,
            "organism": {"tax_id": "3"},
            "checkm_info": {"contamination": 0},
            "assembly_info": None,
        },
    ],
)
def test_a_datasets_report_in_either_spelling(write, record):
    path = write("report", json.dumps({"accession": GCF} | record) + "\r\n\r\n", "utf-8-sig")
    assert read_catalogue(path, [GCF, "a"]) == {GCF: {"paired_accession": GCA, "taxid": "3", "contamination": "0"}}
    assert read_catalogue(path, [GCA])[GCA]["paired_accession"] == GCF


def test_a_cut_report_is_refused(write):
    with pytest.raises(InputError, match="line 1 is not one whole JSON record"):
        read_catalogue(write("report", '{"accession": "GC'), [GCF])


def test_an_assembly_summary_leaves_out_what_is_not_known(write):
    header = "#assembly_accession\trefseq_category\ttaxid\torganism_name\tftp_path\n"
    path = write(
        "summary", f"## About\n{header}{GCF}\tna\t3\tCandida albicans\tna\nGCF_000000013.1\tna\t4\tMorus\tna\n"
    )
    assert read_catalogue(path, [GCF]) == {GCF: {"taxid": "3", "organism": "Candida albicans"}}


def test_real_catalogues_and_taxonomies(shared):
    layouts = shared / "data" / "layouts"
    tables, report = layouts / "tables", next((layouts / "ncbi_datasets_folder").rglob("assembly_data_report.jsonl"))
    assert read_catalogue(str(report), ["GCF_000845245.1"])["GCF_000845245.1"]["taxid"] == "10359"

    fungi = read_catalogue(str(tables / "assembly_summary_genbank_fungi.txt"), ["GCA_000467735.1"])
    rows, notes = add_lineages(fungi, [str(tables / "new_taxdump.tar.gz")])
    assert (rows["GCA_000467735.1"]["phylum"], notes) == ("Ascomycota", [])

    genomes = {"GCA_002069705.1": {}, "GCA_002007425.1": {}}
    rows, _ = add_lineages(genomes, [str(tables / "ar53_taxonomy.tsv.gz"), str(tables / "bac120_metadata.tsv.gz")])
    assert [(row["domain"], row.get("completeness")) for row in rows.values()] == [
        ("Archaea", None),
        ("Bacteria", "93.14"),
    ]
