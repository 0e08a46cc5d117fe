"""Search each distinct sequence once, whichever genomes and runs it comes in."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pyarrow as pa
import xxhash

from regnum.kernels.arrays import Ints, offsets_of
from regnum.kernels.text.spans import Spans
from regnum.pipeline.analyses.grammar import searching
from regnum.pipeline.analyses.grammar.choices import Mode
from regnum.pipeline.analyses.grammar.proteomes import PROTEINS, SEQUENCE_KEY
from regnum.pipeline.analyses.grammar.tables import FAMILY, MATCH
from regnum.pipeline.engine.stages import NOT_IN_KEY, MemoStage, Part
from regnum.storage import spill
from regnum.storage.errors import RefusedError
from regnum.storage.results.schema import Rows, Table, from_numpy, to_numpy
from regnum.storage.results.snapshot import Snapshot, genome_runs
from regnum.storage.results.strings import to_column, to_spans

SEARCHED = Table(
    "grammar_searched",
    "A domain that the search found in a sequence. One without any has a row whose family is null. The rows stay when "
    "genomes are removed, so that no sequence is searched twice.",
    (SEQUENCE_KEY, FAMILY, *MATCH[:3]),
)

_GENOME = 1 << 32  # a protein's place is its genome's number times this, plus its row among the genome's
_ANSWERED = -1  # the place of a sequence that has been searched, which so comes before any protein
_PROTEIN = np.dtype([("key", np.int64), ("place", np.int64), ("length", np.int32)])


@dataclass(frozen=True)
class SearchSequences(MemoStage):
    checksum: str  # of the library
    mode: Mode
    path: str = field(metadata=NOT_IN_KEY)
    n_nodes: int = field(metadata=NOT_IN_KEY)

    name: ClassVar = "grammar_search"
    version: ClassVar = 1
    inputs: ClassVar = (PROTEINS,)
    outputs: ClassVar = (SEARCHED,)

    @property
    def files(self) -> Sequence[str]:
        return [self.path]

    @property
    def worker_bytes(self) -> float:
        return searching.BYTES_PER_NODE * self.n_nodes

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        """The first genome to have a sequence lends it, so a block needs the rows of few genomes."""
        genomes, n_proteins = inputs.genomes(PROTEINS.name), inputs.n_rows(PROTEINS.name)
        if not n_proteins:
            return []
        with spill.buckets_for(n_proteins, _PROTEIN) as by_place:
            n_residues = _find_unsearched(inputs, genomes, by_place)
            return [self._part(block, genomes) for block in _blocks(by_place, n_residues)]

    def _part(self, block: spill.Records, genomes: Sequence[str]) -> Part:
        """It lists its proteins by the steps from each place to the next, which pack far smaller than keys."""
        lenders, numbers = np.unique(block["place"] // _GENOME, return_inverse=True)
        steps = np.diff(numbers * _GENOME + block["place"] % _GENOME, prepend=0)
        return Part(
            xxhash.xxh3_128_hexdigest(np.sort(block["key"]).tobytes()),
            tuple(genomes[number] for number in lenders.tolist()),
            seconds=searching.SECONDS_PER_RESIDUE_AND_NODE * self.n_nodes * int(block["length"].sum()),
            data=zlib.compress(steps.tobytes(), 1),
        )

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        listed, keys, sequences = np.frombuffer(zlib.decompress(part.data), np.int64).cumsum(), [], []
        for rows, places in _placed(inputs, part.genomes or (), "sequence"):
            is_listed = _places(places, listed) >= 0
            keys.append(to_numpy(rows["sequence_key"])[is_listed])
            sequences.append(Spans.concatenate([to_spans(rows["sequence"])[is_listed]]))
        wanted, order = np.unique(np.concatenate(keys), return_index=True)
        found = searching.search_domains(self.path, self.checksum, Spans.concatenate(sequences)[order], self.mode)
        yield SEARCHED.rows(
            sequence_key=wanted[found.protein],
            family=to_column(found.family),
            start=found.start,
            end=found.end,
            score=found.score.round(1),  # as HMMER prints it, so that its table gives the same ranks
        )
        yield SEARCHED.rows(sequence_key=np.delete(wanted, found.protein), family=None, start=0, end=0, score=None)


def _placed(inputs: Snapshot, genomes: Sequence[str], column: str) -> Iterator[tuple[pa.Table, Ints]]:
    """These genomes' proteins, a row group at a time, with the place of each."""
    numbers = {genome: number for number, genome in enumerate(genomes)}
    for rows in inputs.row_groups(PROTEINS.name, ["genome_id", "sequence_key", column], genomes):
        runs = genome_runs(rows).items()
        yield rows, np.concatenate([numbers[genome] * _GENOME + np.arange(len(run)) for genome, run in runs])


