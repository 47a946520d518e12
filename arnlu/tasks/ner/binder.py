"""BINDER: spans and entity types in one vector space, with [CLS] as each type's threshold."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from arnlu.ops.dropout import dropout
from arnlu.ops.hardware import to_device
from arnlu.ops.padding import take
from arnlu.tasks.ner.spans import Spans, all_spans, owners
from arnlu.tasks.ner.targets import Targets
from arnlu.tokenization.tokens import Indices
from arnlu.tokenization.words import Words

Mask = NDArray[np.bool_]
SpanIndices = Indices | Tensor

_DIM = 128
_DROPOUT = 0.1
_SHARES = (0.2, 0.2, 0.6)  # of the start, end and span losses
_LARGEST_SCALE = 50.0  # so that a sum of exp(score) is within float32's range


class _Term(NamedTuple):
    """What the start, the end or the span loss compares with the types."""

    candidates: Tensor
    nulls: Tensor  # each window's [CLS], mapped as the candidates are
    margin: float
    window_of: Indices  # for each candidate
    positives: Indices  # each mention's candidate
    unsure: Mask


class Binder(nn.Module):
    def __init__(self, dim: int, max_width: int, null_margin: float) -> None:
        """A span must beat the score of [CLS] by `null_margin`, which is the prior that it is no entity."""
        super().__init__()
        self.max_width, self._null_margin = max_width, null_margin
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

    def losses(self, words: Words[Tensor], targets: Targets, type_states: Tensor) -> tuple[Tensor, Tensor]:
        """L_B, summed over the streams, and each mention's span vector."""
        rate = _DROPOUT if self.training else 0.0
        first, last, null = (dropout(states.float(), rate) for states in (words.first, words.last, words.summaries))
        spans = all_spans(np.arange(len(first)), words.word_bounds, self.max_width)
        vectors = self._span_vectors(first, last, spans.first, spans.last)
        starts, ends, types = targets.mentions.T
        mention_spans = spans.index_of(starts, ends)
        unsure_words, unsure_spans = _unsure(targets.unsure, spans, len(type_states))
        span_windows = words.window_of[spans.first]
        terms = (
            _Term(self.start(first), self.start(null), 0.0, words.window_of, starts, unsure_words),
            _Term(self.end(last), self.end(null), 0.0, words.window_of, ends, unsure_words),
            _Term(vectors, self._null_vectors(null), self._null_margin, span_windows, mention_spans, unsure_spans),
        )
        mention_sentences = owners(words.word_bounds, starts)
        window_sentences = owners(words.window_bounds, np.arange(len(null)))
        total = first.new_zeros(())
        for share, axes, term in zip(_SHARES, self.type_vectors(type_states), terms, strict=True):
            scores, thresholds = _scores(term.candidates, axes), _scores(term.nulls, axes) + term.margin
            entity, threshold = contrast(scores, thresholds, term.window_of, (term.positives, types), term.unsure)
            both = targets.mean(entity, mention_sentences) + targets.mean(threshold, window_sentences)
            total = total + share * both / 2
        return total, take(vectors, mention_spans)

    def span_probs(
        self,
        axes: Tensor,
        first: Tensor,
        last: Tensor,
        summaries: Tensor,
        starts: Tensor,
        ends: Tensor,
        windows: Tensor,
    ) -> Tensor:
        """(spans, types). A probability is one half where a span's score equals its window's threshold."""
        vectors = self._span_vectors(first.float(), last.float(), starts, ends)
        thresholds = _scores(self._null_vectors(summaries.float()), axes) + self._null_margin
        return (_scores(vectors, axes) - take(thresholds, windows)).sigmoid_()

    def _span_vectors(self, first: Tensor, last: Tensor, starts: SpanIndices, ends: SpanIndices) -> Tensor:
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
    windows, rivals, positives, types = (to_device(array, scores.device) for array in (window_of, is_rival, *mentions))
    against = thresholds.exp().index_add(0, windows, scores.exp() * rivals).log()
    return softplus(against[windows[positives], types] - scores[positives, types]), (against - thresholds).mean(1)


def _unsure(regions: Indices, spans: Spans, types: int) -> tuple[Mask, Mask]:
    """For each type, the words and the spans that lie within a region where one of its entities was lost."""
    words = np.zeros((len(spans.bounds) - 1, types), bool)
    within = np.zeros((len(spans.first), types), bool)
    for first, last, entity_type in regions.tolist():
        words[first : last + 1, entity_type] = True
        starting_inside = slice(spans.bounds[first], spans.bounds[last + 1])
        within[starting_inside, entity_type] |= spans.last[starting_inside] <= last
    return words, within
