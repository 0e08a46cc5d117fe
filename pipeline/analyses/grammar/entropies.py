"""Per genome: from hits to architectures, bigrams and entropies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from regnum.kernels.arrays import Floats, Ints, offsets_of
from regnum.kernels.domains.architectures import resolve
from regnum.kernels.domains.entropy import describe
from regnum.kernels.text.spans import Spans
from regnum.pipeline.analyses.grammar.proteomes import HITS, INPUTS, PROTEINS, SEARCH, ranks_of
from regnum.pipeline.analyses.grammar.search import SEARCHED, hits_of_sequences
from regnum.pipeline.analyses.grammar.tables import BIGRAMS, DOMAINS, END, ENTROPY, FAMILY, START, WORDS
from regnum.pipeline.engine.stages import Part, StoredGenomeStage, random_stream
from regnum.storage.formats.annotation import Columns
from regnum.storage.formats.domain_hits import TYPES
from regnum.storage.results.schema import Column, Kind, Rows, Table, to_numpy
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.results.strings import to_column, to_spans

MOST_EVALUE = 1e-3  # for a table made without --cut_ga, where the family's cut-off is not known
_SECONDS_PER_ROW = 1e-5  # overstated, since it also bounds a batch's memory

CUTOFFS = Table(
    "grammar_cutoffs",
    "A model of the library of --pfam.",
    (FAMILY, Column("cutoff", Kind.SCORE, "Its domain GA, in bits")),
)


@dataclass(frozen=True)
class _Hits(Columns):
    """A protein's are together."""

    protein_id: Spans
    family: Spans
    start: Ints
    end: Ints
    score: Floats
    evalue: Floats
    type_rank: Ints

    @classmethod
    def of(cls, rows: pa.RecordBatch | pa.Table) -> _Hits:
        def column(name: str, kind: object) -> Any:
            return (
                to_spans(rows[name]) if kind is Spans else to_numpy(rows[name]).astype(int if kind is Ints else float)
            )

        return cls(*(column(name, kind) for name, kind in cls.__annotations__.items()))


class _Dictionary:
    """What the clan table and the library say of families. A table may give one by its name."""

    def __init__(self, inputs: Snapshot) -> None:
        known = inputs.records(WORDS.name)
        cutoffs = inputs.records(CUTOFFS.name)
        self._accessions = {row["family_name"]: row["family"] for row in known}
        self._clans = {row["family"]: row["clan"] for row in known if row["clan"]}
        self._cutoffs = {row["family"]: row["cutoff"] for row in cutoffs}

    def families(self, given: Spans) -> tuple[list[str], Ints]:
        """The distinct families in order, and each hit's place among them."""
        names, places = ranks_of(given)
        return _renumbered([self._accessions.get(name, name) for name in names.to_list()], places)

    def clans(self, families: Sequence[str], places: Ints) -> tuple[list[str], Ints]:
        return _renumbered([self._clans.get(family, family) for family in families], places)

    def thresholded(self, hits: _Hits) -> _Hits:
        names, places = ranks_of(hits.family)
        cutoffs = np.array([self._cutoffs.get(name, np.nan) for name in names.to_list()], float)[places]
        return hits[np.where(np.isnan(cutoffs), hits.evalue <= MOST_EVALUE, hits.score >= cutoffs - 0.05)]


def _renumbered(names: Sequence[str], places: Ints) -> tuple[list[str], Ints]:
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    return list(numbers), np.array([numbers[name] for name in names], np.int64)[places]


