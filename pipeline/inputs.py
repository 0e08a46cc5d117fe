"""Which genomes a command is given, and two ways to look before a run."""

import os
from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Unpack

from regnum.pipeline.genomes.choosing import Choice, choose_genomes
from regnum.pipeline.genomes.filters import FILTER_DEFAULTS
from regnum.pipeline.options import ChoiceOptions, Paths, ReadingOptions, as_paths, check_keywords, checked
from regnum.storage.errors import RefusedError
from regnum.storage.paths import PathLike
from regnum.storage.results.log import State
from regnum.storage.wording import counted

if TYPE_CHECKING:
    from regnum.pipeline.genomes.genome import Genome


def choose(
    inputs: Paths, options: Mapping[str, Any], tables: Collection[str], stored: State, *, takes_domains: bool = True
) -> Choice:
    inherited = {name: stored.settings[name] for name in FILTER_DEFAULTS if name in stored.settings and stored.sources}
    if not (paths := as_paths(inputs)) and not options.get("samples") and not stored.sources:
        raise RefusedError("give some genomes: files, folders, or a sample sheet (--samples).")
    return choose_genomes(
        paths,
        samples=next(iter(as_paths(options.get("samples"))), None),
        taxonomy=as_paths(options.get("taxonomy")),
        fasta_type=options.get("fasta_type"),
        filters=inherited | checked(options, FILTER_DEFAULTS),
        tables=tables,
        stored=stored,
        takes_domains=takes_domains,
    )


def inspect(inputs: Paths = (), *, tree: PathLike | None = None, **options: Unpack[ChoiceOptions]) -> Choice:
    """What a run would read, as what, and what it would ignore or leave out. Only the start of a file is read."""
    check_keywords(options, ChoiceOptions)
    choice = choose(inputs, options, (), State())
    if tree is not None:
        from regnum.pipeline.genomes.trees import tree_for_genomes

        choice.notes += tree_for_genomes(os.fspath(tree), [sample.id for sample in choice.samples])[1]
    return choice


def read_genome(inputs: Paths, **options: Unpack[ReadingOptions]) -> "Genome":
    """One genome, from its file or files, a folder or a zip, as the analyses see it."""
    from regnum.pipeline.genomes.reading import GenomeFiles
    from regnum.pipeline.genomes.selection import Rules

    check_keywords(options, ReadingOptions)
    if len(samples := choose(inputs, {}, (), State()).samples) != 1:
        raise RefusedError(f"the input holds {counted(len(samples), 'genome')}; give the files of one.")
    rules = Rules(**checked(options, asdict(Rules())))
    return GenomeFiles(samples[0].subject()).read(rules, lambda _: None, takes_domains=True)
