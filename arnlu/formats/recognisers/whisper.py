"""OpenAI's transcription API, and the JSON of Whisper, WhisperX, faster-whisper, whisper.cpp and transformers."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from arnlu.formats.markup import is_unspaced
from arnlu.formats.recognisers.messages import JsonReader, Message, decode_objects
from arnlu.formats.recognisers.segments import Segment, TimedWord, end_to_end, mean_confidence, tidy, words_of
from arnlu.records import Label

_CPP_MARKS = re.compile(r" ?\[(?:BLANK_AUDIO|SPEAKER_TURN|_[A-Z]+_\w*)\]")
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


class _Word(msgspec.Struct, gc=False):
    word: str | None = None
    text: str | None = None  # whisper-timestamped's
    start: float | None = None
    end: float | None = None
    probability: float | None = None
    score: float | None = None  # WhisperX's
    confidence: float | None = None
    speaker: Label | None = None

    def timed(self) -> TimedWord:
        confidence = self.probability
        if confidence is None:
            confidence = self.confidence if self.score is None else self.score
        return TimedWord(_mended(self.word or self.text or ""), self.start, self.end, confidence, self.speaker)


class _WordTuple(NamedTuple):
    """faster-whisper's words were named tuples, which JSON writes as lists."""

    start: float
    end: float
    word: str
    probability: float | None = None

    def timed(self) -> TimedWord:
        return TimedWord(self.word, self.start, self.end, self.probability)


class _Segment(Message):
    text: str | None = None
    start: float | None = None
    end: float | None = None
    timestamp: tuple[float | None, float | None] | None = None  # transformers'
    speaker: Label | None = None
    avg_logprob: float | None = None
    words: list[_Word | _WordTuple] | None = None

    def segment(self) -> Segment:
        start, end = self.timestamp or (self.start, self.end)
        confidence = None if self.avg_logprob is None else math.exp(min(self.avg_logprob, 0))
        words = [word.timed() for word in self.words or ()]
        return Segment(_mended(self.text or ""), words, start, end, self.speaker, confidence=confidence)


class _Offsets(msgspec.Struct, rename={"start": "from", "end": "to"}):
    start: float  # in milliseconds
    end: float


class _Token(msgspec.Struct):
    text: str
    offsets: _Offsets | None = None
    p: float | None = None

    def timed(self) -> TimedWord:
        start, end = (self.offsets.start / 1000, self.offsets.end / 1000) if self.offsets else (None, None)
        return TimedWord(_CPP_MARKS.sub("", self.text), start, end, self.p)


class _CppSegment(_Token):
    tokens: list[_Token] = []
    speaker: Label | None = None


class _Logprob(msgspec.Struct):
    token: str
    logprob: float


class _Error(msgspec.Struct):
    message: str = "an error"


class _Message(_Segment):
    """A whole result, an event of OpenAI's streams, or one of the segments that faster-whisper's users save."""

    parts: list[_Segment] | None = msgspec.field(default=None, name="segments")
    chunks: list[_Segment] | None = None  # transformers'
    speakers: list[_Segment] | None = None  # insanely-fast-whisper's
    transcription: list[_CppSegment] | None = None  # whisper.cpp's
    logprobs: list[_Logprob] | None = None
    error: _Error | str | None = None
    type: str | None = None
    delta: str | None = None
    transcript: str | None = None

    def is_known(self) -> bool:
        if self.words and self.words[0].word is None and self.is_whole():  # AssemblyAI's, in milliseconds
            return False
        lists = self.parts, self.chunks, self.transcription
        is_event = "transcript" in (self.type or "")
        return self.text is not None or any(found is not None for found in lists) or is_event or bool(self.error)

    def is_whole(self) -> bool:
        return self.type is None and self.start is None and self.timestamp is None

    def failure(self) -> str | None:
        return self.error.message if isinstance(self.error, _Error) else self.error

    def segments(self) -> Iterator[Segment]:
        if self.transcription:
            yield from _cpp_segments(self.transcription)
            return
        parts = [part.segment() for part in self.speakers or self.parts or self.chunks or ()]
        whole = self.segment()
        if self.logprobs and not whole.words:
            whole.words = _whole_words([TimedWord(token.token, confidence=_prob(token)) for token in self.logprobs])
        has_speakers = any(part.speaker is not None for part in parts)  # whose names `text` may have in it
        are_words = len(parts) > 1 and self.chunks and not any(" " in tidy(part.text or "") for part in parts)
        joined = end_to_end(parts)
        if has_speakers or not (whole.words or are_words or tidy(whole.text or "") not in ("", joined.text)):
            yield from parts
        else:
            words = whole.words or [word for part in parts for word in words_of(part)]
            yield replace(
                whole, text=whole.text or joined.text, words=words, confidence=whole.confidence or joined.confidence
            )


