import numpy as np
import pytest
from Bio import SeqIO

from regnum.pipeline import RefusedError, codon, codon_distance, codon_metrics, count_codons, rscu
from support.genomes import assert_same_results, fasta, genome_text

TRNA = "genome_id\tanticodon\tamino_acid\tcopies\n" + "".join(
    f"g{n}\tGAA\tPhe\t{n + 1}\ng{n}\tcca\tTrp\t1\ng{n}\tUCA\tSeC\t5\ng{n}\tNNN\tUndet\t1\n" for n in range(4)
)


def weight(results, genome, triplet, column):
    return results.table("codon_usage", genomes=[genome]).set_index("codon")[column][triplet]


def test_stored_metrics_are_those_computed_in_memory(genomes, out):
    stored = codon(genomes / "g0.ffn", out)
    records = list(SeqIO.parse(genomes / "g0.ffn", "fasta"))
    expected = codon_metrics(records, reference_genes=[record.id for record in records[:50]])
    np.testing.assert_array_equal(stored.table("codon_genes")[expected.columns], expected.astype("float32"))
    np.testing.assert_array_equal(stored.table("codon_counts").iloc[:, 3:], count_codons(records))
    np.testing.assert_array_equal(stored.table("codon_usage").rscu, rscu(records).loc["all"])
    assert stored.table("codon_distance").d_ml[0] == codon_distance(records).genome.d_ml


def test_arrays_and_summary_repeat_the_tables(genomes, out):
    results = codon(genomes, out)
    for name, value in (("codon_occ", "n_genes"), ("codon_usage", "count")):
        array, table = results.array(name), results.table(name)
        places = tuple(table[axis].map(array.attrs[axis].index) for axis in array.metadata.dimension_names)
        assert array[:][places].tolist() == table[value].tolist()
        assert array[:].sum() == table[value].sum()
    summary = results.table("codon_summary").set_index("measure")
    assert summary["median"]["d_ml"] == pytest.approx(results.table("codon_distance").d_ml.median())


def test_without_a_reference_the_metrics_that_need_one_are_null(tmp_path, out):
    (tmp_path / "bare.ffn").write_bytes(
        genome_text(0).replace(b"ribosomal protein", b"ribosomal protein methyltransferase")
    )
    results = codon(tmp_path / "bare.ffn", out)
    assert results.query("SELECT count(coalesce(cai, fop, cbi, melp, tai)) AS n FROM codon_genes").n[0] == 0
    assert results.table("codon_references").drop(columns=["genome_id", "n_reference_genes"]).isna().all(axis=None)


def test_reference_genes_are_matched_by_id_locus_tag_or_protein(genomes, tmp_path, out):
    (tmp_path / "list.csv").write_text("gene\nlcl|S0_cds_SIM_000060.1_60\nS0_00061\nSIM_000062.1\n")
    results = codon(genomes / "g0.ffn", out, reference_genes=tmp_path / "list.csv")
    assert results.table("codon_genes").query("is_reference").record.tolist() == [60, 61, 62]
    assert results.table("codon_references").genes_origin[0] == "supplied"


def test_a_list_that_matches_no_gene_gives_null_and_a_warning(genomes, tmp_path, out):
    (tmp_path / "list.csv").write_text("gene\nrplA\n")
    results = codon(genomes / "g0.ffn", out, reference_genes=tmp_path / "list.csv")
    assert results.table("codon_genes").cai.isna().all()
    assert "only 0 of the 1 supplied" in results.warnings()[0][1]


def test_supplied_weights_serve_every_genome(genomes, tmp_path, out):
    (tmp_path / "w.csv").write_text("Codon;Weight;Optimal\nUUU;0,25;0\nUUC;1;1\n")
    results = codon(genomes, out, codon_weights=tmp_path / "w.csv")
    assert weight(results, "g3", "TTT", "cai_w") == 0.25
    assert set(results.table("codon_usage").query("optimal").codon) == {"TTC"}


def test_a_selenocysteine_trna_counts_only_where_tga_is_sense(genomes, tmp_path, out):
    (tmp_path / "trna.tsv").write_text(TRNA)
    (tmp_path / "sheet.csv").write_text(
        "path,genetic_code,trna\ngenomes/g0.ffn,11,trna.tsv\ngenomes/g1.ffn,4,trna.tsv\n"
    )
    results = codon(samples=tmp_path / "sheet.csv", output=out)
    assert weight(results, "g0", "TGG", "tai_w") == 1
    assert (weight(results, "g1", "TGA", "tai_w"), weight(results, "g1", "TGG", "tai_w")) == pytest.approx((1, 2.6 / 5))


