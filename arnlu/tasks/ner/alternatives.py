"""Entities that only a recogniser's other hypotheses have, such as "Belgium" where the best has "Benjamin".

The finder reads an excerpt through each alternative, on states that the encoder has already made. The resolver weighs
what it finds there against the entities of the best hypothesis.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from arnlu.alignment.confusion import Arc
from arnlu.alignment.mentions import Span
from arnlu.records import Record
from arnlu.tokenization.alternatives import FoldedSentence

_CONTEXT_WORDS = 5  # on each side


class Excerpt(NamedTuple):
    """An alternative, with some words of the best hypothesis on each side."""

    text: str
    words: list[Span]  # in `text`
    tokens: list[Span]  # each word's, as the sentence numbers them
    offset: int  # where it starts in the best hypothesis
    arc: Arc

    def at_arc(self, found: Record) -> Record:
        """What the finder found that has some of the alternative's words, with offsets as in the whole text."""
        first = self.arc.start - self.offset
        last = first + len(self.arc.words)
        return {
            key: [
                span | {"start": span["start"] + self.offset, "end": span["end"] + self.offset}
                for span in spans
                if span["start"] < last and first < span["end"]
            ]
            for key, spans in found.items()
        }


def excerpts_of(text: str, folded: FoldedSentence) -> Iterator[Excerpt]:
    sentence = folded.sentence
    first_token = len(sentence.ids)
    for arc, (first, last), phrase in folded.alternatives:
        before, after = slice(max(first - _CONTEXT_WORDS, 0), first), slice(last, last + _CONTEXT_WORDS)
        words_before, words_after = sentence.words[before], sentence.words[after]
        start = words_before[0][0] if words_before else arc.start
        end = words_after[-1][1] if words_after else arc.end
        growth = len(arc.words) - (arc.end - arc.start)
        yield Excerpt(
            text[start : arc.start] + arc.words + text[arc.end : end],
            _moved(words_before, -start)
            + _moved(phrase.words, arc.start - start)
            + _moved(words_after, growth - start),
            [*sentence.tokens[before], *_moved(phrase.tokens, first_token), *sentence.tokens[after]],
            start,
            arc,
        )
        first_token += len(phrase.ids)


def _moved(spans: Sequence[Span], offset: int) -> list[Span]:
    return [(start + offset, end + offset) for start, end in spans]
