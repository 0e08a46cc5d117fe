"""What the proteins with a signature's bigrams do: their commonest Gene Ontology terms."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regnum.kernels.arrays import Ints, Vector
from regnum.pipeline.analyses.grammar.signature_tables import SCORES, SIGNATURES, TERMS
from regnum.pipeline.analyses.grammar.tables import DOMAINS, FAMILY_TERMS, PROTEIN_TERMS
from regnum.pipeline.engine.notes import NOTES, note
from regnum.pipeline.engine.stages import AggregateStage, Part
from regnum.storage.results.schema import Rows, Table, from_numpy, text_array, to_numpy
from regnum.storage.results.snapshot import Snapshot, genome_runs

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_TERMS = 10
_PFAM2GO = "pfam2go"
_KEY = ("split", "class_name", "first", "second")


@dataclass(frozen=True)
class CountTerms(AggregateStage):
    """A genome's own terms are used if it has any, and otherwise those that pfam2go gives its proteins' families."""

    name: ClassVar = "grammar_signature_terms"
    version: ClassVar = 1
    inputs: ClassVar = (SIGNATURES, SCORES, DOMAINS)
    outputs: ClassVar = (TERMS, NOTES)

    @property
    def optional_inputs(self) -> Sequence[Table]:
        return (PROTEIN_TERMS, FAMILY_TERMS)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        if not inputs.has(SIGNATURES.name):
            return
        if not any(inputs.has(table.name) for table in self.optional_inputs):
            yield note(TERMS, "The signatures have no GO terms. Give --pfam2go, or the proteins' own with --go-terms.")
            return
        records = list(_commonest_terms(inputs))
        yield TERMS.records(records)
        if not records:
            yield note(TERMS, "No protein with a bigram of a signature has a GO term. Check that their ids match.")


def _commonest_terms(inputs: Snapshot) -> Iterator[dict[str, Any]]:
    subjects, terms, families = _Subjects(inputs), _Numbering(), _Numbering()
    carriers = _find_carriers(inputs, subjects, families)
    sources, own_terms = _own_terms(inputs, carriers, terms)
    family_terms, term_names = _family_terms(inputs, families, terms)

    n_by_genome = [len(ids) for ids in carriers.ids.values()]
    n_carriers, lacks_own = sum(n_by_genome), np.repeat([genome not in sources for genome in carriers.ids], n_by_genome)
    has_family = _incidence(carriers.families[:, lacks_own[carriers.families[0]]], n_carriers, len(families))
    has_term = has_family @ _incidence(family_terms, len(families), len(terms))
    has_term += _incidence(own_terms, n_carriers, len(terms))
    carries = _incidence(carriers.subjects, n_carriers, len(subjects.keys))
    counts, n_proteins = (carries.T.astype(np.int64) @ has_term.astype(np.int64)).tocsr(), carries.sum(axis=0)

    ids, fallback = list(terms), _PFAM2GO if inputs.has(FAMILY_TERMS.name) else ""
    source_of = {
        key: ", ".join(sorted({sources.get(genome, fallback) for genome in genomes} - {""}))
        for key, genomes in subjects.classes.items()
    }
    for key, total, (low, high) in zip(subjects.keys, n_proteins, pairwise(counts.indptr), strict=True):
        about = dict(zip(_KEY, key, strict=True), n_proteins=total, source=source_of[key[:2]])
        found = zip(-counts.data[low:high], (ids[term] for term in counts.indices[low:high]), strict=True)
        for negated, term in sorted(found)[:_MOST_TERMS]:
            yield about | {"term": term, "term_name": term_names.get(term), "n_with_term": -negated}


class _Numbering(dict[str, int]):
    """Numbers texts in the order in which they are met."""

    def numbers(self, texts: pa.Array | pa.ChunkedArray) -> Ints:
        distinct = pc.unique(texts)
        numbers = np.array([self.setdefault(text, len(self)) for text in distinct.to_pylist()], np.int64)
        return numbers.take(to_numpy(pc.index_in(texts, distinct)))


class _Subjects:
    """What terms are counted for: each bigram of a class's signature, and all of them together, with empty words."""

    def __init__(self, inputs: Snapshot) -> None:
        columns = inputs.read(SIGNATURES.name, _KEY).to_pydict().values()
        bigrams = sorted(set(zip(*columns, strict=True)))
        self.keys = sorted({*bigrams, *((split, name, "", "") for split, name, *_ in bigrams)})
        self.classes = defaultdict[tuple[str, str], set[str]](set)
        scores = inputs.read(SCORES.name, ["split", "class_name", "genome_id"]).to_pydict().values()
        for split, name, genome in zip(*scores, strict=True):
            self.classes[split, name].add(genome)
        self.genomes = set().union(*self.classes.values())

        words = {word: number for number, word in enumerate(sorted({word for key in bigrams for word in key[2:]}))}
        self._words, self._n_words = text_array(words), len(words)
        self._pairs, pair_of = np.unique(
            [words[a] * len(words) + words[b] for *_, a, b in bigrams], return_inverse=True
        )
        places = {key: place for place, key in enumerate(self.keys)}
        subjects = [places[key] for key in bigrams] + [places[*key[:2], "", ""] for key in bigrams]
        self._of_pair = _incidence(np.array([np.tile(pair_of, 2), subjects]), len(self._pairs), len(self.keys))
        class_places = {key: place for place, key in enumerate(self.classes)}
        self._class_of = np.array([class_places[key[:2]] for key in self.keys])

    def carried(self, words: pa.ChunkedArray, positions: Vector, genomes: dict[str, range]) -> tuple[Ints, Ints]:
        """Rows that begin a bigram of one of their genome's classes, and the subject that each counts for."""
        codes = to_numpy(pc.index_in(words, self._words))  # NaN for other words, which then match no pair
        pairs = codes[:-1].astype(np.float64) * self._n_words + codes[1:]
        rows = np.flatnonzero((positions[1:] > 1) & ~np.isnan(pairs))
        places = np.searchsorted(self._pairs, pairs[rows]).clip(max=len(self._pairs) - 1)
        is_found = self._pairs[places] == pairs[rows]
        found = self._of_pair[places[is_found]].tocoo()
        rows, subjects = rows[is_found][found.row], found.col
        is_member = np.array([[genome in members for members in self.classes.values()] for genome in genomes])
        genome_of = np.searchsorted([run.stop for run in genomes.values()], rows, "right")
        is_own = is_member[genome_of, self._class_of[subjects]]
        return rows[is_own], subjects[is_own]


