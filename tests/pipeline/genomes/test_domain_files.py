import zipfile

import pytest

from regnum.pipeline import RefusedError, inspect, read_genome
from regnum.pipeline.engine.subjects import SharedRead
from regnum.pipeline.genomes.choosing import spare_gene_calling
from regnum.pipeline.genomes.domain_extras import GENE_MAP, GO_TERMS
from regnum.pipeline.genomes.extras import read_extras
from regnum.pipeline.genomes.quality import GenomeQuality
from regnum.pipeline.genomes.stages import READING_DEFAULTS, reading
from regnum.pipeline.inputs import choose
from regnum.storage.errors import InputError
from regnum.storage.formats.sniff import Format
from regnum.storage.results.log import State
from support.domain_files import FORMATS, domtblout, hits_of, interproscan, pfam_proteome, table, write_hits
from support.genomes import genome_text, regnum, roles, write

HITS = hits_of({"a": ["PF00001", "PF00002"], "b": ["PF00001"]})
HMMER, INTERPRO = domtblout(HITS), interproscan(HITS)
TBLOUT = "#   --- full sequence ---- --- best 1 domain ----\n"
CDS, PROTEINS, DNA = ">a\nATGGCTTAA\n", ">a\nMKLVEF\n", ">c\n" + "ACGTTAGCATTGACTAA" * 59 + "\n"
NCBI = "GCF_000026905.1"


def with_hits(inputs, stored=None, **options):
    spare_gene_calling(choice := choose(inputs, options, (), stored or State()))
    return choice


def stored_from(choice):
    return State(sources={sample.id: sample.subject().sources for sample in choice.samples})


@pytest.mark.parametrize(
    ("name", "genome"),
    [
        *((f"K 12.v2{ending}", "K 12.v2") for ending, _ in FORMATS.values()),
        *(
            (f"bin.10{ending}", "bin.10")
            for ending in (
                *(".domtbl", ".pfam", ".out", ".TAB.GZ", ".csv", "_InterProScan.tsv", ".faa.tsv", ".fa.gz.pfam.txt"),
                *("_pfam_domtblout.dat", ".Pfam-A.35.0.hmmscan.out", "_domains.tsv", ".pep.all.fa.pfamscan"),
            )
        ),
        (f"{NCBI}_ASM2690v1_protein.faa.tsv", NCBI),
        (f"{NCBI}_ASM2690v1_protein.domtblout", NCBI),
        (f"{NCBI}/protein.faa.tsv", NCBI),
        ("s1/interproscan.tsv", "s1"),
        ("s1/PROKKA_02192026.faa.tsv", "s1"),
        ("Mus_musculus_dom.tsv", "Mus_musculus_dom"),
    ],
)
def test_the_program_is_no_part_of_the_id(tmp_path, name, genome):
    assert roles(with_hits(write(tmp_path, {name: HMMER})), tmp_path) == {genome: {"domains": name}}


@pytest.mark.parametrize(
    ("other", "hits"),
    [
        ("genomes/x.ffn", "hits/x.hmmsearch.domtblout"),
        ("genomes/x_protein.faa", "hits/x.tsv"),
        ("genomes/x.faa", "hits/x_protein.faa.tsv"),
        ("genomes/my_table.faa", "hits/my_table.tsv"),
        (f"genomes/{NCBI}_ASM2690v1_cds_from_genomic.fna", f"hits/{NCBI}_ASM2690v1.pfam.tsv"),
        ("genomes/s1/PROKKA_02192026.ffn", "hits/s1/PROKKA_02192026.faa.tsv"),
        ("genomes/s1/x.faa", "genomes/s1/pfam.domtblout"),
    ],
)
def test_hits_join_their_genome_whether_it_is_given_or_stored(tmp_path, other, hits):
    write(tmp_path, {other: PROTEINS if other.endswith(".faa") else CDS, hits: INTERPRO})
    before = choose(tmp_path, {}, (), State(), takes_domains=False)
    ((genome, own),) = roles(before, tmp_path).items()
    assert list(before.ignored) == [str(tmp_path / hits)]
    assert roles(with_hits(tmp_path), tmp_path) == {genome: own | {"domains": hits}}
    assert roles(with_hits(tmp_path / hits, stored_from(before)), tmp_path) == {genome: {"domains": hits}}


