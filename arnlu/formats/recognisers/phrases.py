"""Puts segments in the order in which they were spoken, and cuts them where another speaker takes a turn."""

import heapq
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from arnlu.formats.recognisers.offsets import aligned_spans, text_and_words
from arnlu.formats.recognisers.segments import Alternative, Segment, mean_confidence, probability
from arnlu.records import Label, Record

_PAUSE_SECONDS = 0.5  # after which another channel may come in
_SENTENCE_ENDS = ". ", "? ", "! ", "。", "？", "！"


class Phrase(NamedTuple):
    """A segment or a part of one, with its `asr_words`."""

    text: str
    words: list[Record]
    start: float | None
    confidence: float | None
    alternatives: Sequence[Alternative]

    @property
    def speaker(self) -> Label | None:
        return self.words[0].get("speaker") if self.words else None


def in_spoken_order(segments: Iterable[Segment]) -> list[Phrase]:
    """Channels take turns only at pauses and at the ends of sentences, so that an "mhm" breaks up no number."""
    by_channel: dict[Label | None, list[Segment]] = {}
    for segment in segments:
        by_channel.setdefault(segment.channel, []).append(segment)
    channels = {channel: list(map(_phrase, _run_on(found))) for channel, found in by_channel.items()}
    if len(channels) == 1:
        return next(iter(channels.values()))
    _name_speakers(channels)
    sentences = (
        [part for phrase in phrases for part in _cut(phrase, _pauses(phrase))] for phrases in channels.values()
    )
    return list(heapq.merge(*sentences, key=lambda phrase: phrase.start or 0))


def turns_of(phrases: Iterable[Phrase]) -> Iterator[list[Phrase]]:
    """The phrases of each speaker's turn. A phrase with no speaker stands alone."""
    parts = (part for phrase in phrases if phrase.text for part in _cut(phrase, _speaker_changes(phrase)))
    for speaker, run in groupby(parts, lambda phrase: phrase.speaker):
        turn = list(run)
        yield from [[phrase] for phrase in turn] if speaker is None else [turn]


def _run_on(segments: Iterable[Segment]) -> Iterator[Segment]:
    """Bare lists of words become one, since a stream may send a sentence's full stop in its next message."""
    for is_bare, run in groupby(segments, _has_only_words):
        if is_bare:
            parts = list(run)
            yield replace(parts[0], words=[word for part in parts for word in part.words])
        else:
            yield from run


def _has_only_words(segment: Segment) -> bool:
    return segment.text is None and segment == Segment(words=segment.words, channel=segment.channel)


def _phrase(segment: Segment) -> Phrase:
    text, words = text_and_words(segment)
    confidence = None if segment.is_posterior else probability(segment.confidence)
    if confidence is not None and not any("confidence" in word for word in words):
        for word in words:  # `asr_scores` alone would be taken for the probability that all of them are right
            word["confidence"] = round(confidence, 8)
    return Phrase(text, words, _start_of(words, segment.start), segment.confidence, segment.alternatives)


def _start_of(words: Sequence[Record], otherwise: float | None) -> float | None:
    return next((word["time"][0] for word in words if "time" in word), otherwise)


def _name_speakers(channels: dict[Label | None, list[Phrase]]) -> None:
    """A channel names its speaker, unless the recogniser's own names already tell all speakers apart."""
    words = {channel: [word for phrase in phrases for word in phrase.words] for channel, phrases in channels.items()}
    speakers = {channel: {word.get("speaker") for word in found} for channel, found in words.items()}
    named = [speaker for found in speakers.values() for speaker in found]
    if None not in named and len(set(named)) == len(named):
        return
    for channel, found in words.items():
        for word in found if channel is not None else ():
            has_company = len(speakers[channel]) > 1 and "speaker" in word
            word["speaker"] = f"{channel}-{word['speaker']}" if has_company else channel


def _pauses(phrase: Phrase) -> list[int]:
    """The words that follow a pause or the end of a sentence."""
    indices = []
    for index, (before, word) in enumerate(pairwise(phrase.words), 1):
        if "time" in before and "time" in word:
            written = phrase.text[before["start"] : word["start"]]  # with what follows it
            is_pause = word["time"][0] - before["time"][1] >= _PAUSE_SECONDS
            if is_pause or written.endswith(_SENTENCE_ENDS):
                indices.append(index)
    return indices


def _speaker_changes(phrase: Phrase) -> list[int]:
    pairs = enumerate(pairwise(phrase.words), 1)
    return [index for index, (before, word) in pairs if before.get("speaker") != word.get("speaker")]


def _cut(phrase: Phrase, indices: Sequence[int]) -> Iterator[Phrase]:
    """The parts that start at some of its words, each with its share of the alternatives."""
    if not indices:
        yield phrase
        return
    cuts = [_cut_before(phrase, index) for index in indices]
    alternatives = [_cut_alike(phrase.text, cuts, other.text) for other in phrase.alternatives]
    bounds = zip(pairwise([0, *cuts, len(phrase.text)]), pairwise([0, *indices, len(phrase.words)]), strict=True)
    start_time = phrase.start
    for part, ((start, end), (first, last)) in enumerate(bounds):
        text, words = phrase.text[start:end].rstrip(), phrase.words[first:last]
        shift(words, -start)
        others = [
            Alternative(texts[part], other.confidence)
            for texts, other in zip(alternatives, phrase.alternatives, strict=True)
            if texts[part] != text
        ]
        confidence = phrase.confidence
        if confidence is not None and not others:  # that of a whole call says little of one turn
            confidence = mean_confidence(word.get("confidence") for word in words) or confidence
        start_time = _start_of(words, start_time)
        yield Phrase(text, words, start_time, confidence, others)


def shift(words: Iterable[Record], offset: int) -> None:
    for word in words if offset else ():
        word["start"] += offset
        word["end"] += offset


def _cut_before(phrase: Phrase, index: int) -> int:
    """After the last space, so that an opening quotation mark stays with its word."""
    start: int = phrase.words[index]["start"]
    return phrase.text.rfind(" ", phrase.words[index - 1]["end"], start) + 1 or start


def _cut_alike(best: str, cuts: Sequence[int], other: str) -> list[str]:
    """The parts of another hypothesis that correspond to those of the best."""
    starts = [(ours[0], theirs[0]) for _, ours, theirs in aligned_spans(best, other) if ours and theirs]
    starts.append((len(best), len(other)))
    other_cuts = [starts[bisect_left(starts, (cut, 0))][1] for cut in cuts]
    return [other[start:end].strip() for start, end in pairwise([0, *other_cuts, len(other)])]
