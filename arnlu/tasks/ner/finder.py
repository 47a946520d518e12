"""From words' states to entities, by way of a tagger's scores, BINDER's or both."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from arnlu.alignment.mentions import Span
from arnlu.records import Record
from arnlu.tasks.ner.role_choices import RoleChoices
from arnlu.tasks.ner.spans import Found, all_spans, owners, select, span_context, tag_probs, tagged
from arnlu.tasks.postprocessing.step import RUNNERS_UP
from arnlu.tasks.runtime import Head
from arnlu.tokenization.tokens import Indices
from arnlu.tokenization.words import Words

_LEAST_CANDIDATE = 0.01  # the tagger may speak up for a span that BINDER gives this probability
_MOST_RUNNERS_UP = 12  # for a text, unless it has more words than this
_NO_SPANS = Found(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
_SPANS_AT_ONCE = 1 << 15
_INITIALS = re.compile(r"(?<!\w)[^\W\d]\. ?[^\W\d]\Z")
# A recogniser's <unk> stands for a word that it did not catch, and is no value. An excerpt may end before its bracket.
_UNKNOWN_MARKS = re.compile(r"(?:[<\[] ?unk\b ?[>\]]? *)+(?<! )", re.IGNORECASE)


class EntityFinder(NamedTuple):
    schema: Record
    threshold: float
    tags: Head | None  # words' first states, to their tags' log probabilities
    spans: Head | None  # first and last states, summaries and the spans' indices into those, to (spans, types) probs
    roles: Head | None  # the states in and round each entity, to its roles' logits
    take: Callable[[Any, Indices], Any]  # the runtime's

    def __call__(self, texts: Sequence[str], spans: Sequence[Sequence[Span]], words: Words[Any]) -> Iterator[Record]:
        """For each text, its `entities`, and as `runners_up` the best spans that were not kept, for lists to rescue.

        `spans` holds the offsets of each text's words.
        """
        kept, runners_up = (self._entities(found, texts, spans, words) for found in self._find(words))
        return ({"entities": best, RUNNERS_UP: others} for best, others in zip(kept, runners_up, strict=True))

    def _entities(
        self, found: Found, texts: Sequence[str], spans: Sequence[Sequence[Span]], words: Words[Any]
    ) -> list[list[Record]]:
        """Each text's share of the spans, in their order."""
        entities: list[list[Record]] = [[] for _ in texts]
        if not len(found.first):
            return entities
        labels, offsets = list(self.schema["types"]), words.word_bounds.tolist()
        columns = [column.tolist() for column in (owners(words.word_bounds, found.first), *found)]
        for index, first, last, entity_type, prob, role in zip(*columns, self._roles(words, found), strict=True):
            text, word_spans = texts[index], spans[index]
            start, end = word_spans[first - offsets[index]][0], word_spans[last - offsets[index]][1]
            start, end = _with_whole_marks(text, start, end)
            if _UNKNOWN_MARKS.fullmatch(text, start, end):
                continue
            if text.startswith(".", end) and _INITIALS.search(text[start:end]):  # "U.S.", "p. m."
                end += 1
            entity = {"start": start, "end": end, "label": labels[entity_type], "text": text[start:end]}
            if role is not None:
                entity["role"] = role
            entities[index].append(entity | {"score": round(prob, 4)})
        return entities

    def _roles(self, words: Words[Any], found: Found) -> Sequence[str | None]:
        if not self.roles:
            return [None] * len(found.first)
        logits = self.roles(*span_context(words, found.first, found.last, self.take))
        return RoleChoices.from_schema(self.schema).best(logits, found.types)

    def _find(self, words: Words[Any]) -> tuple[Found, Found]:
        """The entities and the runners-up. A tagger alone has no runners-up."""
        if not len(words.first):
            return _NO_SPANS, _NO_SPANS
        if not self.spans:
            assert self.tags
            return tagged(self.tags(words.first), words.word_bounds), _NO_SPANS
        least = min(self.threshold, _LEAST_CANDIDATE)
        first, last, types, probs = map(np.concatenate, zip(*self._candidates(self.spans, words, least), strict=True))
        if self.tags:
            probs = (probs + tag_probs(first, last, types, self.tags(words.first), words.word_bounds)) / 2
        kept, others = select(Found(first, last, types, probs), self.threshold, nested=self.schema["nested"])
        return kept, _best_of_each_sentence(others.take(others.prob >= _LEAST_CANDIDATE), words.word_bounds)

    def _candidates(self, head: Head, words: Words[Any], least: float) -> Iterator[Found]:
        """The spans whose probability is over `least`, some words at a time so that memory stays small."""
        widest, count = self.schema["max_width"], len(words.first)
        step = _SPANS_AT_ONCE // widest
        for start in range(0, count, step):
            spans = all_spans(np.arange(start, min(start + step, count)), words.word_bounds, widest)
            reach, windows = slice(start, start + step + widest), words.window_of[spans.first]
            first_window, last_window = windows.min(), windows.max()
            states = words.first[reach], words.last[reach], words.summaries[first_window : last_window + 1]
            probs = head(*states, spans.first - start, spans.last - start, windows - first_window)
            indices, types = np.divmod(np.flatnonzero(probs > least), probs.shape[1])
            yield Found(spans.first[indices], spans.last[indices], types, probs[indices, types])


def _best_of_each_sentence(ranked: Found, word_bounds: Indices) -> Found:
    if len(ranked.first) <= _MOST_RUNNERS_UP:
        return ranked
    sentences = owners(word_bounds, ranked.first)
    order = np.argsort(sentences, kind="stable")
    sentences = sentences[order]
    ranks = np.arange(len(order)) - np.searchsorted(sentences, sentences)
    return ranked.take(order[ranks < np.maximum(np.diff(word_bounds), _MOST_RUNNERS_UP)[sentences]])


def _with_whole_marks(text: str, start: int, end: int) -> Span:
    """A span ends on words, which would part an <unk> at its edge from a bracket."""
    marks = [mark.span() for mark in _UNKNOWN_MARKS.finditer(text, max(start - 2, 0), end + 2)]
    return (min(start, marks[0][0]), max(end, marks[-1][1])) if marks else (start, end)
