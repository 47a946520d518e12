"""Whisper's network: from a batch of clips to the probabilities of their next tokens. It does no searching."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from arnlu.audio.reading import Samples
from arnlu.encoders.internals.whisper_decoder import StockDecoder, decoder_class, read_transcript
from arnlu.encoders.internals.whisper_encoder import unpadded_states, whisper_pass
from arnlu.encoders.internals.whisper_int8 import Int8Whisper, in_int8
from arnlu.encoders.internals.whisper_padding import Frames, PooledPadding, concatenated, encoded
from arnlu.ops import hardware
from arnlu.ops.hardware import choose_device, for_inference, to_device
from arnlu.speech.whisper_decoding import Decoding, Int8Decoding, TorchDecoding

_AUDIO_CACHE_BYTES = 1 << 30  # a batch's keys and values of the audio, on a CPU
_AUDIO_CACHE_SHARE = 1 / 3  # of a GPU's allowance, which leaves room for the weights and the search


class Reading(NamedTuple):
    """What the decoder makes of a given transcript."""

    probs: NDArray[np.float32]  # of each token
    attention: NDArray[np.float32]  # (tokens + 1, frames): where it looks in choosing each token, and then the end
    frame_seconds: float


class WhisperNetwork:
    """`model` is a Whisper of transformers in fp32, and `features` its feature extractor."""

    def __init__(self, model: Any, features: Any) -> None:
        self._unplaced_model, self._decoder_class = model, decoder_class(model)
        is_usual_encoder = whisper_pass(model.get_encoder()) is unpadded_states
        self._pools_padding = is_usual_encoder and self._decoder_class is not StockDecoder
        self._features = features
        self.sample_rate: int = features.sampling_rate
        self._frame_samples: int = features.n_samples // model.config.max_source_positions
        self.device = choose_device()  # may be changed until the first use

    @property
    def batch_size(self) -> int:
        """The most clips that `start` should be given."""
        config = self._model.config
        values_a_clip = 2 * config.decoder_layers * config.max_source_positions * config.d_model
        dtype = torch.bfloat16 if self._int8 else self._model.dtype
        allowance = _AUDIO_CACHE_BYTES * max(1, hardware.batch_factor(self.device) * _AUDIO_CACHE_SHARE)
        return max(1, int(allowance / (values_a_clip * dtype.itemsize)))

    def start(self, clips: Sequence[Samples], width: int) -> Decoding:
        """Encode the clips, each of which will have at most `width` beams. Call it in inference mode."""
        if self._int8:
            return Int8Decoding(self._int8, self._encode(clips), self._suppressions)
        audio = concatenated(list(self._encode(clips)))
        return TorchDecoding(self._decoder_class(self._model, audio, width), self._suppressions)

    def read(self, clip: Samples, prompt: Sequence[int], tokens: Sequence[int]) -> Reading | None:
        """Go over a clip again with its transcript. None for a model that runs in its stock form."""
        if self._decoder_class is StockDecoder:
            return None
        inputs, frames = to_device([*prompt, *tokens], self.device), -(-len(clip) // self._frame_samples)
        logits, attention = read_transcript(self._model, self._encode_at_once([clip]), inputs, len(prompt) - 1, frames)
        log_probs = logits[:-1, : self._suppressions.shape[1]].add(self._suppressions[1]).log_softmax(1)
        probs = log_probs.gather(1, inputs[len(prompt) :, None])[:, 0].exp()
        return Reading(probs.cpu().numpy(), attention.cpu().numpy(), self._frame_samples / self.sample_rate)

    @cached_property
    def _int8(self) -> Int8Whisper | None:
        return in_int8(self._unplaced_model) if self.device.type == "cpu" and self._pools_padding else None

    @cached_property
    def _model(self) -> Any:
        """Moved on first use, when its device is known."""
        if self._int8:
            return self._unplaced_model.eval()
        return for_inference(self._unplaced_model, self.device, fp16_is_safe=True)

    @cached_property
    def _suppressions(self) -> Tensor:
        """What to add to the first token's logits, and to later ones. The tokens after the end are marks."""
        generation, end_token = self._model.generation_config, self._model.config.eos_token_id
        never = [token for token in generation.suppress_tokens or () if token < end_token]
        penalties = np.zeros((2, end_token + 1), np.float32)
        penalties[:, never] = -np.inf
        penalties[0, [token for token in generation.begin_suppress_tokens or () if token <= end_token]] = -np.inf
        return to_device(penalties, self.device)

    @cached_property
    def _padding(self) -> PooledPadding:
        return PooledPadding(self._model.get_encoder())

    def _encode(self, clips: Sequence[Samples]) -> Iterator[Frames]:
        # On the CPU one clip at a time is work enough, and its states stay in the cache.
        size = hardware.batch_factor(self.device)
        return (self._encode_at_once(clips[start : start + size]) for start in range(0, len(clips), size))

    def _encode_at_once(self, clips: Sequence[Samples]) -> Frames:
        encoder = self._model.get_encoder()
        if not self._pools_padding:
            states = encoder(self._log_mel(clips, self._features.n_samples)).last_hidden_state
            return Frames(states, states.new_zeros(states.shape[:2]))
        sound_frames = [len(clip) // self._frame_samples for clip in clips]
        mel = self._log_mel(clips, self._frame_samples * self._padding.frames_needed(max(sound_frames)))
        inputs = self._padding.embed(mel, sound_frames)
        return self._int8.encoded(inputs) if self._int8 else encoded(encoder, inputs)

    def _log_mel(self, clips: Sequence[Samples], length: int) -> Tensor:
        """The feature extractor's values for the clips padded to `length` samples, made on the device."""
        features = self._features
        samples = np.zeros((len(clips), max(map(len, clips))), np.float32)
        for row, clip in zip(samples, clips, strict=True):
            row[: len(clip)] = clip
        padded = torch.nn.functional.pad(to_device(samples, self.device), (0, length - samples.shape[1]))
        window = to_device(torch.hann_window(features.n_fft), self.device)
        spectrum = torch.stft(padded, features.n_fft, features.hop_length, window=window, return_complex=True)
        filters = to_device(np.ascontiguousarray(features.mel_filters.T, np.float32), self.device)
        log_mel = (filters @ (spectrum.real.square() + spectrum.imag.square())[..., :-1]).clamp(min=1e-10).log10()
        floor = log_mel.amax((1, 2), keepdim=True) - 8
        return ((torch.maximum(log_mel, floor) + 4) / 4).to(self._model.dtype)
