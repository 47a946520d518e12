"""From words' states to entities, by way of a tagger's scores, BINDER's or both."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from arnlu.errors import SettingsError
from arnlu.records import Record
from arnlu.tasks.ner.spans import Found, all_spans, select, tag_probs, tagged
from arnlu.tokenization.words import Sentence, Words

Head = Callable[..., NDArray[np.float32]]

_LEAST_CANDIDATE = 0.01  # the tagger may speak up for a span that BINDER gives this chance
_SPANS_AT_ONCE = 1 << 15
_INITIALS = re.compile(r"(?<!\w)[^\W\d]\. ?[^\W\d]\Z")


def checked_threshold(value: object) -> float:
    try:
        return float(msgspec.convert(value, Annotated[float, msgspec.Meta(ge=0, lt=1)], strict=False))
    except msgspec.ValidationError:
        raise SettingsError(f"The setting threshold cannot be {value!r}: it must be from 0 to under 1.") from None


class EntityFinder(NamedTuple):
    schema: Record
    threshold: float
    tags: Head | None  # words' first states, to their tags' log chances
    spans: Head | None  # first and last states, summaries, and the spans' places in those, to (spans, types) chances

    def __call__(self, texts: Sequence[str], sentences: Sequence[Sentence], words: Words[Any]) -> Iterator[Record]:
        found, types = self._find(words), list(self.schema["types"])
        spans = list(zip(*(column.tolist() for column in found), strict=True))
        bounds = np.searchsorted(found.first, words.word_bounds).tolist()
        for index, (text, sentence, offset) in enumerate(
            zip(texts, sentences, words.word_bounds.tolist(), strict=False)
        ):
            entities = []
            for first, last, kind, chance in spans[bounds[index] : bounds[index + 1]]:
                start, end = sentence.words[first - offset][0], sentence.words[last - offset][1]
                if text[start:end].lower() == "unk" and text[max(start - 2, 0) : start].rstrip().endswith(("<", "[")):
                    continue  # the recogniser's mark for a word that it did not catch is no value
                end += text.startswith(".", end) and bool(_INITIALS.search(text[start:end]))  # "U.S.", "p. m."
                entity = {"start": start, "end": end, "label": types[kind], "text": text[start:end]}
                entities.append(entity | {"score": round(chance, 4)})
            yield {"entities": entities}

    def _find(self, words: Words[Any]) -> Found:
        if not len(words.first):
            return Found(*[np.empty(0, np.int64)] * 3, np.empty(0))  # type: ignore[call-arg, arg-type]
        if not self.spans:
            assert self.tags
            return tagged(self.tags(words.first), words.word_bounds)
        least = min(self.threshold, _LEAST_CANDIDATE) if self.tags else self.threshold
        found = Found(*map(np.concatenate, zip(*self._candidates(self.spans, words, least), strict=True)))
        if self.tags:
            by_tags = tag_probs(*found[:3], self.tags(words.first), words.word_bounds)
            found = found._replace(prob=(found.prob + by_tags) / 2)
        return select(found, self.threshold, nested=self.schema["nested"])

    def _candidates(self, head: Head, words: Words[Any], least: float) -> Iterator[Found]:
        """The spans whose chance is over `least`, some words at a time so that memory stays small."""
        widest, count = self.schema["max_width"], len(words.first)
        for start in range(0, count, step := _SPANS_AT_ONCE // widest):
            spans = all_spans(np.arange(start, min(start + step, count)), words.word_bounds, widest)
            own, windows = slice(start, start + step + widest), words.window_of[spans.first]
            states = words.first[own], words.last[own], words.summaries[windows[0] : windows[-1] + 1]
            chances = head(*states, spans.first - start, spans.last - start, windows - windows[0])
            places, types = np.divmod(np.flatnonzero(chances > least), chances.shape[1])
            yield Found(spans.first[places], spans.last[places], types, chances[places, types])
