"""A BIO tagger on each word's first token. Tag 0 is O; type t has B at 1 + 2t and I at 2 + 2t."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from arnlu.ops.dropout import dropout
from arnlu.tasks.ner.decoding import Found, best_tags
from arnlu.tasks.ner.reading import Indices, Reading, take
from arnlu.tasks.ner.targets import Targets, owners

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

    def find(self, reading: Reading) -> Found:
        """The mentions in the likeliest well-formed tags."""
        log_chances = self._log_chances(reading)
        tags = np.append(best_tags(log_chances, reading.word_bounds), 0)
        first, not_inside = np.flatnonzero(tags % 2), np.flatnonzero((tags == 0) | (tags % 2 == 1))
        last = not_inside[np.searchsorted(not_inside, first, side="right")] - 1
        return _scored(Found(first, last, tags[first] // 2, np.empty(0)), log_chances, reading.word_bounds)

    def rescore(self, reading: Reading, found: Found) -> Found:
        return _scored(found, self._log_chances(reading), reading.word_bounds)

    def _log_chances(self, reading: Reading) -> NDArray[np.float32]:
        log_chances: NDArray[np.float32] = self.linear(reading.first.float()).log_softmax(-1).cpu().numpy()
        return log_chances


def _scored(found: Found, log_chances: NDArray[np.float32], sentence_bounds: Indices) -> Found:
    """A span's chance is that of B, then of I to its end, then of anything but I."""
    first, last, types, _ = found
    inside = np.pad(log_chances[:, 2::2], ((0, 1), (0, 0)))
    so_far = inside.cumsum(0, dtype=np.float64)
    tagged = np.exp(log_chances[first, 1 + 2 * types] + so_far[last, types] - so_far[first, types])
    goes_on = np.where(np.isin(last + 1, sentence_bounds), 0, np.exp(inside[last + 1, types]))
    return found._replace(chance=tagged * (1 - goes_on))
