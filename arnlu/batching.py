"""Sequences of unlike length, as batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

T = TypeVar("T")


def bounded_batches(items: Iterable[T], size: Callable[[T], float], limit: float) -> Iterator[list[T]]:
    """Batches of like size that, padded, come to at most `limit`. A larger item is a batch by itself."""
    batch: list[T] = []
    for item in sorted(items, key=size):
        if batch and (len(batch) + 1) * size(item) > limit:
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch


def padded(sequences: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """As (sequences, longest, ...), with a mask that is true where that is not padding."""
    grid = pad_sequence(list(sequences), batch_first=True)
    lengths = torch.tensor([len(each) for each in sequences])
    return grid, (torch.arange(grid.shape[1]) < lengths[:, None]).to(grid.device)


def unpadded(grid: Tensor, mask: Tensor) -> list[Tensor]:
    return list(grid[mask].split(mask.sum(1).tolist()))
