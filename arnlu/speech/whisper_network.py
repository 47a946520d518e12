"""Whisper's network: from a batch of clips to the probabilities of their next tokens. It does no searching."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from arnlu.audio.reading import Samples
from arnlu.encoders.internals.whisper_decoder import Decoder, StockDecoder, decoder_class, read_transcript
from arnlu.encoders.internals.whisper_encoder import unpadded_states, whisper_pass
from arnlu.encoders.internals.whisper_int8 import Int8Whisper, in_int8
from arnlu.encoders.internals.whisper_padding import Frames, PooledPadding, concatenated, encoded
from arnlu.ops import hardware
from arnlu.ops.hardware import choose_device, for_inference, to_device

_AUDIO_CACHE_BYTES = 1 << 30  # a batch's keys and values of the audio, on a CPU
_AUDIO_CACHE_SHARE = 1 / 3  # of a GPU's allowance, which leaves room for the weights and the search


class NextTokens(NamedTuple):
    """Log-probabilities among the tokens of text and the end token. Those that Whisper suppresses have -inf."""

    tokens: NDArray[np.int64]  # (clips, beams, count), each beam's likeliest first
    log_probs: NDArray[np.float32]  # of `tokens`
    favoured_log_probs: NDArray[np.float32]  # (clips, beams, favoured)


class Reading(NamedTuple):
    """What the decoder makes of a given transcript."""

    probs: NDArray[np.float32]  # of each token
    attention: NDArray[np.float32]  # (tokens + 1, frames): where it looks in choosing each token, and then the end
    frame_seconds: float


class Decoding(Protocol):
    """A batch of clips, part of the way through their transcripts. Only `next_tokens` waits for the device."""

    def feed(self, tokens: Tensor | ArrayLike) -> None:
        """Give each beam its latest token: (clips, beams). A clip has one beam until `keep` is called."""

    def logits(self) -> Tensor:
        """Of every token, marks included, on the device: (clips, beams, vocabulary). This is for the prompt."""

    def next_tokens(self, count: int, favoured: NDArray[np.int64] | None = None) -> NextTokens:
        """Each beam's `count` likeliest tokens, and the log-probabilities of `favoured` however unlikely they are.

        `favoured` is (tokens,) for all beams alike, or (clips, beams, tokens).
        """

    def keep(self, clips: Sequence[int], parents: Sequence[Sequence[int]]) -> None:
        """Go on with `clips`, and for each with these of its beams. A clip may move only to an ended one's index.

        A parent of -1 makes a dead beam, which may be fed any token and gives every next one a log-probability of -inf.
        """


class TorchDecoding:
    """`suppressions` is what to add to the first token's logits, and to those of later ones."""

    def __init__(self, decoder: Decoder, suppressions: Tensor) -> None:
        self._decoder, self._device = decoder, suppressions.device
        self._suppression, self._later_suppression = suppressions
        self._states = torch.empty(0)
        self._is_dead = np.zeros((1, 1, 1), bool)

    def feed(self, tokens: Tensor | ArrayLike) -> None:
        tokens = tokens if isinstance(tokens, Tensor) else np.asarray(tokens)
        self._states = self._decoder.step(to_device(tokens, self._device))

    def logits(self) -> Tensor:
        return self._decoder.logits(self._states)

    def next_tokens(self, count: int, favoured: NDArray[np.int64] | None = None) -> NextTokens:
        log_probs = (self.logits()[..., : len(self._suppression)] + self._suppression).log_softmax(-1)
        self._suppression = self._later_suppression
        best, tokens = log_probs.topk(min(count, log_probs.shape[2]))
        parts = [tokens.float(), best]  # tokens are exact as floats, so one read fetches all
        if favoured is not None:
            parts.append(log_probs.gather(2, to_device(favoured, self._device).expand(*log_probs.shape[:2], -1)))
        found, scores, others = np.split(torch.cat(parts, 2).cpu().numpy(), [best.shape[2], 2 * best.shape[2]], 2)
        scores, others = (np.where(self._is_dead, np.float32(-np.inf), part) for part in (scores, others))
        return NextTokens(found.astype(np.int64), scores, others)

    def keep(self, clips: Sequence[int], parents: Sequence[Sequence[int]]) -> None:
        self._is_dead = np.array(parents)[..., None] < 0
        beams = (np.array(clips)[:, None] * self._states.shape[1] + np.maximum(parents, 0)).flatten()
        self._decoder.keep(clips, to_device(beams, self._device))


class Int8Decoding:
    """Here a dead beam costs nothing."""

    def __init__(self, model: Int8Whisper, audio: Iterable[Frames], suppressions: Tensor) -> None:
        self._model, self._decoding = model, model.start(audio)
        self._suppression, self._later_suppression = suppressions.numpy()
        self._position = 0
        self._shape: tuple[int, ...] = ()

    def feed(self, tokens: Tensor | ArrayLike) -> None:
        tokens = np.asarray(tokens, np.int64)
        self._decoding.feed(self._model.embed(tokens, self._position))
        self._position, self._shape = self._position + 1, tokens.shape

    def logits(self) -> Tensor:
        return torch.from_numpy(self._decoding.logits())

    def next_tokens(self, count: int, favoured: NDArray[np.int64] | None = None) -> NextTokens:
        suppression, self._suppression = self._suppression, self._later_suppression
        favoured = np.empty(0, np.int64) if favoured is None else favoured
        favoured = np.broadcast_to(favoured, (*self._shape, favoured.shape[-1]))
        return NextTokens(*self._decoding.next_tokens(suppression, min(count, len(suppression)), favoured))

    def keep(self, clips: Sequence[int], parents: Sequence[Sequence[int]]) -> None:
        self._decoding.keep(clips, parents)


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
        log_mel = (filters @ spectrum[..., :-1].abs().square()).clamp(min=1e-10).log10()
        floor = log_mel.amax((1, 2), keepdim=True) - 8
        return ((torch.maximum(log_mel, floor) + 4) / 4).to(self._model.dtype)
