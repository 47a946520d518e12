"""The program of a worker: a process with its own copy of an export, which answers batches on one core."""

import gc
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from arnlu.errors import ArnluError
from arnlu.models.manifest import Manifest
from arnlu.records import Record
from arnlu.serving.answering import Part, answer_parts
from arnlu.tasks.postprocessing.pipeline import Pipeline
from arnlu.tasks.predictor import Predictor

Reply = list[list[Record]] | ArnluError | None
"""None after any other error, which the server then meets for itself, with its traceback."""


class Setup(NamedTuple):
    """The model as the server has it, with its settings and lists. It comes first, and again when the lists change."""

    folder: Path
    manifest: Manifest
    postprocessing: dict[str, Record]
    warm_up: Part


def _work(server: Connection) -> None:
    from arnlu.models.onnx import load_export

    task = None
    while True:
        message = server.recv()
        if isinstance(message, Setup):
            task = task or load_export(message.folder, message.manifest)
            pipeline = Pipeline.of(task, message.manifest.schema, message.postprocessing)
            pipeline.prepare()
            message = [message.warm_up]
            gc.collect()
        assert task is not None
        server.send(_reply(task, pipeline, message))


def _reply(task: Predictor, pipeline: Pipeline, parts: Sequence[Part]) -> Reply:
    try:
        return answer_parts(task, pipeline, parts)
    except ArnluError as error:
        return error
    except Exception:
        return None


def main() -> None:
    # It ends when the server closes the connection. A signal to the whole group must not cut short what was accepted.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    gc.set_threshold(50_000)
    with suppress(EOFError, ConnectionError), Connection(int(sys.argv[1])) as server:
        _work(server)
