"""Against values from other people's programs, at the tolerances that come with them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from Bio import SeqIO

from regnum.pipeline import codon, codon_distance, codon_metrics, rscu
from support.genomes import assert_same_results

SUBSETS = [("e_coli_k12", 11), ("m_mycoides", 4)]
PEERS = {
    "icub": ("icub", 1e-5),
    "cat_cdc": ("cdc", 1e-6),
    "cb_nc_wright": ("nc_impute", 1e-9),
    "cb_nc_prime": ("nc_prime", 1e-9),
    "cb_rcbs": ("rcbs", 1e-9),
    "cai2": ("cai", 1e-9),
    "cubar_enc": ("nc_dagger", 1e-9),
    "cubar_gc3s": ("gc3s", 1e-9),
    "cordon_scuo": ("scuo", 1e-9),
    "cordon_milc": ("milc", 1e-9),
}


@pytest.fixture(scope="module")
def reference(shared):
    def read(name):
        path = shared / "reference" / "codon" / name
        return (
            list(SeqIO.parse(path, "fasta")) if name.endswith(".fa") else pd.read_csv(path, sep=None, engine="python")
        )

    return read


@pytest.fixture(scope="module")
def kingdom(shared, tmp_path_factory):
    return codon(
        samples=shared / "data/codon/samples.tsv", output=tmp_path_factory.mktemp("all"), all_genes=True, workers=1
    )


def assert_within(ours, theirs, tolerance):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)


@pytest.mark.parametrize(("organism", "code"), SUBSETS)
def test_metrics_match_six_programs(reference, organism, code):
    theirs = reference(f"{organism}_peers.tsv").set_index("gene")
    ours = codon_metrics(
        reference(f"{organism}_subset.fa"), genetic_code=code, reference_genes=theirs.index[theirs.ribosomal == 1]
    )
    assert len(ours) == len(theirs)
    for column, (metric, tolerance) in PEERS.items():
        assert_within(ours.loc[theirs.index, metric], theirs[column], tolerance)


@pytest.mark.parametrize(("organism", "code"), SUBSETS)
def test_metrics_match_codonw(reference, organism, code):
    theirs, tables = (
        reference(f"{organism}_codonw.tsv").set_index("gene"),
        reference("e_coli_codonw_builtin.tsv").set_index("codon"),
    )
    ours = codon_metrics(
        reference(f"{organism}_subset.fa"),
        genetic_code=code,
        keep_first_codon=True,
        cai_weights=tables.cai_w,
        optimal_codons=tables.index[tables.optimal == 1],
    ).loc[theirs.index]
    assert_within(ours.nc, theirs.Nc, 0.0051)
    assert ours.n_codons.tolist() == theirs.L_aa.tolist()
    for column in ("GC3s", "GC", *(("CAI", "Fop", "CBI") if code == 11 else ())):
        assert_within(ours[column.lower()], theirs[column], 0.00051)


def test_rscu_matches_codonw(reference):
    ours, theirs = (
        rscu(reference("e_coli_k12_subset.fa")).loc["all"],
        reference("e_coli_k12_rscu_codonw.tsv").set_index("codon"),
    )
    assert len(ours) == 61
    assert_within(ours, theirs.rscu[ours.index], 0.00051)


def test_tai_matches_the_r_package(reference):
    trna, theirs = reference("e_coli_k12_tai_weights.tsv"), reference("e_coli_k12_peers.tsv").set_index("gene")
    ours = codon_metrics(reference("e_coli_k12_subset.fa"), trna=trna.set_index("anticodon").trna_genes)
    assert_within(ours.tai[theirs.index], theirs.tai, 1e-9)


def test_icub_matches_its_authors_example(reference):
    ours = codon_metrics({record.id.split(",")[0]: record.seq for record in reference("icub_example.fa")})
    theirs = reference("icub_example_expected.csv").set_index("gene")
    assert_within(ours.icub[theirs.index], theirs.iCUB, 1e-5)


def test_stored_metrics_match_with_the_reference_genes_found_in_the_headers(shared, reference, out):
    folder = shared / "reference" / "codon"
    results = codon(folder / "e_coli_k12_subset.fa", out, all_genes=True, trna=folder / "e_coli_k12_tai_weights.tsv")
    ours, theirs = (
        results.table("codon_genes").set_index("gene_id"),
        reference("e_coli_k12_peers.tsv").set_index("gene"),
    )
    for column, (metric, tolerance) in (PEERS | {"tai": ("tai", 1e-9)}).items():
        np.testing.assert_allclose(ours.loc[theirs.index, metric], theirs[column], rtol=2**-23, atol=tolerance)
    weights = reference("e_coli_k12_tai_weights.tsv").set_index("codon").tai_w
    usage = results.table("codon_usage")
    assert_within(usage.tai_w, weights[usage.codon], 1e-9)


def test_occ_tables_match_biostrings(kingdom, reference):
    theirs = reference("occ_tables.tsv").set_index(["genome_id", "aa", "L", "k"]).genes
    ours = kingdom.table("codon_occ", genomes=["s_cerevisiae", "m_mycoides"])
    assert ours.set_index(["genome_id", "aa", "length", "k"]).n_genes.to_dict() == theirs.to_dict()


def test_pooled_fits_match_rs_glm(kingdom, reference):
    theirs = reference("d_ml_glm.tsv").set_index(["genome_id", "aa"])
    ours = kingdom.table("codon_d_amino_acid").set_index(["genome_id", "aa"]).loc[theirs.index]
    assert_within(ours[["n_genes", "xi", "gamma", "se_xi", "se_gamma", "cov", "d_ml"]], theirs, 1e-5)


def test_cell_fits_match_rs_nls(shared, reference):
    with gzip.open(shared / "data/codon/cds/s_cerevisiae.cds.fa.gz", "rt") as file:
        yeast = codon_distance(SeqIO.parse(file, "fasta"), genetic_code=1)
    theirs = reference("s_cerevisiae_d_nls.tsv").set_index(["aa", "L"])
    ours = yeast.cells.query("source == 'real'").set_index(["aa", "length"]).loc[theirs.index]
    assert_within(ours[["n_genes", "xi", "gamma", "q"]], theirs[["n", "xi", "gamma", "q"]], 1e-3)
    np.testing.assert_allclose(ours[["resid_full", "resid_binom"]], theirs[["resid_full", "resid_binom"]], rtol=1e-3)
    assert (yeast.genome.cells_used, yeast.genome.d_paper) == (95, pytest.approx(0.520964, abs=1e-5))


def test_d_paper_is_near_the_published_values(kingdom):
    ours = kingdom.table("codon_distance").set_index("genome_id").d_paper
    assert_within(ours[["s_cerevisiae", "c_albicans", "c_glabrata"]], [0.50, 1.08, 0.81], 0.05)


def test_all_33_genomes_match_an_independent_prototype(kingdom, reference):
    theirs = reference("d_prototype.tsv").set_index("genome_id").drop(columns=["d_paper_noguard", "n_codons"])
    ours = kingdom.query("SELECT *, n_cds AS n_records FROM codon_distance JOIN genomes USING (genome_id, n_genes)")
    assert len(ours) == 33
    assert_within(ours.set_index("genome_id").loc[theirs.index, theirs.columns], theirs, 1e-3)


def test_a_cluster_gives_the_same_tables(kingdom, shared, out):
    codon(samples=shared / "data/codon/samples.tsv", output=out, all_genes=True, workers=2)
    assert_same_results(kingdom.path, out)


def test_ribosomal_proteins_are_found_by_their_products(kingdom, shared):
    found = kingdom.query("SELECT genome_id, gene_id FROM codon_genes WHERE is_reference").groupby("genome_id").gene_id
    by_homology = pd.read_csv(shared / "data/codon/ribosomal_genes.tsv", sep="\t").groupby("genome_id").gene
    for genome in ("e_coli_k12", "s_pyogenes", "m_leprae", "m_mycoides", "a_vinelandii"):
        ours, theirs = set(found.get_group(genome)), set(by_homology.get_group(genome))
        assert len(ours & theirs) >= 0.9 * max(len(ours), len(theirs))
    assert 120 <= len(found.get_group("s_cerevisiae")) <= 140  # it has 137 cytosolic ones
