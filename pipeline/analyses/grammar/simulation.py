"""Write the domain hits of simulated proteomes, whose lineages and signatures are known."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from regnum.kernels.arrays import Ints, Ints2, Vector
from regnum.kernels.domains.simulation import (
    N_CLANS,
    N_FAMILIES,
    NO_DOMAIN,
    Lineage,
    Vocabulary,
    plant_bigrams,
    simulate_proteomes,
)
from regnum.storage.paths import PathLike

# Genomes of each domain, kingdom and phylum at the paper's size. A small simulation fills the first ones first.
_PHYLA = {
    ("Bacteria", "", "Proteobacteria"): 1345,
    ("Eukaryota", "Metazoa", "Chordata"): 84,
    ("Archaea", "", "Euryarchaeota"): 111,
    ("Bacteria", "", "Firmicutes"): 1050,
    ("Eukaryota", "Fungi", "Ascomycota"): 127,
    ("Archaea", "", "Crenarchaeota"): 36,
    ("Eukaryota", "Viridiplantae", "Streptophyta"): 57,
    ("Bacteria", "", "Actinobacteria"): 850,
    ("Eukaryota", "Metazoa", "Arthropoda"): 70,
    ("Eukaryota", "Fungi", "Basidiomycota"): 60,
    ("Bacteria", "", "Bacteroidetes"): 560,
    ("Archaea", "", "Thaumarchaeota"): 40,
    ("Eukaryota", "", "Apicomplexa"): 50,
    ("Bacteria", "", "Cyanobacteria"): 214,
    ("Bacteria", "", "Spirochaetes"): 140,
}
_FIRST_GENOMES = 3  # of a phylum, before any gets more
_SIZES = {"Bacteria": 1.0, "Archaea": 0.65, "Eukaryota": 3.2}
_LENGTHENING = {"Bacteria": 1.0, "Archaea": 0.95, "Eukaryota": 1.2}
_MOST_DOMAINS = 200_000  # in a genome
_WITH_DOMAINS = 0.8  # of the proteins
_OVERLAPPED = 0.15  # of the domains, by a weaker hit
_N_TERMS, _WITH_TERMS = 1500, 0.4  # of the families
_LARGEST_NUMBER = 9999  # a coordinate, or a score in tenths of a bit

_DOMTBLOUT_HEADER = (
    b"# target name accession tlen query name accession qlen E-value score bias # of c-Evalue i-Evalue score bias "
    b"from to from to from to acc description of target\n"
)
_DOMTBLOUT_TRAILER = (
    b"#\n# Program:         hmmsearch\n# Pipeline mode:   SEARCH\n"
    b"# Option settings: hmmsearch --cut_ga --domtblout simulated.domtblout simulated.hmm simulated.faa\n# [ok]\n"
)


@dataclass(frozen=True, eq=False)
class SimulatedAnnotations:
    """The truth. All that is by genome is in the order of `genomes`.

    Attributes
    ----------
    lineages
        Domain, kingdom and phylum.
    n_architectures, n_domains
        The proteins with a domain, and their domains without the weaker hits that overlap them.
    planted
        By clade, the bigrams that all its genomes have and no others.
    planted_terms
        By clade, a GO term that only the second words of those bigrams have.
    """

    genomes: tuple[str, ...]
    lineages: tuple[Lineage, ...]
    files: tuple[Path, ...]
    n_architectures: Ints
    n_domains: Ints
    planted: dict[str, tuple[tuple[str, str], ...]]
    planted_terms: dict[str, str]
    samples: Path
    clans: Path
    pfam2go: Path


class _Hits(NamedTuple):
    protein: Ints
    protein_length: Ints
    family: Ints
    start: Ints
    end: Ints
    score: Ints  # in tenths of a bit


def simulate_annotations(
    folder: PathLike,
    n_genomes: int,
    *,
    n_domains: int = 4800,
    seed: int = 0,
    layout: Literal["hmmsearch", "table"] = "hmmsearch",
) -> SimulatedAnnotations:
    """Write `samples.tsv`, `clans.tsv`, `pfam2go.txt`, and in `annotations/` a file of hits for each genome.

    Parameters
    ----------
    n_genomes
        At 4,794 the three domains of life have the paper's numbers.
    n_domains
        The mean of a genome. A eukaryote has about three times as many as a bacterium.
    layout
        That of `hmmsearch --cut_ga --domtblout`, or a plain table. One seed gives the same hits in both.
    """
    if n_genomes < 1 or not 1 <= n_domains <= _MOST_DOMAINS:
        raise ValueError(f"a simulation needs a genome, and from 1 to {_MOST_DOMAINS:,} domains in each")
    random, root = np.random.default_rng(seed), Path(folder)
    lineages = _lineages(n_genomes)
    genomes = tuple(f"genome{number:0{len(str(n_genomes))}}" for number in range(1, n_genomes + 1))
    sizes = np.array([_SIZES[lineage[0]] for lineage in lineages]) * random.lognormal(0, 0.3, n_genomes)
    sizes = np.rint(sizes * n_domains / sizes.mean()).astype(np.int64).clip(1, _MOST_DOMAINS)
    vocabulary = Vocabulary.drawn(random)
    planted = plant_bigrams(lineages, vocabulary, random)

    (root / "annotations").mkdir(parents=True, exist_ok=True)
    suffix, text_of = {"hmmsearch": ("hmmsearch.domtblout", _domtblout), "table": ("table.tsv", _table)}[layout]
    files = tuple(root / "annotations" / f"{genome}.{suffix}" for genome in genomes)
    n_architectures, n_placed = np.zeros((2, n_genomes), np.int64)
    for genome, proteins in simulate_proteomes(lineages, sizes, _LENGTHENING, vocabulary, planted, random):
        n_architectures[genome], n_placed[genome] = len(proteins), (proteins != NO_DOMAIN).sum()
        files[genome].write_bytes(text_of(genomes[genome], _hits(proteins, vocabulary, random)))

    words = [f"CL{word + 1:04}" for word in range(N_CLANS)]
    words += [_accession(family) for family in np.flatnonzero(vocabulary.word_of >= N_CLANS).tolist()]
    named = {clade: tuple((words[a], words[b]) for a, b in pairs) for clade, pairs in planted.items()}
    terms = {clade: f"GO:{9_000_000 + number}" for number, clade in enumerate(planted)}
    sheet = (
        "\t".join([genome, f"annotations/{file.name}", *lineage, str(round(count / _WITH_DOMAINS))])
        for genome, file, lineage, count in zip(genomes, files, lineages, n_architectures.tolist(), strict=True)
    )
    return SimulatedAnnotations(
        genomes, lineages, files, n_architectures, n_placed, named, terms,
        samples=_write(root / "samples.tsv", ["genome_id\tpath\tdomain\tkingdom\tphylum\ttotal_proteins", *sheet]),
        clans=_write(root / "clans.tsv", _clan_rows(vocabulary)),
        pfam2go=_write(root / "pfam2go.txt", _pfam2go_rows(named, terms, random)),
    )  # fmt: skip


def _lineages(n_genomes: int) -> tuple[Lineage, ...]:
    counts = (n_genomes - _FIRST_GENOMES * np.arange(len(_PHYLA))).clip(0, _FIRST_GENOMES)
    shares = np.cumsum(np.array([*_PHYLA.values()]) - _FIRST_GENOMES)
    counts += np.diff(shares * (n_genomes - counts.sum()) // shares[-1], prepend=0)
    return tuple(lineage for lineage, count in zip(_PHYLA, counts, strict=True) for _ in range(count))


def _hits(proteins: Ints2, vocabulary: Vocabulary, random: np.random.Generator) -> _Hits:
    """The domains and the weaker hits on them, by family as hmmsearch lists them."""
    protein, place = np.nonzero(proteins != NO_DOMAIN)
    family = proteins[protein, place]
    lengths = vocabulary.lengths[family]
    spans = np.zeros_like(proteins)
    spans[protein, place] = lengths + random.integers(10, 40, len(family))
    ends = spans.cumsum(axis=1)
    end = ends[protein, place]
    score = 300 + (lengths * random.uniform(1, 12, len(family))).astype(np.int64)
    true = np.array([protein, ends[protein, -1] + 15, family, end - lengths + 1, end, score])
    weak = _Hits(*true[:, random.random(len(family)) < _OVERLAPPED])
    rival = vocabulary.families_of(vocabulary.word_of[weak.family], random)
    rival = np.where(rival == weak.family, random.integers(N_FAMILIES // 2, size=len(rival)), rival)
    both = np.hstack([true, weak._replace(family=rival, start=weak.start + 5, end=weak.end + 5, score=weak.score - 80)])
    return _Hits(*both[:, np.argsort(both[2].astype(np.uint16), kind="stable")])


def _domtblout(genome: str, hits: _Hits) -> bytes:
    integers, scores, evalues = _numbers()
    start, end, length = integers[hits.start], integers[hits.end], integers[hits.end - hits.start + 1]
    score, evalue = scores[hits.score], evalues[hits.score]
    rows = _side_by_side(
        f"{genome}_p", _digits(hits.protein), "   -         ", integers[hits.protein_length], " ",
        _families()[0][hits.family], length, evalue, score, "   0.0   1   1", evalue, evalue, score, "   0.0     1",
        length, start, end, start, end, " 0.95 simulated protein\n",
    )  # fmt: skip
    return _DOMTBLOUT_HEADER + rows + _DOMTBLOUT_TRAILER


def _table(genome: str, hits: _Hits) -> bytes:
    integers, scores, evalues = _numbers()
    rows = _side_by_side(
        f"{genome}_p", _digits(hits.protein), "\t", _families()[1][hits.family], "\t", integers[hits.start], "\t",
        integers[hits.end], "\t", scores[hits.score], "\t", evalues[hits.score], "\n",
    )  # fmt: skip
    return b"protein\tpfam\tstart\tend\tscore\tevalue\n" + rows.translate(None, b" ")


def _side_by_side(*columns: str | Vector) -> bytes:
    """Rows of text from columns that each have one width, many times faster than formatting each row."""
    arrays = [np.asarray(column, dtype=np.bytes_) for column in columns]
    rows = np.empty(max(array.size for array in arrays), [("", array.dtype) for array in arrays])
    for name, array in zip(rows.dtype.names or (), arrays, strict=True):
        rows[name] = array
    return rows.tobytes()


def _digits(numbers: Ints) -> Vector:
    digits = numbers[:, None] // 10 ** np.arange(len(str(_MOST_DOMAINS)))[::-1] % 10 + ord("0")
    return np.asarray(digits.astype(np.uint8).view(f"S{digits.shape[1]}")[:, 0])


@cache
def _numbers() -> tuple[Vector, Vector, Vector]:
    """The text of each integer, and of the score and E-value of so many tenths of a bit."""
    numbers = range(_LARGEST_NUMBER + 1)
    return (
        np.array([f"{number:6}" for number in numbers], np.bytes_),
        np.array([f"{number / 10:7.1f}" for number in numbers], np.bytes_),
        np.array([f"{1000 * 2 ** (-number / 10):10.2g}" for number in numbers], np.bytes_),
    )


@cache
def _families() -> tuple[Vector, Vector]:
    """Each family's name with its accession, and its accession alone."""
    accessions = [_accession(family) for family in range(N_FAMILIES)]
    named = [f"{_name(accession):20} {accession}.1 " for accession in accessions]
    return np.array(named, np.bytes_), np.array(accessions, np.bytes_)


