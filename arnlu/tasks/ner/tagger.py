"""A BIO tagger on each word's first token. Its tags are as `arnlu.tasks.ner.spans.tagged` reads them."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from arnlu.ops.dropout import dropout
from arnlu.ops.hardware import to_device
from arnlu.ops.padding import take
from arnlu.tasks.ner.spans import owners
from arnlu.tasks.ner.targets import Targets
from arnlu.tokenization.tokens import Indices
from arnlu.tokenization.words import Words

_DROPOUT = 0.1
_UNSURE = -1


def make_tags(words: int, targets: Targets) -> Indices:
    """Of overlapping mentions, the widest is tagged."""
    tags = np.zeros(words, np.int64)
    for first, last, _ in targets.unsure.tolist():
        tags[first : last + 1] = _UNSURE
    for first, last, entity_type in sorted(targets.mentions.tolist(), key=lambda mention: mention[0] - mention[1]):
        if tags[first : last + 1].max() <= 0:
            tags[first], tags[first + 1 : last + 1] = 1 + 2 * entity_type, 2 + 2 * entity_type
    return tags


class Tagger(nn.Module):
    def __init__(self, dim: int, types: int) -> None:
        super().__init__()
        self.linear = nn.Linear(dim, 1 + 2 * types)
        with torch.no_grad():
            self.linear.bias[0] = math.log(2 * types)  # "no entity" starts as likely as all the other tags together

    def loss(self, words: Words[Tensor], targets: Targets) -> Tensor:
        tags = make_tags(len(words.first), targets)
        sure = np.flatnonzero(tags != _UNSURE)
        logits = self.linear(dropout(take(words.first, sure).float(), _DROPOUT if self.training else 0.0))
        losses = cross_entropy(logits, to_device(tags[sure], logits.device), reduction="none")
        return targets.mean(losses, owners(words.word_bounds, sure))

    def forward(self, first: Tensor) -> Tensor:
        """Each word's tags' log probabilities."""
        log_probs: Tensor = self.linear(first.float()).log_softmax(-1)
        return log_probs
