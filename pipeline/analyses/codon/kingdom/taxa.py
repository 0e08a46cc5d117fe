"""D by taxon, and how fast it changes with taxonomic distance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from regnum.kernels.arrays import Floats, Ints, Ints2
from regnum.kernels.stats.differences import gaps_at, median_gaps_by_level, neighbour_test
from regnum.kernels.stats.quantiles import FIVE_NUMBERS, five_numbers
from regnum.pipeline.analyses.codon.distance import DISTANCE
from regnum.pipeline.engine.ledger import SAMPLES
from regnum.pipeline.engine.notes import NOTES, note
from regnum.pipeline.engine.stages import AggregateStage, Part, random_stream
from regnum.pipeline.genomes.groups import FIVE_NUMBER_COLUMNS, GROUP_NAME, NEEDS_LINEAGES, Samples
from regnum.pipeline.genomes.trees import SUPPLIED_TREE, stored_tree
from regnum.storage.formats.gtdb import RANKS
from regnum.storage.results.schema import Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot

FEWEST_GENOMES = 8
_FARTHEST, _WITH_HISTOGRAM, _MOST_BINS = 50, (1, 10, 25), 25

_APART = Column("places_apart", Kind.COUNT, "How far apart the two genomes of a pair stand in the list")
_PAIRS = Column("pairs", Kind.TOTAL, "Pairs of genomes")
_MEDIAN_GAP = Column("median_abs_diff", Kind.FLOAT, "The median difference in D within a pair")
BY_TAXON = Table(
    "codon_d_by_taxon",
    "D, by the estimator of --estimator, over the genomes of one taxon.",
    (
        Column("rank", Kind.LABEL, "A rank, or group for the groups of --group-by"),
        Column("taxon", Kind.TEXT, "Its name"),
        Column("n_genomes", Kind.COUNT, "Genomes that have a value"),
        *FIVE_NUMBER_COLUMNS,
    ),
)
BY_OFFSET = Table(
    "codon_d_by_offset",
    "Differences in D along a list of the genomes in which kin stand together.",
    (
        GROUP_NAME,
        Column("ordered_by", Kind.LABEL, "tree, if that holds nine tenths of the group, or lineage"),
        _APART,
        _PAIRS,
        _MEDIAN_GAP,
        Column("p", Kind.FLOAT, "For neighbours: the share of 999 shuffled lists in which they are as alike"),
    ),
)
OFFSET_HISTOGRAM = Table(
    "codon_d_offset_histogram",
    "A bin of those differences, at 1, 10 or 25 places apart.",
    (GROUP_NAME, _APART, Column("abs_diff", Kind.FLOAT, "The middle of the bin"), _PAIRS),
)
BY_SHARED_RANK = Table(
    "codon_d_by_shared_rank",
    "Differences in D between all pairs of genomes that have a lineage, by the lowest rank that they share.",
    (GROUP_NAME, Column("shared_rank", Kind.LABEL, "That rank, or none"), _PAIRS, _MEDIAN_GAP),
)


@dataclass(frozen=True)
class DistanceByTaxon(AggregateStage):
    estimator: str
    group_by: str
    seed: int

    name: ClassVar = "codon_d_by_taxon"
    version: ClassVar = 1
    inputs: ClassVar = (DISTANCE, SAMPLES)
    outputs: ClassVar = (BY_TAXON, BY_OFFSET, OFFSET_HISTOGRAM, BY_SHARED_RANK, NOTES)

    @property
    def optional_inputs(self) -> Sequence[Table]:
        return (SUPPLIED_TREE,)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        samples = Samples(inputs, self.group_by, among=DISTANCE)
        (d,) = inputs.grid(DISTANCE.name, [self.estimator], genome_id=samples.ids)
        for rank, taxa in {"group": samples.group_names, **{rank: samples.taxa(rank) for rank in RANKS}}.items():
            yield _taxon_rows(rank, taxa, d)

        has_lineage = np.array(list(map(any, samples.lineages)))
        if not has_lineage.any():
            yield note(BY_TAXON, f"D by taxon is left out. {NEEDS_LINEAGES}")
        tree = stored_tree(inputs, samples.ids)
        tips = tree.tips if tree else np.full(len(d), -1)
        place_by_lineage = np.argsort(sorted(range(len(d)), key=samples.lineages.__getitem__))
        clades, n_lists = _clades(samples.lineages), 0
        for group, genomes in samples.groups.items():
            genomes = genomes[~np.isnan(d[genomes])]
            classified, in_tree = genomes[has_lineage[genomes]], genomes[tips[genomes] >= 0]
            if len(classified) >= FEWEST_GENOMES:
                n_pairs, medians = median_gaps_by_level(d[classified], clades[:, classified])
                ranks, occur = np.array(["none", *RANKS]), n_pairs > 0
                yield BY_SHARED_RANK.rows(
                    group_name=group, shared_rank=ranks[occur], pairs=n_pairs[occur], median_abs_diff=medians[occur]
                )
            by_tree = len(in_tree) >= 0.9 * len(classified)
            listed, places = (in_tree, tips) if by_tree else (classified, place_by_lineage)
            if len(listed) >= FEWEST_GENOMES:
                n_lists += 1
                yield from self._offset_rows(
                    group, "tree" if by_tree else "lineage", d[listed[np.argsort(places[listed])]]
                )
        if not n_lists:
            yield note(
                BY_OFFSET,
                f"Setting D against taxonomic distance needs {FEWEST_GENOMES} genomes with a lineage, or with a tip "
                "in --tree.",
            )

    def _offset_rows(self, group: str, order: str, d: Floats) -> Iterator[Rows]:
        offsets = np.arange(1, min(_FARTHEST, len(d) - 1) + 1)
        p = neighbour_test(d, random_stream(self.seed, self.name, group))
        yield BY_OFFSET.rows(
            group_name=group,
            ordered_by=order,
            places_apart=offsets,
            pairs=len(d) - offsets,
            median_abs_diff=[np.median(gaps_at(d, offset)) for offset in offsets.tolist()],
            p=np.where(offsets == 1, p, np.nan),
        )
        for offset in (each for each in _WITH_HISTOGRAM if each < len(d)):
            counts, edges = np.histogram(gaps_at(d, offset), min(_MOST_BINS, 2 + len(d) // 3), (0, np.ptp(d) or 1))
            yield OFFSET_HISTOGRAM.rows(
                group_name=group, places_apart=offset, abs_diff=(edges[1:] + edges[:-1]) / 2, pairs=counts
            )


def _taxon_rows(rank: str, taxa: Sequence[str], d: Floats) -> Rows:
    names, numbers = np.unique(np.array(taxa, object), return_inverse=True)
    sizes, quantiles = five_numbers(d, numbers, len(names))
    shown = (names != "") & (sizes > 0)
    columns = dict(zip(FIVE_NUMBERS, quantiles[:, shown], strict=True))
    return BY_TAXON.rows(rank=rank, taxon=names[shown], n_genomes=sizes[shown], **columns)


def _clades(lineages: Sequence[tuple[str, ...]]) -> Ints2:
    """A number for each genome's taxon, in a row per rank below a first row that all share.

    At a blank rank a genome stands with those that share its next lower name, and if there is none, alone.
    """
    numbers: dict[object, int] = {}
    taxa: list[object] = list(range(len(lineages)))
    rows: list[Ints] = []
    for depth in range(len(RANKS), 0, -1):
        taxa = [each[:depth] if each[depth - 1] else below for each, below in zip(lineages, taxa, strict=True)]
        rows.append(np.array([numbers.setdefault(taxon, len(numbers)) for taxon in taxa]))
    return np.array([np.zeros(len(lineages), np.int64), *reversed(rows)])
