"""The `whisper` backend: any Whisper checkpoint that transformers loads, with beam search."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForSpeechSeq2Seq
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from arnlu.audio.pauses import is_silent, quietest_point
from arnlu.audio.reading import Samples
from arnlu.encoders.internals.whisper_decoder import Decoder, decoder_class
from arnlu.encoders.pretrained import load_features, load_pretrained
from arnlu.errors import ModelError, SettingsError, unknown_name
from arnlu.ops import hardware
from arnlu.ops.hardware import choose_device, for_inference, halving, to_device, without_cudnn_attention
from arnlu.records.hypotheses import Hypothesis
from arnlu.speech.beams import BeamSearch, Candidate
from arnlu.speech.hypotheses import distinct, joined

_BEAMS = 5
_PROMPT_TOKENS = 4
_SHORTEST_RETRY = 4  # seconds
_AUDIO_CACHE_BYTES = 1 << 30  # a batch's keys and values of the audio, on a CPU
_AUDIO_CACHE_SHARE = 1 / 3  # of a GPU's allowance, which leaves room for the weights and the search
# Whisper's authors' test for a clip with no speech: it says so itself, and it is unsure of what it wrote.
_NO_SPEECH_PROB, _UNSURE_LOG_PROB = 0.6, -1.0


class _Request(NamedTuple):
    clip: Samples
    language: str | None  # None to detect it


class _Result(NamedTuple):
    search: BeamSearch
    no_speech_prob: float
    language: str


class Whisper:
    def __init__(self, source: str | None = None) -> None:
        source = source or "openai/whisper-base"
        self._tokenizer, model = load_pretrained(source, AutoModelForSpeechSeq2Seq)
        self._generation = model.generation_config
        if model.config.model_type != "whisper" or not hasattr(self._generation, "no_timestamps_token_id"):
            raise ModelError(f'"{source}" is not a Whisper model with its generation_config.json.')
        self._unplaced_model, self._decoder_class = model, decoder_class(model)
        self._device = choose_device()
        self._features = load_features(source)
        self.sample_rate: int = self._features.sampling_rate
        self.max_seconds: float = self._features.chunk_length
        self._end_token: int = model.config.eos_token_id
        self._language_tokens: dict[str, int] = {}  # an English-only model has none
        if getattr(self._generation, "is_multilingual", False):
            self._language_tokens = {name[2:-2]: token for name, token in self._generation.lang_to_id.items()}
        self._language = self._trained_language()
        self._nbest = 1

    def use_device(self, name: str) -> None:
        self._device = choose_device(name)

    def configure(self, *, language: str | None, nbest: int) -> None:
        self._language = self._language_code(language) if language else self._trained_language()
        self._nbest = nbest

    @property
    def batch_factor(self) -> int:
        return hardware.batch_factor(self._device)

    def transcribe(self, clips: Sequence[Samples]) -> list[list[Hypothesis]]:
        return self.transcribe_in(clips, [None] * len(clips))[0]

    def transcribe_in(
        self, clips: Sequence[Samples], languages: Sequence[str | None]
    ) -> tuple[list[list[Hypothesis]], list[str]]:
        requests = [_Request(clip, language or self._language) for clip, language in zip(clips, languages, strict=True)]
        size = self._batch_size()
        with torch.inference_mode(), without_cudnn_attention():
            batches = (requests[start : start + size] for start in range(0, len(requests), size))
            results = [result for batch in batches for result in halving(self._decode, batch)]
        return list(map(self._hypotheses, clips, results)), [result.language for result in results]

    @cached_property
    def _model(self) -> Any:
        """Moved on first use, when its device is known."""
        return for_inference(self._unplaced_model, self._device, fp16_is_safe=True)

    def _trained_language(self) -> str | None:
        """The only language that the model knows, or the one that it was fine-tuned for."""
        if not self._language_tokens:
            return "en"
        if isinstance(language := getattr(self._generation, "language", None), str):
            return self._language_code(language)
        forced_tokens = [token for _, token in getattr(self._generation, "forced_decoder_ids", None) or ()]
        return next((code for code, token in self._language_tokens.items() if token in forced_tokens), None)

    def _language_code(self, language: str) -> str:
        """From any of "de", "de-AT", "German" and "<|de|>"."""
        name = language.lower().strip("<|>").replace("_", "-").partition("-")[0]
        code: str = TO_LANGUAGE_CODE.get(name, name)
        if code not in (known := self._language_tokens or ["en"]):
            raise SettingsError(unknown_name("language of this model", language, known))
        return code

    def _batch_size(self) -> int:
        config = self._model.config
        values_a_clip = 2 * config.decoder_layers * config.max_source_positions * config.d_model
        allowance = _AUDIO_CACHE_BYTES * max(1, self.batch_factor * _AUDIO_CACHE_SHARE)
        return max(1, int(allowance / (values_a_clip * self._model.dtype.itemsize)))

    def _hypotheses(self, clip: Samples, result: _Result) -> list[Hypothesis]:
        if result.search.is_stuck and len(clip) >= _SHORTEST_RETRY * self.sample_rate:
            # What was said after the point where it stuck would be lost, so each half gets a fresh start.
            cut = quietest_point(clip, self.sample_rate, len(clip) // 3, 2 * len(clip) // 3)
            halves = [half for half in (clip[:cut], clip[cut:]) if not is_silent(half, self.sample_rate)]
            return joined(self.transcribe_in(halves, [result.language] * len(halves))[0])
        beams = result.search.results()
        if result.no_speech_prob > _NO_SPEECH_PROB and beams[0].mean_log_prob < _UNSURE_LOG_PROB:
            return [Hypothesis("", result.no_speech_prob)]
        return distinct(Hypothesis(self._text(beam.tokens), math.exp(beam.log_prob)) for beam in beams)

    def _text(self, tokens: Sequence[int]) -> str:
        text: str = self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False)
        return text.strip()

    def _decode(self, requests: Sequence[_Request]) -> list[_Result]:
        """This waits for the device once for each token, and once more."""
        width = max(_BEAMS, self._nbest)
        decoder = self._decoder_class(self._model, self._encode([request.clip for request in requests]), width)
        logits = decoder.logits(self._feed(decoder, self._generation.decoder_start_token_id, len(requests)))[:, 0]
        no_timestamps = self._generation.no_timestamps_token_id
        no_speech_probs = logits.softmax(-1)[:, no_timestamps - 1]  # <|nospeech|> is just before
        language_indexes = torch.zeros_like(no_speech_probs)
        if self._language_tokens:
            language_indexes = self._feed_languages(decoder, logits, [request.language for request in requests])
            self._feed(decoder, self._generation.task_to_id["transcribe"], len(requests))
        searches = self._search(decoder, self._feed(decoder, no_timestamps, len(requests)), width)
        codes = list(self._language_tokens or ["en"])
        details = torch.stack([no_speech_probs, language_indexes.float()], 1).tolist()
        return [
            _Result(search, prob, codes[int(index)]) for search, (prob, index) in zip(searches, details, strict=True)
        ]

    def _encode(self, clips: Sequence[Samples]) -> Tensor:
        # On the CPU one clip at a time is work enough, and its states stay in the cache.
        encoder, size = self._model.get_encoder(), self.batch_factor
        mels = (self._log_mel(clips[start : start + size]) for start in range(0, len(clips), size))
        return torch.cat([encoder(mel.to(self._model.dtype)).last_hidden_state for mel in mels])

    def _log_mel(self, clips: Sequence[Samples]) -> Tensor:
        """The feature extractor's values, made on the device. Padded to 30 s, without which the decoder loops."""
        features = self._features
        samples = np.zeros((len(clips), max(map(len, clips))), np.float32)
        for row, clip in zip(samples, clips, strict=True):
            row[: len(clip)] = clip
        padded = torch.nn.functional.pad(to_device(samples, self._device), (0, features.n_samples - samples.shape[1]))
        window = to_device(torch.hann_window(features.n_fft), self._device)
        spectrum = torch.stft(padded, features.n_fft, features.hop_length, window=window, return_complex=True)
        filters = to_device(np.ascontiguousarray(features.mel_filters.T, np.float32), self._device)
        log_mel = (filters @ spectrum[..., :-1].abs().square()).clamp(min=1e-10).log10()
        floor = log_mel.amax((1, 2), keepdim=True) - 8
        return (torch.maximum(log_mel, floor) + 4) / 4

    def _feed(self, decoder: Decoder, token: int, clip_count: int) -> Tensor:
        return decoder.step(torch.full((clip_count, 1), token, device=self._device))

    def _feed_languages(self, decoder: Decoder, logits: Tensor, languages: Sequence[str | None]) -> Tensor:
        """Feed each clip's language, or the likeliest where it has none, and return their indexes."""
        tokens = to_device(list(self._language_tokens.values()), self._device)
        is_barred = [[language not in (None, code) for code in self._language_tokens] for language in languages]
        indexes = logits.index_select(1, tokens).masked_fill(to_device(is_barred, self._device), -torch.inf).argmax(1)
        decoder.step(tokens.index_select(0, indexes)[:, None])
        return indexes

    def _suppression(self, tokens: Sequence[int]) -> Tensor:
        """What to add to the logits of text. The tokens after the end are timestamps and other marks."""
        penalties = np.zeros(self._end_token + 1, np.float32)
        penalties[[token for token in tokens if token <= self._end_token]] = -np.inf
        return to_device(penalties, self._device)

    def _search(self, decoder: Decoder, states: Tensor, width: int) -> list[BeamSearch]:
        max_tokens = self._model.config.max_target_positions - _PROMPT_TOKENS
        searches = [BeamSearch(width, self._nbest, self._end_token, max_tokens) for _ in range(len(states))]
        never = [token for token in self._generation.suppress_tokens or () if token != self._end_token]
        suppression = self._suppression([*never, *(self._generation.begin_suppress_tokens or ())])
        later_suppression = self._suppression(never)
        active = searches
        while True:
            log_probs = (decoder.logits(states)[..., : len(suppression)] + suppression).log_softmax(-1)
            so_far = np.array([[beam.log_prob for beam in search.live] for search in active], np.float32)
            log_probs += to_device(so_far[..., None], self._device)
            parents = list(map(BeamSearch.advance, active, _likeliest(log_probs, 2 * width)))
            if not (clips := _compacted([bool(beams) for beams in parents])):
                return searches
            active, suppression = [active[clip] for clip in clips], later_suppression
            beams = [[clip * states.shape[1] + parent for parent in parents[clip]] for clip in clips]
            tokens = [[beam.tokens[-1] for beam in search.live] for search in active]
            choices = to_device([beams, tokens], self._device)
            decoder.keep(clips, choices[0].flatten())
            states = decoder.step(choices[1])


def _likeliest(log_probs: Tensor, count: int) -> list[list[Candidate]]:
    """For each clip of (clips, beams, vocabulary). Indexes are exact as floats, so one read fetches all."""
    best, indexes = log_probs.flatten(1).topk(count)
    vocabulary = log_probs.shape[2]
    pairs = torch.stack([best, indexes.float()], 2).tolist()
    return [[Candidate(log_prob, *divmod(int(index), vocabulary)) for log_prob, index in clip] for clip in pairs]


def _compacted(goes_on: Sequence[bool]) -> list[int]:
    """The clips that go on. The last of them fill the gaps of those that ended, so that the rest need not move."""
    remaining = [clip for clip, is_active in enumerate(goes_on) if is_active]
    count = len(remaining)
    return [index if goes_on[index] else remaining.pop() for index in range(count)]
