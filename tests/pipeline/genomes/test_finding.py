import gzip
import json
import random
import zipfile

import pytest

from regnum.pipeline import RefusedError, RunError, codon, inspect
from support.genomes import genome_text, regnum, roles, write

CDS = ">a\nATGGCTTAA\n"
DNA = ">c1\n" + "".join(random.Random(0).choices("ACGT", k=1001)) + "\n"
PROTEIN = ">a\nMKLVEF\n"
GFF = "c1\t.\tCDS\t1\t9\t.\t+\t0\tID=a\n"
GTF = 'c1\t.\tCDS\t1\t9\t.\t+\t0\tgene_id "a";\n'
FLAT = "LOCUS       c1\n//\n"


NCBI = "GCF_000026905.1_ASM2690v1_"
DATASETS = "ncbi_dataset/data/GCF_000845245.1/"
LAYOUTS = {
    "odd names": (
        {
            "bin.10.FA.GZ": CDS,
            "._bin.10.fa.gz": "",
            "__MACOSX/bin.10.fa": "",
            "notes.txt": "",
            "bin.11.fa.part": CDS,
            "007.cds.fa": CDS,
        },
        {"bin.10": {"genes": "bin.10.FA.GZ"}, "007": {"genes": "007.cds.fa"}},
    ),
    "content decides": (
        {"a.fna": CDS, "b.fna": DNA, "c.fa": PROTEIN, "d.fasta": FLAT, "e.gff": FLAT},
        {
            "a": {"genes": "a.fna"},
            "b": {"dna": "b.fna"},
            "c": {"proteins": "c.fa"},
            "d": {"genes": "d.fasta"},
            "e": {"genes": "e.gff"},
        },
    ),
    "ncbi": (
        {
            NCBI + end: ""
            for end in (
                "cds_from_genomic.fna",
                "genomic.fna",
                "genomic.gbff",
                "genomic.gff",
                "genomic.gtf",
                "protein.faa",
                "translated_cds.faa",
                "rna_from_genomic.fna",
            )
        },
        {
            "GCF_000026905.1": {
                "genes": NCBI + "genomic.gff",
                "dna": NCBI + "genomic.fna",
                "proteins": NCBI + "protein.faa",
            }
        },
    ),
    "ncbi renamed": (
        {"coli_genomic.fna": DNA, "coli_genomic.gff": GFF, "coli_protein.faa": PROTEIN, "my_genomic.fna": DNA},
        {
            "coli": {"genes": "coli_genomic.gff", "dna": "coli_genomic.fna", "proteins": "coli_protein.faa"},
            "my_genomic": {"dna": "my_genomic.fna"},
        },
    ),
    "datasets": (
        {DATASETS + name: "" for name in ("genomic.gff", "chr1.fna", "chr2.fna", "unplaced.scaf.fna", "rna.fna")},
        {
            "GCF_000845245.1": {
                "genes": DATASETS + "genomic.gff",
                "dna": DATASETS + "chr1.fna",
                "dna.2": DATASETS + "chr2.fna",
                "dna.3": DATASETS + "unplaced.scaf.fna",
            }
        },
    ),
    "ensembl": (
        dict.fromkeys(
            (
                "dna/M_m.G39.dna.toplevel.fa",
                "dna/M_m.G39.dna_sm.toplevel.fa",
                "dna/M_m.G39.dna.chromosome.1.fa",
                "dna/M_m.G39.dna_rm.toplevel.fa",
                "gff/M_m.G39.112.gff3",
                "gff/M_m.G39.112.chr.gff3",
                "gff/M_m.G39.112.abinitio.gff3",
                "cds/M_m.G39.cds.all.fa",
            ),
            "",
        ),
        {"M_m.G39": {"genes": "gff/M_m.G39.112.gff3", "dna": "dna/M_m.G39.dna.toplevel.fa"}},
    ),
    "numbers that are no release": (
        {"bin.1.gff": GFF + DNA, "bin.2.gff": GFF + DNA, "x.fa": DNA, "x.5.gff": GFF, "x.5.fa": DNA},
        {
            "bin.1": {"genes": "bin.1.gff"},
            "bin.2": {"genes": "bin.2.gff"},
            "x": {"dna": "x.fa"},
            "x.5": {"genes": "x.5.gff", "dna": "x.5.fa"},
        },
    ),
    "uniprot": (
        {f"UP000000625_83333{end}.fasta": "" for end in ("", "_DNA", "_additional")},
        {"UP000000625_83333": {"genes": "UP000000625_83333_DNA.fasta", "proteins": "UP000000625_83333.fasta"}},
    ),
    "default prefixes": (
        {
            "s1/PROKKA_02192026.gff": GFF,
            "s1/PROKKA_02192026.fna": DNA,
            "s1/PROKKA_02192026.fsa": DNA,
            "s2/contigs.fasta": DNA,
            "s2/scaffolds.fasta": DNA,
            "s3/genome.fa": DNA,
            "s3/other.fa": CDS,
        },
        {
            "s1": {"genes": "s1/PROKKA_02192026.gff", "dna": "s1/PROKKA_02192026.fna"},
            "s2": {"dna": "s2/contigs.fasta"},
            "genome": {"dna": "s3/genome.fa"},
            "other": {"genes": "s3/other.fa"},
        },
    ),
    "a number beside another genome": (
        {"iso.gbk": FLAT, "iso.2.gff": GFF + DNA, "bin.fa": DNA, "bin.2.gff": GFF + DNA, "m.fa": DNA, "m.7.gff": GFF},
        {
            "iso": {"genes": "iso.gbk"},
            "iso.2": {"genes": "iso.2.gff"},
            "bin": {"dna": "bin.fa"},
            "bin.2": {"genes": "bin.2.gff"},
            "m": {"genes": "m.7.gff", "dna": "m.fa"},
        },
    ),
    "two default prefixes": (
        {"o/genome.gbk": FLAT, "o/assembly.fa": DNA},
        {"genome": {"genes": "o/genome.gbk"}, "assembly": {"dna": "o/assembly.fa"}},
    ),
    "datasets renamed": (
        {"v/genomic.gff": GFF, "v/protein.faa": PROTEIN, f"v/{NCBI}genomic.fna": DNA},
        {"GCF_000026905.1": {"genes": "v/genomic.gff", "dna": f"v/{NCBI}genomic.fna", "proteins": "v/protein.faa"}},
    ),
    "funannotate": (
        {
            "An.gff3": GFF,
            "An.scaffolds.fa": DNA,
            "An.contigs.fsa": DNA,
            "An.cds-transcripts.fa": CDS,
            "An.mrna-transcripts.fa": DNA,
            "An.proteins.fa": PROTEIN,
        },
        {"An": {"genes": "An.gff3", "dna": "An.scaffolds.fa", "proteins": "An.proteins.fa"}},
    ),
    "spades": (
        dict.fromkeys(("s/contigs.fasta", "s/before_rr.fasta", "s/K21/final_contigs.fasta"), DNA),
        {"s": {"dna": "s/contigs.fasta"}},
    ),
    "braker": (
        {"braker.gtf": GTF, "hintsfile.gff": GFF, "genome.fa": DNA},
        {"braker": {"genes": "braker.gtf", "dna": "genome.fa"}},
    ),
    "prodigal": (
        {"genes.gff": GFF, "genes.ffn": CDS, "ref.fa": DNA},
        {"genes": {"genes": "genes.gff", "dna": "ref.fa"}},
    ),
    "prokka under ncbi's name": (
        {NCBI + "genomic.gff": GFF, NCBI + "genomic.fna": DNA, NCBI + "genomic.fsa": DNA},
        {"GCF_000026905.1": {"genes": NCBI + "genomic.gff", "dna": NCBI + "genomic.fna"}},
    ),
    "gtdb": (
        {"GCF_000026905.1_protein.fna": CDS, "GCF_000026905.1_protein.faa": PROTEIN},
        {"GCF_000026905.1": {"genes": "GCF_000026905.1_protein.fna", "proteins": "GCF_000026905.1_protein.faa"}},
    ),
    "a gff without cds gives way": (
        {"a.gff": GFF.replace("CDS", "rRNA"), "a.fna": DNA, "a.gbk": FLAT},
        {"a": {"genes": "a.gbk", "dna": "a.fna"}},
    ),
    "a lone pair": ({"genes.gtf": GTF, "ref.fa": DNA}, {"genes": {"genes": "genes.gtf", "dna": "ref.fa"}}),
    "no pair if the gff has dna": ({"a.gff": GFF + DNA, "b.fa": DNA}, {"a": {"genes": "a.gff"}, "b": {"dna": "b.fa"}}),
    "a gff without dna gives way": (
        {"a.gff": GFF, "a.ffn": CDS, "b.gff": GFF + DNA, "b.ffn": CDS, "c.gff": GFF, "c.gbk": FLAT},
        {"a": {"genes": "a.ffn"}, "b": {"genes": "b.gff"}, "c": {"genes": "c.gbk"}},
    ),
    "a file and its zipped copy": ({"a.fa": CDS, "a.fa.gz": CDS}, {"a": {"genes": "a.fa"}}),
}


