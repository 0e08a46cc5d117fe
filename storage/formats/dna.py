"""A genome's DNA. A large one is never held in memory: it is read again, in chunks, when bases are wanted."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Bytes, Ints, Mask, offsets_of
from regnum.kernels.text.bases import copy_stretches, count_bases
from regnum.kernels.text.spans import Spans
from regnum.storage import limits
from regnum.storage.errors import InputError

KEPT_BYTES = 256 << 20


@dataclass(frozen=True)
class Chunk:
    """The next letters of all sequences laid end to end, and the sequences that begin among them."""

    path: str
    letters: Bytes
    names: Spans
    starts: Ints


class Dna:
    """`read` gives the chunks from the start, each time that it is called."""

    def __init__(self, read: Callable[[], Iterable[Chunk]], first_reading: Iterable[Chunk] | None = None) -> None:
        self._read = read
        self._kept: list[Bytes] | None = []
        self.path = ""
        self.n_bases = self._n_strong = self._n_weak = 0
        names, starts, n_sequences = [Spans.of([])], [], 0
        for chunk in read() if first_reading is None else first_reading:
            names.append(Spans.concatenate([chunk.names]))
            starts.append(chunk.starts + self.n_bases)
            if (n_sequences := n_sequences + len(chunk.names)) > limits.MAX_SEQUENCES:
                raise InputError(chunk.path, f"holds over {limits.MAX_SEQUENCES:,} sequences. Is it one genome?")
            self._take(chunk)
        self.names = Spans.concatenate(names)
        self.offsets: Ints = np.concatenate([*starts, [self.n_bases]])

    @classmethod
    def of(cls, names: Spans, sequences: Spans) -> Dna:
        """Sequences that are in memory already."""
        letters, offsets = sequences.pack()
        return cls(lambda: [Chunk("the sequences", letters, names, offsets[:-1])])

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def n_known(self) -> int:
        """Bases other than N and the like."""
        return self._n_strong + self._n_weak

    @property
    def gc(self) -> float:
        return self._n_strong / (self.n_known or np.nan)

    @property
    def n50(self) -> int:
        lengths = np.sort(self.lengths)[::-1]
        return int(lengths[np.searchsorted(2 * np.cumsum(lengths), self.n_bases)])

    def check_names_differ(self) -> None:
        if len(twice := np.flatnonzero(self.names.first_equal() != np.arange(len(self.names)))):
            name = self.names.text(twice[0])
            raise InputError(
                self.path, f"has more than one sequence named {name!r}. Was a file joined to itself or another?"
            )

    def sequences(self) -> Spans:
        """All of it in memory, a byte per base."""
        return self.stretches(self.offsets[:-1], self.offsets[1:], np.zeros(len(self.names), np.bool_))

    def stretches(self, starts: Ints, ends: Ints, is_reverse: Mask) -> Spans:
        """Laid end to end. Positions count through all sequences, from 0."""
        offsets = offsets_of(ends - starts)
        letters = np.empty(offsets[-1], np.uint8)
        for passed, chunk in self.chunks() if len(letters) else ():
            copy_stretches(chunk, starts - passed, ends - passed, is_reverse, offsets[:-1], letters)
        return Spans.from_offsets(letters, offsets)

    def chunks(self) -> Iterator[tuple[int, Bytes]]:
        """The letters of all sequences, a piece at a time, each after the position of its first."""
        passed = 0
        for letters in self._kept if self._kept is not None else (chunk.letters for chunk in self._read()):
            yield passed, letters
            passed += len(letters)
        if passed != self.n_bases:
            raise InputError(self.path, "changed while it was being read. Run again once it is complete.")

    def _take(self, chunk: Chunk) -> None:
        n_strong, n_weak, n_letters = count_bases(chunk.letters)
        if n_letters < len(chunk.letters) and (stray := re.search(rb"[^A-Za-z.*?-]", chunk.letters.data)):
            raise InputError(chunk.path, f"its DNA holds {explain_stray(stray[0][0])}")
        self.path = self.path or chunk.path
        self.n_bases += len(chunk.letters)
        self._n_strong, self._n_weak = self._n_strong + n_strong, self._n_weak + n_weak
        if self._kept is not None:
            self._kept = [*self._kept, chunk.letters] if self.n_bases <= KEPT_BYTES else None


def explain_stray(byte: int) -> str:
    cause = "A line break is missing before a header" if byte == ord(">") else "Sequences may hold only letters"
    shown = repr(chr(byte)) if byte < 0x80 else "a character outside ASCII, such as a no-break space"
    return f"{shown}. {cause}: mend it, or download it again."
