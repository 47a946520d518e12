"""Numbers, ordinals and digit strings, read from words, from digits, or from a mix of the two.

The number words and their grammar are the aligner's. A value is guessed here by adding up its words, and is kept only
if the aligner reads it aloud as those words.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from arnlu.alignment.spoken import same_speech, spoken_form

Tokens = tuple[str, ...]

_SMALL = (*range(20), *range(20, 100, 10))
_POWERS = (2, 3, 6, 9, 12)
SMALL_NUMBERS = {spoken_form(str(number)): number for number in _SMALL}
SCALES = {spoken_form(f"{10**power:,}").split()[-1]: power for power in _POWERS}
CARDINAL_OF = {
    spoken_form(f"{number:,}th").split()[-1]: spoken_form(f"{number:,}").split()[-1]
    for number in (*_SMALL, *(10**power for power in _POWERS))
}
ZEROS = ("oh", "o", "nought")
REPEATS = {"double": 2, "triple": 3, "treble": 3}
SWAPPED_MARKS = str.maketrans(".,", ",.")  # 1,200.5 is 1.200,5 in much of Europe

_SIGNS = {"-": "-", "minus": "-", "negative": "-", "+": "+", "plus": "+"}
_FRACTIONS: dict[Tokens, str] = {
    ("and", "a", "half"): "5",
    ("and", "a", "quarter"): "25",
    ("and", "three", "quarters"): "75",
}
_SCALE_SUFFIXES = {"k": 3, "m": 6, "bn": 9}
_YEARS = range(1900, 2100)
_MOST_DIGITS = 15  # the aligner counts up to the trillions
_NUMERAL = re.compile(r"(0|[1-9][0-9]*|[1-9][0-9]{0,2}(?:,[0-9]{3})+|(?=\.))(?:\.([0-9]+))?")
_TOKEN = re.compile(
    r"""[0-9]+(?:[.,:][0-9]+)* | (?<!\w)\.[0-9]+  # a numeral with its inner marks
    | [^\W0-9_]+                                  # letters
    | (?<![^\W\d_])- | -(?!\w)                    # a hyphen, unless it only joins a word to the next
    | [^\s.,;!?'’"“”()-]                          # any other mark that may bear on the value""",
    re.VERBOSE,
)
_PLAIN_MINUS = str.maketrans("\u2212\u2013", "--")


class Number(NamedTuple):
    """Its digits as they were given, so that 3.10 stays 3.10. "Two million" has the whole part 2 and the power 6."""

    sign: str
    whole: str
    fraction: str = ""
    power: int = 0

    def expanded(self) -> "Number":
        whole = self.whole + self.fraction[: self.power].ljust(self.power, "0")
        return Number(self.sign, str(int(whole)), self.fraction[self.power :])

    def key(self) -> str:
        return self._replace(sign=self.sign.strip("+")).written("plain")

    def written(self, style: str) -> str:
        """The style is "plain" for 2500000, "grouped" for 2,500,000 or "scaled" for 2.5 million."""
        keeps_scale = style == "scaled" and self.power > SCALES["thousand"]
        sign, whole, fraction, power = self if keeps_scale else self.expanded()
        digits = whole if style == "plain" else f"{int(whole):,}"
        scale = "".join(f" {name}" for name, value in SCALES.items() if value == power)
        return f"{sign}{digits}{'.' if fraction else ''}{fraction}{scale}"


@lru_cache(maxsize=64)
def tokens_of(text: str) -> Tokens:
    """Words in lower case, numerals and marks. The punctuation of a sentence is left out."""
    return tuple(_TOKEN.findall(text.lower().translate(_PLAIN_MINUS)))


def is_digits(token: str) -> bool:
    return token.isascii() and token.isdigit()


def split_sign(tokens: Tokens) -> tuple[str, Tokens]:
    return (_SIGNS[tokens[0]], tokens[1:]) if tokens and tokens[0] in _SIGNS else ("", tokens)


def read_integer(tokens: Tokens) -> int | None:
    """A count with no sign, such as "a hundred and five" or "105"."""
    if len(tokens) == 1 and is_digits(tokens[0]) and len(tokens[0]) <= _MOST_DIGITS:
        return int(tokens[0])
    total = group = 0
    for token in tokens:
        if token in SMALL_NUMBERS:
            group += SMALL_NUMBERS[token]
        elif token == "hundred":
            group = 100 * (group or 1)
        elif token in SCALES:
            total += 10 ** SCALES[token] * (group or 1)
            group = 0
        elif token not in ("a", "and"):
            return None
    number = total + group
    return number if tokens and same_speech(" ".join(tokens), f"{number:,}") else None


