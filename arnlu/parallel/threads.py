"""Runs batches on all cores, in order, with only a few in memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from arnlu.errors import SettingsError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 64


def thread_count(threads: int | None) -> int:
    if threads is None:
        threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise SettingsError(f"threads must be 1 or more, not {threads}.")
    return min(threads, _MOST_THREADS)


def map_in_order(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    items = iter(items)
    leading = list(islice(items, 2 if threads > 1 else 0))
    if len(leading) < 2:
        yield from map(work, chain(leading, items))
        return
    from concurrent.futures import ThreadPoolExecutor  # a small job starts sooner without it

    pool = ThreadPoolExecutor(threads)
    try:
        for future in ahead((pool.submit(work, item) for item in chain(leading, items)), 2 * threads + 2):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """The same items, with `count` more drawn than have been passed on."""
    pending: deque[Item] = deque()
    for item in items:
        pending.append(item)
        if len(pending) > count:
            yield pending.popleft()
    while pending:
        yield pending.popleft()
