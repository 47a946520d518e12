"""Rev AI: a transcript, or the hypotheses of a stream."""

from collections.abc import Iterator, Sequence

import msgspec

from arnlu.formats.recognisers.messages import JsonReader, Message
from arnlu.formats.recognisers.segments import Segment, TimedWord
from arnlu.records import Label


class _Element(msgspec.Struct, gc=False):
    value: str = ""
    type: str = "text"
    ts: float | None = None
    end_ts: float | None = None
    confidence: float | None = None


class _Monologue(msgspec.Struct):
    elements: list[_Element]
    speaker: int | None = None


class _Message(Message):
    monologues: list[_Monologue] | None = None
    # Those of a job that was saved in place of its transcript, or of an error:
    status: str | int | None = None
    failure_detail: str | None = None
    title: str | None = None
    # A stream's:
    type: str | None = None
    elements: list[_Element] | None = None
    ts: float | None = None
    end_ts: float | None = None
    speaker_id: Label | None = None

    def is_known(self) -> bool:
        return self.is_whole() or self.elements is not None or self.type == "connected" or bool(self.failure())

    def is_whole(self) -> bool:
        return self.monologues is not None

    def failure(self) -> str | None:
        if self.status in ("failed", "in_progress"):
            return self.failure_detail or f'its status is "{self.status}"'
        return self.title if isinstance(self.status, int) else None

    def segments(self) -> Iterator[Segment]:
        for monologue in self.monologues or ():
            yield Segment(*_text_and_words(monologue.elements), speaker=monologue.speaker)
        if self.elements is not None:
            text, words = _text_and_words(self.elements)
            yield Segment(text, words, self.ts, self.end_ts, self.speaker_id, is_final=self.type != "partial")


def _text_and_words(elements: Sequence[_Element]) -> tuple[str | None, list[TimedWord]]:
    """Spaces are elements too, except in a stream's partial hypotheses."""
    words = [
        TimedWord(element.value, element.ts, element.end_ts, element.confidence)
        if element.type == "text" or any(map(str.isalnum, element.value))  # "<inaudible>" is of type "unknown"
        else TimedWord(element.value, attaches_to="previous")
        for element in elements
    ]
    has_spaces = any(element.value.isspace() for element in elements)
    return "".join(element.value for element in elements) if has_spaces else None, words


REVAI = JsonReader("revai", _Message).format()