def test_files_keep_the_ids_that_a_sheet_gave(tmp_path):
    write(tmp_path, {"x.faa": PROTEINS, "h/x.tsv": HMMER, "h/y.tsv": HMMER, "s.csv": "id,path\nX,x.faa\nY,h/y.tsv\n"})
    listed = with_hits((), samples=tmp_path / "s.csv")
    assert [sample.id for sample in with_hits(tmp_path / "h", stored_from(listed)).samples] == ["X", "Y"]
    assert roles(with_hits(tmp_path, samples=tmp_path / "s.csv"), tmp_path) == {
        "X": {"proteins": "x.faa", "domains": "h/x.tsv"},
        "Y": {"domains": "h/y.tsv"},
    }


def test_other_tables_are_not_taken_for_hits(tmp_path):
    others = {
        "x.tsv": "locus_tag\tftype\tlength_bp\tgene\tEC_number\tCOG\tproduct\nA_1\tCDS\t90\t\t\t\tx\n",
        "x.txt": "organism: Genus species\ncontigs: 1\n",
        "x_feature_table.txt": "# feature\tclass\tstart\tend\tproduct_accession\tname\nCDS\tx\t1\t9\tWP_1\tx\n",
        "x.blast.tsv": "a\tb\t100\t50\t0\t0\t1\t50\t1\t50\t1e-9\t99\n",
        "x.bed.txt": "c\t1\t90\ta\t0\t+\t1\t90\t0\t1\t89\t0\n",
        "README.txt": "Each protein was searched for Pfam domains from start to end.\n",
        "columns.txt": "The columns:\nprotein\tpfam\tstart\tend\nThey count from 1.\n",
        "empty.txt": "",
        "samples.tsv": "genome\tpath\tfamily\nx\tx.faa\tListeriaceae\n",
        "Pfam-A.clans.tsv": "PF00001\tCL0192\tGPCR_A\t7tm_1\tA receptor\n",
        "x.hmmsearch.out": "# hmmsearch :: search profile(s) against a sequence database\n",
        "x.tblout": TBLOUT,
    }
    write(tmp_path, others | {"x.faa": PROTEINS, "x.domtblout": HMMER})
    choice, named = with_hits(tmp_path), with_hits(tmp_path / "*")
    assert roles(choice, tmp_path) == {"x": {"proteins": "x.faa", "domains": "x.domtblout"}}
    assert choice.ignored.keys() == {str(tmp_path / name) for name in others}
    assert "--domtblout" in choice.ignored[str(tmp_path / "x.tblout")]
    assert [each.paths for each in named.samples if "domains" in each.paths] == [choice.samples[0].paths]


@pytest.mark.parametrize("write_text", [table, pfam_proteome, lambda hits: table(hits).replace("gene", "file")])
def test_named_hits_are_neither_a_sheet_nor_a_gff_whatever_their_suffix(tmp_path, write_text):
    for name in ("x.tsv", "x.whatever"):
        write(tmp_path, {name: write_text(HITS)})
        assert roles(with_hits(tmp_path / name), tmp_path) == {"x": {"domains": name}}


def test_hits_in_a_list_or_a_zip_and_compressed_copies(tmp_path):
    plain, packed = (write_hits(tmp_path / "h", "x", HITS, compressed=each) for each in (False, True))
    assert list(with_hits(tmp_path / "h").ignored) == [str(packed)]
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(packed, f"deep/{packed.name}")
    write(tmp_path, {"list.txt": f"{plain}\n"})
    for name in ("all.zip", "list.txt"):
        assert read_genome(tmp_path / name).domain_hits.starts.tolist() == [3, 63, 3]


def test_two_annotations_of_one_genome_are_refused(tmp_path):
    with pytest.raises(RefusedError, match="same genome id"):
        with_hits(write(tmp_path, {"x.domtblout": HMMER, "x.interproscan.tsv": INTERPRO}))


