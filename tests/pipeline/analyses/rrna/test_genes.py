import pickle

import numpy as np
import pytest

from regnum.kernels.substitution.coding import recode
from regnum.kernels.text.spans import Spans
from regnum.pipeline import read_genome
from regnum.pipeline.analyses.rrna import genes as finding
from regnum.pipeline.analyses.rrna.aligning import align, columns_of, genes_in_records
from regnum.pipeline.analyses.rrna.genes import chosen_copy, find_genes, searched_genes, seeded_genes
from regnum.pipeline.analyses.rrna.profiles import PROFILES, Profile
from regnum.storage.formats import dna as dna_format
from regnum.storage.formats.annotation import Parts
from regnum.storage.formats.compressed import Stream
from regnum.storage.formats.dna import Chunk, Dna
from regnum.storage.formats.fasta import dna_chunks
from regnum.storage.formats.flat_file import read_flat_file
from regnum.storage.formats.gff import read_gff
from regnum.storage.formats.rna import read_rna_fasta, read_structural_alignment

SSU, LSU = Profile("SSU", "bacteria"), Profile("LSU", "bacteria")


def consensus(profile):
    return profile.hmm.consensus.upper().replace("U", "T").encode()


def noise(n, seed=0):
    return np.random.default_rng([n, seed]).choice(np.frombuffer(b"ACGT", np.uint8), n).tobytes()


def reverse(bases):
    return bases[::-1].translate(bytes.maketrans(b"ACGT", b"TGCA"))


def dna_of(*contigs):
    return Dna.of(Spans.of(f"c{number}" for number in range(len(contigs))), Spans.of(contigs))


def places(genes):
    return np.array([(gene.start, gene.end) for gene in genes])


def kinds(genes):
    return [(gene.profile, gene.contig, gene.strand, gene.is_partial) for gene in genes]


@pytest.mark.parametrize("profile", PROFILES, ids=lambda profile: profile.name)
def test_a_planted_gene_is_found_on_both_strands(profile):
    gene = consensus(profile)
    genes = seeded_genes(dna_of(noise(900) + gene + noise(700), noise(900) + reverse(gene).lower()), ["SSU", "LSU"])
    assert kinds(genes) == [(profile, "c0", 1, False), (profile, "c1", -1, False)]
    assert places(genes).tolist() == [[901, 900 + len(gene)]] * 2
    assert [(each.sequence, each.coverage) for each in genes] == [(gene, 1)] * 2
    assert pickle.loads(pickle.dumps(genes)) == genes


def test_fragments_are_partial_or_too_short_and_never_join_across_contigs():
    gene = consensus(SSU)
    genes = find_genes(dna_of(noise(500) + gene[:600], gene[600:1300], gene[1300:] + noise(500), b""), None, ["SSU"])
    assert kinds(genes) == [(SSU, "c0", 1, True), (SSU, "c1", 1, True)]
    assert [each.coverage for each in genes] == [600 / 1533, 700 / 1533]


@pytest.mark.parametrize("n_inserted", [300, 2500])
def test_a_gene_with_an_insert_is_one_gene_and_aligns_without_it(n_inserted):
    gene = consensus(SSU)
    (found,) = find_genes(dna_of(reverse(noise(400) + gene[:800] + noise(n_inserted) + gene[800:])), None, ["SSU"])
    assert (found.start, found.end) == pytest.approx((1, len(gene) + n_inserted), abs=3)
    assert found.coverage > 0.99
    clean, mended = align({"clean": gene, "mended": found.sequence}, SSU).letters
    assert np.mean(clean == mended) > 0.99


def test_a_gene_that_repeats_a_stretch_is_one_gene():
    gene = consensus(SSU)
    (found,) = searched_genes(dna_of(gene[:900] + gene[750:]), ["SSU"], np.arange(1))
    assert found.coverage == pytest.approx(1, abs=0.01)


