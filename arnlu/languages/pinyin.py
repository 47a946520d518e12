"""Compares Chinese phrases by their pinyin."""

import re

from arnlu import _core

_RETROFLEX_OR_VELAR = re.compile("(?<=[zcs])h|(?<=n)g$")  # which many speakers do not say


def has_chinese(text: str) -> bool:
    return not text.isascii() and any(_core.pinyin(ord(character)) for character in text)


def with_pinyin(text: str) -> str:
    """Each character after its pinyin, so that an edit distance counts both.

    >>> with_pinyin("王芳A")
    'wang王fang芳A'
    """
    return "".join(_core.pinyin(ord(character)) + character for character in text)


def likeness_of_changes(first: str, second: str) -> float:
    """How alike in sound the characters are that two phrases do not share, from 0 to 1.

    >>> likeness_of_changes("第二医院", "第三医院"), likeness_of_changes("十佳装", "石家庄")
    (0.0, 1.0)
    """
    from rapidfuzz.distance import Indel, Levenshtein  # most commands start sooner without it

    said = heard = ""
    for block in Levenshtein.opcodes(first, second):
        if block.tag != "equal":
            said += first[block.src_start : block.src_end]
            heard += second[block.dest_start : block.dest_end]
    return Indel.normalized_similarity(_sounds(said), _sounds(heard))


def _sounds(text: str) -> str:
    return "".join(_RETROFLEX_OR_VELAR.sub("", _core.pinyin(ord(character))) or character for character in text)