def read_year(tokens: Tokens) -> int | None:
    years = [int(digits) for digits in digit_strings(tokens) if len(digits) == 4]
    return next((year for year in years if year in _YEARS), None)


def read_number(tokens: Tokens, *, is_amount: bool = False) -> Number | None:
    """Only in an amount of money does the "m" of "5m" stand for a million."""
    sign, tokens = split_sign(tokens)
    if tokens[:2] == ("half", "a"):
        tokens = ("0.5", *tokens[2:]) if tokens[2:] else ()
    if not tokens:
        return None
    power = SCALES.get(tokens[-1]) or (_SCALE_SUFFIXES.get(tokens[-1]) if is_amount else None)
    if power and (scaled := _read_decimal(tokens[:-1])) and (scaled[1] or len(scaled[0]) <= 3):
        return Number(sign, *scaled, power)
    decimal = _read_decimal(tokens)
    return Number(sign, *decimal) if decimal else None


def _read_decimal(tokens: Tokens) -> tuple[str, str] | None:
    """The digits before and after the point."""
    if len(tokens) == 1 and (numeral := _NUMERAL.fullmatch(tokens[0])):
        return numeral[1].replace(",", "") or "0", numeral[2] or ""
    if len(tokens) == 1 and is_digits(tokens[0]):
        return None  # 0142 is no count
    fraction = ""
    if tokens[-3:] in _FRACTIONS:
        tokens, fraction = tokens[:-3], _FRACTIONS[tokens[-3:]]
        if tokens and tokens[-1] in SCALES:
            return None  # "a million and a half" is not 1000000.5
    elif "point" in tokens:
        point = tokens.index("point")
        after = tokens[point + 1 :]
        fractions = digit_strings(after) if SCALES.keys().isdisjoint(after) else []
        if not fractions:
            return None
        tokens, fraction = tokens[:point], fractions[0]
        if not tokens or (len(tokens) == 1 and tokens[0] in ZEROS):
            return "0", fraction
    whole = read_integer(tokens)
    return None if whole is None else (str(whole), fraction)


def read_ordinal(tokens: Tokens) -> int | None:
    if len(tokens) == 2 and is_digits(tokens[0]) and tokens[1] in ("st", "nd", "rd", "th"):
        return read_integer(tokens[:1])
    if not tokens or tokens[-1] not in CARDINAL_OF or tokens[0] == "a":  # "a hundredth" is a fraction
        return None
    return read_integer((*tokens[:-1], CARDINAL_OF[tokens[-1]]))


def ordinal_suffix(number: int) -> str:
    return "th" if number % 100 // 10 == 1 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")


def digit_strings(tokens: Tokens) -> list[str]:
    """The digits of "oh one four two", "double four" or "nineteen 84".

    There are two readings where digits follow "hundred": "eight hundred five five" is 80055 or 8055.
    """
    if not SCALES.keys().isdisjoint(tokens) and (number := read_integer(tokens)) is not None:
        return [str(number)]
    groups = _digit_groups(tokens)
    if not groups or groups[0] in SCALES:
        return []
    as_zeros = "".join("0" * SCALES[group] if group in SCALES else group for group in groups)
    filled = ""
    for previous, group in zip(["", *groups], groups, strict=False):
        if previous in SCALES and group not in SCALES and group[0] != "0" and len(group) <= SCALES[previous]:
            filled = filled[: -len(group)]
        filled += "0" * SCALES[group] if group in SCALES else group
    return list(dict.fromkeys([as_zeros, filled]))


def _digit_groups(tokens: Sequence[str]) -> list[str] | None:
    """Digits, and the scale words among them."""
    groups: list[str] = []
    repeats = 1
    for previous, token in zip(["", *tokens], tokens, strict=False):
        if token in REPEATS and repeats == 1:
            repeats = REPEATS[token]
            continue
        group = "0" if token in ZEROS else str(SMALL_NUMBERS.get(token, token))
        if not (is_digits(group) or token in ("hundred", "thousand")) or (repeats > 1 and len(group) > 1):
            return None
        if SMALL_NUMBERS.get(previous, 0) >= 20 and 1 <= SMALL_NUMBERS.get(token, 0) <= 9:
            groups[-1] = groups[-1][0] + group
        else:
            groups.append(group * repeats)
        repeats = 1
    return groups if repeats == 1 else None
