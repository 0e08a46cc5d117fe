"""Search each distinct sequence once, whichever genomes and runs it comes in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pyarrow as pa
import xxhash

from regnum.kernels.arrays import Ints
from regnum.kernels.text.spans import Spans
from regnum.pipeline.analyses.grammar import searching
from regnum.pipeline.analyses.grammar.choices import Mode
from regnum.pipeline.analyses.grammar.proteomes import PROTEINS, SEQUENCE_KEY
from regnum.pipeline.analyses.grammar.tables import FAMILY, MATCH
from regnum.pipeline.engine.stages import NOT_IN_KEY, MemoStage, Part
from regnum.storage.errors import RefusedError
from regnum.storage.results.schema import Rows, Table, from_numpy, to_numpy
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.results.strings import to_column, to_spans

SEARCHED = Table(
    "grammar_searched",
    "A domain that the search found in a sequence. One without any has a row whose family is null. The rows stay when "
    "genomes are removed, so that no sequence is searched twice.",
    (SEQUENCE_KEY, FAMILY, *MATCH[:3]),
)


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
        stored = inputs.by_genome(PROTEINS.name, ["sequence_key", "length"], inputs.genomes(PROTEINS.name))
        if not stored:
            return []
        keys, lengths = (
            np.concatenate([to_numpy(rows[name]) for rows in stored.values()]) for name in ("sequence_key", "length")
        )
        distinct, new = np.unique(keys, return_index=True)
        is_known = np.zeros(len(distinct), np.bool_)
        for rows in inputs.row_groups(SEARCHED.name, ["sequence_key"]) if inputs.has(SEARCHED.name) else ():
            places = _places(to_numpy(rows["sequence_key"]), distinct)
            is_known[places[places >= 0]] = True
        if not len(new := np.sort(new[~is_known])):
            return []
        genomes, ends = list(stored), np.cumsum([len(rows) for rows in stored.values()])
        passed = np.cumsum(lengths[new])
        n_blocks, parts = -(-int(passed[-1]) // searching.BLOCK_RESIDUES), []
        for block in np.split(new, np.searchsorted(passed, passed[-1] * np.arange(1, n_blocks) / n_blocks)):
            data, lenders = np.sort(keys[block]).tobytes(), np.unique(np.searchsorted(ends, block, "right"))
            seconds = searching.SECONDS_PER_RESIDUE_AND_NODE * self.n_nodes * int(lengths[block].sum())
            parts.append(Part(xxhash.xxh3_128_hexdigest(data), tuple(genomes[n] for n in lenders), (), seconds, data))
        return parts

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        wanted, keys, sequences = np.frombuffer(part.data, np.int64), [], []
        for rows in inputs.row_groups(PROTEINS.name, ["sequence_key", "sequence"], part.genomes):
            own = to_numpy(rows["sequence_key"])
            keys.append(own[is_wanted := _places(own, wanted) >= 0])
            sequences.append(Spans.concatenate([to_spans(rows["sequence"])[is_wanted]]))
        _, firsts = np.unique(np.concatenate(keys), return_index=True)
        found = searching.search_domains(self.path, self.checksum, Spans.concatenate(sequences)[firsts], self.mode)
        yield SEARCHED.rows(
            sequence_key=wanted[found.protein],
            family=to_column(found.family),
            start=found.start,
            end=found.end,
            score=found.score.round(1),  # as HMMER prints it, so that its table gives the same ranks
        )
        yield SEARCHED.rows(sequence_key=np.delete(wanted, found.protein), family=None, start=0, end=0, score=None)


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
