"""Each thing that annotation files say, or get wrong, in a few lines."""

import gzip
import json
import zipfile

import pytest

from regnum.pipeline import RegnumError, read_genome
from regnum.storage import limits
from regnum.storage.formats import compressed

#      1        10       19       28       37       46
DNA = "ATGGCTTAAATGTGAGCTTAATTAAGCCATGGTGCCGCCATAAGGGATGTAG"


@pytest.fixture
def read(tmp_path):
    def write_and_read(files, **options):
        for name, text in files.items():
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_genome([tmp_path / name for name in files], **options)

    return write_and_read


def flat(*features, name="c1", dna=DNA, shape="linear"):
    lines = [
        f"LOCUS       {name} {len(dna)} bp DNA {shape}",
        f"VERSION     {name}.1",
        "FEATURES             Location/Qualifiers",
    ]
    for key, place, *qualifiers in map(str.split, features):
        lines += [f"     {key:<16}{place}", *(" " * 21 + each for each in qualifiers)]
    return "\n".join([*lines, *(["ORIGIN", f"        1 {dna}"] if dna else []), "//", ""])


def gff(*rows, dna=f">c1\n{DNA}\n>c2\n{DNA}\n"):
    """A row is: sequence, type, start, end, strand, attributes."""
    cells = (row.split(" ", 5) for row in rows)
    return (
        "".join(f"{seq}\t.\t{kind}\t{a}\t{b}\t.\t{strand}\t0\t{rest}\n" for seq, kind, a, b, strand, rest in cells)
        + dna
    )


def genes(genome):
    return [reason or bases for reason, bases in zip(genome.skip_reasons, genome.cds.sequences.to_list(), strict=True)]


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        ("complement(22..30)", "ATGGCTTAA"),
        ("join(complement(28..30),4..9)", "ATGGCTTAA"),
        ("complement(join(complement(4..9),28..30))", "ATGGCTTAA"),
        ("join(1..4,4,6..9)", "ATGGGTTAA"),
        ("join(1..3,c2.1:4..9)", "ATGGCTTAA"),
        ("join(1..3,elsewhere.1:4..9)", "bad_location"),
        ("47..55", "bad_location"),
        ("0..8", "bad_location"),
        ("9..1", "bad_location"),
        ("3^4", "bad_location"),
        ("1..8", "bad_length"),
        ("1..>8", "ATGGCTTA"),
        ("10..21", "internal_stop"),
        ("10..21 /transl_except=(pos:13..15,aa:Sec)", "ATGTGAGCTTAA"),
        ("10..21 /transl_except=(pos:10..12,aa:Met) /transl_except=(pos:13..15, aa:Sec)", "ATGTGAGCTTAA"),
        ("10..21 /transl_except=(pos:16..18,aa:Sec)", "internal_stop"),
        ("10..21 /transl_table=4", "ATGTGAGCTTAA"),
        ("1..7 /transl_except=(pos:7,aa:TERM)", "ATGGCTT"),
        ('1..9 /note="5"_ring" /pseudo', "pseudo"),
    ],
)
def test_genbank_locations_and_qualifiers(read, place, expected):
    assert genes(read({"g.gb": flat(f"CDS {place}", "CDS 1..9") + flat("CDS 1..9", name="c2")}))[0] == expected


def test_genbank_isoforms_overlap_and_neighbours_do_not(read):
    features = ["CDS 1..6 /locus_tag=A", "CDS join(1..6,16..21) /locus_tag=A", "CDS 32..43 /locus_tag=A"]
    features += ["gene 22..30 /gene=b /pseudo", "CDS complement(22..30) /gene=b", "CDS 47..52 /gene=b"]
    assert genes(read({"g.gb": flat(*features)})) == ["isoform", "ATGGCTGCTTAA", "GTGCCGCCATAA", "pseudo", "ATGTAG"]
    assert read({"g.gb": flat(*features)}, all_isoforms=True).skip_reasons[0] is None


def test_an_organelle_does_not_set_the_genomes_code(read):
    organelle = flat('source 1..52 /organelle="mitochondrion"', *["CDS 10..21 /transl_table=3"] * 3, name="m")
    genome = read({"g.gb": flat("CDS 1..9") + organelle})
    assert (genome.code.number, genome.skip_reasons) == (11, [None, "organelle", "organelle", "organelle"])


