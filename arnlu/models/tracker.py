"""State tracking for a live dialogue."""

import os

from arnlu.errors import ModelError
from arnlu.models.model import Model, load
from arnlu.records import Record, Row
from arnlu.records.dialogues import State
from arnlu.records.files import FilePath
from arnlu.tasks.dst.codec import Exchange
from arnlu.tasks.dst.task import DstTask
from arnlu.tasks.dst.turns import next_exchange


class Tracker:
    """One dialogue, a turn at a time. Many trackers can share one model.

    >>> tracker = arnlu.Tracker("model")
    >>> tracker.update("cheap thai food please", agent="How may I help?")
    {'food': 'thai', 'pricerange': 'cheap'}
    """

    def __init__(self, model: Model | FilePath) -> None:
        model = model if isinstance(model, Model) else load(model)
        if not isinstance(model.task, DstTask):
            raise ModelError(f"A tracker needs a model of --task dst, and this one's is {model.manifest.task}.")
        self._model, self._task = model, model.task
        self.reset()

    def reset(self) -> None:
        """Start a new dialogue."""
        self.state: State = {}
        """The latest state. The application may change it between turns."""
        self._last: Exchange | None = None
        self._turns = 0

    def update(self, user: str | None = None, *, agent: str = "", audio: FilePath | Record | None = None) -> State:
        """The state after the user's turn, given as text or, as in a row, as `audio`. `agent` is the turn before it."""
        fields = {"asr": user, "agent": agent, "audio": os.fspath(audio) if isinstance(audio, os.PathLike) else audio}
        ((row, _),) = self._model.heard([Row(fields, None, self._turns + 1)])
        exchange = next_exchange(self._last, row, self._task.settings)
        (self.state,) = self._task.advance([(self.state, exchange)])
        self._last, self._turns = exchange, self._turns + 1
        return dict(self.state)
