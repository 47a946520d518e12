"""Sequences of unlike length, as one tensor."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


def padded(sequences: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """As (sequences, longest, ...), with a mask that is true where that is not padding."""
    grid = pad_sequence(list(sequences), batch_first=True)
    lengths = torch.tensor([len(each) for each in sequences])
    return grid, (torch.arange(grid.shape[1]) < lengths[:, None]).to(grid.device)


def unpadded(grid: Tensor, mask: Tensor) -> list[Tensor]:
    return list(grid[mask].split(mask.sum(1).tolist()))
