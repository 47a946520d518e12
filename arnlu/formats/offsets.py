"""Offsets that a tool may have counted in another way than records do.

JavaScript and .NET count UTF-16 units, of which an emoji has two. A browser may also show CR LF as one character.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence

from arnlu.formats.markup import is_unspaced

Span = tuple[int, int]

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_IRREGULAR = re.compile("[\U00010000-\U0010ffff]|\r\n")


class _Counting:
    """One way to count along a text."""

    def __init__(self, text: str, *, utf16: bool, crlf_as_one: bool = False) -> None:
        self._length = len(text)
        self._starts: list[int] = []  # of the irregular characters, as counted
        self._shifts = [0]  # how far the count is ahead of the code points, after each of them
        for match in _IRREGULAR.finditer(text):
            is_crlf = match[0] == "\r\n"
            if crlf_as_one if is_crlf else utf16:
                self._starts.append(match.start() + self._shifts[-1])
                self._shifts.append(self._shifts[-1] + (-1 if is_crlf else 1))

    def span(self, start: int, end: int) -> Span | None:
        """In code points, or None if it lies outside the text or halves a character."""
        first, last = self._index(start), self._index(end)
        return None if first is None or last is None or not 0 <= first < last <= self._length else (first, last)

    def _index(self, offset: int) -> int | None:
        before = bisect_left(self._starts, offset)
        if before and self._starts[before - 1] == offset - 1 and self._shifts[before] > self._shifts[before - 1]:
            return None
        return offset - self._shifts[before]


class Offsets:
    """Turns a tool's offsets into one text into code points.

    A tool's versions differ, and labels that were imported into it keep the counting of whatever made them. So unless
    `is_certain`, the usual counting gives way to one that fits the entity's words, or the edges of words, better.

    Example:
        >>> Offsets("🙂 Oslo", utf16=True).span(3, 7)
        (2, 6)
    """

    def __init__(self, text: str, *, utf16: bool, is_certain: bool = False) -> None:
        self._text = text
        self._countings: Sequence[_Counting] = ()
        if "\r\n" in text or (not text.isascii() and _ASTRAL.search(text)):
            ways = [(utf16, False), (not utf16, False), (utf16, True), (not utf16, True)]
            self._countings = [
                _Counting(text, utf16=units, crlf_as_one=crlf) for units, crlf in (ways[:1] if is_certain else ways)
            ]

    def span(self, start: int, end: int, words: str | None = None) -> Span | None:
        """None if no counting gives a part of the text, or gives the `words` that the tool saved."""
        text = self._text
        if not self._countings:
            fits = 0 <= start < end <= len(text) and (words is None or _is_same(text[start:end], words))
            return (start, end) if fits else None
        spans = [span for counting in self._countings if (span := counting.span(start, end))]
        if words is not None:
            spans = [span for span in spans if _is_same(text[span[0] : span[1]], words)]
        return min(spans, key=self._ragged_edges, default=None)

    def _ragged_edges(self, span: Span) -> int:
        start, end = span
        text = self._text
        return text[start].isspace() + text[end - 1].isspace() + _is_in_word(text, start) + _is_in_word(text, end)


def _is_in_word(text: str, index: int) -> bool:
    """Never in Chinese and its like, where the edges of words do not show."""
    pair = text[index - 1 : index + 1] if index else ""
    return len(pair) == 2 and pair.isalnum() and not any(map(is_unspaced, pair))


def _is_same(found: str, words: str) -> bool:
    """Label Studio trims the words that it saves, and writes a line end in them as a backslash and an n."""
    return found == words or found.replace("\\n", " ").split() == words.replace("\\n", " ").split()
