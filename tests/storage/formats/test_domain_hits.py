import csv
import gzip
import io
import math
import random
from dataclasses import replace

import numpy as np
import pytest
from openpyxl import Workbook

from regnum.storage.errors import InputError
from regnum.storage.formats.compressed import Stream
from regnum.storage.formats.domain_hits import TYPES, read_domain_hits
from regnum.storage.formats.domain_layout import sniff_domains
from support.domain_files import FORMATS, Hit, domtblout, interproscan, pfam_proteome, pfam_scan, random_hits, table

HITS = random_hits(0)
HEADER = "protein\tpfam\tstart\tend\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (path := tmp_path / "hits").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_domain_hits(Stream(str(path)))

    return read


def places(hits):
    columns = hits.proteins.to_list(), hits.families.to_list(), hits.starts.tolist(), hits.ends.tolist()
    return list(zip(*columns, strict=True))


def terms(hits):
    return sorted(zip(*(column.to_list() for column in hits.terms), strict=True))


def assert_holds(found, hits):
    assert places(found) == [(hit.protein, hit.family, hit.start, hit.end) for hit in hits]
    assert found.evalues.tolist() == [hit.evalue for hit in hits]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_back_what_it_can_hold(read, name):
    found, n = read(FORMATS[name][1](HITS)), len(HITS)
    assert_holds(found, HITS)
    assert (found.format, found.is_thresholded) == (name, True)
    assert found.release == "33.1" * (name == "pfam_proteome")
    has_types = name.startswith(("pfam", "table"))
    np.testing.assert_array_equal(found.scores, [math.nan if name == "interproscan" else hit.score for hit in HITS])
    assert found.type_ranks.tolist() == ([TYPES.index(hit.type) for hit in HITS] if has_types else [6] * n)
    assert found.lengths.tolist() == ([0] * n if has_types else [hit.length for hit in HITS])
    assert found.genes.to_list() == [""] * n
    assert terms(found) == sorted({(hit.protein, term) for hit in HITS for term in hit.terms if name == "interproscan"})
    assert found.n_proteins == 30


SAVED = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: "\ufeff" + text,
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": lambda text: text.replace("made-up", "m\xe9de").encode("cp1252"),
    "blank lines": lambda text: text.replace("\n", "\n \n\t\t\n"),
    "title": lambda text: "Domains of strain 12\n\n" + text,
    "no last line end": lambda text: text.rstrip("\n"),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("saved", SAVED)
def test_how_a_file_was_saved_changes_nothing(read, tmp_path, name, saved):
    assert_holds(read(SAVED[saved](FORMATS[name][1](HITS))), HITS)
    assert sniff_domains(str(tmp_path / "hits")).format == ("domtblout" if name.startswith("hmm") else name)


@pytest.mark.parametrize("name", FORMATS)
def test_joined_files_are_read_across_blocks(read, monkeypatch, name):
    whole = read(text := 2 * ("\ufeff" + FORMATS[name][1](HITS)))
    monkeypatch.setattr("regnum.storage.formats.compressed.BLOCK_BYTES", 1500)
    assert_holds(found := read(text), 2 * HITS)
    assert (terms(found), found.lengths.tolist()) == (terms(whole), whole.lengths.tolist())
    with pytest.raises(InputError, match=f"line {text.count(chr(10)) + 1}:"):
        read(text + "nonsense\n")


@pytest.mark.parametrize("write", [table, interproscan, pfam_proteome])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_table_may_have_been_through_a_spreadsheet(read, write, separator, quoting):
    rows = [line.split("\t") for line in write(HITS).splitlines()]
    if separator == ";":
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
    csv.writer(saved := io.StringIO(), delimiter=separator, quoting=quoting).writerows(rows)
    assert_holds(read(saved.getvalue()), HITS)


def test_a_workbook(read):
    workbook = Workbook()
    for row in (["My hits"], ["Protein ID", "Pfam", "Start", "End"], ["a", "PF00001.3", 5, 60]):
        workbook.active.append(row)
    workbook.save(saved := io.BytesIO())
    assert places(read(saved.getvalue())) == [("a", "PF00001", 5, 60)]


@pytest.mark.parametrize("name", sorted(FORMATS.keys() - {"interproscan"}))
def test_a_file_without_hits_is_valid(read, name):
    found = read(FORMATS[name][1]([]))
    assert (found.format, places(found), found.n_proteins) == (name, [], 0)


def test_interproscan_without_pfam_is_refused(read):
    with pytest.raises(InputError, match="-appl Pfam"):
        read(interproscan(HITS).replace("\tPfam\t", "\tSMART\t"))
    assert not places(read("protein\tpfam\tstart\tend\tanalysis\n"))