def test_copies_in_tandem_stay_apart_and_the_best_is_chosen():
    gene = consensus(SSU)
    worn = gene[:700] + noise(30) + gene[730:]
    genes = find_genes(dna_of(worn + noise(500) + gene + noise(500)), None, ["SSU"])
    assert places(genes).tolist() == [[1, 1533], [2034, 3566]]
    assert (chosen_copy(genes, "SSU"), chosen_copy(genes, "LSU")) == (genes[1], None)
    assert chosen_copy(find_genes(dna_of(gene, gene), None, ["SSU"])[::-1], "SSU").contig == "c0"


def test_dna_without_rrna_has_no_genes():
    assert find_genes(dna_of(noise(20_000), b"N" * 500 + b"AT" * 500 + b"-*", b"ACG")) == []


def test_a_gene_that_no_seed_matches_is_found_by_the_full_search():
    gene = bytearray(consensus(SSU))
    gene[::9] = b"N" * len(gene[::9])
    dna = dna_of(noise(500) + bytes(gene))
    assert seeded_genes(dna, ["SSU"]) == []
    assert kinds(find_genes(dna, None, ["SSU"])) == [(SSU, "c0", 1, False)]


def test_streamed_dna_gives_the_same_genes(monkeypatch):
    contig = noise(9000) + consensus(SSU) + noise(300) + consensus(LSU) + noise(9000)
    expected = find_genes(dna_of(contig))
    monkeypatch.setattr(dna_format, "KEPT_BYTES", 0)
    first, *others = np.array_split(np.frombuffer(contig, np.uint8), 9)
    chunks = [Chunk("", first, Spans.of(["c0"]), np.array([0]))]
    chunks += [Chunk("", letters, Spans.of([]), np.empty(0, np.int64)) for letters in others]
    assert len(expected) == 2
    assert find_genes(Dna(lambda: chunks)) == expected


def test_annotation_narrows_the_search_only_where_it_holds_a_gene_of_the_genomes_own(monkeypatch):
    dna = dna_of(consensus(SSU), consensus(Profile("SSU", "eukarya")), noise(2000))

    def contigs(annotated):
        parts = Parts(*np.array([[0], [annotated], [20], [1500]]), np.array([False]))
        return [gene.contig for gene in find_genes(dna, parts, ["SSU"])]

    assert (contigs(0), contigs(2), contigs(-1)) == (["c0"], ["c0", "c1"], ["c0", "c1"])
    monkeypatch.setattr(finding, "_SMALL_EUKARYOTE", 1000)
    assert (contigs(0), contigs(1)) == (["c0", "c1"], ["c1"])


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_gff, "c0\t.\trRNA\t3\t9\t.\t-\t.\tID=r\nc0\t.\tCDS\t1\t9\t.\t+\t0\tID=a\n"),
        (read_gff, 'c0\t.\tgene\t3\t9\t.\t-\t.\tgene_biotype "rRNA";\nc0\t.\tCDS\t1\t9\t.\t+\t0\tgene_id "a";\n'),
        (read_flat_file, "LOCUS c0\nFEATURES\n     rRNA            complement(<3..9)\n//\n"),
        (read_flat_file, "ID   c0\nFT   rRNA            complement(3..9)\nFT   CDS             1..9\n//\n"),
    ],
    ids=["gff3", "gtf", "genbank", "embl"],
)
def test_rrna_features_are_read(tmp_path, read, text):
    (tmp_path / "genes").write_text(text)
    parts = read(Stream(str(tmp_path / "genes")), lambda: dna_of(b"ATGAAATAA")).rrna_parts
    assert np.column_stack([parts.sequence, parts.start, parts.end, parts.is_reverse]).tolist() == [[0, 2, 9, 1]]


