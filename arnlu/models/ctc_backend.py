"""The `ctc` backend: a published CTC model, or a folder that `arnlu train --task ctc` wrote."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import cast

from arnlu.audio.reading import Samples
from arnlu.encoders.clips import ClipEncoder
from arnlu.encoders.internals.wav2vec2 import LONGEST_SECONDS
from arnlu.errors import ModelError, SettingsError
from arnlu.models.hub import trained_folder
from arnlu.models.manifest import read_manifest
from arnlu.models.weights import load_task
from arnlu.ops.ctc import BLANK
from arnlu.ops.hardware import batch_factor, choose_device
from arnlu.records.hypotheses import Hypothesis
from arnlu.speech.ctc import Ctc
from arnlu.speech.ctc_search import CtcRequest, CtcSearch
from arnlu.tasks.ctc.task import CtcTask
from arnlu.values.bias import Bias


class CtcBackend:
    """Loads either kind on first use, when its device is known."""

    max_seconds = LONGEST_SECONDS

    def __init__(self, source: str | None = None) -> None:
        self._source = source
        self._device: str | None = None
        self._request = CtcRequest()

    def use_device(self, name: str) -> None:
        self._device = name

    def configure(self, *, language: str | None, nbest: int) -> None:
        if language:
            raise SettingsError('The backend "ctc" has no choice of language.\nChoose a model for yours: ctc:MODEL.')
        self._request = self._request._replace(nbest=nbest)

    def time_words(self) -> None:
        self._request = self._request._replace(words=True)

    def use_bias(self, bias: Bias | None) -> None:
        self._request = self._request._replace(bias=bias)

    @property
    def sample_rate(self) -> int:
        return self._model.sample_rate

    @property
    def batch_factor(self) -> int:
        return batch_factor(choose_device(self._device))

    def transcribe(self, clips: Sequence[Samples]) -> list[list[Hypothesis]]:
        return self._model.transcribe(clips, self._request)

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
        pieces = ["", *self._task.schema["letters"]]  # the blank is first
        self._search = CtcSearch(pieces, BLANK, lambda units: "".join(pieces[unit] for unit in units))

    def transcribe(self, clips: Sequence[Samples], request: CtcRequest) -> list[list[Hypothesis]]:
        clip_frames = self._task.frame_log_probs(clips, self.sample_rate)
        return [
            self._search.hypotheses(frames, request, partial(_times, len(clip) / self.sample_rate / len(frames)))
            for clip, frames in zip(clips, clip_frames, strict=True)
        ]


def _times(frame_seconds: float, first: int, last: int) -> tuple[float, float]:
    return first * frame_seconds, (last + 1) * frame_seconds
