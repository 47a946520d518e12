"""The forward pass of wav2vec2, HuBERT and WavLM, such that a clip's states do not depend on its batch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, linear, pad

from arnlu.audio.reading import Samples
from arnlu.ops.padding import padded

FAMILIES = "wav2vec2", "hubert", "wavlm"
LONGEST_SECONDS = 20.0  # attention is quadratic, and these models were trained on no more
_SHORTEST = 400  # samples: the front end's receptive field


def front_end(model: Any, clip: Samples, *, normalise: bool) -> Tensor:
    """One clip's frames. The base models normalise over time, so padding would change them, mask or not."""
    samples = torch.from_numpy(clip).to(model.device)
    samples = pad(samples, (0, max(0, _SHORTEST - len(samples))))
    if normalise:
        samples = (samples - samples.mean()) / (samples.var(correction=0) + 1e-7).sqrt()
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


def frame_states(model: Any, frames: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """States of shape (clips, frames, dim), and a mask that is true where they are not padding."""
    grid, mask = padded(frames)
    projected = model.feature_projection(grid)
    states = projected[0] if isinstance(projected, tuple) else projected  # HuBERT returns no second value
    return model.encoder(states, attention_mask=mask).last_hidden_state, mask
