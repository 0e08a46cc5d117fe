"""One row for each genome: its lineage, the headline numbers of every analysis, and the user's own columns."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, ClassVar, Self

import numpy as np

from regnum.pipeline import registry
from regnum.pipeline.analyses.compare.traits import TRAITS, own_cells
from regnum.pipeline.engine.ledger import SAMPLES
from regnum.pipeline.engine.stages import NOT_IN_KEY, AggregateStage, Part
from regnum.pipeline.genomes.groups import Samples
from regnum.pipeline.genomes.quality import GENOMES
from regnum.pipeline.offers import Headline
from regnum.storage.formats.gtdb import RANKS
from regnum.storage.formats.sheet import is_missing, parse_numbers
from regnum.storage.results.log import State
from regnum.storage.results.schema import GENOME_ID, Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot

PROFILES = Table(
    "profiles",
    "A genome. It has the columns of the analyses that were run, and then those of the sheet and of --traits.",
    (GENOME_ID, *(Column(rank, Kind.LABEL, f"Its {rank}") for rank in RANKS)),
    key=("genome_id",),
)
QUALITY = (
    Headline("genetic_code", "genetic code", GENOMES, least_spread=None),
    Headline("n_contigs", "number of contigs", GENOMES, least_spread=None),
    Headline("n50", "N50", GENOMES, least_spread=None),
    Headline("length", "length in bases", GENOMES),
    Headline("n_genes", "number of genes", GENOMES),
    Headline("n_pseudo", "number of pseudogenes", GENOMES, least_spread=None),  # annotations differ too much
    Headline("coding_gc", "GC content of its genes", GENOMES),
)
_OWN = "own_"  # before a name of the user's that is taken
_NAMES = ("strain", "accession", "organism")
_CODE = re.compile(r"0\d+|\d{16,}")  # as a number, it would lose digits
_WHOLE = re.compile(r"[+-]?\d{1,15}")


def headlines_of(state: State) -> list[Headline]:
    offered = [each for offer in registry.offers(state) for each in offer.headlines]
    return [*(QUALITY if state.files_of(GENOMES.name) else ()), *offered]


def with_headlines(headlines: Sequence[Headline], first: Sequence[Column] = PROFILES.columns) -> Table:
    return replace(PROFILES, columns=(*first, *map(_column_of, headlines)))


def _source_of(headline: Headline) -> Column:
    return next(each for each in headline.table.columns if each.name == (headline.column or headline.name))


def _column_of(headline: Headline) -> Column:
    """Counts can be null here, since not every genome has been through every analysis."""
    source = _source_of(headline)
    origin = f"{headline.table.name}.{source.name}" + f":{headline.label}" * bool(headline.label)
    return Column(
        headline.name, Kind.TOTAL if source.kind is Kind.COUNT else source.kind, f"Its {headline.words}, from {origin}"
    )


@dataclass(frozen=True)
class GatherProfiles(AggregateStage):
    names: Sequence[str]  # of the columns
    table: Table = field(metadata=NOT_IN_KEY)
    headlines: Sequence[Headline] = field(metadata=NOT_IN_KEY)
    own_names: Mapping[str, str] = field(metadata=NOT_IN_KEY)  # of the user's columns, by their name in the table

    name: ClassVar = "profiles"
    version: ClassVar = 1
    inputs: ClassVar = (SAMPLES,)

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        """The user's cells decide which columns there are, and which of them hold numbers."""
        table = with_headlines(headlines := headlines_of(snapshot.state))
        cells = own_cells(snapshot, Samples(snapshot)) if snapshot.has(SAMPLES.name) else {}
        ours, own_names = {column.name for column in table.columns}, dict[str, str]()
        for own in sorted(cells.keys() - set(RANKS)):
            name = own
            while name in ours or name in own_names or (name != own and name in cells):
                name = _OWN + name
            own_names[name] = own
        theirs = [
            Column(name, _kind_of(own, cells[own]), f"Its {own}, from the sheet, a catalogue or --traits")
            for name, own in own_names.items()
        ]
        table = replace(table, columns=(*table.columns, *theirs))
        return cls([column.name for column in table.columns], table, headlines, own_names)

    @property
    def outputs(self) -> tuple[Table]:  # type: ignore[override]
        return (self.table,)

    @property
    def optional_inputs(self) -> Sequence[Table]:
        return (TRAITS, *dict.fromkeys(each.table for each in self.headlines))

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        if not inputs.has(SAMPLES.name):
            return
        samples, kinds = Samples(inputs), {column.name: column.kind for column in self.table.columns}
        cells = {rank: samples.taxa(rank) for rank in RANKS} | own_cells(inputs, samples)
        values = {name: _typed(cells[own], kinds[name]) for name, own in self.own_names.items()}
        values |= {rank: _typed(cells[rank], Kind.LABEL) for rank in RANKS}
        for table, headlines in groupby(self.headlines, lambda each: each.table):
            values |= _stored(inputs, table, list(headlines), samples.ids)
        yield self.table.rows(genome_id=samples.ids, **values)


def _kind_of(name: str, cells: Sequence[str]) -> Kind:
    """A column with any cell that is no plain number stays text, so that nothing is lost."""
    known = [cell for cell in set(cells) if not is_missing(cell)]
    if name in _NAMES or not known or any(map(_CODE.fullmatch, known)):
        return Kind.LABEL
    try:
        parse_numbers(known)
    except ValueError:
        return Kind.LABEL
    return Kind.TOTAL if all(map(_WHOLE.fullmatch, known)) else Kind.FLOAT


def _typed(cells: Sequence[str], kind: Kind) -> Sequence[Any]:
    known = [cell for cell in set(cells) if not is_missing(cell)]
    values = dict(zip(known, known if kind is Kind.LABEL else parse_numbers(known), strict=True))
    return list(map(values.get, cells))


def _stored(inputs: Snapshot, table: Table, headlines: Sequence[Headline], ids: Sequence[str]) -> dict[str, Any]:
    """One reading of a table gives all its numbers."""
    found: dict[str, Any] = {each.name: None for each in headlines}
    stored = inputs.schema(table.name).names if inputs.has(table.name) else []
    sources = {each: source for each in headlines if (source := _source_of(each)).name in stored}
    numbers = {each: source.name for each, source in sources.items() if source.kind.dtype != "string"}
    columns, labels = sorted(set(numbers.values())), sorted({each.label for each in numbers})
    if numbers:
        axes = dict(zip(table.key, (ids, labels), strict=False))
        grid = inputs.grid(table.name, columns, **axes).reshape(len(columns), len(ids), len(labels))
        for each, column in numbers.items():
            values = grid[columns.index(column), :, labels.index(each.label)]
            is_whole = "int" in sources[each].kind.dtype
            found[each.name] = (
                [None if math.isnan(value) else value for value in values.tolist()] if is_whole else values
            )
    for each in sources.keys() - numbers.keys():
        cells = inputs.read(table.name, [GENOME_ID.name, sources[each].name]).to_pydict().values()
        found[each.name] = list(map(dict(zip(*cells, strict=True)).get, ids))
    return found
