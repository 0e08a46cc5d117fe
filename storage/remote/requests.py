"""Make one request: connect, ride out a brief outage, and say in regnum's words what went wrong.

No message quotes the library's, and no error is chained to it: a server's answer can repeat a key or a token.
"""

import errno
import functools
import math
import os
import random
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from regnum.storage.errors import AccessError, RefusedError, StorageError
from regnum.storage.remote.secrets import refuse_secret

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

MOST_AT_ONCE = 32
PATIENCE = "REGNUM_STORAGE_PATIENCE"
_PATIENCE_SECONDS = 60.0  # less than a lease lasts
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_CREDENTIALS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
_BAD_CREDENTIALS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken")
_PASSING_CODES = ("RequestTimeout", "ConditionalRequestConflict", "OperationAborted", "BadDigest", "IncompleteBody")

_given_up: dict[str, float] = {}  # when, by bucket, so that tidying up after an outage does not wait all over again


class DeniedError(AccessError):
    """The server knows the user, and forbids this."""


class RejectedError(StorageError):
    """The server turned the request down, with this HTTP `status`."""

    status = 0


def bucket_of(url: str) -> str:
    return "/".join(url.split("/", 3)[:3])


def is_s3(url: str) -> bool:
    return url.startswith(("s3://", "s3a://"))


def request[T](url: str, call: "Callable[[AbstractFileSystem], T]") -> T:
    """`call` must be safe to repeat. Only a missing object raises an `OSError`; the rest raise `StorageError`."""
    refuse_secret(url)
    bucket, started, pause = bucket_of(url), time.monotonic(), _FIRST_PAUSE
    patience = _patience()
    deadline = started + patience * (started - _given_up.get(bucket, -math.inf) > patience)
    while True:
        try:
            answer = call(_file_system(bucket, _aws_variables()))
        except RefusedError:
            raise
        except Exception as error:
            fault, symptom = _lasting_fault(url, error), _symptom(error)
        else:
            _given_up.pop(bucket, None)
            return answer
        if isinstance(fault, AccessError):
            _file_system.cache_clear()  # so that mended credentials are read
        if fault:
            raise fault
        if time.monotonic() >= deadline:
            _given_up[bucket] = time.monotonic()
            raise StorageError(
                f"{url} cannot be reached ({symptom}; tried for {patience:g} s). Check the network"
                f"{' and AWS_ENDPOINT_URL' * is_s3(url)}, then run the same command again; what was finished is kept."
            )
        time.sleep(pause * random.uniform(0.5, 1))
        pause = min(2 * pause, _LONGEST_PAUSE)


def _patience() -> float:
    try:
        return float(os.environ.get(PATIENCE, _PATIENCE_SECONDS))
    except ValueError:
        raise AccessError(f"{PATIENCE} must be a number of seconds.") from None


def _aws_variables() -> tuple[tuple[str, str], ...]:
    return tuple((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))


@functools.lru_cache(maxsize=64)
def _file_system(bucket: str, _: object) -> "AbstractFileSystem":
    import fsspec

    options: dict[str, Any] = {"use_listings_cache": False, "skip_instance_cache": True}
    if is_s3(bucket):
        # botocore and s3fs each retry on their own, one within the other, which would multiply the patience.
        ours = {"max_pool_connections": MOST_AT_ONCE, "retries": {"total_max_attempts": 1}}
        users = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        options |= {"config_kwargs": ours | users, "max_concurrency": 1}  # with more, each GET costs a HEAD too
    try:
        system = fsspec.url_to_fs(bucket, **options)[0]
    except (ValueError, ImportError) as error:
        raise AccessError(f"cannot use {bucket}: {error}") from None
    system.retries = 1
    return system


def _answer(error: BaseException) -> tuple[int, str]:
    """The HTTP status and the server's code, if there was an answer. s3fs keeps botocore's error as the cause."""
    for each in (error, error.__cause__):
        if isinstance(response := getattr(each, "response", None), dict):
            return response["ResponseMetadata"]["HTTPStatusCode"], str(response["Error"].get("Code"))
    status = getattr(error, "status", 0) or 0
    return status, str(status or "")


def _symptom(error: Exception) -> str:
    return _answer(error)[1] or type(error).__name__


def _lasting_fault(url: str, error: Exception) -> Exception | None:
    """None if asking again may help."""
    (status, code), symptom = _answer(error), _symptom(error)
    if code == "NoSuchBucket":
        return AccessError(f"{url}: there is no such bucket. Check its name and AWS_ENDPOINT_URL, or create it.")
    if isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError):
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url)
    if code in _BAD_CREDENTIALS:
        return AccessError(f"{url}: the server does not accept the credentials ({code}). Check {_CREDENTIALS}.")
    if status in (401, 403) or isinstance(error, PermissionError):
        return DeniedError(f"{url}: access is denied ({symptom}). Check {_CREDENTIALS}, and the bucket's policy.")
    if status in (408, 429) or (status >= 500 and status != 501) or code in _PASSING_CODES:
        return None
    if status == 412 or type(error).__name__ == "FileExpired":
        return _rejected(412, f"{url} changed while it was in use. Run the same command again.")
    if status or isinstance(error, FileExistsError):
        return _rejected(
            status or 412, f"{url}: the server rejects the request ({symptom}). Check the URL, endpoint and region."
        )
    if _is_of_the_network(error):
        return None
    if symptom == "NoCredentialsError":
        return AccessError(
            f"{url}: there are no credentials. Set {_CREDENTIALS}; or for a public bucket, FSSPEC_S3_ANON=true."
        )
    return AccessError(f"cannot use {url} ({symptom}). Check the URL, the AWS_* variables and ~/.aws.")


def _rejected(status: int, message: str) -> RejectedError:
    error = RejectedError(message)
    error.status = status
    return error


def _is_of_the_network(error: Exception) -> bool:
    import aiohttp
    from botocore import exceptions, parsers

    passing = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
    is_passing = isinstance(error, (OSError, aiohttp.ClientError, parsers.ResponseParserError, *passing))
    return is_passing and not isinstance(error, exceptions.SSLError)