@dataclass(frozen=True)
class MeasureGrammar(StoredGenomeStage):
    words: str
    overlaps: str
    shuffles: int
    seed: int
    search: str  # the recipe of the search; empty without a library

    name: ClassVar = "grammar_entropy"
    version: ClassVar = 1
    inputs: ClassVar = (INPUTS, PROTEINS, HITS)
    outputs: ClassVar = (DOMAINS, BIGRAMS, ENTROPY)

    @property
    def optional_inputs(self) -> Sequence[Table]:
        return (WORDS, CUTOFFS)

    @property
    def lookups(self) -> Sequence[Table]:
        return (SEARCHED,)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        if self.words == "clan" and not inputs.has(WORDS.name):
            return []
        rows = inputs.read(INPUTS.name, ["genome_id", "n_rows"]).to_pydict()
        return [Part(genome, (genome,), seconds=_SECONDS_PER_ROW * n) for genome, n in zip(*rows.values(), strict=True)]

    def run_batch(self, inputs: Snapshot, genomes: Sequence[str]) -> Iterator[tuple[str, Iterator[Rows]]]:
        dictionary = _Dictionary(inputs)
        given = inputs.by_genome(HITS.name, list(_Hits.__annotations__), genomes)
        proteins = inputs.by_genome(PROTEINS.name, ["protein_id", "sequence_key"], genomes)
        keys = np.concatenate([np.zeros(0, np.int64), *(to_numpy(rows["sequence_key"]) for rows in proteins.values())])
        searched = hits_of_sequences(inputs, keys if self.search else keys[:0])
        for facts in inputs.read(INPUTS.name, genomes=genomes).to_pylist():
            genome = facts["genome_id"]
            if facts["source"] == SEARCH and genome in proteins:
                hits = _of_proteins(proteins[genome], searched)
            else:
                hits = _Hits.of(given.get(genome, pa.Table.from_batches([], HITS.schema)))
            yield (
                genome,
                self._rows(hits if facts["is_thresholded"] else dictionary.thresholded(hits), dictionary, facts),
            )

    def _rows(self, hits: _Hits, dictionary: _Dictionary, facts: Mapping[str, Any]) -> Iterator[Rows]:
        families, of_family = dictionary.families(hits.family)
        clans, of_clan = dictionary.clans(families, of_family)
        of_protein = hits.protein_id.first_equal()
        kept = resolve(
            of_protein, of_family, of_clan, hits.start, hits.end, hits.score, hits.evalue, hits.type_rank, self.overlaps
        )
        names, of_name = (clans, of_clan) if self.words == "clan" else (families, of_family)
        used, words = np.unique(of_name[kept], return_inverse=True)
        vocabulary = Spans.of([*(names[number] for number in used.tolist()), START, END])
        sizes = np.unique(of_protein[kept], return_counts=True)[1]
        offsets, domains = offsets_of(sizes), hits[kept]
        yield DOMAINS.rows(
            protein_id=to_column(domains.protein_id),
            position=np.arange(len(kept)) - np.repeat(offsets[:-1], sizes) + 1,
            family=to_column(Spans.of(families)[of_family[kept]]),
            word=to_column(vocabulary[words]),
            **{name: getattr(domains, name) for name in ("start", "end", "score", "evalue")},
        )
        grammar = describe(words, offsets, random_stream(self.seed, self.name, facts["genome_id"]), self.shuffles)
        bigrams = grammar.bigrams
        yield BIGRAMS.rows(
            first=to_column(vocabulary[bigrams.first]),
            second=to_column(vocabulary[bigrams.second]),
            count=bigrams.count,
            probability=bigrams.probability,
            smoothed=bigrams.smoothed,
        )
        status = "not searched" if facts["source"] == SEARCH and not self.search else "no domains"
        totals = {name: facts[name] for name in ("n_proteins", "n_residues")}
        yield ENTROPY.rows(status="ok" if len(kept) else status, **totals, **grammar.values)


def _of_proteins(proteins: pa.RecordBatch, searched: pa.Table) -> _Hits:
    keys, own = to_numpy(searched["sequence_key"]), to_numpy(proteins["sequence_key"])
    firsts = np.searchsorted(keys, own)
    counts = np.searchsorted(keys, own, "right") - firsts
    owners = np.repeat(np.arange(len(own)), counts)
    rows = firsts[owners] + np.arange(len(owners)) - offsets_of(counts)[owners]
    return _Hits(
        to_spans(proteins["protein_id"])[owners],
        to_spans(searched["family"])[rows],
        to_numpy(searched["start"])[rows].astype(np.int64),
        to_numpy(searched["end"])[rows].astype(np.int64),
        to_numpy(searched["score"])[rows].astype(float),
        np.full(len(rows), np.nan),
        np.full(len(rows), len(TYPES)),
    )
