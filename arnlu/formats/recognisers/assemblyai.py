"""AssemblyAI: a transcript, its sentences or paragraphs, or the messages of a stream. Times are in milliseconds."""

from collections.abc import Iterator, Sequence

import msgspec

from arnlu.formats.recognisers.messages import JsonReader, Message, all_segments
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
    turn_is_formatted: bool = False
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

    def revises(self, earlier: "_Message") -> bool:
        """Otherwise a turn with the same number is of a new session."""
        return self.turn_is_formatted and not earlier.turn_is_formatted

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
    """A turn that has ended may be sent again with punctuation, even after the next has begun."""
    spoken: list[_Message] = []
    indices: dict[int, int] = {}  # in `spoken`, of each turn of the session
    for message in messages:
        if message.type == "Begin":
            indices.clear()
        elif message.type in (None, "Turn"):
            index = None if message.turn_order is None else indices.get(message.turn_order)
            if index is not None and (index == len(spoken) - 1 or message.revises(spoken[index])):
                spoken[index] = message
                continue
            if message.turn_order is not None:
                indices[message.turn_order] = len(spoken)
            spoken.append(message)
    return all_segments(spoken)


ASSEMBLYAI = JsonReader("assemblyai", _Message, _segments).format()
