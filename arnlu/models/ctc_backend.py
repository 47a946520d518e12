"""The `ctc` backend: a published CTC model, or a folder that `arnlu train --task ctc` wrote."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import cast

from arnlu.audio.reading import Samples
from arnlu.encoders.clips import ClipEncoder
from arnlu.encoders.internals.wav2vec2 import LONGEST_SECONDS
from arnlu.errors import ModelError
from arnlu.models.hub import trained_folder
from arnlu.models.manifest import read_manifest
from arnlu.models.weights import load_task
from arnlu.ops.hardware import batch_factor, choose_device
from arnlu.records.hypotheses import Hypothesis
from arnlu.speech.ctc import Ctc
from arnlu.tasks.ctc.predictor import CtcPredictor
from arnlu.tasks.ctc.task import CtcTask


class CtcBackend:
    """Loads either kind on first use, when its device is known."""

    max_seconds = LONGEST_SECONDS

    def __init__(self, source: str | None = None) -> None:
        self._source = source
        self._device: str | None = None

    def use_device(self, name: str) -> None:
        self._device = name

    @property
    def sample_rate(self) -> int:
        return self._model.sample_rate

    @property
    def batch_factor(self) -> int:
        return batch_factor(choose_device(self._device))

    def transcribe(self, clips: Sequence[Samples]) -> list[list[Hypothesis]] | list[list[str]]:
        return self._model.transcribe(clips)

    @cached_property
    def _model(self) -> "Ctc | TrainedCtc":
        if folder := trained_folder(self._source):
            return TrainedCtc(folder, self._device)
        return Ctc(self._source, self._device)


class TrainedCtc:
    """What `arnlu train --task ctc` made."""

    def __init__(self, folder: Path, device: str | None) -> None:
        if (task := read_manifest(folder).task) != "ctc":
            raise ModelError(f"{folder} holds a model of --task {task}, and a recogniser needs --task ctc.")
        self._task = cast(CtcTask, load_task(folder).to(choose_device(device)))
        self.sample_rate = cast(ClipEncoder, self._task.encoder).sample_rate

    def transcribe(self, clips: Sequence[Samples]) -> list[list[str]]:
        predictor = cast(CtcPredictor, self._task.predictor)
        return [[text] for text in predictor.transcribe(clips, self.sample_rate)]
