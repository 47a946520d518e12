"""Reads numerals aloud in a language other than English: "-3,5 %" is "minus drei komma fünf prozent"."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from arnlu.languages.number_words import MOST_DIGITS, NumberWords

_POINT_LANGUAGES = "zh", "ja", "ko", "th", "hi", "he"  # most others have a decimal comma
_LONGEST_NUMERAL = 64  # characters
_MOST_COUNTED_DIGITS = 6  # a longer numeral with no separators is most often dictated
_HAN = "\u3400-\u9fff"

NUMERAL = re.compile(
    rf"""(?:(?<![^\s(=:，、{_HAN}])(?<!\d[{_HAN}])(?P<minus>[-−–]))?
    (?P<before>[€$£¥￥])?
    (?:
        (?<![\d.,:])(?P<hour>[01]?\d|2[0-4])
            (?: [:：h](?=\d\d) | \ h\ (?=\d\d) | \.(?=\d\d\ ?[Uu]hr) | h\b )
            (?P<minute>[0-5]\d)?(?![.,:]?\d)(?:\ ?[Uu]hr\b)?
      | (?P<digits>
            (?<![\d.,])[1-9]\d{{0,2}}(?:[\u00a0\u202f]\d{{3}}|\ 0\d\d)+(?:,\d+)?(?!\d)
          | (?<![\d.,])[1-9]\d{{0,2}}(?:(?:\.\d{{3}})+(?:,\d+)?|(?:,\d{{3}})+(?:\.\d+)?)(?![.,]?\d)
          | (?<!\d[.,])\d+[.,]\d+(?![.,]?\d)
          | \d+
        )
        (?: (?P<ordinal>\.?[ºª]|(?:er|re|ère|e|ème|s?te[mnrs]?)\b) | \s?(?P<after>[%％€$£°])(?!\d) )?
    )""",
    re.VERBOSE,
)
_PLAIN_SIGNS = str.maketrans("％￥", "%¥")


class Numeral(NamedTuple):
    start: int
    end: int
    readings: tuple[str, ...]  # the usual one first


def numerals_in(text: str, words: NumberWords) -> Iterator[Numeral]:
    """The numerals of a text, each with its sign, its unit if that is a mark, and the ways to say them.

    >>> [numeral.readings[0] for numeral in numerals_in("um 7:30 Uhr auf -3,5°", number_words("de"))]
    ['sieben uhr dreißig', 'minus drei komma fünf grad']
    """
    for found in NUMERAL.finditer(text):
        # German writes "3. Mai", though the mark may also be a full stop.
        following = text[found.end() : found.end() + 3]
        has_dot = following.startswith(".") and words.phrasebook.ordinal == "{}."
        if len(found[0]) <= _LONGEST_NUMERAL and (readings := _readings(found[0], words, has_dot, len(following) == 3)):
            yield Numeral(*found.span(), readings)


@lru_cache(maxsize=1 << 14)
def _readings(numeral: str, words: NumberWords, has_dot: bool, is_followed: bool) -> tuple[str, ...]:
    found = NUMERAL.fullmatch(numeral)
    assert found is not None
    if found["hour"]:
        forms = spoken_times(int(found["hour"]), int(found["minute"] or 0), words)
    else:
        forms = _amounts(found["digits"], words)
        if (found["ordinal"] or has_dot) and found["digits"].isdecimal() and len(found["digits"]) <= MOST_DIGITS:
            ordinals = words.ordinals(int(found["digits"]))
            is_likely = found["ordinal"] or (is_followed and len(found["digits"]) <= 2)
            forms = [*ordinals, *forms] if is_likely else [*forms, *ordinals]
    if sign := found["before"] or found["after"]:
        forms = _with_unit(found["digits"] or "", forms, sign.translate(_PLAIN_SIGNS), words)
    if found["minus"]:
        forms = [words.space.join(pair) for pair in product(words.minus_words, forms)]
    return tuple(dict.fromkeys(forms))


def spoken_times(hour: int, minute: int, words: NumberWords) -> list[str]:
    """By the hour as it is written, and then by the twelve-hour clock."""
    times = words.phrasebook.times
    general = times.get(None, ("{h}" + words.space + "{m}",))
    templates = (*general, *times.get(minute, ())) if minute else (*times.get(0, ()), "{h}")
    return [
        template.format(h=spoken_hour, m=spoken_minute, next=spoken_hour)
        for said_hour in dict.fromkeys([hour, hour % 12 or 12])
        for template in templates
        for spoken_hour in words.spell(said_hour % 12 + 1 if "{next}" in template else said_hour)
        for spoken_minute in words.spell(minute)
    ]


def _amounts(digits: str, words: NumberWords) -> list[str]:
    if digits.isdecimal():
        return _integers(digits, words)
    forms: list[str] = []
    for whole, fraction in _interpretations(re.sub(r"\s", "", digits), words.language):
        counts = words.spell(int(whole)) if len(whole) <= MOST_DIGITS else ()
        if not fraction:
            forms += counts
            continue
        fractions = dict.fromkeys([*_dictated(fraction, 1, words), *_integers(fraction, words)])
        forms += map(words.space.join, product(counts, words.point_words, fractions))
    return forms


def _interpretations(digits: str, language: str) -> list[tuple[str, str]]:
    """The digits before and after the decimal mark. "1.200" may be either language's, and has both."""
    *groups, last = re.split("[.,]", digits)
    marks = re.findall("[.,]", digits)
    as_whole, as_decimal = ("".join(groups) + last, ""), ("".join(groups), last)
    if not marks or (len(marks) > 1 and marks[0] == marks[-1]):
        return [as_whole]
    if len(marks) > 1 or len(last) != 3 or len(groups[0]) > 3 or groups[0] == "0":
        return [as_decimal]
    is_decimal_mark = (marks[0] == ".") == (language in _POINT_LANGUAGES)
    return [as_decimal, as_whole] if is_decimal_mark else [as_whole, as_decimal]


def _integers(digits: str, words: NumberWords) -> list[str]:
    dictated = [*_dictated(digits, 1, words), *_dictated(digits, 2, words)] if len(digits) > 1 else []
    if len(digits) > MOST_DIGITS:
        return dictated
    counted = [*words.spell(int(digits)), *(words.years(int(digits)) if len(digits) == 4 else ())]
    is_dictated = len(digits) > _MOST_COUNTED_DIGITS or (len(digits) > 2 and int(digits[0]) == 0)
    return dictated + counted if is_dictated else counted + dictated


def _dictated(digits: str, group_size: int, words: NumberWords) -> list[str]:
    """A digit at a time, or in pairs as in France."""
    groups = [digits[start : start + group_size] for start in range(0, len(digits), group_size)]
    numbers = [int(part) for group in groups for part in (group if int(group[0]) == 0 else [group])]
    usual = words.space.join(words.spell(number)[0] for number in numbers)
    if words.language != "zh":
        return [usual]
    return [usual, usual.replace("零", "〇"), usual.replace("一", "幺")]


def _with_unit(digits: str, amounts: list[str], sign: str, words: NumberWords) -> list[str]:
    """A language with no phrasebook keeps the sign, which then matches no word."""
    templates = words.phrasebook.units.get(sign, ("{} " + sign,))
    forms = [template.format(amount) for template in templates for amount in amounts]
    if sign in "%°" or not (price := re.fullmatch(r"(\d{1,9})[.,](\d\d)", digits)):
        return forms
    units = [template.format(whole) for template in templates for whole in words.spell(int(price[1]))]
    cents = words.spell(int(price[2])) if int(price[2]) else ("",)
    return [words.space.join(pair).strip() for pair in product(units, cents)] + forms
