"""Audio encoders. A clip is encoded at its true length, in windows if it is long, and alike in any batch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from arnlu.audio.pauses import cut_at_pauses
from arnlu.audio.reading import Samples
from arnlu.encoders.pretrained import load_features, load_model, quiet_transformers
from arnlu.encoders.waveform import FAMILIES, LONGEST_SECONDS, frame_states, front_end
from arnlu.errors import ModelError
from arnlu.ops.padding import padded, unpadded
from arnlu.tokenization.batches import bounded_batches

_PASS_SECONDS = 120


class AudioEncoder(nn.Module, ABC):
    modality = "audio"
    default_source: ClassVar[str]
    window_seconds: float

    def __init__(self, source: str | None = None) -> None:
        super().__init__()
        source = source or self.default_source
        self.model, self.features = self._load(source), load_features(source)
        self.dim: int = self.model.config.hidden_size
        self.sample_rate: int = self.features.sampling_rate

    def prepare(self, inputs: Sequence[Samples]) -> list[list[Samples]]:
        return [list(cut_at_pauses([clip], self.sample_rate, self.window_seconds)) for clip in inputs]

    def forward(self, batch: list[list[Samples]]) -> tuple[Tensor, Tensor]:
        windows = [window for clip in batch for window in clip]
        states: dict[int, Tensor] = {}
        for places in bounded_batches(
            range(len(windows)), lambda at: len(windows[at]), _PASS_SECONDS * self.sample_rate
        ):
            states.update(zip(places, unpadded(*self._states([windows[place] for place in places])), strict=True))
        in_order = (states[place] for place in range(len(windows)))
        return padded([torch.cat([next(in_order) for _ in clip]) for clip in batch])

    def save(self, folder: Path) -> None:
        with quiet_transformers():
            self.model.save_pretrained(folder, save_original_format=False)
            self.features.save_pretrained(folder)

    @abstractmethod
    def _load(self, source: str) -> Any: ...

    @abstractmethod
    def _states(self, windows: Sequence[Samples]) -> tuple[Tensor, Tensor]: ...


class Whisper(AudioEncoder):
    """The stock encoder pads every clip to 30 s, and spends most of its time on that padding."""

    default_source = "openai/whisper-tiny"
    window_seconds = 30.0

    def _load(self, source: str) -> Any:
        model = load_model(source, WhisperEncoder, key_mapping={r"^(model\.)?encoder\.": ""})
        model.embed_positions.requires_grad_(False)  # or the early positions would drift away from the late ones
        return model

    def _states(self, windows: Sequence[Samples]) -> tuple[Tensor, Tensor]:
        states, mask = padded(list(map(self._frames, windows)))
        states = states + self.model.embed_positions.weight[: states.shape[1]]
        for layer in self.model.layers:
            states = layer(states, torch.where(mask, 0.0, -torch.inf)[:, None, None, :])
        return self.model.layer_norm(states), mask

    def _frames(self, window: Samples) -> Tensor:
        """Each alone: the loudest bin sets the mel's floor, and the convolutions would read a batch's padding."""
        window = np.pad(window, (0, max(0, self.features.n_fft - len(window))))
        with torch.autocast("cpu", enabled=False):
            mel = self.features(window, sampling_rate=self.sample_rate, padding="longest", return_tensors="pt")
        return gelu(self.model.conv2(gelu(self.model.conv1(mel.input_features[0].to(self.model.device))))).T


class Wav2Vec2(AudioEncoder):
    """Also HuBERT and WavLM. The convolutional front end stays frozen, as their authors advise."""

    default_source = "facebook/wav2vec2-base-960h"
    window_seconds = LONGEST_SECONDS

    def _load(self, source: str) -> Any:
        model = load_model(source)
        if model.config.model_type not in FAMILIES:
            raise ModelError(f'"{source}" is a {model.config.model_type} model, not one of {", ".join(FAMILIES)}.')
        model.feature_extractor.requires_grad_(False)
        return model

    def _states(self, windows: Sequence[Samples]) -> tuple[Tensor, Tensor]:
        with torch.no_grad(), torch.autocast(self.model.device.type, enabled=False):
            frames = [front_end(self.model, window, normalise=self.features.do_normalize) for window in windows]
        return frame_states(self.model, frames)


class WavLm(Wav2Vec2):
    default_source = "microsoft/wavlm-base-plus"
