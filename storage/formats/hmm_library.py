"""A library of protein profiles in HMMER 3's text format, such as Pfam-A.hmm."""

import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pyhmmer.easel import AA
from pyhmmer.plan7 import HMM, HMMFile

from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats.compressed import Stream

_MAX_MODEL_BYTES = 64 << 20  # HMMER's longest model, of 100,000 nodes, takes 47 MB
_OPENING = re.compile(rb"(?:\s|#.*\n)*+(.{0,20})")
_HEADER_END = re.compile(rb"\nHMM\s")
_FIELD = re.compile(r"^(NAME|ACC|LENG|ALPH|CONS|GA|STATS LOCAL \w+)[ \t]+(.*\S)", re.MULTILINE)
_NODE = re.compile(rb"\n[ \t]*(\d+)[ \t]")
_NODE_BYTES = 1000  # its three lines take under 500
_BINARY_TAG = b"\xed\xed\xe8"  # follows a byte for the version
_AGAIN = "Download or copy it again."


@dataclass(frozen=True)
class Library:
    path: str
    checksum: str  # of the decompressed content
    n_models: int
    n_nodes: int
    cutoffs: dict[str, float]  # each family's gathering cut-off for a domain, in bits


@dataclass(frozen=True)
class _Entry:
    family: str
    n_nodes: int
    cutoff: float
    text: bytes


def describe_library(path: str) -> Library:
    """From the models' headers alone, which is many times quicker than parsing their numbers."""
    stream, n_nodes, cutoffs = Stream(path), 0, {}
    for entry in _entries(stream):
        if entry.family in cutoffs:
            raise InputError(path, f"has two models of the family {entry.family}. Keep one of them.")
        cutoffs[entry.family] = entry.cutoff
        n_nodes += entry.n_nodes
    return Library(path, stream.checksum, len(cutoffs), n_nodes, cutoffs)


def read_models(stream: Stream) -> "Iterator[tuple[str, HMM[AA]]]":
    """Each model with its family: the accession without its version, or else the name."""
    alphabet = AA()
    for entry in _entries(stream):
        try:
            with HMMFile(io.BytesIO(entry.text), alphabet=alphabet) as file:
                model = next(file)
        except (ValueError, EOFError, StopIteration) as error:
            raise InputError(stream.path, f"the model {entry.family} is damaged ({error}). {_AGAIN}") from None
        yield entry.family, model


def _entries(stream: Stream) -> Iterator[_Entry]:
    rest, n_models = b"", 0
    for piece in stream.pieces(limits.MAX_STREAMED_BYTES):
        block, start = rest + piece, 0
        if not n_models:
            _check_opening(block, stream.path)
        while (end := _end_of_model(block, start)) >= 0:
            n_models += 1
            yield _entry(block[start:end].lstrip() + b"\n", n_models, stream.path)
            start = end
        rest = block[start:]
        if len(rest) > _MAX_MODEL_BYTES:
            break
    if _opening(rest + b"\n"):
        raise InputError(stream.path, f"is cut short: model number {n_models + 1:,} has no closing //. {_AGAIN}")


def _end_of_model(block: bytes, start: int) -> int:
    """Slashes are rare, and one byte is found much faster than three."""
    while (start := block.find(b"/", start + 1)) >= 0:
        if block[start - 1 : start + 2] == b"\n//":
            return start + 2
    return -1


def _opening(text: bytes) -> bytes:
    """The first few bytes that are neither blank nor a comment."""
    found = _OPENING.match(text)
    return found[1] if found else b""


def _check_opening(text: bytes, path: str) -> None:
    opening = _opening(text)
    if opening.startswith(b"HMMER3/"):
        return
    if not opening:
        raise InputError(path, f"holds no models. {_AGAIN}")
    if opening.startswith(b"HMMER2") or text[1:4] == _BINARY_TAG:
        raise InputError(path, "is not in HMMER 3's text format. Give the .hmm file, or make one with hmmconvert -a.")
    shown = opening.decode(errors="replace").strip()
    raise InputError(path, f"is not a library of HMMs: it begins with {shown!r}. Give a file such as Pfam-A.hmm.gz.")


def _entry(text: bytes, number: int, path: str) -> _Entry:
    header_end = _HEADER_END.search(text)
    fields = dict(_FIELD.findall(text[: header_end.start() if header_end else 0].decode(errors="replace")))
    if not (_opening(text).startswith(b"HMMER3/") and "NAME" in fields and fields.get("LENG", "").isdecimal()):
        raise InputError(path, f"model number {number:,} has a damaged header. {_AGAIN}")
    name, n_nodes = fields["NAME"].split()[0], int(fields["LENG"])
    if (alphabet := fields.get("ALPH", "unknown")).lower() != "amino":
        raise InputError(path, f"the model {name} is of {alphabet} sequences. Give protein models, such as Pfam's.")
    if not all(f"STATS LOCAL {score}" in fields for score in ("MSV", "VITERBI", "FORWARD")):
        raise InputError(path, f"the model {name} is not calibrated: it lacks STATS lines. Build it with hmmbuild.")
    if fields.get("CONS", "yes").lower() != "yes":
        raise InputError(path, f"the model {name} has no consensus, which HMMER needs. Build it with hmmbuild.")
    if _NODE.findall(text[-_NODE_BYTES:])[-1:] != [b"%d" % n_nodes]:
        raise InputError(path, f"the model {name} is cut short: it does not end with node {n_nodes}. {_AGAIN}")
    family = re.sub(r"\.\d+$", "", fields["ACC"].split()[0]) if "ACC" in fields else name
    return _Entry(family, n_nodes, _domain_cutoff(fields.get("GA", ""), name, path), text)


def _domain_cutoff(line: str, name: str, path: str) -> float:
    try:
        of_protein, of_domain = map(float, line.replace(";", " ").split()[:2])
    except ValueError:
        of_protein = of_domain = math.nan
    if not math.isfinite(of_protein + of_domain):
        raise InputError(
            path,
            f"the model {name} has no gathering cut-offs. Add a line such as 'GA    25.0 25.0' to its header, with "
            "the least scores of a protein and of a domain, or leave the model out.",
        )
    return of_domain
