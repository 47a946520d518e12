"""Azure Speech: the REST API for short audio, the SDK's results, and batch and fast transcription."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta

import msgspec
from msgspec.structs import replace

from arnlu.formats.recognisers.messages import JsonReader, Message, decode_as_camel_case
from arnlu.formats.recognisers.segments import Alternative, Segment, TimedWord
from arnlu.records import Label

_TICKS_A_SECOND = 10_000_000
_NO_FAILURE = None, "Success", "NoMatch", "InitialSilenceTimeout", "BabbleTimeout", "EndOfDictation"
_LEXICAL_CHOICE = (
    'Read Azure\'s lexical form ("six six nine", and not "669"), since only its words are timed. '
    "For times and digits, set displayFormWordLevelTimestampsEnabled."
)


class _Timed(Message, rename="camel"):
    offset: float | str | None = None  # in ticks, or in a batch as text such as "PT0.04S"
    duration: float | str | None = None
    offset_in_ticks: float | None = None
    duration_in_ticks: float | None = None
    offset_milliseconds: float | None = None
    duration_milliseconds: float | None = None

    def time(self) -> tuple[float | None, float | None]:
        for offset, duration, units_a_second in (
            (self.offset_in_ticks, self.duration_in_ticks, _TICKS_A_SECOND),
            (self.offset_milliseconds, self.duration_milliseconds, 1000),
            (self.offset, self.duration, _TICKS_A_SECOND),
        ):
            if offset is not None and duration is not None:
                with suppress(ValueError, msgspec.ValidationError):
                    start = _in_units(offset)
                    return start / units_a_second, (start + _in_units(duration)) / units_a_second
        return None, None


def _in_units(time: float | str) -> float:
    if isinstance(time, str) and time.startswith("P"):
        return round(msgspec.convert(time, timedelta).total_seconds() * _TICKS_A_SECOND)
    return float(time)


class _Word(_Timed, rename="camel"):
    word: str | None = None
    display_text: str | None = None
    text: str | None = None
    confidence: float | None = None

    def timed(self) -> TimedWord:
        """A confidence of 0 is one that is not set."""
        return TimedWord(self.word or self.display_text or self.text or "", *self.time(), self.confidence or None)


class _Hypothesis(msgspec.Struct, rename="camel"):
    confidence: float | None = None
    lexical: str | None = None
    display: str | None = None
    words: list[_Word] | None = None  # those of `lexical`
    display_words: list[_Word] | None = None

    def has_only_lexical_times(self) -> bool:
        return bool(self.lexical and self.words) and not self.display_words

    def text(self, *, is_lexical: bool) -> str:
        return (self.lexical or self.display if is_lexical else self.display or self.lexical) or ""

    def timed_words(self) -> list[TimedWord]:
        lexical = [word.timed() for word in self.words or ()]
        return _with_confidences([word.timed() for word in self.display_words or ()], lexical) or lexical


def _with_confidences(displayed: list[TimedWord], lexical: Sequence[TimedWord]) -> list[TimedWord]:
    """Only lexical words have them, so "669" gets the lowest of those that were said in its time."""
    scored = sorted(
        ((word.start + word.end) / 2, word.confidence)
        for word in (lexical if displayed else ())
        if word.start is not None and word.end is not None and word.confidence is not None
    )
    for word in displayed:
        if word.confidence is None and word.start is not None and word.end is not None:
            within = scored[bisect_left(scored, (word.start,)) : bisect_left(scored, (word.end,))]
            word.confidence = min((confidence for _, confidence in within), default=None)
    return displayed


class _Phrase(_Timed, rename="camel"):
    recognition_status: str | int | None = None
    n_best: list[_Hypothesis] | None = None
    display_text: str | None = None
    channel: int | None = None
    channel_number: int | None = None
    speaker: int | None = None
    speaker_id: Label | None = None
    text: str | None = None  # fast transcription's, and that of the SDK's interim results
    words: list[_Word] | None = None
    confidence: float | None = None

    def segment(self, *, is_final: bool = True) -> Segment:
        """In the form whose words are timed: "six six nine" if only the lexical ones are, and otherwise "669"."""
        best, *others = self.n_best or [_Hypothesis(self.confidence, None, self.display_text or self.text, self.words)]
        is_lexical = best.has_only_lexical_times()
        speaker_id = None if self.speaker_id == "Unknown" else self.speaker_id
        return Segment(
            best.text(is_lexical=is_lexical),
            best.timed_words(),
            *self.time(),
            speaker=speaker_id if self.speaker is None else self.speaker,
            channel=self.channel or self.channel_number or 0,
            confidence=best.confidence or None,
            alternatives=[Alternative(other.text(is_lexical=is_lexical), other.confidence) for other in others],
            is_final=is_final,
        )


class _AudioFile(msgspec.Struct, rename="camel"):
    segment_results: list[_Phrase]


class _Error(msgspec.Struct):
    message: str | None = None


class _Properties(msgspec.Struct):
    error: _Error | None = None


class _Message(_Phrase, rename="camel"):
    recognized_phrases: list[_Phrase] | None = None  # a batch's
    audio_file_results: list[_AudioFile] | None = None  # those of a batch of version 2
    phrases: list[_Phrase] | None = None  # fast transcription's
    combined_phrases: list[_Phrase] | None = None
    # An error's, or those of a batch job that was saved in place of its result:
    code: str | None = None
    message: str | None = None
    error: _Error | None = None
    status: str | None = None
    properties: _Properties | None = None

    def is_known(self) -> bool:
        return self.is_whole() or bool(self.failure()) or self._is_final() or self._is_interim()

    def is_whole(self) -> bool:
        lists = self.recognized_phrases, self.phrases, self.combined_phrases, self.audio_file_results
        return any(phrases is not None for phrases in lists)

    def _is_final(self) -> bool:
        return any(found is not None for found in (self.recognition_status, self.n_best, self.display_text))

    def _is_interim(self) -> bool:
        return self.text is not None and self.offset is not None

    def failure(self) -> str | None:
        if error := self.error or (self.properties and self.properties.error):
            return error.message or "an error"
        if self.status in ("NotStarted", "Running", "Failed"):
            return f'its status is "{self.status}"'
        for phrase in self._phrases():
            if isinstance(phrase.recognition_status, str) and phrase.recognition_status not in _NO_FAILURE:
                return f'the recognition status is "{phrase.recognition_status}"'
        return self.message if self.code else None

    def _phrases(self) -> Sequence[_Phrase]:
        if not self.audio_file_results:
            return self.recognized_phrases or self.phrases or self.combined_phrases or [self]
        return [  # version 2 has a file for each channel, whose phrases need not name it
            replace(phrase, channel=number) if phrase.channel_number is None else phrase
            for number, file in enumerate(self.audio_file_results)
            for phrase in file.segment_results
        ]

    def choice(self) -> str | None:
        is_lexical = any(phrase.n_best[0].has_only_lexical_times() for phrase in self._phrases() if phrase.n_best)
        return _LEXICAL_CHOICE if is_lexical else None

    def segments(self) -> Iterator[Segment]:
        if self.is_whole():
            yield from sorted((phrase.segment() for phrase in self._phrases()), key=lambda segment: segment.start or 0)
        elif self._is_final() or self._is_interim():
            yield self.segment(is_final=self._is_final())


AZURE = JsonReader("azure", _Message, decode=decode_as_camel_case).format()
