"""A published wav2vec2, HuBERT or WavLM with a CTC head, decoded greedily."""

import math
from collections.abc import Iterator, Sequence

import torch
from transformers import AutoModelForCTC

from arnlu.audio.pauses import shorten_pauses
from arnlu.audio.reading import Samples
from arnlu.encoders.pretrained import load_features, load_pretrained
from arnlu.encoders.waveform import FAMILIES, LONGEST_SECONDS, frame_states, front_end
from arnlu.errors import ModelError
from arnlu.ops.hardware import choose_device, for_inference
from arnlu.ops.padding import unpadded
from arnlu.tokenization.batches import bounded_batches

_CPU_BATCH_SECONDS = 12


class Ctc:
    max_seconds = LONGEST_SECONDS

    def __init__(self, source: str | None = None, device: str | None = None) -> None:
        source = source or "facebook/wav2vec2-base-960h"
        self._tokenizer, model = load_pretrained(source, AutoModelForCTC)
        if model.config.model_type not in FAMILIES or getattr(model.config, "add_adapter", False):
            raise ModelError(f'"{source}" is not a plain {", ".join(FAMILIES)} model.\nOthers need a plugin.')
        self._model, self._features = for_inference(model, choose_device(device)), load_features(source)
        self.sample_rate: int = self._features.sampling_rate
        # A model that knows only capitals has no notion of case, and text models expect lower case for that.
        letters = "".join(token for token in self._tokenizer.get_vocab() if len(token) == 1)
        self._is_in_capitals = letters.isupper()

    @torch.inference_mode()
    def transcribe(self, clips: Sequence[Samples]) -> list[list[str]]:
        clips = [shorten_pauses(clip, self.sample_rate) for clip in clips]  # a pause costs as much as speech does
        # The CPU is kept busy by a few seconds of audio, and would only lose time on padding.
        limit = self.sample_rate * (_CPU_BATCH_SECONDS if self._model.device.type == "cpu" else math.inf)
        texts: dict[int, str] = {}
        for places in bounded_batches(range(len(clips)), lambda place: len(clips[place]), limit):
            texts.update(zip(places, self._texts([clips[place] for place in places]), strict=True))
        return [[texts[place]] for place in range(len(clips))]

    def _texts(self, clips: Sequence[Samples]) -> Iterator[str]:
        base = self._model.base_model
        states, mask = frame_states(
            base, [front_end(base, clip, normalise=self._features.do_normalize) for clip in clips]
        )
        for path in unpadded(self._model.lm_head(states).argmax(-1), mask):
            text = " ".join(self._tokenizer.decode(path.tolist()).split())
            yield text.lower() if self._is_in_capitals else text
