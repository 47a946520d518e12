"""A published wav2vec2, HuBERT or WavLM with a CTC head."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForCTC

from arnlu.audio.reading import Samples
from arnlu.audio.speech_detection import kept_samples
from arnlu.encoders.internals.wav2vec2 import FAMILIES, waveform, waveform_pass
from arnlu.encoders.pretrained import load_features, load_pretrained
from arnlu.errors import ModelError
from arnlu.ops.hardware import batch_factor, choose_device, for_inference, halving, to_device, without_cudnn_attention
from arnlu.records.hypotheses import Hypothesis
from arnlu.speech.ctc_search import CtcRequest, CtcSearch, Frames
from arnlu.tokenization.batches import map_batched

_CPU_BATCH_SECONDS = 12  # a few seconds of audio keep a CPU busy, and it would only lose time on padding
_LEAST_GPU_BATCH_SECONDS = 120
_PLAIN = CtcRequest()


class Ctc:
    def __init__(self, source: str | None = None, device: str | None = None) -> None:
        source = source or "facebook/wav2vec2-base-960h"
        self._tokenizer, model = load_pretrained(source, AutoModelForCTC)
        if model.config.model_type not in FAMILIES or getattr(model.config, "add_adapter", False):
            raise ModelError(f'"{source}" is not a plain {", ".join(FAMILIES)} model.\nOthers need a plugin.')
        self._forward = waveform_pass(model.base_model)
        self._model = for_inference(model, choose_device(device))
        self._features = load_features(source)
        self.sample_rate: int = self._features.sampling_rate
        # A model that knows only capitals has no notion of case, and text models expect lower case for that.
        letters = "".join(token for token in self._tokenizer.get_vocab() if len(token) == 1)
        self._is_in_capitals = letters.isupper()
        pieces = self._tokenizer.convert_ids_to_tokens(range(model.config.vocab_size))
        space = getattr(self._tokenizer, "word_delimiter_token", None)
        pieces = [" " if piece == space else piece for piece in pieces]
        self._search = CtcSearch(pieces, self._tokenizer.pad_token_id, self._text)
        self._frame_samples: int = model.config.inputs_to_logits_ratio

    @torch.inference_mode()
    def transcribe(self, clips: Sequence[Samples], request: CtcRequest = _PLAIN) -> list[list[Hypothesis]]:
        seconds = _CPU_BATCH_SECONDS * batch_factor(self._model.device)
        if self._model.device.type != "cpu":
            seconds = max(seconds, _LEAST_GPU_BATCH_SECONDS)
        kept = [kept_samples(clip, self.sample_rate) for clip in clips]  # a pause costs as much as speech does
        shortened = [clip[is_kept] for clip, is_kept in zip(clips, kept, strict=True)]
        with without_cudnn_attention():
            decode = partial(map, partial(halving, self._decode))
            clip_frames = map_batched(decode, shortened, len, seconds * self.sample_rate)
        return [
            self._search.hypotheses(frames, request, partial(self._frame_times, is_kept))
            for frames, is_kept in zip(clip_frames, kept, strict=True)
        ]

    def _decode(self, clips: Sequence[Samples]) -> list[Frames]:
        device, normalise = self._model.device, self._features.do_normalize
        waveforms = [to_device(waveform(clip, normalise=normalise), device) for clip in clips]
        states = self._forward(self._model.base_model, waveforms)
        log_probs = self._model.lm_head(torch.cat(states)).float().log_softmax(-1).cpu()
        return [frames.numpy() for frames in log_probs.split(list(map(len, states)))]

    def _frame_times(self, is_kept: NDArray[np.bool_], first: int, last: int) -> tuple[float, float]:
        """In the clip as it was before its pauses were shortened."""
        samples = np.array([first, last + 1]) * self._frame_samples - [0, 1]
        start, end = np.flatnonzero(is_kept).take(samples, mode="clip").tolist()
        return start / self.sample_rate, (end + 1) / self.sample_rate

    def _text(self, units: list[int]) -> str:
        text: str = self._tokenizer.decode(units, group_tokens=False)
        return text.lower() if self._is_in_capitals else text
