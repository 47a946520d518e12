"""Sequences of unlike length, as tensors. Lengths and indices come from the host, so nothing waits for the device."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from arnlu.ops.hardware import to_device


def padded(sequences: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """As (sequences, longest, ...), with a mask that is true where that is not padding."""
    grid = pad_sequence(list(sequences), batch_first=True)
    lengths = np.array([len(sequence) for sequence in sequences])
    return grid, to_device(np.arange(grid.shape[1]) < lengths[:, None], grid.device)


def trimmed(grid: Tensor, lengths: Sequence[int]) -> list[Tensor]:
    """The sequences of a padded grid."""
    return [row[:length] for row, length in zip(grid.unbind(), lengths, strict=True)]


def unpadded(grid: Tensor, mask: Tensor) -> list[Tensor]:
    """Like `trimmed`, where only a mask says what is padding. Reading it waits for the device, once."""
    is_real = mask.cpu().numpy()
    return list(take(grid.flatten(0, 1), np.flatnonzero(is_real)).split(is_real.sum(1).tolist()))


def attention_bias(mask: Tensor) -> Tensor:
    """A mask of (sequences, keys) as what attention adds to its scores."""
    return torch.where(mask, 0.0, -torch.inf)[:, None, None, :]


def take(values: Tensor, indices: NDArray[np.int64] | Tensor) -> Tensor:
    """Some rows."""
    return values.index_select(0, to_device(indices, values.device))


def segment_means(values: Tensor, bounds: NDArray[np.int64], weights: NDArray[np.float32] | None = None) -> Tensor:
    """The mean of the rows from each bound to the next, which may be weighted."""
    lengths = np.diff(bounds)
    if len(lengths) == len(values):
        return values
    if weights is not None:
        scales = weights * np.repeat(lengths / np.add.reduceat(weights, bounds[:-1]), lengths)
        values = values * to_device(scales.astype(np.float32), values.device)[:, None]
    return torch.stack([segment.mean(0) for segment in values.split(lengths.tolist())])
