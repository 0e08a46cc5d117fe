"""What Tab offers. A shell starts regnum for each press, so nothing here loads a numerical library."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import click
from click.shell_completion import CompletionItem
from click.types import StringParamType

from regnum.storage.errors import RegnumError

if TYPE_CHECKING:
    from regnum.storage.results.log import State

Completer = Callable[[click.Context, click.Parameter, str], list[str]]

_FOLDERS = {"FOLDER", "RESULTS"}
_FILES = {"FILE", "GENOME", "HMM", "INPUT", "NEWICK", "PAML", "PATH", "PEM", "SHEET", "TABLE", "TSV"}


class _AsInHelp(StringParamType):
    """Text that completes as its placeholder in --help reads. `click.Path` would also check it, and refuse a URL."""

    def __init__(self, placeholder: str) -> None:
        self._forms = set(filter(str.isalpha, placeholder.strip("[].").split("|")))

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        if self._forms & (_FILES | _FOLDERS):
            return [CompletionItem(incomplete, type="file" if self._forms & _FILES else "dir")]
        return [CompletionItem(word) for word in _starting(incomplete, filter(str.islower, self._forms))]


def complete_as_in_help(command: click.Command) -> None:
    for param in command.params:
        if param.type is click.STRING:
            param.type = _AsInHelp(param.metavar or param.human_readable_name.upper())
    for each in getattr(command, "commands", {}).values():
        complete_as_in_help(each)


def one_of(*words: str) -> Completer:
    """For a value that is no `click.Choice`, since it may be a list with commas."""

    def complete(_: click.Context, __: click.Parameter, incomplete: str) -> list[str]:
        before, comma, last = incomplete.rpartition(",")
        return [before + comma + word for word in _starting(last, words)]

    return complete


def stored(names: "Callable[[State], Iterable[str]]") -> Completer:
    """Names from the results that the line has named so far, if those are local."""

    def complete(ctx: click.Context, _: click.Parameter, incomplete: str) -> list[str]:
        from regnum.storage.paths import is_url
        from regnum.storage.results.folder import Folder
        from regnum.storage.results.log import Log

        if not (path := ctx.params.get("results")) or is_url(path):
            return []
        try:
            return _starting(incomplete, names(Log(Folder.at(path)).state))
        except RegnumError, OSError:
            return []

    return complete


def _starting(prefix: str, words: Iterable[str]) -> list[str]:
    return sorted(word for word in words if word.startswith(prefix) and word.isprintable())
