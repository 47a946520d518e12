"""Vosk: a recogniser's results, or the JSON that vosk-transcriber writes."""

from collections.abc import Iterator, Sequence

import msgspec

from arnlu.formats.recognisers.messages import JsonReader, Message
from arnlu.formats.recognisers.segments import Segment, TimedWord, joined_text, with_posteriors


class _Word(msgspec.Struct, gc=False):
    word: str
    start: float | None = None
    end: float | None = None
    conf: float | None = None


class _Alternative(msgspec.Struct):
    text: str
    confidence: float  # a log-likelihood
    result: list[_Word] = []


class _Term(msgspec.Struct):
    text: str
    start: float
    end: float
    confidence: float | None = None


class _Monologue(msgspec.Struct):
    terms: list[_Term]


class _Message(Message):
    text: str | list[str] | None = None
    result: Sequence[_Word] = ()
    alternatives: list[_Alternative] | None = None
    partial: str | None = None
    partial_result: Sequence[_Word] = ()
    monologues: list[_Monologue] | None = None
    words: msgspec.Raw = msgspec.Raw()  # other tools have these beside `text`

    def is_known(self) -> bool:
        has_text = any(found is not None for found in (self.text, self.alternatives, self.partial, self.monologues))
        return (has_text or bool(self.result)) and not self.words

    def segments(self) -> Iterator[Segment]:
        if self.monologues:
            for monologue in self.monologues:
                words = [_Word(term.text, term.start, term.end, term.confidence) for term in monologue.terms]
                yield _segment("", words)
        elif self.alternatives:
            best = self.alternatives[0]
            hypotheses = [(joined_text(other.text.split()), other.confidence) for other in self.alternatives]
            yield with_posteriors(_segment(best.text, best.result), hypotheses)
        elif self.partial is not None:
            yield _segment(self.partial, self.partial_result, is_final=False)
        elif isinstance(self.text, list):
            yield from (_segment(text, []) for text in self.text)
        else:
            yield _segment(self.text or "", self.result)


def _segment(text: str, words: Sequence[_Word], *, is_final: bool = True) -> Segment:
    """Vosk puts spaces between words in every language."""
    text = joined_text(text.split() or [word.word for word in words])
    return Segment(text, [TimedWord(word.word, word.start, word.end, word.conf) for word in words], is_final=is_final)


VOSK = JsonReader("vosk", _Message).format()
