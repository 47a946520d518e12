"""Windows of token ids as tensors: packed end to end, and padded only where attention needs a grid."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from arnlu.ops.hardware import to_device
from arnlu.tokenization.lattices import has_lattices, layout_of
from arnlu.tokenization.tokens import Window


class Packing(NamedTuple):
    """Sequences laid end to end, and the grid that they would fill if padded."""

    positions: Tensor  # (tokens,) each one's index in its sequence
    slots: Tensor  # (tokens,) its index in the flattened grid
    bounds: Tensor  # (sequences + 1,) where each sequence starts, then where the last ends
    mask: Tensor  # (sequences, longest)
    bias: Tensor | None = None  # (sequences, 1, longest, longest) what attention adds, if some are lattices

    @classmethod
    def of(cls, lengths: Sequence[int], device: torch.device) -> "Packing":
        mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
        slots = np.flatnonzero(mask)
        parts = [slots % mask.shape[1], slots, np.cumsum([0, *lengths])]
        indices = to_device(np.concatenate(parts), device).split([len(part) for part in parts])  # in one copy
        return cls(indices[0], indices[1], indices[2], to_device(mask, device))

    def padded(self, values: Tensor) -> Tensor:
        """(tokens, ...) to (sequences, longest, ...), with zeros for padding."""
        shape = *self.mask.shape, *values.shape[1:]
        if self.is_full:
            return values.reshape(shape)
        return values.new_zeros(self.mask.numel(), *values.shape[1:]).index_copy_(0, self.slots, values).view(shape)

    def unpadded(self, grid: Tensor) -> Tensor:
        return grid.flatten(0, 1) if self.is_full else grid.flatten(0, 1).index_select(0, self.slots)

    @property
    def is_full(self) -> bool:
        return len(self.slots) == self.mask.numel()


class TracedPacking(Packing):
    """Windows of one length, made with tensor operations alone. An exported encoder reads these."""

    @classmethod
    def like(cls, grid: Tensor, shifts: Tensor | None = None, bias: Tensor | None = None) -> "TracedPacking":
        """For lattices, `shifts` are added to the positions."""
        count, length = grid.shape
        positions = torch.arange(length).expand(count, length)
        if shifts is not None and bias is not None:
            positions, bias = positions + shifts, bias[:, None]
        bounds = torch.arange(count + 1) * length
        return cls(positions.flatten(), torch.arange(count * length), bounds, torch.ones_like(grid).bool(), bias)

    @property
    def is_full(self) -> bool:
        return True


def pack(windows: Sequence[Window], device: torch.device) -> tuple[Tensor, Packing]:
    """The windows' ids end to end, and their layout."""
    ids = np.fromiter(chain.from_iterable(windows), np.int64)
    lengths = [len(window) for window in windows]
    packing = Packing.of(lengths, device)
    if has_lattices(windows):
        layout = layout_of(windows)
        positions = layout.positions[np.arange(max(lengths)) < np.array(lengths)[:, None]]
        packing = packing._replace(positions=to_device(positions, device), bias=to_device(layout.bias[:, None], device))
    return to_device(ids, device), packing
