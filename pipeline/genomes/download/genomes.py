"""Download genomes from NCBI into a folder that every analysis reads as it is."""

import csv
import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import platformdirs

from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.genomes.download import choices
from regnum.pipeline.genomes.download.assemblies import Fetcher
from regnum.pipeline.genomes.download.cache import Cache
from regnum.pipeline.genomes.download.catalogue import Catalogues, Filters, ListedAssembly
from regnum.pipeline.genomes.download.client import Client, TransferError, TransientError
from regnum.pipeline.genomes.download.target import Target, open_target
from regnum.pipeline.genomes.download.wanted import parse_accessions, read_accessions, taxids_below
from regnum.storage.errors import RefusedError, RunError
from regnum.storage.formats.taxdump import read_taxdump
from regnum.storage.paths import PathLike, local
from regnum.storage.wording import counted, listing, printable

SUMMARY = "assembly_summary.txt"
FAILURES = "download_failures.tsv"
MAX_OUTAGES_IN_A_ROW = 20


@dataclass
class Download:
    """What `download_genomes` chose and did. Genomes are named by their versioned accessions."""

    path: Path
    selected: list[ListedAssembly]
    fetched: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    unannotated: list[str] = field(default_factory=list)  # for these the assembly's FASTA stands in
    failed: dict[str, TransferError] = field(default_factory=dict)

    def describe_failures(self) -> str:
        return listing([f"{accession}: {error}" for accession, error in sorted(self.failed.items())])


def download_genomes(
    output: PathLike,
    *,
    taxa: str | int | Iterable[str | int] = (),
    accessions: str | Iterable[str] = (),
    from_file: PathLike | None = None,
    source: str = "refseq",
    group: str | None = None,
    levels: str | Iterable[str] = (),
    reference_only: bool = False,
    one_per_species: bool = False,
    files: str = "gff",
    taxdump: PathLike | None = None,
    cache: PathLike | None = None,
    base_url: str = choices.NCBI_URL,
    connections: int = choices.CONNECTIONS,
    rate: float = choices.REQUESTS_PER_SECOND,
    retries: int = choices.RETRIES,
    dry_run: bool = False,
    quiet: bool = False,
) -> Download:
    """Fetch the genomes of `taxa`, or those of `accessions` and `from_file`, into the folder `output`.

    The options are those of ``regnum download genomes``. A genome that cannot be had is listed in the result's
    `failed`; `RunError` is raised if none can. With `dry_run`, genomes are selected and `output` is not touched.
    """
    taxa, levels = _as_list(taxa), _as_list(levels)
    _check_choices("source", [source], choices.SOURCES)
    _check_choices("group", [group] if group else [], choices.GROUPS)
    _check_choices("level", levels, choices.LEVELS)
    _check_choices("files", [files], choices.FILES)
    if not 1 <= connections <= choices.MAX_CONNECTIONS:
        raise RefusedError(f"connections must be from 1 to {choices.MAX_CONNECTIONS}, not {connections}.")
    listed = set(parse_accessions(_as_list(accessions)))
    if from_file:
        listed |= read_accessions(os.fspath(from_file))
    if bool(taxa) == bool(listed):
        raise RefusedError("give either taxa (--taxon) or accessions (as arguments, or with --from-file).")
    _check_folder(local(output))

    progress = Progress(quiet=quiet)
    with closing(Client(base_url, rate=rate, retries=retries)) as client:
        kept = Cache(Path(cache or platformdirs.user_cache_path("regnum") / "downloads"), client, progress)
        catalogues = Catalogues(kept, group)
        matches: Iterable[ListedAssembly]
        if taxa:
            taxids = taxids_below(taxa, read_taxdump(os.fspath(taxdump or kept.taxdump())))
            matches, unknown = catalogues.of_taxa(taxids, source), list[str]()
        else:
            matches, unknown = catalogues.of_accessions(listed)
        download = _select(Path(output), matches, unknown, Filters(levels, reference_only, one_per_species), progress)
        if not dry_run:
            with open_target(download.path) as target:
                _save_summary(target, catalogues, download.selected)
                _fetch(download, Fetcher(client, target, choices.FILES[files]), connections, progress)
    return download


