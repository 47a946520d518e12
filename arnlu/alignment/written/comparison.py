"""Whether two phrases stand for one value."""

import re

from arnlu.alignment.spoken import same_speech, spelling_key, spoken_form
from arnlu.alignment.written.kinds import KINDS, is_plain, readings
from arnlu.alignment.written.numbers import CARDINAL_OF, SMALL_NUMBERS, SWAPPED_MARKS
from arnlu.alignment.written.times import Time

# "Fifteen" and "fifteen hundred" can both be 15:00, but are different values unless one side is plainly a time.
_PLAINLY_OF_KIND = {
    "time": re.compile(r":|[ap]\W*m\b|past|clock|quarter|noon|night|morning|evening", re.IGNORECASE),
    "digits": re.compile(r"[0-9]"),
}
_WRITTEN_VALUE = re.compile(r"[-第$€£¥]*[0-9][-0-9.,: ]*(?:[%$€£¥º]|er?)?")
_MAY_BE_FOREIGN = re.compile(r"[^\W\d_]{3}|\bun\b|[0-9] ?[h€]|[0-9],[0-9]{1,2}\b|[\u3400-\u9fff]")
_HAN = re.compile("[\u3400-\u9fff]")
_TWENTY_FOUR_HOUR = re.compile(r"[0-9]{2}:[0-9]{2}")


def same_value(first: str, second: str) -> bool:
    """Whether two phrases are said alike, or one is a written form of the other.

    >>> same_value("fifteen percent", "15%"), same_value("7.30 p.m.", "19:30"), same_value("19:30", "1930")
    (True, True, False)
    """
    if is_plain(first) and is_plain(second):
        return first.replace(" ", "") == second.replace(" ", "")
    first_key, second_key = spelling_key(first), spelling_key(second)
    if first_key == second_key:
        return True
    if same_speech(first, second):
        return any(map(str.isalnum, first_key))  # two marks with no words are not alike
    if any(_same_of_kind(name, first, second) for name in readings(first) if name in readings(second)):
        return True
    return _is_written_for(first, second) or _is_written_for(second, first)


def _is_written_for(written: str, said: str) -> bool:
    """Whether `said` is that value in the words or the marks of German, Spanish, French or Chinese."""
    if not _WRITTEN_VALUE.fullmatch(written) or not _MAY_BE_FOREIGN.search(said):
        return False
    if not SMALL_NUMBERS.keys().isdisjoint(set(said.lower().split()) - {"six"}):
        return False
    from arnlu.languages.values import written_values  # most English text never needs it

    # Its decimal mark may be the language's or a point, and dictated digits may be in groups.
    spellings = {written, written.translate(SWAPPED_MARKS), re.sub(r"(?<=[0-9]{2})[- ](?=[0-9]{2})", "", written)}
    return any(
        values.items() & written_values(spelling, language).items()
        for language in (("zh",) if _HAN.search(said + written) else ("de", "es", "fr"))
        if (values := written_values(said, language))
        for spelling in spellings
    )


def _same_of_kind(name: str, first: str, second: str) -> bool:
    plain = _PLAINLY_OF_KIND.get(name)
    if plain and not (plain.search(first) or plain.search(second)):
        return False
    first_values, second_values = readings(first)[name], readings(second)[name]
    if name == "time":
        return _same_time(first, first_values[0], second, second_values[0])
    first_keys, second_keys = (list(map(KINDS[name].key, values)) for values in (first_values, second_values))
    if len(first_keys) > 1 and len(second_keys) > 1:  # 3/5/2024 is not 5/3/2024
        return first_keys[0] == second_keys[0]
    return not {*first_keys}.isdisjoint(second_keys)


def _same_time(first: str, first_time: Time, second: str, second_time: Time) -> bool:
    """Seven thirty in the morning is 07:30, but it is not "seven thirty", which leaves the half of the day open."""
    if (first_time.hour, first_time.minute) != (second_time.hour, second_time.minute):
        return False
    without_half = second if first_time.is_of_day else first
    return first_time.is_of_day == second_time.is_of_day or bool(_TWENTY_FOUR_HOUR.fullmatch(without_half))


def sort_keys(text: str) -> set[str]:
    """Phrases with the same value have keys that are equal or close, so sorting brings them together.

    One key begins with the digits other than zero, which most readings of a numeral share: "twenty twenty" and "two
    thousand and twenty" both have 22.
    """
    words = spoken_form(text).split()
    digits = "".join(str(SMALL_NUMBERS.get(CARDINAL_OF.get(word, word), "")) for word in words).replace("0", "")
    keys = {f"{name} {KINDS[name].key(value)}" for name, values in readings(text).items() for value in values}
    return keys | {f"{digits} {''.join(words)}"}