def test_records_are_told_apart_and_aligned_to_one_profile():
    gene, archaeal = consensus(SSU), Profile("SSU", "archaea")
    records = {"a": gene, "b": reverse(gene), "junk": noise(1500), "c": consensus(archaeal), "large": consensus(LSU)}
    genes = genes_in_records(records)
    assert [[each.profile for each in own] for own in genes.values()] == [[SSU], [SSU], [], [archaeal], [LSU]]
    aligned = align({name: genes[name][0].sequence for name in "abc"}, SSU)
    assert recode(aligned).rows.shape == (3, 1071)
    inner = slice(3, -3)  # the alignment is local, and may leave out the outermost bases
    assert [row[inner].tobytes() for row in aligned.letters[:2]] == [gene.replace(b"T", b"U")[inner]] * 2


@pytest.mark.parametrize(
    ("name", "n_copies", "lengths"), [("hpylori/G27", 2, (1502, 2882)), ("saureus/N315", 5, (1550, 2920))]
)
def test_the_genes_that_nhmmer_finds_in_real_genomes(shared, name, n_copies, lengths):
    stream = Stream(str(shared / "data/flux" / f"{name}.fasta.gz"))
    genes = find_genes(Dna(lambda: dna_chunks(stream.blocks(), stream.path)))
    for profile, length in zip((SSU, LSU), lengths, strict=True):
        # nhmmer leaves off the last base or two, of which it is unsure.
        own = [gene.end - gene.start + 1 for gene in genes if gene.profile == profile]
        assert own == pytest.approx([length] * n_copies, abs=2)


def test_an_annotated_genome_has_the_genes_of_its_annotation(shared):
    genome = read_genome(shared / "data/flux/chlamydia/GCF_000026905.1_ASM2690v1_genomic.gbff.gz")
    parts = genome.annotation.rrna_parts
    large = parts[parts.end - parts.start > 1000]
    assert len(large) == 4
    assert places(find_genes(genome.dna, parts)) == pytest.approx(np.column_stack([large.start + 1, large.end]), abs=10)


@pytest.mark.parametrize("family", ["bacteria.RF00177", "archaea.RF01959", "eukarya.RF01960"])
def test_seeds_lose_nothing_that_the_full_search_finds(shared, family):
    letters = read_structural_alignment(
        str(shared / f"data/rrna/rfam/SSU_rRNA_{family}.sto.gz"), keep_inserts=True
    ).letters
    rows = [row.tobytes().upper().translate(bytes.maketrans(b"U", b"T"), b"-._~") for row in letters[::22]]
    dna = dna_of(*(each for row in rows for each in (noise(300) + row + noise(200), reverse(row[-600:] + noise(300)))))
    seeded, searched = seeded_genes(dna, ["SSU"]), searched_genes(dna, ["SSU"], np.arange(len(dna.names)))
    assert searched
    assert kinds(seeded) == kinds(searched)
    assert places(seeded) == pytest.approx(places(searched), abs=20)


def columns_of_residues(row, is_consensus):
    columns = np.where(is_consensus, np.cumsum(is_consensus), -1)
    return columns[~np.isin(row, list(b"-."))]


def test_residues_stand_where_cmalign_puts_them(shared):
    path = str(shared / "reference/rrna/cmalign_100.sto.gz")
    theirs, with_inserts = read_structural_alignment(path), read_structural_alignment(path, keep_inserts=True)
    records = read_rna_fasta(str(shared / "data/rrna/ssu_bacteria_3000.unaligned.fa.gz"))
    agreements = []
    for label, row in zip(theirs.labels, with_inserts.letters, strict=True):
        expected = columns_of_residues(row, (row < ord("a")) & (row != ord(".")))
        agreements.append((columns_of(records[label], SSU) + 1 == expected)[expected > 0])
    assert np.concatenate(agreements).mean() >= 0.97
    genes = genes_in_records({label: records[label] for label in theirs.labels})
    coded = recode(align({label: gene.sequence for label, (gene,) in genes.items()}, SSU))
    assert np.mean(coded.rows == recode(theirs).rows) >= 0.97
