"""Trees in Newick, bare or inside a NEXUS file. Underscores stay underscores."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from regnum.kernels.phylo.tree import Tree
from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats.compressed import read_content
from regnum.storage.formats.text import decode

_QUOTED_OR_COMMENT = r"""(?P<quoted>'(?:[^']|'')*+'|"[^"]*+")|(?P<comment>\[(?:[^\[\]]|\[[^\[\]]*+\])*+\])"""
# A Newick word may hold blanks, which people type, but ends with its line. In NEXUS, blanks part words.
_NEWICK_TOKEN = re.compile(_QUOTED_OR_COMMENT + r"""|(?P<word>[^\s()\[\],:;'"][^\t\r\n()\[\],:;]*)|(?P<mark>\S)""")
_NEXUS_TOKEN = re.compile(_QUOTED_OR_COMMENT + r"""|(?P<word>[^\s\[\],;='"][^\s\[\],;=]*)|(?P<mark>\S)""")
_TREES_BLOCK = re.compile(r"\bbegin\s+trees\s*(?:\[[^\[\]]*\]\s*)?;", re.IGNORECASE)

_NUMBER = r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?"
_IS_NUMBER = re.compile(_NUMBER).fullmatch
_DECIMAL_COMMA = re.compile(r"-?[0-9]+,[0-9]+(?:[eE][+-]?[0-9]+)?[,);]")
# IQ-TREE's 95.2/100, of which the last is the bootstrap, and GTDB's 100.0:p__Bacillota.
_SUPPORT_IN_LABEL = re.compile(rf"(?:{_NUMBER}/)*({_NUMBER})(?::.*)?")
# RAxML's [100], NHX's B=100, BEAST's posterior=1 and MrBayes's prob=1.
_SUPPORT_IN_COMMENT = re.compile(rf"(?:^\[|:B=|[&,](?:posterior|prob)=)({_NUMBER})[\],:]")
_PLAIN_LABEL = re.compile(r"[A-Za-z0-9_.|/+-]+")


class _Token(NamedTuple):
    kind: str  # quoted, comment, word, or the mark itself
    text: str
    start: int


class _Source:
    """A file's text, read from `position` on."""

    def __init__(self, path: str, text: str) -> None:
        self.path, self.text, self.position = path, text, 0

    def tokens(self, pattern: re.Pattern[str]) -> Iterator[_Token]:
        while found := pattern.search(self.text, self.position):
            self.position = found.end()
            kind, text = str(found.lastgroup), found[0].rstrip()
            if kind == "quoted":
                text = text[1:-1].replace(text[0] * 2, text[0])
            elif kind == "mark" and text in "'\"[":
                raise self.error(found.start(), f"this {text} is never closed. Close it, or copy the file again")
            yield _Token(text if kind == "mark" else kind, text, found.start())

    def error(self, position: int, problem: str) -> InputError:
        lines = re.split(r"\r\n?|\n", self.text[:position])
        return InputError(self.path, f"line {len(lines)}, column {len(lines[-1]) + 1}: {problem}.")

    def cut_short(self, lack: str) -> InputError:
        return self.error(len(self.text.rstrip()), f"the file ends {lack}. If it was cut short, copy it again")


class _Parser:
    """Reads one tree, up to its semicolon. `node` is the one whose label and length come next."""

    def __init__(self, source: _Source, translation: Mapping[str, str]) -> None:
        self.source, self.translation = source, translation
        self.parents, self.lengths, self.labels, self.supports = [-1], [math.nan], [""], [math.nan]
        self.node = 0
        self.tip_labels: set[str] = set()
        self.open_brackets: list[int] = []

    def parse(self) -> Tree:
        previous = ","
        for token in self.source.tokens(_NEWICK_TOKEN):
            if token.kind == "comment":
                self._take_support(_SUPPORT_IN_COMMENT.search(token.text))
                continue
            if previous == ":":
                self._take_length(token)
                previous = "length"
                continue
            is_label = token.kind in ("word", "quoted")
            if previous in ("(", ",") and token.kind != "(":
                self._name_tip(token.text if is_label else "", token.start)
            elif is_label and previous == ")":
                self._name_clade(token)
            elif token.kind == "(" and previous in ("(", ","):
                self.open_brackets.append(token.start)
                self._add_child(self.node)
            elif token.kind in (",", ")"):
                self._end_node(token)
            elif token.kind == ";":
                return self._finish()
            elif token.kind != ":" or previous == "length":
                problem = f"{token.text[:40]!r} does not belong here in a Newick tree"
                raise self.source.error(token.start, f"{problem}. Quote a label that holds any of ( ) [ ] , : ;")
            previous = token.kind
        raise self.source.cut_short("inside the tree" if self.open_brackets else "without the tree's semicolon")

    def _add_child(self, parent: int) -> None:
        self.node = len(self.parents)
        self.parents.append(parent)
        self.lengths.append(math.nan)
        self.labels.append("")
        self.supports.append(math.nan)

    def _end_node(self, token: _Token) -> None:
        if not self.open_brackets:
            raise self.source.error(token.start, f"this {token.text!r} is outside all brackets. Balance them")
        if token.kind == ",":
            self._add_child(self.parents[self.node])
        else:
            self.open_brackets.pop()
            self.node = self.parents[self.node]

    def _name_tip(self, label: str, position: int) -> None:
        label = self.translation.get(label, label)
        if not label:
            raise self.source.error(position, "a tip has no name. Name it, or delete the spare comma")
        if label in self.tip_labels:
            raise self.source.error(position, f"a second tip is named {label!r}. Rename or remove one")
        self.tip_labels.add(label)
        self.labels[self.node] = label

    def _name_clade(self, token: _Token) -> None:
        self._take_support(_SUPPORT_IN_LABEL.fullmatch(token.text))
        if token.kind == "quoted" or not _IS_NUMBER(token.text):
            self.labels[self.node] = token.text

    def _take_support(self, found: re.Match[str] | None) -> None:
        has_children = self.node < len(self.parents) - 1
        if found and has_children and math.isfinite(support := float(found[1])):
            self.supports[self.node] = support

    def _take_length(self, token: _Token) -> None:
        if comma := _DECIMAL_COMMA.match(self.source.text, token.start):
            raise self.source.error(token.start, f"{comma[0][:-1]} seems to have a decimal comma. Write a point")
        if token.text.lower() in ("nan", "na"):  # as R writes a missing length
            return
        if not _IS_NUMBER(token.text) or math.isinf(length := float(token.text)):
            problem = f"{token.text[:40]!r} is not a branch length"
            raise self.source.error(token.start, f"{problem}. Mend the number, or quote a label that holds a colon")
        self.lengths[self.node] = length

    def _finish(self) -> Tree:
        if self.open_brackets:
            problem = "this bracket is not closed before the semicolon"
            raise self.source.error(self.open_brackets[-1], f"{problem}. Close it, or quote a label that holds a ;")
        return Tree(
            np.array(self.parents, np.int64), np.array(self.lengths), tuple(self.labels), np.array(self.supports)
        )