@pytest.mark.parametrize(("name", "text"), [("x.interproscan.tsv", ""), ("x.domtblout", TBLOUT), ("x.domtbl", "?")])
def test_broken_hits_fail_their_genome_and_no_search_stands_in(tmp_path, name, text):
    (sample,) = with_hits(write(tmp_path, {name: text, "x.faa": PROTEINS})).samples
    with pytest.raises(InputError) as error:
        read_genome(tmp_path)
    assert (error.value.path, error.value.problem) == (str(tmp_path / name), sample.files.problem)


def test_when_nothing_is_found_the_near_miss_is_named(tmp_path):
    with pytest.raises(RefusedError, match=r"x\.txt: is HMMER's --tblout"):
        with_hits(write(tmp_path, {"x.txt": TBLOUT}))
    with pytest.raises(RefusedError, match="head its columns protein, pfam, start and end"):
        with_hits(write(tmp_path, {"y.tsv": "prot\tpf\ts\te\n"}) / "y.tsv")


def test_the_ways_of_a_sheet_to_give_hits(tmp_path):
    files = {
        "p.faa": PROTEINS,
        "h.txt": HMMER,
        "d/q.faa": PROTEINS,
        "d/any.tsv": INTERPRO,
        "odd.tsv": "?",
        "F.ffn": CDS,
    }
    sheet = "id,path,annotation,domains\nA,p.faa,h.txt,\nB,p.faa,,h.txt\nC,,,h.txt\nD,d,,\nE,odd.tsv,,\nF,h.txt,,\n"
    write(tmp_path, files | {"s.csv": sheet})
    both = {"proteins": "p.faa", "domains": "h.txt"}
    assert roles(with_hits(tmp_path / "F.ffn", samples=tmp_path / "s.csv"), tmp_path) == {
        "A": both,
        "B": both,
        "C": {"domains": "h.txt"},
        "D": {"proteins": "d/q.faa", "domains": "d/any.tsv"},
        "E": {"domains": "odd.tsv"},
        "F": {"genes": "F.ffn", "domains": "h.txt"},
    }


def test_an_assembly_beside_hits_has_no_genes_called(tmp_path):
    write(tmp_path, {"x.fna": DNA, "x.tsv": HMMER, "y.fna": DNA, "y.faa": PROTEINS, "y.tsv": HMMER, "z.fna": DNA})
    assert {sample.id: (sample.files.source, *sorted(sample.paths)) for sample in with_hits(tmp_path).samples} == {
        "x": (Format.DOMAINS, "domains"),
        "y": (Format.PROTEINS, "domains", "proteins"),
        "z": (Format.DNA, "dna"),
    }
    assert list(inspect(tmp_path).samples[0].paths) == ["dna", "domains"]


def test_inspect_shows_hits(tmp_path):
    shown = regnum("inspect", write(tmp_path, {"x.domtblout": HMMER}))
    assert shown.stdout.splitlines()[1].split("\t")[:3] == ["x", "domains", "domains"]


def test_the_shipped_sheets_and_folders_name_the_same_genomes(shared):
    folder = shared / "data/grammar"
    for sheet, inputs, n_genomes in (("samples.tsv", "annotations", 14), ("proteomes.tsv", "proteomes", 12)):
        listed = roles(with_hits((), samples=folder / sheet), folder)
        assert listed == roles(with_hits(folder / inputs), folder)
        assert listed == roles(with_hits(folder / inputs, samples=folder / sheet), folder)
        assert len(listed) == n_genomes


def read(folder, **takes):
    (sample,) = with_hits(folder).samples
    return reading(READING_DEFAULTS, wants_dna=False, **takes)[0].read(sample.subject(), SharedRead(lambda _: None))


@pytest.mark.parametrize(("hits", "n_genes"), [(HITS, 2), ([], 0)])
def test_a_genome_of_hits_alone(tmp_path, hits, n_genes):
    write_hits(tmp_path, "x", hits)
    genome, checksums = read(tmp_path, takes_domains=True)
    row = next(GenomeQuality().run(genome)).values
    assert (row["source"], row["n_genes"], row["n_cds"], row["n_codons"]) == ("domains", n_genes, n_genes, 0)
    assert (list(checksums), genome.proteins.ids.to_list()) == (["domains"], [])
    with pytest.raises(InputError, match="only regnum grammar"):
        read(tmp_path, takes_proteins=True)


