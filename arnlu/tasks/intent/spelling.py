"""A linear classifier on character n-grams, which votes beside the encoder.

A recogniser's wrong word tends to keep some of the right one's letters ("focus" for "forecast"). Subword tokens hide
that from the encoder; n-grams do not, and they cost next to nothing to learn.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

_LONGEST_GRAM = 5
_MOST_BUCKETS = 1 << 18
_MOST_WEIGHTS = 1 << 23


def gram_hashes(texts: Sequence[str]) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """Hashes of the 2- to 5-grams that start at each character, text after text, and how many each text has.

    Saved models depend on these values.
    """
    framed = [f"\2 {' '.join(text.lower().split())} \3" for text in texts]
    lengths = np.array([len(text) for text in framed])
    codes = np.frombuffer("".join(framed).encode("utf-32-le"), np.uint32).astype(np.uint64)
    room = np.repeat(lengths.cumsum(), lengths) - np.arange(len(codes))  # characters left in the text
    hashes = np.empty((len(codes), _LONGEST_GRAM), np.uint64)
    running = np.zeros_like(codes)
    for extra in range(_LONGEST_GRAM):
        running = (running + np.roll(codes, -extra)) * np.uint64(0x9E3779B97F4A7C15)
        hashes[:, extra] = running = running ^ running >> np.uint64(32)
    sizes = np.arange(2, _LONGEST_GRAM + 1)
    return hashes[:, 1:][sizes <= room[:, None]], (lengths[:, None] - sizes + 1).clip(0).sum(1)


class SpellingClassifier(nn.Module):
    def __init__(self, labels: int) -> None:
        super().__init__()
        weights = torch.zeros(min(_MOST_BUCKETS, _MOST_WEIGHTS // labels), labels)
        self.table = nn.EmbeddingBag.from_pretrained(weights, freeze=False, mode="sum")

    def forward(self, texts: Sequence[object]) -> Tensor:
        """Logits, of shape (texts, labels). An input that is not text has no spelling."""
        hashes, counts = gram_hashes([text if isinstance(text, str) else "" for text in texts])
        buckets = (hashes % np.uint64(self.table.num_embeddings)).astype(np.int64)
        arrays = buckets, counts.cumsum() - counts, np.sqrt(counts, dtype=np.float32)[:, None]
        grams, starts, norms = (torch.from_numpy(array).to(self.table.weight.device) for array in arrays)
        logits: Tensor = self.table(grams, starts) / norms
        return logits
