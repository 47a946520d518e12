"""Any text in characters that the model has, and the way back to what was written.

The model reads and writes lower case. An accented letter that it lacks loses its accent; any other character that it
lacks, or that the state's own syntax uses, is percent-encoded.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from itertools import accumulate

from arnlu.tasks.dst.vocabulary import Vocabulary

_RESERVED = ";=%<"  # "<" starts the names of special tokens
_JOINERS = "'\u2019-"  # labels often leave them out of the names they know, and a model then does so for new ones


class Alphabet(dict[int, str]):
    """A table for `str.translate`, filled as characters are met."""

    def __init__(self, writer: Vocabulary) -> None:
        self._writer = writer

    def __missing__(self, code: int) -> str:
        lower = chr(code).lower()
        bare = "".join(part for part in unicodedata.normalize("NFKD", lower) if not unicodedata.combining(part))
        if lower.isspace():
            form = " "
        elif (known := next((text for text in (lower, bare) if text and self._survives(text)), None)) is not None:
            form = known
        else:
            form = "".join(f"%{byte:02x}" for byte in lower.encode(errors="replace"))
        return self.setdefault(code, form)

    def _survives(self, text: str) -> bool:
        if any(char in _RESERVED or char.isspace() for char in text):
            return False
        return self._writer.text_of(self._writer.word_ids([f" a{text}"])[0]).strip() == f"a{text}"

    def plain(self, text: str) -> str:
        return " ".join(text.translate(self).split())

    def ids(self, text: str) -> list[int]:
        words = self._writer.word_ids([f" {word}" for word in text.translate(self).split()])
        return [token for word in words for token in word]

    def as_written(self, plain: str, text: str) -> str | None:
        """The part of `text` that reads as `plain`; failing that, as `plain` with apostrophes and hyphens put back."""
        text = " ".join(text.split())
        read = text.translate(self)
        if (start := read.find(plain)) < 0:
            if not any(mark in read for mark in _JOINERS):
                return None
            if not (found := re.search(f"[{_JOINERS}]?".join(map(re.escape, plain)), read)):
                return None
            start, plain = found.start(), found[0]
        ends = list(accumulate(len(self[ord(char)]) for char in text))
        part = text[bisect_right(ends, start) : bisect_left(ends, start + len(plain)) + 1]
        return part if self.plain(part) == plain else None