def test_a_search_that_began_and_did_not_end_is_refused_until_it_is_vouched_for(read):
    whole, cut = domtblout(HITS), domtblout(HITS, trailer=False)
    for text in (cut, cut + whole, whole + cut, cut + cut, domtblout([], trailer=False)):
        with pytest.raises(InputError, match="cut short"):
            read(text)
        assert len(places(read(text + "# [ok]\n"))) % len(HITS) == 0
    assert_holds(read(whole + whole), HITS + HITS)
    assert len(places(read("".join(sorted(whole.splitlines(keepends=True)))))) == len(HITS)


def test_pathways_are_no_go_terms_however_long(read):
    row = f"a\t{'0' * 32}\t90\tPfam\tPF00001\t\t1\t9\t-\tT\t01-02-2024\tIPR1\tx\t{'Reactome: R-1|' * 2000}\n"
    found = read(2 * row)
    assert (len(places(found)), terms(found), np.isnan(found.evalues).all()) == (2, [], True)


@pytest.mark.parametrize("program", ["hmmsearch", "hmmscan"])
def test_without_a_trailer_the_accessions_tell_the_program(read, program):
    text = domtblout(HITS, program, trailer=False) + "# [ok]\n"
    bare = "".join(line for line in text.splitlines(keepends=True) if line[0] != "#")
    for found in (read(text), read(text.replace(" - ", " Q9X0A1 ")), read(bare.rstrip())):
        assert_holds(found, HITS)
        assert (found.format, found.is_thresholded) == (program, False)


@pytest.mark.parametrize("program", ["hmmsearch", "hmmscan"])
def test_models_without_accessions_go_by_name_and_need_the_trailer(read, program):
    hits = [Hit("a", "GH5.1", 3, 40)]
    assert places(read(domtblout(hits, program).replace("GH5.1.7", "-"))) == [("a", "nGH5.1", 3, 40)]
    with pytest.raises(InputError, match="Add the line '# Program: hmmsearch' or"):
        read(domtblout(hits, program, trailer=False).replace("GH5.1.7", "-") + "# [ok]\n")


def test_every_one_of_joined_searches_must_be_thresholded(read):
    assert not read(domtblout(HITS, options="-E 10")).is_thresholded
    assert not read(domtblout(HITS, options="-E 10") + domtblout(HITS)).is_thresholded
    assert not read(domtblout(HITS, trailer=False) + domtblout(HITS) + "# [ok]\n").is_thresholded


def test_a_domtblout_that_ends_within_a_row_is_refused_wherever_that_is(read):
    above, last = domtblout(HITS[:2], trailer=False).rstrip("\n").rsplit("\n", 1)
    for length in range(1, len(last) + 1, 7):
        with pytest.raises(InputError, match="cut short in line 5"):
            read(f"{above}\n{last[:length]}")


def test_pfam_scan_drops_what_is_not_significant(read):
    lines = pfam_scan(HITS[:3]).splitlines()
    lines[-2] = " ".join([*lines[-2].split()[:13], "0", "CL0001"])
    lines[-1] += " predicted_active_site[12,14]\n#HMM  gkrv"
    assert_holds(read("\n".join(lines)), [HITS[0], HITS[2]])


def test_a_table_as_people_make_it(read):
    found = read(
        ",E-value,End,Start,Family,Gene ID,Protein ID\n"
        "0,0,40.0,3.0,PF00069.25,g#1,p#1\n1,,,,,g2,bare\n2,1e-400,9,9,3.40.50.300,NA,q\n3,-,9,1,GH5.1,,q\n"
    )
    assert places(found) == [("p#1", "PF00069", 3, 40), ("q", "3.40.50.300", 9, 9), ("q", "GH5.1", 1, 9)]
    assert found.genes.to_list() == ["g#1", "", ""]
    np.testing.assert_array_equal(found.evalues, [0, 0, math.nan])
    assert places(read("# protein  pfam start end\n a  PF00001 1 9\n")) == [("a", "PF00001", 1, 9)]


