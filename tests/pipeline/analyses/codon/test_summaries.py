"""What is summed up per genome: metric levels, agreement, abundance, the simulated genomes, and tRNA genes."""

import gzip

import numpy as np
import pandas as pd
import pytest
from Bio import SeqIO

from regnum.pipeline import RefusedError, codon, codon_metrics
from support.genomes import write_genomes

TRNASCAN = """Sequence\t\ttRNA  \tBounds\ttRNA\tAnti\tIntron Bounds\tInf\t
Name    \ttRNA #\tBegin \tEnd   \tType\tCodon\tBegin\tEnd\tScore\tNote
--------\t------\t----- \t------\t----\t-----\t-----\t----\t------\t------
chr 1   \t1\t100   \t172   \tAla\tTGC\t0\t0\t70.1\t
chr 1   \t2\t900   \t828   \tAla\tTGC\t0\t0\t70.1\t
chr 1   \t3\t1100  \t1190  \tIle2\tCAT\t1138\t1156\t61.0\t
chr 1   \t4\t2100  \t2172  \tLys\tCTT\t0\t0\t21.4\tpseudo,IPD:-25.30
chr 1   \t5\t3100  \t3172  \tUndet\tNNN\t0\t0\t22.0\t
chr 1   \t6\t4100  \t4190  \tSeC\tTCA\t0\t0\t80.5\t
chr 1   \t7\t5100  \t5172  \tPseudo\tGTT\t0\t0\t20.3\t
"""


@pytest.fixture
def one(genomes):
    return genomes / "g0.ffn"


def test_levels_and_agreement_are_those_of_the_gene_table(one, out):
    results = codon(one, out)
    genes, levels = results.table("codon_genes"), results.table("codon_genome_metrics").set_index("metric")
    long = genes[genes.n_codons >= 100]
    np.testing.assert_allclose(levels["median"], long[levels.index].median(), rtol=1e-6)
    inner = [str(record.seq[3:-3]) for record in SeqIO.parse(one, "fasta")]
    joined = codon_metrics(["".join(inner), "".join(inner[:50])], keep_first_codon=True)[levels.index]
    np.testing.assert_allclose(levels[["all_genes", "ribosomal"]].T, joined)
    np.testing.assert_allclose(levels.delta_rg, 1 - joined.iloc[1] / joined.iloc[0])
    for row in results.table("codon_metric_correlation").itertuples():
        assert row.spearman == pytest.approx(long[row.metric].corr(long[row.other], method="spearman"), abs=1e-4)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("gene_id\tabundance", "S0_{n:05}\t{value}"),
        ("Protein ID;PPM", "SIM_{n:06}.1;{comma}"),
        ("gene,locus_tag,abundance_ppm", "abc{n},S0_{n:05},{value}"),
        ("#name: a whole organism\n#\n#gene_name\tstring_external_id\tabundance", "abc{n}\t511145.S0_{n:05}\t{value}"),
    ],
)
def test_abundance_is_matched_by_any_id_and_correlated(one, tmp_path, out, header, row):
    genes = codon(one, tmp_path / "plain").table("codon_genes")
    values = (1000 * np.exp(-genes.nc_prime / 8 + np.random.default_rng(0).normal(0, 0.3, len(genes)))).round(4)
    values[:5] = 0
    rows = [row.format(n=n, value=v, comma=f"{v:.4f}".replace(".", ",")) for n, v in enumerate([*values, 7.5], start=1)]
    (tmp_path / "ppm.txt").write_text("\n".join([header, *rows]))
    results = codon(one, out, abundance=tmp_path / "ppm.txt")
    assert results.table("codon_references")[["abundance_rows", "abundance_matched"]].iloc[0].tolist() == [146, 145]
    used = genes[(values > 0) & (genes.n_codons >= 100)]
    found = results.table("codon_abundance_correlation").set_index("metric")
    assert found.spearman["cai"] == pytest.approx(used.cai.corr(values[used.index], method="spearman"), abs=1e-4)
    assert found.oriented["nc_prime"] == -found.spearman["nc_prime"] > 0.7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gene\tabundance\na\t-1.5\n", "row 2: .*without a logarithm"),
        ("gene\tabundance\na\thigh\n", "'high' is not a plain number"),
        ("gene\tabundance\na\t1,234\nb\t17\n", "may mark thousands or decimals"),
        ("gene\tabundance\na\t12,5\nb\t1.700\n", "may mark thousands or decimals"),
        ("what\tabundance\na\t1\n", "needs a column of gene ids"),
        ("gene\tlevel\na\t1\n", "needs a header row with abundance"),
    ],
)
def test_a_bad_abundance_table_is_refused(one, tmp_path, out, text, message):
    (tmp_path / "ppm.tsv").write_text(text)
    with pytest.raises(RefusedError, match=f"ppm.tsv: .*{message}"):
        codon(one, out, abundance=tmp_path / "ppm.tsv")
    assert not out.exists()


def test_abundances_of_other_genes_are_pointed_out(one, tmp_path, out):
    (tmp_path / "ppm.tsv").write_text("gene\tabundance\nb0001\t3\nb0002\t4\n")
    results = codon(one, out, abundance=tmp_path / "ppm.tsv")
    assert results.warnings() == [("g0", "only 0 of its 2 abundances name a counted gene")]
    assert results.table("codon_abundance_correlation").spearman.isna().all()