def test_extra_tables_are_inherited_and_can_come_later(genomes, tmp_path, out):
    (tmp_path / "trna.tsv").write_text(TRNA)
    codon(genomes, tmp_path / "at_once", trna=tmp_path / "trna.tsv")
    codon(genomes / "g0.ffn", out)
    codon(output=out, trna=tmp_path / "trna.tsv")
    (tmp_path / "trna.tsv").unlink()
    assert codon(genomes, out).summary.computed == {"g1", "g2", "g3"}
    assert_same_results(out, tmp_path / "at_once")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("genome_id,anticodon,copies\ng0,GA,1\n", "row 2: the anticodon 'GA' is not three bases"),
        ("genome_id,anticodon,copies\ng0,GAA,many\n", "row 2: 'many' is not a number of copies"),
        ("genome_id,anticodon,copies\nother,GAA,1\n", "names none of the genomes"),
        ("anticodon,copies\nGAA,1\n", "needs a genome_id column"),
        ("genome_id,codon,copies\ng0,GAA,1\n", "needs a header row with anticodon"),
    ],
)
def test_a_bad_table_is_refused_before_any_work(genomes, tmp_path, out, text, message):
    (tmp_path / "trna.csv").write_text(text)
    with pytest.raises(RefusedError, match=f"trna.csv: .*{message}"):
        codon(genomes, out, trna=tmp_path / "trna.csv")
    assert not out.exists()


def test_only_the_control_depends_on_the_seed(genomes, tmp_path):
    one, other = (codon(genomes, tmp_path / str(seed), seed=seed).table("codon_distance") for seed in (1, 2))
    assert one.d_ml.equals(other.d_ml)
    assert (one.d_ml_control != other.d_ml_control).all()


def test_one_gene_has_metrics_and_a_reason_for_having_no_d(tmp_path, out):
    (tmp_path / "one.fa").write_text(fasta({"only": "ATG" + "GAAGAGGAA" * 3 + "TAA"}))
    results = codon(tmp_path / "one.fa", out, gene_bootstrap=5)
    assert results.table("codon_genes").gc3s[0] == pytest.approx(1 / 3)
    assert results.query(
        "SELECT d_ml IS NULL AND d_ml_low IS NULL AND note LIKE '%too few genes%' AS ok FROM codon_distance"
    ).ok[0]


def test_sequences_in_memory_come_in_any_usual_form(genomes):
    record = next(SeqIO.parse(genomes / "g0.ffn", "fasta"))
    text = str(record.seq)
    forms = [
        text,
        text.encode(),
        record,
        record.seq,
        [text],
        iter([record]),
        {"a": text},
        text.lower().replace("t", "u"),
    ]
    assert len({codon_metrics(form).icub.item() for form in (*forms, text[:50] + "\n" + text[50:])}) == 1
    assert codon_metrics([]).empty
    assert codon_metrics([text[1:]]).icub.isna().all()
    with pytest.raises(ValueError, match="not DNA or RNA"):
        codon_metrics("MKLVINPQRSEW")


@pytest.mark.parametrize(
    ("product", "is_ribosomal"),
    [
        ("30S ribosomal subunit protein S20", True),
        ("large ribosomal subunit protein uL2", True),
        ("Ribosomal 60S subunit protein L3; homologous to mammalian L3", True),
        ("Protein component of the small (40S) ribosomal subunit", True),
        ("ABC-F type ribosomal protection protein", False),
        ("60S ribosomal export protein NMD3", False),
        ("54S ribosomal protein L2", False),
        ("Regulator of ribosomal protein transcription", False),
        ("ribosomal protein S18-alanine N-acetyltransferase", False),
        ("Nucleolar protein; binds ribosomal protein L3", False),
    ],
)
def test_only_the_ribosomes_own_proteins_are_reference_genes(tmp_path, out, product, is_ribosomal):
    (tmp_path / "g.ffn").write_text(fasta({f"g{n} {product}": "ATGGCTTAA" for n in range(10)}))
    assert codon(tmp_path / "g.ffn", out).table("codon_genes").is_reference.all() == is_ribosomal