def test_only_a_reader_that_takes_hits_reads_them(tmp_path):
    write(tmp_path, {"x.ffn": genome_text(0).decode(), "x.tsv": INTERPRO})
    (plain, without), (genome, checksums) = read(tmp_path), read(tmp_path, takes_domains=True)
    assert (plain.domain_hits, list(without), sorted(checksums)) == (None, ["genes"], ["domains", "genes"])
    assert (genome.source, genome.n_genes, genome.domain_hits.n_proteins) == (Format.CDS, plain.n_genes, 2)
    assert set(genome.proteins.genes.to_list()) == {""}
    assert len({reading(READING_DEFAULTS, wants_dna=False, takes_domains=each)[0].recipe for each in (0, 1)}) == 1


def test_a_protein_fasta_is_tidied_and_its_headers_name_the_genes(tmp_path):
    records = (
        ">e1 pep chromosome:X:1:5:9:1 gene:G1.4 transcript:T1 gene_symbol:s\nMKL*VEF*\n>empty\n>stop\n*\n"
        ">n1 [gene=abc] [locus_tag=L1] [db_xref=GeneID:7]\nMEF\n>n2 [db_xref=CCDS:C1,GeneID:8,HGNC:9]\nMEF\n"
        ">n1 again\nMEF*\n>plain a gene\n*MEF\n"
    )
    genome, _ = read(write(tmp_path, {"x.faa": records}), takes_proteins=True, takes_domains=True)
    assert genome.proteins.ids.to_list() == ["e1", "n1", "n2", "plain"]
    assert genome.proteins.sequences.to_list() == ["MKL*VEF", "MEF", "MEF", "*MEF"]
    assert (genome.proteins.genes.to_list(), genome.n_genes) == (["G1.4", "L1", "8", ""], 4)
    with pytest.raises(InputError, match="different sequences under the id 'n2'"):
        read(write(tmp_path, {"x.faa": records + ">n2\nMFE\n"}), takes_proteins=True, takes_domains=True)


def pairs(tmp_path, extra, text):
    path = str(write(tmp_path, {"x.tsv": HMMER, "extra.txt": text}) / "extra.txt")
    stored = read_extras([extra], {extra.name: path}, with_hits(tmp_path).samples, ())
    return list(zip(*(column.to_list() for column in extra.columns_of(stored.get(f"{extra.name}/x"))), strict=True))


def test_a_gene_map(tmp_path):
    biomart = "Gene stable ID,Protein stable ID\ng1,p2\ng1,\ng2,p3\ng1,p1\ng1,p1\n"
    assert pairs(tmp_path, GENE_MAP, biomart) == [("p1", "g1"), ("p2", "g1"), ("p3", "g2")]
    assert pairs(tmp_path, GENE_MAP, "genome\tprotein\tgene\ny\tp\th\nx\tp\tg\n") == [("p", "g")]
    assert [len(column) for column in GENE_MAP.columns_of(None)] == [0, 0]
    with pytest.raises(InputError, match="row 7: p3 is given the gene g3, and before that g2"):
        pairs(tmp_path, GENE_MAP, biomart + "g3,p3\n")
    with pytest.raises(InputError, match="needs the columns protein and gene"):
        pairs(tmp_path, GENE_MAP, "protein\nx\n")


def test_go_terms(tmp_path):
    uniprot = "Entry\tGO\nb\tx y [GO:0000002]; x [GO:0000001]\nc\t\na\tGO:0000002|GO:0000002\nb\tGO:0000003\n"
    assert pairs(tmp_path, GO_TERMS, uniprot) == [("a", "GO:0000002"), *(("b", f"GO:000000{n}") for n in (1, 2, 3))]
    with pytest.raises(InputError, match="holds no GO id"):
        pairs(tmp_path, GO_TERMS, "protein\tgo\na\t5524\n")
