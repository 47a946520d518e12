"""Amazon Transcribe: a job's transcript, that of Call Analytics or Contact Lens, or the events of a stream."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from arnlu.formats.recognisers.messages import JsonReader, Message
from arnlu.formats.recognisers.segments import Alternative, Segment, TimedWord, from_milliseconds, joined_text


class _Content(msgspec.Struct, gc=False):
    content: str = ""
    confidence: float | None = None


class _Item(_Content):
    type: str = "pronunciation"
    start_time: float | None = None
    end_time: float | None = None
    alternatives: list[_Content] = []  # the items of a whole alternative have their content in themselves
    speaker_label: str | None = None
    channel_label: str | None = None


def _time(item: _Item) -> tuple[float | None, float | None]:
    """What the lists of speakers and of channels know an item by."""
    return item.start_time, item.end_time


class _Items(msgspec.Struct):
    items: list[_Item] = []
    transcript: str | None = None
    speaker_label: str | None = None
    channel_label: str | None = None


class _SpeakerLabels(msgspec.Struct):
    segments: list[_Items] = []


class _ChannelLabels(msgspec.Struct):
    channels: list[_Items] = []


class _Alternatives(msgspec.Struct):
    alternatives: list[_Items] = []


class _Transcript(msgspec.Struct):
    transcript: str


class _Results(msgspec.Struct):
    transcripts: list[_Transcript]
    items: list[_Item] = []
    speaker_labels: _SpeakerLabels | list[_SpeakerLabels] | None = None
    channel_labels: _ChannelLabels | None = None
    segments: list[_Alternatives] | None = None

    def all_segments(self) -> Iterator[Segment]:
        labels = self.speaker_labels or []
        turns = (turn for found in (labels if isinstance(labels, list) else [labels]) for turn in found.segments)
        speakers = {_time(item): turn.speaker_label for turn in turns for item in turn.items}

        def words(items: Sequence[_Item]) -> list[TimedWord]:
            return [
                TimedWord(
                    (best := item.alternatives[0] if item.alternatives else item).content,
                    item.start_time,
                    item.end_time,
                    best.confidence,
                    item.speaker_label or speakers.get(_time(item)),
                    "previous" if item.type == "punctuation" else None,
                )
                for item in items
            ]

        channels = self.channel_labels.channels if self.channel_labels else []
        if self.segments:
            channel_at = {_time(item): side.channel_label for side in channels for item in side.items}
            for best, *others in filter(None, (segment.alternatives for segment in self.segments)):
                channel = next((channel_at.get(_time(item)) for item in best.items), None)
                alternatives = [Alternative(other.transcript or "") for other in others]
                yield Segment(best.transcript, words(best.items), channel=channel, alternatives=alternatives)
        elif len(channels) > 1:
            yield from (Segment(None, words(side.items), channel=side.channel_label) for side in channels)
        else:
            yield Segment(joined_text(part.transcript for part in self.transcripts), words(self.items))


class _CallItem(msgspec.Struct, rename="pascal", gc=False):
    """Call Analytics has milliseconds, and a stream has seconds."""

    content: str = ""
    type: str = "pronunciation"
    confidence: float | None = None
    begin_offset_millis: float | None = None
    end_offset_millis: float | None = None
    start_time: float | None = None
    end_time: float | None = None
    speaker: str | None = None

    def time(self) -> tuple[float | None, float | None]:
        if self.begin_offset_millis is None:
            return self.start_time, self.end_time
        return from_milliseconds(self.begin_offset_millis), from_milliseconds(self.end_offset_millis)


class _CallTurn(_CallItem, rename="pascal"):
    items: list[_CallItem] = []
    participant_role: str | None = None
    participant_id: str | None = None  # Contact Lens's
    transcript: str | None = None
    is_partial: bool = False

    def segment(self) -> Segment:
        speaker = self.participant_role or self.participant_id
        return Segment(self.transcript or self.content or None, self.words(), *self.time(), speaker)

    def words(self) -> list[TimedWord]:
        return [
            TimedWord(
                item.content,
                *item.time(),
                item.confidence,
                item.speaker,
                "previous" if item.type == "punctuation" else None,
            )
            for item in self.items
            if item.type != "speaker-change"
        ]


class _StreamResult(msgspec.Struct, rename="pascal"):
    alternatives: list[_CallTurn] = []
    start_time: float | None = None
    end_time: float | None = None
    is_partial: bool = False
    channel_id: str | None = None

    def segment(self) -> Segment:
        best, *others = self.alternatives or [_CallTurn()]
        alternatives = [Alternative(other.transcript or "") for other in others]
        return Segment(
            best.transcript,
            best.words(),
            self.start_time,
            self.end_time,
            channel=self.channel_id,
            alternatives=alternatives,
            is_final=not self.is_partial,
        )


class _Stream(msgspec.Struct, rename="pascal"):
    results: list[_StreamResult]


class _Error(msgspec.Struct, rename="pascal"):
    message: str = "an error"


class _Job(msgspec.Struct, rename="pascal"):
    transcription_job_status: str
    failure_reason: str | None = None


class _Message(Message, rename="pascal"):
    results: _Results | None = msgspec.field(default=None, name="results")
    transcript: list[_CallTurn] | _Stream | None = None
    transcript_event: "_Message | None" = None
    utterance_event: _CallTurn | None = None  # of a Call Analytics stream
    transcription_job: _Job | None = None
    message: str | None = None  # of a request that was refused
    # What may end a stream:
    bad_request_exception: _Error | None = None
    conflict_exception: _Error | None = None
    internal_failure_exception: _Error | None = None
    limit_exceeded_exception: _Error | None = None
    service_unavailable_exception: _Error | None = None

    def is_known(self) -> bool:
        return self != _Message()

    def is_whole(self) -> bool:
        return self.results is not None or isinstance(self.transcript, list)

    def failure(self) -> str | None:
        if job := self.transcription_job:
            return job.failure_reason or f'it only describes a job, whose status is "{job.transcription_job_status}"'
        error = (
            self.bad_request_exception
            or self.conflict_exception
            or self.internal_failure_exception
            or self.limit_exceeded_exception
            or self.service_unavailable_exception
        )
        return error.message if error else self.message

    def segments(self) -> Iterator[Segment]:
        if self.results:
            yield from self.results.all_segments()
        elif self.transcript_event:
            yield from self.transcript_event.segments()
        elif isinstance(self.transcript, _Stream):
            yield from (result.segment() for result in self.transcript.results if result.alternatives)
        elif turn := self.utterance_event:  # each side has its own partial results
            yield replace(turn.segment(), channel=turn.participant_role, is_final=not turn.is_partial)
        else:
            yield from sorted((turn.segment() for turn in self.transcript or ()), key=lambda turn: turn.start or 0)


AMAZON = JsonReader("amazon", _Message).format()
