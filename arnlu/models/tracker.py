"""State tracking for a live dialogue."""

import os
from collections.abc import Mapping
from typing import Any

import msgspec
from numpy.typing import NDArray

from arnlu.errors import InputError, unknown_name
from arnlu.models.model import Model, as_model
from arnlu.models.turns import Memory, as_memory, state_predictor, take_turns
from arnlu.records import Record, Row
from arnlu.records.dialogues import State, as_state
from arnlu.records.files import FilePath

_FURTHER_FIELDS = "nbest", "asr_scores", "asr_words", "vocabulary", "agent_audio"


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

    state: State
    """The latest state. The application may change it between turns, and what it sets is taken to be right."""
    confidence: float
    """The probability that the whole state was right after the latest turn."""
    understood: bool
    """False if the latest turn should be asked for again. It has then changed nothing."""
    changes: list[Record]
    """What the latest turn changed, each with its `slot`, `value` and `confidence`."""

    def __init__(self, model: Model | FilePath, *, device: str | None = None) -> None:
        self._model = as_model(model, device)
        state_predictor(self._model.task)  # refuses any other kind of model
        self.reset()

    def reset(self) -> None:
        """Start a new dialogue."""
        self._remember(Memory())

    def update(
        self,
        user: str | None = None,
        *,
        agent: str = "",
        audio: FilePath | Record | bytes | NDArray[Any] | None = None,
        sampling_rate: int | None = None,
        **fields: Any,
    ) -> State:
        """The state after the user's turn.

        Args:
            user: What the user said, as the recogniser heard it.
            agent: What the agent said just before.
            audio: In the place of `user`, a recording: a path, a segment as in a row's `audio`, the bytes of an
                audio file, or an array of samples. Samples are floats from -1 to 1, int16 or int32.
            sampling_rate: That of an array, in hertz.
            fields: Any of a row's `nbest`, `asr_scores`, `asr_words`, `vocabulary` and `agent_audio`.

        Example:
            >>> tracker.update("the nor", nbest=["the north"], asr_scores=[0.5, 0.4], agent="Which area?")
            >>> tracker.update(audio=samples, sampling_rate=16000, agent="What kind of food?")
        """
        for name in fields.keys() - _FURTHER_FIELDS:
            raise TypeError(unknown_name("argument", name, _FURTHER_FIELDS))
        fields |= {"asr": user, "agent": agent, "audio": _audio_field(audio, sampling_rate)}
        ((row, _),) = self._model.heard([Row(fields, None, 1)])
        ((_, memory),) = take_turns(self._model.task, self._model.pipeline, [(row, self._memory_now())])
        self._remember(memory)
        return dict(self.state)

    def save(self) -> Record:
        """The dialogue so far, as plain JSON values. It is also what `arnlu serve` takes as a row's `tracker`.

        Example:
            >>> stored = json.dumps(tracker.save())
        """
        saved: Record = msgspec.json.decode(msgspec.json.encode(self._memory_now()))
        return saved

    def restore(self, saved: Mapping[str, Any]) -> None:
        """Go on with another dialogue, exactly where it was left.

        Args:
            saved: What `save` gave, in any process.

        Example:
            >>> tracker.restore(json.loads(stored))
        """
        self._remember(as_memory(saved))

    def _memory_now(self) -> Memory:
        return msgspec.structs.replace(self._memory, state=dict(self.state))

    def _remember(self, memory: Memory) -> None:
        self._memory = memory
        self.state = as_state(memory.state)
        self.changes = memory.changes
        self.confidence = memory.confidence
        self.understood = memory.understood


def _audio_field(audio: object, sampling_rate: int | None) -> object:
    if hasattr(audio, "__array__") or isinstance(audio, list):
        return {"array": audio, "sampling_rate": sampling_rate}
    if sampling_rate is not None:
        raise InputError(
            "sampling_rate goes with an array, since an audio file states its own.\n"
            'For bare 16-bit samples, give numpy.frombuffer(audio, "int16").'
        )
    if isinstance(audio, bytearray | memoryview):
        return bytes(audio)
    return os.fspath(audio) if isinstance(audio, os.PathLike) else audio