def test_a_genes_own_stop_is_not_counted_under_the_genomes_code(read):
    genome = read(
        {"g.gb": flat("CDS 10..21 /transl_table=4", "CDS 1..9 /transl_table=4", "CDS 10..15 /transl_table=11")}
    )
    assert (genome.code.number, genome.proteins.sequences.to_list(), genome.codon_totals.sum()) == (
        4,
        ["MWA", "MA", "M"],
        6,
    )


def test_proteins_begin_with_m_only_at_a_real_start_and_keep_selenocysteine(read):
    genome = read({"g.gb": flat("CDS 32..43", "CDS <32..43", "CDS 10..21 /transl_except=(pos:13..15,aa:Sec)")})
    assert genome.proteins.sequences.to_list() == ["MPP", "VPP", "MUA"]


def test_a_flat_file_without_dna_takes_it_from_beside(read):
    assert genes(read({"g.gb": flat("CDS 1..9", dna=""), "g.fa": f">c1.1\n{DNA}\n"})) == ["ATGGCTTAA"]


def test_trna_genes_come_with_their_anticodons(read):
    one = read({"a.gb": flat("CDS 1..9", 'tRNA 1..9 /product="tRNA-Asn" /anticodon=(pos:1..3,aa:Asn,seq:gtt)')})
    other = read({"b.gff": gff("c1 CDS 1 9 + ID=a", "c1 tRNA 1 9 + product=tRNA-Asn(gtt)")})
    assert [(t.amino_acid, t.anticodon) for t in (*one.trna_genes, *other.trna_genes)] == [("Asn", "GTT")] * 2


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            ["c1 CDS 1 3 + Parent=t1,t2", "c1 CDS 4 9 + Parent=t1", "c1 CDS 35 43 + Parent=t2"],
            ["ATGGCTTAA", "ATGCCGCCATAA"],
        ),
        (
            [
                "c1 mRNA 1 9 + ID=t1;Parent=g",
                "c1 mRNA 1 9 + ID=t2;Parent=g",
                "c1 CDS 1 6 + Parent=t1",
                "c1 CDS 32 43 + Parent=t2",
            ],
            ["isoform", "GTGCCGCCATAA"],
        ),
        (
            [
                "c1 CDS 1 9 + Parent=t;protein_id=P",
                "c1 CDS 32 37 + Parent=t;protein_id=Q",
                "c1 CDS 38 43 + Parent=t;protein_id=Q",
            ],
            ["isoform", "GTGCCGCCATAA"],
        ),
        (["c1 CDS 1 9 + ID=a", "c2 CDS 1 9 + ID=a"], ["ATGGCTTAA"] * 2),
        (
            ["c1 mRNA 1 9 + ID=t", "c1 CDS 1 9 + Parent=t", "c2 mRNA 1 9 + ID=t", "c2 CDS 1 9 + Parent=t"],
            ["ATGGCTTAA"] * 2,
        ),
        (["c1 CDS 1 9 + ID=a", "c1 CDS 1 9 + ID=a"], ["ATGGCTTAA"]),
        (
            ["c1 CDS 47 49 + Parent=t;exception=trans-splicing", "c1 CDS 4 9 + Parent=t;exception=trans-splicing"],
            ["ATGGCTTAA"],
        ),
        (["c2 CDS 47 49 + Parent=t", "c1 CDS 22 27 - Parent=t"], ["ATGGCTTAA"]),
        (["c1 CDS 4 9 + ID=a;part=2/2", "c1 CDS 47 49 + ID=a;part=1/2"], ["ATGGCTTAA"]),
        (
            ["c1 CDS 47 55 + ID=a", "c1 CDS 1 9 ? ID=b", "c1 CDS 1 9 + ID=c"],
            ["bad_location", "bad_location", "ATGGCTTAA"],
        ),
        (
            [
                "c1 gene 1 9 + ID=g;gene_biotype=transcribed_pseudogene",
                "c1 mRNA 1 9 + ID=t;Parent=g",
                "c1 CDS 1 9 + Parent=t",
                "c2 CDS 1 9 + Note=pseudo%3Dtrue;notpseudo=true",
            ],
            ["pseudo", "ATGGCTTAA"],
        ),
        (
            [
                "c1 region 1 52 + genome=chloroplast",
                "c2 region 1 52 + genome=plasmid",
                "c1 CDS 1 9 + ID=a",
                "c2 CDS 1 9 + ID=b",
            ],
            ["organelle", "ATGGCTTAA"],
        ),
        (
            [
                "c1 CDS 10 21 + ID=a;transl_except=(pos:13..15%2Caa:Sec)",
                "c1 CDS 1 8 + ID=b;partial=01",
                "c1 CDS 1 8 + ID=c;partial=00",
            ],
            ["ATGTGAGCTTAA", "ATGGCTTA", "bad_length"],
        ),
        (
            ["c1 mRNA 1 9 + ID=t;biotype=nonsense_mediated_decay", "c1 CDS 1 9 + Parent=t", "c2 CDS 1 9 + ID=b"],
            ["isoform", "ATGGCTTAA"],
        ),
        (
            [
                'c1 CDS 10 18 + gene_id "g"; transcript_id "t";',
                'c1 Selenocysteine 13 15 + gene_id "g"; transcript_id "t";',
            ],
            ["ATGTGAGCT"],
        ),
        (
            [
                'c1 CDS 1 6 + gene_id "a"; transcript_id "";',
                'c1 CDS 32 40 + gene_id "b"; transcript_id "";',
                "c1 gene 1 6 + g1",
            ],
            ["ATGGCT", "GTGCCGCCA"],
        ),
        (
            ['c1 CDS 1 6 + gene_id "a"; transcript_id "a";', 'c2 CDS 1 6 + gene_id "a"; transcript_id "a";'],
            ["ATGGCT"] * 2,
        ),
    ],
)
def test_gff_and_gtf_rows(read, rows, expected):
    assert genes(read({"g.gff": gff(*rows)})) == expected