def read_tree(path: str, notify: Callable[[str], object] | None = None) -> Tree:
    """The file's first tree. If more follow, `notify` is given a line that says so."""
    source = _Source(path, _read_text(path))
    if source.text.lstrip()[:6].upper() == "#NEXUS":
        tree = _Parser(source, _seek_nexus_tree(source)).parse()
        has_more = any(command[0].text.lower() in ("tree", "utree") for command in _nexus_commands(source))
    elif source.text.lstrip().startswith(("<", ">", "{")) or not re.search("[(;]", source.text):
        raise InputError(path, "holds no Newick or NEXUS tree. Save the tree in one of these formats.")
    else:
        tree = _Parser(source, {}).parse()
        has_more = any(token.kind == "(" for token in source.tokens(_NEWICK_TOKEN))
    if has_more and notify:
        notify(f"{path}: holds several trees; the first is used")
    return tree


def parse_newick(text: str) -> Tree:
    """What `format_newick` wrote."""
    return _Parser(_Source("a stored tree", text), {}).parse()


def format_newick(tree: Tree) -> str:
    """One line that `read_tree` reads as the same tree, to the last digit."""
    children, pieces = tree.children, []
    pending: list[int | str] = [";\n", 0]  # nodes to open and text to write, last first
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
        elif children[item]:
            pending.append(")" + _describe(tree, item, is_tip=False))
            for child in reversed(children[item]):
                pending += [child, ","]
            pending[-1] = "("
        else:
            pieces.append(_describe(tree, item, is_tip=True))
    return "".join(pieces)


def _describe(tree: Tree, node: int, is_tip: bool) -> str:
    label, length, support = tree.labels[node], float(tree.lengths[node]), float(tree.supports[node])
    if label and (not _PLAIN_LABEL.fullmatch(label) or (not is_tip and _IS_NUMBER(label))):
        label = "'" + label.replace("'", "''") + "'"
    branch = "" if math.isnan(length) else f":{length!r}"
    if is_tip or math.isnan(support):
        return label + branch
    number = repr(support).removesuffix(".0")
    return f"{label}{branch}[{number}]" if label else number + branch


def _read_text(path: str) -> str:
    if (text := decode(read_content(path, limits.MAX_TABLE_BYTES).tobytes())) is None:
        raise InputError(path, "is not text. Save the tree as Newick or NEXUS.")
    return text


def _seek_nexus_tree(source: _Source) -> dict[str, str]:
    """Move to where the first tree's Newick begins, and return the translate table before it."""
    translation: dict[str, str] = {}
    block = _TREES_BLOCK.search(source.text)
    source.position = block.end() if block else len(source.text)
    for command, *arguments in _nexus_commands(source):
        if command.text.lower() in ("tree", "utree"):
            return translation
        if command.text.lower() == "translate":
            words = [token for token in arguments if token.kind != ","]
            misplaced = [token for place, token in enumerate(arguments) if (token.kind == ",") != (place % 3 == 2)]
            if misplaced or len(words) % 2:
                problem = "the translate table needs a key, a name and a comma for each tip. Quote a name with blanks"
                raise source.error((misplaced or words[-1:])[0].start, problem)
            translation = {key.text: name.text for key, name in zip(words[::2], words[1::2], strict=True)}
    raise source.cut_short("before any tree in a TREES block")


def _nexus_commands(source: _Source) -> Iterator[list[_Token]]:
    """The words of each command, up to its semicolon or equals sign."""
    command: list[_Token] = []
    for token in source.tokens(_NEXUS_TOKEN):
        if token.kind in (";", "="):
            if command:
                yield command
            command = []
        elif token.kind != "comment":
            command.append(token)
