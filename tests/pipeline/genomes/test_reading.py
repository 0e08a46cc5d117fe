import gzip

import pytest

from regnum.pipeline import codon, read_genome
from regnum.storage.errors import InputError
from support.genomes import fasta, genome_text

GENE = "ATGGCTGAAAAATAA"
LONGER = "ATGGCTGCTGAAAAATAA"


def fates(tmp_path, records, **options):
    """Each record's reason for being skipped, or None."""
    (tmp_path / "g.ffn").write_text(fasta(records))
    skipped = codon(tmp_path / "g.ffn", tmp_path / "out", **options).table("skipped_genes").set_index("record").reason
    return [skipped.get(record) for record in range(1, len(records) + 1)]


def test_ncbi_tags_decide_which_records_count(tmp_path):
    records = {
        "a [locus_tag=A] [protein=[2Fe-2S] protein]": (GENE, None),
        "b [locus_tag=B] [pseudo=true]": (GENE, "pseudo"),
        "c [locus_tag=C]": (GENE + "A", "bad_length"),
        "d [locus_tag=D] [location=1..>16]": (GENE[:-2], None),
        "e [locus_tag=E] [frame=3]": ("TA" + GENE, None),
        "f [locus_tag=F]": ("ATGTGAGCTTAA", "internal_stop"),
        "g [locus_tag=G] [transl_except=(pos:4..6,aa:Sec)]": ("ATGTGAGCTTAA", None),
        "h [locus_tag=H] [transl_except=(pos:4..6,aa:Sec)]": ("ATGTGATGAGCTTAA", "internal_stop"),
        "i [db_xref=CCDS:1,GeneID:7] [location=join(1..6,20..28)]": (GENE, "isoform"),
        "j [db_xref=GeneID:7,HGNC:2] [location=join(1..9,20..28)]": (LONGER, None),
        "k [db_xref=GeneID:7] [location=100..114]": (GENE, None),
        "l [gene=tnpA] [protein_id=WP_1.1]": (GENE, None),
        "m [gene=tnpA] [protein_id=WP_1.1]": (GENE, None),
        "n [locus_tag=N]": ("NNNTAA", "empty"),
        "o": ("", "empty"),
    }
    assert fates(tmp_path, {h: sequence for h, (sequence, _) in records.items()}) == [
        fate for _, fate in records.values()
    ]


def ensembl(gene, place="I", biotype="protein_coding"):
    return f"cds chromosome:R64:{place}:1:9:1 gene:{gene} gene_biotype:protein_coding transcript_biotype:{biotype}"


def test_ensembl_words_decide_which_records_count(tmp_path):
    records = {
        f"a {ensembl('G1')} description:like a pseudogene [Source:SGD;Acc:1]": GENE,
        f"b {ensembl('G1', biotype='nonsense_mediated_decay')}": LONGER,
        f"c {ensembl('G1')}": LONGER + "A",
        f"d {ensembl('G1')}": GENE,
        f"e {ensembl('G2', 'MT')}": GENE,
        f"f {ensembl('G3', biotype='processed_pseudogene')}": GENE,
    }
    assert fates(tmp_path, records) == [None, "isoform", "bad_length", "isoform", "organelle", "pseudo"]


def test_an_organelle_alone_is_a_genome(tmp_path):
    assert fates(tmp_path, {f"a {ensembl('G1', 'Mito')}": GENE}) == [None]


def test_all_genes_asks_only_for_whole_codons(tmp_path):
    records = {"a [pseudo=true]": "ATGTAAGCTTAA", "b [partial=3']": GENE[:-1], "c tRNA-Ala(tgc)": GENE}
    assert fates(tmp_path, records, all_genes=True) == [None, "bad_length", None]