@pytest.mark.parametrize(
    ("dialect", "rows", "expected"),
    [
        (
            "prokka --addmrna",
            ["c1 gene 1 9 + ID=g", "c1 mRNA 1 9 + ID=m", "c1 CDS 1 9 + ID=c;Parent=g,m"],
            ["ATGGCTTAA"],
        ),
        (
            "gffread",
            [
                "c1 mRNA 1 9 + ID=a;geneID=g",
                "c1 mRNA 1 9 + ID=b;geneID=g",
                "c1 CDS 1 6 + Parent=a",
                "c1 CDS 32 43 + Parent=b",
            ],
            ["isoform", "GTGCCGCCATAA"],
        ),
        (
            "no links",
            [
                "c1 CDS 1 3 + transcript_id=a;gene_id=g",
                "c1 CDS 35 43 + transcript_id=a;gene_id=g",
                "c1 CDS 1 6 + transcript_id=b;gene_id=g",
            ],
            ["ATGCCGCCATAA", "isoform"],
        ),
        (
            "operon",
            [
                "c1 operon 1 43 + ID=o",
                "c1 gene 1 9 + ID=a;Parent=o",
                "c1 gene 32 43 + ID=b;Parent=o",
                "c1 CDS 1 9 + Parent=a",
                "c1 CDS 32 43 + Parent=b",
            ],
            ["ATGGCTTAA", "GTGCCGCCATAA"],
        ),
        (
            "one id for all",
            [
                "c1 gene 1 43 + ID=g",
                "c1 mRNA 1 43 + ID=g;Parent=g",
                "c1 CDS 1 3 + ID=c1;Parent=g",
                "c1 CDS 35 43 + ID=c2;Parent=g",
            ],
            ["ATGCCGCCATAA"],
        ),
        (
            "gtf from excel",
            [
                'c1 CDS 1 3 + "gene_id ""g""; transcript_id ""t"";"',
                'c1 CDS 35 40 + "gene_id ""g""; transcript_id ""t"";"',
            ],
            ["ATGCCGCCA"],
        ),
    ],
)
def test_the_dialects_of_other_programs(read, dialect, rows, expected):
    assert genes(read({"g.gff": gff(*rows)})) == expected


@pytest.mark.parametrize(("source", "end", "n_codons"), [("FIG", 40, 3), ("other", 43, 3)])
def test_a_phase_that_is_only_the_frame_on_the_contig_is_not_applied(read, source, end, n_codons):
    genome = read({"g.gff": f"c1\t{source}\tCDS\t32\t{end}\t.\t+\t2\tID=a\n>c1\n{DNA}\n"})
    assert (genome.proteins.sequences.to_list(), genome.codon_totals.sum()) == (["MPP"], n_codons)


