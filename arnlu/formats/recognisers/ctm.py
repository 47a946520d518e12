"""NIST's CTM: a timed word on each line."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from msgspec.structs import replace

from arnlu.formats.base import Format, Options, read_lines
from arnlu.formats.recognisers.rows import recording_rows
from arnlu.formats.recognisers.segments import Alternative, Segment, TimedWord, joined_text
from arnlu.records import Row
from arnlu.records.files import display_name

_NON_WORDS = frozenset({"@", "<eps>", "<s>", "</s>", "<sil>", "!sil", "<b>", "<blank>"})
_NO_VALUE = frozenset({"NA", "<NA>", "null", "unknown", ""})


@dataclass
class _Channel:
    first_line: int
    speaker: str | None  # of the words that name none
    words: list[TimedWord] = field(default_factory=list)  # apart from those in SCTK's sets of alternatives
    alternations: list[Segment] = field(default_factory=list)
    open_sets: list[list[list[TimedWord]]] = field(default_factory=list)  # each with its alternatives so far
    last_start: float = 0.0

    def add(self, columns: Sequence[str]) -> None:
        _, _, start, duration, text, *others = columns
        lowered = text.lower()
        if lowered == "<alt_begin>":
            self.open_sets.append([[]])
        elif lowered == "<alt>":
            self.open_sets[-1].append([])
        elif lowered == "<alt_end>":
            self._close(*self.open_sets.pop())
        elif text and lowered not in _NON_WORDS:
            word = TimedWord(text, self.last_start, None, None, self.speaker)  # with no time, it follows the last
            if start != "*":
                word.start = self.last_start = float(start)
                word.end = round(word.start + float(duration), 6)
                if not math.isfinite(word.end):
                    raise ValueError(start)
            if others and others[0].replace(".", "", 1).isdecimal():
                word.confidence = float(others[0])
            if len(others) > 2 and others[2] not in _NO_VALUE:  # after the word's type
                word.speaker = others[2]
            (self.open_sets[-1][-1] if self.open_sets else self.words).append(word)

    def _close(self, first: list[TimedWord], *others: list[TimedWord]) -> None:
        if self.open_sets:  # of a set inside another, only the first alternative is kept
            self.open_sets[-1][-1] += first
            return
        alternatives = [Alternative(joined_text(word.text for word in other)) for other in others]
        start = first[0].start if first else self.last_start
        self.alternations.append(Segment(None, first, start, alternatives=alternatives))

    def segments(self, name: str) -> list[Segment]:
        if not self.alternations:
            return [Segment(None, sorted(self.words, key=attrgetter("start")), channel=name)]
        segments = [*(Segment(None, [word], word.start) for word in self.words), *self.alternations]
        return [replace(segment, start=None, channel=name) for segment in sorted(segments, key=attrgetter("start"))]


def read_ctm(path: str, options: Options) -> Iterator[Row]:
    """A row for each channel of each recording; or for each turn, with the channels as speakers."""
    file = display_name(path)
    recordings: dict[str, dict[str, _Channel]] = {}
    for number, line in read_lines(path, options):
        columns = [column.strip() for column in line.strip().split("\t")] if line.count("\t") >= 4 else line.split()
        if not any(columns) or columns[0].startswith(";;"):
            continue
        try:
            channels = recordings.setdefault(columns[0], {})
            if columns[1] not in channels:
                channels[columns[1]] = _Channel(number, columns[1] if options.turns else None)
            channels[columns[1]].add(columns)
        except (ValueError, IndexError):
            cause = f"not a line of CTM: {line.strip()[:60]!r}."
            raise Row({}, file, number).error(cause, "It needs: recording channel start duration word.") from None
    for recording, channels in recordings.items():
        parts = [channels] if options.turns else [{name: channel} for name, channel in channels.items()]
        for part in parts:
            name, first = next(iter(part.items()))
            where = Row({"id": f"{recording}-{name}" if len(parts) > 1 else recording}, file, first.first_line)
            if any(channel.open_sets for channel in part.values()):
                raise where.error("the recording has an <ALT_BEGIN> with no <ALT_END>.")
            segments = [segment for name, channel in part.items() for segment in channel.segments(name)]
            yield from recording_rows(where, segments, options)


CTM = Format(read_ctm, ("*.ctm",))
