"""Windows of token ids, as tensors."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from arnlu.tokenization.tokens import Framing, Window

_PASS_TOKENS = 8192


class Packed(NamedTuple):
    """Windows laid end to end, and the grid that they would fill if padded."""

    ids: Tensor  # (tokens,)
    positions: Tensor  # (tokens,) place in the window
    slots: Tensor  # (tokens,) place in the flattened grid
    bounds: Tensor  # (windows + 1,) where each window starts, then where the last ends
    mask: Tensor  # (windows, longest)

    def padded(self, values: Tensor) -> Tensor:
        """(tokens, ...) to (windows, longest, ...), with zeros for padding."""
        grid = values.new_zeros(self.mask.numel(), *values.shape[1:])
        return grid.index_copy_(0, self.slots, values).view(*self.mask.shape, *values.shape[1:])

    def unpadded(self, grid: Tensor) -> Tensor:
        return grid.flatten(0, 1).index_select(0, self.slots)


class Full(Packed):
    """Windows of one length, which fill their grid. An exported encoder reads these."""

    @classmethod
    def of(cls, grid: Tensor) -> "Full":
        count, length = grid.shape
        positions, slots = torch.arange(length).expand(count, length).flatten(), torch.arange(count * length)
        return cls(grid.flatten(), positions, slots, torch.arange(count + 1) * length, torch.ones_like(grid).bool())

    def padded(self, values: Tensor) -> Tensor:
        return values.reshape(*self.mask.shape, *values.shape[1:])

    def unpadded(self, grid: Tensor) -> Tensor:
        return grid.flatten(0, 1)


def pack(windows: Sequence[Window], device: torch.device) -> Packed:
    lengths = np.array([len(window) for window in windows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    slots = np.flatnonzero(mask)
    ids = np.fromiter(chain.from_iterable(windows), np.int64, len(slots))
    arrays = ids, slots % mask.shape[1], slots, np.concatenate([[0], lengths.cumsum()]), mask
    return Packed(*(torch.from_numpy(array).to(device) for array in arrays))


def passes(windows: Sequence[Window]) -> Iterator[Sequence[Window]]:
    """Consecutive runs of windows, small enough that one long text does not make memory grow."""
    step = max(1, _PASS_TOKENS // max(map(len, windows)))
    for start in range(0, len(windows), step):
        yield windows[start : start + step]


def framing_of(tokenizer: Any, limit: int) -> Framing:
    """Where the special tokens go is read off a sample, which works for every family of tokenizer."""
    sample = tokenizer("a", return_special_tokens_mask=True)
    special = sample["special_tokens_mask"]
    before = sample["input_ids"][: special.index(0)]
    after = sample["input_ids"][len(special) - special[::-1].index(0) :]
    space = tokenizer.convert_tokens_to_ids("▁")
    is_known = space is not None and tokenizer.convert_ids_to_tokens(space) == "▁"
    room = limit - len(before) - len(after)
    return Framing(before, after, room, tokenizer.eos_token_id or 0, space if is_known else None)


def token_ids(tokenizer: Any, texts: list[str]) -> list[Window]:
    options = {"return_attention_mask": False, "return_token_type_ids": False, "verbose": False}
    ids: list[Window] = tokenizer(texts, add_special_tokens=False, **options)["input_ids"]
    return ids