def test_older_ensembl_headers(read):
    records = "".join(
        f">t{n} cds:known chromosome:R:{on}:1:9:1 gene:g{n // 2}\nATGGCTTAA\n" for n, on in enumerate(["1", "1", "MT"])
    )
    assert read({"g.fa": records}).skip_reasons == [None, "isoform", "organelle"]


@pytest.mark.parametrize("name", ["c1", "XXX", "."])
def test_records_without_accessions_are_not_taken_for_repeats(read, name):
    records = [flat("CDS 1..9", name=name, dna=DNA + "A" * n * (name == "c1")) for n in range(3)]
    assert len(read({"g.gb": "".join(records).replace(f"VERSION     {name}.1", "VERSION     <unknown id>")}).genes) == 3


def test_dna_inside_the_annotation_wins(read):
    assert genes(read({"g.gff": gff("c1 CDS 1 9 + ID=a"), "g.fna": ">c1\nATGCCCTAA\n"})) == ["ATGGCTTAA"]


def test_a_fasta_that_the_gff_names_is_dna_however_it_looks(read):
    assert genes(read({"g.gff": gff("c1 CDS 4 9 + ID=a", dna=""), "g.fa": ">c1\nATGCCCTAA\n"})) == ["CCCTAA"]


def test_an_ffn_keeps_the_ids_of_its_faa(read):
    genome = read({"g.ffn": ">a x\nATGGCTTAA\n>b 6S RNA\nATGCCCTAA\n", "g.faa": ">a x\nMA\n"})
    assert genes(genome) == ["ATGGCTTAA", "rna_gene"]


def test_baktas_other_features_are_no_genes(read):
    records = ">L_001 a\nATGGCTTAA\n>ABCDEFGHIJ_1 a leader\nCCCGCTCCC\n>L_002 (5' truncated) b\nCCCGCTCCC\n"
    assert genes(read({"g.ffn": records})) == ["ATGGCTTAA", "rna_gene", "CCCGCTCCC"]


def test_the_sequence_report_names_the_organelles(read):
    report = json.dumps({"refseqAccession": "NC_2.1", "assignedMoleculeLocationType": "Mitochondrion"})
    records = "".join(f">lcl|NC_{n}.1_cds_{n} [locus_tag=L{n}]\nATGGCTTAA\n" for n in (1, 2))
    assert read({"cds_from_genomic.fna": records, "sequence_report.jsonl": report}).skip_reasons == [None, "organelle"]


def test_proteins_alone_are_a_genome_without_codons(read):
    genome = read({"g.fasta": ">p1 x\nMKLVEF*\n"})
    assert (genome.source.value, genome.proteins.sequences.to_list(), len(genome.genes)) == ("proteins", ["MKLVEF"], 0)


def test_dna_that_the_genes_do_not_need_is_read_only_when_asked_for(read):
    genome = read({"g.ffn": ">a\nATGGCTTAA\n", "g.fna": f">c1\n{DNA}\n>c1\n{DNA}\n"})
    with pytest.raises(RegnumError, match="more than one sequence named 'c1'"):
        _ = genome.dna


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"g.gb": flat("CDS 1..9")[:-3]}, "g.gb: is cut short: record 'c1.1'"),
        ({"g.gb": flat("CDS 1..9")[:-3] + flat("CDS 1..9")}, "does not end with //"),
        ({"g.gb": flat("CDS 1..9", dna="")}, "g.gb: record 'c1.1' has genes but no DNA"),
        ({"g.gb": flat("CDS 1..9") + flat("CDS 1..9", name="c2", dna="")}, "record 'c2.1' has genes but no DNA"),
        ({"g.gb": flat("CDS 1..9") * 2}, "more than one sequence named 'c1.1'"),
        ({"g.gb": flat("CDS join(1..9")}, "unbalanced brackets"),
        ({"g.gb": flat("CDS " + "join(" * 21 + "1..9" + ")" * 21)}, "nests more than 20 deep"),
        ({"g.gb": flat("CDS 1..9 /transl_table=7")}, "transl_table=7, which is no NCBI"),
        ({"g.gff": gff("c1 CDS 1 9 + ID=a", dna="")}, "g.gff: is annotation without DNA"),
        ({"g.gff": gff("chr1 CDS 1 9 + ID=a")}, "has CDS on 'chr1'.*names are like 'c1'"),
        ({"g.gff": gff("c1 CDS 1 9 + ID=a", "c1 CDS 1e1 21 + ID=b")}, "line 2 has a start or end"),
        ({"g.gff": "##gff-version 3\nc1 . CDS 1 9 . + 0 ID=a\n"}, "line 2 does not have nine columns"),
        (
            {"g.gff": gff("c1 mRNA 1 9 + ID=a;Parent=b", "c1 mRNA 1 9 + ID=b;Parent=a", "c1 CDS 1 9 + Parent=a")},
            "in a circle",
        ),
        ({"g.gff": "", "g.ffn": ">a\nATGGCTTAA\n"}, "g.gff: is empty"),
        ({"g.gff": gff("c1 CDS 1 9 + ID=a", dna=""), "g.fna": "<html>"}, "g.fna: is a web page"),
        ({"g.gff": gff("c1 CDS 1 9 + ID=a", dna=f">c1\n{DNA}>c2\n{DNA}\n")}, "line break is missing"),
    ],
)
def test_a_broken_source_fails_with_its_cause(read, files, message):
    with pytest.raises(RegnumError, match=message):
        read(files)


