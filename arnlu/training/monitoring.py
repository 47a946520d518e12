"""Sends a run's losses and dev scores to TensorBoard or to Weights & Biases, if the user asks for that."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from accelerate import PartialState

from arnlu.errors import SettingsError, first_line
from arnlu.records import Record
from arnlu.training.folder import RunFolder


class Monitor:
    """With no tracker, it does nothing."""

    def __init__(self, tracker: Any = None) -> None:
        self._tracker = tracker

    def log(self, group: str, values: Mapping[str, float], step: int) -> None:
        if self._tracker and values:
            self._tracker.log({f"{group}/{name}": value for name, value in values.items()}, step=step)


@contextmanager
def monitoring(service: str | None, folder: RunFolder, settings: Record) -> Iterator[Monitor]:
    """`settings` are shown with the run. A resumed run goes on with the same curves."""
    if service is None:
        yield Monitor()
        return
    from accelerate import tracking  # it looks for a dozen packages

    PartialState()  # accelerate's trackers ask it which process they are in
    if service == "tensorboard":
        tracker = tracking.TensorBoardTracker("logs", folder.path)
    else:
        # The console may quote rows, and the code is the user's own.
        private = {"console": "off", "disable_git": True, "disable_code": True}
        run = {"name": "/".join(folder.path.resolve().parts[-2:]), "id": _run_id(folder.checkpoint.parent)}
        project = os.environ.get("WANDB_PROJECT", "arnlu")
        tracker = tracking.WandBTracker(project, resume="allow", config=settings, settings=private, **run)
    try:
        tracker.start()
    except Exception as error:  # each service has its own kinds, such as for a missing login
        raise SettingsError(f"Cannot log to {service}: {first_line(error)}\nMend that, or leave out log_to.") from error
    try:
        yield Monitor(tracker)
    finally:
        tracker.finish()


def _run_id(work: Path) -> str:
    path = work / "run-id"
    if not path.exists():
        path.write_text(secrets.token_hex(8))
    return path.read_text()
