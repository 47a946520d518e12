"""The `whisper` backend: any Whisper checkpoint that transformers loads, with beam search."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSpeechSeq2Seq

from arnlu.audio.pauses import is_silent, quietest_place
from arnlu.audio.reading import Samples
from arnlu.encoders.pretrained import load_features, load_pretrained
from arnlu.errors import ModelError, SettingsError, unknown_name
from arnlu.ops.hardware import choose_device, for_inference
from arnlu.speech.beams import Beams
from arnlu.speech.recogniser import joined
from arnlu.speech.whisper_decoder import Decoder

_BEAMS = 5
_PROMPT_TOKENS = 4
_SHORTEST_RETRY = 4  # seconds
_AUDIO_BYTES = 1 << 30  # a batch's keys and values of the audio
# Whisper's authors' test for a clip with no speech: it says so itself, and it is unsure of what it wrote.
_NO_SPEECH_CHANCE, _UNSURE_SCORE = 0.6, -1.0


class Whisper:
    def __init__(self, source: str | None = None) -> None:
        source = source or "openai/whisper-base"
        self._tokenizer, model = load_pretrained(source, AutoModelForSpeechSeq2Seq)
        self._tokens = model.generation_config
        if model.config.model_type != "whisper" or not hasattr(self._tokens, "no_timestamps_token_id"):
            raise ModelError(f'"{source}" is not a Whisper model with its generation_config.json.')
        self._loaded, self._device = model, choose_device()
        self._features = load_features(source)
        self.sample_rate: int = self._features.sampling_rate
        self.max_seconds: float = self._features.chunk_length
        is_multilingual = getattr(self._tokens, "is_multilingual", False)
        self._languages = (
            {name[2:-2]: token for name, token in self._tokens.lang_to_id.items()} if is_multilingual else {}
        )
        self._end: int = model.config.eos_token_id
        self._nbest = 1

    def use_device(self, name: str) -> None:
        self._device = choose_device(name)

    @cached_property
    def _model(self) -> Any:
        """Moved on first use, when its device is known."""
        return for_inference(self._loaded, self._device, fp16_is_safe=True)

    def configure(self, *, language: str | None, nbest: int) -> None:
        self._nbest = nbest
        if language:
            code = language.lower().replace("_", "-").partition("-")[0]
            if code not in (known := self._languages or ["en"]):
                raise SettingsError(unknown_name("language of this model", language, known))
            self._languages = {name: token for name, token in self._languages.items() if name == code}

    @torch.inference_mode()
    def transcribe(self, clips: Sequence[Samples]) -> list[list[str]]:
        config = self._model.config
        size = 2 * config.decoder_layers * config.max_source_positions * config.d_model * self._model.dtype.itemsize
        step = max(1, _AUDIO_BYTES // size)
        searches = [each for start in range(0, len(clips), step) for each in self._search(clips[start : start + step])]
        return [self._texts(clip, *search) for clip, search in zip(clips, searches, strict=True)]

    def _texts(self, clip: Samples, beams: Beams, no_speech: float) -> list[str]:
        if beams.is_stuck and len(clip) >= _SHORTEST_RETRY * self.sample_rate:
            # What was said after the place where it stuck would be lost, so each half gets a fresh start.
            cut = quietest_place(clip, self.sample_rate, len(clip) // 3, 2 * len(clip) // 3)
            return joined(
                self.transcribe([half for half in (clip[:cut], clip[cut:]) if not is_silent(half, self.sample_rate)])
            )
        hypotheses = beams.results()
        if no_speech > _NO_SPEECH_CHANCE and hypotheses[0].score < _UNSURE_SCORE:
            return [""]
        return list(
            dict.fromkeys(
                self._tokenizer.decode(each.tokens, clean_up_tokenization_spaces=False).strip() for each in hypotheses
            )
        )

    def _search(self, clips: Sequence[Samples]) -> list[tuple[Beams, float]]:
        decoder, device = Decoder(self._model, self._encode(clips)), self._model.device
        states, no_speech = self._prompt(decoder, len(clips))
        width, room = max(_BEAMS, self._nbest), self._model.config.max_target_positions - _PROMPT_TOKENS
        searches = [Beams(width, self._nbest, self._end, room) for _ in clips]
        barred = torch.zeros(self._end + 1, device=device)  # the tokens after the end are timestamps and other marks
        barred[[token for token in self._tokens.suppress_tokens or () if token < self._end]] = -torch.inf
        first_barred = barred.clone()
        first_barred[[token for token in self._tokens.begin_suppress_tokens or () if token <= self._end]] = -torch.inf
        going, bars = searches, first_barred
        while going:
            log_chances = (decoder.logits(states)[..., : self._end + 1] + bars).log_softmax(-1)
            log_chances += torch.tensor([[each.log_chance for each in own.live] for own in going], device=device)[
                ..., None
            ]
            best, places = log_chances.flatten(1).topk(2 * width)
            candidates = zip(best.tolist(), (places // len(bars)).tolist(), (places % len(bars)).tolist(), strict=True)
            parents = [own.advance(zip(*each, strict=True)) for own, each in zip(going, candidates, strict=True)]
            # The last clips that go on fill the places of those that ended.
            left = [clip for clip, own in enumerate(parents) if own]
            order = [place if parents[place] else left.pop() for place in range(len(left))]
            beams = [clip * states.shape[1] + parent for clip in order for parent in parents[clip]]
            going, bars = [going[clip] for clip in order], barred
            if going:
                decoder.keep(order, torch.tensor(beams, device=device))
                states = decoder.step(
                    torch.tensor([[each.tokens[-1] for each in own.live] for own in going], device=device)
                )
        return list(zip(searches, no_speech, strict=True))

    def _encode(self, clips: Sequence[Samples]) -> Tensor:
        """Padded to 30 s, without which the pretrained decoder loops."""
        encoder, options = self._model.get_encoder(), {"sampling_rate": self.sample_rate, "return_tensors": "pt"}
        mels = torch.cat([self._features(clip, **options).input_features for clip in clips]).to(self._model.device)
        # On the CPU one clip is work enough, and its states stay in the cache.
        parts = mels.to(self._model.dtype).split(1 if mels.is_cpu else len(clips))
        return torch.cat([encoder(part).last_hidden_state for part in parts])

    def _prompt(self, decoder: Decoder, clips: int) -> tuple[Tensor, list[float]]:
        """The state from which text follows, and each clip's chance of holding no speech."""

        def feed(token: int) -> Tensor:
            return decoder.step(torch.full((clips, 1), token, device=self._model.device))

        logits = decoder.logits(feed(self._tokens.decoder_start_token_id))[:, 0]
        if self._languages:
            languages = torch.tensor(list(self._languages.values()), device=logits.device)
            decoder.step(languages[logits[:, languages].argmax(1, keepdim=True)])
            feed(self._tokens.task_to_id["transcribe"])
        no_timestamps = self._tokens.no_timestamps_token_id
        return feed(no_timestamps), logits.softmax(-1)[:, no_timestamps - 1].tolist()  # <|nospeech|> is just before
