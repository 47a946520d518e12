"""Hands an audio encoder the samples of clips, so that a task treats a clip as it does a text."""

import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from arnlu.audio.augmentation import augmented
from arnlu.audio.clips import Clip
from arnlu.ops.padding import padded, unpadded


class _Store:
    """States in a temporary file: an hour of audio has hundreds of megabytes, and the system caches what fits."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the store)
        weakref.finalize(self, self._file.close)
        self.places: dict[Clip, tuple[int, torch.Size]] = {}

    def put(self, clip: Clip, states: Tensor) -> None:
        self.places[clip] = self._file.seek(0, 2), states.shape
        self._file.write(states.float().cpu().numpy().tobytes())

    def get(self, clip: Clip) -> Tensor:
        offset, shape = self.places[clip]
        states = np.empty(shape, np.float32)
        self._file.seek(offset)
        self._file.readinto(states.data)
        return torch.from_numpy(states)


class Listener(nn.Module):
    modality = "audio"

    def __init__(self, ear: Any) -> None:
        super().__init__()
        self.ear, self.dim = ear, ear.dim
        self.sample_rate: int = getattr(ear, "sample_rate", 16000)
        self._augments = False
        self._store: _Store | None = None

    def begin_training(self, *, frozen: bool, augment: bool) -> None:
        self._augments, self._store = augment, _Store() if frozen and not augment else None

    def end_training(self) -> None:
        self._augments, self._store = False, None

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.ear.train(mode and any(weight.requires_grad for weight in self.ear.parameters()))
        return self

    def prepare(self, inputs: Sequence[Clip]) -> Sequence[Clip]:
        return inputs

    def forward(self, clips: Sequence[Clip]) -> tuple[Tensor, Tensor]:
        if self._store is None:
            return self._encoded(clips)
        if new := [clip for clip in dict.fromkeys(clips) if clip not in self._store.places]:
            # The encoder's own draws, such as for layers to drop, must not depend on what is stored already.
            with torch.random.fork_rng([]):
                for clip in new:  # alone, so that a resumed run stores the same bits
                    self._store.put(clip, unpadded(*self._encoded([clip]))[0])
        device = next(self.ear.parameters()).device
        return padded([self._store.get(clip).to(device) for clip in clips])

    def save(self, folder: Path) -> None:
        self.ear.save(folder)

    def _encoded(self, clips: Sequence[Clip]) -> tuple[Tensor, Tensor]:
        samples = [clip.samples(self.sample_rate) for clip in clips]
        if self._augments and self.training:
            random = np.random.default_rng(int(torch.randint(1 << 62, ())))
            samples = [augmented(each, self.sample_rate, random) for each in samples]
        encoded: tuple[Tensor, Tensor] = self.ear(self.ear.prepare(samples))
        return encoded
