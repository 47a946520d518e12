"""What a catalogue knows of a language. Each part is loaded when it is first needed, and then shared."""

from collections.abc import Sequence
from functools import cache

from arnlu.languages.codes import language_code
from arnlu.simulation.vocabulary import pronouncing_dictionary, word_counts
from arnlu.values import _native

# The list of frequencies counts capitalised words far too low, and these are everyday ones.
_CALENDAR = (
    "monday tuesday wednesday thursday friday saturday sunday "
    "january february march april may june july august september october november december"
)
_CALENDAR_FREQUENCY = 2e-4
_READINGS = 4  # of a numeral


@cache
def is_english(language: str) -> bool:
    return language_code(language) == "en"


@cache
def dictionary() -> _native.Dictionary:
    return _native.Dictionary(pronouncing_dictionary())


@cache
def word_model(language: str) -> _native.WordModel:
    counts = word_counts(language_code(language))
    if is_english(language):
        least = round(_CALENDAR_FREQUENCY * sum(counts.values()))
        counts |= {word: max(counts.get(word, 0), least) for word in _CALENDAR.split()}
    return _native.WordModel(counts)


def respelt_forms(forms: Sequence[str], language: str) -> list[tuple[int, str]]:
    """The forms that have numbers, by index, with those in words or in digits. None in English.

    >>> respelt_forms(["Bonn", "Gleis 9", "Die drei Fragezeichen"], "de")
    [(1, 'Gleis neun'), (2, 'Die 3 Fragezeichen')]
    """
    if is_english(language):
        return []
    from arnlu.languages.respelling import changed, to_digits, to_words  # English starts sooner without it

    code, respelt = language_code(language), []
    for index, form in enumerate(forms):
        spoken = [to_words(form, code, reading) for reading in range(_READINGS)] if to_words(form, code) else []
        others = {changed(form, changes): None for changes in (*spoken, to_digits(form, code)) if changes}
        respelt += [(index, other) for other in others]
    return respelt