def _prob(token: _Logprob) -> float:
    return round(math.exp(min(token.logprob, 0)), 6)


def _segments(messages: Sequence[_Message]) -> Iterator[Segment]:
    """A stream sends pieces of text, and then all of it again. With speakers, it sends segments in between."""
    has_segments = any(message.type == "transcript.text.segment" for message in messages)
    pieces: list[str] = []
    for message in messages:
        kind = message.type or ""
        if kind.endswith(("transcript.text.delta", "transcription.delta")):
            pieces.append(message.delta or "")
        elif kind.endswith("transcription.completed"):
            pieces.clear()
            yield from replace(message, text=message.transcript).segments()
        elif kind in ("", "transcript.text.segment", "transcript.text.done"):
            pieces.clear()
            if not (has_segments and kind == "transcript.text.done"):
                yield from message.segments()
    if pieces:
        yield Segment("".join(pieces), is_final=False)


def _cpp_segments(segments: Sequence[_CppSegment]) -> Iterator[Segment]:
    """They may end inside a word, and carry their own spaces, unless they were trimmed to whole words."""
    pieces = [segment.timed() for segment in segments]
    were_trimmed = not any(piece.text.startswith(" ") or _ESCAPED_BYTE.search(piece.text) for piece in pieces)
    for indices in ([index] for index in range(len(pieces))) if were_trimmed else _word_ranges(pieces):
        whole = _merged([pieces[index] for index in indices])
        tokens = [token.timed() for index in indices for token in segments[index].tokens if token.p is not None]
        yield Segment(whole.text, _whole_words(tokens), whole.start, whole.end, segments[indices[0]].speaker)


def _whole_words(tokens: Sequence[TimedWord]) -> list[TimedWord]:
    return [_merged([tokens[index] for index in indices]) for indices in _word_ranges(tokens)]


def _word_ranges(pieces: Sequence[TimedWord]) -> list[list[int]]:
    """A piece goes on with the word before it, unless it starts with a space or is in a script that has none."""
    ranges: list[list[int]] = []
    for index, piece in enumerate(pieces):
        if first := piece.text[:1]:
            if not ranges or first == " " or (first.isalpha() and is_unspaced(first)):
                ranges.append([])
            ranges[-1].append(index)
    return ranges


def _merged(pieces: Sequence[TimedWord]) -> TimedWord:
    text = _mended("".join(piece.text for piece in pieces))
    return TimedWord(text, pieces[0].start, pieces[-1].end, mean_confidence(piece.confidence for piece in pieces))


def _mended(text: str) -> str:
    """With the bytes of a character that was split between two tokens put together again."""
    return text if text.isascii() else text.encode(errors="surrogateescape").decode()


def _decode(text: str, shape: type[_Message]) -> list[_Message]:
    """Some of these tools write NaN, control characters or half of a character's bytes, which JSON does not allow."""
    try:
        return decode_objects(text, shape)
    except msgspec.ValidationError:
        raise
    except (msgspec.DecodeError, UnicodeError):
        value: Any = json.loads(text, strict=False)
    return msgspec.convert(value if isinstance(value, list) else [value], list[_Message], strict=False)


WHISPER = JsonReader("whisper", _Message, _segments, decode=_decode, errors="surrogateescape").format()
OPENAI = JsonReader("openai", _Message, _segments, decode=_decode, errors="surrogateescape").format()
