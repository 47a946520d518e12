"""Finds a segment's listed words in its text, as entries of `asr_words`."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from arnlu import _core
from arnlu.formats.recognisers.segments import Segment, TimedWord, gap_between, probability, tidy
from arnlu.records import Record

Span = tuple[int, int]

_LETTER = re.compile(r"[^\W_]")


def text_and_words(segment: Segment) -> tuple[str, list[Record]]:
    """The segment's text and its `asr_words`."""
    text = tidy(_spelt(segment.words) if segment.text is None else segment.text)
    if not segment.words:
        return text, _unlisted_words(text, segment)
    words = [word for word in segment.words if word.attaches_to is None]
    spans = _spans_as_written(text, words)
    if spans is None:
        words, spans = _aligned(text, words)
    entries = []
    has_untimed = False
    speaker = segment.speaker
    for word, (start, end) in zip(words, spans, strict=True):
        if start == end:
            continue
        entry: Record = {"start": start, "end": end}
        if word.start is not None and word.end is not None and math.isfinite(word.end - word.start):
            entry["time"] = [word.start, word.end if word.end > word.start else word.start]
        else:
            has_untimed = True
        if (confidence := word.confidence) is not None and (
            0 <= confidence <= 1 or (confidence := probability(confidence))
        ):
            entry["confidence"] = confidence
        if word.speaker is not None:
            speaker = word.speaker
        elif segment.speaker is not None:
            speaker = segment.speaker
        if speaker is not None:
            entry["speaker"] = speaker
        entries.append(entry)
    if has_untimed:
        _bound_missing_times(entries, segment)
    return text, entries


def _unlisted_words(text: str, segment: Segment) -> list[Record]:
    """Of each no more is known than that it lies within the segment."""
    entries: list[Record] = []
    start = 0
    first, last = segment.start, segment.end
    is_timed = first is not None and last is not None and 0 <= last - first < math.inf
    for word in text.split():
        end = start + len(word)
        entries.append(
            {"start": start, "end": end, "time": [first, last]} if is_timed else {"start": start, "end": end}
        )
        start = end + 1
    for entry in entries if segment.speaker is not None else ():
        entry["speaker"] = segment.speaker
    return entries


def _spelt(words: Sequence[TimedWord]) -> str:
    if not any(word.attaches_to for word in words) and (text := " ".join([word.text for word in words])).isascii():
        return text
    parts = []
    before = TimedWord("")
    for word in words:
        if written := word.text.strip():
            is_attached = word.attaches_to in ("previous", "both") or before.attaches_to in ("next", "both")
            parts.append(written if is_attached else gap_between(before.text.strip(), written) + written)
            before = word
    return "".join(parts)


def _spans_as_written(text: str, words: Sequence[TimedWord]) -> list[Span] | None:
    """If the text is these words, with only spaces and punctuation between them, as it nearly always is."""
    texts = [word.text for word in words]
    if " ".join(texts) == text:
        ends = list(accumulate([len(written) + 1 for written in texts], initial=0))
        return [(start, end - 1) for start, end in pairwise(ends)]
    spans = []
    end = 0
    for word in words:
        written = word.text.strip() if word.text.isascii() else tidy(word.text)
        start = text.find(written, end)
        if start < 0 or (start > end and text[end:start] != " " and _LETTER.search(text, end, start)):
            return None
        end = start + len(written)
        spans.append((start, end))
    return None if words and _LETTER.search(text, end) else spans


def aligned_spans(first: str, second: str) -> Iterator[tuple[bool, Span | None, Span | None]]:
    """Each step of an alignment of two texts: whether its words are equal, and their spans."""
    from arnlu.alignment.words import align_words  # needs numpy, which most files do not

    spans = [_core.word_spans(text, _core.BARE) for text in (first, second)]
    bare = [
        " ".join([text[start:end].casefold() for start, end in found])
        for text, found in zip((first, second), spans, strict=True)
    ]
    first_spans, second_spans = map(iter, spans)
    for edit in align_words(bare[:1], bare[1:], threads=1).edits.decode():
        yield edit == "=", None if edit == "I" else next(first_spans), None if edit == "D" else next(second_spans)


def _aligned(text: str, words: Sequence[TimedWord]) -> tuple[list[TimedWord], list[Span]]:
    """For a text that is written otherwise than its words. "25" gets the time of "twenty" and "five" together."""
    written = [tidy(word.text) for word in words]
    index_at = [index for index, word in enumerate(written) for _ in range(len(word) + 1)]
    runs: list[tuple[list[int], list[Span]]] = []  # of listed words, with the part of the text that they stand for
    was_equal = True
    for is_equal, listed_span, text_span in aligned_spans(" ".join(written), text):
        index = index_at[listed_span[0]] if listed_span else None
        is_same_word = bool(runs and runs[-1][0]) and runs[-1][0][-1] == index
        if (is_equal or was_equal) and not is_same_word:
            runs.append(([], []))
        if index is not None and not is_same_word:
            runs[-1][0].append(index)
        if text_span:
            runs[-1][1].append(text_span)
        was_equal = is_equal
    found = [(indices, spans) for indices, spans in runs if indices and spans]
    merged = [_merged([words[index] for index in indices]) for indices, _ in found]
    return merged, _core.add_edge_marks(text, [(spans[0][0], spans[-1][1]) for _, spans in found])


def _merged(words: Sequence[TimedWord]) -> TimedWord:
    confidence = min((word.confidence for word in words if word.confidence is not None), default=None)
    return TimedWord("", words[0].start, words[-1].end, confidence, words[0].speaker)


def _bound_missing_times(entries: Sequence[Record], segment: Segment) -> None:
    """A word with no time, as WhisperX leaves numbers, lies between its neighbours, or within its segment."""
    latest_ends = []
    end = segment.end
    for entry in reversed(entries):
        latest_ends.append(end)
        end = entry["time"][0] if "time" in entry else end
    start = segment.start
    for entry, end in zip(entries, reversed(latest_ends), strict=True):
        if "time" in entry:
            start = entry["time"][1]
        elif start is not None and end is not None and abs(end - start) < math.inf:
            entry["time"] = sorted([start, end])
