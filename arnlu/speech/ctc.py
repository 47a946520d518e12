"""A published wav2vec2, HuBERT or WavLM with a CTC head, decoded greedily."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import ctc_loss
from transformers import AutoModelForCTC

from arnlu.audio.pauses import shorten_pauses
from arnlu.audio.reading import Samples
from arnlu.encoders.pretrained import load_features, load_pretrained
from arnlu.encoders.waveform import FAMILIES, frame_states, front_end
from arnlu.errors import ModelError
from arnlu.ops.hardware import batch_factor, choose_device, for_inference, halving, without_cudnn_attention
from arnlu.records.hypotheses import Hypothesis
from arnlu.tokenization.batches import bounded_batches

_CPU_BATCH_SECONDS = 12  # a few seconds of audio keep a CPU busy, and it would only lose time on padding
_LEAST_GPU_BATCH_SECONDS = 120


class Ctc:
    def __init__(self, source: str | None = None, device: str | None = None) -> None:
        source = source or "facebook/wav2vec2-base-960h"
        self._tokenizer, model = load_pretrained(source, AutoModelForCTC)
        if model.config.model_type not in FAMILIES or getattr(model.config, "add_adapter", False):
            raise ModelError(f'"{source}" is not a plain {", ".join(FAMILIES)} model.\nOthers need a plugin.')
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
        best: dict[int, Hypothesis] = {}
        with without_cudnn_attention():
            for batch in bounded_batches(
                range(len(clips)), lambda index: len(clips[index]), seconds * self.sample_rate
            ):
                best.update(zip(batch, halving(self._decode, [clips[index] for index in batch]), strict=True))
        return [[best[index]] for index in range(len(clips))]

    def _decode(self, clips: Sequence[Samples]) -> list[Hypothesis]:
        base = self._model.base_model
        frames = [front_end(base, clip, normalise=self._features.do_normalize) for clip in clips]
        states, _ = frame_states(base, frames)
        log_probs = self._model.lm_head(states).float().log_softmax(-1).cpu()  # the batch's one wait
        return [self._hypothesis(log_probs[index, :length]) for index, length in enumerate(map(len, frames))]

    def _hypothesis(self, log_probs: Tensor) -> Hypothesis:
        """The likeliest path's text. Its probability is summed over all the paths that spell it."""
        path, blank = log_probs.argmax(-1), self._tokenizer.pad_token_id
        text = " ".join(self._tokenizer.decode(path.tolist()).split())
        labels = path.unique_consecutive()
        labels = labels[labels != blank]
        loss = ctc_loss(log_probs, labels, torch.tensor(len(path)), torch.tensor(len(labels)), blank, reduction="sum")
        return Hypothesis(text.lower() if self._is_in_capitals else text, min(1.0, math.exp(-loss.item())))