@pytest.mark.parametrize(("files", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_files_are_grouped_and_every_one_is_used_or_listed(tmp_path, files, expected):
    choice = inspect(write(tmp_path, files))
    assert roles(choice, tmp_path) == expected
    used = [path for sample in choice.samples for path in sample.paths.values()]
    assert sorted([*used, *choice.ignored]) == sorted(
        f"{tmp_path}/{name}" for name in files if not name.startswith((".", "_"))
    )


@pytest.mark.parametrize("names", [("x/g.ffn", "y/g.ffn"), ("g.fa", "g.fasta"), ("x/g.fa", "y/g.ffn.gz")])
def test_two_files_for_one_role_are_refused(tmp_path, names):
    with pytest.raises(RefusedError, match=f"g: .*{names[0]} and .*{names[1]}"):
        inspect(write(tmp_path, dict.fromkeys(names, CDS)))


def test_a_closed_genome_that_begins_with_a_gene_is_an_assembly(tmp_path):
    for name, length in (("small", 3000), ("large", 60_000)):
        write(tmp_path, {f"{name}.fa": ">c\nATG" + "".join(random.Random(0).choices("ACGT", k=length)) + "TAA\n"})
    assert [sample.files.source.value for sample in inspect(tmp_path).samples] == ["assembly"] * 2


def test_the_user_can_say_what_a_fasta_holds_and_later_runs_remember(tmp_path, out):
    write(tmp_path / "in", {"g.fa": ">a\nCCCTAACCCTAGTGAC\n>b\nCCCGCC\n"})
    assert codon(tmp_path / "in", out, fasta_type="cds").table("genomes").n_genes[0] == 1
    assert codon(tmp_path / "in", out).summary.n_unchanged == 1


def test_links_count_once_and_loops_and_results_folders_are_passed_over(genomes):
    (genomes / "loop").symlink_to(genomes)
    (genomes / "alias.ffn").symlink_to("g0.ffn")
    codon(genomes, genomes / "results")
    choice = inspect([genomes, genomes / "g*.ffn"])
    assert ([sample.id for sample in choice.samples], list(choice.ignored)) == (
        ["g0", "g1", "g2", "g3"],
        [f"{genomes}/alias.ffn"],
    )


def test_a_file_named_alone_is_judged_by_content_and_finds_its_dna(tmp_path):
    write(tmp_path, {"a.seq": CDS, "b.gff": GFF, "b.fna": DNA, "c.fna": DNA, "README.txt": "Hello\n"})
    choice = inspect([tmp_path / name for name in ("a.seq", "b.gff", "README.txt")])
    assert roles(choice, tmp_path) == {"a": {"genes": "a.seq"}, "b": {"genes": "b.gff", "dna": "b.fna"}}


def test_finding_nothing_lists_what_was_there(tmp_path):
    with pytest.raises(RefusedError, match=r"no genome found .* Seen: \.pdf \(2\)"):
        inspect(write(tmp_path, {"a.pdf": "", "b.pdf": ""}))


def test_a_dehydrated_package_says_how_to_fill_it(tmp_path):
    with zipfile.ZipFile(tmp_path / "p.zip", "w") as archive:
        archive.writestr("ncbi_dataset/fetch.txt", "https://example.invalid/a\t0\tdata/GCF_000000001.1/a.fna\n")
    with pytest.raises(RefusedError, match="datasets rehydrate"):
        inspect(tmp_path / "p.zip")


SHEETS = {
    "two files": ("Sample,Assembly,GFF\nx,d/ref.fa,d/genes.gff\n", {"genes": "d/genes.gff", "dna": "d/ref.fa"}),
    "a folder": ("id\tpath\nx\td\n", {"genes": "d/genes.gff", "dna": "d/ref.fa"}),
    "windows": ("id;file\r\nx;d\\ref.fa\r\n", {"dna": "d/ref.fa"}),
    "stated type": ("id,path,fasta_type\nx,d/ref.fa,CDS\n", {"genes": "d/ref.fa"}),
    "gtdb-tk": ("d/ref.fa\tx\t4\n", {"dna": "d/ref.fa"}),
    "ppanggolin": ("x\td/ref.fa\tcontig_1\tcontig_2\n", {"dna": "d/ref.fa"}),
    "id, dna, annotation": ("x\td/ref.fa\td/genes.gff\n", {"genes": "d/genes.gff", "dna": "d/ref.fa"}),
    "genome is a file": ("sample,genome,gff3\nx,d/ref.fa,d/genes.gff\n", {"genes": "d/genes.gff", "dna": "d/ref.fa"}),
    "paths alone": ("# my list\nx.fa\n", {"genes": "x.fa"}),
}


@pytest.mark.parametrize(("text", "expected"), SHEETS.values(), ids=SHEETS)
def test_sheets_and_bare_lists(tmp_path, text, expected):
    write(tmp_path, {"d/ref.fa": DNA, "d/genes.gff": GFF, "x.fa": CDS, "list.txt": text})
    for choice in (inspect(samples=tmp_path / "list.txt"), inspect(tmp_path / "list.txt")):
        assert roles(choice, tmp_path) == {"x": expected}
        assert choice.samples[0].metadata.get("genetic_code") == ("4" if "\t4" in text else None)


def test_a_sheet_without_paths_describes_the_inputs(genomes, tmp_path, out):
    (tmp_path / "s.csv").write_text("genome,taxonomy\ng0.ffn,d__Bacteria;p__Bacillota;c__;o__;f__;g__;s__\nother,\n")
    with pytest.raises(RefusedError, match="needs a header row with path"):
        inspect(samples=tmp_path / "s.csv")
    codon(genomes, out)
    assert codon(samples=tmp_path / "s.csv", output=out).table("samples").phylum.fillna("").tolist() == [
        "Bacillota",
        "",
        "",
        "",
    ]


def test_all_bad_rows_of_a_sheet_are_reported_at_once(genomes, tmp_path):
    (tmp_path / "s.csv").write_text("id,path,genetic_code\na,genomes/g0.ffn,7\na,genomes/g1.ffn,\nb,gone.fa,\nc,,\n")
    with pytest.raises(
        RefusedError, match=r"(?s)row 2: '7' is no NCBI.*row 3: .*also in row 2.*row 4: .*gone.fa.*row 5: no path"
    ):
        inspect(samples=tmp_path / "s.csv")


@pytest.fixture
def package(tmp_path):
    """Three strains of one species, one of them also as its GenBank twin, and another species."""
    strains = {
        "GCF_000000001.1": ("Exemplum fictum A", "Contig", 80),
        "GCF_000000002.1": ("Exemplum fictum B", "Complete Genome", 99),
        "GCA_000000002.1": ("Exemplum fictum B", "Complete Genome", 99),
        "GCA_000000003.1": ("Exemplum aliud", "Scaffold", 95),
    }
    report = ""
    for number, (accession, (name, level, completeness)) in enumerate(strains.items()):
        write(
            tmp_path / "p",
            {f"ncbi_dataset/data/{accession}/cds_from_genomic.fna": genome_text(number, 20 + number).decode()},
        )
        row = {"accession": accession, "organism": {"organismName": name}, "assemblyInfo": {"assemblyLevel": level}}
        report += json.dumps(row | {"checkmInfo": {"completeness": completeness}}) + "\n"
    return write(tmp_path / "p", {"ncbi_dataset/data/assembly_data_report.jsonl": report})


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, "A3 F1 F2"),
        ({"keep_twins": True}, "A2 A3 F1 F2"),
        ({"min_completeness": 90}, "A3 F2"),
        ({"min_level": "chromosome"}, "F2"),
        ({"one_per_species": True}, "A3 F2"),
        ({"min_genes": 21}, "A3 F2"),
    ],
)
def test_filters_leave_genomes_out_and_say_why_and_are_inherited(package, out, options, kept):
    for results in (codon(package, out, **options), codon(package, out)):
        assert " ".join(genome[2] + genome[-3] for genome in results.table("genomes").genome_id) == kept
        assert len(results.table("left_out")) == 4 - len(kept.split())
        assert results.table("failures").empty
    assert len(results.status().runs) == 1


