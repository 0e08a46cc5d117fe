import random

import pandas as pd
import pyrodigal
import pytest

from regnum.pipeline import RunError, codon, read_genome
from regnum.pipeline.genomes import calling
from support.genomes import assert_same_results, genome_text


def assembly(n_genes, trp="TGG"):
    """Simulated genes with ribosome binding sites between them, on two contigs that cut through one."""
    genes = ["".join(record.splitlines()[1:]) for record in genome_text(0, n_genes).decode().split(">")[1:]]
    genes = [
        "".join(trp if gene[i : i + 3] == "TGG" else gene[i : i + 3] for i in range(0, len(gene), 3)) for gene in genes
    ]
    noise = random.Random(0)
    dna = "".join("".join(noise.choices("AT", k=30)) + "AGGAGGTAAATA" + gene for gene in genes)
    return dna[: len(dna) // 2], dna[len(dna) // 2 :]


def save(path, contigs):
    path.write_text("".join(f">c{number}\n{dna}\n" for number, dna in enumerate(contigs)))
    return path


@pytest.mark.parametrize("n_genes", [30, 150])
def test_the_genes_are_pyrodigals(tmp_path, n_genes):
    contigs = assembly(n_genes)
    finder = pyrodigal.GeneFinder(mask=True, meta=n_genes == 30)
    if n_genes == 150:
        finder.train(*contigs)
    theirs = [gene for dna in contigs for gene in finder.find_genes(dna)]
    genome = read_genome(save(tmp_path / "g.fa", contigs))
    assert genome.cds.sequences.to_list() == [gene.sequence() for gene in theirs]
    assert genome.proteins.sequences.to_list() == [gene.translate(include_stop=False) for gene in theirs]
    assert genome.cds.is_partial.any()


def test_code_4_is_found_unless_another_is_stated(tmp_path):
    path = save(tmp_path / "g.fa", assembly(150, trp="TGA"))
    found, stated = read_genome(path), read_genome(path, genetic_code=25)
    assert (found.code.number, found.selection.code_origin, stated.code.number) == (4, "gene_calling", 25)
    assert len(found.genes) == pytest.approx(150, abs=8)


@pytest.mark.parametrize(("trp", "trained"), [("TGG", [11]), ("TGA", [11, 4])])
def test_a_sparse_assembly_is_called_twice_only_if_a_sample_gains_by_code_4(tmp_path, monkeypatch, trp, trained):
    class Watched(pyrodigal.GeneFinder):
        def train(self, sequence, translation_table):
            codes.append(translation_table)
            return super().train(sequence, translation_table=translation_table)

    monkeypatch.setattr(pyrodigal, "GeneFinder", Watched)
    codes, without_genes = [], "TTAATTAATTAA" * 7000
    genome = read_genome(save(tmp_path / "g.fa", [*assembly(400, trp), without_genes]))
    assert (codes, genome.code.number) == (trained, trained[-1])


def called(path, contigs, **options):
    return read_genome(save(path, contigs), **options).cds.sequences.to_list()


def test_gaps_hide_neither_code_4_nor_that_there_is_too_little_to_train_on(tmp_path):
    assert read_genome(save(tmp_path / "g.fa", [*assembly(150, trp="TGA"), "N" * 100_000])).code.number == 4
    assert called(tmp_path / "g.fa", [*assembly(5), "N" * 100_000]) == called(tmp_path / "g.fa", assembly(5))


def test_u_is_called_as_t(tmp_path):
    as_rna = called(tmp_path / "g.fa", [each.replace("T", "U") for each in assembly(10)])
    assert list(map(len, as_rna)) == list(map(len, called(tmp_path / "g.fa", assembly(10))))


@pytest.mark.parametrize(("code", "sense"), [(4, "TGA"), (25, "TGA"), (15, "TAG")])
def test_a_small_assembly_rich_in_gc_is_called_under_the_stated_code(tmp_path, code, sense):
    codons = random.Random(0).choices(["GCC", "CTG", "GAC", "GGC", "ATC", "GAG", "CGC", "TAC", "AAG", "TCA"], k=400)
    gene = "".join(["ATG", *codons[:200], sense, *codons[200:], "TAA"])
    found = called(tmp_path / "g.fa", [f"TTAATTAATTAAGGAGGTAAATA{gene}C" * 3], genetic_code=code)
    assert found == [gene] * 3


def test_the_contigs_of_a_small_assembly_share_one_code(tmp_path):
    odd = "".join(["ATG", *["AAA", "ATT", "TTA", "GAA", "AAT", "TGA", "GAT", "TTT", "AAA"] * 30, "TAA"])
    assert set(read_genome(save(tmp_path / "g.fa", [*assembly(30), odd])).cds.code) == {11}


@pytest.mark.parametrize("n_gaps", [8, 15, 22])
def test_pyrodigal_never_gets_a_full_list_of_gaps_to_read_past(tmp_path, monkeypatch, n_gaps):
    class Watched(pyrodigal.GeneFinder):
        def find_genes(self, sequence):
            masks = (genes := super().find_genes(sequence)).sequence.masks
            assert masks.__sizeof__() > pyrodigal.Masks().__sizeof__() + 8 * len(masks)
            return genes

    monkeypatch.setattr(pyrodigal, "GeneFinder", Watched)
    before, after = assembly(10)
    full, other = ([before + ("N" * 60 + "ACG") * n + after + "C"] for n in (n_gaps, n_gaps + 1))
    assert called(tmp_path / "g.fa", full) == called(tmp_path / "g.fa", other)


def test_genes_are_called_once(tmp_path, out, monkeypatch):
    path = save(tmp_path / "g.fa", assembly(30))
    expected = codon(path, tmp_path / "fresh", all_isoforms=True)
    assert codon(path, out).table("called_genes").gene_id.tolist() == expected.table("codon_genes").gene_id.tolist()
    with monkeypatch.context() as patch:
        patch.setattr(calling, "call_genes", None)
        assert codon(path, out, all_isoforms=True, recompute=True).summary.computed == {"g"}
    assert_same_results(out, expected.path)
    save(path, assembly(25))
    assert_same_results(codon(path, out).path, codon(path, tmp_path / "other", all_isoforms=True).path)


def test_annotation_without_cds_is_an_assembly(tmp_path):
    (tmp_path / "g.gff").write_text("##gff-version 3\nc0\t.\tregion\t1\t9\t.\t+\t.\tID=c0\n")
    save(tmp_path / "g.fa", assembly(30))
    assert read_genome(tmp_path).source.value == "assembly"


def test_a_eukaryote_or_a_large_assembly_needs_annotation(tmp_path, out, monkeypatch):
    save(tmp_path / "g.fa", assembly(30))
    (tmp_path / "s.csv").write_text("path,superkingdom\ng.fa,Eukaryota\n")
    with pytest.raises(RunError, match="its lineage says Eukaryota"):
        codon(samples=tmp_path / "s.csv", output=out)
    monkeypatch.setattr(calling, "MAX_BASES", 1000)
    with pytest.raises(RunError, match="it has over"):
        codon(tmp_path / "g.fa", tmp_path / "large")


def test_a_datasets_zip_gives_pyrodigals_known_calls(shared, out):
    layouts = shared / "data" / "layouts"
    results = codon([layouts / "ncbi_datasets_zip", *layouts.glob("bare_assembly/GCF*")], out, workers=1)
    ours = results.table("genomes").set_index("genome_id")
    theirs = pd.read_csv(shared / "reference/layouts/gene_calling.tsv", sep="\t", index_col="genome")
    assert (sorted(ours.index), len(results.table("left_out"))) == (sorted(theirs.index), 12)
    for genome, row in theirs.iterrows():
        code = 11 if genome == "GCF_001398215.1" else 4
        found = ours.loc[genome, ["genetic_code", "n_contigs", "length", "n_cds"]].tolist()
        assert found == [code, row.contigs, row.bases, row[f"genes_code{code}"]]


def test_coding_density_is_as_known(shared):
    dna = read_genome(shared / "data/layouts/bare_assembly/GCF_001398215.1_7501_6_50_genomic.fna.gz").dna
    assert [calling.call_genes(dna, code).density(dna) for code in (11, 4)] == pytest.approx([0.894, 0.899], abs=5e-4)
