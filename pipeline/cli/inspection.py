"""`regnum inspect`."""

import codecs
import csv
import os
import sys
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from regnum.pipeline.terminal.display import print_table
from regnum.pipeline.terminal.options import INPUT_OPTIONS, with_options
from regnum.storage.wording import counted, printable

if TYPE_CHECKING:
    from regnum.pipeline.genomes.choosing import Choice

_COLUMNS = ("genome_id", "use", "format", "path", "note")
_OF_EACH_KIND_ON_A_TERMINAL = 40
_NOTES = {
    "assembly": "its genes will be called",
    "proteins": "proteins only, so no codons",
    "domains": "domain hits only, so for regnum grammar alone",
}
_FORMAT_OF_ROLE = {"dna": "assembly", "proteins": "proteins", "organelles": "sequence_report", "domains": "domains"}


@click.command(short_help="What would be read, as what, and what is ignored.")
@with_options(*INPUT_OPTIONS)
@click.option("--tree", metavar="NEWICK", help="Also say how this tree's tips match the genomes.")
def inspect(**arguments: Any) -> None:
    """List the genomes in INPUT and the use of every file, without computing anything.

    A terminal gets the first rows of each kind, and a pipe gets all of them as TSV.

    \b
      regnum inspect ncbi_dataset.zip
      regnum inspect --samples samples.tsv > files.tsv
    """
    from regnum.pipeline import inspect

    choice = inspect(**arguments)
    if sys.stdout.isatty():
        _print_some(choice)
    else:
        utf8 = codecs.getwriter("utf-8")(sys.stdout.buffer)  # as the other tables are, whatever the locale
        csv.writer(utf8, delimiter="\t", lineterminator="\n").writerows([_COLUMNS, *_rows(choice)])
        utf8.flush()
    sources = Counter(sample.files.source.value for sample in choice.samples if sample.files)
    kinds = ", ".join(f"{n:,} {kind}" for kind, n in sources.most_common())
    counts = (
        f"{counted(len(choice.samples), 'genome')} ({kinds}), "
        f"{len(choice.left_out):,} left out, {counted(len(choice.ignored), 'file')} ignored."
    )
    click.echo(printable("\n".join([*choice.notes, counts.replace(" ()", "")])), err=True)


def _rows(choice: "Choice") -> Iterator[tuple[str, ...]]:
    for sample in choice.samples:
        if files := sample.files:
            source = files.source.value
            note = f"will fail: {files.problem}" if files.problem else _NOTES.get(source, "")
            note = note or "needs DNA inside it" * files.lacks_dna
            for role, path in sorted(files.by_role.items(), key=lambda item: item[0] != "genes"):
                use = role.partition(".")[0]
                yield sample.id, use, _FORMAT_OF_ROLE.get(use, source), _text(path), note
                note = ""
    yield from ((genome, "left out", "", "", why) for genome, why in sorted(choice.left_out.items()))
    yield from (("", "ignored", "", _text(path), _text(why)) for path, why in sorted(choice.ignored.items()))


def _text(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _print_some(choice: "Choice") -> None:
    shown, seen, here = [], Counter[str](), os.getcwd() + os.sep
    for genome, use, kind, path, note in _rows(choice):
        seen[use] += 1
        if seen[use] <= _OF_EACH_KIND_ON_A_TERMINAL or note.startswith("will fail"):
            shown.append((genome, use, kind, path.removeprefix(here), note))
    print_table(_COLUMNS, shown, wrap=True)
    if n_hidden := seen.total() - len(shown):
        click.echo(f"And {counted(n_hidden, 'row')} more, which a pipe or a file gets.", err=True)