def test_a_looser_filter_adds_genomes_and_a_stricter_one_removes_none(package, out):
    with pytest.raises(RunError, match="left out every genome"):
        codon(package, out, min_genes=1000)
    codon(package, out, min_genes=21)
    assert codon(package, out, min_genes=0).table("left_out").reason.tolist() == ["duplicate of GCF_000000002.1"]
    assert codon(package, out, min_genes=1000, seed=1, recompute=True).status().n_genomes == 3


def test_a_filter_without_its_data_is_refused(genomes):
    for options in ({"min_completeness": 90}, {"one_per_species": True}):
        with pytest.raises(RefusedError, match="needs each genome's"):
            inspect(genomes, **options)


def test_the_same_content_under_two_ids_is_kept_with_a_warning(genomes, out):
    (genomes / "twin.ffn.gz").write_bytes(gzip.compress(genome_text(0)))
    assert codon(genomes, out).warnings() == [("twin", "its files have the same content as those of g0")]


def test_inspect_prints_the_use_of_every_file_and_writes_nothing(tmp_path):
    write(tmp_path, {"a.gff": GFF, "a.fna": DNA, "b.fa": "", "c.pdf": "", "t.nwk": "(a:1,z:1);"})
    run = regnum("inspect", ".", "--tree", "t.nwk", cwd=tmp_path)
    rows = [line.split("\t") for line in run.stdout.splitlines()]
    assert [row[:3] for row in rows[1:]] == [
        ["a", "genes", "gff3"],
        ["a", "dna", "assembly"],
        ["b", "genes", "unreadable"],
        *[["", "ignored", ""]] * 2,
    ]
    assert rows[3][4].startswith("will fail: is empty")
    assert run.stderr.splitlines()[-1] == "2 genomes (1 gff3, 1 unreadable), 0 left out, 2 files ignored."
    assert len(list(tmp_path.iterdir())) == 5


