"""The `whisper` backend: any Whisper checkpoint that transformers loads, with beam search."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import AutoModelForSpeechSeq2Seq
from transformers.convert_slow_tokenizer import bytes_to_unicode
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from arnlu.audio.pauses import is_silent, quietest_point
from arnlu.audio.reading import Samples
from arnlu.encoders.pretrained import load_features, load_pretrained
from arnlu.errors import ModelError, SettingsError, unknown_name
from arnlu.ops import hardware
from arnlu.ops.hardware import choose_device, halving, to_device, without_cudnn_attention
from arnlu.records.hypotheses import Hypothesis
from arnlu.speech.beams import Beam, BeamSearch
from arnlu.speech.biased_beams import BiasedSearch
from arnlu.speech.hypotheses import distinct, joined
from arnlu.speech.whisper_decoding import Decoding, Search, run_searches
from arnlu.speech.whisper_network import WhisperNetwork
from arnlu.speech.whisper_words import timed_words
from arnlu.values._native import Pieces
from arnlu.values.bias import Bias

_BEAMS = 5
_BIASED_TOKENS, _NARROW_TOKENS = 32, 96  # of each beam, among which a bias may choose
_EXPECTED_LANGUAGE_NATS = 4.0  # for the language of a bias, in detecting a clip's
_LEAST_BONUS = 3.0  # in nats; under a narrow bias, a text that earns less is not of the application
_PROMPT_TOKENS = 4
_SHORTEST_RETRY = 4  # seconds
# Whisper's authors' test for a clip with no speech: it says so itself, and it is unsure of what it wrote.
_NO_SPEECH_PROB, _UNSURE_LOG_PROB = 0.6, -1.0


class _Request(NamedTuple):
    clip: Samples
    language: str | None  # None to detect it


class _Result(NamedTuple):
    search: Search
    no_speech_prob: float
    language: str

    def beams(self) -> list[Beam]:
        search = self.search
        return search.results(self.no_speech_prob) if isinstance(search, BiasedSearch) else search.results()


class Whisper:
    def __init__(self, source: str | None = None) -> None:
        source = source or "openai/whisper-base"
        self._tokenizer, model = load_pretrained(source, AutoModelForSpeechSeq2Seq)
        self._generation = model.generation_config
        if model.config.model_type != "whisper" or not hasattr(self._generation, "no_timestamps_token_id"):
            raise ModelError(f'"{source}" is not a Whisper model with its generation_config.json.')
        features = load_features(source)
        self._network = WhisperNetwork(model, features)
        self.sample_rate: int = features.sampling_rate
        self.max_seconds: float = features.chunk_length
        self._max_tokens: int = model.config.max_target_positions - _PROMPT_TOKENS
        self._end_token: int = model.config.eos_token_id
        self._language_tokens: dict[str, int] = {}  # an English-only model has none
        if getattr(self._generation, "is_multilingual", False):
            self._language_tokens = {name[2:-2]: token for name, token in self._generation.lang_to_id.items()}
        self._language = self._trained_language()
        self._nbest = 1
        self._times_words = False
        self._bias: Bias | None = None

    def use_device(self, name: str) -> None:
        self._network.device = choose_device(name)

    def configure(self, *, language: str | None, nbest: int) -> None:
        self._language = self._language_code(language) if language else self._trained_language()
        self._nbest = nbest

    def time_words(self) -> None:
        self._times_words = True

    def use_bias(self, bias: Bias | None) -> None:
        self._bias = bias

    @property
    def batch_factor(self) -> int:
        return hardware.batch_factor(self._network.device)

    def transcribe(self, clips: Sequence[Samples]) -> list[list[Hypothesis]]:
        return self.transcribe_in(clips, [None] * len(clips))[0]

    def transcribe_in(
        self, clips: Sequence[Samples], languages: Sequence[str | None]
    ) -> tuple[list[list[Hypothesis]], list[str]]:
        requests = [_Request(clip, language or self._language) for clip, language in zip(clips, languages, strict=True)]
        results = self._decode_in_batches(requests, self._bias)
        # A narrow bias pays for scraps of its phrases, which crowd out the right words of other speech.
        unrelated = [index for index, result in enumerate(results) if self._is_unrelated(result)]
        again = [_Request(clips[index], results[index].language) for index in unrelated]
        for index, result in zip(unrelated, self._decode_in_batches(again, None), strict=True):
            results[index] = result
        return list(map(self._hypotheses, clips, results)), [result.language for result in results]

    def _is_unrelated(self, result: _Result) -> bool:
        """Only a narrow bias can tell. With a list of names, most speech earns no bonus."""
        if not (self._bias and self._bias.is_narrow):
            return False
        return self._bias.bonus(self._text(result.beams()[0].tokens)) < _LEAST_BONUS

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

    def _hypotheses(self, clip: Samples, result: _Result) -> list[Hypothesis]:
        if result.search.is_stuck and len(clip) >= _SHORTEST_RETRY * self.sample_rate:
            # What was said after the point where it stuck would be lost, so each half gets a fresh start.
            cut = quietest_point(clip, self.sample_rate, len(clip) // 3, 2 * len(clip) // 3)
            halves = [half for half in (clip[:cut], clip[cut:]) if not is_silent(half, self.sample_rate)]
            return joined(self.transcribe_in(halves, [result.language] * len(halves))[0])
        if result.no_speech_prob > _NO_SPEECH_PROB and result.search.unbiased().mean_log_prob < _UNSURE_LOG_PROB:
            return [Hypothesis("", result.no_speech_prob)]
        beams = result.beams()
        best, *others = distinct(Hypothesis(self._text(beam.tokens), math.exp(beam.log_prob)) for beam in beams)
        if self._times_words:
            with torch.inference_mode(), without_cudnn_attention():
                words = timed_words(self._network, clip, self._prompt(result.language), beams[0].tokens, self._text)
            best = best._replace(words=words)
        return [best, *others]

    def _prompt(self, language: str) -> list[int]:
        generation = self._generation
        marks = [self._language_tokens[language], generation.task_to_id["transcribe"]] if self._language_tokens else []
        return [generation.decoder_start_token_id, *marks, generation.no_timestamps_token_id]

    def _text(self, tokens: Sequence[int]) -> str:
        text: str = self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False)
        return text.strip()

    def _decode_in_batches(self, requests: Sequence[_Request], bias: Bias | None) -> list[_Result]:
        size = self._network.batch_size
        with torch.inference_mode(), without_cudnn_attention():
            batches = (requests[start : start + size] for start in range(0, len(requests), size))
            return [result for batch in batches for result in halving(partial(self._decode, bias=bias), batch)]

    def _decode(self, requests: Sequence[_Request], bias: Bias | None) -> list[_Result]:
        """This waits for the device once for each token, and once more."""
        width = max(_BEAMS, self._nbest)
        decoding = self._network.start([request.clip for request in requests], width)
        decoding.feed([[self._generation.decoder_start_token_id]] * len(requests))
        logits = decoding.logits()[:, 0]
        no_timestamps = self._generation.no_timestamps_token_id
        no_speech_probs = logits.softmax(-1)[:, no_timestamps - 1]  # <|nospeech|> is just before
        language_indexes = torch.zeros_like(no_speech_probs)
        if self._language_tokens:
            language_indexes = self._feed_languages(decoding, logits, [request.language for request in requests])
            decoding.feed([[self._generation.task_to_id["transcribe"]]] * len(requests))
        decoding.feed([[no_timestamps]] * len(requests))
        searches = self._search(decoding, len(requests), width, bias)
        codes = list(self._language_tokens or ["en"])
        details = torch.stack([no_speech_probs, language_indexes.float()], 1).tolist()
        return [
            _Result(search, prob, codes[int(index)]) for search, (prob, index) in zip(searches, details, strict=True)
        ]

    def _feed_languages(self, decoding: Decoding, logits: Tensor, languages: Sequence[str | None]) -> Tensor:
        """Feed each clip's language, or the likeliest where it has none, and return their indexes."""
        tokens = to_device(list(self._language_tokens.values()), self._network.device)
        expected = self._bias.language if self._bias else None
        priors = [
            [
                _EXPECTED_LANGUAGE_NATS * (code == expected) if language in (None, code) else -math.inf
                for code in self._language_tokens
            ]
            for language in languages
        ]
        indexes = (logits.index_select(1, tokens) + to_device(torch.tensor(priors), self._network.device)).argmax(1)
        decoding.feed(tokens.index_select(0, indexes)[:, None])
        return indexes

    def _search(self, decoding: Decoding, clip_count: int, width: int, bias: Bias | None) -> list[Search]:
        searches = [self._new_search(width, bias) for _ in range(clip_count)]
        count = 2 * width
        if bias:
            count = max(count, _NARROW_TOKENS if bias.is_narrow else _BIASED_TOKENS)
        run_searches(decoding, searches, count)
        return searches

    def _new_search(self, width: int, bias: Bias | None) -> Search:
        if not bias:
            return BeamSearch(width, self._nbest, self._end_token, self._max_tokens)
        return BiasedSearch(width, bias.start(), self._pieces, self._end_token, self._max_tokens)

    @cached_property
    def _pieces(self) -> Pieces:
        """Each token's UTF-8, which may be part of a character."""
        tokens = self._tokenizer.convert_ids_to_tokens(range(self._end_token))
        byte_of = {ord(letter): byte for byte, letter in bytes_to_unicode().items()}
        return Pieces([token.translate(byte_of).encode("latin-1") for token in tokens])
