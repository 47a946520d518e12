"""Speechmatics: a batch transcript, or the messages of a real-time session."""

from collections.abc import Iterator

import msgspec

from arnlu.formats.recognisers.messages import JsonReader, Message
from arnlu.formats.recognisers.segments import Segment, Side, TimedWord


class _Alternative(msgspec.Struct, gc=False):
    content: str
    confidence: float | None = None
    speaker: str | None = None


class _Result(msgspec.Struct, gc=False):
    """A word, a mark or an entity. An entity's `spoken_form` and `written_form` only repeat it."""

    start_time: float
    end_time: float
    type: str = "word"
    alternatives: list[_Alternative] | None = None
    attaches_to: Side | None = None
    channel: str | None = None

    def timed(self, best: _Alternative) -> TimedWord:
        speaker = None if best.speaker == "UU" else best.speaker  # that stands for unknown
        attaches_to: Side | None = (self.attaches_to or "previous") if self.type == "punctuation" else None
        return TimedWord(best.content, self.start_time, self.end_time, best.confidence, speaker, attaches_to)


class _Error(msgspec.Struct):
    message: str


class _Job(msgspec.Struct):
    status: str | None = None
    errors: list[_Error] = []


class _Message(Message):
    results: list[_Result] | None = None
    job: _Job | None = None
    error: str | None = None
    detail: str | None = None
    # A real-time session's:
    message: str | None = None
    channel: str | None = None
    reason: str | None = None

    def is_known(self) -> bool:
        return self._is_transcript() or self.message == "RecognitionStarted" or bool(self.failure())

    def _is_transcript(self) -> bool:
        """A translation has `results` too."""
        return self.results is not None and self.message in (None, "AddTranscript", "AddPartialTranscript")

    def is_whole(self) -> bool:
        return self.message is None and self.results is not None

    def failure(self) -> str | None:
        if self.job and self.job.status not in (None, "done"):
            return self.job.errors[0].message if self.job.errors else f'its status is "{self.job.status}"'
        if self.message == "Error":
            return self.reason or "an error"
        return self.error and (self.detail or self.error)

    def segments(self) -> Iterator[Segment]:
        if not self._is_transcript():
            return
        is_final = self.message != "AddPartialTranscript"
        channels: dict[str | None, list[TimedWord]] = {} if self.results else {self.channel: []}
        for result in self.results or ():
            channel = result.channel or self.channel
            if result.alternatives:
                channels.setdefault(channel, []).append(result.timed(result.alternatives[0]))
            elif result.type == "speaker_change" and is_final:  # it names nobody, so it only ends the phrase
                yield Segment(None, channels.pop(channel, []), channel=channel)
                yield Segment("", channel=channel)
        for channel, words in channels.items():
            yield Segment(None, words, channel=channel, is_final=is_final)


SPEECHMATICS = JsonReader("speechmatics", _Message).format()
