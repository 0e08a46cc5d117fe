"""Awkward cases and real layouts whose answers were worked out elsewhere."""

import gzip
import json

import pytest
from Bio import SeqIO

from regnum.kernels.codon.genetic_code import CODONS
from regnum.pipeline import RegnumError, codon, inspect, read_genome
from support.genomes import regnum


def usage(genome):
    return {triplet: n for triplet, n in zip(CODONS, genome.codon_totals.tolist(), strict=True) if n}


@pytest.mark.parametrize("number", range(1, 24))
def test_awkward_cases(shared, out, number):
    (case,) = (shared / "cases").glob(f"{number:02}_*")
    expected = json.loads((case / "expected.json").read_text())
    sheet = next(case.glob("samples.*"), None)
    if "error_mentions" in expected:
        run = regnum("codon", case, "-o", out)
        assert run.returncode in (1, 2)
        assert "Traceback" not in run.stderr
        assert all(word in run.stderr for word in expected["error_mentions"])
        return
    results = codon([] if sheet else case, out, samples=sheet)
    counts = results.table("codon_usage").query("count > 0").set_index("codon").groupby("genome_id")["count"]
    genomes = results.table("genomes").set_index("genome_id")
    assert {g: {"genes": genomes.n_genes[g], "codons": own.to_dict()} for g, own in counts} == expected["genomes"]
    assert genomes.n_cds.equals(genomes.loc[:, "n_genes":"n_empty"].sum(axis=1).astype("int32"))


def test_real_files_in_every_format(shared):
    for known in json.loads((shared / "reference/layouts/counts.json").read_text()):
        source = shared / "data/layouts" / known["source"]
        genome = read_genome(source)
        skipped = {reason: n for reason, n in genome.selection.tally().items() if n and reason != "rna_gene"}
        assert (genome.id, len(genome.genes), skipped) == (known["genome"], known["genes"], known["skipped"]), source
        assert (genome.code.number, usage(genome)) == (known["genetic_code"], known["codons"]), source


def test_real_folders_give_their_genomes_from_the_best_source(shared):
    expected = {
        "bakta": {"sample1": "gff3"},
        "prokka": {"sample1": "gff3"},
        "prodigal": {"ESCO.1116.00002": "cds_fasta"},
        "ensembl_gtf": {"Candidatus_carsonella_ruddii_pv.ASM1036v1": "gtf"},
        "ncbi_datasets_folder": {"GCF_000845245.1": "gff3"},
        "ncbi_ftp": {"GCF_000026905.1": "genbank", "GCF_000349925.2": "cds_fasta", "GCF_001398295.1": "genbank"},
        "ncbi_mirror": {"GCF_000011745.1": "assembly"},
        "bare_assembly": {"GCF_001398215.1": "assembly", "SRR492066": "assembly"},
        "proteins_only": {"Mycoplasma_genitalium_uid97_L43967": "proteins"},
    }
    for folder, sources in expected.items():
        assert {
            each.id: each.files.source.value for each in inspect(shared / "data/layouts" / folder).samples
        } == sources
    assert {each.files.source.value for each in inspect(shared / "data/codon/cds").samples} == {"cds_fasta"}
    with pytest.raises(RegnumError, match="has genes but no DNA"):
        read_genome(shared / "data/layouts/genbank_without_dna")


@pytest.mark.parametrize("name", ["genbank_plastid/NC_000932.gb.gz", "genbank_code4/GCF_000959065.1.gbff.gz"])
def test_genes_and_products_are_biopythons_and_proteins_the_files_own(shared, name):
    genome = read_genome(shared / "data/layouts" / name)
    with gzip.open(shared / "data/layouts" / name, "rt") as file:
        theirs = [
            (f, str(f.extract(r.seq))) for r in SeqIO.parse(file, "genbank") for f in r.features if f.type == "CDS"
        ]
    assert [bases.upper() for bases in genome.cds.sequences.to_list()] == [bases for _, bases in theirs]
    assert genome.cds.products.to_list() == [feature.qualifiers["product"][0] for feature, _ in theirs]
    stated = [theirs[row][0].qualifiers["translation"][0] for row in genome.genes]
    # RNA editing makes some plastid starts, and NCBI translates the last two bases of a partial gene if it can.
    assert all(
        protein[1:] in (known[1:], known[1:-1])
        for protein, known in zip(genome.proteins.sequences.to_list(), stated, strict=True)
    )


def test_one_genome_gives_the_same_counts_from_genbank_and_gff3(shared):
    folder = shared / "data/flux/chlamydia_formats"
    assert usage(read_genome(folder / "PROKKA_12132021.gbk.gz")) == usage(
        read_genome(folder / "PROKKA_12132021.gff.gz")
    )
