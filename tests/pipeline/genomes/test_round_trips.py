"""Random genomes are written in each format and must read back as the same genes."""

import gzip
import random as randomness
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from Bio import SeqIO
from Bio.Seq import translate
from hypothesis import given, settings
from hypothesis import strategies as st

from regnum.pipeline import RegnumError, read_genome
from regnum.storage.formats import compressed, dna
from support import annotated

FORMATS = ["genbank", "embl", "gff3", "gff3 with DNA", "gtf", "cds_fasta"]
seeds = st.integers(0, 2**32)


def read_back(files, save=str.encode):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_bytes(save(text))
        return read_genome(folder, genetic_code=11)


def assert_same_genes(genome, contigs):
    genes = {gene.tag: gene for contig in contigs for gene in contig.genes}
    tags = genome.cds.locus_tags.to_list()
    assert dict(zip(tags, genome.skip_reasons, strict=True)) == {
        t: "pseudo" if g.is_pseudo else None for t, g in genes.items()
    }
    assert genome.cds.products.to_list() == [genes[tag].product for tag in tags]
    for row, protein in zip(genome.genes, genome.proteins.sequences.to_list(), strict=True):
        gene = genes[tags[row]]
        assert genome.selection.framed.text(row).upper().startswith(gene.counted)
        assert protein == translate(gene.counted)
        assert (genome.cds.is_partial[row], genome.cds.lacks_start[row]) == (
            gene.is_open or gene.phase > 0,
            gene.phase > 0,
        )
    assert genome.codon_totals.sum() == sum(len(gene.counted) // 3 for gene in genes.values() if not gene.is_pseudo)


@pytest.mark.parametrize("kind", FORMATS)
@given(seeds, st.sampled_from(["\n", "\r\n", "\r"]), st.booleans())
def test_a_genome_reads_back_the_same_in_every_format(kind, seed, newline, has_bom):
    random = randomness.Random(seed)
    contigs = annotated.random_genome(random)
    files = annotated.files_of(random, contigs)[kind]
    genome = read_back(files, lambda text: ("\ufeff" * has_bom + text.replace("\n", newline)).encode())
    assert genome.source.value == kind.split()[0]
    assert_same_genes(genome, contigs)
    if kind != "cds_fasta":
        assert [text.upper() for text in genome.dna.sequences().to_list()] == [contig.dna for contig in contigs]


@pytest.mark.parametrize("kind", FORMATS)
@settings(max_examples=25)
@given(seeds, st.integers(20, 700))
def test_a_genome_too_large_to_keep_reads_the_same_in_blocks(kind, seed, block):
    random = randomness.Random(seed)
    contigs = annotated.random_genome(random)
    with (
        mock.patch.object(compressed, "BLOCK_BYTES", block),
        mock.patch("regnum.storage.formats.flat_file.BLOCK_BYTES", block),
        mock.patch.object(dna, "KEPT_BYTES", 0),
    ):
        genome = read_back(annotated.files_of(random, contigs)[kind], lambda text: gzip.compress(text.encode()))
    assert_same_genes(genome, contigs)


@pytest.mark.filterwarnings("ignore::Bio.BiopythonParserWarning")
def test_biopython_finds_the_same_genes_in_what_the_writers_write(tmp_path):
    for seed in range(20):
        random = randomness.Random(seed)
        contigs = annotated.random_genome(random)
        (tmp_path / "g.embl").write_text(annotated.embl(random, contigs))
        found = [
            str(f.extract(r.seq))
            for r in SeqIO.parse(tmp_path / "g.embl", "embl")
            for f in r.features
            if f.type == "CDS"
        ]
        assert found == [gene.bases for contig in contigs for gene in contig.genes]


@pytest.mark.parametrize("kind", FORMATS)
@settings(max_examples=100)
@given(seeds)
def test_a_damaged_file_is_read_or_explained(kind, seed):
    random = randomness.Random(seed)
    files = annotated.files_of(random, annotated.random_genome(random))[kind]
    name = random.choice(list(files))
    for _ in range(random.randint(1, 4)):
        at, text = random.randrange(len(files[name]) + 1), files[name]
        junk = random.choice(["", "\n", "\t", "(", ")", ",", '"', "9" * 30, ">", "//\n", "=", ";", "\0", "-"])
        files[name] = text[:at] + junk + text[at + random.choice([0, 1, 50, 10**6]) :]
    try:
        genome = read_back(files)
    except RegnumError as error:
        assert "/g." in str(error) or "genome" in str(error)  # noqa: PT017
    else:
        assert len(genome.proteins.ids) == len(genome.genes) or genome.supplied_proteins
