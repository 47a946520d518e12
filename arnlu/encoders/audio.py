"""Audio encoders. A clip is encoded at its true length, in windows if it is long, and alike in any batch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from arnlu import registry
from arnlu.audio.pauses import cut_at_pauses
from arnlu.audio.reading import Samples
from arnlu.encoders.internals.wav2vec2 import FAMILIES, LONGEST_SECONDS, freeze_front_end, waveform, waveform_pass
from arnlu.encoders.internals.whisper_encoder import load_whisper_encoder, whisper_pass
from arnlu.encoders.pretrained import load_features, load_model, quiet_transformers
from arnlu.encoders.transcript_decoder import TranscriptDecoder
from arnlu.errors import ModelError
from arnlu.ops.hardware import batch_factor, to_device
from arnlu.ops.padding import padded
from arnlu.tokenization.batches import map_batched

_PASS_SECONDS = 120


class AudioWindow(NamedTuple):
    features: Tensor  # on the host
    seconds: float


class AudioEncoder(nn.Module, ABC):
    modality = "audio"
    fp16_is_safe = True
    default_source: ClassVar[str]
    window_seconds: float

    def __init__(self, source: str | None = None) -> None:
        super().__init__()
        self._source = source = source or self.default_source
        self.model, self.forward_pass = self._load(source)
        self.feature_extractor = load_features(source)
        self.dim: int = self.model.config.hidden_size
        self.sample_rate: int = self.feature_extractor.sampling_rate

    def windows_of(self, clip: Samples) -> list[AudioWindow]:
        """All the host's work on one clip. It may run in another thread, ahead of the model."""
        windows = cut_at_pauses([clip], self.sample_rate, self.window_seconds)
        return [AudioWindow(self._features(window), len(window) / self.sample_rate) for window in windows]

    def prepare(self, inputs: Sequence[Samples]) -> list[list[AudioWindow]]:
        return [self.windows_of(clip) for clip in inputs]

    def clip_states(self, clips: Sequence[Sequence[AudioWindow]]) -> list[Tensor]:
        """Each clip's (frames, dim) states."""
        limit = _PASS_SECONDS * batch_factor(self.model.device)
        windows = list(chain.from_iterable(clips))
        states = iter(map_batched(partial(map, self._window_states), windows, lambda window: window.seconds, limit))
        return [torch.cat([next(states) for _ in clip]) for clip in clips]

    def forward(self, clips: Sequence[Sequence[AudioWindow]]) -> tuple[Tensor, Tensor]:
        return padded(self.clip_states(clips))

    def save(self, folder: Path) -> None:
        with quiet_transformers():
            self.model.save_pretrained(folder, save_original_format=False)
            self.feature_extractor.save_pretrained(folder)

    def _window_states(self, windows: Sequence[AudioWindow]) -> list[Tensor]:
        features = [to_device(window.features, self.model.device) for window in windows]
        states: list[Tensor] = self.forward_pass(self.model, features)
        return states

    @abstractmethod
    def _load(self, source: str) -> tuple[Any, Any]:
        """The model, and the function that runs it on some windows' features."""

    @abstractmethod
    def _features(self, window: Samples) -> Tensor: ...


class Whisper(AudioEncoder):
    default_source = "openai/whisper-tiny"
    window_seconds = 30.0

    def add_decoder(self, language: str | None) -> TranscriptDecoder:
        """Load the checkpoint's decoder too. From then on it is trained, moved and saved with the encoder."""
        self.decoder = TranscriptDecoder(self._source, language)
        return self.decoder

    def save(self, folder: Path) -> None:
        super().save(folder)
        if hasattr(self, "decoder"):
            self.decoder.save(folder)

    def _load(self, source: str) -> tuple[Any, Any]:
        model = load_whisper_encoder(source)
        return model, whisper_pass(model)

    def _features(self, window: Samples) -> Tensor:
        """The log-mel spectrogram of this window alone, since its loudest bin sets the floor."""
        window = np.pad(window, (0, max(0, self.feature_extractor.n_fft - len(window))))
        with torch.autocast("cpu", enabled=False):
            mel = self.feature_extractor(window, sampling_rate=self.sample_rate, padding="longest", return_tensors="pt")
        features: Tensor = mel.input_features[0]
        return features


def whisper_source(spec: str) -> str | None:
    """The checkpoint that an encoder's `NAME[:SOURCE]` stands for, if it is a Whisper."""
    name, source = registry.split_spec(spec)
    return (source or Whisper.default_source) if name == "whisper" else None


class Wav2Vec2(AudioEncoder):
    """Also HuBERT and WavLM. The convolutional front end stays frozen, as their authors advise."""

    default_source = "facebook/wav2vec2-base-960h"
    window_seconds = LONGEST_SECONDS

    def _load(self, source: str) -> tuple[Any, Any]:
        model = load_model(source)
        if model.config.model_type not in FAMILIES:
            raise ModelError(f'"{source}" is a {model.config.model_type} model, not one of {", ".join(FAMILIES)}.')
        freeze_front_end(model)
        return model, waveform_pass(model)

    def _features(self, window: Samples) -> Tensor:
        return waveform(window, normalise=self.feature_extractor.do_normalize)


class WavLm(Wav2Vec2):
    default_source = "microsoft/wavlm-base-plus"
