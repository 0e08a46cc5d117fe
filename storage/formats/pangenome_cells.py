"""What a cell of a pangenome table says: a state, a count, or the ids of genes."""

import functools
import re

from regnum.kernels.flux.states import ABSENT, FRAGMENT, LETTERS, PRESENT
from regnum.storage.formats.sheet import FORMULA, NUMBER, is_missing, parse_number

UNCLEAR = 255
LONGEST_WORD = len("fragment")
_WORDS = {letter: state for state, letter in enumerate(LETTERS)}
_WORDS |= {"absent": ABSENT, "fragment": FRAGMENT, "present": PRESENT}
_WORDS |= {"false": ABSENT, "true": PRESENT, "no": ABSENT, "yes": PRESENT}
_NEEDS_GUARD = re.compile(rf"(?!{NUMBER}\Z)'*{FORMULA}")


@functools.lru_cache(maxsize=4096)
def state_of(cell: str) -> int:
    """Of a letter, a word or a count of genes."""
    if (count := parse_number(cell)) >= 0 and count.is_integer():
        return PRESENT if count else ABSENT
    return _WORDS.get(cell.lower(), UNCLEAR)


def state_of_short_id(cell: str) -> int:
    """People put 0 and 1 under Roary's header too. Whatever else is not a missing value is a gene."""
    state = UNCLEAR if is_missing(cell) else PRESENT if cell.strip("0.,") else ABSENT
    return _WORDS.get(cell.lower(), state)


def state_in_panaroo(cell: str, merged_paralogs: bool, length_outliers_are_fragments: bool) -> int:
    """Of a cell with one gene or more."""
    marks = ("_pseudo", "_stop", *(["_len"] if length_outliers_are_fragments else []))
    genes = [gene.strip() for gene in cell.split(";") if gene]
    is_whole = (merged_paralogs or len(genes) == 1) and not all(gene.endswith(marks) for gene in genes)
    return PRESENT if is_whole else FRAGMENT


def guarded(text: str) -> str:
    """So that a spreadsheet does not run it. Text that only looks guarded gets one apostrophe more."""
    return f"'{text}" if _NEEDS_GUARD.match(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_GUARD.match(cell[1:]) else cell
