"""Fetch the files of many assemblies, a few at a time."""

import multiprocessing.pool
import re
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from regnum.pipeline.genomes.download.catalogue import ListedAssembly
from regnum.pipeline.genomes.download.choices import ASSEMBLY
from regnum.pipeline.genomes.download.client import Client, TransferError
from regnum.pipeline.genomes.download.target import Staged, Target
from regnum.pipeline.genomes.download.transfer import fetch_listing

# The host is dropped, and the name can hold nothing that would lead out of a folder.
_FTP_PATH = re.compile(
    r"/(?P<parent>genomes/all/(?:[A-Z0-9]{3}/){0,4})"
    r"(?P<name>(?P<accession>GC[AF]_[0-9]{9}\.[0-9]+)(?:_[\w .,+#()\[\]=&%@~'-]{0,200})?)/?\Z",
    re.ASCII,
)

Outcome = list[Staged] | TransferError


@dataclass(frozen=True)
class Fetcher:
    client: Client
    target: Target
    suffixes: Sequence[str]

    def fetch_all(
        self, assemblies: Sequence[ListedAssembly], connections: int
    ) -> Generator[tuple[ListedAssembly, Outcome]]:
        """Each assembly as it ends, with the files to publish: none if all are in place."""
        # Unlike an executor's, these threads are not waited for, so a silent server does not hold up Ctrl-C.
        with multiprocessing.pool.ThreadPool(connections) as pool:
            yield from pool.imap_unordered(self._fetch, assemblies)

    def _fetch(self, assembly: ListedAssembly) -> tuple[ListedAssembly, Outcome]:
        try:
            parent, name = _folder_of(assembly)
            if all(self.target.is_untouched(name + suffix) for suffix in self.suffixes):
                return assembly, []
            return assembly, self.client.retrying(lambda: self._stage(parent, name))
        except TransferError as error:
            return assembly, error

    def _stage(self, parent: str, name: str) -> list[Staged]:
        """Each try reads the checksums anew, since NCBI updates annotation in place."""
        listing = fetch_listing(self.client, f"{self.client.base_url}/{parent}{quote(name)}/md5checksums.txt")
        names = [name + suffix for suffix in self.suffixes]
        return self.target.stage(self.client, listing, names if names[0] in listing.md5s else [name + ASSEMBLY])


def _folder_of(assembly: ListedAssembly) -> tuple[str, str]:
    if not assembly.ftp_path:
        raise TransferError("ftp_path", "the catalogue gives no folder for it. Try its twin in GenBank or RefSeq.")
    match = _FTP_PATH.search(assembly.ftp_path)
    if not match or match["accession"] != assembly.accession:
        raise TransferError(assembly.ftp_path, "is not this assembly's folder under genomes/all. Use another mirror.")
    return match["parent"], match["name"]