TBLOUT_ROW = "a - 7tm_1 PF00001.3 1.2e-30 100.0 0.1 2e-30 99.1 0.1 1.1 1 0 0 1 1 1 1 a protein\n"
REFUSED = [
    (HEADER + "a\tPF00001\t1\t9\n\nb\tPF00001\t1\t9.5\n", "line 4: its end is not a whole number: '9.5'"),
    (HEADER + "a\tPF00001\t-1\t9\n", "line 2: its start is not a whole number"),
    (HEADER + "a\tPF00001\t1\t99999999999\n", "line 2: its end is not"),
    (HEADER + "a\tPF00001\t0\t9\n", "line 2: its start is 0"),
    (HEADER + "a\tPF00001\t9\t1\n", "line 2: it ends before it starts"),
    (HEADER + "\tPF00001\t1\t9\n", "line 2: it names no protein"),
    (HEADER + "a\t\t1\t9\n", "line 2: it names no family"),
    (HEADER + "1\t7\t1\t9\t20\n", "line 2: it has more cells than the header"),
    (HEADER + "a\tPF00001\t1\t9\n\0\0\0\0", "line 3"),
    ("protein gene pfam start end score\na PF00001 1 9 20\n", "line 2: it does not have the header's 6 columns"),
    (table([replace(HITS[0], score="12 bits")]), "line 2: its score is not a number"),
    (table([replace(HITS[0], score="1,234")]), "thousands or decimals"),
    ("genome\t" + HEADER + "x\ta\tPF00001\t1\t9\ny\ta\tPF00001\t1\t9\n", "several genomes"),
    ("a\tmd5\t90\tPfam\n" + interproscan(HITS), "line 1: it has fewer than 11 columns"),
    (interproscan(HITS[:1]).rpartition("\tT\t")[0], "line 2: it has fewer than 11 columns"),
    ("#  --- full sequence ---- --- best 1 domain ---- --- domain number estimation ----\n", "again with --domtblout"),
    (TBLOUT_ROW, "again with --domtblout"),
    ("# hmmsearch :: search profile(s) against a sequence database\nQuery: x\n", "that --domtblout writes"),
    (domtblout(HITS).replace("hmmsearch", "phmmer"), "is from phmmer"),
    (domtblout(HITS) + domtblout(HITS, "hmmscan"), "joins the output of hmmsearch and hmmscan"),
    ("", "is empty"),
    ("<html>", "web page"),
    ("protein\tgene\na\tb\n", "is not domain hits"),
    (gzip.compress(domtblout(HITS).encode())[:-20], "cut short"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_what_cannot_be_read_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("name", FORMATS)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(read, name):
    rng, content, n_refused = random.Random(0), FORMATS[name][1](HITS[:3]).encode(), 0
    for _ in range(150):
        at = rng.randrange(len(content))
        try:
            found = read(
                content[:at]
                + bytes(rng.choices(b'\t\n\r ,;"#.-0e\0\xff', k=3))
                + content[at + rng.choice([0, 9, 999]) :]
            )
            assert ((found.starts > 0) & (found.ends >= found.starts) & found.families.is_filled).all()
        except InputError:
            n_refused += 1
    assert 0 < n_refused < 150


def plain_reading(text, name):
    rows = [line for line in text.splitlines() if line.strip() and line[0] != "#"]
    if name == "interproscan":
        cells = [[each[i] for i in (0, 4, 6, 7, 8)] for row in rows if (each := row.split("\t"))[3] == "Pfam"]
    elif name == "table":
        cells = [
            [*map(r.get, ("protein", "pfam", "start", "end")), r.get("evalue", "nan")]
            for r in csv.DictReader(rows, delimiter="\t")
        ]
    else:
        columns = (0, 4, 17, 18, 12) if name == "hmmsearch" else (0, 5, 1, 2, 12)
        cells = [[each[i] for i in columns] for each in map(str.split, rows)]
    return [(p, f.split(".")[0], int(s), int(e)) for p, f, s, e, _ in cells], [float(row[4]) for row in cells]


def test_real_files_match_a_plain_reading(shared):
    folder = shared / "data/grammar"
    for row in csv.DictReader((folder / "samples.tsv").read_text().splitlines(), delimiter="\t"):
        found = read_domain_hits(Stream(str(path := folder / row["path"])))
        expected, evalues = plain_reading(gzip.decompress(path.read_bytes()).decode(), row["format"])
        assert (found.format, found.is_thresholded) == (row["format"], True)
        assert places(found) == expected
        np.testing.assert_array_equal(found.evalues, evalues)
    with pytest.raises(InputError, match="line 1: its end is not a whole number"):
        read_domain_hits(Stream(str(folder / "malformed/interproscan_bad_end_column.tsv")))


def test_hmmscan_and_hmmsearch_agree_on_real_proteins(shared):
    searched, scanned = (
        read_domain_hits(Stream(str(next((shared / "reference/grammar").glob(f"*.{program}.domtblout.gz")))))
        for program in ("hmmsearch", "hmmscan")
    )
    proteins = set(scanned.proteins.to_list())
    assert (len(places(searched)), scanned.format) == (1450, "hmmscan")
    assert sorted(places(scanned)) == sorted(hit for hit in places(searched) if hit[0] in proteins)
