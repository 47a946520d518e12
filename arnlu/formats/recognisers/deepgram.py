"""Deepgram: a reply for a recording, or the messages of a live stream or of Flux."""

from collections.abc import Iterator, Sequence

import msgspec

from arnlu.formats.recognisers.messages import JsonReader, Message
from arnlu.formats.recognisers.segments import Alternative, Segment, TimedWord


class _Word(msgspec.Struct, gc=False):
    word: str
    punctuated_word: str | None = None
    start: float | None = None
    end: float | None = None
    confidence: float | None = None
    speaker: int | None = None


class _Alternative(msgspec.Struct):
    transcript: str | None = None
    confidence: float | None = None
    words: list[_Word] | None = None


class _Channel(msgspec.Struct):
    alternatives: list[_Alternative]

    def segment(self, channel: int, *, is_final: bool = True) -> Segment:
        best, *others = self.alternatives or [_Alternative("")]
        return Segment(
            best.transcript,
            _words(best.words or ()),
            channel=channel,
            confidence=best.confidence,
            alternatives=[Alternative(other.transcript or "", other.confidence) for other in others],
            is_final=is_final,
        )


class _Results(msgspec.Struct):
    channels: list[_Channel]  # `utterances` and `paragraphs` only repeat their words


class _Error(msgspec.Struct):
    message: str = "an error"


class _Message(Message):
    results: _Results | None = None
    result: "_Message | None" = None  # as the JavaScript SDK wraps a reply
    # The shapes of an error:
    err_msg: str | None = None
    error: _Error | str | None = None
    category: str | None = None
    message: str | None = None
    # A live stream's:
    type: str | None = None
    channel: _Channel | list[int] | int | None = None
    channel_index: list[int] | None = None
    is_final: bool | None = None
    description: str | None = None
    # Flux's:
    event: str | None = None
    transcript: str | None = None
    words: list[_Word] | None = None
    audio_window_start: float | None = None
    audio_window_end: float | None = None

    def is_known(self) -> bool:
        is_live = self.type in ("Metadata", "Connected") or isinstance(self.channel, _Channel) or self._is_flux()
        return is_live or self.is_whole() or bool(self.failure())

    def _is_flux(self) -> bool:
        return self.event is not None and self.transcript is not None

    def is_whole(self) -> bool:
        return bool(self.results or (self.result and self.result.results) or (self.type is None and self.failure()))

    def failure(self) -> str | None:
        if self.type in ("Error", "FatalError"):
            return self.description or self.message or "an error"
        if isinstance(self.error, _Error):
            return self.error.message
        return self.err_msg or self.error or (self.message if self.category else None)

    def segments(self) -> Iterator[Segment]:
        if self.result:
            yield from self.result.segments()
        elif self.results:
            yield from (channel.segment(index) for index, channel in enumerate(self.results.channels))
        elif isinstance(self.channel, _Channel):
            yield self.channel.segment((self.channel_index or [0])[0], is_final=self.is_final is not False)
        elif self._is_flux():
            start, end = self.audio_window_start, self.audio_window_end
            yield Segment(self.transcript, _words(self.words or ()), start, end, is_final=self.event == "EndOfTurn")


def _words(words: Sequence[_Word]) -> list[TimedWord]:
    return [
        TimedWord(word.punctuated_word or word.word, word.start, word.end, word.confidence, word.speaker)
        for word in words
    ]


DEEPGRAM = JsonReader("deepgram", _Message).format()
