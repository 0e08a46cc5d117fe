"""The bigrams that tell clades apart, by sparse PLS discriminant analysis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from regnum.kernels.arrays import Ints
from regnum.kernels.stats.splsda import Component, between_class_share, fit_splsda
from regnum.kernels.stats.splsda_features import Features
from regnum.kernels.stats.splsda_tuning import Search, auroc, held_out_auroc, tune
from regnum.pipeline.analyses.grammar.bigrams import BigramMatrix, read_bigrams
from regnum.pipeline.analyses.grammar.signature_designs import Design, plan_signatures
from regnum.pipeline.analyses.grammar.signature_tables import ERRORS, SCORES, SIGNATURES, SPLITS
from regnum.pipeline.analyses.grammar.signature_terms import CountTerms
from regnum.pipeline.analyses.grammar.tables import BIGRAMS, ENTROPY, START, WORDS
from regnum.pipeline.engine.ledger import SAMPLES
from regnum.pipeline.engine.notes import NOTES, note
from regnum.pipeline.engine.stages import Part, PartStage, random_stream
from regnum.storage.results.schema import Rows, Table
from regnum.storage.results.snapshot import Snapshot

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_ROUNDS = 5
_RAREST = 0.1  # a bigram's genomes, over those of the smallest class
_SECONDS, _SECONDS_PER_GENOME = 0.2, 0.0007  # for each pair of classes


def signature_stages(signature_by: str, search: Search, min_proteins: int, seed: int) -> list[PartStage]:
    """`signature_by` is a column of the sheet. Without one, the classes come from the lineages."""
    return [FindSignatures(signature_by, search, min_proteins, seed), CountTerms()]


@dataclass(frozen=True)
class FindSignatures(PartStage):
    """A part for each design, and one for the notes. The rounds of a multiclass design depend on each other."""

    signature_by: str
    search: Search
    min_proteins: int
    seed: int

    name: ClassVar = "grammar_signatures"
    version: ClassVar = 1
    inputs: ClassVar = (BIGRAMS, ENTROPY, SAMPLES)
    outputs: ClassVar = (SPLITS, SIGNATURES, SCORES, ERRORS, NOTES)

    @property
    def optional_inputs(self) -> Sequence[Table]:
        return (WORDS,)

    def parts(self, inputs: Snapshot) -> Sequence[Part]:
        parts = [Part("notes")]
        for place, design in enumerate(plan_signatures(inputs, self.signature_by, self.min_proteins).designs):
            n_classes, n_genomes = len(design.classes), sum(map(len, design.classes.values()))
            seconds = (_SECONDS + _SECONDS_PER_GENOME * n_genomes) * n_classes * (n_classes - 1) / 2
            parts.append(Part(f"split {place + 1:02}", index=(place,), seconds=seconds))
        return sorted(parts, key=lambda part: -part.seconds)

    def run(self, inputs: Snapshot, part: Part, random: np.random.Generator) -> Iterator[Rows]:
        plan = plan_signatures(inputs, self.signature_by, self.min_proteins)
        if not part.index:
            yield from (note(SIGNATURES, text) for text in plan.notes)
            return
        design = plan.designs[part.index[0]]
        places = np.sort(np.concatenate(list(design.classes.values())))
        genomes = [plan.genomes[place] for place in places]
        inner, names = _InnerBigrams.of(read_bigrams(inputs, genomes)), _readable_names(inputs)
        classes = {name: np.searchsorted(places, own) for name, own in design.classes.items()}
        for number in range(part.index[0] + 1, part.index[0] + 1 + min(len(classes) - 1, _MOST_ROUNDS)):
            title = design.name + f": {len(classes)} classes" * (design.kind == "multiclass")
            split = _Split(Design(title, design.kind, classes), inner, self.search, self.seed)
            if not split.components:
                yield note(SIGNATURES, f"{title} has no signature: no bigram within proteins differs between them.")
                return
            yield from (split.summary(number), split.errors(), *split.signatures(names), *split.scores(genomes))
            classes = {name: own for place, (name, own) in enumerate(classes.items()) if place != split.separated}


@dataclass(frozen=True)
class _InnerBigrams:
    """A row per genome, and a column per bigram of two domains."""

    words: list[str]
    first: Ints
    second: Ints
    weights: "csr_array"  # with an entry, which may be 0, wherever the genome has the bigram

    @classmethod
    def of(cls, bigrams: BigramMatrix) -> _InnerBigrams:
        """The weight is the bigram's term in the entropy: -c(ab) / D log2(c(ab) / c(a)), for D domains."""
        weights, start = bigrams.counts.astype(np.float64), bigrams.words.index(START)
        for low, high in pairwise(weights.indptr.tolist()):
            counts, first = weights.data[low:high], bigrams.first[weights.indices[low:high]]
            of_word = np.bincount(first, counts, start + 1)
            counts *= np.log2(of_word[first] / counts) / (of_word.sum() - of_word[start])
        inner = np.flatnonzero(bigrams.is_inner)
        return cls(bigrams.words, bigrams.first[inner], bigrams.second[inner], weights[:, inner])


