"""Text to token ids, in as many windows as it takes."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

Window = list[int]

_CACHED_TEXTS = 500_000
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


class Windower:
    """Tokenises texts. One that is too long for the model becomes several windows, each with its special tokens."""

    def __init__(self, tokenizer: Any, limit: int) -> None:
        self._tokenizer = tokenizer
        self._words: dict[str, Window] = {}
        self._known: dict[str, list[Window]] = {}
        # Where the special tokens go is read off a sample, which works for every family of tokenizer.
        sample = tokenizer("a", return_special_tokens_mask=True)
        special = sample["special_tokens_mask"]
        self.before: Window = sample["input_ids"][: special.index(0)]
        self._after: Window = sample["input_ids"][len(special) - special[::-1].index(0) :]
        self.room = limit - len(self.before) - len(self._after)

    def __call__(self, texts: Sequence[str], *, remember: bool) -> list[list[Window]]:
        fresh = {}
        if new := [text for text in texts if text not in self._known]:
            fresh = dict(zip(new, map(self._windows, self._ids(new)), strict=True))
            if remember and len(self._known) < _CACHED_TEXTS:
                self._known |= fresh
        return [fresh.get(text) or self._known[text] for text in texts]

    def word_ids(self, words: Sequence[str]) -> list[Window]:
        if len(self._words) > _CACHED_TEXTS:
            self._words = {}
        if new := list({word for word in words if word not in self._words}):
            for word, ids in zip(new, self._ids(new), strict=True):
                # SentencePiece marks the start of every input as a space, even that of a Chinese character.
                unasked_space = len(ids) > 1 and word[0] != " " and self._tokenizer.convert_ids_to_tokens(ids[0]) == "▁"
                self._words[word] = ids[unasked_space:]
        return [self._words[word] for word in words]

    def framed(self, ids: Sequence[int]) -> Window:
        # With no special tokens, an empty text would leave the model nothing to read.
        return [*self.before, *ids, *self._after] or [self._tokenizer.eos_token_id or 0]

    def _ids(self, texts: list[str]) -> list[Window]:
        options = {"return_attention_mask": False, "return_token_type_ids": False, "verbose": False}
        ids: list[Window] = self._tokenizer(texts, add_special_tokens=False, **options)["input_ids"]
        return ids

    def _windows(self, ids: list[int]) -> list[Window]:
        count = max(1, -(-len(ids) // self.room))  # equal parts, so that the last is not a scrap
        parts = (ids[len(ids) * index // count : len(ids) * (index + 1) // count] for index in range(count))
        return list(map(self.framed, parts))
