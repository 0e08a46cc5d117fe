import io
from collections import Counter

import numpy as np
import pytest
from Bio import SeqIO
from Bio.Seq import Seq

from regnum.kernels.flux.states import ABSENT, FRAGMENT, PRESENT
from regnum.pipeline import codon
from regnum.pipeline.analyses.flux.simulation import simulate_clade, true_family


def parse(path):
    """The contigs, and each annotated gene's id, DNA and mark as a pseudogene."""
    rows, fasta = path.read_text().split("##FASTA\n")
    contigs = {record.id: record.seq for record in SeqIO.parse(io.StringIO(fasta), "fasta")}
    genes = []
    for contig, _, kind, start, end, _, strand, _, notes in (r.split("\t") for r in rows.splitlines() if r[0] != "#"):
        if kind == "CDS":
            dna = contigs[contig][int(start) - 1 : int(end)]
            genes.append(
                (notes.split(";")[0][3:], dna if strand == "+" else dna.reverse_complement(), "pseudo" in notes)
            )
    return list(contigs.values()), genes


@pytest.mark.parametrize("contigs", [1, 12])
def test_the_annotation_is_the_truth_less_what_was_hidden(tmp_path, contigs):
    clade = simulate_clade(tmp_path, 6, 300, contigs=contigs, prefix="my_strain")
    table, n_paralogs = clade.table, 0
    is_annotated = (table.states == PRESENT) & ~clade.is_cut & ~clade.is_unannotated
    assert is_annotated.any(axis=0).all()
    assert (clade.is_unannotated.any(), clade.is_cut.any()) == (True, contigs > 1)
    for path, genome, states, annotated in zip(clade.files, table.genomes, table.states, is_annotated, strict=True):
        sequences, genes = parse(path)
        assert (path.stem, len(sequences)) == (genome, contigs)
        assert sum(sequence.count("N" * 100) for sequence in sequences) == contigs // 2
        assert ("Is_circular=true" in path.read_text()) == (contigs == 1)
        assert len({name for name, _, _ in genes}) == len(genes)
        copies = Counter(true_family(name) for name, _, is_pseudo in genes if not is_pseudo)
        assert [family in copies for family in table.families] == annotated.tolist()
        n_paralogs += copies.total() - len(copies)
        for name, dna, is_pseudo in genes:
            if is_pseudo:
                assert states[table.families.index(true_family(name))] == FRAGMENT
            else:
                assert len(dna.translate(table=11, cds=True)) > 100
    assert n_paralogs > 0


def test_the_dna_holds_as_much_of_each_gene_as_the_truth_says(tmp_path):
    """With next to no substitutions, the longest exact match stands in for an alignment."""
    rng = np.random.default_rng(0)
    ancestors = ["ATG" + "".join(rng.choice(list("ACG"), 900)) + "TAA" for _ in range(80)]
    clade = simulate_clade(tmp_path, 3, 80, mu=1e9, divergence=1e-9, contigs=10, genes=ancestors)
    seen = set()
    for row, path in enumerate(clade.files):
        dna = " ".join(f"{contig} {contig.reverse_complement()}" for contig in parse(path)[0])
        for column, gene in enumerate(ancestors):
            sizes = [*range(0, len(gene), 30), len(gene)]
            share = max(size for size in sizes if gene[:size] in dna or gene[len(gene) - size :] in dna) / len(gene)
            state = FRAGMENT if clade.is_cut[row, column] else clade.table.states[row, column]
            assert {ABSENT: share == 0, FRAGMENT: 0.26 < share <= 0.7, PRESENT: share == 1}[state]
            seen.add(state)
    assert len(seen) == 3


def test_core_genes_differ_as_the_tree_says(tmp_path):
    clade = simulate_clade(tmp_path, 2, 1500, divergence=0.01)
    one, other = (
        {name.split("_")[1]: dna for name, dna, is_pseudo in parse(f)[1] if not is_pseudo} for f in clade.files
    )
    pairs = [(one[name], other[name]) for name in one if len(one[name]) == len(other.get(name, ""))]
    first, second = (np.frombuffer(bytes(Seq("").join(side)), np.uint8) for side in zip(*pairs, strict=True))
    assert clade.tree.total_length == pytest.approx(0.01)
    assert (first != second).mean() == pytest.approx(0.01, rel=0.04)


def test_the_seed_decides_everything(tmp_path):
    def files(name, seed):
        return [path.read_bytes() for path in simulate_clade(tmp_path / name, 3, 20, contigs=3, seed=seed).files]

    assert files("a", 1) == files("b", 1) != files("c", 2)


def test_the_codon_analysis_counts_every_whole_gene(tmp_path, out):
    clade = simulate_clade(tmp_path / "genomes", 2, 120, contigs=4)
    results = codon(tmp_path / "genomes", output=out, workers=1)
    counted = results.query("SELECT count(*) AS n FROM codon_genes")["n"][0]
    assert counted == sum(not is_pseudo for path in clade.files for _, _, is_pseudo in parse(path)[1])


def test_a_draft_with_more_contigs_than_genes_has_no_empty_one(tmp_path):
    clade = simulate_clade(tmp_path, 5, 2, mu=0, contigs=9)
    assert all(len(contig) for path in clade.files for contig in parse(path)[0])
    with pytest.raises(ValueError, match="one whole gene"):
        simulate_clade(tmp_path, 20, 1, mu=1000)
