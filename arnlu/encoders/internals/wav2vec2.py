"""The forward pass of wav2vec2, HuBERT and WavLM, such that a clip's states do not depend on its batch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, linear, pad

from arnlu.audio.reading import Samples
from arnlu.encoders.internals.checking import fast_or_stock
from arnlu.ops.padding import padded, trimmed

FAMILIES = "wav2vec2", "hubert", "wavlm"
LONGEST_SECONDS = 20.0  # attention is quadratic, and these models were trained on no more
_RECEPTIVE_FIELD = 400  # samples

WaveformPass = Callable[[Any, Sequence[Tensor]], list[Tensor]]
"""From a model with no head, and waveforms on its device, to each one's (frames, dim) states."""


def waveform_pass(model: Any) -> WaveformPass:
    """The quickest forward pass that is right for `model`, which is in fp32."""
    sample = waveform(np.sin(np.arange(2 * _RECEPTIVE_FIELD, dtype=np.float32) ** 2), normalise=True).to(model.device)
    return fast_or_stock(model, lambda: _batched_states, _stock_states, lambda forward: forward(model, [sample])[0])


def waveform(clip: Samples, *, normalise: bool) -> Tensor:
    """What the model reads of a clip, on the host."""
    samples = pad(torch.from_numpy(clip), (0, max(0, _RECEPTIVE_FIELD - len(clip))))
    return (samples - samples.mean()) / (samples.var(correction=0) + 1e-7).sqrt() if normalise else samples


def freeze_front_end(model: Any) -> None:
    model.feature_extractor.requires_grad_(False)


def _stock_states(model: Any, waveforms: Sequence[Tensor]) -> list[Tensor]:
    """One at a time. No frame is masked: the model's own SpecAugment draws from numpy, which is not seeded."""
    masks_frames, model.config.apply_spec_augment = model.config.apply_spec_augment, False
    try:
        return [model(samples[None].to(model.dtype)).last_hidden_state[0] for samples in waveforms]
    finally:
        model.config.apply_spec_augment = masks_frames


def _batched_states(model: Any, waveforms: Sequence[Tensor]) -> list[Tensor]:
    with torch.no_grad(), torch.autocast(model.device.type, enabled=False):
        frames = [_front_end(model, samples) for samples in waveforms]
    grid, mask = padded(frames)
    projected = model.feature_projection(grid)
    states = projected[0] if isinstance(projected, tuple) else projected  # HuBERT returns no second value
    return trimmed(model.encoder(states, attention_mask=mask).last_hidden_state, list(map(len, frames)))


def _front_end(model: Any, samples: Tensor) -> Tensor:
    """One clip's frames. The base models normalise over time, so padding would change them, mask or not."""
    frames = samples[:, None].to(model.dtype)
    for layer in model.feature_extractor.conv_layers:
        frames, norm = _convolved(frames, layer.conv), getattr(layer, "layer_norm", None)
        if isinstance(norm, nn.GroupNorm):  # with a group for each channel
            frames = batch_norm(frames, None, None, norm.weight, norm.bias, training=True, eps=norm.eps)
        elif norm:
            frames = norm(frames)
        frames = layer.activation(frames)
    return frames


def _convolved(frames: Tensor, conv: nn.Conv1d) -> Tensor:
    """A strided convolution over (time, channels) as matrix products on views, which the CPU does much sooner."""
    (width,), (stride,) = conv.kernel_size, conv.stride
    count, weights = (len(frames) - width) // stride + 1, conv.weight.permute(2, 1, 0)
    if frames.shape[1] == 1:
        return linear(frames[:, 0].unfold(0, width, stride), conv.weight[:, 0], conv.bias)
    result = frames[: stride * count : stride] @ weights[0].contiguous()
    for tap in range(1, width):
        result.addmm_(frames[tap : tap + stride * count : stride], weights[tap].contiguous())
    return result if conv.bias is None else result + conv.bias