def _find_unsearched(inputs: Snapshot, genomes: Sequence[str], by_place: spill.Buckets) -> int:
    """Put the first protein of each sequence that has no answer yet into buckets, in order. Returns their residues."""
    sizes, n_residues = np.zeros(len(genomes), np.int64), 0
    with spill.buckets_for(inputs.n_rows(PROTEINS.name) + inputs.n_rows(SEARCHED.name), _PROTEIN) as by_key:
        for rows, places in _placed(inputs, genomes, "length"):
            np.add.at(sizes, places // _GENOME, 1)
            keys = to_numpy(rows["sequence_key"])
            by_key.add(_records(keys, places, to_numpy(rows["length"])), keys % by_key.n_buckets)
        for rows in inputs.row_groups(SEARCHED.name, ["sequence_key"]) if inputs.has(SEARCHED.name) else ():
            keys = to_numpy(rows["sequence_key"])
            by_key.add(_records(keys, _ANSWERED, 0), keys % by_key.n_buckets)
        bucket_of_genome = offsets_of(sizes) // spill.AT_ONCE
        for bucket in by_key:
            alike = bucket.take(np.argsort(bucket["key"]))
            starts = np.flatnonzero(np.append(True, alike["key"][1:] != alike["key"][:-1]))
            firsts = alike.take(starts)
            firsts["place"] = np.minimum.reduceat(alike["place"], starts)
            new = firsts.compress(firsts["place"] != _ANSWERED)
            by_place.add(new, bucket_of_genome[new["place"] // _GENOME])
            n_residues += int(new["length"].sum())
    return n_residues


def _records(keys: Ints, places: Ints | int, lengths: Ints | int) -> spill.Records:
    records = np.empty(len(keys), _PROTEIN)
    records["key"], records["place"], records["length"] = keys, places, lengths
    return records


def _blocks(by_place: spill.Buckets, n_residues: int) -> Iterator[spill.Records]:
    """The proteins in order, cut into blocks of about equal residues."""
    n_blocks, n_passed, rest = -(-n_residues // searching.BLOCK_RESIDUES), 0, np.empty(0, _PROTEIN)
    for bucket in by_place:
        proteins = np.concatenate([rest, bucket.take(np.argsort(bucket["place"]))])
        passed = n_passed + np.cumsum(proteins["length"])
        numbers = np.minimum(passed // (n_residues / n_blocks), n_blocks - 1)
        *whole, rest = np.split(proteins, np.flatnonzero(np.diff(numbers)) + 1)
        n_passed = int(passed[-1] - rest["length"].sum())
        yield from whole
    if len(rest):
        yield rest


def hits_of_sequences(inputs: Snapshot, keys: Ints) -> pa.Table:
    """The rows of these sequences that have a domain, sorted by key."""
    wanted, found = np.unique(keys), []
    is_answered = np.zeros(len(wanted), np.bool_)
    for rows in inputs.row_groups(SEARCHED.name) if len(keys) and inputs.has(SEARCHED.name) else ():
        places = _places(to_numpy(rows["sequence_key"]), wanted)
        is_answered[places[places >= 0]] = True
        found.append(rows.filter(from_numpy((places >= 0) & (to_numpy(rows["end"]) > 0))))
    if not is_answered.all():
        raise RefusedError("some proteins have not been searched. Give the HMMs with --pfam.")
    table = pa.concat_tables(found) if found else SEARCHED.schema.empty_table()
    return table.sort_by("sequence_key").combine_chunks()


def _places(keys: Ints, ordered: Ints) -> Ints:
    """Where each key stands among those in order, or -1."""
    places = np.searchsorted(ordered, keys).clip(max=len(ordered) - 1)
    return np.where(ordered[places] == keys, places, -1)
