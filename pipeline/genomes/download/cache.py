"""Catalogues and the taxonomy are kept for a day, so that a dry run and the run after it fetch them once."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import filelock

from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.genomes.download.client import Client, TransientError
from regnum.pipeline.genomes.download.databases import TAXDUMP, taxdump_url
from regnum.pipeline.genomes.download.transfer import fetch_listing, fetch_unverified, fetch_verified
from regnum.storage.errors import InputError
from regnum.storage.formats.assembly_summary import read_columns

KEPT_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Cache:
    folder: Path
    client: Client
    progress: Progress

    def catalogue(self, source: str, group: str | None, *, historical: bool = False) -> str:
        stem = f"{group}/assembly_summary" if group else f"assembly_summary_{source}"
        url = f"{self.client.base_url}/genomes/{source}/{stem}{'_historical' if historical else ''}.txt"

        def fetch(part: Path) -> None:
            fetch_unverified(self.client, url, part)
            try:
                read_columns(str(part))
            except InputError:
                part.unlink()
                raise TransientError(url, "is no catalogue. Check the base address and any proxy.") from None

        return self._kept(url, fetch)

    def taxdump(self) -> str:
        url = taxdump_url(self.client)
        return self._kept(
            url, lambda part: fetch_verified(self.client, fetch_listing(self.client, f"{url}.md5"), TAXDUMP, part)
        )

    def _kept(self, url: str, fetch: Callable[[Path], None]) -> str:
        path = self.folder / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}-{url.rpartition('/')[2]}"
        self.folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(f"{path}.lock"):
            if not path.exists() or time.time() - path.stat().st_mtime > KEPT_SECONDS:
                self.progress.say(f"Fetching {url} into {self.folder}")
                part = Path(f"{path}.part")
                self.client.retrying(lambda: fetch(part))
                part.replace(path)
        return str(path)