@pytest.mark.parametrize(
    ("limit", "files", "message"),
    [
        ("MAX_LOADED_BYTES", {"g.ffn": ">a\nATG\n" * 100}, "holds more than"),
        ("MAX_LOADED_BYTES", {"g.gff": gff(*(f"c1 CDS 1 48 + ID={n}" for n in range(9)))}, "its CDS add up to"),
        ("MAX_STREAMED_BYTES", {"g.gb.gz": gzip.compress(flat(*["CDS 1..9"] * 99).encode())}, "holds more than"),
        ("TEXT_EXPANSION_FROM", {"g.gb.gz": gzip.compress(b"LOCUS x\n//\n" * 10**5)}, "100 times its size"),
        ("DNA_EXPANSION_FROM", {"g.fa.gz": gzip.compress(b">x\n" + b"N" * 10**6)}, "100 times its size"),
        ("MAX_LINE_BYTES", {"g.gff": gff("c1 CDS 1 9 + ID=" + "a " * 400)}, "has a line of over"),
        ("MAX_GENES", {"g.ffn": ">a\nATG\n" * 300}, "holds over 200 records"),
        ("MAX_SEQUENCES", {"g.fna": "".join(f">c{n}\nAC\n" for n in range(300))}, "holds over 200 sequences"),
        ("MAX_RECORDS", {"g.gb": flat() * 300}, "more features or records"),
        ("MAX_FEATURES", {"g.gff": gff(*["c1 CDS 1 9 + ID=a"] * 300)}, "has over 200 features"),
    ],
)
def test_input_past_a_limit_is_refused(read, monkeypatch, limit, files, message):
    monkeypatch.setattr(limits, "TEXT_EXPANSION_FROM", 200)
    monkeypatch.setattr(limits, limit, 200)
    monkeypatch.setattr(compressed, "BLOCK_BYTES", 500)
    with pytest.raises(RegnumError, match=message):
        read(files)


def test_megabytes_of_empty_lines_are_refused(read):
    with pytest.raises(RegnumError, match="next to nothing"):
        read({"g.gff": "##gff-version 3" + "\n" * 2**21})


def test_a_line_of_sequence_has_no_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 100)
    monkeypatch.setattr(compressed, "BLOCK_BYTES", 150)
    assert genes(read({"g.gff": gff("c1 CDS 1041 1049 + ID=a", dna=f">c1\n{DNA * 30}\n")})) == ["ATGGCTTAA"]


def test_members_of_a_zip_are_read_in_place(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("in/g.gff.gz", gff("c1 CDS 1 9 + ID=a", dna=""))
        archive.writestr("in/g.fna", gzip.compress(f">c1\n{DNA}\n".encode()))
        archive.writestr("../outside.ffn", ">a\nATGGCTTAA\n")
    assert genes(read_genome(tmp_path / "all.zip")) == ["ATGGCTTAA"]
    assert [path.name for path in tmp_path.iterdir()] == ["all.zip"]
