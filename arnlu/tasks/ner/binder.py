"""BINDER: spans and entity types in one vector space, with [CLS] as each type's threshold."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from arnlu.ops.dropout import dropout
from arnlu.tasks.ner.reading import Reading, take
from arnlu.tasks.ner.spans import Spans, all_spans, owners
from arnlu.tasks.ner.targets import Targets
from arnlu.tokenization.tokens import Indices

Mask = NDArray[np.bool_]
Places = Indices | Tensor

_DIM = 128
_DROPOUT = 0.1
_SHARES = (0.2, 0.2, 0.6)  # of the start, end and span losses
_LARGEST_SCALE = 50.0  # so that a sum of exp(score) is within float32's range


class Binder(nn.Module):
    def __init__(self, dim: int, max_width: int) -> None:
        super().__init__()
        self.max_width = max_width
        self.type_maps = nn.Linear(dim, 3 * _DIM)
        self.start, self.end = nn.Linear(dim, _DIM), nn.Linear(dim, _DIM)
        # A linear map of [h_first; h_last; width] is a sum of three, and each word needs mapping only once.
        self.span_first, self.span_last = nn.Linear(dim, _DIM), nn.Linear(dim, _DIM, bias=False)
        self.span_width = nn.Parameter(0.02 * torch.randn(max_width, _DIM))
        self.log_scales = nn.Parameter(torch.full((3,), math.log(1 / 0.07)))

    def type_vectors(self, type_states: Tensor) -> Tensor:
        """(start, end or span; 128; types), scaled so that a product with a unit vector is a score."""
        vectors = normalize(self.type_maps(type_states).unflatten(-1, (3, _DIM)), dim=-1)
        return (vectors * self.log_scales.exp().clamp(max=_LARGEST_SCALE)[:, None]).permute(1, 2, 0)

    def losses(self, reading: Reading, targets: Targets, type_states: Tensor) -> tuple[Tensor, Tensor]:
        """L_B, summed over the streams, and each mention's span vector."""
        first, last, null = (dropout(each.float(), _DROPOUT * self.training) for each in reading[:3])
        words = np.arange(len(first))
        spans = all_spans(words, reading.word_bounds, self.max_width)
        vectors = self._span_vectors(first, last, spans.first, spans.last)
        starts, ends, types = targets.mentions.T
        places = spans.index_of(starts, ends)
        unsure_words, unsure_spans = _unsure(targets.unsure, spans, len(type_states))

        sides = (
            (self.start(first), self.start(null), reading.window_of, starts, unsure_words),
            (self.end(last), self.end(null), reading.window_of, ends, unsure_words),
            (vectors, self._null_vectors(null), reading.window_of[spans.first], places, unsure_spans),
        )
        mention_owners = owners(reading.word_bounds, starts)
        window_owners = owners(reading.window_bounds, np.arange(len(null)))
        total = first.new_zeros(())
        for share, axes, side in zip(_SHARES, self.type_vectors(type_states), sides, strict=True):
            candidates, thresholds, window_of, positives, unsure = side
            entity, threshold = contrast(
                _scores(candidates, axes), _scores(thresholds, axes), window_of, (positives, types), unsure
            )
            total = total + share * (targets.mean(entity, mention_owners) + targets.mean(threshold, window_owners)) / 2
        return total, take(vectors, places)

    def chances(
        self,
        axes: Tensor,
        first: Tensor,
        last: Tensor,
        summaries: Tensor,
        starts: Places,
        ends: Places,
        windows: Places,
    ) -> Tensor:
        """(spans, types). A chance is one half where a span's score equals that of its window's [CLS]."""
        vectors = self._span_vectors(first.float(), last.float(), starts, ends)
        thresholds = _scores(self._null_vectors(summaries.float()), axes)
        return (_scores(vectors, axes) - take(thresholds, windows)).sigmoid_()

    def _span_vectors(self, first: Tensor, last: Tensor, starts: Places, ends: Places) -> Tensor:
        vectors = take(self.span_first(first), starts).add_(take(self.span_last(last), ends))
        return vectors.add_(take(self.span_width, ends - starts))

    def _null_vectors(self, summaries: Tensor) -> Tensor:
        vectors: Tensor = self.span_first(summaries) + self.span_last(summaries) + self.span_width[0]
        return vectors


def _scores(vectors: Tensor, axes: Tensor) -> Tensor:
    # Dividing afterwards touches a number for each type, and not all 128.
    lengths: Tensor = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True)
    return vectors @ axes / lengths.clamp(min=1e-12)


def contrast(
    scores: Tensor, thresholds: Tensor, window_of: Indices, mentions: tuple[Indices, Indices], unsure: Mask
) -> tuple[Tensor, Tensor]:
    """The entity loss of each mention, and the threshold loss of each window as a mean over types.

    `scores` is (candidates, types) and `thresholds` (windows, types). `mentions` holds their candidates and types.
    """
    is_rival = ~unsure
    is_rival[mentions] = False
    windows, rivals, places, types = (
        torch.from_numpy(array).to(scores.device) for array in (window_of, is_rival, *mentions)
    )
    against = thresholds.exp().index_add(0, windows, scores.exp() * rivals).log()
    return softplus(against[windows[places], types] - scores[places, types]), (against - thresholds).mean(1)


def _unsure(places: Indices, spans: Spans, types: int) -> tuple[Mask, Mask]:
    """For each type, the words and the spans that lie within a place where one of its entities was lost."""
    words, within = np.zeros((len(spans.bounds) - 1, types), bool), np.zeros((len(spans.first), types), bool)
    for first, last, kind in places.tolist():
        words[first : last + 1, kind] = True
        own = slice(spans.bounds[first], spans.bounds[last + 1])
        within[own, kind] |= spans.last[own] <= last
    return words, within
