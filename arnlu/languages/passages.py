"""Reads the numerals of a passage in the way that the other transcript bears out."""

import re
from itertools import accumulate

from arnlu.languages.detection import detect_language
from arnlu.languages.number_words import NumberWords, letters_of, number_words
from arnlu.languages.numerals import Numeral, numerals_in
from arnlu.languages.reader import TRIED_LANGUAGES, PassageReading, Respelling

_HAN = "\u3005-\u3007\u3400-\u9fff"
WORD = re.compile(rf"[{_HAN}]|(?:(?![{_HAN}])[^\W\d_][\u0300-\u036f]*)+")
_HAS_HAN = re.compile(f"[{_HAN}]")
_FALSE_FRIENDS = re.compile(r"\b(?:cent|dos|due|elf|mil|null|once|quince|seize|sept|un|zero)\b", re.IGNORECASE)


class _Transcript:
    """Its letters with no spaces, so that "drei und zwanzig" holds "dreiundzwanzig"."""

    def __init__(self, text: str) -> None:
        words = [letters_of(word) for word in WORD.findall(text)]
        self._letters = "".join(words)
        self._edges = {0, *accumulate(map(len, words))}

    def support(self, reading: str) -> int:
        """The number of the reading's letters, if it is there as whole words."""
        letters = letters_of(reading)
        start = -1
        while (start := self._letters.find(letters, start + 1)) >= 0:
            if start in self._edges and start + len(letters) in self._edges:
                return len(letters)
        return 0

    def choose(self, numeral: Numeral) -> str:
        return max(numeral.readings, key=self.support)


def read_passage(gold: str, asr: str, language: str) -> PassageReading:
    """The numbers of both transcripts. There are none in a language that CLDR has no rules for."""
    if not (words := number_words(language)):
        return PassageReading(language, [], [])
    return PassageReading(language, _respellings(gold, asr, words), _respellings(asr, gold, words))


def read_unknown_passage(context: str, gold: str, asr: str, detected: str | None) -> PassageReading | None:
    """In the language whose number words are there, or else in that which was `detected`. None for English."""
    likely = [detected] if detected else []
    tried = [*likely, *(["zh"] if _HAS_HAN.search(gold + asr) else TRIED_LANGUAGES)]
    sides = (gold, _Transcript(asr)), (asr, _Transcript(gold))
    best, most_support = detected, 0
    for words in filter(None, map(number_words, tried)):
        support = sum(
            max(map(other.support, numeral.readings)) for text, other in sides for numeral in numerals_in(text, words)
        )
        if support > most_support:
            best, most_support = words.language, support
        if support and words.language == detected:
            break
    if best is None and _HAS_HAN.search(context):
        return read_passage(gold, asr, "zh")
    # Numbers that are also English words count only where the text does not look English.
    is_doubtful = detected is None and most_support <= sum(map(len, _FALSE_FRIENDS.findall(f"{gold} {asr}")))
    if best is None or (is_doubtful and detect_language([context], guess=True) == "en"):
        return None
    return read_passage(gold, asr, best)


def _respellings(text: str, other_text: str, words: NumberWords) -> list[Respelling]:
    """Its numerals; and its number words as they are, so that a span does not stop among them."""
    other = _Transcript(other_text)
    found = [(numeral.start, numeral.end, other.choose(numeral)) for numeral in numerals_in(text, words)]
    taken = {index for start, end, _ in found for index in range(start, end)}
    spelt = (word for word in WORD.finditer(text) if word.start() not in taken and words.parts(letters_of(word[0])))
    return sorted([*found, *((*word.span(), word[0]) for word in spelt)])
