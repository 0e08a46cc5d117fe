import numpy as np
import pandas as pd
import pytest
from Bio.Seq import reverse_complement, translate

from regnum.kernels.codon.genetic_code import CODONS, genetic_code
from regnum.kernels.homology.dna_search import DnaSearch
from regnum.kernels.homology.thresholds import PRESETS, SEEDS
from regnum.kernels.text.spans import Spans
from support.proteins import ALIGNER, random_protein, read_fasta, relative

STRICT = PRESETS["strict"]
CODON_OF = dict(zip(genetic_code(11).amino_acids, CODONS, strict=True))
_rng = np.random.default_rng(3)
PROTEIN = random_protein(_rng, 300)
LEFT, RIGHT = random_protein(_rng, 400, "ACGT") + "TAA" * 20, "TAA" * 20 + random_protein(_rng, 500, "ACGT")


def gene_of(protein):
    return "".join(CODON_OF[residue] for residue in protein)


GENE = gene_of(PROTEIN)


def search(contigs, queries=(PROTEIN,), *, circular=False, code=11, wanted=None, seeds="fast"):
    wanted = np.ones(len(queries), bool) if wanted is None else np.array(wanted)
    searcher = DnaSearch(Spans.of(queries), STRICT, seeds)
    hits = searcher.search(Spans.of(contigs), np.full(len(contigs), circular), genetic_code(code), wanted)
    return pd.DataFrame(vars(hits))


def only_hit(contigs, **options):
    (hit,) = search(contigs, **options).itertuples()
    return hit


@pytest.fixture(params=[1, -1])
def strand(request):
    return request.param


def on(strand, dna):
    return dna if strand == 1 else reverse_complement(dna)


@pytest.mark.parametrize("shift", range(3))
@pytest.mark.parametrize("tail", range(3))
def test_a_gene_is_placed_in_every_frame(strand, shift, tail):
    hit = only_hit(["ACGT", "", (LEFT[shift:] + on(strand, GENE) + RIGHT[tail:]).lower()])
    start = len(LEFT) - shift + 1
    assert (hit.contig, hit.start, hit.end, hit.strand) == (2, start, start + 899, strand)
    assert (hit.coverage, hit.stops, hit.is_at_break) == (1, 0, False)
    assert hit.score == ALIGNER.score(PROTEIN, PROTEIN)


