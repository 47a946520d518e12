"""Whisper's input with its padding pooled, so that a short clip costs a fraction of 30 s.

Whisper was trained on clips padded to 30 s, and loops without the padding. But frames of padding differ only in their
position, so the mean of a run of them can stand for the whole run: attention weighs it as that many frames when the
log of their count is added to its scores. Runs are short just after the clip and at the window's end, where the model
looks to see that speech is over.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import gelu, pad

from arnlu.ops.hardware import to_device

_LONGEST_RUN = 13  # frames
_RUN_SHARE = 0.1  # of the distance from the clip's end
_UNPOOLED_AT_END = 8
_CONVOLUTION_REACH = 3  # frames past a clip's end that its last samples still change
_MASK_ALIGNMENT = 8  # a GPU's attention copies a mask whose rows are not a multiple of this


class Frames(NamedTuple):
    """A batch of clips. Each has its sound at the start, a frame for every 20 ms."""

    states: Tensor  # (clips, frames, dim)
    log_counts: Tensor  # (clips, frames): of the frames that each stands for; -inf past a clip's last

    @property
    def attention_bias(self) -> Tensor:
        return self.log_counts[:, None, None].to(self.states.dtype)


def concatenated(batches: Sequence[Frames]) -> Frames:
    longest = max(batch.states.shape[1] for batch in batches)
    gaps = [(batch, longest - batch.states.shape[1]) for batch in batches]
    states = torch.cat([pad(batch.states, (0, 0, 0, gap)) for batch, gap in gaps])
    return Frames(states, torch.cat([pad(batch.log_counts, (0, gap), value=-torch.inf) for batch, gap in gaps]))


@cache
def run_edges(sound_frames: int, window_frames: int, longest_run: int) -> NDArray[np.int64]:
    """Where each run starts, and then where the last ends. A frame of sound is a run by itself."""
    pooled_end = max(0, window_frames - _UNPOOLED_AT_END)
    edges = list(range(min(sound_frames, pooled_end) + 1))
    while edges[-1] < pooled_end:
        length = min(max(1, int(_RUN_SHARE * (edges[-1] - sound_frames))), longest_run)
        edges.append(min(edges[-1] + length, pooled_end))
    return np.array([*edges[:-1], *range(pooled_end, window_frames + 1)])


class PooledPadding:
    """The convolutions and positions of `encoder`, a Whisper encoder of transformers, on the device where it runs."""

    def __init__(self, encoder: Any) -> None:
        self._encoder = encoder
        self._window_frames: int = encoder.config.max_source_positions
        self._position_sums = pad(encoder.embed_positions.weight.detach().float().cumsum(0), (0, 0, 1, 0))

    def frames_needed(self, sound_frames: int) -> int:
        """The sound, one frame of pure padding, and one that sees the window's edge."""
        return min(sound_frames + _CONVOLUTION_REACH + 2, self._window_frames)

    def embed(self, mel: Tensor, sound_frames: Sequence[int]) -> Frames:
        """The first layer's input. `mel` is (clips, bins, twice the `frames_needed` by the longest clip)."""
        convolved = gelu(self._encoder.conv2(gelu(self._encoder.conv1(mel)))).transpose(1, 2)
        edges = [run_edges(frames, self._window_frames, _LONGEST_RUN) for frames in sound_frames]
        count = -(-(max(map(len, edges)) - 1) // _MASK_ALIGNMENT) * _MASK_ALIGNMENT
        grid = to_device(np.stack([np.pad(row, (0, count + 1 - len(row)), "edge") for row in edges]), mel.device)
        starts, lengths = grid[:, :-1], grid.diff()
        sources = starts.clamp(max=convolved.shape[1] - 2) + (starts == self._window_frames - 1)
        sound = convolved[torch.arange(len(mel), device=mel.device)[:, None], sources]
        positions = self._position_sums[grid].diff(dim=1) / lengths.clamp(min=1)[..., None]
        return Frames((sound + positions).to(mel.dtype), lengths.float().log())


def encoded(encoder: Any, frames: Frames) -> Frames:
    states, bias = frames.states, frames.attention_bias
    for layer in encoder.layers:
        states = layer(states, bias)
    return frames._replace(states=encoder.layer_norm(states))
