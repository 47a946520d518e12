"""From words' states to entities, by way of a tagger's scores, BINDER's or both."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from arnlu.records import Record
from arnlu.tasks.ner.spans import Found, all_spans, select, tag_probs, tagged
from arnlu.tasks.runtime import Head
from arnlu.tokenization.words import Sentence, Words

_LEAST_CANDIDATE = 0.01  # the tagger may speak up for a span that BINDER gives this probability
_SPANS_AT_ONCE = 1 << 15
_INITIALS = re.compile(r"(?<!\w)[^\W\d]\. ?[^\W\d]\Z")


class EntityFinder(NamedTuple):
    schema: Record
    threshold: float
    tags: Head | None  # words' first states, to their tags' log probabilities
    spans: Head | None  # first and last states, summaries and the spans' indices into those, to (spans, types) probs

    def __call__(self, texts: Sequence[str], sentences: Sequence[Sentence], words: Words[Any]) -> Iterator[Record]:
        found, labels = self._find(words), list(self.schema["types"])
        spans = list(zip(*(column.tolist() for column in found), strict=True))
        bounds = np.searchsorted(found.first, words.word_bounds).tolist()
        offsets = words.word_bounds.tolist()
        for index, (text, sentence) in enumerate(zip(texts, sentences, strict=True)):
            entities = []
            for first, last, label, prob in spans[bounds[index] : bounds[index + 1]]:
                start, end = sentence.words[first - offsets[index]][0], sentence.words[last - offsets[index]][1]
                if _is_unknown_mark(text, start, end):
                    continue
                if text.startswith(".", end) and _INITIALS.search(text[start:end]):  # "U.S.", "p. m."
                    end += 1
                entity = {"start": start, "end": end, "label": labels[label], "text": text[start:end]}
                entities.append(entity | {"score": round(prob, 4)})
            yield {"entities": entities}

    def _find(self, words: Words[Any]) -> Found:
        if not len(words.first):
            no_indices = np.empty(0, np.int64)
            return Found(no_indices, no_indices, no_indices, np.empty(0))
        if not self.spans:
            assert self.tags
            return tagged(self.tags(words.first), words.word_bounds)
        least = min(self.threshold, _LEAST_CANDIDATE) if self.tags else self.threshold
        first, last, types, probs = map(np.concatenate, zip(*self._candidates(self.spans, words, least), strict=True))
        if self.tags:
            probs = (probs + tag_probs(first, last, types, self.tags(words.first), words.word_bounds)) / 2
        return select(Found(first, last, types, probs), self.threshold, nested=self.schema["nested"])

    def _candidates(self, head: Head, words: Words[Any], least: float) -> Iterator[Found]:
        """The spans whose probability is over `least`, some words at a time so that memory stays small."""
        widest, count = self.schema["max_width"], len(words.first)
        step = _SPANS_AT_ONCE // widest
        for start in range(0, count, step):
            spans = all_spans(np.arange(start, min(start + step, count)), words.word_bounds, widest)
            reach, windows = slice(start, start + step + widest), words.window_of[spans.first]
            states = words.first[reach], words.last[reach], words.summaries[windows[0] : windows[-1] + 1]
            probs = head(*states, spans.first - start, spans.last - start, windows - windows[0])
            indices, types = np.divmod(np.flatnonzero(probs > least), probs.shape[1])
            yield Found(spans.first[indices], spans.last[indices], types, probs[indices, types])


def _is_unknown_mark(text: str, start: int, end: int) -> bool:
    """A recogniser's <unk> stands for a word that it did not catch, and is no value."""
    return text[start:end].lower() == "unk" and text[max(start - 2, 0) : start].rstrip().endswith(("<", "["))