@pytest.mark.parametrize("seeds", SEEDS)
def test_hits_are_the_best_alignments_of_the_six_frames(seeds):
    rng = np.random.default_rng(0)
    queries = [random_protein(rng, length) for length in rng.integers(150, 300, 12)]
    genes = [gene_of(relative(rng, query[: rng.integers(120, 300)], 0.25, 3)) for query in queries[:9]]
    dna = "".join(on(rng.choice([1, -1]), gene) + random_protein(rng, rng.integers(60), "ACGT") for gene in genes)
    frames = [on(strand, dna)[shift:] for strand in (1, -1) for shift in range(3)]
    frames = [str(translate(frame[: len(frame) // 3 * 3])) for frame in frames]
    hits = search([dna], queries, seeds=seeds)
    assert hits["query"].tolist() == [*range(9)]
    for hit in hits.itertuples():
        query = queries[hit.query]
        assert hit.score == max(ALIGNER.score(query, frame) for frame in frames)
        found = str(translate(on(hit.strand, dna[hit.start - 1 : hit.end])))
        alignment = ALIGNER.align(query, found)[0]
        assert (alignment.score, found.count("*")) == (hit.score, hit.stops)
        assert hit.coverage == np.ptp(alignment.coordinates[0]) / len(query)


def test_a_stop_is_read_through_but_a_frameshift_is_not(strand):
    stopped = LEFT + on(strand, GENE[:450] + "TGA" + GENE[453:600] + "RAY" + GENE[603:]) + RIGHT
    assert (only_hit([stopped]).coverage, only_hit([stopped]).stops) == (1, 1)
    assert only_hit([stopped], code=4).stops == 0
    shifted = only_hit([LEFT + on(strand, GENE[:540] + GENE[541:]) + RIGHT])
    assert shifted.coverage == pytest.approx(0.6, abs=0.03)
    assert not shifted.is_at_break


def test_the_longest_alignment_beats_the_best():
    distant = gene_of(relative(np.random.default_rng(0), PROTEIN, 0.4))
    assert only_hit([LEFT + GENE[:720] + RIGHT, LEFT + distant + RIGHT]).contig == 1


@pytest.mark.parametrize("cut", [1, 449, 450, 899])
def test_a_gene_is_whole_across_the_origin(strand, cut):
    gene = on(strand, GENE)
    dna = gene[cut:] + RIGHT + LEFT + gene[:cut]
    hit = only_hit([dna], circular=True)
    assert (hit.start, hit.end, hit.strand, hit.coverage) == (len(dna) - cut + 1, len(dna) - cut + 900, strand, 1)


def test_a_small_circle_is_not_read_twice():
    unit = PROTEIN[:100]
    hit = only_hit([gene_of(unit)], queries=[unit * 2], circular=True)
    assert (hit.end - hit.start + 1, hit.coverage) == (300, 0.5)


@pytest.mark.parametrize(
    ("contigs", "is_at_break"),
    [
        ([LEFT + GENE[:500]], True),
        ([GENE[400:] + RIGHT], True),
        ([GENE[200:700]], True),
        ([LEFT + GENE[:450], GENE[450:] + RIGHT], True),
        ([LEFT + GENE[:450] + RIGHT[:30]], True),
        ([LEFT + GENE[:450] + RIGHT[:33]], False),
        ([LEFT + GENE[:450] + "n" * 100 + GENE[450:] + RIGHT], True),
        ([LEFT + GENE[:450] + "NN" + RIGHT], False),
        ([GENE[:450] + RIGHT], False),  # the end at the break is complete
        ([LEFT + "N" * 50 + GENE[:450] + RIGHT], False),
        ([GENE[60:450] + RIGHT], False),  # and here the other end lacks too much
        ([LEFT + GENE[:840]], False),  # whole enough
        ([LEFT + GENE[:600] + RIGHT, LEFT + GENE[:450]], True),  # another copy may be whole
        ([LEFT + GENE + RIGHT, LEFT + GENE[:450]], False),
    ],
)
def test_breaks_are_told_from_truncations(strand, contigs, is_at_break):
    assert only_hit([on(strand, each) for each in contigs]).is_at_break == is_at_break


def test_the_origin_of_a_circle_is_no_break():
    assert not only_hit([RIGHT + LEFT + GENE[:450]], circular=True).is_at_break
    assert only_hit(["N" * 20 + RIGHT + LEFT + GENE[:450]], circular=True).is_at_break


def test_only_wanted_queries_are_reported_and_nothing_is_too_little():
    dna = LEFT + GENE + RIGHT
    assert search([dna], ["", PROTEIN, "XXXX", PROTEIN], wanted=[True, False, True, True])["query"].tolist() == [3]
    assert search([dna], wanted=[False]).empty
    assert search([dna], []).empty
    for contigs in ([], [""], ["A", "AC", "ACG"], ["N" * 5000]):
        assert search(contigs).empty
        assert search(contigs, circular=True).empty
    with pytest.raises(ValueError, match="every query wanted or not"):
        search([dna], wanted=[True, True])


def test_states_are_those_of_tblastn(shared):
    folder = shared / "reference/flux"
    proteins, genes = read_fasta(folder / "hpylori.proteins.faa.gz"), pd.read_table(folder / "hpylori.genes.tsv.gz")
    tables = [pd.read_table(folder / f"hpylori.states{kind}.tsv", index_col=0) for kind in ("", ".unfiltered")]
    families = tables[0].index
    queries = [proteins[gene] for gene in genes[genes.is_query == 1].set_index("family").gene[families]]
    is_same = []
    for genome in tables[0]:
        wanted = ~families.isin(genes.family[genes.genome == genome])
        hits = search(read_fasta(shared / f"data/flux/hpylori/{genome}.fasta.gz").values(), queries, wanted=wanted)
        states = np.full(len(families), "a")
        states[hits["query"]] = np.where(hits.coverage >= STRICT.coverage, "p", "f")
        is_same.append([(table[genome] == states)[wanted] for table in tables])
    filtered, unfiltered = np.hstack(is_same).mean(axis=1)
    assert filtered >= 0.92
    assert unfiltered >= 0.96
