"""One try at one file: continue a part where the server allows, and verify it."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import requests

from regnum.pipeline.genomes.download.client import Client, TransferError, TransientError

MAX_FILE_BYTES = 64 << 30
MAX_CHECKSUM_BYTES = 16 << 20

_CHUNK_BYTES = 1 << 16
_CHECKSUM_LINE = re.compile(r"^([0-9a-fA-F]{32})[ \t]+\*?(?:\./)?([^\r\n]+)", re.MULTILINE)


@dataclass(frozen=True)
class Listing:
    """A folder on a server, as its checksum file gives it. The names are only looked up, never used as paths."""

    url: str
    md5s: dict[str, str]

    def md5(self, name: str) -> str:
        if name not in self.md5s:
            raise TransferError(self.url, f"does not list {name}, so the server does not offer that file.")
        return self.md5s[name]

    def url_of(self, name: str) -> str:
        return f"{self.url.rpartition('/')[0]}/{quote(name)}"


def fetch_listing(client: Client, url: str) -> Listing:
    content = bytearray()
    with client.get(url) as reply:
        for chunk in reply.iter_content(_CHUNK_BYTES):
            content += chunk
            if len(content) > MAX_CHECKSUM_BYTES:
                raise TransferError(url, f"is over {MAX_CHECKSUM_BYTES >> 20} MiB long. Check the base address.")
    md5s = {name.strip(): md5.lower() for md5, name in _CHECKSUM_LINE.findall(content.decode(errors="replace"))}
    if not md5s:
        raise TransientError(url, "holds no checksums. Check the base address and any proxy, and run again.")
    if url.endswith(".md5"):  # about one file, which it may name by a path on the publisher's own disk
        md5s = {name.rpartition("/")[2]: md5 for name, md5 in md5s.items()}
    return Listing(url, md5s)


def fetch_verified(client: Client, listing: Listing, name: str, part: Path) -> None:
    url, md5 = listing.url_of(name), listing.md5(name)
    if part.exists() and md5_of(part) == md5:
        return
    with client.get(url, _rest_of(part)) as reply:
        _receive(client, url, reply, part)
    if md5_of(part) != md5:
        part.unlink()
        raise TransientError(url, "does not match its checksum. It may be in the middle of an update: run again later.")


def fetch_unverified(client: Client, url: str, part: Path) -> None:
    """With no checksum to catch a splice of two versions, a part is continued only if the server's file is the same."""
    version = part.with_suffix(".version")
    known = version.read_text("latin-1") if version.exists() else ""
    with client.get(url, _rest_of(part) | {"If-Range": known} if known else {}) as reply:
        stated = _version_of(reply)
        if reply.status_code == 206 and stated != known:
            raise _start_afresh(url, part)
        if reply.status_code == 200:
            part.unlink(missing_ok=True)
            version.write_text(stated, "latin-1")
        _receive(client, url, reply, part)
    version.unlink()


def md5_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _size(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0


def _rest_of(part: Path) -> dict[str, str]:
    return {"Range": f"bytes={size}-"} if (size := _size(part)) else {}


def _version_of(reply: requests.Response) -> str:
    tag = reply.headers.get("ETag", "")
    return tag if tag.startswith('"') else reply.headers.get("Last-Modified", "")  # If-Range takes no weak tag


def _start_afresh(url: str, part: Path) -> TransientError:
    part.unlink(missing_ok=True)
    return TransientError(url, "the server could not continue the partial file. Run again to fetch it whole.")


def _receive(client: Client, url: str, reply: requests.Response, part: Path) -> None:
    offset = 0 if reply.status_code == 200 else _size(part)
    if reply.status_code != 200 and not reply.headers.get("Content-Range", "").startswith(f"bytes {offset}-"):
        raise _start_afresh(url, part)
    too_large = TransferError(url, f"is over {MAX_FILE_BYTES >> 30} GiB, more than any genome. Check the base address.")
    if offset + (reply.raw.length_remaining or 0) > MAX_FILE_BYTES:
        raise too_large
    client.wait()
    with part.open("ab" if offset else "wb") as file:
        # Checksums are of the compressed bytes, also where a server calls them a content encoding.
        for chunk in reply.raw.stream(_CHUNK_BYTES, decode_content=False):
            client.wait()
            if file.tell() + len(chunk) > MAX_FILE_BYTES:
                part.unlink()
                raise too_large
            file.write(chunk)
            file.flush()
