"""What a reader finds in a recogniser's file, in terms that are the same for every vendor."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from arnlu.formats.markup import is_unspaced
from arnlu.records import Label

Side = Literal["previous", "next", "both", "none"]


class TimedWord(msgspec.Struct, gc=False):
    """A word as a recogniser lists it, with times in seconds and a confidence from 0 to 1.

    A punctuation mark has `attaches_to`, the side on which it has no space. It is in the text, but is not a word.

    Example:
        TimedWord("Oleg", 0.52, 0.9, confidence=0.87, speaker="A")
    """

    text: str
    start: float | None = None
    end: float | None = None
    confidence: float | None = None
    speaker: Label | None = None
    attaches_to: Side | None = None


class Alternative(NamedTuple):
    """A further hypothesis for a segment."""

    text: str
    confidence: float | None = None


class Segment(msgspec.Struct, gc=False):
    """A stretch of speech on one channel: a phrase, a caption or a whole recording. Every field is optional.

    Attributes:
        text: The best hypothesis. If it is None, the words spell it.
        words: Its words. If there are none, each word of `text` gets the time of the whole segment.
        start, end: Its time, in seconds.
        speaker: The speaker of those words that name none.
        channel: Channels are interleaved by time, and their names serve as speakers.
        confidence: The recogniser's confidence in `text`, from 0 to 1. Most give that of a typical word, so it also
            goes to the words if none of them has its own.
        alternatives: The further hypotheses, best first.
        is_final: False for a stream's interim result, which the next segment on its channel replaces.
        is_posterior: True if `confidence` is the probability of the whole text, and so not that of its words.

    Example:
        Segment("Call Oleg.", [TimedWord("call", 0.1, 0.5), TimedWord("oleg", 0.5, 0.9)], confidence=0.93)
    """

    text: str | None = None
    words: Sequence[TimedWord] = ()
    start: float | None = None
    end: float | None = None
    speaker: Label | None = None
    channel: Label | None = None
    confidence: float | None = None
    alternatives: Sequence[Alternative] = ()
    is_final: bool = True
    is_posterior: bool = False


def from_milliseconds(time: float | None) -> float | None:
    return None if time is None else time / 1000


def with_posteriors(segment: Segment, hypotheses: Sequence[tuple[str, float]]) -> Segment:
    """With probabilities that add up to 1. `hypotheses` has texts and log-likelihoods, and the segment's is first."""
    highest = max(log_score for _, log_score in hypotheses)
    weights = [(text, math.exp(log_score - highest)) for text, log_score in hypotheses]
    total = sum(weight for _, weight in weights)
    best, *others = (Alternative(text, weight / total) for text, weight in weights)
    return replace(segment, confidence=best.confidence, alternatives=others, is_posterior=True)


def mean_confidence(confidences: Iterable[float | None]) -> float | None:
    known = [confidence for confidence in confidences if confidence is not None]
    return round(sum(known) / len(known), 6) if known else None


def tidy(text: str) -> str:
    """On one line, with single spaces and composed accents."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def gap_between(left: str, right: str) -> str:
    """A space, except at either end of a text and inside Chinese, Japanese, Thai and the like."""
    return " " if left and right and not (is_unspaced(left[-1]) and is_unspaced(right[0])) else ""


def joined_text(texts: Iterable[str]) -> str:
    parts: list[str] = []
    for text in filter(None, map(tidy, texts)):
        parts.append(gap_between(parts[-1] if parts else "", text) + text)
    return "".join(parts)


def words_of(segment: Segment) -> Sequence[TimedWord]:
    """Its listed words; or else those of its text, of which no more is known than that they lie within it."""
    if segment.words:
        return segment.words
    return [TimedWord(word, segment.start, segment.end, None, segment.speaker) for word in (segment.text or "").split()]


def end_to_end(segments: Sequence[Segment]) -> Segment:
    """The hypotheses of consecutive segments as those of the whole: the best of each, then the second best, and so on.

    A recogniser's confidence is like a mean over words, so the whole has the mean of its parts', weighted by length.
    The result has no words and no times.
    """
    if not any(segment.alternatives or segment.confidence is not None for segment in segments):
        return Segment(joined_text([segment.text or "" for segment in segments]))
    lists = list(map(_scored_hypotheses, segments))
    weights = [max(len(hypothesis.text) for hypothesis in hypotheses) for hypotheses in lists]
    joined = []
    for rank in range(max(map(len, lists), default=1)):
        parts = [hypotheses[rank if rank < len(hypotheses) else 0] for hypotheses in lists]
        confidence = _weighted_mean([part.confidence for part in parts], weights)
        joined.append(Alternative(joined_text(part.text for part in parts), confidence))
    best, *others = joined
    return Segment(best.text, confidence=best.confidence, alternatives=others)


def probability(confidence: float | None) -> float | None:
    """None for what is no probability, such as NaN or a log score. Rounding leaves some a little over 1."""
    return min(confidence, 1.0) if confidence is not None and 0 <= confidence <= 1.01 else None


def _scored_hypotheses(segment: Segment) -> list[Alternative]:
    """If only the best has a confidence, as is usual with Google, the others share the probability that it leaves."""
    best = Alternative(segment.text or "", probability(segment.confidence))
    if best.confidence is None or not segment.alternatives:
        return [best, *(Alternative(other.text) for other in segment.alternatives)]
    share = min(best.confidence, (1 - best.confidence) / len(segment.alternatives))
    given = ((other.text, probability(other.confidence)) for other in segment.alternatives)
    return [best, *(Alternative(text, share if confidence is None else confidence) for text, confidence in given)]


def _weighted_mean(values: Sequence[float | None], weights: Sequence[int]) -> float | None:
    known = [(value, weight) for value, weight in zip(values, weights, strict=True) if value is not None and weight]
    if not known:
        return None
    return round(sum(value * weight for value, weight in known) / sum(weight for _, weight in known), 8)
