"""Batches with no timer: a thread that comes free takes the jobs that have arrived meanwhile."""

import asyncio
import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(eq=False)
class _Waiting(Generic[Job, Result]):
    job: Job
    size: float
    future: asyncio.Future[Result]


class Batcher(Generic[Job, Result]):
    """`work` gives a result for each of its jobs. Their sizes come to at most `limit`, unless there is only one."""

    def __init__(self, work: Callable[[Sequence[Job]], Sequence[Result]], limit: float, threads: int = 1) -> None:
        self._work, self._limit = work, limit
        self._queue: deque[_Waiting[Job, Result]] = deque()
        self._changed = threading.Condition()
        self._running_jobs = 0
        self._is_closed = False
        self._threads = [threading.Thread(target=self._serve, name="arnlu-batch", daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()

    async def submit(self, job: Job, size: float) -> Result:
        """If this is cancelled before the job has begun, the job is never done."""
        waiting: _Waiting[Job, Result] = _Waiting(job, size, asyncio.get_running_loop().create_future())
        with self._changed:
            self._queue.append(waiting)
            self._changed.notify()
        try:
            return await waiting.future
        except asyncio.CancelledError:
            with self._changed, suppress(ValueError):
                self._queue.remove(waiting)
            raise

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        while self._serve_batch():
            pass

    def _serve_batch(self) -> bool:
        """False once there will be no more."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._is_closed)
            if self._is_closed:
                return False
            batch = self._take_batch()
            self._running_jobs += len(batch)
        outcomes = self._outcomes([waiting.job for waiting in batch])
        with self._changed:
            self._running_jobs -= len(batch)
        with suppress(RuntimeError):  # the loop has ended, so nobody waits
            batch[0].future.get_loop().call_soon_threadsafe(_deliver, batch, outcomes)
        return True

    def _take_batch(self) -> list[_Waiting[Job, Result]]:
        """No more than a thread's share of the open jobs, or one thread would take a whole burst and the rest idle."""
        share = math.ceil((len(self._queue) + self._running_jobs) / len(self._threads))
        batch = [self._queue.popleft()]
        size = batch[0].size
        while self._queue and len(batch) < share and (size := size + self._queue[0].size) <= self._limit:
            batch.append(self._queue.popleft())
        return batch

    def _outcomes(self, jobs: Sequence[Job]) -> list[Result | Exception]:
        """A batch that fails is done again in halves, until each error lies with the job that caused it."""
        try:
            return list(self._work(jobs))
        except Exception as error:
            if len(jobs) == 1:
                return [error]
        half = len(jobs) // 2
        return self._outcomes(jobs[:half]) + self._outcomes(jobs[half:])


def _deliver(batch: Sequence[_Waiting[Job, Result]], outcomes: Sequence[Result | Exception]) -> None:
    for waiting, outcome in zip(batch, outcomes, strict=True):
        if waiting.future.cancelled():
            continue
        if isinstance(outcome, Exception):
            waiting.future.set_exception(outcome)
        else:
            waiting.future.set_result(outcome)
