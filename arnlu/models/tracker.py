"""State tracking for a live dialogue."""

import os

from arnlu.errors import ModelError
from arnlu.models.model import Model, as_model
from arnlu.records import Record, Row
from arnlu.records.dialogues import State
from arnlu.records.files import FilePath
from arnlu.tasks.dst.codec import Exchange
from arnlu.tasks.dst.predictor import BELIEF, Belief, StatePredictor, Turn
from arnlu.tasks.dst.turns import next_exchange


class Tracker:
    """One live dialogue, a turn at a time. Many trackers can share one model.

    Args:
        model: A model of `--task dst`, or its folder.
        device: Where to load a folder: "cpu", "cuda", "cuda:1" or "mps". By default, a GPU if there is one.

    Example:
        >>> tracker = arnlu.Tracker("model")
        >>> tracker.update("cheap thai food please", agent="How may I help?")
        {'food': 'thai', 'pricerange': 'cheap'}
        >>> tracker.understood, tracker.confidence
        (True, 0.93)
    """

    def __init__(self, model: Model | FilePath, *, device: str | None = None) -> None:
        self._model = as_model(model, device)
        predictor = getattr(self._model.task, "predictor", None)
        if not isinstance(predictor, StatePredictor):
            raise ModelError(f"A tracker needs a model of --task dst, and this one's is {self._model.manifest.task}.")
        self._predictor = predictor
        self.reset()

    def reset(self) -> None:
        """Start a new dialogue."""
        self.state: State = {}
        """The latest state. The application may change it between turns, and what it sets is taken to be right."""
        self.confidence = 1.0
        """The probability that the whole state was right after the latest turn."""
        self.understood = True
        """False if the latest turn should be asked for again. It has then changed nothing."""
        self.changes: list[Record] = []
        """What the latest turn changed, each with its `slot`, `value` and `confidence`."""
        self._belief: Belief | None = None
        self._last: Exchange | None = None
        self._turns = 0

    def update(self, user: str | None = None, *, agent: str = "", audio: FilePath | Record | None = None) -> State:
        """The state after the user's turn.

        Args:
            user: What the user said, as the recogniser heard it.
            agent: What the agent said just before.
            audio: In the place of `user`, a recording: a path, or a segment as in a row's `audio`.

        Example:
            >>> tracker.update(audio="turn.wav", agent="Which area?")
        """
        fields = {"asr": user, "agent": agent, "audio": os.fspath(audio) if isinstance(audio, os.PathLike) else audio}
        ((row, _),) = self._model.heard([Row(fields, None, self._turns + 1)])
        exchange = next_exchange(self._last, row, self._predictor.turn_settings)
        turn = Turn(row, self.state, exchange, self._belief)
        (prediction,) = self._predictor.advance(self._model.pipeline.postprocess, [turn])
        self.state, self.changes = prediction["state"], prediction["changes"]
        self.confidence, self.understood = prediction["confidence"], prediction["understood"]
        self._belief, self._last = prediction[BELIEF], exchange
        self._turns += 1
        return dict(self.state)