@dataclass(frozen=True)
class _Carriers:
    """The proteins that count for any subject, numbered in the order of `ids`. Each array is two rows of numbers."""

    ids: dict[str, pa.ChunkedArray]  # by genome
    subjects: Vector
    families: Vector


def _find_carriers(inputs: Snapshot, subjects: _Subjects, families: _Numbering) -> _Carriers:
    ids, carried, held, n_found = {}, [_no_pairs()], [_no_pairs()], 0
    for group in inputs.row_groups(DOMAINS.name, ["genome_id", "protein_id", "position", "family", "word"]):
        genomes, positions = genome_runs(group), to_numpy(group["position"])
        rows, found = subjects.carried(group["word"], positions, genomes)
        is_first = positions == 1
        protein_of = np.cumsum(is_first) - 1
        is_carrier = np.bincount(protein_of[rows], minlength=protein_of[-1] + 1) > 0
        number_of, is_kept = (n_found + np.cumsum(is_carrier) - 1)[protein_of], is_carrier[protein_of]
        carried.append(np.array([number_of[rows], found], np.int32))
        kept, begins = np.flatnonzero(is_kept), is_kept & is_first
        held.append(np.array([number_of[kept], families.numbers(group["family"].take(from_numpy(kept)))], np.int32))
        for genome, run in genomes.items():
            ids[genome] = group["protein_id"].take(from_numpy(run.start + np.flatnonzero(begins[run.start : run.stop])))
        n_found += int(is_carrier.sum())
    return _Carriers(ids, np.hstack(carried), np.hstack(held))


def _own_terms(inputs: Snapshot, carriers: _Carriers, terms: _Numbering) -> tuple[dict[str, str], Vector]:
    """The source of each genome that has terms of its own, and its carriers' terms."""
    firsts = dict(zip(carriers.ids, np.cumsum([0, *map(len, carriers.ids.values())]).tolist(), strict=False))
    sources, pairs = {}, [_no_pairs()]
    for group in inputs.row_groups(PROTEIN_TERMS.name) if inputs.has(PROTEIN_TERMS.name) else ():
        for genome, run in genome_runs(group).items():
            rows = group.slice(run.start, len(run))
            sources[genome] = rows["source"][0].as_py()
            if genome in firsts:
                places = to_numpy(pc.index_in(rows["protein_id"], carriers.ids[genome]))
                found = np.flatnonzero(~np.isnan(places))
                numbers = terms.numbers(rows["term"].take(from_numpy(found)))
                pairs.append(np.array([firsts[genome] + places[found], numbers], np.int32))
    return sources, np.hstack(pairs)


def _family_terms(inputs: Snapshot, families: _Numbering, terms: _Numbering) -> tuple[Vector, dict[str, str]]:
    """Pairs of a family and its term, and the terms in words."""
    if not inputs.has(FAMILY_TERMS.name):
        return _no_pairs(), {}
    table = inputs.read(FAMILY_TERMS.name)
    names = dict(zip(table["term"].to_pylist(), table["term_name"].to_pylist(), strict=True))
    return np.array([families.numbers(table["family"]), terms.numbers(table["term"])]), names


def _no_pairs() -> Vector:
    return np.zeros((2, 0), np.int32)


def _incidence(pairs: Vector, n_rows: int, n_columns: int) -> "csr_array":
    """True at each pair, however often it is listed."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(pairs.shape[1], np.bool_), tuple(pairs)), shape=(n_rows, n_columns))
