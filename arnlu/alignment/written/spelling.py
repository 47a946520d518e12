"""What is dictated a character at a time: digit strings, codes and e-mail addresses."""

import re
from itertools import groupby, takewhile

from arnlu import _core
from arnlu.alignment.written.numbers import (
    REPEATS,
    SCALES,
    SMALL_NUMBERS,
    ZEROS,
    digit_strings,
    is_digits,
    tokens_of,
)

LETTER_NAMES = {name[0]: name for name in _core.LETTER_NAMES}
LETTER_OF = {name: name[0] for name in (*LETTER_NAMES.values(), "alfa", "juliett", "whisky")}
_DASHES = ("-", "dash", "hyphen")
_MARKS = {"at": "@", "dot": ".", "period": ".", "underscore": "_", "dash": "-", "hyphen": "-", "plus": "+"}
_FILLERS = ("uh", "um", "er", "erm", "hmm")
_SHORT_WORD = re.compile(
    "|".join(_FILLERS) + "|am|an|as|at|be|by|do|go|he|hi|if|in|is|it|me|my|no|of|on|or|so|to|up|us|we"
)
_EXPLAINED_LETTER = re.compile(r"\b([a-z]),? (?:as in|for|like) \1[a-z-]+", re.IGNORECASE)
_X_RAY = re.compile(r"\bx[- ]ray\b", re.IGNORECASE)
_RANGE = re.compile(r"[0-9]{1,3}-[0-9]{1,3}")
_CODE = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_ADDRESS = re.compile(r"[a-z0-9_]+(?:[.+-][a-z0-9_]+)*@(?:[a-z0-9]+(?:-[a-z0-9]+)*\.)+[a-z]{2,}")


def _is_in_number(word: str) -> bool:
    return word in SMALL_NUMBERS or word in SCALES or word in REPEATS or is_digits(word)


def read_digit_strings(text: str) -> list[str]:
    tokens = tokens_of(text)
    plus = "+" if tokens[:1] in (("+",), ("plus",)) else ""
    tokens = tokens[len(plus) :]
    if not tokens or tokens[0] in _DASHES or tokens[-1] in _DASHES or _RANGE.fullmatch("".join(tokens)):
        return []
    groups = [tuple(group) for is_dash, group in groupby(tokens, _DASHES.__contains__) if not is_dash]
    readings = digit_strings(groups[0]) if len(groups) == 1 else _joined([digit_strings(group) for group in groups])
    is_pair = len(tokens) == 2 and all(map(is_digits, tokens))  # "2 3" and "20 1" are two numbers
    return [plus + digits for digits in readings if len(digits) > (3 if is_pair else 1)]


def _joined(parts: list[list[str]]) -> list[str]:
    """With the first reading of every part, and with the last."""
    if not all(parts):
        return []
    return list(dict.fromkeys("".join(part[choice] for part in parts) for choice in (0, -1)))


def read_codes(text: str) -> list[str]:
    """Letters and digits, in capitals. An "oh" or "o" gives two readings, with the likelier first."""
    text = _X_RAY.sub("x", _EXPLAINED_LETTER.sub(r"\1", text))
    if re.search(r"[^A-Za-z0-9\s.,-]|[0-9][.,][0-9]|(?<!\w)[-.]\w|-(?!\w)", text):
        return []
    words = re.findall(r"[A-Za-z0-9]+|(?<=[0-9])-|-(?=[0-9])", text)
    parts: list[list[str]] = []
    number: list[str] = []
    for word in [*words, ""]:
        lowered = word.lower()
        if _is_in_number(lowered):
            number.append(lowered)
            continue
        repeats = REPEATS[number.pop()] if number and number[-1] in REPEATS else 1
        if number:
            parts.append(digit_strings(tuple(number)))
            number.clear()
        if word or repeats > 1:
            follows_digit = any(re.search("[0-9]$", reading) for part in parts[-1:] for reading in part)
            readings = _read_letters(word, follows_digit)
            is_clear = repeats == 1 or (lowered != "u" and all(len(reading) == 1 for reading in readings))  # "double u"
            parts.append([reading * repeats for reading in readings] if is_clear else [])
    codes = [code for code in _joined(parts) if len(code) > 1 and _CODE.fullmatch(code)]
    return [code.upper() for code in codes if re.search("[a-z]", code)]


def _read_letters(word: str, follows_digit: bool) -> list[str]:
    lowered = word.lower()
    if lowered in ZEROS[:2]:
        return ["0", "o"] if lowered == "oh" else ["o", "0"]
    if lowered in _DASHES:
        return ["-"]
    if lowered in LETTER_OF:
        return [LETTER_OF[lowered]]
    # A recogniser may run letters together. After a number, as in "5 kg", they are more often a unit.
    is_run_together = (len(word) == 2 or not re.search("[aeiouy]", word)) and not _SHORT_WORD.fullmatch(lowered)
    is_initials = len(word) <= 3 and (word.isupper() or (is_run_together and not follows_digit))
    return [lowered] if word and (len(word) == 1 or not word.isalpha() or is_initials) else []


def read_address(text: str) -> str | None:
    """An e-mail address, in lower case."""
    text = _EXPLAINED_LETTER.sub(r"\1", text).lower().replace("under score", "underscore")
    text = re.sub(r"\bat (sign|the rate)\b", "at", text)
    # A full stop before a space ends an initial or a sentence. It is not the dot of an address.
    words = [word for part in text.split() if (word := part.rstrip(".,!?"))]
    ending = list(takewhile(lambda word: _MARKS.get(word) != "." and "." not in word, reversed(words)))
    follows_dot = len(ending) < len(words) and _MARKS.get(words[-len(ending) - 1]) == "."
    if ending and not (follows_dot and (len(ending) == 1 or all(len(word) == 1 for word in ending))):
        return None  # "dot com please" has a word too many
    address = ""
    for is_number, run in groupby(words, lambda word: _is_in_number(word) or word == "oh"):
        group = tuple(run)
        if not is_number:
            if any(word in _FILLERS for word in group):
                return None
            address += "".join(_MARKS.get(word, word) for word in group)
            continue
        readings = digit_strings(group)
        # A domain, such as "capital one dot com", has number words as often as digits.
        if len(readings) != 1 or group == ("oh",) or ("@" in address and not all(map(is_digits, group))):
            return None
        address += readings[0]
    return address if _ADDRESS.fullmatch(address) else None
