"""Requests wait far longer than they work, so many are made at once."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from regnum.storage.remote.requests import MOST_AT_ONCE


def map_requests[T, R](function: Callable[[T], R], items: Collection[T], *, is_remote: bool = True) -> list[R]:
    """In the order of `items`. Local work is done in turn, since threads would only slow it."""
    if not is_remote or len(items) < 2:
        return list(map(function, items))
    context = copy_context()
    with ThreadPoolExecutor(MOST_AT_ONCE, "regnum request") as pool:
        return list(pool.map(lambda item: context.copy().run(function, item), items))
