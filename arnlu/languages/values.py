"""From a value in another language's words to digits: "quinze pour cent" is 15%."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import chain

from arnlu.languages.number_words import NumberWords, letters_of, number_words
from arnlu.languages.numerals import NUMERAL, numerals_in, spoken_times
from arnlu.languages.phrasebook import PHRASEBOOKS

_LONGEST_VALUE = 200  # characters
_FEWEST_DICTATED_DIGITS = 3
_CLOCK_ARTICLE = re.compile("^las?(?=.)")  # Spanish has "las siete"
_SENTENCE_MARKS = " .,;!?¡¿。，！？"


@lru_cache(maxsize=1 << 14)
def written_values(phrase: str, language: str) -> dict[str, str]:
    """By kind, the value that the whole of a phrase may stand for, with the marks that English has.

    The kinds are those of `arnlu.alignment.written.kinds`. The phrase may be in words, or be one numeral.

    >>> written_values("minus drei Komma fünf", "de"), written_values("七点半", "zh"), written_values("3,50 €", "fr")
    ({'number': '-3.5'}, {'time': '07:30'}, {'money': '€3.50'})
    """
    words = number_words(language)
    phrase = phrase.strip()
    if words is None or language not in PHRASEBOOKS or len(phrase) > _LONGEST_VALUE:
        return {}
    if any(map(str.isdigit, phrase)):
        return _of_numeral(phrase, words)
    return _of_letters(letters_of(phrase.strip(_SENTENCE_MARKS)).replace(",", ""), words)


def write_ordinal(digits: str, language: str) -> str:
    """As the language writes it: "3." in German, and "3e" in French."""
    return "1er" if (digits, language) == ("1", "fr") else PHRASEBOOKS[language].ordinal.format(digits)


def _of_numeral(phrase: str, words: NumberWords) -> dict[str, str]:
    """The numeral is read aloud, and then as any words are: "15 Prozent" is "fünfzehn Prozent"."""
    if (ordinal := re.fullmatch(r"\D?([0-9]{1,3})\D*", phrase)) and phrase == write_ordinal(ordinal[1], words.language):
        return {"ordinal": ordinal[1], **({"number": ordinal[1]} if phrase.endswith(".") else {})}
    phrase = phrase.rstrip(_SENTENCE_MARKS)
    numerals = list(numerals_in(phrase, words))
    if len(numerals) == 1 and (found := NUMERAL.fullmatch(phrase)) and found["hour"]:
        return {"time": f"{int(found['hour']):02}:{int(found['minute'] or 0):02}"}
    for start, end, readings in reversed(numerals):
        phrase = phrase[:start] + readings[0] + phrase[end:]
    return _of_letters(letters_of(phrase.strip(_SENTENCE_MARKS)), words)


def _of_letters(letters: str, words: NumberWords) -> dict[str, str]:
    values = {}
    sign = ""
    for minus in map(letters_of, words.minus_words):
        if letters.startswith(minus):
            sign, letters = "-", letters.removeprefix(minus)
    for unit, amount in _amounts_with_units(letters, words):
        if unit == "%":
            values["percentage"] = f"{sign}{amount}%"
        elif unit != "°":
            values["money"] = f"{sign}{unit}{amount}"
    if (number := _decimal(letters, words)) is not None:
        values["number"] = sign + number
    if sign:
        return values
    if ordinal := words.ordinal_values.get(letters):
        values["ordinal"] = str(ordinal)
    clock = _CLOCK_ARTICLE.sub("", letters)
    if (words.begins_number(clock) or clock.startswith(_time_openings(words))) and (time := _times(words).get(clock)):
        values["time"] = time
    digits = number if number and number.isdigit() else _dictated_digits(letters, words)
    if len(digits) >= _FEWEST_DICTATED_DIGITS:
        values["digits"] = digits
    return values


def _dictated_digits(letters: str, words: NumberWords) -> str:
    parts = words.parts(letters.replace("幺", "一"))
    return "".join(map(str, parts)) if all(part < 100 for part in parts) else ""


def _decimal(letters: str, words: NumberWords) -> str | None:
    if (number := words.read(letters)) is not None:
        return str(number)
    for point in map(letters_of, words.point_words):
        before, _, after = letters.partition(point)
        if after and (whole := words.read(before)) is not None and (fraction := _dictated_digits(after, words)):
            # Chinese reads a fraction a digit at a time, so 三点十五 is a time.
            return None if "十" in after else f"{whole}.{fraction}"
    return None


def _amounts_with_units(letters: str, words: NumberWords) -> Iterator[tuple[str, str]]:
    for unit, templates in words.phrasebook.units.items():
        for before, after in (letters_of(template).split("{}") for template in templates):
            if not letters.startswith(before) or after not in letters:
                continue
            spoken, _, rest = (
                letters.removeprefix(before).rpartition(after) if after else (letters[len(before) :], "", "")
            )
            if (amount := _decimal(spoken, words)) is None:
                continue
            if not rest:
                yield unit, amount
            elif unit != "%" and words.space and amount.isdigit() and (cents := words.read(rest)) and cents < 100:
                yield unit, f"{amount}.{cents:02}"


@cache
def _time_openings(words: NumberWords) -> tuple[str, ...]:
    """Such as "halb". They spare most phrases the making of `_times`."""
    templates = chain.from_iterable(words.phrasebook.times.values())
    return tuple(filter(None, (letters_of(template.partition("{")[0]) for template in templates)))


@cache
def _times(words: NumberWords) -> dict[str, str]:
    """By their letters. A bare number is no time, and an hour that is said as "seven" is 7 and not 19."""
    times: dict[str, str] = {}
    for hour in (*range(1, 24), 0):
        for minute in range(60):
            for letters in map(letters_of, spoken_times(hour, minute, words)):
                times.setdefault(letters, f"{hour:02}:{minute:02}")
    return {letters: time for letters, time in times.items() if words.read(letters) is None}
