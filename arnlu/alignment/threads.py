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
    from concurrent.futures import Future, ThreadPoolExecutor  # a small job starts sooner without it

    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in chain(leading, items):
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads + 2:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
