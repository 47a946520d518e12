"""Azure Speech: the REST API for short audio, the SDK's results, and batch and fast transcription."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from arnlu.formats.recognisers.messages import JsonReader, Message, decode_as_camel_case
from arnlu.formats.recognisers.segments import Alternative, Segment, TimedWord
from arnlu.records import Label

_TICKS_A_SECOND = 10_000_000
_NO_FAILURE = None, "Success", "NoMatch", "InitialSilenceTimeout", "BabbleTimeout", "EndOfDictation"


class _Timed(Message, rename="camel"):
    offset: float | str | None = None  # in ticks; a batch has them as text too, as in "PT0.04S"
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
                with suppress(ValueError):
                    return float(offset) / units_a_second, (float(offset) + float(duration)) / units_a_second
        return None, None


class _Word(_Timed, rename="camel"):
    word: str | None = None
    display_text: str | None = None
    text: str | None = None
    confidence: float | None = None

    def timed(self) -> TimedWord:
        return TimedWord(self.word or self.display_text or self.text or "", *self.time(), self.confidence)


class _Hypothesis(msgspec.Struct, rename="camel"):
    confidence: float | None = None
    lexical: str | None = None
    display: str | None = None
    words: list[_Word] | None = None  # those of `lexical`
    display_words: list[_Word] | None = None

    def text(self, *, is_lexical: bool) -> str:
        return (self.lexical or self.display if is_lexical else self.display or self.lexical) or ""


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
        is_lexical = bool(best.words) and not best.display_words
        return Segment(
            best.text(is_lexical=is_lexical),
            [word.timed() for word in best.display_words or best.words or ()],
            *self.time(),
            speaker=self.speaker_id if self.speaker is None else self.speaker,
            channel=self.channel or self.channel_number or 0,
            confidence=best.confidence,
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
        for phrase in (self, *(self.recognized_phrases or ())):
            if isinstance(phrase.recognition_status, str) and phrase.recognition_status not in _NO_FAILURE:
                return f'the recognition status is "{phrase.recognition_status}"'
        return self.message if self.code else None

    def segments(self) -> Iterator[Segment]:
        if self.is_whole():
            phrases = self.recognized_phrases or self.phrases or self.combined_phrases or []
            phrases = phrases or [phrase for file in self.audio_file_results or () for phrase in file.segment_results]
            yield from sorted((phrase.segment() for phrase in phrases), key=lambda segment: segment.start or 0)
        elif self._is_final() or self._is_interim():
            yield self.segment(is_final=self._is_final())


AZURE = JsonReader("azure", _Message, decode=decode_as_camel_case).format()
