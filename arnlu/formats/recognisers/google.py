"""Google Cloud Speech-to-Text, v1 and v2: a response, a long-running operation, a batch or a stream."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import msgspec
from msgspec.structs import replace

from arnlu.formats.recognisers.messages import JsonReader, Message, by_recording, decode_as_camel_case
from arnlu.formats.recognisers.segments import Alternative, Segment, TimedWord, end_to_end
from arnlu.records.files import stem


class _Duration(msgspec.Struct, gc=False):
    seconds: int = 0
    nanos: int = 0


_Time = Annotated[str, msgspec.Meta(pattern=r"^\d+(\.\d+)?s?$")] | _Duration | float | None


class _Word(msgspec.Struct, rename="camel", gc=False):
    word: str = ""
    start_time: _Time = None
    end_time: _Time = None
    start_offset: _Time = None  # v2's names
    end_offset: _Time = None
    confidence: float | None = None
    speaker_tag: int | None = None
    speaker_label: str | None = None

    def timed(self) -> TimedWord:
        """Protocol buffers leave out a zero, and write one for what is not set."""
        end = _seconds(self.end_time or self.end_offset)
        start = None if end is None else _seconds(self.start_time or self.start_offset) or 0.0
        text = self.word.partition("|")[0].replace("▁", "")  # a Japanese word is followed by its reading
        return TimedWord(text, start, end, self.confidence or None, self.speaker_tag or self.speaker_label or None)


class _Alternative(msgspec.Struct):
    transcript: str = ""
    confidence: float | None = None
    words: list[_Word] = []


class _Result(msgspec.Struct, rename="camel"):
    alternatives: list[_Alternative] = []
    channel_tag: int = 0
    result_end_time: _Time = None
    result_end_offset: _Time = None
    is_final: bool | None = None
    stability: float | None = None

    def segment(self) -> Segment:
        best, *others = self.alternatives or [_Alternative()]
        return Segment(
            best.transcript,
            [word.timed() for word in best.words],
            end=_seconds(self.result_end_time or self.result_end_offset),
            channel=self.channel_tag,
            confidence=best.confidence or None,
            alternatives=[Alternative(other.transcript, other.confidence or None) for other in others],
        )


class _Status(msgspec.Struct):
    code: int | str = 0
    message: str = ""


class _Message(Message, rename="camel"):
    results: "list[_Result] | dict[str, _Message] | None" = None  # a batch's are by the address of the audio
    alternatives: list[_Alternative] | None = None  # so that a bare list of results is not taken for silence
    error: _Status | None = None
    total_billed_time: _Time = None
    # What a response is wrapped in, by an operation and by a batch:
    name: str | None = None
    done: bool | None = None
    metadata: dict[str, msgspec.Raw] | None = None
    response: "_Message | None" = None
    inline_result: "_Message | None" = None
    transcript: "_Message | None" = None
    uri: str | None = None
    cloud_storage_result: "_Message | None" = None

    def is_known(self) -> bool:
        if self.results is not None or self.error or self.total_billed_time or self.done is not None:
            return True
        return not {"@type", "totalBilledDuration"}.isdisjoint(self.metadata or ()) or self.unwrapped() is not self

    def is_whole(self) -> bool:
        return bool(self.listed_results() or self.total_billed_time or self.failure())

    def listed_results(self) -> list[_Result]:
        results = self.unwrapped().results
        return results if isinstance(results, list) else []

    def unwrapped(self) -> "_Message":
        inner = self.response or self.inline_result or self.transcript
        return inner.unwrapped() if inner else self

    def failure(self) -> str | None:
        if self.error and (self.error.code or self.error.message):
            return self.error.message or f"error {self.error.code}"
        if self.unwrapped() is not self or self.results is not None:
            return None
        if uri := (self.cloud_storage_result or self).uri:
            return f"it was written to {uri}"
        return "the operation is not done" if self.name and not self.done else None


def _seconds(time: str | _Duration | float | None) -> float | None:
    if isinstance(time, str):
        return float(time.removesuffix("s"))
    return round(time.seconds + time.nanos / 1e9, 9) if isinstance(time, _Duration) else time


def _decode(text: str, shape: type[_Message]) -> list[_Message]:
    """Silence is answered with `{}`, and users often save only a response's list of results."""
    if "".join(text[:100].split()) == "{}":
        return []
    messages = decode_as_camel_case(text, shape)
    if any(message.alternatives is not None for message in messages):
        results = decode_as_camel_case(text, _Result)
        responses = [_Message(results=[result]) for result in results]
        return responses if _is_stream(responses) else [_Message(results=results)]
    return messages