def _accession(family: int) -> str:
    return f"PF{family + 1:05}"


def _name(accession: str) -> str:
    return f"Family_{int(accession[2:])}"


def _clan_rows(vocabulary: Vocabulary) -> Iterator[str]:
    for family, word in enumerate(vocabulary.word_of.tolist()):
        accession, clan = _accession(family), f"CL{word + 1:04}\tClan_{word + 1}" if word < N_CLANS else "\t"
        yield f"{accession}\t{clan}\t{_name(accession)}\tSimulated family {family + 1}"


def _pfam2go_rows(
    planted: dict[str, tuple[tuple[str, str], ...]], terms: dict[str, str], random: np.random.Generator
) -> Iterator[str]:
    yield "!description: simulated families and terms"
    for family in np.flatnonzero(random.random(N_FAMILIES) < _WITH_TERMS).tolist():
        accession = _accession(family)
        for term in np.unique((_N_TERMS ** random.random(3)).astype(np.int64)).tolist():
            yield f"Pfam:{accession} {_name(accession)} > GO:simulated function {term} ; GO:{term:07}"
    for clade, pairs in planted.items():
        for _, accession in pairs:
            yield f"Pfam:{accession} {_name(accession)} > GO:simulated mark of {clade} ; {terms[clade]}"


def _write(path: Path, lines: Iterable[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path
