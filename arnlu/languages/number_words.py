"""Whole numbers in words, by the rules that Unicode's CLDR has for each language.

CLDR only spells numbers. To read one, its value is guessed by adding up its words, and is kept only if CLDR spells
that value with those words.
"""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property, lru_cache

from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from arnlu.languages.phrasebook import PHRASEBOOKS, Phrasebook

MOST_DIGITS = 15
_SCALES = 100, 1000, 10**4, 10**6, 10**8, 10**9  # that some language has a word for
_YEARS = range(1100, 2000)  # that may be said in hundreds
_LARGEST_ORDINAL = 100  # that is read
_USUAL_RULES = "spellout-cardinal", "spellout-ordinal-masculine"  # where a language has them
_SPECIAL_RULES = "financial", "days"
_NOT_SPOKEN = re.compile(r"[\s\-\u00ad\u0300-\u036f]")


def letters_of(words: str) -> str:
    """Without case, accents, spaces and hyphens, in which writers of a number differ.

    >>> letters_of("Vingt-et-un"), letters_of("fünf und dreißig")
    ('vingtetun', 'funfunddreissig')
    """
    return _NOT_SPOKEN.sub("", unicodedata.normalize("NFKD", words.casefold()))


class NumberWords:
    """One language's. Get it from `number_words`."""

    def __init__(self, language: str, engine: RbnfEngine) -> None:
        self.language, self._engine = language, engine
        self.phrasebook = PHRASEBOOKS.get(language, Phrasebook())
        self.spell = lru_cache(maxsize=1 << 14)(self._spell)
        """Each way to say a number, the usual one first: `spell(21)`, or `spell(21, FormatPurpose.ORDINAL)`."""

    def _spell(self, number: int | str, purpose: FormatPurpose = FormatPurpose.CARDINAL) -> tuple[str, ...]:
        try:
            result = self._engine.format_number(number, purpose)
        except (RbnfError, ValueError):  # the language has no such rules
            return ()
        by_rules = result.text_by_ruleset
        usual = next((by_rules[rules] for rules in _USUAL_RULES if rules in by_rules), result.text)
        everyday = (words for rules, words in by_rules.items() if not rules.endswith(_SPECIAL_RULES))
        forms = dict.fromkeys([usual, *everyday])
        for spelt, also in self.phrasebook.variants:
            forms |= dict.fromkeys([re.sub(spelt, also, form) for form in forms])
        return tuple(form.lower() for form in forms if form and not any(map(str.isdigit, form)))

    def ordinals(self, number: int) -> tuple[str, ...]:
        return self.spell(number, FormatPurpose.ORDINAL)

    def years(self, number: int) -> tuple[str, ...]:
        return self.spell(number, FormatPurpose.YEAR)

    @cached_property
    def space(self) -> str:
        """What stands between words: nothing, in a script that has no spaces."""
        return " " if " " in self.spell(-2)[0] else ""

    @cached_property
    def minus_words(self) -> list[str]:
        return self._extra_words(self.spell(-7), "", self.spell(7)[0])

    @cached_property
    def point_words(self) -> list[str]:
        return self._extra_words(self.spell("7.7"), self.spell(7)[0], self.spell(7)[0])

    @staticmethod
    def _extra_words(phrases: tuple[str, ...], before: str, after: str) -> list[str]:
        return list(dict.fromkeys(phrase.removeprefix(before).removesuffix(after).strip() for phrase in phrases))

    @cached_property
    def _parts(self) -> dict[str, int]:
        """What numbers are made of, such as "vingtetun", "doscientos" and "millionen", with their values."""
        parts = {
            letters_of(form): number for number in (*range(100), *range(100, 1000, 100)) for form in self.spell(number)
        }
        ones, sevens = (list(map(letters_of, self.spell(number))) for number in (1, 7))
        for scale in _SCALES:
            for number, multipliers in (scale, ones), (7 * scale, sevens), (scale + 7, ones):
                for word in map(letters_of, self.spell(number)):
                    rests = [word.removeprefix(start) for start in multipliers if word.startswith(start)] or [word]
                    names = (rest.removesuffix(sevens[0]) for rest in rests)
                    parts |= {name: scale for name in names if name and _split(name, parts) is None}
        return parts

    @cached_property
    def _part_pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(sorted(map(re.escape, self._parts), key=len, reverse=True)))

    def begins_number(self, letters: str) -> bool:
        return self._part_pattern.match(letters) is not None

    def parts(self, letters: str) -> list[int]:
        """The values of the number words that make up the whole of `letters`, if they do."""
        found = self._part_pattern.findall(letters) if self.begins_number(letters) else []
        if "".join(found) != letters:  # the longest word is not always the right one: "ein|sieben" begins with "eins"
            found = _split(letters, self._parts) or [] if found else []
        return [self._parts[part] for part in found]

    def read(self, letters: str) -> int | None:
        """The value of `letters_of` some words, if they are one number."""
        if not (parts := self.parts(letters)):
            return None
        terms: list[int] = []
        for part in parts:
            if 10 < part < 20 and terms[-1:] == [1]:  # Chinese has "one ten one" within a larger number
                terms.pop()
            multiplier = 0
            while terms and terms[-1] < part and str(part).rstrip("0") == "1":
                multiplier += terms.pop()
            terms.append((multiplier or 1) * part)
        number = sum(terms)
        if number >= 10**MOST_DIGITS:
            return None
        forms = (*self.spell(number), *(self.years(number) if number in _YEARS else ()))
        return number if letters in map(letters_of, forms) else None

    @cached_property
    def ordinal_values(self) -> dict[str, int]:
        """By their `letters_of`."""
        return {letters_of(form): number for number in range(1, _LARGEST_ORDINAL + 1) for form in self.ordinals(number)}


def _split(letters: str, words: dict[str, int]) -> list[str] | None:
    """`letters` as a sequence of the words, or None."""
    splits: dict[int, list[str]] = {0: []}
    for start, end in _stretches(len(letters)):
        if start in splits and end not in splits and letters[start:end] in words:
            splits[end] = [*splits[start], letters[start:end]]
    return splits.get(len(letters))


def _stretches(length: int, longest: int = 24) -> Iterator[tuple[int, int]]:
    return ((start, end) for start in range(length) for end in range(start + 1, min(start + longest, length) + 1))


@cache
def number_words(language: str) -> NumberWords | None:
    """For a code such as "de". None if CLDR has no rules for the language.

    >>> number_words("de").spell(23), number_words("fr").read("quatrevingtdixsept")
    (('dreiundzwanzig',), 97)
    """
    with suppress(ValueError):
        words = NumberWords(language, RbnfEngine.for_language(language))
        if words.spell(7) and words.spell(-2):
            return words
    return None
