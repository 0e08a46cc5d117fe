"""The stored bigrams of many genomes, as one sparse matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regnum.kernels.arrays import Ints, Mask, Vector
from regnum.pipeline.analyses.grammar.tables import BIGRAMS, END, START
from regnum.storage.results.schema import from_numpy, text_array, to_numpy
from regnum.storage.results.snapshot import Snapshot

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class BigramMatrix:
    """A row per genome, and a column per bigram that any of them has, sorted by first and second word."""

    words: list[str]  # sorted; the two markers are always among them
    first: Ints  # each column's words, as places in `words`
    second: Ints
    counts: "csr_array"
    smoothed: "csr_array | None"  # with the same entries, in the same order

    @property
    def is_inner(self) -> Mask:
        """The columns in which neither word is a marker."""
        is_inner: Mask = (self.first != self.words.index(START)) & (self.second != self.words.index(END))
        return is_inner


def read_bigrams(inputs: Snapshot, genomes: Sequence[str], *, with_smoothed: bool = False) -> BigramMatrix:
    """The rows follow `genomes`, which are distinct. A genome without bigrams has an empty one."""
    from scipy.sparse import csr_array

    numbers: dict[str, list[Vector]] = {"count": [np.zeros(0, np.int32)]}
    numbers |= {"smoothed": [np.zeros(0)]} if with_smoothed else {}
    ids, rows = text_array(genomes), [np.zeros(0, np.int32)]
    spellings, codes, n_spelled = [text_array([START, END])], [np.zeros((2, 0), np.int32)], 2
    wanted = None if set(genomes).issuperset(inputs.genomes(BIGRAMS.name)) else genomes
    columns = ["genome_id", "first", "second", *numbers]
    for group in inputs.row_groups(BIGRAMS.name, columns, wanted) if inputs.has(BIGRAMS.name) else ():
        runs = pc.run_end_encode(group["genome_id"].combine_chunks())
        rows.append(np.repeat(to_numpy(pc.index_in(runs.values, ids)), np.diff(to_numpy(runs.run_ends), prepend=0)))
        # Each group's few distinct words are matched with the others' once all are read.
        coded = pc.dictionary_encode(pa.concat_arrays(group["first"].chunks + group["second"].chunks))
        codes.append(to_numpy(coded.indices).reshape(2, -1) + n_spelled)
        spellings.append(coded.dictionary)
        n_spelled += len(coded.dictionary)
        for name, pieces in numbers.items():
            pieces.append(to_numpy(group[name]))

    words, word_of = _sorted_distinct(pa.concat_arrays(spellings))
    keys = np.concatenate([word_of[first].astype(np.int64) * len(words) + word_of[second] for first, second in codes])
    pairs, column_of = _sorted_distinct(from_numpy(keys))
    places = csr_array(
        (np.arange(len(keys), dtype=np.uint32), (np.concatenate(rows), column_of)), shape=(len(genomes), len(pairs))
    )
    matrices = {
        name: csr_array((np.concatenate(pieces)[places.data], places.indices, places.indptr), shape=places.shape)
        for name, pieces in numbers.items()
    }
    first, second = np.divmod(to_numpy(pairs), len(words))
    return BigramMatrix(words.to_pylist(), first, second, matrices["count"], matrices.get("smoothed"))


def _sorted_distinct(values: pa.Array) -> tuple[pa.Array, Vector]:
    """And each value's place among them. Only the distinct values are sorted."""
    coded = pc.dictionary_encode(values)
    order = pc.sort_indices(coded.dictionary)
    places = np.empty(len(order), np.int32)
    places[to_numpy(order)] = np.arange(len(order))
    return coded.dictionary.take(order), places[to_numpy(coded.indices)]
