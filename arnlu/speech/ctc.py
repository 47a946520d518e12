"""A published wav2vec2, HuBERT or WavLM with a CTC head, decoded greedily."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import ctc_loss
from transformers import AutoModelForCTC

from arnlu.audio.pauses import shorten_pauses
from arnlu.audio.reading import Samples
from arnlu.encoders.internals.wav2vec2 import FAMILIES, waveform, waveform_pass
from arnlu.encoders.pretrained import load_features, load_pretrained
from arnlu.errors import ModelError
from arnlu.ops.hardware import batch_factor, choose_device, for_inference, halving, to_device, without_cudnn_attention
from arnlu.records.hypotheses import Hypothesis
from arnlu.tokenization.batches import map_batched

_CPU_BATCH_SECONDS = 12  # a few seconds of audio keep a CPU busy, and it would only lose time on padding
_LEAST_GPU_BATCH_SECONDS = 120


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

    @torch.inference_mode()
    def transcribe(self, clips: Sequence[Samples]) -> list[list[Hypothesis]]:
        clips = [shorten_pauses(clip, self.sample_rate) for clip in clips]  # a pause costs as much as speech does
        seconds = _CPU_BATCH_SECONDS * batch_factor(self._model.device)
        if self._model.device.type != "cpu":
            seconds = max(seconds, _LEAST_GPU_BATCH_SECONDS)
        with without_cudnn_attention():
            best = map_batched(partial(map, partial(halving, self._decode)), clips, len, seconds * self.sample_rate)
        return [[hypothesis] for hypothesis in best]

    def _decode(self, clips: Sequence[Samples]) -> list[Hypothesis]:
        device, normalise = self._model.device, self._features.do_normalize
        waveforms = [to_device(waveform(clip, normalise=normalise), device) for clip in clips]
        states = self._forward(self._model.base_model, waveforms)
        log_probs = self._model.lm_head(torch.cat(states)).float().log_softmax(-1).cpu()
        return list(map(self._hypothesis, log_probs.split(list(map(len, states)))))

    def _hypothesis(self, log_probs: Tensor) -> Hypothesis:
        """The likeliest path's text. Its probability is summed over all the paths that spell it."""
        path, blank = log_probs.argmax(-1), self._tokenizer.pad_token_id
        text = " ".join(self._tokenizer.decode(path.tolist()).split())
        labels = path.unique_consecutive()
        labels = labels[labels != blank]
        loss = ctc_loss(log_probs, labels, torch.tensor(len(path)), torch.tensor(len(labels)), blank, reduction="sum")
        return Hypothesis(text.lower() if self._is_in_capitals else text, min(1.0, math.exp(-loss.item())))
