"""A BIO tagger on each word's first token. Its tags are as `arnlu.tasks.ner.spans.tagged` reads them."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from arnlu.ops.dropout import dropout
from arnlu.tasks.ner.reading import Reading, take
from arnlu.tasks.ner.spans import owners
from arnlu.tasks.ner.targets import Targets
from arnlu.tokenization.tokens import Indices

_DROPOUT = 0.1
_UNSURE = -1


def make_tags(words: int, targets: Targets) -> Indices:
    """Of overlapping mentions, the widest is tagged."""
    tags = np.zeros(words, np.int64)
    for first, last, _ in targets.unsure.tolist():
        tags[first : last + 1] = _UNSURE
    for first, last, kind in sorted(targets.mentions.tolist(), key=lambda mention: mention[0] - mention[1]):
        if tags[first : last + 1].max() <= 0:
            tags[first], tags[first + 1 : last + 1] = 1 + 2 * kind, 2 + 2 * kind
    return tags


class Tagger(nn.Module):
    def __init__(self, dim: int, types: int) -> None:
        super().__init__()
        self.linear = nn.Linear(dim, 1 + 2 * types)

    def loss(self, reading: Reading, targets: Targets) -> Tensor:
        tags = make_tags(len(reading.first), targets)
        sure = np.flatnonzero(tags != _UNSURE)
        logits = self.linear(dropout(take(reading.first, sure).float(), _DROPOUT * self.training))
        losses = cross_entropy(logits, torch.from_numpy(tags[sure]).to(logits.device), reduction="none")
        return targets.mean(losses, owners(reading.word_bounds, sure))

    def forward(self, first: Tensor) -> Tensor:
        """Each word's tags' log chances."""
        log_chances: Tensor = self.linear(first.float()).log_softmax(-1)
        return log_chances
