"""A linear classifier on character n-grams, which votes beside the encoder.

A recogniser's wrong word tends to keep some of the right one's letters ("focus" for "forecast"). Subword tokens hide
that from the encoder; n-grams do not, and they cost next to nothing to learn.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from arnlu.ops.hardware import to_device
from arnlu.tasks.intent.ngrams import ngram_buckets

_MOST_BUCKETS = 1 << 18
_MOST_WEIGHTS = 1 << 23


class SpellingClassifier(nn.Module):
    def __init__(self, labels: int) -> None:
        super().__init__()
        weights = torch.zeros(min(_MOST_BUCKETS, _MOST_WEIGHTS // labels), labels)
        self.table = nn.EmbeddingBag.from_pretrained(weights, freeze=False, mode="sum")

    def forward(self, texts: Sequence[object]) -> Tensor:
        """Logits, of shape (texts, labels)."""
        arrays = ngram_buckets(texts, self.table.num_embeddings)
        grams, starts, norms = (to_device(array, self.table.weight.device) for array in arrays)
        logits: Tensor = self.table(grams, starts) / norms
        return logits