def test_the_metric_that_abundance_was_made_from_beats_the_others(tmp_path, out):
    genes = codon(write_genomes(tmp_path / "genomes", 8), out).table("codon_genes")
    genes.assign(abundance=genes.cdc)[["genome_id", "gene_id", "abundance"]].to_csv(tmp_path / "ppm.csv", index=False)
    tests = codon(output=out, abundance=tmp_path / "ppm.csv").table("codon_abundance_tests")
    wins = tests[(tests.metric == "cdc") | (tests.other == "cdc")]
    assert wins.p.tolist() == [2 / 2**8] * 7
    assert ((wins.median_gain > 0) == (wins.metric == "cdc")).all()


@pytest.mark.parametrize(
    "saved",
    [
        TRNASCAN,
        TRNASCAN.split("\n", 3)[3],
        TRNASCAN.replace("\t", ",").replace("\n", "\r\n"),
        "Run of 2 May\n\n" + TRNASCAN.replace("\t", "   ") + "\n" + TRNASCAN[: TRNASCAN.index("chr")],
    ],
)
def test_a_trnascan_table_is_counted_without_pseudogenes(one, tmp_path, out, saved):
    (tmp_path / "g0.out").write_text(saved)
    copies = codon(one, out, trna=tmp_path / "g0.out").table("codon_trna")
    assert dict(zip(copies.anticodon, copies.copies, strict=True)) == {"TGC": 2, "CAT": 1}


def test_a_cut_trnascan_table_is_refused(one, tmp_path, out):
    (tmp_path / "g0.out").write_text(TRNASCAN[:-20])
    with pytest.raises(RefusedError, match="line 10 is not a row"):
        codon(one, out, trna=tmp_path / "g0.out")


def test_annotation_and_search_find_the_same_trna_genes(shared, tmp_path):
    layouts = shared / "data" / "layouts"
    flat, assembly = layouts / "genbank_code4", next((layouts / "gff3_plus_fasta").glob("*.fna.gz"))
    found = {}
    for name, inputs in {"genbank": flat, "gff": layouts / "gff3_plus_fasta", "bare": assembly}.items():
        results = codon(inputs, tmp_path / name)
        assert results.table("codon_references").trna_origin[0] == ("aragorn" if name == "bare" else "annotation")
        assert results.table("codon_genes").tai.notna().all()
        found[name] = results.table("codon_trna").set_index("anticodon").copies
    assert found["gff"].to_dict() == found["genbank"].to_dict()  # one gives positions, and the other bases
    assert found["bare"].sub(found["genbank"], fill_value=0).abs().sum() <= 1
    assert "TCA" in found["bare"]  # tryptophan's, under code 4
    assert codon(assembly, tmp_path / "off", find_trna=False).table("codon_trna").empty


def test_the_dna_beside_a_cds_file_is_searched_but_not_a_eukaryotes(shared, one, tmp_path, out):
    one.with_suffix(".fna").write_bytes(gzip.decompress((shared / "data/flux/hpylori/G27.fasta.gz").read_bytes()))
    assert codon([one, one.with_suffix(".fna")], out).table("codon_references").trna_copies[0] == 36
    (tmp_path / "sheet.csv").write_text("genome_id,domain\ng0,Eukaryota\n")
    assert codon(output=out, samples=tmp_path / "sheet.csv").table("codon_trna").empty


@pytest.fixture(scope="module")
def real(shared, tmp_path_factory):
    data, folder = shared / "data" / "codon", tmp_path_factory.mktemp("real")
    names = ["e_coli_k12", "s_cerevisiae", "s_pyogenes", "m_leprae"]
    sheet = pd.DataFrame({"genome_id": names, "path": [data / "cds" / f"{name}.cds.fa.gz" for name in names]})
    sheet["abundance"] = [data / f"{name}_abundance.tsv" for name in names[:2]] + ["", ""]
    sheet.to_csv(folder / "sheet.csv", index=False)
    options = {"all_genes": True, "reference_genes": data / "ribosomal_genes.tsv", "report": False}
    return codon(samples=folder / "sheet.csv", output=folder / "results", **options)


def test_real_abundance_and_delta_rg_are_as_measured_elsewhere(real):
    found = real.table("codon_abundance_correlation").pivot(index="genome_id", columns="metric", values="spearman")
    expected = [[-0.40, -0.44, -0.37, 0.39, 0.38, 0.37, -0.45], [-0.42, -0.47, -0.31, 0.13, 0.22, 0.13, -0.15]]
    np.testing.assert_allclose(
        found[["nc", "nc_prime", "nc_dagger", "rcbs", "cdc", "scuo", "icub"]], expected, atol=0.01
    )
    assert (found.hcub < found.icub).all()
    delta = real.table("codon_genome_metrics").query("metric == 'nc_prime'").set_index("genome_id").delta_rg
    assert delta[["e_coli_k12", "s_pyogenes", "m_leprae"]].tolist() == pytest.approx([0.278, 0.321, 0.095], abs=0.005)


def test_d_rises_over_the_simulated_yeasts_and_fop_does_not(real):
    means = real.table("codon_d_simulated", genomes="s_cerevisiae").groupby("model", sort=False)[["d_ml", "fop"]].mean()
    assert means.index.tolist() == ["even", "beanbag", "expression", "real"]
    assert means.d_ml.tolist() == pytest.approx([0.03, 0.23, 0.32, 0.60], abs=0.03)
    assert means.fop.tolist() == pytest.approx([0.50, 0.48, 0.50, 0.48], abs=0.01)
