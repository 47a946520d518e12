"""Learns from a label's training values which kinds of value it has, and how they are written."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

import msgspec

from arnlu.alignment.written import same_value
from arnlu.alignment.written.kinds import KINDS, readings
from arnlu.alignment.written.numbers import SMALL_NUMBERS, SWAPPED_MARKS, ordinal_suffix, read_year, tokens_of
from arnlu.alignment.written.times import NAMED_HOURS

_MOST_VALUES = 2000  # distinct ones, for each label
# The share of a label's values that must be of a kind. Names are at times numbers ("Seven") or look like codes ("U2").
_LEAST_SHARE = {"number": 0.1, "ordinal": 0.1, "digits": 0.1, "code": 0.5}
_LEAST_SHARE_OF_OTHERS = 0.03
_SPELT_KINDS = ("digits", "code")
_KINDS_OF_ANY_LANGUAGE = ("code", "email")  # where they are written in letters and marks
_CURRENCY_LAST = re.compile(r"[0-9]\s?[$€£¥]")
_GROUPED_BY_POINTS = re.compile(r"[1-9][0-9]{0,2}(\.[0-9]{3})+")
_DECIMAL_COMMA = re.compile(r"[0-9],[0-9]{1,2}(?![0-9])")
_HALF_OF_DAY = re.compile(r"(?<![a-z])[ap]\W*m\b", re.IGNORECASE)
_SEPARATORS = re.compile(r"[-\s()]")


class Notation(msgspec.Struct, frozen=True, omit_defaults=True):
    """How one label's values are written. It holds none of them."""

    styles: dict[str, str] = {}  # by kind, the commonest kind first
    layouts: dict[str, str] = {}  # of digit strings and codes, by their shape: {"AA9999": "AA-9999"}
    decimal_comma: bool = False  # these two only in a language other than English
    currency_last: bool = False

    def write(self, heard: str, language: str = "en") -> str:
        """The written form of a phrase; or the phrase itself, if it is not wholly and clearly one value."""
        if language == "en" or not self.styles:
            return self._write_english(heard, self.styles)
        from arnlu.languages.values import write_ordinal, written_values  # English starts sooner without it

        values = written_values(heard, language)
        name = next((name for name in self.styles if name in values), None)
        if name is None:
            return self._write_english(heard, self.styles.keys() & _KINDS_OF_ANY_LANGUAGE)
        if name == "ordinal":
            return write_ordinal(values[name], language)
        written = self._write_english(values[name], [name])
        if self.currency_last:
            written = re.sub(r"([$€£¥])(.*)", r"\2 \1", written)
        return written.translate(SWAPPED_MARKS) if self.decimal_comma else written

    def _write_english(self, heard: str, kinds: Collection[str]) -> str:
        by_kind = readings(heard) if kinds else {}
        for name, style in self.styles.items():
            if name not in kinds:
                continue
            values = by_kind.get(name, ())
            if len(values) > 1 and name in _SPELT_KINDS:
                values = [value for value in values if _shape(value) in self.layouts]
            if name == "digits" and "number" in self.styles and _may_be_two_counts(heard):
                continue
            if len(values) == 1:
                written = KINDS[name].write(values[0], style)
                if name in _SPELT_KINDS:
                    written = self._laid_out(written)
                return written if same_value(heard, written) else heard
        return heard

    def _laid_out(self, written: str) -> str:
        layout = self.layouts.get(_shape(written))
        if layout is None:
            return written
        characters = iter(_SEPARATORS.sub("", written))
        return "".join(mark if _SEPARATORS.match(mark) else next(characters) for mark in layout)


def written_forms(heard: str) -> list[str]:
    """Every way to write a phrase, of any kind and in any style. Most phrases have none.

    >>> written_forms("a b one two")
    ['AB12', 'ab12']
    """
    forms = (
        KINDS[name].write(value, style)
        for name, values in readings(heard).items()
        for value in values
        for style in KINDS[name].styles
    )
    return list(dict.fromkeys(forms))


def _may_be_two_counts(heard: str) -> bool:
    """As in "three, four people"."""
    tokens = tokens_of(heard)
    return len(tokens) == 2 and all(0 < SMALL_NUMBERS.get(token, 0) < 10 for token in tokens)


def _layout(text: str) -> str:
    return re.sub("[0-9]", "9", re.sub("[A-Za-z]", "A", text))


def _shape(text: str) -> str:
    return _SEPARATORS.sub("", _layout(text))


