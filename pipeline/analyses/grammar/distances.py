"""Cross-entropies and distances between all genomes, in tiles, and their neighbour-joining tree."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regnum.kernels.domains.cross_entropy import Languages, cross_entropies, excess, symmetric_distances
from regnum.kernels.phylo.joining import neighbour_joining
from regnum.kernels.phylo.tree import Tree
from regnum.pipeline.analyses.grammar.bigrams import read_bigrams
from regnum.pipeline.analyses.grammar.tables import BIGRAMS, ENTROPY
from regnum.pipeline.engine.costs import Cost
from regnum.pipeline.engine.notes import NOTES, note
from regnum.pipeline.engine.stages import AggregateStage, Part, PartStage, Text
from regnum.pipeline.engine.tiling import Tiling
from regnum.pipeline.genomes.trees import ROOT, rooted
from regnum.storage.formats.newick import format_newick
from regnum.storage.formats.phylip import write_distances
from regnum.storage.results.arrays import Layout, Tile
from regnum.storage.results.schema import Array, Column, Kind, Rows, Table, to_numpy
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.wording import counted

MOST_GENOMES = 20_000
TREE_FILE, MATRIX_FILE = "trees/grammar.nwk", "trees/grammar.distances.phy"
_FEWEST_TIPS, _MOST_AS_TEXT = 3, 2000
_SECONDS_PER_PAIR = 1.5e-6
_MEMORY_PER_PAIR, _DISK_PER_PAIR = 26, 26  # bytes

CROSS_ENTROPY = Array(
    "grammar_cross_entropy", "Bits per bigram of the row's genome, under the smoothed model of the column's", "float64"
)
DISTANCES = Array("grammar_distances", "From the cross-entropies of both directions; 0 if negative", "float64")

_N_GENOMES = Column("n_genomes", Kind.COUNT, "Genomes with domains")
_V = Column("vocabulary", Kind.TOTAL, "V: the words among which smoothing shares out the unseen bigrams")
_N_CLAMPED = Column("n_clamped", Kind.TOTAL, "Pairs of genomes whose distance was negative, and is set to 0")
VOCABULARY = Table(
    "grammar_vocabulary",
    "The one row for all genomes that are compared.",
    (_N_GENOMES, Column("n_words", Kind.COUNT, "Words that any of them has"), _V),
)
TILES = Table(
    "grammar_distance_tiles",
    "A tile of grammar_distances, on or below the diagonal.",
    (Column("tile", Kind.TEXT, "Its row and column among the tiles"), _N_CLAMPED),
)
TREES = Table(
    "grammar_trees",
    f"The neighbour-joining tree of grammar_distances. It is also the file {TREE_FILE}.",
    (
        _N_GENOMES,
        _V,
        Column("form", Kind.LABEL, "Of the distance: ratio, complement or difference"),
        _N_CLAMPED,
        Column("n_negative_branches", Kind.COUNT, "As joined, whether they were then kept or set to 0"),
        Column("negative_branches", Kind.LABEL, "keep, or zero"),
        Column("tree_length", Kind.FLOAT, "The sum of its branches"),
        ROOT,
        Column("newick", Kind.TEXT, "The tree"),
    ),
)


def distance_stages(vocabulary: int, form: str, negative_branches: str) -> list[PartStage]:
    """A `vocabulary` of 0 stands for the number of words that the genomes have."""
    return [CountWords(vocabulary), MeasureDistances(form), JoinGenomes(form, negative_branches)]


def tree_cost(n_genomes: int) -> Cost:
    per_pair = (_SECONDS_PER_PAIR, _MEMORY_PER_PAIR, _DISK_PER_PAIR)
    return Cost.of_pairs("the grammar tree", n_genomes, "genome", *per_pair, most=MOST_GENOMES)


def _with_domains(inputs: Snapshot) -> list[str]:
    rows = inputs.read(ENTROPY.name, ["genome_id", "n_domains"]).to_pylist()
    return [row["genome_id"] for row in rows if row["n_domains"]]


def _vocabulary(inputs: Snapshot) -> int:
    return int(inputs.read(VOCABULARY.name)["vocabulary"][0].as_py())


@dataclass(frozen=True)
class CountWords(AggregateStage):
    """Without a row of its table there are no distances, and a note says why."""

    vocabulary: int

    name: ClassVar = "grammar_vocabulary"
    version: ClassVar = 1
    inputs: ClassVar = (ENTROPY, BIGRAMS)
    outputs: ClassVar = (VOCABULARY, NOTES)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        n_genomes = len(_with_domains(inputs))
        if n_genomes < _FEWEST_TIPS:
            yield note(TREES, f"A tree needs {_FEWEST_TIPS} genomes with domains, and these results have {n_genomes}.")
        if n_genomes > MOST_GENOMES:
            yield note(
                TREES,
                f"There are no distances and no tree, since {n_genomes:,} genomes are more than the {MOST_GENOMES:,} "
                "that they are made for. Run on one genome of each species or genus, into another folder.",
            )
        if not 2 <= n_genomes <= MOST_GENOMES:
            return
        # Every word is the first of some bigram, and so is the start marker.
        firsts = [pc.unique(rows["first"]) for rows in inputs.row_groups(BIGRAMS.name, ["first"])]
        n_words = len(pc.unique(pa.chunked_array(firsts))) - 1
        if 0 < self.vocabulary < n_words:
            yield note(
                TREES,
                f"The genomes have {counted(n_words, 'word')}, more than the {self.vocabulary:,} of --vocabulary, so "
                "the distances use that number. Give a larger one to keep distances the same as genomes are added.",
            )
        yield VOCABULARY.rows(n_genomes=n_genomes, n_words=n_words, vocabulary=max(self.vocabulary, n_words))


@dataclass(frozen=True)
class MeasureDistances(PartStage):
    """A task reads the bigrams of its two blocks of genomes alone, and fills the tiles of both directions."""

    form: str

    name: ClassVar = "grammar_distances"
    version: ClassVar = 1
    inputs: ClassVar = (ENTROPY, BIGRAMS, VOCABULARY)
    outputs: ClassVar = (CROSS_ENTROPY, DISTANCES, TILES)

    def cost(self, inputs: Snapshot) -> Cost:
        return tree_cost(len(_with_domains(inputs)))

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        tiling = Tiling(len(_with_domains(inputs)) if inputs.has(VOCABULARY.name) else 0)
        return [
            Part(f"{one} {other}", index=(one, other), seconds=_SECONDS_PER_PAIR * tiling.n_pairs / len(tiling.tiles))
            for one, other in tiling.tiles
        ]

    def layouts(self, inputs: Snapshot) -> Mapping[Array, Layout]:
        genomes = _with_domains(inputs)
        return dict.fromkeys((CROSS_ENTROPY, DISTANCES), Tiling(len(genomes)).layout("genome_id", genomes))

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Tile | Rows]:
        (one, other), excesses = part.index, {}
        languages = _languages(inputs, sorted({one, other}))
        for targets, sources in {(one, other), (other, one)}:
            cross = cross_entropies(languages[targets], languages[sources])
            yield Tile(CROSS_ENTROPY, (targets, sources), cross)
            excesses[targets] = excess(cross, languages[targets].self_entropies(), self.form)
        distances, n_negative = symmetric_distances(excesses[one], excesses[other])
        yield Tile(DISTANCES, (one, other), distances)
        if one != other:
            yield Tile(DISTANCES, (other, one), distances.T)
        yield TILES.rows(tile=part.label, n_clamped=n_negative // 2 if one == other else n_negative)


def _languages(inputs: Snapshot, blocks: Sequence[int]) -> dict[int, Languages]:
    """By block, in ascending order. They are read together, so that they have the same columns."""
    genomes, vocabulary = _with_domains(inputs), _vocabulary(inputs)
    tiling = Tiling(len(genomes))
    wanted = [genome for block in blocks for genome in genomes[tiling.block(block)]]
    bigrams = read_bigrams(inputs, wanted, with_smoothed=True)
    assert bigrams.smoothed is not None
    return {
        block: Languages.of(bigrams.counts[rows], bigrams.smoothed[rows], bigrams.first, vocabulary)
        for block, rows in zip(blocks, map(tiling.block, range(len(blocks))), strict=True)
    }


@dataclass(frozen=True)
class JoinGenomes(AggregateStage):
    form: str
    negative_branches: str

    name: ClassVar = "grammar_trees"
    version: ClassVar = 1
    inputs: ClassVar = (ENTROPY, VOCABULARY, DISTANCES, TILES)
    outputs: ClassVar = (TREES,)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows | Text]:
        genomes, distances = _with_domains(inputs), np.asarray(inputs.array(DISTANCES.name)[:])
        if len(genomes) <= _MOST_AS_TEXT:
            write_distances(genomes, distances, file := io.BytesIO())
            yield Text(MATRIX_FILE, file.getvalue())
        if len(genomes) < _FEWEST_TIPS:
            return
        tree = neighbour_joining(distances, genomes)
        n_negative = np.count_nonzero(_rounded(tree).lengths < 0)
        if self.negative_branches == "zero":
            tree = replace(tree, lengths=np.maximum(tree.lengths, 0))
        with_root, root = rooted(tree)
        newick = format_newick(_rounded(with_root))
        yield TREES.rows(
            n_genomes=len(genomes),
            vocabulary=_vocabulary(inputs),
            form=self.form,
            n_clamped=to_numpy(inputs.read(TILES.name)["n_clamped"]).sum(),
            n_negative_branches=n_negative,
            negative_branches=self.negative_branches,
            tree_length=tree.total_length,
            root=root,
            newick=newick,
        )
        yield Text(TREE_FILE, newick.encode())


def _rounded(tree: Tree) -> Tree:
    return replace(tree, lengths=tree.lengths.round(10) + 0.0)  # adding 0 takes the sign from -0
