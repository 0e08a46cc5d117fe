"""Find the domains that `hmmsearch --cut_ga` reports.

HMMER itself, through pyhmmer, aligns and scores every domain. It is only spared the pairs that a prefilter rules out:

    exact     those that fail HMMER's first filter
    default   also those that fail its second, or in which no domain can reach the cut-off; the result is the same
    fast      also those that pass these filters by less than a bit, which loses about one domain in 1,000
"""

import functools
import gc
import string
import threading
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pyhmmer import plan7
from pyhmmer.easel import AA, DigitalSequence, DigitalSequenceBlock

from regnum.kernels.arrays import Bytes, Floats, Floats2, Ints
from regnum.kernels.domains.prefilter import Prefilter
from regnum.kernels.domains.profile import GAP, N_CODES, Profile
from regnum.kernels.text.spans import Spans
from regnum.pipeline.analyses.grammar.choices import Mode
from regnum.storage.errors import InputError, RunError
from regnum.storage.formats.compressed import Stream
from regnum.storage.formats.hmm_library import read_models

MAX_RESIDUES = 100_000  # of a protein: HMMER's limit
BLOCK_RESIDUES = 500_000  # about 12 s against all of Pfam; larger blocks are no quicker
BYTES_PER_NODE = 450  # of a loaded library
SECONDS_PER_RESIDUE_AND_NODE = 1e-11  # from 0.7e-11 where hits are as rare as in all of Pfam, to 2e-11

_P_VALUES = {"default": 0.02, "exact": 0.02, "fast": 0.01}  # of the first two filters; HMMER's own is 0.02
_AMINO = AA()
_BACKGROUND = plan7.Background(_AMINO)
_MEANINGS = {"B": "DN", "J": "IL", "Z": "EQ", "O": "K", "U": "C", "X": _AMINO.symbols[:GAP], "-": ""}


@dataclass(frozen=True)
class Found:
    """A row for each domain, in order of protein, start, end and family."""

    protein: Ints  # its row among those searched
    family: Spans
    start: Ints  # of the alignment, from 1
    end: Ints  # inclusive
    score: Floats  # in bits


@dataclass(frozen=True)
class _Loaded:
    families: list[str]
    models: "list[plan7.HMM[AA]]"
    prefilter: Prefilter


def search_domains(path: str, checksum: str, proteins: Spans, mode: Mode) -> Found:
    """The domains of a library's families in these proteins. A process keeps the library that it used last.

    As in hmmsearch, blanks are skipped, and * and gaps keep their places but match nothing. A character that it
    would refuse counts as X.
    """
    letters, offsets = proteins.without(string.whitespace).pack()
    if np.any(np.diff(offsets) > MAX_RESIDUES):
        raise ValueError(f"HMMER searches no protein of over {MAX_RESIDUES:,} residues")
    with _loading:  # or each thread of a worker would load a copy
        library = _load(path, checksum)
    codes = _codes_of_letters()[letters]
    rows, models = library.prefilter.pairs(codes, offsets, _P_VALUES[mode], use_cutoffs=mode != "exact")
    domains = sorted(_align(library, codes, offsets, rows, models))
    gc.collect(1)  # pyhmmer's domains and alignments refer to each other, and hold megabytes that Python does not see
    protein, start, end, family, score = zip(*domains, strict=True) if domains else [()] * 5
    return Found(
        np.array(protein, np.int64),
        Spans.of(family),
        np.array(start, np.int64),
        np.array(end, np.int64),
        np.array(score, np.float64),
    )


def _align(
    library: _Loaded, codes: Bytes, offsets: Ints, rows: Ints, models: Ints
) -> Iterator[tuple[int, int, int, str, float]]:
    sequences = {
        row: DigitalSequence(_AMINO, name=str(row), sequence=codes[offsets[row] : offsets[row + 1]].data)
        for row in set(rows.tolist())
    }
    order = np.argsort(models, kind="stable")
    numbers, firsts = np.unique(models[order], return_index=True)
    pipeline = plan7.Pipeline(_AMINO, bit_cutoffs="gathering")
    for number, its_rows in zip(numbers, np.split(rows[order], firsts)[1:], strict=True):
        targets = DigitalSequenceBlock(_AMINO, (sequences[row] for row in its_rows.tolist()))
        for hit in pipeline.search_hmm(library.models[number], targets).reported:
            for domain in hit.domains.reported:
                place = domain.alignment
                yield int(hit.name), place.target_from, place.target_to, library.families[number], domain.score


_loading = threading.Lock()


@functools.lru_cache(maxsize=1)
def _load(path: str, checksum: str) -> _Loaded:
    stream = Stream(path)
    try:
        models = dict(read_models(stream))
    except InputError as error:
        raise RunError(f"{error} Give the library to regnum grammar with --pfam.") from None
    if stream.checksum != checksum:
        raise RunError(f"{path} has changed. Give regnum grammar the old HMMs with --pfam, or these and --recompute.")
    prefilter = Prefilter(np.array([model.M for model in models.values()]), map(profile_of, models.values()))
    return _Loaded(list(models), list(models.values()), prefilter)


def profile_of(model: "plan7.HMM[AA]") -> Profile:
    """From HMMER's plain profile, whose layout, unlike that of its vectors, is the same on every processor."""
    configured = plan7.Profile(model.M, _AMINO)
    configured.configure(model, _BACKGROUND)
    scores = np.array(configured.emission_scores)[:N_CODES, 2::2]  # a match and an insert for each node from 0
    composition = _odds_of_codes() @ np.array(model.composition or [np.nan] * GAP)
    composition[GAP] = 1
    location, slope, *_ = model.evalue_parameters.as_vector()
    transitions = np.array(model.transition_probabilities, np.float64)  # type: ignore[attr-defined]
    return Profile(scores, transitions, composition, location, slope, model.cutoffs.gathering2 or 0.0)


@functools.cache
def _odds_of_codes() -> Floats2:
    """Turns frequencies of amino acids into each code's odds against the background."""
    symbols = _AMINO.symbols
    means = np.array([[acid in _MEANINGS.get(code, code) for acid in symbols[:GAP]] for code in symbols[:N_CODES]])
    by_chance = means @ np.array(_BACKGROUND.residue_frequencies, np.float64)
    odds: Floats2 = np.divide(means, by_chance[:, None], out=np.zeros(means.shape), where=means)
    return odds


@functools.cache
def _codes_of_letters() -> Bytes:
    codes = np.full(256, _AMINO.symbols.index("X"), np.uint8)
    for code, symbol in enumerate(_AMINO.symbols):
        codes[[ord(symbol), ord(symbol.lower())]] = code
    codes[[ord("."), ord("_")]] = GAP
    return codes
