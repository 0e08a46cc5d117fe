"""The genomes whose headline numbers stand far from those of their nearest kin."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from regnum.kernels.arrays import Floats, Ints
from regnum.kernels.stats.outliers import group_medians, group_spreads
from regnum.kernels.stats.permutation import benjamini_hochberg
from regnum.pipeline import registry
from regnum.pipeline.analyses.compare.profiles import PROFILES, headlines_of
from regnum.pipeline.engine.stages import Part, PartStage
from regnum.pipeline.genomes.groups import ALL
from regnum.storage.formats.gtdb import RANKS
from regnum.storage.results.log import State
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table, to_numpy
from regnum.storage.results.snapshot import Snapshot

FEWEST_PEERS, LEAST_Z, MOST_Q, LEAST_RELATIVE_SPREAD = 8, 5, 0.05, 0.01

_NUMBER = Column("number", Kind.LABEL, "The column of profiles")
UNUSUAL = Table(
    "compare_unusual",
    f"A number of a genome that lies {LEAST_Z} or more robust standard deviations from its clade's, at q < {MOST_Q}.",
    (
        GENOME_ID,
        _NUMBER,
        Column("value", Kind.FLOAT, "The genome's"),
        Column("rank", Kind.LABEL, "What the clade is: a rank, or clade for one of gene flux. Null for all genomes"),
        Column("clade", Kind.LABEL, f"The nearest around the genome with {FEWEST_PEERS} peers or more"),
        Column("n_peers", Kind.COUNT, "Its genomes with a value. Those of one lower taxon count once"),
        Column("median", Kind.FLOAT, "Of the peers"),
        Column("z", Kind.FLOAT, "The distance from that, in robust standard deviations"),
        Column("p", Kind.FLOAT, "Two-sided, if the peers' values were normal"),
        Column("q", Kind.FLOAT, "p adjusted for all numbers of all genomes that were judged (Benjamini-Hochberg)"),
    ),
)
JUDGED = Table(
    "compare_judged",
    "A genome, and how many of its numbers had peers enough to be called unusual or not.",
    (GENOME_ID, Column("n_judged", Kind.COUNT, "Those numbers"), Column("n_unusual", Kind.COUNT, "The unusual ones")),
)


class Level(NamedTuple):
    """One way to sort the genomes into clades."""

    rank: str
    names: Sequence[str]  # each genome's clade, or ""
    clades: Ints  # the same as numbers, or -1
    peers: Ints  # genomes with one number count once

    @classmethod
    def of(cls, rank: str, names: Sequence[str], *, within: Sequence[str] = (), taxa: Sequence[str] = ()) -> Self:
        """Like-named clades stay apart if they differ in `within`. The genomes of each of the `taxa` count once."""
        clades = _numbered(list(zip(names, within or names, strict=True)))
        own = [name or row for row, name in enumerate(taxa or [""] * len(names))]
        peers = _numbered(list(zip(clades.tolist(), own, strict=True)))
        return cls(rank, names, np.where(list(map(bool, names)), clades, -1), peers)


def _numbered(labels: Sequence[object]) -> Ints:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int64)


class Verdicts(NamedTuple):
    """For one number, a value for each genome. p is NaN where no level had peers enough."""

    levels: Ints
    n_peers: Ints
    medians: Floats
    z: Floats
    p: Floats


def judge(values: Floats, levels: Sequence[Level], least_spread: float) -> Verdicts:
    """Each genome at the first level where its clade has enough peers."""
    n, has_value = len(values), ~np.isnan(values)
    found = Verdicts(np.full(n, -1), np.zeros(n, np.int64), *np.full((3, n), np.nan))
    for number, level in enumerate(levels):
        is_waiting = has_value & (level.clades >= 0) & (found.levels < 0)
        members = np.flatnonzero(has_value & np.isin(level.clades, level.clades[is_waiting]))
        if not len(members):
            continue
        _, firsts, peers = np.unique(level.peers[members], return_index=True, return_inverse=True)
        of_peers = group_medians(values[members], peers, len(firsts))
        spreads = group_spreads(of_peers, level.clades[members[firsts]], int(level.clades.max()) + 1)
        rows = np.flatnonzero(is_waiting & (spreads.n[level.clades] >= FEWEST_PEERS))
        medians = spreads.medians[clades := level.clades[rows]]
        floors = np.maximum(LEAST_RELATIVE_SPREAD * np.abs(medians), least_spread or np.finfo(float).eps)
        found.levels[rows], found.n_peers[rows], found.medians[rows] = number, spreads.n[clades], medians
        found.z[rows] = spreads.z(values[rows], clades, floors)
        found.p[rows] = spreads.p(found.z[rows], clades)
    return found


def unusual_q(verdicts: Sequence[Verdicts]) -> Floats:
    """By number and genome: q where the value is unusual, and else NaN."""
    z, p = np.array([each.z for each in verdicts]), np.array([each.p for each in verdicts])
    q, is_far = np.full(p.shape, np.nan), np.abs(z) >= LEAST_Z
    q[p >= 0] = benjamini_hochberg(p[p >= 0])
    return np.where(is_far & (q < MOST_Q), q, np.nan)


def levels_of(lineages: dict[str, list[str]], clades: Sequence[list[str]]) -> list[Level]:
    """From the nearest. Only a genome that is in no clade at all is set against all genomes."""
    lowest = lineages["species"]
    levels = [Level.of("species", lowest), *(Level.of("clade", names, taxa=lowest) for names in clades)]
    for rank in reversed(RANKS[:-1]):
        levels.append(Level.of(rank, lineages[rank], taxa=lowest))
        lowest = [lower or name for lower, name in zip(lowest, lineages[rank], strict=True)]
    is_placed = map(any, zip(lowest, *clades, strict=True))
    return [*levels, Level.of("", ["" if placed else ALL for placed in is_placed])]


def levels_within(clades: list[str], species: list[str]) -> list[Level]:
    """For a number that can be compared only within its clade."""
    return [Level.of("species", species, within=clades), Level.of("clade", clades, taxa=species)]


@dataclass(frozen=True)
class FindUnusual(PartStage):
    least_spreads: dict[str, float]  # by the name of each number that is judged
    clade_of: dict[str, str]  # for a number that compares only within a clade, the column that names that

    name: ClassVar = "compare_unusual"
    version: ClassVar = 2
    inputs: ClassVar = (PROFILES,)
    outputs: ClassVar = (UNUSUAL, JUDGED)

    @classmethod
    def of(cls, state: State) -> Self:
        offers = [offer for offer in registry.offers(state) if offer.clade]
        clade_of = {each.name: offer.clade for offer in offers for each in offer.headlines}
        numbers = [each for each in headlines_of(state) if each.name not in clade_of.values()]
        return cls({each.name: each.least_spread for each in numbers if each.least_spread is not None}, clade_of)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        return [Part()] if self.least_spreads and inputs.n_rows(PROFILES.name) >= FEWEST_PEERS else []

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        names, clade_columns = list(self.least_spreads), sorted(set(self.clade_of.values()))
        profiles = inputs.read(PROFILES.name, [GENOME_ID.name, *RANKS, *clade_columns, *names])

        def labels(column: str) -> list[str]:
            return [cell or "" for cell in profiles[column].to_pylist()]

        ids, lineages = labels(GENOME_ID.name), {rank: labels(rank) for rank in RANKS}
        ways = {column: levels_within(labels(column), lineages["species"]) for column in clade_columns}
        ways[""] = levels_of(lineages, list(map(labels, clade_columns)))
        levels = [ways[self.clade_of.get(name, "")] for name in names]
        values = [to_numpy(profiles[name]).astype(np.float64) for name in names]
        verdicts = list(map(judge, values, levels, self.least_spreads.values(), strict=True))
        q, records = unusual_q(verdicts), []
        for row, number in np.argwhere(q.T >= 0).tolist():
            found = verdicts[number]
            level = levels[number][found.levels[row]]
            records.append(
                {"genome_id": ids[row], "number": names[number], "value": values[number][row]}
                | {"rank": level.rank, "clade": level.names[row], "n_peers": found.n_peers[row]}
                | {"median": found.medians[row], "z": found.z[row], "p": found.p[row], "q": q[number, row]}
            )
        yield UNUSUAL.records(records)
        n_judged = np.sum([each.levels >= 0 for each in verdicts], axis=0)
        yield JUDGED.rows(genome_id=ids, n_judged=n_judged, n_unusual=np.sum(q >= 0, axis=0))
