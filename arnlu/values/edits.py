"""Replacements in a transcript, and what they do to the fields that point into it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from arnlu.records import Record, Row, replacing_asr
from arnlu.records.hypotheses import Word
from arnlu.records.times import with_times


class Replacement(NamedTuple):
    start: int
    end: int
    text: str
    score: float
    min_score: float = 0.0  # that it needs to be made


class _Span(msgspec.Struct):
    start: int
    end: int


class _Pointers(msgspec.Struct):
    asr_words: list[Word] | None = None
    asr_entities: list[_Span] | None = None
    corrections: list[_Span] | None = None


class EditedText:
    """`old` with some replacements, which are in order and do not overlap."""

    def __init__(self, old: str, replacements: Sequence[Replacement]) -> None:
        self.old = old
        self.replacements = replacements
        self._starts = [replacement.start for replacement in replacements]
        self._ends = [replacement.end for replacement in replacements]
        self._shifts = [0]  # how far the text moves, after each number of replacements
        parts = []
        copied = 0
        for start, end, text, *_ in replacements:
            parts += [old[copied:start], text]
            copied = end
            self._shifts.append(self._shifts[-1] + len(text) - (end - start))
        self.new = "".join(parts) + old[copied:]

    def carry(self, start: int, end: int) -> tuple[int, int, bool]:
        """Where a span is now, and whether it was edited. A span that has part of a replacement gets all of it."""
        first, last = bisect_right(self._ends, start), bisect_left(self._starts, end)
        if first >= last:
            return start + self._shifts[first], end + self._shifts[first], False
        start, end = min(start, self._starts[first]), max(end, self._ends[last - 1])
        return start + self._shifts[first], end + self._shifts[last], True


def changed_fields(row: Row, asr: EditedText, nbest: Sequence[str]) -> Record:
    """The changes that give a row its edited `asr` and `nbest`, for `with_fields`."""
    for name, spans in msgspec.structs.asdict(row.parse(_Pointers)).items():
        if not all(0 <= span.start <= span.end <= len(asr.old) for span in spans or ()):
            raise row.error(f'an entry of "{name}" lies outside "asr".', '"start" and "end" count characters.')
    fields = row.fields
    changes: Record = {"asr": asr.new, "corrections": _corrections(fields.get("corrections") or [], asr)}
    if fields.get("nbest") is not None:
        changes["nbest"] = list(nbest)
    changes["asr_scores"] = fields.get("asr_scores")  # each hypothesis is still the same guess, better spelt
    if fields.get("asr_words") is not None:
        changes["asr_words"] = _words(fields["asr_words"], asr)
    # An entity that was dropped may be in the new text, and only label transfer can tell.
    if fields.get("asr_entities") is not None and not fields.get("dropped"):
        changes["asr_entities"] = [_entity(entity, asr) for entity in fields["asr_entities"]]
        if words := changes.get("asr_words"):
            changes["asr_entities"] = with_times(changes["asr_entities"], msgspec.convert(words, list[Word]))
        changes["dropped"] = fields.get("dropped")
    return replacing_asr(changes)


def _corrections(earlier: Sequence[Record], asr: EditedText) -> list[Record]:
    corrections: list[Record] = []
    for correction in earlier:
        start, end, is_edited = asr.carry(correction["start"], correction["end"])
        if not is_edited:
            corrections.append({**correction, "start": start, "end": end})
    for old_start, old_end, _, score, _ in asr.replacements:
        start, end, _ = asr.carry(old_start, old_end)
        corrections.append({"start": start, "end": end, "heard": asr.old[old_start:old_end], "score": round(score, 4)})
    return sorted(corrections, key=lambda correction: correction["start"])


def _words(words: Sequence[Record], asr: EditedText) -> list[Record]:
    """The words of one replacement become one entry, which lasts as long as they all did."""
    carried: list[Record] = []
    for word in words:
        start, end, is_edited = asr.carry(word["start"], word["end"])
        moved: dict[str, Any] = {**word, "start": start, "end": end}
        if is_edited:
            moved.pop("confidence", None)  # the recogniser's, in another word
        if not (is_edited and carried and carried[-1]["start"] <= start < carried[-1]["end"]):
            carried.append(moved)
            continue
        merged = carried[-1]
        merged["end"] = max(merged["end"], end)
        if times := [entry["time"] for entry in (merged, word) if entry.get("time")]:
            merged["time"] = [min(time[0] for time in times), max(time[1] for time in times)]
    return carried


def _entity(entity: Record, asr: EditedText) -> Record:
    start, end, is_edited = asr.carry(entity["start"], entity["end"])
    moved = {**entity, "start": start, "end": end}
    if is_edited:
        moved.pop("score", None)  # how well the old words matched the gold ones
        if "text" in moved:
            moved["text"] = asr.new[start:end]
    return moved
