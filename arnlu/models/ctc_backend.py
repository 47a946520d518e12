"""The `ctc` backend: a published CTC model, or a folder that `arnlu train --task ctc` wrote."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import torch

from arnlu.audio.reading import Samples
from arnlu.encoders.listener import Listener
from arnlu.encoders.waveform import LONGEST_SECONDS
from arnlu.errors import ModelError
from arnlu.models.manifest import MANIFEST
from arnlu.models.model import load
from arnlu.records.files import is_file
from arnlu.speech.ctc import Ctc
from arnlu.tasks.ctc import CtcTask


def ctc(source: str | None = None) -> "Ctc | OwnCtc":
    return OwnCtc(source) if source and is_file(Path(source) / MANIFEST) else Ctc(source)


class OwnCtc:
    """What `arnlu train --task ctc` made."""

    max_seconds = LONGEST_SECONDS

    def __init__(self, folder: str) -> None:
        model = load(folder)
        if not isinstance(model.task, CtcTask):
            raise ModelError(
                f"{folder} holds a model of --task {model.manifest.task}, and a recogniser needs --task ctc."
            )
        self._task, listener = model.task, cast(Listener, model.task.encoder)
        self._ear, self.sample_rate = listener.ear, listener.sample_rate

    @torch.inference_mode()
    def transcribe(self, clips: Sequence[Samples]) -> list[list[str]]:
        return [[text] for text in self._task.texts(*self._ear(self._ear.prepare(clips)))]