def test_a_filter_takes_numbers_as_typed_and_refuses_what_is_none(genomes, tmp_path):
    sheet = tmp_path / "s.tsv"
    sheet.write_text("id\tcompleteness\ng0\t98,5\ng1\t\uff19\uff18\uff0e\uff15\ng2\t95 %\ng3\tn/a\n")
    assert list(inspect(genomes, samples=sheet, min_completeness=90).left_out) == ["g3"]
    sheet.write_text("id\tcompleteness\ng0\tabout 98\n")
    with pytest.raises(RefusedError, match="the completeness of g0 is 'about 98'"):
        inspect(genomes, samples=sheet, min_completeness=90)


def test_a_path_that_no_file_can_have_is_a_bad_row(tmp_path):
    (tmp_path / "s.csv").write_text("path\n~a\0b\n" + "x" * 5000 + "\n")
    with pytest.raises(RefusedError, match=r"(?s)row 2: .*row 3: "):
        inspect(samples=tmp_path / "s.csv")


def test_other_text_that_a_pattern_takes_in_is_no_sheet(tmp_path):
    write(tmp_path, {"a.fa": CDS, "sub/b.fa": CDS, "md5sum.txt": "0" * 32 + "  sub/b.fa\n", "n.txt": "a.fa\t17\n"})
    assert [sample.id for sample in inspect(tmp_path / "*").samples] == ["a", "b"]
    assert [sample.id for sample in inspect([tmp_path / "sub", tmp_path / "md5sum.txt"]).samples] == ["b"]


