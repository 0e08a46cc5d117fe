"""The one rule by which a table's rows and a tree's tips are matched to genomes."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from regnum.pipeline.genomes.names import parse_name
from regnum.storage.errors import InputError, RefusedError
from regnum.storage.wording import listing, with_examples

_ACCESSION = re.compile(r"(?:RS_|GB_)?(?P<accession>GC[AF]_(?P<digits>\d{9})(?:\.\d+)?)(?!\d)")


@dataclass(frozen=True)
class Matches:
    """No label serves two genomes, and no genome has two labels."""

    label_of: dict[str, str]
    loose: dict[str, str]  # those of label_of whose label is not the id itself
    unmatched_labels: list[str]
    unmatched_genomes: list[str]

    def notes(self, what: str) -> list[str]:
        """Lines for the user, each beginning with `what`: the file or thing that the labels came from."""
        pairs = [f"{genome_id} = {label}" for genome_id, label in self.loose.items()]
        return [
            *with_examples(what, "genome", "matched loosely", pairs),
            *with_examples(what, "genome", "not found", self.unmatched_genomes),
            *with_examples(what, "label", "matched no genome", self.unmatched_labels),
        ]


def match_labels(labels: Iterable[str], genome_ids: Collection[str]) -> Matches:
    """Try the rules from the strictest on, each on the labels and genomes that are still free."""
    free_labels, free_genomes = dict.fromkeys(labels), dict.fromkeys(sorted(genome_ids))
    label_of = {}
    for label_key, genome_key in _RULES:
        for genome_id, label in _pairs(free_labels, label_key, free_genomes, genome_key):
            label_of[genome_id] = label
            del free_labels[label], free_genomes[genome_id]
    label_of = dict(sorted(label_of.items()))
    loose = {genome_id: label for genome_id, label in label_of.items() if label != genome_id}
    return Matches(label_of, loose, list(free_labels), list(free_genomes))


def match_labels_of(path: str, labels: Iterable[str], genome_ids: Collection[str]) -> Matches:
    """As `match_labels`, with a refusal that names the file."""
    try:
        return match_labels(labels, genome_ids)
    except RefusedError as error:
        raise InputError(path, str(error)) from None


def nine_digits(name: str) -> str:
    """What all versions of an assembly share, in GenBank and RefSeq. Empty unless the name begins with an accession."""
    return found["digits"] if (found := _ACCESSION.match(name)) else ""


def _accession(name: str) -> str:
    return found["accession"] if (found := _ACCESSION.match(name)) else ""


def _file_id(label: str) -> str:
    """The id that a file of this name would get. Tools that label by file often drop its suffix."""
    if _ACCESSION.fullmatch(label):  # nearly all of a database's labels, and no file's name
        return label
    path = label.replace("\\", "/")
    if (genome_id := parse_name(path).genome_id) != os.path.basename(path):
        return genome_id
    # Without a suffix, slashes belong to a strain's name, as in A/Perth/16.
    return label if "/" in path else parse_name(f"{label}.fna").genome_id


def _underscored(name: str) -> str:
    return name.replace(" ", "_")


_Key = Callable[[str], str]
# A label and a genome match if their keys are equal and not empty.
_RULES: Sequence[tuple[_Key, _Key]] = (
    (str, str),
    (_file_id, str),
    (_accession, _accession),
    (nine_digits, nine_digits),
    (_underscored, _underscored),
    (lambda label: _underscored(_file_id(label)), _underscored),
)


def _pairs(labels: Iterable[str], label_key: _Key, genomes: Iterable[str], genome_key: _Key) -> list[tuple[str, str]]:
    genomes_of: Mapping[str, list[str]] = defaultdict(list)
    labels_of: Mapping[str, list[str]] = defaultdict(list)
    for genome_id in genomes:
        if key := genome_key(genome_id):
            genomes_of[key].append(genome_id)
    for label in labels if genomes_of else ():
        if (key := label_key(label)) in genomes_of:
            labels_of[key].append(label)
    if ambiguous := [
        f"{' or '.join(candidates)} could be the genome {' or '.join(genomes_of[key])}"
        for key, candidates in labels_of.items()
        if len(candidates) > 1 or len(genomes_of[key]) > 1
    ]:
        raise RefusedError(f"some labels are ambiguous. Give the one that is meant its exact id:{listing(ambiguous)}")
    return [(genomes_of[key][0], label) for key, (label,) in labels_of.items()]
