"""Download the NCBI taxonomy and Pfam."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.genomes.download.choices import NCBI_URL, PFAM_URL, REQUESTS_PER_SECOND, RETRIES
from regnum.pipeline.genomes.download.client import Client
from regnum.pipeline.genomes.download.target import open_target
from regnum.pipeline.genomes.download.transfer import fetch_listing
from regnum.storage.errors import RefusedError
from regnum.storage.paths import PathLike, local

TAXDUMP = "taxdump.tar.gz"
PFAM_FILES = ("Pfam-A.hmm.gz", "Pfam-A.clans.tsv.gz")


def download_taxonomy(
    output: PathLike,
    *,
    base_url: str = NCBI_URL,
    rate: float = REQUESTS_PER_SECOND,
    retries: int = RETRIES,
    dry_run: bool = False,
    quiet: bool = False,
) -> Path:
    """Put NCBI's current taxdump.tar.gz into the folder `output`, and return its path."""
    with closing(Client(base_url, rate=rate, retries=retries)) as client:
        _download(client, f"{taxdump_url(client)}.md5", [TAXDUMP], local(output), dry_run=dry_run, quiet=quiet)
    return Path(output, TAXDUMP)


def download_pfam(
    output: PathLike,
    *,
    release: str = "current",
    base_url: str = PFAM_URL,
    rate: float = REQUESTS_PER_SECOND,
    retries: int = RETRIES,
    dry_run: bool = False,
    quiet: bool = False,
) -> tuple[Path, Path]:
    """Put the profiles and the clans of one Pfam release into the folder `output`, and return their paths."""
    with closing(Client(base_url, rate=rate, retries=retries)) as client:
        checksums = f"{client.base_url}/{_release_folder(release)}/md5_checksums"
        _download(client, checksums, PFAM_FILES, local(output), dry_run=dry_run, quiet=quiet)
    return Path(output, PFAM_FILES[0]), Path(output, PFAM_FILES[1])


def taxdump_url(client: Client) -> str:
    return f"{client.base_url}/pub/taxonomy/{TAXDUMP}"


def _release_folder(release: str) -> str:
    if release == "current":
        return "current_release"
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", release):
        raise RefusedError(f"{release} is no Pfam release. Give a number such as 37.0, or current.")
    return f"releases/Pfam{release if '.' in release else release + '.0'}"


def _download(
    client: Client, checksums: str, names: Sequence[str], output: Path, *, dry_run: bool, quiet: bool
) -> None:
    progress = Progress(quiet=quiet)
    plan = f"{' and '.join(names)} from {checksums.rpartition('/')[0]}"
    if dry_run:
        progress.say(f"Would fetch {plan} into {output}.")
        return
    with open_target(output) as target:
        progress.say(f"Fetching {plan}")
        is_new = target.publish(client.retrying(lambda: target.stage(client, fetch_listing(client, checksums), names)))
    progress.say(f"{'Done' if is_new else 'Up to date'}: {', '.join(str(output / name) for name in names)}")