def test_a_list_of_paths_groups_its_files_and_reports_its_faults(tmp_path):
    write(
        tmp_path,
        {"a.gff": GFF, "a.fna": DNA, "list.txt": "a.gff\na.fna\n", "bad.txt": "gone.fa\na.fna\n", "d/b.fa": CDS},
    )
    assert roles(inspect(tmp_path / "list.txt"), tmp_path) == {"a": {"genes": "a.gff", "dna": "a.fna"}}
    with pytest.raises(RefusedError, match=r"row 1: .*gone\.fa does not exist"):
        inspect([tmp_path / "bad.txt", tmp_path / "d"])


def test_a_column_of_assembly_names_is_no_column_of_paths(genomes, tmp_path):
    write(tmp_path, {"s.csv": "id,assembly\ng0,ASM1v1\n"})
    assert inspect(genomes, samples=tmp_path / "s.csv").samples[0].metadata == {"assembly": "ASM1v1"}


def test_folders_of_one_name_are_not_one_genome(tmp_path):
    with pytest.raises(RefusedError, match=r"out: .*s1/out and .*s2/out"):
        inspect(write(tmp_path, {"s1/out/PROKKA_01012026.gbk": FLAT, "s2/out/contigs.fasta": DNA}))


def test_a_cut_zip_fails_alone(genomes, out):
    (genomes / "cut.zip").write_bytes(b"PK\x03\x04" + bytes(100))
    summary = codon(genomes, out).summary
    assert (len(summary.computed), "cut short" in summary.failed["cut"]["reason"]) == (4, True)


def test_a_stored_file_keeps_its_id_when_its_sheet_is_left_out(genomes, tmp_path, out):
    write(tmp_path, {"s.csv": "id,path\nmine,genomes/g0.ffn\n"})
    codon(samples=tmp_path / "s.csv", output=out)
    assert codon(genomes, out).table("genomes").genome_id.tolist() == ["g1", "g2", "g3", "mine"]


def test_a_failure_goes_when_its_file_turns_out_to_be_another_genomes(genomes, out):
    write(genomes, {"S.A.42.gtf": GTF})
    assert list(codon(genomes, out).summary.failed) == ["S.A.42"]
    write(genomes, {"S.A.dna.toplevel.fa": ">c1\nATGGCTGCT\n"})
    assert codon(genomes, out).table("failures").empty
