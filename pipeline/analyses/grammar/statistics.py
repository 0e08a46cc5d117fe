"""The entropies by taxon: their distributions, their lines against genome size, and tests between groups."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from regnum.kernels.arrays import Floats, Ints
from regnum.kernels.stats.densities import bhattacharyya, density_peak, discordance
from regnum.kernels.stats.permutation import holm, median_test
from regnum.kernels.stats.quantiles import FIVE_NUMBERS, five_numbers
from regnum.kernels.stats.regression import UndefinedFitError, least_squares
from regnum.pipeline.analyses.grammar.tables import ENTROPY
from regnum.pipeline.engine.ledger import SAMPLES
from regnum.pipeline.engine.notes import NOTES, note
from regnum.pipeline.engine.stages import AggregateStage, Part, PartStage
from regnum.pipeline.genomes.groups import ALL, FIVE_NUMBER_COLUMNS, NEEDS_LINEAGES, UNCLASSIFIED, Samples, members
from regnum.storage.results.schema import Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot

FITTED = ("h_unigram", "h_bigram")
TESTED = (*FITTED, "gain", "gain_architecture", "gain_combination")
SUMMARISED = (
    *TESTED,
    *("h_shuffled", "h_unigram_no_markers", "h_bigram_no_markers", "gain_no_markers"),
    *("good_turing_slope", "word_slope", "bigram_slope"),
)
SIZES = ("n_word_types", "n_domains", "n_proteins", "n_residues")
FEWEST_GENOMES = 3
_MOST_FITTED, _MOST_TESTED = 200, 15  # groups of one rank

_RANK = Column("rank", Kind.LABEL, "all, domain (the superkingdom), phylum, or group for the groups of --group-by")
_TAXON = Column("taxon", Kind.LABEL, f"Its name, or '{ALL}'")
_MEASURE = Column("measure", Kind.LABEL, f"A column of {ENTROPY.name}")
_N_GENOMES = Column("n_genomes", Kind.COUNT, "Those of the taxon that have a value")
SUMMARIES = Table(
    "grammar_groups",
    "The distribution of an entropy or a slope over the genomes of one taxon.",
    (
        _RANK,
        _TAXON,
        _MEASURE,
        _N_GENOMES,
        *FIVE_NUMBER_COLUMNS,
        Column("peak", Kind.FLOAT, f"Where its density is highest; null for under {FEWEST_GENOMES} genomes"),
    ),
)
REGRESSIONS = Table(
    "grammar_regressions",
    f"The least-squares line of an entropy on a size. Null for under {FEWEST_GENOMES} genomes, or with no scatter.",
    (
        _RANK,
        _TAXON,
        _MEASURE,
        Column("size", Kind.LABEL, ", ".join(SIZES)),
        Column("scale", Kind.LABEL, "Of the size: log10, or linear"),
        _N_GENOMES,
        Column("intercept", Kind.FLOAT, "In bits"),
        Column("slope", Kind.FLOAT, "In bits for a tenfold size, or for one more"),
        Column("slope_se", Kind.FLOAT, "Its standard error"),
        Column("r2", Kind.FLOAT, "The share of variance explained"),
        Column("p", Kind.FLOAT, "Of no slope, were genomes independent"),
    ),
)
TESTS = Table(
    "grammar_tests",
    f"An entropy in two taxa of one rank. Null if either has under {FEWEST_GENOMES} genomes.",
    (
        _RANK,
        _MEASURE,
        Column("taxon", Kind.LABEL, "The larger"),
        Column("other", Kind.LABEL, "The smaller"),
        _N_GENOMES,
        Column("n_other", Kind.COUNT, "Those of the other"),
        Column("difference", Kind.FLOAT, "The taxon's median less the other's"),
        Column("p", Kind.FLOAT, "Of so large a difference, either way, with labels permuted. It ignores phylogeny"),
        Column("p_holm", Kind.FLOAT, "Adjusted for all pairs of this rank and measure"),
        Column("n_splits", Kind.TOTAL, "The permutations"),
        Column("is_exact", Kind.FLAG, "Whether they were all that there are"),
        Column("bhattacharyya", Kind.FLOAT, "The overlap of the two histograms, from 0 to 1"),
        Column("bhattacharyya_distance", Kind.FLOAT, "Minus its natural log; null if there is no overlap"),
        Column("n_bins", Kind.TOTAL, "Of those histograms"),
        Column("discordance", Kind.FLOAT, "The share of pairs of genomes that are ordered against the medians"),
    ),
)


def statistics_stages(group_by: str, seed: int) -> list[PartStage]:
    return [Summarise(group_by), Regress(group_by), CompareGroups(group_by, seed)]


def taxa_by_rank(samples: Samples) -> dict[str, list[str]]:
    """Each genome's taxon, which may be empty."""
    everyone, groups = [ALL] * len(samples.ids), samples.group_names
    return {"all": everyone, "domain": samples.taxa("domain"), "group": groups, "phylum": samples.taxa("phylum")}