class _Split:
    """A tuned model of one design, and its tables."""

    def __init__(self, design: Design, bigrams: _InnerBigrams, search: Search, seed: int) -> None:
        self._design, self._bigrams, self._search, self._seed = design, bigrams, search, seed
        self._names = np.array(list(design.classes), object)
        self._sizes = np.array([len(own) for own in design.classes.values()])
        rows = np.concatenate(list(design.classes.values()))
        self._rows, self._classes = np.sort(rows), np.repeat(np.arange(len(self._sizes)), self._sizes)[np.argsort(rows)]

        # Most bigrams are too rare to mark any class. The commonest go first, which makes the loops predictable.
        weights = bigrams.weights[self._rows]
        n_genomes = np.bincount(weights.indices[weights.data > 0], minlength=weights.shape[1])
        n_usable = np.count_nonzero(n_genomes >= max(1, int(_RAREST * self._sizes.min())))
        self._columns = np.argsort(-n_genomes, kind="stable")[:n_usable]
        self._weights = weights[:, self._columns].tocsc()
        self._features = Features.of(self._weights)

        self._tuning = tune(self._features, self._classes, search, random_stream(seed, design.name, "tuning"))
        keeps = self._tuning.keeps[: self._tuning.n_components]
        self._model = fit_splsda(self._features, self._classes, keeps)
        self.components = self._model.components

    @cached_property
    def separating(self) -> int:
        return int(np.argmax([round(between_class_share(each.variate, self._classes), 9) for each in self.components]))

    @cached_property
    def separated(self) -> int:
        """The class that the separating component parts best from all the others."""
        variate = self.components[self.separating].variate
        one_against_rest = ((self._classes == each).astype(np.int64) for each in range(len(self._names)))
        return int(np.argmax([round(between_class_share(variate, sides), 9) for sides in one_against_rest]))

    def summary(self, number: int) -> Rows:
        random = random_stream(self._seed, self._design.name, "held out")
        return SPLITS.rows(
            split=self._design.name,
            split_number=number,
            design=self._design.kind,
            class_name=self._names,
            n_genomes=self._sizes,
            auroc_held_out=held_out_auroc(self._features, self._classes, self._search, random),
            auroc_training=auroc(self._model.fitted, self._classes),
            is_separated=np.arange(len(self._names)) == self.separated if len(self._names) > 2 else None,
            n_bigrams=len(self._columns),
            n_components=len(self.components),
            separating=self.separating + 1,
        )

    def errors(self) -> Rows:
        errors = self._tuning.errors.reshape(-1, self._search.repeats)
        component, size = np.divmod(np.arange(len(errors)), len(self._search.keeps))
        n_kept = np.array(self._search.keeps)[size]
        return ERRORS.rows(
            split=self._design.name,
            component=component + 1,
            n_kept=n_kept,
            error=errors.mean(axis=1),
            error_sd=errors.std(axis=1, ddof=1) if self._search.repeats > 1 else None,
            is_chosen=(component < len(self.components)) & (n_kept == np.array(self._tuning.keeps)[component]),
        )

    def signatures(self, names: dict[str, str]) -> Iterator[Rows]:
        for number, component in enumerate(self.components, start=1):
            order = np.lexsort((self._columns[component.features], -np.abs(component.loadings).round(9)))
            features = component.features[order]
            entries = self._weights[:, features].tocoo()
            sums, n_having = np.zeros((2, len(features), len(self._names)))
            np.add.at(sums, (entries.col, self._classes[entries.row]), entries.data)
            np.add.at(n_having, (entries.col, self._classes[entries.row]), 1)
            own = (sums / self._sizes).argmax(axis=1)
            n_inside = n_having[np.arange(len(own)), own]
            first, second = (
                [self._bigrams.words[word] for word in words[self._columns[features]]]
                for words in (self._bigrams.first, self._bigrams.second)
            )
            yield SIGNATURES.rows(
                split=self._design.name,
                component=number,
                first=first,
                second=second,
                first_name=[names.get(word, word) for word in first],
                second_name=[names.get(word, word) for word in second],
                loading=component.loadings[order],
                class_name=self._names[own],
                share_in_class=n_inside / self._sizes[own],
                share_elsewhere=(n_having.sum(axis=1) - n_inside) / (len(self._rows) - self._sizes[own]),
                is_tied=component.is_tied,
            )

    def scores(self, genomes: Sequence[str]) -> Iterator[Rows]:
        drawn: Sequence[Component] = self.components
        if len(drawn) == 1:
            drawn = self._model.extensions(self._tuning.keeps[1:2] or self._search.keeps[:1])[0].components
        ids, classes = [genomes[row] for row in self._rows], self._names[self._classes]
        for number, component in enumerate(drawn, start=1):
            yield SCORES.rows(
                split=self._design.name, component=number, genome_id=ids, class_name=classes, score=component.variate
            )


def _readable_names(inputs: Snapshot) -> dict[str, str]:
    if not inputs.has(WORDS.name):
        return {}
    table = inputs.read(WORDS.name, ["family", "family_name", "clan", "clan_name"]).to_pydict()
    pairs = zip(table["family"] + table["clan"], table["family_name"] + table["clan_name"], strict=True)
    return {word: name for word, name in pairs if word and name}
