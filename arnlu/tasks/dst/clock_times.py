"""Writes the clock times in a recogniser's text in one form, so that a tracker can copy them.

Whisper alone writes "249 AM", "2.49am", "2, 49, a.m." and "two forty-nine am" for the same words.
"""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from arnlu.alignment.confusion import Edit, edited
from arnlu.alignment.written.numbers import SMALL_NUMBERS, ZEROS
from arnlu.alignment.written.times import read_time
from arnlu.records.hypotheses import Hypotheses, Hypothesis, Word

_MOST_PARTS = 3  # as in "two forty nine"
_PART = re.compile(rf"[0-9]+(?:[:.-][0-9]+)*|(?:{'|'.join([*SMALL_NUMBERS, *ZEROS])})\b", re.IGNORECASE)
_TWELVE_HOUR = re.compile(
    rf"(?<![\w:.-])(?P<dial>(?:(?:{_PART.pattern})(?:,? |-)){{0,{_MOST_PARTS - 1}}}(?:{_PART.pattern}))"
    r"(?:,? |-)?(?P<half>[ap])(?:m\b|\. ?m\b\.?| m\b)",
    re.IGNORECASE,
)
_RUN_TOGETHER = re.compile(r"([0-9]{1,2})([0-9]{2})")


def with_clock_times(hypotheses: Hypotheses) -> Hypotheses:
    """The hypotheses, with each time that has minutes and "am" or "pm" written as "2:49 am".

    If the best one has an impossible time, and others have possible ones, only those others are kept.

    >>> with_clock_times(Hypotheses([Hypothesis("after 588 AM"), Hypothesis("after 518 AM")])).text
    'after 5:18 am'
    """
    edits = [list(_time_edits(hypothesis.text)) for hypothesis in hypotheses]
    if not any(edits):
        return hypotheses
    kept = list(zip(hypotheses, edits, strict=True))
    if None in edits[0]:
        kept = [(hypothesis, found) for hypothesis, found in kept if found and None not in found] or kept
    return Hypotheses(_rewritten(hypothesis, list(filter(None, found))) for hypothesis, found in kept)


def _time_edits(text: str) -> Iterator[Edit | None]:
    """One for each number before "am" or "pm". It is None if no clock shows that number."""
    for found in _TWELVE_HOUR.finditer(text):
        starts = [part.start() for part in _PART.finditer(text, *found.span("dial"))]
        edits = (_time_edit(found, start) for start in starts)  # in "for two 7:30 pm", the time starts late
        yield next(filter(None, edits), None)


def _time_edit(found: re.Match[str], start: int) -> Edit | None:
    dial = found.string[start : found.end("dial")].lower()
    tokens = digits.groups() if (digits := _RUN_TOGETHER.fullmatch(dial)) else tuple(re.findall(r"\w+", dial))
    time = read_time(tokens)
    if time is None or time.hour > 12 or ("," in dial and 10 <= time.minute <= 12):  # "a table for 2, 10 pm"
        return None
    written = f"{time.hour}:{time.minute:02} {found['half'].lower()}m"
    return Edit(start, found.end(), written if len(tokens) > 1 else found.string[start : found.end()])


def _rewritten(hypothesis: Hypothesis, edits: Sequence[Edit]) -> Hypothesis:
    """A word that was part of a time then spans all of it."""

    def growth_before(offset: int) -> int:
        return sum(len(edit.words) - (edit.end - edit.start) for edit in edits if edit.end <= offset)

    def moved(word: Word) -> Word:
        touched = [edit for edit in edits if edit.start < word.end and word.start < edit.end]
        start = min([word.start, *(edit.start for edit in touched)])
        end = max([word.end, *(edit.end for edit in touched)])
        return replace(word, start=start + growth_before(start), end=end + growth_before(end))

    return hypothesis._replace(text=edited(hypothesis.text, edits), words=tuple(map(moved, hypothesis.words)))