@dataclass(frozen=True)
class _ByTaxon(AggregateStage):
    group_by: str

    version: ClassVar = 1
    inputs: ClassVar = (ENTROPY, SAMPLES)

    def read(self, inputs: Snapshot, columns: Sequence[str]) -> tuple[dict[str, Floats], dict[str, dict[str, Ints]]]:
        """The columns; and by rank, each taxon's genomes that have domains, the largest taxon first."""
        samples = Samples(inputs, self.group_by, among=ENTROPY)
        n_domains, *values = inputs.grid(ENTROPY.name, ["n_domains", *columns], genome_id=samples.ids)
        taxa = {
            rank: members(name if n else "" for name, n in zip(names, n_domains, strict=True))
            for rank, names in taxa_by_rank(samples).items()
        }
        known = {rank: own for rank, own in taxa.items() if own.keys() - {UNCLASSIFIED}}
        return dict(zip(columns, values, strict=True)), known


@dataclass(frozen=True)
class Summarise(_ByTaxon):
    name: ClassVar = "grammar_groups"
    outputs: ClassVar = (SUMMARIES, NOTES)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        columns, ranks = self.read(inputs, SUMMARISED)
        if list(ranks) == ["all"]:
            yield note(SUMMARIES, f"Entropies by taxon, and tests between taxa, are left out. {NEEDS_LINEAGES}")
        for (rank, taxa), (measure, values) in itertools.product(ranks.items(), columns.items()):
            each = [_known(values[genomes]) for genomes in taxa.values()]
            numbers = np.repeat(np.arange(len(each)), list(map(len, each)))
            sizes, quantiles = five_numbers(np.concatenate(each), numbers, len(each))
            yield SUMMARIES.rows(
                rank=rank,
                taxon=list(taxa),
                measure=measure,
                n_genomes=sizes,
                **dict(zip(FIVE_NUMBERS, quantiles, strict=True)),
                peak=[density_peak(own) if len(own) >= FEWEST_GENOMES else None for own in each],
            )


@dataclass(frozen=True)
class Regress(_ByTaxon):
    name: ClassVar = "grammar_regressions"
    outputs: ClassVar = (REGRESSIONS, NOTES)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        columns, ranks = self.read(inputs, (*FITTED, *SIZES))
        if not ranks:
            return
        everyone = ranks["all"][ALL]
        if len(everyone) < FEWEST_GENOMES:
            yield note(REGRESSIONS, f"A line of entropy against size needs {FEWEST_GENOMES} genomes with domains.")
        elif lacking := [
            f"{size} for {n:,}" for size in SIZES if (n := np.count_nonzero(~(columns[size][everyone] > 0)))
        ]:
            yield note(
                REGRESSIONS,
                f"Of {len(everyone):,} genomes, these sizes are unknown: {', '.join(lacking)}. Lines against them "
                "leave those genomes out. Give their proteins, or the sheet columns total_proteins and total_residues.",
            )
        for rank, taxa in ranks.items():
            yield from _note_of_largest(REGRESSIONS, "Lines are fitted for", rank, len(taxa), _MOST_FITTED)
            yield REGRESSIONS.records(
                [
                    {"rank": rank, "taxon": taxon, "measure": measure, "size": size, "scale": scale}
                    | _line(columns[size][genomes], columns[measure][genomes], scale)
                    for taxon, genomes in itertools.islice(taxa.items(), _MOST_FITTED)
                    for measure, size, scale in itertools.product(FITTED, SIZES, ("log10", "linear"))
                ]
            )