def learn_notation(values: Mapping[str, int], language: str = "en") -> Notation:
    """From a label's training values, each with the number of times that it occurs."""
    if language == "en":
        return _learn_english(values)
    in_english = Counter[str]()
    for text, count in values.items():
        in_english[with_english_marks(text, language)] += count
    return msgspec.structs.replace(
        _learn_english(in_english),
        decimal_comma=any(_DECIMAL_COMMA.search(text) or _GROUPED_BY_POINTS.fullmatch(text) for text in values),
        currency_last=any(map(_CURRENCY_LAST.search, values)),
    )


def with_english_marks(text: str, language: str) -> str:
    """A value of another language in digits. One that has only digits keeps its layout, and other text stays.

    >>> with_english_marks("drei Komma fünf", "de"), with_english_marks("1.200", "de")
    ('3.5', '1,200')
    """
    from arnlu.languages.values import written_values

    values = written_values(text, language)
    if not values or re.fullmatch(r"[-+0-9: ()]+", text):
        return text
    if _GROUPED_BY_POINTS.fullmatch(text):
        return text.translate(SWAPPED_MARKS)
    name, written = next(iter(values.items()))
    return written + ordinal_suffix(int(written)) if name == "ordinal" else written


def _learn_english(values: Mapping[str, int]) -> Notation:
    distinct = list(values)
    sample = distinct[:: len(distinct) // _MOST_VALUES + 1]
    total = sum(values[text] for text in sample)
    if any(map(_DECIMAL_COMMA.search, sample)) and not any(re.search(r"[0-9]\.[0-9]{1,2}\b", text) for text in sample):
        return Notation()  # where 1,5 is one and a half, English readings would be wrong
    by_kind = {name: Counter[str]() for name in KINDS}
    for text in sample:
        for name in _kinds_shown_by(text):
            by_kind[name][text] = values[text]
    names = [name for name in KINDS if by_kind[name].total() >= total * _LEAST_SHARE.get(name, _LEAST_SHARE_OF_OTHERS)]
    names.sort(key=lambda name: -by_kind[name].total())
    styles = {name: _commonest_style(name, by_kind[name]) for name in names if by_kind[name]}
    if "money" in styles or "percentage" in styles:  # the unit is often left unsaid
        styles.setdefault("number", styles.get("money", "plain").removesuffix(" cents"))
    if (
        any("." in text.strip(".") for text in by_kind["number"])
        and by_kind["digits"].keys() <= by_kind["number"].keys()
    ):
        styles.pop("digits", None)  # among amounts, "nineteen ninety nine" may be 19.99
    if "code" in styles:
        styles.setdefault("digits", "")
    layouts = Counter[str]()
    for name in styles.keys() & _SPELT_KINDS:
        for text, count in by_kind[name].items():
            is_written = _shape(text) == _shape(readings(text)[name][0])
            layouts[_layout(text if is_written else readings(text)[name][0])] += count
    # The commonest layout of a shape comes last, and so is kept.
    return Notation(
        styles, {_shape(layout): layout for layout in sorted(layouts, key=lambda layout: (layouts[layout], layout))}
    )


def _kinds_shown_by(text: str) -> list[str]:
    by_kind = readings(text)
    names = list(by_kind)[:1]
    if (names == ["money"] and "pound" in text.lower()) or text.lower() in NAMED_HOURS:  # a weight; a part of the day
        return []
    if names == ["number"] and re.fullmatch(r"\+?[0-9]{3,}", text):  # a room or an account is said digit by digit
        return ["number", "digits"]
    is_bare = re.fullmatch(r"[0-9 ]+", text) or (":" not in text and read_year(tokens_of(text)))
    if names == ["time"] and "digits" in by_kind and is_bare:  # "12 34" and "twenty fifteen" are no sign of a clock
        return ["digits"]
    return names


def _commonest_style(name: str, values: Counter[str]) -> str:
    """The style that gives back most of the values as they are. Values in words speak for none."""
    kind = KINDS[name]
    styles = kind.styles
    if (
        name == "time"
        and 5 * sum(count for text, count in values.items() if _HALF_OF_DAY.search(text)) > values.total()
    ):
        styles = [style for style in styles if _HALF_OF_DAY.search(style)]

    def fit(style: str) -> int:
        """Months are compared in any case, since training text is often all in lower case."""
        fold = str.lower if name == "date" else str
        return sum(
            count
            for text, count in values.items()
            if any(fold(kind.write(value, style)) == fold(text) for value in readings(text)[name])
        )

    return max(styles, key=fit)
