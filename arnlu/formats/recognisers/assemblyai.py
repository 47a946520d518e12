"""AssemblyAI: a transcript, its sentences or paragraphs, or the messages of a stream. Times are in milliseconds."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import msgspec

from arnlu.formats.recognisers.messages import JsonReader, Message
from arnlu.formats.recognisers.segments import Segment, TimedWord, from_milliseconds
from arnlu.records import Label


class _Word(msgspec.Struct, gc=False):
    text: str
    start: float
    end: float
    confidence: float | None = None
    speaker: Label | None = None
    channel: Label | None = None

    def timed(self) -> TimedWord:
        return TimedWord(self.text, self.start / 1000, self.end / 1000, self.confidence, self.speaker)


class _Utterance(_Word):
    words: list[_Word] | None = None

    def segment(self) -> Segment:
        words = [word.timed() for word in self.words or ()]
        return Segment(
            self.text, words, self.start / 1000, self.end / 1000, self.speaker, self.channel, self.confidence
        )


class _Message(Message):
    status: str | None = None
    error: str | None = None
    text: str | None = None
    confidence: float | None = None
    words: list[_Word] | None = None
    utterances: list[_Utterance] | None = None
    sentences: list[_Utterance] | None = None
    paragraphs: list[_Utterance] | None = None
    # A stream's:
    type: str | None = None
    turn_order: int | None = None
    end_of_turn: bool = True
    transcript: str | None = None
    speaker_label: str | None = None
    # Those of the earlier streaming API:
    message_type: str | None = None
    audio_start: float | None = None
    audio_end: float | None = None

    def is_known(self) -> bool:
        return bool(self.is_whole() or self.error or self.message_type or self.type in ("Begin", "Turn")) or any(
            found is not None for found in (self.words, self.utterances, self.sentences, self.paragraphs)
        )

    def is_whole(self) -> bool:
        return self.status in ("completed", "error", "queued", "processing")

    def failure(self) -> str | None:
        return self.error or (f'its status is "{self.status}"' if self.status not in (None, "completed") else None)

    def segments(self) -> Iterator[Segment]:
        words = self.words or []
        channels = dict.fromkeys(word.channel for word in words)
        if len(channels) > 1:  # `text` has them mixed
            for channel in channels:
                yield Segment(None, [word.timed() for word in words if word.channel == channel], channel=channel)
        elif not words and (parts := self.utterances or self.sentences or self.paragraphs):
            yield from (part.segment() for part in parts)
        elif words or self.text is not None or self.transcript is not None:
            is_final = self.end_of_turn and self.message_type != "PartialTranscript"
            text = self.text or self.transcript or ""
            yield Segment(
                None if words and not (is_final and text) else text,  # an open turn's text lacks its last words
                [word.timed() for word in words],
                from_milliseconds(self.audio_start),
                from_milliseconds(self.audio_end),
                self.speaker_label,
                confidence=self.confidence,
                is_final=is_final,
            )


def _segments(messages: Sequence[_Message]) -> Iterator[Segment]:
    """A turn that has ended may be sent again, with punctuation."""
    spoken = [message for message in messages if message.type in (None, "Turn")]
    for message, following in pairwise([*spoken, _Message()]):
        if message.turn_order is None or message.turn_order != following.turn_order:
            yield from message.segments()


ASSEMBLYAI = JsonReader("assemblyai", _Message, _segments).format()