@pytest.mark.parametrize(("stop", "n_genes", "code"), [("TGA", 10, 4), ("TAG", 10, 6), ("TGA", 9, 11)])
def test_the_code_is_inferred_from_ten_genes_on(tmp_path, out, stop, n_genes, code):
    (tmp_path / "g.ffn").write_text(fasta({f"g{n}": f"ATG{stop * (n < 3)}GCT" for n in range(n_genes)}))
    assert codon(tmp_path / "g.ffn", out).table("genomes").genetic_code[0] == code


def test_the_sheet_goes_before_the_option(genomes, tmp_path, out):
    (tmp_path / "s.tsv").write_text("path\tgenetic_code\ngenomes/g0.ffn\t25\ngenomes\\g1.ffn\t\n")
    table = codon(samples=tmp_path / "s.tsv", output=out, genetic_code=12).table("genomes")
    assert table[["genetic_code", "genetic_code_origin"]].to_numpy().tolist() == [[25, "sheet"], [12, "option"]]


def test_equal_ids_and_bytes_that_are_not_utf8_are_kept(tmp_path, out):
    (tmp_path / "g.ffn").write_bytes(b">a\nATGGCT\n>a\nATGGCC\n>caf\xe9 x\nATGGCA\n")
    results = codon(tmp_path / "g.ffn", out)
    assert results.table("codon_counts").gene_id.tolist() == ["a", "a", "caf\ufffd"]
    assert results.table("genomes").n_duplicate_ids[0] == 1


BAD = {
    "empty.fa": (b"", "is empty"),
    "blank.fa": (b"\n \n", "is empty"),
    "cut.fa.gz": (gzip.compress(genome_text(0))[:-2000], "cut short"),
    "protein.fa": (b">p\nMKLVINPQRSEWMKLV*\n", "holds proteins"),
    "named_protein.faa": (b">p\nMKLVINPQRSEWMKL\n", "holds proteins"),
    "page.fa": (b"<!DOCTYPE html>\n<html>404</html>\n", "web page"),
    "reads.fa": (b"@r1\nACGT\n+\nIIII\n", "FASTQ"),
    "words.fa": (b"my genes\n", "begins with 'my genes'"),
    "wide.fa": (genome_text(0).decode().encode("utf-16"), "UTF-16"),
    "joined.fa": (b">a\nATGGCTTAA>b\nATGGCTTAA\n", "line break is missing"),
    "numbered.fa": (b">a\n1 ATGGCTTAA\n", "holds '1'"),
    "zeros.fa": (genome_text(0)[:9000] + bytes(5000), "holds '\\x00'"),
    "draft.fna": (b">c\n" + b"TAAC" * 100, "no gene could be called"),
    "stops.ffn": (b">a\nATGTAAGCTTAA\n", "1 because they hold a stop codon"),
}


def test_bad_genomes_fail_with_a_reason_and_the_others_finish(genomes, out):
    for name, (content, _) in BAD.items():
        (genomes / name).write_bytes(content)
    (genomes / "dangling.fa").symlink_to("nowhere")
    results = codon(genomes, out)
    failures = results.table("failures").set_index("path")
    assert len(failures) == len(BAD) + 1
    for name, (_, reason) in (BAD | {"dangling.fa": (None, "No such file")}).items():
        assert reason in failures.reason[str(genomes / name)]
    for table in ("genomes", "codon_genes", "codon_distance", "sources"):
        assert set(results.table(table).genome_id) == {"g0", "g1", "g2", "g3"}


def test_cds_that_are_mostly_no_reading_frames_fail_unless_the_code_is_stated(tmp_path):
    genes = [f"ATG{'GCT' * 40}TAA"] * 40 + [f"ATGTAATGA{'GCT' * 40}TAA"] * 60
    (path := tmp_path / "g.ffn").write_text("".join(f">g{n}\n{gene}\n" for n, gene in enumerate(genes)))
    with pytest.raises(InputError, match="60 of its 100 CDS"):
        read_genome(path)
    assert read_genome(path, genetic_code=11).n_genes == 40
