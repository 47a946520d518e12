"""Tells the language of some text, with Compact Language Detector 2."""

import re
from collections import Counter
from collections.abc import Sequence

import pycld2

from arnlu.languages.codes import language_code

_SAMPLED_TEXTS = 1000
_SAMPLED_CHARACTERS = 500  # of each
_MAIN_SHARE = 0.75  # names and loan words are taken for other languages
# Transcribers' tags, such as "(noise)", are in English whatever was spoken. The detector refuses control characters.
_NOT_TEXT = re.compile(
    r"<[^<>]{0,40}>|\[[^\[\]]{0,40}\]|\([^()]{0,40}\)"
    r"|[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe-\U0001ffff\U0002fffe-\U0010ffff]"
)


def detect_language(texts: Sequence[str], *, guess: bool = False) -> str | None:
    """The language of nearly all of the text. None if it mixes languages, or is too short to tell by.

    Args:
        texts: Any number; an even sample of them is read.
        guess: Whether to name a language even for text that is too short to be sure of.

    >>> detect_language(["quel temps fera-t-il demain", "réveille-moi à sept heures"]), detect_language(["ok"])
    ('fr', None)
    """
    sample = (text[:_SAMPLED_CHARACTERS] for text in texts[:: len(texts) // _SAMPLED_TEXTS + 1])
    joined = _NOT_TEXT.sub(" ", " ".join(dict.fromkeys(sample)))
    percents = Counter[str]()
    for _, code, percent, _ in pycld2.detect(joined, isPlainText=True, bestEffort=guess)[2]:
        if percent and code != "un" and not code.startswith("xx"):  # unknown, or only the name of a script
            percents[language_code(code)] += percent
    return next((code for code, percent in percents.items() if percent >= _MAIN_SHARE * percents.total()), None)