def _as_list(values: str | int | Iterable[str | int]) -> list[str]:
    return [
        str(value) for value in (values if isinstance(values, Iterable) and not isinstance(values, str) else [values])
    ]


def _check_choices(option: str, given: Sequence[str], allowed: Collection[str]) -> None:
    if wrong := [value for value in given if value not in allowed]:
        raise RefusedError(f"{option} must be one of {', '.join(allowed)}, not {wrong[0]}.")


def _check_folder(path: Path) -> None:
    """Refuse now, not after a gigabyte of catalogue."""
    if path.exists() and not path.is_dir():
        raise RefusedError(f"{path} is a file. Name a folder for the genomes.")
    target = Target(path)
    target.check_free(SUMMARY)
    target.check_free(FAILURES)


def _select(
    path: Path, matches: Iterable[ListedAssembly], unknown: Sequence[str], filters: Filters, progress: Progress
) -> Download:
    selected, n_left_out = filters.apply(matches)
    if not selected:
        if n_left_out:
            raise RefusedError(
                f"the filters leave out all {n_left_out:,} that match. Loosen --level or --reference-only."
            )
        if unknown:
            raise RefusedError(f"no catalogue has these accessions. Check them and any --group:{listing(unknown)}")
        raise RefusedError("the catalogue has no genome of that taxon. Try --source genbank, and check any --group.")
    progress.say(f"Selected {counted(len(selected), 'genome')}; the filters left out {n_left_out:,}.")
    if outdated := [assembly.accession for assembly in selected if not assembly.is_current]:
        progress.say(f"NCBI has replaced or suppressed {len(outdated):,} of them:{listing(outdated, 5)}")
    absent = TransferError("catalogue", "has no such assembly, current or historical. Check it and any --group.")
    return Download(path, selected, failed=dict.fromkeys(unknown, absent))


def _save_summary(target: Target, catalogues: Catalogues, selected: Sequence[ListedAssembly]) -> None:
    earlier = [str(target.path / SUMMARY)] if (target.path / SUMMARY).exists() else []
    target.write(SUMMARY, lambda file: catalogues.save(file, {each.accession for each in selected}, earlier))


def _fetch(download: Download, fetcher: Fetcher, connections: int, progress: Progress) -> None:
    total, n_unknown, n_outages = len(download.selected), len(download.failed), 0
    try:
        with (
            progress.track("Genomes", total, total) as advance,
            closing(fetcher.fetch_all(download.selected, connections)) as outcomes,
        ):
            for n_ended, (assembly, outcome) in enumerate(outcomes, 1):
                if isinstance(outcome, TransferError):
                    download.failed[assembly.accession] = outcome
                else:
                    is_new = fetcher.target.publish(outcome)
                    (download.fetched if is_new else download.unchanged).append(assembly.accession)
                    if outcome and not outcome[0].name.endswith(fetcher.suffixes[0]):
                        download.unannotated.append(assembly.accession)
                n_outages = n_outages + 1 if isinstance(outcome, TransientError) else 0
                if n_outages == MAX_OUTAGES_IN_A_ROW:
                    raise RunError(f"stopped, since {n_outages} genomes in a row failed. The last: {outcome}")
                n_failed = len(download.failed) - n_unknown
                advance(n_ended - n_failed, n_failed, n_ended)
    finally:
        _save_failures(fetcher.target, download)
    for accessions in (download.fetched, download.unchanged, download.unannotated):
        accessions.sort()
    if not download.fetched and not download.unchanged:
        raise RunError(f"no genome could be fetched:{download.describe_failures()}")


def _save_failures(target: Target, download: Download) -> None:
    def fill(file: TextIO) -> None:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(("genome_id", "path", "reason"))
        for accession, error in sorted(download.failed.items()):
            table.writerow((accession, printable(error.path), printable(error.problem)))

    if download.failed:
        target.write(FAILURES, fill)
    else:
        target.remove(FAILURES)
