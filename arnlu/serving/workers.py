"""Worker processes. Much of a small model's time is spent in Python, so threads alone leave cores idle."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Pipe

import msgspec

from arnlu.errors import ArnluError
from arnlu.models.model import Model
from arnlu.records import Record
from arnlu.serving.answering import Part, answer_parts
from arnlu.serving.worker import Reply, Setup
from arnlu.tasks.runtime import NetworkPredictor

_PROGRAM = "from arnlu.serving.worker import main; main()"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")

log = logging.getLogger(__name__)


class _Worker:
    def __init__(self) -> None:
        self.model: Model | None = None  # the one that it has a copy of
        self.lock = threading.Lock()
        self._connection, theirs = Pipe()
        with theirs:
            # multiprocessing would run the caller's main script again.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )

    def set_up(self, model: Model, setup: Setup) -> None:
        with self.lock:
            self.model = model
            self.ask(setup)

    def ask(self, message: Setup | Sequence[Part]) -> Reply:
        try:
            self._connection.send(message)
            reply: Reply = self._connection.recv()
        except (EOFError, OSError):
            log.warning("A worker process has ended. The server does its work, more slowly, until it is restarted.")
            self.close()
            return None
        return reply

    def close(self) -> None:
        self.model = None
        self._connection.close()
        self._process.kill()
        self._process.wait()


class Workers:
    """Whatever no worker can answer, this process does: a worker may be busy, out of date or dead."""

    def __init__(self, count: int) -> None:
        self._workers = [_Worker() for _ in range(count)]

    def copy(self, model: Model, warm_up: Part) -> None:
        """Give each worker this model, and wait until they are warm."""
        if not self._workers:
            return
        assert isinstance(model.task, NetworkPredictor)
        manifest = msgspec.structs.replace(model.manifest, task_settings=model.task.settings)
        setup = Setup(model.folder, manifest, model.pipeline.state(), warm_up)
        with ThreadPoolExecutor(len(self._workers)) as threads:
            list(threads.map(lambda worker: worker.set_up(model, setup), self._workers))

    def answer(self, model: Model, parts: Sequence[Part]) -> list[list[Record]]:
        reply = self._ask_any(model, parts)
        if isinstance(reply, ArnluError):
            raise reply
        return answer_parts(model.task, model.pipeline, parts) if reply is None else reply

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _ask_any(self, model: Model, parts: Sequence[Part]) -> Reply:
        for worker in self._workers:
            if worker.lock.acquire(blocking=False):
                try:
                    if worker.model is model:
                        return worker.ask(parts)
                finally:
                    worker.lock.release()
        return None
