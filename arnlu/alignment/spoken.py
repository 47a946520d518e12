"""What was said in a phrase, however it was written down. Numbers and marks are read in English."""

import re
import unicodedata
from functools import lru_cache

from arnlu import _core

# Apostrophes and spaces are not spoken, but those between digits part two numbers.
_UNSPOKEN = re.compile(r"(?<!\d)[ '’]|[ '’](?!\d)")


def spoken_form(text: str, *, like: str = "") -> str:
    """`text` read aloud, in lower case: numbers, signs and the marks of an address become words.

    Most numerals have several readings. The usual one is chosen, unless `like`, another transcript of the same speech,
    bears out another.

    >>> spoken_form("Send -$5.50 to bo_nash@example.net")
    'send minus five point five zero dollars to bo underscore nash at example dot net'
    >>> spoken_form("2020"), spoken_form("2020", like="two thousand and twenty")
    ('twenty twenty', 'two thousand twenty')
    """
    return " ".join(_core.said_words(text, like))


def same_speech(first: str, second: str) -> bool:
    """Whether `arnlu wer --normalise` finds no error between two phrases.

    Use this, and not equality of spoken forms, to compare values. It allows for every reading of a numeral, and keeps
    apart numerals that are only read alike.

    >>> same_speech("7:30", "seven thirty"), same_speech("-5", "5"), same_speech("19:30", "1930")
    (True, False, False)
    """
    path = _core.align_words((first,), (second,), _core.SPOKEN, 1)[0]
    return not any(error in path for error in b"SDI")


@lru_cache(maxsize=1 << 14)
def spelling_key(text: str) -> str:
    """Equal for phrases that differ only in case, or in punctuation and spacing that are not spoken.

    >>> spelling_key("Joe's Wi-Fi."), spelling_key("-1.5"), spelling_key("20 1")
    ('joeswifi', '-1.5', '20 1')
    """
    words = " ".join(text[start:end] for start, end in _core.word_spans(text, _core.NORMALISED))
    return _UNSPOKEN.sub("", unicodedata.normalize("NFC", words.casefold())) or text