def _line(sizes: Floats, entropies: Floats, scale: str) -> dict[str, Any]:
    x, y = sizes[sizes > 0], entropies[sizes > 0]
    try:
        fit = least_squares((np.log10(x) if scale == "log10" else x)[:, None], y, least_freedom=FEWEST_GENOMES - 2)
    except UndefinedFitError:
        return {"n_genomes": len(x)}
    (intercept, slope), error, p = fit.estimates, fit.errors[1], fit.p[1]
    return {"n_genomes": len(x), "intercept": intercept, "slope": slope, "slope_se": error, "r2": fit.r2, "p": p}


@dataclass(frozen=True)
class CompareGroups(_ByTaxon):
    seed: int

    name: ClassVar = "grammar_tests"
    version: ClassVar = 2
    outputs: ClassVar = (TESTS, NOTES)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        columns, ranks = self.read(inputs, TESTED)
        compared = {rank: taxa for rank, taxa in ranks.items() if rank != "all"}
        n_large = [sum(len(each) >= FEWEST_GENOMES for each in taxa.values()) for taxa in compared.values()]
        if compared and max(n_large) < 2:
            yield note(
                TESTS,
                f"A test needs two superkingdoms, groups or phyla with {FEWEST_GENOMES} genomes each. --group-by "
                "chooses another rank, or a column of the sample sheet.",
            )
        for rank, taxa in compared.items():
            yield from _note_of_largest(TESTS, "Tests are made between", rank, len(taxa), _MOST_TESTED)
            pairs = list(itertools.combinations(itertools.islice(taxa, _MOST_TESTED), 2))
            own = {(each, taxon): _known(columns[each][genomes]) for each in columns for taxon, genomes in taxa.items()}
            tests = {  # pair by pair, so that its measures share their random splits
                (measure, one, other): _test(own[measure, one], own[measure, other], self.seed)
                for one, other in pairs
                for measure in columns
            }
            for measure in columns:
                rows = [
                    {"rank": rank, "measure": measure, "taxon": one, "other": other} | tests[measure, one, other]
                    for one, other in pairs
                ]
                adjusted = holm(np.array([row.get("p", np.nan) for row in rows]))
                yield TESTS.records([row | {"p_holm": p} for row, p in zip(rows, adjusted, strict=True)])


def _test(one: Floats, other: Floats, seed: int) -> dict[str, Any]:
    sizes = {"n_genomes": len(one), "n_other": len(other)}
    if min(sizes.values()) < FEWEST_GENOMES:
        return sizes
    overlap, n_bins = bhattacharyya(one, other)
    return {
        **sizes,
        "difference": np.median(one) - np.median(other),
        **median_test(one, other, seed)._asdict(),
        "bhattacharyya": overlap,
        "bhattacharyya_distance": math.log(1 / overlap) if overlap else None,
        "n_bins": n_bins,
        "discordance": discordance(one, other),
    }


def _note_of_largest(topic: Table, what: str, rank: str, n_taxa: int, most: int) -> Iterator[Rows]:
    if n_taxa > most:
        taxa = {"domain": "superkingdoms", "group": "groups", "phylum": "phyla"}[rank]
        yield note(topic, f"{what} the {most} largest of the {n_taxa:,} {taxa}. {SUMMARIES.name} describes them all.")


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]