def _is_stream(messages: Sequence[_Message]) -> bool:
    results = (result for message in messages for result in message.listed_results())
    return any(result.is_final is not None or result.stability for result in results)


def _recordings(messages: Sequence[_Message], name: str) -> dict[str, Sequence[_Message]]:
    """Those of a batch are named after their audio files, if it has several."""
    batches = (message.unwrapped().results for message in messages)
    by_uri = {uri: found for batch in batches if isinstance(batch, dict) for uri, found in batch.items()}
    if not by_uri:
        return {name: messages} if _is_stream(messages) else by_recording(messages, name)
    if len(by_uri) == 1:
        return {name: list(by_uri.values())}
    are_distinct = len(set(map(stem, by_uri))) == len(by_uri)
    return {stem(uri) if are_distinct else uri: [found] for uri, found in by_uri.items()}


def _segments(messages: Sequence[_Message]) -> Iterator[Segment]:
    is_stream = _is_stream(messages)
    channels: dict[int, list[Segment]] = {}
    interim: dict[int, list[Segment]] = {}  # the last such response's, which has a stable part and then the rest
    for results in map(_Message.listed_results, messages):
        for result in results:
            interim.pop(result.channel_tag, None)
        for result in results:
            found = interim if is_stream and not result.is_final else channels
            found.setdefault(result.channel_tag, []).append(result.segment())
    summaries = channels.pop(0) if len(channels) > 1 and 0 in channels else []  # these name no channel
    for channel, segments in channels.items():
        yield from _once(_with_starts(segments) + (summaries if len(channels) == 1 else []), channel)
    for channel, segments in interim.items():
        yield replace(end_to_end(segments), channel=channel, is_final=False)


def _with_starts(segments: Sequence[Segment]) -> list[Segment]:
    """A result has only an end, and starts no sooner than the one before it ended."""
    starts = [0.0, *(segment.end for segment in segments)]
    return [
        segment if segment.end is None else replace(segment, start=start)
        for segment, start in zip(segments, starts, strict=False)
    ]


def _once(segments: Sequence[Segment], channel: int) -> list[Segment]:
    """With speakers, the last result lists every word again, and in a stream each result lists all words so far."""
    spoken = [segment for segment in segments if segment.text or segment.words]
    repeating = [index for index, segment in enumerate(spoken) if index and _starts_over(spoken[0], segment)]
    if repeating:
        last = spoken[repeating[-1]]
        covered = spoken[: repeating[-1] + 1]
        if _letters(last.text) == _letters("".join(word.text for word in last.words)):  # its text starts over too
            whole = last
        else:
            whole = end_to_end(covered)
        spoken[: len(covered)] = [replace(whole, words=last.words, channel=channel)]
    return [replace(segment, text=segment.text or None) for segment in spoken]


def _starts_over(first: Segment, segment: Segment) -> bool:
    if not segment.words:
        return False
    word = segment.words[0]
    if word.speaker is not None and not segment.text:
        return True
    if first.words and (first_word := first.words[0]).end:
        return (_letters(first_word.text), first_word.end) == (_letters(word.text), word.end)
    listed = _letters("".join(word.text for word in segment.words))
    return len(listed) > len(_letters(segment.text)) and listed.startswith(_letters(first.text))


def _letters(text: str | None) -> str:
    return "".join(filter(str.isalnum, text or "")).lower()


GOOGLE = JsonReader("google", _Message, _segments, _recordings, _decode).format()
