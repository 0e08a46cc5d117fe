"""Polite and safe requests: HTTPS, a rate limit that all threads share, and retries."""

import ipaddress
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from regnum.pipeline.genomes.download.choices import MAX_CONNECTIONS
from regnum.storage.errors import RefusedError, RunError
from regnum.storage.wording import duration

TIMEOUT_SECONDS = (30, 120)  # to connect, and between two bytes
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 30.0
MAX_RETRY_AFTER_SECONDS = 900


class TransferError(RunError):
    """A file could not be had. If it belongs to one genome, that genome fails and the others go on."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(path, problem)
        self.path, self.problem = path, problem

    def __str__(self) -> str:
        return f"{self.path}: {self.problem}"


class TransientError(TransferError):
    """Another try may succeed."""


class Throttle:
    """Hands out evenly spaced turns."""

    def __init__(self, per_second: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._gap, self._clock = 1 / per_second, clock
        self._next_turn = clock()
        self._lock = threading.Lock()

    def take_turn(self) -> float:
        """Zero if the caller may go now, else the seconds after which to ask again."""
        with self._lock:
            now = self._clock()
            if now < self._next_turn:
                return self._next_turn - now
            self._next_turn = now + self._gap
            return 0

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._next_turn = max(self._next_turn, self._clock() + seconds)


class Client:
    """Requests below one base address. Once it is closed, threads that still use it stop at their next step."""

    def __init__(self, base_url: str, *, rate: float, retries: int) -> None:
        if not (rate > 0 and retries >= 0):
            raise RefusedError(f"the rate must be above 0 and retries 0 or more, not {rate} and {retries}.")
        self.base_url = _checked_base(base_url)
        self._retries = retries
        self._throttle = Throttle(rate)
        self._closed = threading.Event()
        self._adapter = _GuardedAdapter(self._admit)
        self._headers = {"User-Agent": f"regnum/{version('regnum')}", "Accept-Encoding": "identity"}

    def close(self) -> None:
        self._closed.set()
        self._adapter.close()

    def wait(self, seconds: float = 0) -> None:
        if self._closed.wait(seconds):
            raise RunError("the download was stopped.")

    def retrying[T](self, attempt: Callable[[], T]) -> T:
        backoff = FIRST_WAIT_SECONDS
        for _ in range(self._retries):
            with suppress(TransientError):
                return attempt()
            self.wait(backoff)
            backoff = min(2 * backoff, LONGEST_WAIT_SECONDS)
        return attempt()

    @contextmanager
    def get(self, url: str, headers: Mapping[str, str] | None = None) -> Iterator[requests.Response]:
        """One try. What goes wrong on the network, also while the body is read, becomes a `TransferError`."""
        headers = headers or {}
        session = requests.Session()  # not safe to share between threads; the adapter, with its connections, is
        for scheme in ("https://", "http://", ""):
            session.mount(scheme, self._adapter)
        try:
            with session.get(url, headers={**self._headers, **headers}, stream=True, timeout=TIMEOUT_SECONDS) as reply:
                if reply.status_code not in ((200, 206, 416) if "Range" in headers else (200,)):
                    raise self._refusal(url, reply)
                yield reply
        except (requests.TooManyRedirects, ValueError) as error:
            raise TransferError(url, f"the server's answer leads nowhere ({error}). Check the base address.") from None
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            problem = f"the connection failed ({_first_cause(error)}). Check the network and any proxy, and run again."
            raise TransientError(url, problem) from None

    def _admit(self, url: str) -> None:
        if not may_follow(self.base_url, url):
            raise TransferError(url, "a redirect leads here, which is not HTTPS to a public host. Use another mirror.")
        self.wait()
        while seconds := self._throttle.take_turn():
            self.wait(seconds)

    def _refusal(self, url: str, reply: requests.Response) -> RunError:
        answer = f"the server answered {reply.status_code} {reply.reason}"
        if reply.status_code not in (408, 429) and reply.status_code < 500:
            return TransferError(url, f"{answer}. Check the base address; the file may also have been withdrawn.")
        if (seconds := _retry_after(reply)) > MAX_RETRY_AFTER_SECONDS:
            return RunError(f"{url}: {answer} and asks for a pause of {duration(seconds)}. Run again after that.")
        self._throttle.hold(seconds)
        return TransientError(url, f"{answer}. Run again later.")


def may_follow(base_url: str, url: str) -> bool:
    """Plain HTTP is for loopback alone, and a server elsewhere cannot send us to this machine's own ports."""
    if _is_loopback(url):
        return _is_loopback(base_url) and urlsplit(url).scheme in ("http", "https")
    return urlsplit(url).scheme == "https"


class _GuardedAdapter(HTTPAdapter):
    """Every request passes through here, each step of a redirect too."""

    def __init__(self, admit: Callable[[str], None]) -> None:
        super().__init__(pool_maxsize=MAX_CONNECTIONS)
        self._admit = admit

    def send(self, request: requests.PreparedRequest, *arguments: Any, **options: Any) -> requests.Response:
        self._admit(url := request.url or "")
        if _is_loopback(url):
            options["proxies"] = {}
        return super().send(request, *arguments, **options)


def _checked_base(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if "@" in parts.netloc:
            raise RefusedError("the base address holds a login, which messages would show. Put it in ~/.netrc.")
        if parts.hostname and parts.port != 0 and not (parts.query or parts.fragment) and may_follow(url, url):
            return url.rstrip("/")
    raise RefusedError(f"{url} is no base address. Give https://HOST/FOLDER; http:// is for loopback alone.")


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _retry_after(reply: requests.Response) -> float:
    try:
        return urllib3.Retry().parse_retry_after(reply.headers.get("Retry-After", "0"))
    except urllib3.exceptions.InvalidHeader, ValueError, OverflowError:
        return 0


def _first_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error
